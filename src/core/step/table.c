/* The steps that a job has in memory: taking them up, finding them and letting them go. */
#include "core/step/relays.h"
#include <inttypes.h>

#include "core/job/selection.h"
#include "core/step/private.h"
#include "model/job.h"

struct steps *steps_new(int64_t now_us)
{
    struct steps *steps = g_new(struct steps, 1);
    *steps = (struct steps){ relays_new(now_us), session_timeouts_new(), g_ptr_array_new() };
    return steps;
}

void steps_free(struct steps *steps)
{
    relays_free(steps->relays);
    heap_clear(&steps->session_timeouts);
    g_ptr_array_unref(steps->steps_to_retry);
    message_free(steps->batch_view);
    g_free(steps);
}

struct step_table *step_table_obtain(const struct cluster *cluster, struct job *job)
{
    if (job->step_table)
        return job->step_table;
    struct step_pool *pool = job->record.run ? step_pool_new(job->record.run) : NULL;
    if (!pool)
        return NULL;
    pool->packs_nodes = cluster->config->pack_nodes;
    pool->overcommits = job->shape->request->overcommit;
    for (size_t i = 0; i < pool->count; i++) {
        const struct node *node = job->nodes ? job->nodes[i] : NULL;
        uint32_t cores = node ? node->size.sockets * node->size.cores_per_socket : 0;
        pool->pool_nodes[i].lost = !node || job->record.run->allocs[i]->given_up;
        pool->pool_nodes[i].core_cpus = cores ? MAX(node->size.cpus / cores, 1) : 1;
    }
    job->step_table = g_new(struct step_table, 1);
    *job->step_table =
        (struct step_table){ .pool = pool,
                             .by_id = g_hash_table_new(NULL, NULL),
                             .by_token = g_hash_table_new(g_bytes_hash, g_bytes_equal) };
    step_lines_init(job->step_table);
    return job->step_table;
}

void step_table_drop(struct cluster *cluster, struct job *job)
{
    struct step_table *step_table = job->step_table;
    if (!step_table)
        return;
    GList *steps = g_hash_table_get_values(step_table->by_id);
    for (const GList *link = steps; link; link = link->next)
        step_forget(cluster, link->data);
    g_list_free(steps);
    if (step_table->steps_to_retry)
        g_ptr_array_remove(cluster->steps->steps_to_retry, job);
    g_hash_table_unref(step_table->by_id);
    g_hash_table_unref(step_table->by_token);
    g_hash_table_unref(step_table->lines);
    heap_clear(&step_table->turns);
    step_pool_free(step_table->pool);
    g_free(g_steal_pointer(&job->step_table));
}

struct step *step_adopt(struct cluster *cluster, struct job *job, Step *record, GArray *places)
{
    struct step_table *step_table = job->step_table;
    struct step *step = g_new(struct step, 1);
    *step = (struct step){ .record = record,
                           .places = places,
                           .token = g_bytes_new(record->token.data, record->token.len),
                           .session_group = { job, step },
                           .link = { .data = step } };
    g_hash_table_insert(step_table->by_id, GUINT_TO_POINTER(record->id), step);
    g_hash_table_replace(step_table->by_token, step->token, step);
    session_timeout_set(cluster, &step->session_group, SESSION_TIMEOUT_SECONDS);
    if (!step_is_running(step))
        return step;
    for (size_t i = 0; i < record->n_allocs; i++)
        step->nodes_left += !record->allocs[i]->released;
    g_queue_push_tail_link(&step_table->running, &step->link);
    step_pool_claim(step_table->pool, record, places);
    return step;
}

void step_release(struct step *step)
{
    if (step->session_group.job || step->session_group.sessions.length)
        return;
    message_free(step->record);
    message_free(step->payload);
    g_array_unref(step->places);
    g_bytes_unref(step->token);
    g_free(step);
}

void step_forget(struct cluster *cluster, struct step *step)
{
    struct step_table *step_table = step->session_group.job->step_table;
    effect_step_flush(cluster, step);
    session_timeout_set(cluster, &step->session_group, -1);
    g_hash_table_remove(step_table->by_id, GUINT_TO_POINTER(step->record->id));
    g_hash_table_remove(step_table->by_token, step->token);
    step->session_group.job = NULL;
    step_release(step);
}

