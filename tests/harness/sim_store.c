#include "harness/sim_store.h"

#include "model/job.h"

void stored_free(void *data)
{
    struct stored *stored = data;
    message_free(stored->job);
    g_bytes_unref(stored->shape);
    g_bytes_unref(stored->details);
    g_free(stored);
}

static struct stored *stored_find(const struct sim *sim, uint64_t job_id, int attempt)
{
    for (guint i = sim->stored->len; i-- > 0;) {
        struct stored *stored = g_ptr_array_index(sim->stored, i);
        if (stored->job->id == job_id && (attempt < 0 || stored->job->attempt == (uint32_t)attempt))
            return stored;
    }
    return NULL;
}

const Job *sim_stored(const struct sim *sim, uint64_t job_id, int attempt)
{
    const struct stored *stored = stored_find(sim, job_id, attempt);
    return stored ? stored->job : NULL;
}

void stored_job_save(void *context, const struct job_record *record)
{
    struct sim *sim = context;
    struct stored *stored = stored_find(sim, record->job->id, (int)record->job->attempt);
    if (!stored) {
        stored = g_new0(struct stored, 1);
        g_ptr_array_add(sim->stored, stored);
    }
    message_free(stored->job);
    stored->job = message_copy(record->job);
    g_bytes_unref(stored->shape);
    g_bytes_unref(stored->details);
    stored->shape = g_bytes_ref(record->shape);
    stored->details = g_bytes_ref(record->details);
    sim->saves++;
}

const Step *sim_stored_step(const struct sim *sim, uint64_t job_id, uint32_t id)
{
    for (guint i = sim->stored_steps->len; i-- > 0;) {
        const Step *step = g_ptr_array_index(sim->stored_steps, i);
        if (step->job_id == job_id && step->id == id)
            return step;
    }
    return NULL;
}

void stored_step_save(void *context, const Step *step)
{
    struct sim *sim = context;
    for (guint i = sim->stored_steps->len; i-- > 0;) {
        const Step *older = g_ptr_array_index(sim->stored_steps, i);
        if (older->job_id == step->job_id && older->attempt == step->attempt &&
            older->id == step->id)
            g_ptr_array_remove_index(sim->stored_steps, i);
    }
    g_ptr_array_add(sim->stored_steps, message_copy(step));
}

void stored_node_save(void *context, const NodeRecord *record)
{
    NodeRecord *copy = message_copy(record);
    g_hash_table_replace(((struct sim *)context)->stored_nodes, copy->name, copy);
}

void stored_usage_save(void *context, const UsageRecord *record, bool exists)
{
    GHashTable *usage = ((struct sim *)context)->stored_usage;
    UsageRecord *copy = exists ? message_copy(record) : NULL;
    if (copy)
        g_hash_table_replace(usage, copy->label, copy);
    else
        g_hash_table_remove(usage, record->label);
}

void stored_reservations_save(void *context, const Reservations *all)
{
    struct sim *sim = context;
    message_free(sim->stored_reservations);
    sim->stored_reservations = message_copy(all);
}

void stored_clock_save(void *context, const ClockRecord *record)
{
    struct sim *sim = context;
    message_free(sim->stored_clock);
    sim->stored_clock = message_copy(record);
}

static void usage_restore(void *label, void *record, void *cluster)
{
    ledger_restore(cluster_ledger(cluster), record);
}

static bool is_latest(const struct sim *sim, const Job *job)
{
    return sim_stored(sim, job->id, -1) == job;
}

static void outcome_teach(struct sim *sim, const Job *job)
{
    g_autofree char *task = g_strdup_printf("%u", job->array ? job->array->task : 0);
    struct stored_outcome outcome = {
        .job_id = job->id,
        .array_job_id = job->array ? job->array->job_id : 0,
        .tasks = job->array && *job->array->tasks ? job->array->tasks : task,
        .state = job->state,
        .wait_status = job->wait_status,
        .start_time = job->run ? job->run->start_time : 0,
        .end_time = job->end_time,
        .owner = job_owner(job),
    };
    cluster_outcome_cache(sim->cluster, &outcome);
}

void stored_outcomes_teach(struct sim *sim, GArray *ids)
{
    for (guint i = 0; i < ids->len; i++) {
        uint64_t id = g_array_index(ids, uint64_t, i);
        for (guint j = 0; j < sim->stored->len; j++) {
            const Job *job = ((struct stored *)g_ptr_array_index(sim->stored, j))->job;
            if ((job->id == id || job_submission_id(job) == id) && is_latest(sim, job))
                outcome_teach(sim, job);
        }
    }
    g_array_unref(ids);
}

void stored_restore(struct sim *sim)
{
    cluster_clock_restore(sim->cluster, sim->stored_clock, sim->boot_id);
    g_hash_table_foreach(sim->stored_usage, usage_restore, sim->cluster);
    GHashTableIter nodes;
    void *node;
    g_hash_table_iter_init(&nodes, sim->stored_nodes);
    while (g_hash_table_iter_next(&nodes, NULL, &node))
        cluster_node_restore(sim->cluster, node);

    int64_t since = cluster_date(sim->cluster) - cluster_config(sim->cluster)->min_job_age_seconds;
    for (guint i = 0; i < sim->stored->len; i++) {
        const struct stored *stored = g_ptr_array_index(sim->stored, i);
        const Job *job = stored->job;
        if (is_latest(sim, job) &&
            (!job_state_is_final(job->state) || job->completing || job->end_time > since))
            cluster_job_restore(sim->cluster,
                                &(struct job_record){ job, stored->shape, stored->details });
    }
    for (guint i = 0; i < sim->stored_steps->len; i++)
        cluster_step_restore(sim->cluster, g_ptr_array_index(sim->stored_steps, i));
    stored_outcomes_teach(sim, cluster_restore_outcomes_wanted(sim->cluster));
    cluster_restore_finish(sim->cluster);
}

double sim_usage(const struct sim *sim)
{
    struct ledger *ledger = cluster_ledger(sim->cluster);
    struct tally *tally = ledger_tally(
        ledger, registry_find(cluster_registry(sim->cluster), ENTITY__KIND__QOS, "normal"));
    tally_update(ledger, tally);
    return tally_gauge(tally, "cpu")->consumed;
}
