/* Taking up the stored jobs and nodes when a controller starts. */
#include "base/hostlist.h"
#include "core/node/node.h"
#include "core/policy/policy.h"
#include "core/step/step.h"

void cluster_node_restore(struct cluster *cluster, const NodeRecord *record)
{
    NodeRecord *copy = message_copy(record);
    struct node *node = node_find(cluster, record->name);
    if (!node) {
        g_hash_table_replace(cluster->former_nodes, copy->name, copy);
        return;
    }
    message_free(node->record);
    node->record = copy;
    unkillable_allocs_claim(cluster, node);
    if (node_config(cluster, node)->state != NODE_UPDATE__STATE__FUTURE)
        node_future_end(cluster, node);
    node_refresh(cluster, node);
}

/* An allocation on a node that has left the configuration is left out, for run_check() to find. */
static void run_restore(struct cluster *cluster, struct job *job)
{
    const Run *run = job->record.run;
    g_autoptr(GPtrArray) names = hostlist_parse(run->nodes, NULL);
    struct node **nodes = g_new0(struct node *, run->n_allocs);
    for (size_t i = 0; names && i < MIN(names->len, run->n_allocs); i++)
        if (!run->allocs[i]->released)
            nodes[i] = node_find(cluster, g_ptr_array_index(names, i));
    int partition = config_partition_find(cluster->config, run->partition);
    job->excludes_other_users =
        job->shape->request->sharing == SHAPE__SHARING__EXCLUSIVE_USER ||
        (partition >= 0 && cluster_partition(cluster, partition)->info->exclusive_user);
    bool is_preempt_suspended = run->preemptor && !run->preempt_time;
    job->holds_cpus =
        job->record.state != JOB__STATE__SUSPENDED || is_preempt_suspended || run->awaits_turn;
    allocs_take(cluster, job, nodes);
    if (job->record.state == JOB__STATE__SUSPENDED && job->record.reason == JOB__REASON__Resources)
        g_ptr_array_add(cluster->resuming, job);
}

void cluster_job_restore(struct cluster *cluster, const struct job_record *record)
{
    const Job *stored = record->job;
    bool has_nodes = stored->completing || stored->state == JOB__STATE__RUNNING ||
                     stored->state == JOB__STATE__SUSPENDED;
    bool is_range = stored->array && *stored->array->tasks;
    g_autoptr(TaskSet) tasks = is_range ? task_set_parse(stored->array->tasks, NULL, NULL) : NULL;
    g_autoptr(SharedShape) shape = shape_intern(cluster, record->shape);
    AUTO_MESSAGE Details *details =
        message_unpack_bytes(&details__descriptor, record->details, NULL);
    if (!shape || !details || !stored->terms || (is_range && !tasks) || (has_nodes && !stored->run))
        return; /* The record is damaged. */

    struct job *job = job_create(cluster, stored, g_steal_pointer(&tasks), shape);
    job_details_set(cluster, job, record->details, details->mail_types);
    cluster->last_job_id = MAX(cluster->last_job_id, stored->id);
    if (has_nodes)
        run_restore(cluster, job);
}

static bool array_lacks_tasks(const struct array *array, uint32_t count)
{
    uint32_t present = g_hash_table_size(array->singles);
    for (guint i = 0; i < array->ranges->len; i++)
        present += task_set_count(job_range(g_ptr_array_index(array->ranges, i)));
    return present != count;
}

GArray *cluster_restore_outcomes_wanted(struct cluster *cluster)
{
    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GHashTable) arrays_seen = g_hash_table_new(NULL, NULL);
    JOB_FOREACH(job, cluster) {
        if (job->record.state == JOB__STATE__PENDING)
            outcomes_want(cluster, job_terms(job)->dependency, ids);
        /* Tasks that ended long ago still count toward the outcome of their array. */
        const ArrayPart *part = job->record.array;
        if (part && g_hash_table_add(arrays_seen, job_array(job)) &&
            array_lacks_tasks(job_array(job), part->count))
            g_array_append_val(ids, part->job_id);
    }
    g_array_sort(ids, uint64_compare);
    GArray *distinct = g_array_new(false, false, sizeof(uint64_t));
    const uint64_t *sorted = &g_array_index(ids, uint64_t, 0);
    for (guint i = 0; i < ids->len; i++)
        if (i == 0 || sorted[i] != sorted[i - 1])
            g_array_append_val(distinct, sorted[i]);
    return distinct;
}

bool cluster_restore_check(struct cluster *cluster, GError **error)
{
    JOB_FOREACH(job, cluster) {
        const Run *run = job->record.run;
        for (size_t i = 0; job_is_active(job) && i < run->n_allocs; i++) {
            if (job->nodes[i] || run->allocs[i]->released)
                continue;
            g_autofree char *label = job_label(job);
            return fault_set(error, FAULT__CODE__INVALID_CONFIG,
                             "job %s runs on %s, and slurm.conf lacks a node of those: put it back",
                             label, run->nodes);
        }
    }
    return true;
}

static void run_check(struct cluster *cluster, struct job *job)
{
    const Run *run = job->record.run;
    bool lost = job->allocs_held == 0;
    for (size_t i = 0; i < run->n_allocs; i++) {
        lost |= !job->nodes[i] && !run->allocs[i]->released;
        run->allocs[i]->released = !job->nodes[i];
        if (!job->nodes[i])
            steps_node_leave(cluster, job, i);
    }
    if (lost && job_is_active(job))
        job_end(cluster, job,
                (struct job_result){ .state = JOB__STATE__NODE_FAIL,
                                     .reason = JOB__REASON__NodeDown,
                                     .cause = "one of its nodes has left the configuration" });
    if (job->allocs_held == 0)
        g_free(g_steal_pointer(&job->nodes));
    job_completion_check(cluster, job);
    hooks_schedule(cluster, job);
}

void cluster_restore_finish(struct cluster *cluster)
{
    policy_begin(cluster);
    JOB_FOREACH(job, cluster)
        if (job_is_active(job) || job->record.completing)
            run_check(cluster, job);
    reviews_run(cluster);
}
