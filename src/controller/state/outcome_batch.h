/* The stored outcomes of some jobs, on their way from a reader to the core. */
#pragma once

#include "core/cluster.h"
#include "store/store.h"

struct outcome_batch {
    GArray *ids; /* uint64_t */
    GArray *outcomes;
    struct arena *arena;
};
typedef struct outcome_batch OutcomeBatch;

struct outcome_batch *outcome_batch_new(GArray *ids); /* Takes the ids. */
void outcome_batch_free(struct outcome_batch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OutcomeBatch, outcome_batch_free)
bool outcome_batch_read(struct outcome_batch *batch, struct store *store, GError **error);
void outcome_batch_apply(const struct outcome_batch *batch, struct cluster *cluster);
