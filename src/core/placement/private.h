/* What the files of this directory share. */
#pragma once

#include "core/placement/placement.h"

/* A job's turn in one partition. It holds no pointer, so the job may go meanwhile. */
struct turn {
    struct rank rank;
    uint64_t job_id;
    int partition;
};

struct obstacle {
    Job__Reason reason;
    const char *cause;
    const char *unavailable;
    const struct quota *quota; /* Set if it is a limit. */
};

/* turns.c */
/*
 * The first turns in runnable entries, best first. NULL if the slice ran out: ask again. Caller
 * frees.
 */
GArray *queue_turns(struct cluster *cluster, uint32_t count, uint32_t most_per_array);

/* backfill.c */
/* Counts the entry's first job in or out of the plans and licences, as if it started there now. */
void backfill_placement_count(struct cluster *cluster, const struct queue_entry *entry,
                              const struct placement *placement, uint32_t minutes, int sign);
void backfill_explain(const struct cluster *cluster, const struct job *job,
                      struct job_copy *listed);

/* entry.c */
/* Takes out the nodes whose agents could not run this user's job. */
void barred_nodes_remove(const struct cluster *cluster, const struct demand *demand, uint32_t uid,
                         struct bitmap *nodes);
/* What keeps the queue entry's jobs waiting, other than a lack of free nodes. */
struct obstacle queue_entry_obstacle(const struct cluster *cluster,
                                     const struct queue_entry *entry);
/*
 * Whether a queue entry that finds no nodes proves the same for other users' queue entries of its
 * shape.
 */
bool queue_entry_represents_shape(const struct cluster *cluster, const struct queue_entry *entry);