void cluster_step_restore(struct cluster *cluster, const Step *stored)
{
    struct job *job = job_find(cluster, stored->job_id);
    if (!job || job->record.attempt != stored->attempt || !step_table_obtain(cluster, job))
        return;
    g_autoptr(GArray) places = step_pool_places(job->step_table->pool, stored->nodes, NULL);
    if (places && places->len == stored->n_allocs)
        step_adopt(cluster, job, message_copy(stored), g_steal_pointer(&places));
}

struct step *step_find(const struct job *job, uint32_t id)
{
    return job->step_table ? g_hash_table_lookup(job->step_table->by_id, GUINT_TO_POINTER(id))
                           : NULL;
}

struct step *step_find_running(const struct job *job, uint32_t id, GError **error)
{
    struct step *step = step_find(job, id);
    if (step && step_is_running(step))
        return step;
    fault_set(error, FAULT__CODE__INVALID_STEP, "job %" PRIu64 " is not running that step",
              job->record.id);
    return NULL;
}

struct step *step_find_by_token(const struct job *job, ProtobufCBinaryData token)
{
    g_autoptr(GBytes) key = g_bytes_new_static(token.data, token.len);
    return job->step_table ? g_hash_table_lookup(job->step_table->by_token, key) : NULL;
}

struct job *job_resolve(struct cluster *cluster, const JobRef *ref, GError **error)
{
    /* An array's own id is also that of one of its tasks, and here it means that task. */
    struct job *job = *ref->tasks ? NULL : job_find(cluster, ref->id);
    if (job)
        return job;
    g_autoptr(Selection) selection = selection_new(cluster, ref);
    for (struct pick pick; selection_step(selection, &pick);) {
        if (job && pick.job) {
            g_autofree char *label = ref_label(ref);
            fault_set(error, FAULT__CODE__INVALID_JOB, "%s is more than one job", label);
            return NULL;
        }
        job = job ?: pick.job;
    }
    if (!job)
        ref_absence_refuse(ref, error);
    return job;
}

static int ids_compare(const void *first, const void *second)
{
    return ORDER_OF((*(const Step *const *)first)->id, (*(const Step *const *)second)->id);
}

void step_table_list(const struct job *job, GPtrArray *steps)
{
    g_ptr_array_set_size(steps, 0);
    if (!job->step_table)
        return;
    for (const GList *link = job->step_table->running.head; link; link = link->next) {
        Step *record = ((const struct step *)link->data)->record;
        if (record->kind != STEP__KIND__COPY)
            g_ptr_array_add(steps, record);
    }
    g_ptr_array_sort(steps, ids_compare);
}

/* The batch step as whole as any other. */
static const Step *batch_step_view(struct cluster *cluster, const struct job *job)
{
    const Run *run = job->record.run;
    if (!run || !run->batch || run->batch->state != JOB__STATE__RUNNING)
        return NULL;
    g_autoptr(Arena) arena = arena_new();
    Step step = *run->batch;
    job_batch_step_fill(&job->record, &step, arena);
    message_free(cluster->steps->batch_view);
    return cluster->steps->batch_view = message_copy(&step);
}

bool cluster_step_find(struct cluster *cluster, const JobRef *ref, struct step_view *view,
                       GError **error)
{
    const struct job *job = job_resolve(cluster, ref, error);
    if (!job)
        return false;
    uint32_t id = ref->step;
    if (!ref->has_step) {
        g_autoptr(GPtrArray) steps = g_ptr_array_new();
        step_table_list(job, steps);
        id = steps->len ? ((const Step *)steps->pdata[0])->id : STEP_BATCH;
    }
    *view = (struct step_view){ .owner = job_owner(&job->record).user };
    if (id == STEP_BATCH && (view->step = batch_step_view(cluster, job)))
        return true;
    const struct step *step = step_find_running(job, id, error);
    view->step = step ? step->record : NULL;
    return step;
}
