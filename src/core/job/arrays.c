/*
 * An array begins as one record for all of its tasks. A task that starts, and any tasks that are
 * treated apart from the rest, move to a record with a new id. The last to go keeps the old one.
 */
#include "core/job/private.h"

/* A range is stored again whenever a task leaves it, so a bulky one gives tasks up in batches. */
enum { BULKY_RANGE_BYTES = 64 << 10, TASKS_PER_BATCH = 1000 };

struct array *array_find(const struct cluster *cluster, uint64_t id)
{
    return g_hash_table_lookup(cluster->job_table->arrays, &id);
}

struct array *array_obtain(struct cluster *cluster, uint64_t id)
{
    struct array *array = array_find(cluster, id);
    if (array)
        return array;
    array = g_new(struct array, 1);
    *array = (struct array){
        .id = id,
        .records = job_index_new(),
        .singles = g_hash_table_new(NULL, NULL),
        .ranges = g_ptr_array_new(),
        .throttled = ranked_jobs_new(),
        .succeeded = task_set_new(),
        .failed = task_set_new(),
        .forgotten = { .state = JOB__STATE__COMPLETED, .least_exit = INT_MAX },
    };
    g_hash_table_insert(cluster->job_table->arrays, &array->id, array);
    return array;
}

void array_free(void *data)
{
    struct array *array = data;
    job_index_free(array->records);
    g_hash_table_unref(array->singles);
    g_ptr_array_unref(array->ranges);
    heap_clear(&array->throttled);
    task_set_free(array->succeeded);
    task_set_free(array->failed);
    g_free(array);
}

bool array_has_records(const struct array *array)
{
    return array->ranges->len || g_hash_table_size(array->singles);
}

const struct job *array_any_record(const struct array *array)
{
    GHashTableIter singles;
    g_hash_table_iter_init(&singles, array->singles);
    void *job;
    if (g_hash_table_iter_next(&singles, NULL, &job))
        return job;
    return array->ranges->len ? g_ptr_array_index(array->ranges, 0) : NULL;
}

GPtrArray *array_records(const struct array *array)
{
    GPtrArray *records = g_ptr_array_new();
    for (struct job *job = job_index_after(array->records, 0); job;
         job = job_index_after(array->records, job->record.id))
        g_ptr_array_add(records, job);
    return records;
}

struct job *array_task_find(const struct array *array, uint32_t task)
{
    struct job *job = g_hash_table_lookup(array->singles, GUINT_TO_POINTER(task));
    for (guint i = 0; !job && i < array->ranges->len; i++)
        if (task_set_contains(job_range(g_ptr_array_index(array->ranges, i)), task))
            job = g_ptr_array_index(array->ranges, i);
    return job;
}

static void member_tasks_changed(struct member *member)
{
    if (member->tasks)
        task_set_next(member->tasks, 0, &member->record.task);
    member->text_is_stale = true;
}

static void member_add(struct job *job)
{
    struct member *member = job_member(job);
    if (member->tasks)
        g_ptr_array_add(member->array->ranges, job);
    else
        g_hash_table_insert(member->array->singles, GUINT_TO_POINTER(member->record.task), job);
}

static void member_remove(struct job *job)
{
    struct member *member = job_member(job);
    if (member->tasks)
        g_ptr_array_remove_fast(member->array->ranges, job);
    else
        g_hash_table_remove(member->array->singles, GUINT_TO_POINTER(member->record.task));
    g_clear_pointer(&member->tasks, task_set_free);
}

/* An ended task's start is ahead of `now` if the clock was set back. It counts as long ago. */
void array_start_note(struct array *array, int64_t start_time, bool has_ended, int64_t now)
{
    array->last_start = MAX(array->last_start, has_ended && start_time > now ? 1 : start_time);
}

static void array_starts_recount(struct array *array, int64_t now)
{
    array->last_start = MIN(array->last_start, 1);
    if (array->last_start)
        array_start_note(array, array->forgotten.start_time, true, now);
    g_autoptr(GPtrArray) records = array_records(array);
    for (guint i = 0; i < records->len; i++) {
        const struct job *job = records->pdata[i];
        if (job->record.run)
            array_start_note(array, job->record.run->start_time, job_is_over(job), now);
    }
}

void array_join(struct cluster *cluster, struct job *job, const ArrayPart *part,
                struct task_set *tasks)
{
    struct member *member = g_new(struct member, 1);
    *member = (struct member){ *part, array_obtain(cluster, part->job_id), tasks };
    member->record.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&array_part__descriptor);
    member->record.tasks = (char *)protobuf_c_empty_string;
    job->record.array = &member->record;
    if (tasks)
        member_tasks_changed(member);
    member_add(job);

    struct array *array = member->array;
    job_index_add(array->records, job);
    if (job->record.run)
        array_start_note(array, job->record.run->start_time, job_is_over(job), cluster->now);
    if (job_is_over(job))
        array_outcome_note(job, true);
    else
        array->throttle = part->throttle;
}

