/* Which life of the node the spool belongs to, and which store its attempts came from. */
#pragma once

#include "node/spool.h"

struct identity {
    int file;
    char *path;
    uint64_t inode; /* The file's. */
    char *boot_id;
    uint64_t incarnation; /* As in Registration. */
    uint64_t generation;  /* 0 until a controller is first heard. */
    bool is_new; /* The host has rebooted or the spool is new or a copy: no attempt runs. */
};

/* Also locks the spool, so that no other agent uses it. */
bool identity_load(struct identity *identity, const struct spool *spool, GError **error);
bool identity_generation_set(struct identity *identity, uint64_t generation, GError **error);
