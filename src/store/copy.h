/* A whole store, from either database to either: a backup, a restore or a move. */
#pragma once

#include "store/store.h"

enum copy_purpose {
    COPY_BACKUP,  /* Notes the time. */
    COPY_RESTORE, /* Makes a new generation, whose job ids skip those given since the backup. */
    COPY_MOVE,    /* Changes nothing, so running jobs go on. */
};

struct copy {
    enum copy_purpose purpose;
    const char *from; /* Each is a file or a URL. The target must be blank. */
    const char *to;
    int64_t now;
    /* For a restore: the highest id that was given, or 0 to leave a wide gap. Then the outcome. */
    uint64_t last_job_id;
    uint64_t rows;
};

/* Reads the source as it was at one moment, even while it is written. All or nothing. */
bool store_copy(struct copy *copy, GError **error);

/*
 * For SQLite on a network file system, which only the controller can open: makes a backup in the
 * store's own directory, for `drover backup` to take from there.
 */
#define HANDED_BACKUP_PREFIX STORE_FILE ".backup-"
bool store_backup_hand_over(const struct store *store, const char *name, GError **error);
