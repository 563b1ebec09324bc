/*
 * Dropping the environments of ended jobs. A reader finds what must go, so that the writer only
 * changes rows by key. A submission whose environment has gone has 0 in its place.
 */
#pragma once

#include "store/store.h"

enum { ENVIRONMENT_SLICE = 256 };

/* How far a walk over the submissions that still have an environment has come. It starts zeroed. */
struct environment_walk {
    int64_t content;
    int64_t submission;
};
/* Appends the uint64_t ids of the next slice. The walk is over when that is short. */
bool store_environments_walk(struct store *store, struct environment_walk *walk, GArray *ids,
                             GError **error);

/* One row to change. */
struct erasure {
    uint64_t id; /* A job's, or without details a submission's. */
    uint32_t attempt;
    GBytes *details; /* The job's, without the values of --export. */
};
GArray *erasures_new(void);

/*
 * Appends what drops a submission's environment, if all of its jobs have completed, or else all had
 * ended before `cutoff`. The submission's own erasure comes last, so a walk finds what a crash cut
 * short.
 */
bool store_erasures_find(struct store *store, uint64_t submission, int64_t cutoff, GArray *erasures,
                         GError **error);
void batch_erasure_put(struct batch *batch, const struct erasure *erasure);
/* After its commit, the database's log is emptied of what earlier batches have deleted. */
void batch_log_wipe(struct batch *batch);

/* Fails, saying so, if the submission's environment has been dropped. */
bool store_environment_check(struct store *store, uint64_t submission, GError **error);