void array_leave(struct job *job)
{
    job_index_remove(job_array(job)->records, job);
    member_remove(job);
    message_text_set(&job->record.array->tasks, NULL);
    g_free(g_steal_pointer(&job->record.array));
}

void array_outcome_note(struct job *job, bool over)
{
    const struct member *member = job_member(job);
    struct array *array = member->array;
    array->overall.over = false;
    if (over) {
        struct task_set *outcomes =
            job->record.state == JOB__STATE__COMPLETED ? array->succeeded : array->failed;
        if (member->tasks)
            task_set_merge(outcomes, member->tasks);
        else
            task_set_add(outcomes, member->record.task);
    } else if (member->tasks) {
        task_set_free(task_set_extract(array->failed, member->tasks));
    } else {
        task_set_remove(array->succeeded, member->record.task);
        task_set_remove(array->failed, member->record.task);
    }
}

/* A record for tasks that have left the range. Takes `tasks`, or else has just `task`. */
static struct job *record_branch(struct cluster *cluster, struct job *range, struct task_set *tasks,
                                 uint32_t task)
{
    member_tasks_changed(job_member(range));
    job_counters_update(cluster, range, 1);
    job_touch(cluster, range);

    struct job_copy copy;
    Job record = *job_view(range, &copy);
    ArrayPart part = *range->record.array;
    part.task = task;
    record.array = &part;
    record.id = ++cluster->last_job_id;
    singleton_queue_expect_beside(range);
    struct job *job = job_create(cluster, &record, tasks, range->shape);
    job_details_inherit(job, range);
    job_touch(cluster, job);
    return job;
}

static struct job *task_detach(struct cluster *cluster, struct job *range, uint32_t task)
{
    struct member *member = job_member(range);
    cluster->events->job_dequeue(cluster, range);
    if (task_set_count(member->tasks) == 1) {
        member_remove(range);
        member_tasks_changed(member);
        member_add(range);
        job_touch(cluster, range);
        return range;
    }
    job_counters_update(cluster, range, -1);
    task_set_remove(member->tasks, task);
    return record_branch(cluster, range, NULL, task);
}

bool array_split_check(const struct job *job, const struct task_set *tasks, GError **error)
{
    const ArrayPart *part = job->record.array;
    return part->max - part->min < MAX_MASK_SPAN || task_set_count(tasks) == 1 ||
           task_set_count(tasks) == job_task_count(job) ||
           task_set_cuts(job_range(job), tasks) <= MAX_TASK_RANGES ||
           fault_set(error, FAULT__CODE__TOO_LARGE,
                     "that would cut the array into over %u ranges, which is the limit for one "
                     "whose indexes lie %u or more apart",
                     MAX_TASK_RANGES, MAX_MASK_SPAN);
}

struct job *array_split(struct cluster *cluster, struct job *job, const struct task_set *tasks)
{
    uint32_t first = 0;
    task_set_next(tasks, 0, &first);
    if (task_set_count(tasks) == 1)
        return task_detach(cluster, job, first);
    if (task_set_count(tasks) == task_set_count(job_range(job)))
        return job;
    cluster->events->job_dequeue(cluster, job);
    job_counters_update(cluster, job, -1);
    return record_branch(cluster, job, task_set_extract(job_range(job), tasks), first);
}

struct job *array_split_first(struct cluster *cluster, struct job *job)
{
    if (!job_range(job))
        return job;
    if (task_set_bytes(job_range(job)) > BULKY_RANGE_BYTES) {
        g_autoptr(TaskSet) batch = task_set_new();
        for (uint32_t task = 0;
             task_set_count(batch) < TASKS_PER_BATCH && task_set_next(job_range(job), task, &task);
             task++)
            task_set_add(batch, task);
        job = array_split(cluster, job, batch);
    }
    return task_detach(cluster, job, job->record.array->task);
}

bool cluster_array_count(struct cluster *cluster, uint64_t id, JobWaited *answer)
{
    const struct array *array = array_find(cluster, id);
    const struct job *job = array ? array_any_record(array) : NULL;
    if (!job)
        return false;
    answer->tasks = job->record.array->count;
    answer->tasks_failed = task_set_count(array->failed);
    answer->tasks_over = answer->tasks_failed + task_set_count(array->succeeded);
    return true;
}

void arrays_starts_recount(struct cluster *cluster, int64_t now)
{
    GHashTableIter arrays;
    g_hash_table_iter_init(&arrays, cluster->job_table->arrays);
    for (void *array; g_hash_table_iter_next(&arrays, NULL, &array);)
        array_starts_recount(array, now);
}
