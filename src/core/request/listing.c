/* Listings of the queue. A cursor holds ids and no pointers, so jobs may come and go under it. */
#include "core/job/selection.h"
#include "core/placement/placement.h"
#include "core/preempt/preempt.h"
#include "core/request/private.h"
#include "core/step/step.h"
#include "model/tasks/coverage.h"

enum {
    EFFORT_PER_PAUSE = 10000, /* In tests of one job against a plain filter. */
    EFFORT_PER_EXPLANATION = 2000,
    TASK_BYTES_PER_EFFORT = 64,
    MAX_NAMED_RECORDS = 20000, /* If ids name more, the whole queue is gone through. */
};

struct queue_cursor {
    struct cluster *cluster;
    struct job_matcher *matcher;
    struct user_id reader; /* Its name is interned. */
    bool is_admin;
    bool unfinished_only;
    bool hides_partitions;
    bool hides_others;
    bool wants_details;
    bool wants_steps;
    bool explains;
    bool has_forecast;
    int64_t owner; /* The one user that the filter names, or -1. */

    GArray *named; /* The ids of the records that the filter named, in order. They come first. */
    guint next_named;
    uint64_t scanned; /* Then every job after this id is tried, such as tasks that start late. */
    struct task_coverage *listed;
    size_t effort; /* Since the last pause. */

    /* What the last record borrows. */
    struct job_copy copy;
    ArrayPart part;
    GString *tasks;
    GString *nodes;
    GPtrArray *steps;
    GBytes *details;
    GBytes *uncensored; /* These two are the last details that were censored, before and after. */
    GBytes *censored;
};
typedef struct queue_cursor QueueCursor;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(QueueCursor, queue_cursor_free)

void queue_cursor_free(struct queue_cursor *cursor)
{
    if (!cursor)
        return;
    g_clear_pointer(&cursor->matcher, job_matcher_free);
    g_array_unref(cursor->named);
    task_coverage_free(cursor->listed);
    g_ptr_array_unref(cursor->steps);
    g_string_free(cursor->tasks, true);
    g_string_free(cursor->nodes, true);
    g_bytes_unref(cursor->details);
    g_bytes_unref(cursor->uncensored);
    g_bytes_unref(cursor->censored);
    g_free(cursor);
}

/* False if they are too many. */
static bool named_records_find(struct queue_cursor *cursor, const JobFilter *filter)
{
    for (size_t i = 0; i < filter->n_jobs; i++) {
        uint64_t id = filter->jobs[i]->id, after = 0;
        const struct task_set *tasks = job_matcher_tasks(cursor->matcher, id);
        for (const struct job *job;
             id && (job = job_named_after(cursor->cluster, id, tasks, after));) {
            after = job->record.id;
            if (g_array_append_val(cursor->named, after)->len > MAX_NAMED_RECORDS)
                return false;
        }
    }
    return true;
}

static bool job_is_private(const struct queue_cursor *cursor, const struct job *job)
{
    return cursor->hides_others && !user_id_equal(cursor->reader, job_owner(&job->record).user) &&
           !uid_coordinates(cursor->cluster, cursor->reader.uid, job);
}

/* A job that PrivateData hides is as absent as one that has gone. */
static bool id_is_absent(const struct queue_cursor *cursor, uint64_t id)
{
    for (guint i = 0; i < cursor->named->len; i++)
        if (!job_is_private(cursor,
                            job_find(cursor->cluster, g_array_index(cursor->named, uint64_t, i))))
            return false;
    return !array_find(cursor->cluster, id) ||
           (cursor->hides_others &&
            !user_id_equal(cursor->reader, owner_find(cursor->cluster, id).user));
}

static bool ids_resolve(struct queue_cursor *cursor, const JobFilter *filter, GError **error)
{
    if (!named_records_find(cursor, filter)) {
        g_array_set_size(cursor->named, 0);
        return true;
    }
    if (filter->n_jobs == 1 && id_is_absent(cursor, filter->jobs[0]->id))
        return ref_absence_refuse(filter->jobs[0], error);
    g_array_sort(cursor->named, uint64_compare);
    cursor->scanned = cursor->cluster->last_job_id;
    return true;
}

