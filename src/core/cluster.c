/* The cluster's own life, and its rounds. */
#include "core/clock.h"
#include "core/node/life.h"
#include "core/policy/policy.h"
#include "core/preempt/preemption.h"
#include "core/reservation/reservations.h"
#include "core/step/relays.h"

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
        .arrays = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, array_free),
        .shapes = g_hash_table_new(g_bytes_hash, g_bytes_equal),
        .terms = terms_table_new(),
        .singleton_queues = singleton_queues_new(),
        .singleton_users = g_hash_table_new(NULL, NULL),
        .assoc_qos_table = assoc_qos_table_new(),
        .registry = registry_new(),
        .calendar = calendar_new(),
        .license_pools = license_pools_new(),
        .policy = policy_new(),
        .group_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .unreviewed = g_ptr_array_new(),
        .timers = timers_new(),
        .queue = queue_new(),
        .run_histories = run_histories_new(),
        .resuming = g_ptr_array_new(),
        .preemptors = preemptors_new(),
        .gang = gang_new(),
        .session_timeouts = session_timeouts_new(),
        .relays = relays_new(now.steady_us),
        .steps_to_retry = g_ptr_array_new(),
        .watches = watches_new(),
        .outcome_cache = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
        .effects = effects_new(),
        .transactions = g_ptr_array_new_with_free_func(message_free),
    };
    ledger_time_set(cluster->policy->ledger, cluster->now);
    config_install(cluster, config);
    return cluster;
}

void cluster_free(struct cluster *cluster)
{
    if (!cluster)
        return;
    cluster->policy->has_begun = cluster->policy->is_kept = false;
    for (struct job *job = job_after(cluster, 0), *next; job; job = next) {
        next = job_after(cluster, job->record.id);
        job_destroy(cluster, job);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(cluster->details_bases); i++)
        g_bytes_unref(cluster->details_bases[i]);
    effects_free(cluster->effects);
    g_ptr_array_unref(cluster->transactions);
    g_queue_clear(&cluster->backlog);
    g_queue_clear(&cluster->outcome_cache_order);
    g_hash_table_unref(cluster->outcome_cache);
    g_hash_table_unref(cluster->watches);
    g_ptr_array_unref(cluster->resuming);
    preemptors_free(cluster->preemptors);
    gang_free(cluster->gang);
    g_ptr_array_unref(cluster->steps_to_retry);
    heap_clear(&cluster->session_timeouts);
    relays_free(cluster->relays);
    message_free(cluster->batch_view);
    g_hash_table_unref(cluster->run_histories);
    backfill_free(cluster->backfill);
    queue_free(cluster->queue);
    heap_clear(&cluster->timers);
    g_ptr_array_unref(cluster->unreviewed);
    g_hash_table_unref(cluster->group_ids);
    g_hash_table_unref(cluster->license_pools);
    calendar_free(cluster->calendar);
    policy_free(cluster->policy);
    registry_free(cluster->registry);
    g_hash_table_unref(cluster->assoc_qos_table);
    g_hash_table_unref(cluster->terms);
    g_hash_table_unref(cluster->singleton_queues);
    g_hash_table_unref(cluster->singleton_users);
    g_hash_table_unref(cluster->shapes);
    g_hash_table_unref(cluster->arrays);
    job_index_free(cluster->jobs);
    g_queue_clear(&cluster->hooked);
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
    schedule_run(cluster);
    int64_t turn_due = gang_advance(cluster);
    due = MIN(due, turn_due);
    waiting_steps_run(cluster);
    if (cluster->pass_wanted || backfill_is_busy(cluster) || cluster->backlog.length)
        return 0;

    const struct job *timed = heap_first(&cluster->timers);
    int64_t wait = microseconds_until(cluster, timed ? MIN(due, timed->due) : due);
    steady_due = MIN(steady_due, session_timeouts_next_due(cluster));
    steady_due = MIN(steady_due, MIN(health_due, outage_due));
    if (steady_due != NEVER && !cluster_is_isolated(cluster))
        wait = MIN(wait, steady_due - cluster->clock.steady_us);
    return wait == NEVER ? -1 : MAX(wait, 0);
}

uint64_t cluster_last_job_id(const struct cluster *cluster)
{
    return cluster->last_job_id;
}

const struct config *cluster_config(const struct cluster *cluster)
{
    return cluster->config;
}
