/* The steps that a job has in memory: taking them up, finding them and letting them go. */
#include <inttypes.h>

#include "cluster/selection.h"
#include "cluster/steps.h"
#include "model/job.h"

struct roster *roster_obtain(const struct cluster *cluster, struct job *job)
{
    if (job->roster)
        return job->roster;
    struct step_pool *pool = job->record.run ? step_pool_new(job->record.run) : NULL;
    if (!pool)
        return NULL;
    pool->packs_nodes = cluster->config->pack_nodes;
    pool->overcommits = job->shape->request->overcommit;
    for (size_t i = 0; i < pool->count; i++) {
        const struct node *node = job->nodes ? job->nodes[i] : NULL;
        uint32_t cores = node ? node->size.sockets * node->size.cores_per_socket : 0;
        pool->allotments[i].lost = !node || job->record.run->shares[i]->surrendered;
        pool->allotments[i].core_cpus = cores ? MAX(node->size.cpus / cores, 1) : 1;
    }
    job->roster = g_new(struct roster, 1);
    *job->roster = (struct roster){ .pool = pool,
                                    .by_id = g_hash_table_new(NULL, NULL),
                                    .by_token = g_hash_table_new(g_bytes_hash, g_bytes_equal) };
    lines_init(job->roster);
    return job->roster;
}

void roster_drop(struct cluster *cluster, struct job *job)
{
    struct roster *roster = job->roster;
    if (!roster)
        return;
    GList *steps = g_hash_table_get_values(roster->by_id);
    for (const GList *link = steps; link; link = link->next)
        step_forget(cluster, link->data);
    g_list_free(steps);
    if (roster->stirred)
        g_ptr_array_remove(cluster->stirred, job);
    g_hash_table_unref(roster->by_id);
    g_hash_table_unref(roster->by_token);
    g_hash_table_unref(roster->lines);
    heap_clear(&roster->turns);
    step_pool_free(roster->pool);
    g_free(g_steal_pointer(&job->roster));
}

struct step *step_adopt(struct cluster *cluster, struct job *job, Step *record, GArray *places)
{
    struct roster *roster = job->roster;
    struct step *step = g_new(struct step, 1);
    *step = (struct step){ .record = record,
                           .places = places,
                           .token = g_bytes_new(record->token.data, record->token.len),
                           .vigil = { job, step },
                           .link = { .data = step } };
    g_hash_table_insert(roster->by_id, GUINT_TO_POINTER(record->id), step);
    g_hash_table_replace(roster->by_token, step->token, step);
    vigil_timer_set(cluster, &step->vigil, UNATTENDED_SECONDS);
    if (!step_is_running(step))
        return step;
    for (size_t i = 0; i < record->n_shares; i++)
        step->nodes_left += !record->shares[i]->released;
    g_queue_push_tail_link(&roster->running, &step->link);
    step_pool_claim(roster->pool, record, places);
    return step;
}

void step_release(struct step *step)
{
    if (step->vigil.job || step->vigil.visits.length)
        return;
    message_free(step->record);
    message_free(step->payload);
    g_array_unref(step->places);
    g_bytes_unref(step->token);
    g_free(step);
}

void step_forget(struct cluster *cluster, struct step *step)
{
    struct roster *roster = step->vigil.job->roster;
    effect_step_flush(cluster, step);
    vigil_timer_set(cluster, &step->vigil, -1);
    g_hash_table_remove(roster->by_id, GUINT_TO_POINTER(step->record->id));
    g_hash_table_remove(roster->by_token, step->token);
    step->vigil.job = NULL;
    step_release(step);
}

void cluster_step_restore(struct cluster *cluster, const Step *stored)
{
    struct job *job = job_find(cluster, stored->job_id);
    if (!job || job->record.attempt != stored->attempt || !roster_obtain(cluster, job))
        return;
    g_autoptr(GArray) places = step_pool_places(job->roster->pool, stored->nodes, NULL);
    if (places && places->len == stored->n_shares)
        step_adopt(cluster, job, message_copy(stored), g_steal_pointer(&places));
}

struct step *step_find(const struct job *job, uint32_t id)
{
    return job->roster ? g_hash_table_lookup(job->roster->by_id, GUINT_TO_POINTER(id)) : NULL;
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
    return job->roster ? g_hash_table_lookup(job->roster->by_token, key) : NULL;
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

void roster_list(const struct job *job, GPtrArray *steps)
{
    g_ptr_array_set_size(steps, 0);
    if (!job->roster)
        return;
    for (const GList *link = job->roster->running.head; link; link = link->next) {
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
    message_free(cluster->batch_view);
    return cluster->batch_view = message_copy(&step);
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
        roster_list(job, steps);
        id = steps->len ? ((const Step *)steps->pdata[0])->id : STEP_BATCH;
    }
    *view = (struct step_view){ .owner = job_owner(&job->record).user };
    if (id == STEP_BATCH && (view->step = batch_step_view(cluster, job)))
        return true;
    const struct step *step = step_find_running(job, id, error);
    view->step = step ? step->record : NULL;
    return step;
}