static bool any_partition_is_hidden(const struct cluster *cluster)
{
    for (guint i = 0; i < cluster->config->partitions->len; i++)
        if (cluster_partition(cluster, (int)i)->info->hidden)
            return true;
    return false;
}

struct queue_cursor *queue_cursor_new(struct cluster *cluster, const struct actor *actor,
                                      const QueueQuery *query, GError **error)
{
    const JobFilter *filter = query->filter;
    bool names_jobs = filter && filter->n_jobs;
    g_autoptr(QueueCursor) cursor = g_new(struct queue_cursor, 1);
    *cursor = (struct queue_cursor){
        .cluster = cluster,
        .matcher = job_matcher_new(filter, error),
        .reader = { actor->caller->uid, g_intern_string(actor->name) },
        .is_admin = actor->is_admin,
        .unfinished_only = query->unfinished_only,
        .hides_partitions = !query->hidden_partitions && !actor->is_admin && !names_jobs &&
                            !(filter && filter->n_partitions) && any_partition_is_hidden(cluster),
        .hides_others = cluster->config->private_data & PRIVATE_JOBS && !actor_is_operator(actor),
        .wants_details = query->parts && query->parts->details,
        .wants_steps = query->parts && query->parts->steps,
        .explains = query->explains,
        .owner = filter && filter->n_users == 1 ? (int64_t)*filter->users : -1,
        .steps = g_ptr_array_new(),
        .named = g_array_new(false, false, sizeof(uint64_t)),
        .listed = task_coverage_new(),
        .tasks = g_string_new(NULL),
        .nodes = g_string_new(NULL),
    };
    if (!cursor->matcher || (names_jobs && !ids_resolve(cursor, filter, error)))
        return NULL;
    return g_steal_pointer(&cursor);
}

static bool job_is_hidden(const struct cluster *cluster, const struct job *job)
{
    SHAPE_PART_FOREACH(shape_part, job->shape)
        if (!shape_part_info(cluster, shape_part)->hidden)
            return false;
    return shape_parts(job->shape)->len > 0;
}

/* Shows a range as just the tasks that were asked about. False if it has none of them. */
static bool tasks_narrow(struct queue_cursor *cursor, const struct job *job)
{
    const struct task_set *wanted = job_matcher_tasks(cursor->matcher, job->record.array->job_id);
    if (!wanted || job_matcher_names_whole(cursor->matcher, job->record.id))
        return true;
    g_autoptr(TaskSet) common = task_set_common(job_range(job), wanted);
    cursor->part = *job->record.array;
    g_string_truncate(cursor->tasks, 0);
    if (task_set_count(common) > 1)
        task_set_format(cursor->tasks, common);
    cursor->part.tasks = cursor->tasks->str;
    cursor->copy.job.array = &cursor->part;
    return task_set_next(common, 0, &cursor->part.task);
}

static GBytes *details_censor(struct queue_cursor *cursor, GBytes *details)
{
    if (details != cursor->uncensored) {
        AUTO_MESSAGE Details *unpacked = message_unpack_bytes(&details__descriptor, details, NULL);
        message_text_set(&unpacked->submit_line, NULL);
        g_bytes_unref(cursor->uncensored);
        g_bytes_unref(cursor->censored);
        cursor->uncensored = g_bytes_ref(details);
        cursor->censored = message_pack(unpacked);
    }
    return cursor->censored;
}

static GBytes *details_lend(struct queue_cursor *cursor, const struct job *job)
{
    g_bytes_unref(cursor->details);
    cursor->details = job_details_pack(job);
    if (cursor->is_admin || user_id_equal(cursor->reader, job_owner(&job->record).user))
        return cursor->details;
    return details_censor(cursor, cursor->details);
}

