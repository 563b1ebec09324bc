/*
 * A running job that gives up nodes, or loses them under --no-kill. Its record keeps every
 * allocation and its first size, and notes each later size for history. Listings, limits and usage
 * go by the last.
 */
#include "base/hostlist.h"
#include "core/job/private.h"

static bool alloc_is_kept(const struct job *job, size_t alloc_index)
{
    return job->nodes[alloc_index] && !job->record.run->allocs[alloc_index]->given_up;
}

struct bitmap *shrinking_check(const struct cluster *cluster, const struct job *job,
                               const char *nodes, GError **error)
{
    if (job->record.state != JOB__STATE__RUNNING) {
        fault_set(error, FAULT__CODE__NOT_RUNNING, "only a running job can give up nodes");
        return NULL;
    }
    if (cluster->config->refuses_shrinking) {
        fault_set(error, FAULT__CODE__UNSUPPORTED,
                  "disable_job_shrink keeps jobs from giving up nodes");
        return NULL;
    }
    g_autoptr(Bitmap) kept = config_nodes_select(cluster->config, nodes, error);
    if (!kept)
        return NULL;
    size_t held = 0;
    for (size_t i = 0; i < job->record.run->n_allocs; i++)
        held += alloc_is_kept(job, i) && bitmap_test(kept, job->nodes[i]->index);
    if (!held || held < bitmap_count(kept))
        fault_set(error, FAULT__CODE__INVALID_NODE, "the job can keep only nodes that it has");
    else if (job->record.run->batch && !bitmap_test(kept, job->nodes[0]->index))
        fault_set(error, FAULT__CODE__INVALID_NODE, "the job must keep %s, where its script runs",
                  job->nodes[0]->record->name);
    else
        return g_steal_pointer(&kept);
    return NULL;
}

size_t job_allocs_kept(const struct job *job)
{
    size_t kept = 0;
    for (size_t i = 0; i < job->record.run->n_allocs; i++)
        kept += alloc_is_kept(job, i);
    return kept;
}

/* Nodes that go in the same second make one resize. */
static Resize *resize_obtain(Run *run, int64_t now)
{
    if (!run->n_resizes || run->resizes[run->n_resizes - 1]->time != now) {
        run->resizes = g_renew(Resize *, run->resizes, run->n_resizes + 1);
        run->resizes[run->n_resizes++] = message_new(&resize__descriptor);
    }
    return run->resizes[run->n_resizes - 1];
}

static void resize_note(struct cluster *cluster, struct job *job)
{
    Run *run = job->record.run;
    Resize *resize = resize_obtain(run, cluster->now);
    resize->time = cluster->now;
    resize->suspended_seconds = run->suspended_seconds;
    resize->memory_mib = resize->node_count = resize->cpu_count = 0;
    g_autofree NodeAlloc **kept = g_new(NodeAlloc *, run->n_allocs);
    g_autofree const char **names = g_new(const char *, run->n_allocs);
    for (size_t i = 0; i < run->n_allocs; i++)
        if (alloc_is_kept(job, i)) {
            kept[resize->node_count] = run->allocs[i];
            names[resize->node_count++] = job->nodes[i]->record->name;
            resize->cpu_count += run->allocs[i]->cpus;
            resize->memory_mib += run->allocs[i]->memory_mib;
        }
    g_autoptr(GString) nodes = g_string_new(NULL);
    hostlist_format(nodes, names, resize->node_count);
    message_text_set(&resize->nodes, nodes->str);
    gres_tres_set(cluster, &resize->gres, kept, resize->node_count);
    if (run->entitlements)
        licenses_tres_append(cluster, &resize->gres, run->entitlements->licenses);
    int partition = config_partition_find(cluster->config, run->partition);
    if (partition >= 0)
        resize->billing = allocs_billing(job->shape, cluster_partition(cluster, partition)->info,
                                         kept, resize->node_count);
}

void alloc_give_up(struct cluster *cluster, struct job *job, size_t alloc_index)
{
    job_counters_update(cluster, job, -1);
    job->record.run->allocs[alloc_index]->given_up = true;
    job_counters_update(cluster, job, 1);
    resize_note(cluster, job);
    job_touch(cluster, job);
}

void job_shrink(struct cluster *cluster, struct job *job, const struct bitmap *kept)
{
    size_t before = job_allocs_kept(job);
    job_counters_update(cluster, job, -1);
    for (size_t i = 0; i < job->record.run->n_allocs; i++) {
        if (!alloc_is_kept(job, i) || bitmap_test(kept, job->nodes[i]->index))
            continue;
        job->record.run->allocs[i]->given_up = true;
        timeline_add(cluster, job, "gave up node %s", job->nodes[i]->record->name);
        cluster->events->alloc_lost(cluster, job, i, "the job gave up one of its nodes");
        order_terminate(cluster, job, i);
    }
    job_counters_update(cluster, job, 1);
    if (job_allocs_kept(job) < before)
        resize_note(cluster, job);
    job_touch(cluster, job);
}

void shrinking_show(const struct job *job, struct job_copy *listed, GString *nodes)
{
    const Run *run = job->record.run;
    bool has_shrunk = false;
    for (size_t i = 0; i < run->n_allocs; i++)
        has_shrunk |= run->allocs[i]->given_up;
    if (!has_shrunk)
        return;
    g_autofree const char **names = g_new(const char *, run->n_allocs);
    listed->job.node_count = listed->job.cpu_count = 0;
    for (size_t i = 0; i < run->n_allocs; i++)
        if (alloc_is_kept(job, i)) {
            names[listed->job.node_count++] = job->nodes[i]->record->name;
            listed->job.cpu_count += run->allocs[i]->cpus;
        }
    hostlist_format(g_string_truncate(nodes, 0), names, listed->job.node_count);
    copy_outlook(listed)->kept_nodes = nodes->str;
}
