#include "controller/state/outcome_batch.h"

struct outcome_batch *outcome_batch_new(GArray *ids)
{
    struct outcome_batch *batch = g_new(struct outcome_batch, 1);
    *batch = (struct outcome_batch){ ids, g_array_new(false, false, sizeof(struct stored_outcome)),
                                     arena_new() };
    return batch;
}

void outcome_batch_free(struct outcome_batch *batch)
{
    g_array_unref(batch->ids);
    g_array_unref(batch->outcomes);
    arena_free(batch->arena);
    g_free(batch);
}

bool outcome_batch_read(struct outcome_batch *batch, struct store *store, GError **error)
{
    g_array_set_size(batch->outcomes, 0);
    for (guint i = 0; i < batch->ids->len; i++)
        if (!store_outcomes_read(store, g_array_index(batch->ids, uint64_t, i), batch->outcomes,
                                 batch->arena, error))
            return false;
    return true;
}

void outcome_batch_apply(const struct outcome_batch *batch, struct cluster *cluster)
{
    for (guint i = 0; i < batch->outcomes->len; i++)
        cluster_outcome_cache(cluster, &g_array_index(batch->outcomes, struct stored_outcome, i));
}
