/*
 * The outcomes of jobs. An ended job keeps its record for MinJobAge. After that its array, if it
 * has one, keeps its outcome. Otherwise the driver must read it from the store into the cache here.
 */
#include "core/job/private.h"

enum { OUTCOME_CACHE_SECONDS = 60 };

struct cached_outcome {
    uint64_t id;
    int64_t expiry;
    struct outcome outcome; /* Unless the id is an array's. */
    struct owner owner;
};

static struct outcome outcome_of(const struct job *job)
{
    const Job *record = &job->record;
    const Step *batch = record->run ? record->run->batch : NULL;
    uint32_t wait_status = record->wait_status || !batch ? record->wait_status : batch->wait_status;
    return (struct outcome){
        .started = record->state != JOB__STATE__PENDING,
        .over = job_is_over(job),
        .state = record->state,
        .wait_status = wait_status,
        .least_exit = WEXITSTATUS(wait_status),
        .start_time = record->run ? record->run->start_time : record->end_time,
    };
}

/* Keeps the later start and the worse end. */
static void outcome_merge(struct outcome *worst, struct outcome other)
{
    worst->start_time = MAX(worst->start_time, other.start_time);
    worst->least_exit = MIN(worst->least_exit, other.least_exit);
    if (other.state == JOB__STATE__COMPLETED)
        return;
    if (worst->state == JOB__STATE__COMPLETED ||
        wait_status_to_exit(other.wait_status) > wait_status_to_exit(worst->wait_status)) {
        worst->state = other.state;
        worst->wait_status = other.wait_status;
    }
}

static struct outcome outcome_of_array(struct array *array)
{
    if (array->unfinished)
        return (struct outcome){ .started = !array->pending, .start_time = array->last_start };
    if (!array->overall.over) {
        g_autoptr(GPtrArray) records = array_records(array);
        array->overall = array->forgotten;
        array->overall.start_time = MAX(array->forgotten.start_time, array->last_start);
        for (guint i = 0; i < records->len; i++)
            outcome_merge(&array->overall, outcome_of(g_ptr_array_index(records, i)));
        array->overall.started = array->overall.over = true;
    }
    return array->overall;
}

bool outcome_find(const struct cluster *cluster, uint64_t id, struct outcome *outcome)
{
    struct array *array = array_find(cluster, id);
    const struct job *job = job_find(cluster, id);
    const struct cached_outcome *cached =
        g_hash_table_lookup(cluster->job_table->outcome_cache, &id);
    if (array && (array->is_whole || array_has_records(array)))
        *outcome = outcome_of_array(array);
    else if (job)
        *outcome = outcome_of(job);
    else if (cached && cached->outcome.over)
        *outcome = cached->outcome;
    else
        return false;
    return true;
}

struct owner owner_find(const struct cluster *cluster, uint64_t id)
{
    const struct array *array = array_find(cluster, id);
    const struct job *job = job_find(cluster, id) ?: array ? array_any_record(array) : NULL;
    if (job)
        return job_owner(&job->record);
    const struct cached_outcome *cached =
        g_hash_table_lookup(cluster->job_table->outcome_cache, &id);
    return cached ? cached->owner : (struct owner){ { UINT32_MAX }, "" };
}

bool outcome_find_task(const struct cluster *cluster, uint64_t id, uint32_t task,
                       struct outcome *outcome)
{
    const struct array *array = array_find(cluster, id);
    if (!array)
        return false;
    const struct job *job = array_task_find(array, task);
    if (job) {
        *outcome = outcome_of(job);
        return true;
    }
    bool succeeded = task_set_contains(array->succeeded, task);
    *outcome = (struct outcome){ .started = true,
                                 .over = true,
                                 .state = succeeded ? JOB__STATE__COMPLETED : JOB__STATE__FAILED,
                                 .start_time = array->last_start };
    return succeeded || task_set_contains(array->failed, task);
}

bool cluster_job_is_queued(const struct cluster *cluster, uint64_t id)
{
    const struct array *array = array_find(cluster, id);
    return job_find(cluster, id) || (array && array_has_records(array));
}

/* Frees what is kept under an id, unless a record or a cached outcome still uses it. */
static void id_release(struct cluster *cluster, uint64_t id)
{
    if (g_hash_table_contains(cluster->job_table->outcome_cache, &id) ||
        cluster_job_is_queued(cluster, id))
        return;
    g_hash_table_remove(cluster->job_table->arrays, &id);
    g_hash_table_remove(cluster->job_table->watches, &id);
}

void job_forget(struct cluster *cluster, struct job *job)
{
    uint64_t id = job->record.id, submission = job_submission_id(&job->record);
    if (job->record.array) {
        outcome_merge(&job_array(job)->forgotten, outcome_of(job));
        job_array(job)->is_whole = true;
    }
    job_destroy(cluster, job);
    id_release(cluster, id);
    id_release(cluster, submission);
    if (!cluster_job_is_queued(cluster, submission))
        effect_submission_leave(cluster, submission);
}

