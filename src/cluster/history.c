/*
 * What became of jobs. A job that is over keeps its record for MinJobAge. After that its array, if
 * it has one, remembers how it went, and otherwise the driver must look it up and teach it again.
 */
#include "cluster/private.h"

enum { LESSON_SECONDS = 60 };

struct lesson {
    uint64_t id;
    int64_t expiry;
    struct fate fate; /* Unless the id is an array's. */
    struct owner owner;
};

static struct fate fate_of(const struct job *job)
{
    const Job *record = &job->record;
    const Step *batch = record->run ? record->run->batch : NULL;
    uint32_t wait_status = record->wait_status || !batch ? record->wait_status : batch->wait_status;
    return (struct fate){
        .started = record->state != JOB__STATE__PENDING,
        .over = job_is_over(job),
        .state = record->state,
        .wait_status = wait_status,
        .least_exit = WEXITSTATUS(wait_status),
        .start_time = record->run ? record->run->start_time : record->end_time,
    };
}

/* Keeps the later start and the worse end. */
static void fate_merge(struct fate *worst, struct fate other)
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

static struct fate fate_of_array(struct array *array)
{
    if (array->unfinished)
        return (struct fate){ .started = !array->pending, .start_time = array->last_start };
    if (!array->overall.over) {
        g_autoptr(GPtrArray) records = array_records(array);
        array->overall = array->forgotten;
        array->overall.start_time = MAX(array->forgotten.start_time, array->last_start);
        for (guint i = 0; i < records->len; i++)
            fate_merge(&array->overall, fate_of(g_ptr_array_index(records, i)));
        array->overall.started = array->overall.over = true;
    }
    return array->overall;
}

bool fate_find(const struct cluster *cluster, uint64_t id, struct fate *fate)
{
    struct array *array = array_find(cluster, id);
    const struct job *job = job_find(cluster, id);
    const struct lesson *lesson = g_hash_table_lookup(cluster->learned, &id);
    if (array && (array->is_whole || array_has_records(array)))
        *fate = fate_of_array(array);
    else if (job)
        *fate = fate_of(job);
    else if (lesson && lesson->fate.over)
        *fate = lesson->fate;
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
    const struct lesson *lesson = g_hash_table_lookup(cluster->learned, &id);
    return lesson ? lesson->owner : (struct owner){ { UINT32_MAX }, "" };
}

