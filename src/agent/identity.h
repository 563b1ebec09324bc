/* The spool's identity file: the node's incarnation, and the store that its attempts came from. */
#pragma once

#include "node/spool.h"

struct identity {
    int file;
    char *path;
    uint64_t inode; /* The file's. */
    char *boot_id;
    uint64_t incarnation; /* As in Registration. */
    StoreMark mark; /* The latest that it has seen. All 0 until a controller is first heard. */
    bool is_new;    /* The host has rebooted or the spool is new or a copy: no attempt runs. */
};

/* Also locks the spool, so that no other agent uses it. */
bool identity_load(struct identity *identity, const struct spool *spool, GError **error);
/* For a new generation or era. */
bool identity_mark_replace(struct identity *identity, const StoreMark *mark, GError **error);
/* Ignores a mark of another generation or era. Only with `saves` is the file always written. */
void identity_mark_raise(struct identity *identity, const StoreMark *mark, bool saves);
