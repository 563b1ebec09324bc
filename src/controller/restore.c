#include "controller/restore.h"

#include "base/input_limits.h"
#include "controller/calls/tokens.h"
#include "controller/state/clock.h"
#include "controller/state/configuration.h"
#include "controller/state/diagnostics.h"
#include "controller/state/outcome_batch.h"
#include "controller/state/recovery.h"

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
    cluster_stats_attach(cluster, diagnostics_stats(controller->diagnostics));
    cluster_restore_finish(cluster);
    return g_steal_pointer(&cluster);
}