bool fate_find_task(const struct cluster *cluster, uint64_t id, uint32_t task, struct fate *fate)
{
    const struct array *array = array_find(cluster, id);
    if (!array)
        return false;
    const struct job *job = array_task_find(array, task);
    if (job) {
        *fate = fate_of(job);
        return true;
    }
    bool succeeded = task_set_contains(array->succeeded, task);
    *fate = (struct fate){ .started = true,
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

/* Lets go of what is kept under an id, unless a record or a lesson still stands for it. */
static void id_release(struct cluster *cluster, uint64_t id)
{
    if (g_hash_table_contains(cluster->learned, &id) || cluster_job_is_queued(cluster, id))
        return;
    g_hash_table_remove(cluster->arrays, &id);
    g_hash_table_remove(cluster->watches, &id);
}

void job_forget(struct cluster *cluster, struct job *job)
{
    uint64_t id = job->record.id, submission = job_submission_id(&job->record);
    if (job->record.array) {
        fate_merge(&job_array(job)->forgotten, fate_of(job));
        job_array(job)->is_whole = true;
    }
    job_destroy(cluster, job);
    id_release(cluster, id);
    id_release(cluster, submission);
    if (!cluster_job_is_queued(cluster, submission))
        effect_submission_leave(cluster, submission);
}

static struct lesson *lesson_obtain(struct cluster *cluster, uint64_t id,
                                    const struct outcome *outcome)
{
    struct lesson *lesson = g_hash_table_lookup(cluster->learned, &id);
    if (!lesson) {
        lesson = g_new(struct lesson, 1);
        *lesson = (struct lesson){ .id = id,
                                   .expiry = cluster->now + LESSON_SECONDS,
                                   .owner = outcome->owner };
        lesson->owner.user.name = g_intern_string(outcome->owner.user.name);
        lesson->owner.account = g_intern_string(outcome->owner.account);
        g_hash_table_insert(cluster->learned, &lesson->id, lesson);
        g_queue_push_tail(&cluster->lessons, lesson);
    }
    return lesson;
}

int64_t lessons_expire(struct cluster *cluster)
{
    struct lesson *lesson;
    while ((lesson = g_queue_peek_head(&cluster->lessons)) && lesson->expiry <= cluster->now) {
        g_queue_pop_head(&cluster->lessons);
        uint64_t id = lesson->id;
        if (dependents_need_until(cluster, id) > cluster->now) {
            lesson->expiry = cluster->now + LESSON_SECONDS;
            g_queue_push_tail(&cluster->lessons, lesson);
        } else {
            g_hash_table_remove(cluster->learned, &id);
            id_release(cluster, id);
        }
    }
    return lesson ? lesson->expiry : NEVER;
}

static void array_outcome_learn(struct cluster *cluster, const struct outcome *outcome,
                                struct fate fate)
{
    g_autoptr(TaskSet) tasks = task_set_parse(outcome->tasks, NULL, NULL);
    if (!tasks)
        return;
    struct array *array = array_obtain(cluster, outcome->array_job_id);
    if (!array_has_records(array))
        lesson_obtain(cluster, array->id, outcome);
    task_set_merge(fate.state == JOB__STATE__COMPLETED ? array->succeeded : array->failed, tasks);
    fate_merge(&array->forgotten, fate);
    array_start_note(array, outcome->start_time, true, cluster->now);
    array->overall.over = false;
    array->is_whole |= outcome->job_id == array->id;
}

void cluster_outcome_learn(struct cluster *cluster, const struct outcome *outcome)
{
    if (!job_state_is_final(outcome->state) || outcome->state == JOB__STATE__REQUEUED ||
        job_find(cluster, outcome->job_id))
        return;
    struct fate fate = {
        .started = true,
        .over = true,
        .state = outcome->state,
        .wait_status = outcome->wait_status,
        .least_exit = WEXITSTATUS(outcome->wait_status),
        .start_time = outcome->start_time ? outcome->start_time : outcome->end_time,
    };
    if (outcome->array_job_id)
        array_outcome_learn(cluster, outcome, fate);
    if (outcome->job_id != outcome->array_job_id)
        lesson_obtain(cluster, outcome->job_id, outcome)->fate = fate;
}

void outcomes_want(const struct cluster *cluster, const char *dependency, GArray *ids)
{
    g_autoptr(DependencyList) list = *dependency ? dependency_list_parse(dependency, NULL) : NULL;
    for (size_t i = 0; list && i < list->count; i++) {
        uint64_t id = list->items[i].job_id;
        struct fate fate;
        if (id && id <= cluster->last_job_id && !fate_find(cluster, id, &fate))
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
    struct fate fate;
    if (wait->has_task ? !fate_find_task(cluster, wait->job_id, wait->task, &fate)
                       : !fate_find(cluster, wait->job_id, &fate))
        return AWAITED_UNKNOWN;
    if (!cluster_job_is_visible(cluster, actor, owner_find(cluster, wait->job_id)))
        return AWAITED_UNKNOWN;
    const struct array *array = wait->has_task ? NULL : array_find(cluster, wait->job_id);
    bool started = fate.started || (array && array->last_start);
    if (!fate.over && !(wait->until_started && started))
        return AWAITED_NOT_YET;
    answer->state = fate.over || !array ? fate.state : JOB__STATE__RUNNING;
    answer->wait_status = fate.wait_status;
    return AWAITED_DONE;
}