/* A limit that is settled only at the start is shown as the default of the first partition. */
static void time_limit_default_show(struct queue_cursor *cursor, const struct job *job)
{
    const struct shape_part *first = shape_part_at(job->shape, 0);
    if (first)
        cursor->copy.terms.time_limit =
            partition_default_minutes(shape_part_info(cursor->cluster, first));
}

static void wait_explain(struct queue_cursor *cursor, const struct job *job)
{
    if (job->group && !cursor->has_forecast) {
        backfill_forecast_want(cursor->cluster);
        cursor->has_forecast = true;
    }
    if (job->group)
        queue_explain(cursor->cluster, job, &cursor->copy);
    if (!cursor->explains)
        return;
    job_barrier_explain(cursor->cluster, job, &cursor->copy);
    cursor->effort += EFFORT_PER_EXPLANATION;
}

/* Whether it has left a range since that was listed. */
static bool job_was_listed(const struct queue_cursor *cursor, const struct job *job)
{
    const ArrayPart *part = job->record.array;
    return part && task_coverage_contains(cursor->listed, part->job_id, part->task);
}

static bool job_list(struct queue_cursor *cursor, struct job *job, struct job_record *record)
{
    if (!job_may_match(cursor->matcher, &job->record) ||
        (cursor->unfinished_only && job_is_over(job)) ||
        (cursor->hides_partitions && job_is_hidden(cursor->cluster, job)))
        return false;
    if (job_is_private(cursor, job) || job_was_listed(cursor, job))
        return false;
    if (job_range(job))
        cursor->effort += task_set_bytes(job_range(job)) / TASK_BYTES_PER_EFFORT;
    const Job *view = job_view(job, &cursor->copy);
    if (!job_view_is_matched(cursor->matcher, job, view))
        return false;
    *record = (struct job_record){ view, job->shape->packed };
    if (job_range(job) && !tasks_narrow(cursor, job))
        return false;
    if (job_range(job))
        task_coverage_add(cursor->listed, job->record.array->job_id, job_range(job));
    if (job_is_waiting(job))
        wait_explain(cursor, job);
    if (!job_terms(job)->time_limit)
        time_limit_default_show(cursor, job);
    if (job_is_active(job))
        shrinking_show(job, &cursor->copy, cursor->nodes);
    int64_t preemptible = job_is_active(job) ? job_preemptible_time(cursor->cluster, job) : NEVER;
    if (preemptible != NEVER)
        copy_outlook(&cursor->copy)->preemptible_time = preemptible;
    if (cursor->wants_steps)
        step_table_list(job, cursor->steps);
    if (cursor->wants_details)
        record->details = details_lend(cursor, job);
    return true;
}

static struct job *candidate_next(const struct queue_cursor *cursor)
{
    return cursor->owner >= 0
               ? job_of_user_after(cursor->cluster, (uint32_t)cursor->owner, cursor->scanned)
               : job_after(cursor->cluster, cursor->scanned);
}

/* NULL for one that has gone, or that was named twice. */
static struct job *named_next(struct queue_cursor *cursor)
{
    const uint64_t *id = &g_array_index(cursor->named, uint64_t, cursor->next_named);
    return cursor->next_named++ && id[-1] == *id ? NULL : job_find(cursor->cluster, *id);
}

enum cursor_step queue_cursor_next(struct queue_cursor *cursor, struct job_record *record)
{
    size_t effort = job_matcher_effort(cursor->matcher);
    while (cursor->effort < EFFORT_PER_PAUSE) {
        struct job *job;
        if (cursor->next_named < cursor->named->len)
            job = named_next(cursor);
        else if ((job = candidate_next(cursor)))
            cursor->scanned = job->record.id;
        else
            return CURSOR_END;
        if (job && job_list(cursor, job, record))
            return CURSOR_RECORD;
        cursor->effort += effort;
    }
    cursor->effort = 0;
    return CURSOR_PAUSE;
}

const GPtrArray *queue_cursor_steps(const struct queue_cursor *cursor)
{
    return cursor->steps;
}