static struct cached_outcome *cached_outcome_obtain(struct cluster *cluster, uint64_t id,
                                                    const struct stored_outcome *stored)
{
    struct cached_outcome *cached = g_hash_table_lookup(cluster->job_table->outcome_cache, &id);
    if (!cached) {
        cached = g_new(struct cached_outcome, 1);
        *cached = (struct cached_outcome){ .id = id,
                                           .expiry = cluster->now + OUTCOME_CACHE_SECONDS,
                                           .owner = stored->owner };
        cached->owner.user.name = g_intern_string(stored->owner.user.name);
        cached->owner.account = g_intern_string(stored->owner.account);
        g_hash_table_insert(cluster->job_table->outcome_cache, &cached->id, cached);
        g_queue_push_tail(&cluster->job_table->outcome_cache_order, cached);
    }
    return cached;
}

int64_t outcome_cache_expire(struct cluster *cluster)
{
    struct cached_outcome *cached;
    while ((cached = g_queue_peek_head(&cluster->job_table->outcome_cache_order)) &&
           cached->expiry <= cluster->now) {
        g_queue_pop_head(&cluster->job_table->outcome_cache_order);
        uint64_t id = cached->id;
        if (dependents_need_until(cluster, id) > cluster->now) {
            cached->expiry = cluster->now + OUTCOME_CACHE_SECONDS;
            g_queue_push_tail(&cluster->job_table->outcome_cache_order, cached);
        } else {
            g_hash_table_remove(cluster->job_table->outcome_cache, &id);
            id_release(cluster, id);
        }
    }
    return cached ? cached->expiry : NEVER;
}

static void array_outcome_cache(struct cluster *cluster, const struct stored_outcome *stored,
                                struct outcome outcome)
{
    g_autoptr(TaskSet) tasks = task_set_parse(stored->tasks, NULL, NULL);
    if (!tasks)
        return;
    struct array *array = array_obtain(cluster, stored->array_job_id);
    if (!array_has_records(array))
        cached_outcome_obtain(cluster, array->id, stored);
    task_set_merge(outcome.state == JOB__STATE__COMPLETED ? array->succeeded : array->failed,
                   tasks);
    outcome_merge(&array->forgotten, outcome);
    array_start_note(array, stored->start_time, true, cluster->now);
    array->overall.over = false;
    array->is_whole |= stored->job_id == array->id;
}

void cluster_outcome_cache(struct cluster *cluster, const struct stored_outcome *stored)
{
    if (!job_state_is_final(stored->state) || stored->state == JOB__STATE__REQUEUED ||
        job_find(cluster, stored->job_id))
        return;
    struct outcome outcome = {
        .started = true,
        .over = true,
        .state = stored->state,
        .wait_status = stored->wait_status,
        .least_exit = WEXITSTATUS(stored->wait_status),
        .start_time = stored->start_time ? stored->start_time : stored->end_time,
    };
    if (stored->array_job_id)
        array_outcome_cache(cluster, stored, outcome);
    if (stored->job_id != stored->array_job_id)
        cached_outcome_obtain(cluster, stored->job_id, stored)->outcome = outcome;
}

void outcomes_want(const struct cluster *cluster, const char *dependency, GArray *ids)
{
    g_autoptr(DependencyList) list = *dependency ? dependency_list_parse(dependency, NULL) : NULL;
    for (size_t i = 0; list && i < list->count; i++) {
        uint64_t id = list->items[i].job_id;
        struct outcome outcome;
        if (id && id <= cluster->last_job_id && !outcome_find(cluster, id, &outcome))
            g_array_append_val(ids, id);
    }
}

GArray *cluster_outcomes_wanted(const struct cluster *cluster, const char *dependency)
{
    GArray *ids = g_array_new(false, false, sizeof(uint64_t));
    outcomes_want(cluster, dependency, ids);
    return ids;
}

enum awaited cluster_job_await(struct cluster *cluster, const struct actor *actor,
                               const JobWait *wait, JobWaited *answer)
{
    struct outcome outcome;
    if (wait->has_task ? !outcome_find_task(cluster, wait->job_id, wait->task, &outcome)
                       : !outcome_find(cluster, wait->job_id, &outcome))
        return AWAITED_UNKNOWN;
    if (!cluster_job_is_visible(cluster, actor, owner_find(cluster, wait->job_id)))
        return AWAITED_UNKNOWN;
    const struct array *array = wait->has_task ? NULL : array_find(cluster, wait->job_id);
    bool started = outcome.started || (array && array->last_start);
    if (!outcome.over && !(wait->until_started && started))
        return AWAITED_NOT_YET;
    answer->state = outcome.over || !array ? outcome.state : JOB__STATE__RUNNING;
    answer->wait_status = outcome.wait_status;
    return AWAITED_DONE;
}
