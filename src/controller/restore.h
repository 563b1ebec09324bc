/* Builds the core from what is stored. */
#pragma once

#include "controller/controller.h"
#include "store/store.h"

/* Also replaces the controller's tokens and its uptime. */
struct cluster *core_restore(struct controller *controller, struct store *store, struct instant now,
                             GError **error);
int64_t uptime_now(const struct controller *controller); /* See store_uptime_read(). */

/* The stored outcomes of some jobs, on their way from a reader to the core. */
struct outcome_batch {
    GArray *ids; /* uint64_t */
    GArray *outcomes;
    struct arena *arena;
};
typedef struct outcome_batch OutcomeBatch;

struct outcome_batch *outcome_batch_new(GArray *ids); /* Takes the ids. */
void outcome_batch_free(struct outcome_batch *outcome_batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OutcomeBatch, outcome_batch_free)
bool outcome_batch_read(struct outcome_batch *outcome_batch, struct store *store, GError **error);
void outcome_batch_apply(const struct outcome_batch *outcome_batch, struct cluster *cluster);
