/* The cluster's own life, and its rounds. */
#include "core/loss.h"
#include "core/node/node.h"
#include "core/placement/placement.h"
#include "core/policy/policy.h"
#include "core/preempt/preempt.h"
#include "core/private.h"
#include "core/reservation/reservation.h"
#include "core/schedule/schedule.h"
#include "core/step/step.h"

struct cluster *cluster_new(struct config *config, uint64_t last_job_id, struct instant now)
{
    struct cluster *cluster = g_new(struct cluster, 1);
    *cluster = (struct cluster){
        .clock_state = clock_state_new(now),
        .isolation.contact_us = now.steady_us,
        .clock = now,
        .now = now.wall_us / G_USEC_PER_SEC,
        .last_job_id = last_job_id,
        .former_nodes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, message_free),
        .jobs = job_index_new(),
        .job_table = job_table_new(),
        .registry = registry_new(),
        .ledger = ledger_new(),
        .group_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .resuming = g_ptr_array_new(),
        .queue = queue_new(),
        .calendar = calendar_new(),
        .licenses = licenses_new(),
        .policy = policy_new(),
        .preemptors = preemptors_new(),
        .gang = gang_new(),
        .steps = steps_new(now.steady_us),
        .node_timers = node_timers_new(),
        .events = &core_events,
        .effects = effects_new(),
    };
    ledger_time_set(cluster->ledger, cluster->now);
    config_install(cluster, config);
    return cluster;
}

void cluster_free(struct cluster *cluster)
{
    if (!cluster)
        return;
    policy_end(cluster->policy);
    job_table_free(cluster);
    for (size_t i = 0; i < G_N_ELEMENTS(cluster->details_bases); i++)
        g_bytes_unref(cluster->details_bases[i]);
    effects_free(cluster->effects);
    g_free(cluster->node_timers);
    steps_free(cluster->steps);
    gang_free(cluster->gang);
    preemptors_free(cluster->preemptors);
    backfill_free(cluster->backfill);
    policy_free(cluster->policy);
    licenses_free(cluster->licenses);
    calendar_free(cluster->calendar);
    queue_free(cluster->queue);
    g_ptr_array_unref(cluster->resuming);
    g_hash_table_unref(cluster->group_ids);
    ledger_free(cluster->ledger);
    registry_free(cluster->registry);
    job_index_free(cluster->jobs);
    g_free(cluster->single_user);
    g_ptr_array_unref(cluster->nodes);
    inventory_free(cluster->inventory);
    g_hash_table_unref(cluster->former_nodes);
    config_free(cluster->config);
    clock_state_free(cluster->clock_state);
    g_free(cluster);
}

void cluster_generation_set(struct cluster *cluster, uint64_t generation)
{
    cluster->generation = generation;
}

void cluster_era_set(struct cluster *cluster, uint64_t era)
{
    cluster->era = era;
}

static int64_t microseconds_until(const struct cluster *cluster, int64_t moment)
{
    const int64_t longest = 24 * 3600; /* A far moment would overflow. */
    if (moment == NEVER)
        return NEVER;
    return MIN(moment, cluster->now + longest) * G_USEC_PER_SEC - cluster->clock.wall_us;
}

int64_t cluster_advance(struct cluster *cluster)
{
    int64_t steady_due = nodes_silence_check(cluster);
    int64_t health_due = health_checks_order(cluster);
    session_timeouts_expire(cluster);
    int64_t calendar_due = calendar_advance(cluster);
    backlog_advance(cluster);
    timers_fire(cluster);
    int64_t due = outcome_cache_expire(cluster);
    int64_t outage_due = node_outages_check(cluster);
    due = MIN(due, calendar_due);
    int64_t policy_due = policy_advance(cluster);
    due = MIN(due, policy_due);
    bool is_held = cluster_roll_call_check(cluster);
    schedule_run(cluster);
    int64_t turn_due = gang_advance(cluster);
    due = MIN(due, turn_due);
    waiting_steps_run(cluster);
    if (is_held)
        steady_due = MIN(steady_due, cluster->roll_call_end_us);
    else if (cluster->pass_wanted || backfill_is_busy(cluster))
        return 0;
    if (!backlog_is_empty(cluster))
        return 0;

    int64_t wait = microseconds_until(cluster, MIN(due, timers_next_due(cluster)));
    steady_due = MIN(steady_due, session_timeouts_next_due(cluster));
    steady_due = MIN(steady_due, MIN(health_due, outage_due));
    if (steady_due != NEVER && !cluster_is_isolated(cluster))
        wait = MIN(wait, steady_due - cluster->clock.steady_us);
    return wait == NEVER ? -1 : MAX(wait, 0);
}

void cluster_effects_take(struct cluster *cluster, const struct effect_sink *sink)
{
    effects_take(cluster, sink);
    if (sink->entity_save)
        registry_changes_take(cluster->registry, sink->entity_save, sink->context);
    if (sink->reservations_save)
        calendar_take(cluster, sink);
    if (sink->usage_save)
        ledger_changes_take(cluster->ledger, sink->usage_save, sink->context);
    if (sink->last_job_id_save && cluster->saved_job_id != cluster->last_job_id) {
        cluster->saved_job_id = cluster->last_job_id;
        sink->last_job_id_save(sink->context, cluster->last_job_id);
    }
    if (sink->clock_save)
        clock_take(cluster, sink);
}

uint64_t cluster_last_job_id(const struct cluster *cluster)
{
    return cluster->last_job_id;
}

const struct config *cluster_config(const struct cluster *cluster)
{
    return cluster->config;
}
