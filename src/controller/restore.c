#include "controller/restore.h"

#include "base/input_limits.h"
#include "controller/clock.h"
#include "controller/configuration.h"
#include "controller/recovery.h"
#include "controller/rpc/diagnostics.h"
#include "controller/rpc/tokens.h"
#include "daemon/awake_clock.h"

struct outcome_batch *outcome_batch_new(GArray *ids)
{
    struct outcome_batch *outcome_batch = g_new(struct outcome_batch, 1);
    *outcome_batch =
        (struct outcome_batch){ ids, g_array_new(false, false, sizeof(struct stored_outcome)),
                                arena_new() };
    return outcome_batch;
}

void outcome_batch_free(struct outcome_batch *outcome_batch)
{
    g_array_unref(outcome_batch->ids);
    g_array_unref(outcome_batch->outcomes);
    arena_free(outcome_batch->arena);
    g_free(outcome_batch);
}

bool outcome_batch_read(struct outcome_batch *outcome_batch, struct store *store, GError **error)
{
    g_array_set_size(outcome_batch->outcomes, 0);
    for (guint i = 0; i < outcome_batch->ids->len; i++)
        if (!store_outcomes_read(store, g_array_index(outcome_batch->ids, uint64_t, i),
                                 outcome_batch->outcomes, outcome_batch->arena, error))
            return false;
    return true;
}

void outcome_batch_apply(const struct outcome_batch *outcome_batch, struct cluster *cluster)
{
    for (guint i = 0; i < outcome_batch->outcomes->len; i++)
        cluster_outcome_cache(cluster,
                              &g_array_index(outcome_batch->outcomes, struct stored_outcome, i));
}

static void node_restore(void *cluster, const NodeRecord *record)
{
    cluster_node_restore(cluster, record);
}

static void entity_restore(void *cluster, const Entity *entity)
{
    registry_restore(cluster_registry(cluster), entity);
}

static void reservations_restore(void *cluster, const Reservations *reservations)
{
    cluster_reservations_restore(cluster, reservations);
}

static void usage_restore(void *cluster, const UsageRecord *record)
{
    ledger_restore(cluster_ledger(cluster), record);
}

static void job_restore(void *cluster, const struct job_record *record)
{
    cluster_job_restore(cluster, record);
}

static void step_restore(void *cluster, const Step *step)
{
    cluster_step_restore(cluster, step);
}

static void token_restore(void *tokens, const struct submission *submission)
{
    tokens_add(tokens, submission);
}

int64_t uptime_now(const struct controller *controller)
{
    return (awake_now_us() - controller->uptime_origin_us) / G_USEC_PER_SEC;
}

static bool tokens_restore(struct controller *controller, struct store *store, int64_t uptime,
                           GError **error)
{
    g_clear_pointer(&controller->tokens, tokens_free);
    controller->tokens = tokens_new();
    struct store_visitor visitor = { .submission = token_restore, .context = controller->tokens };
    return store_submissions_read(store, uptime - TOKEN_SECONDS, &visitor, error);
}

struct cluster *core_restore(struct controller *controller, struct store *store, struct instant now,
                             GError **error)
{
    struct store_identity identity;
    int64_t uptime;
    if (!store_identity_read(store, &identity, error) ||
        !store_uptime_read(store, &uptime, error) ||
        !tokens_restore(controller, store, uptime, error))
        return NULL;
    bool is_from_files;
    struct config *config = configuration_restore(controller, store, &is_from_files, error);
    if (!config)
        return NULL;
    controller->uptime_origin_us = now.steady_us - uptime * G_USEC_PER_SEC;
    g_autoptr(Cluster) cluster = cluster_new(config, identity.last_job_id, now);
    cluster_generation_set(cluster, identity.generation);
    if (!clock_restore(cluster, store, error))
        return NULL;
    int64_t since = cluster_date(cluster) - config->min_job_age_seconds;
    struct store_visitor visitor = { .node = node_restore,
                                     .entity = entity_restore,
                                     .usage = usage_restore,
                                     .reservations = reservations_restore,
                                     .job = job_restore,
                                     .step = step_restore,
                                     .context = cluster };
    if (!recovery_restore(controller, store, &identity, cluster, error) ||
        !store_entities_read(store, &visitor, error) || !store_nodes_read(store, &visitor, error) ||
        !store_reservations_read(store, &visitor, error) ||
        !store_usage_read(store, &visitor, error) ||
        !store_jobs_read(store, since, &visitor, error) ||
        !store_steps_read(store, uptime - SESSION_TIMEOUT_SECONDS, &visitor, error))
        return NULL;

    if (is_from_files && !cluster_restore_check(cluster, error))
        return NULL;
    g_autoptr(OutcomeBatch) outcome_batch =
        outcome_batch_new(cluster_restore_outcomes_wanted(cluster));
    if (!outcome_batch_read(outcome_batch, store, error))
        return NULL;
    outcome_batch_apply(outcome_batch, cluster);
    cluster_stats_attach(cluster, diagnostics_meter(controller->diagnostics));
    cluster_restore_finish(cluster);
    return g_steal_pointer(&cluster);
}
