/*
 * Dependencies. What a job still awaits is the text in its terms, which each review reads and
 * rewrites. A job's start or end has those that watch it reviewed, so nothing is ever scanned.
 */
#include "core/job/private.h"
#include <inttypes.h>

/* The ids of the jobs that watch one job or array. Some may have stopped caring. */
struct watch {
    uint64_t id;
    GArray *whole;
    GArray *each_task;    /* Ranges that pair their tasks with the array's. */
    GHashTable *by_task;  /* A task's index to a GArray. */
    int64_t needed_until; /* For "after:7+60", which needs the time of the start until then. */
};

static GArray *ids_new(void)
{
    return g_array_new(false, false, sizeof(uint64_t));
}

static void watch_free(void *data)
{
    struct watch *watch = data;
    g_array_unref(watch->whole);
    g_array_unref(watch->each_task);
    g_clear_pointer(&watch->by_task, g_hash_table_unref);
    g_free(watch);
}

GHashTable *watches_new(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, watch_free);
}

static struct watch *watch_obtain(struct cluster *cluster, uint64_t id)
{
    struct watch *watch = g_hash_table_lookup(cluster->job_table->watches, &id);
    if (!watch) {
        watch = g_new(struct watch, 1);
        *watch = (struct watch){ .id = id, .whole = ids_new(), .each_task = ids_new() };
        g_hash_table_insert(cluster->job_table->watches, &watch->id, watch);
    }
    return watch;
}

static GArray *task_watchers_obtain(struct watch *watch, uint32_t task)
{
    if (!watch->by_task)
        watch->by_task = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    GArray *watchers = g_hash_table_lookup(watch->by_task, GUINT_TO_POINTER(task));
    if (!watchers) {
        watchers = ids_new();
        g_hash_table_insert(watch->by_task, GUINT_TO_POINTER(task), watchers);
    }
    return watchers;
}

static bool pairs_tasks(const struct dependency *item, const struct job *job)
{
    return item->kind == DEPEND_AFTER_CORRESPONDING && item->target != TARGET_TASK &&
           job->record.array;
}

static void watch_add(struct cluster *cluster, const struct dependency *item, const struct job *job)
{
    struct watch *watch = watch_obtain(cluster, item->job_id);
    if (item->target == TARGET_TASK) {
        g_array_append_val(task_watchers_obtain(watch, item->task), job->record.id);
        return;
    }
    g_array_append_val(watch->whole, job->record.id);
    if (pairs_tasks(item, job) && job_range(job))
        g_array_append_val(watch->each_task, job->record.id);
    else if (pairs_tasks(item, job))
        g_array_append_val(task_watchers_obtain(watch, job->record.array->task), job->record.id);
}

static void watchers_wake(struct cluster *cluster, const GArray *watchers)
{
    for (guint i = 0; watchers && i < watchers->len; i++) {
        struct job *job = job_find(cluster, g_array_index(watchers, uint64_t, i));
        if (job && *job_terms(job)->dependency)
            job_review_soon(cluster, job);
    }
}

static void task_watchers_wake(struct cluster *cluster, const struct watch *watch,
                               const struct job *job)
{
    if (!job_range(job)) {
        watchers_wake(cluster, g_hash_table_lookup(watch->by_task,
                                                   GUINT_TO_POINTER(job->record.array->task)));
        return;
    }
    GHashTableIter each;
    void *task, *watchers;
    g_hash_table_iter_init(&each, watch->by_task);
    while (g_hash_table_iter_next(&each, &task, &watchers))
        if (task_set_contains(job_range(job), GPOINTER_TO_UINT(task)))
            watchers_wake(cluster, watchers);
}

void dependents_wake(struct cluster *cluster, const struct job *job)
{
    const struct array *array = job_array(job);
    const struct watch *watch = g_hash_table_lookup(cluster->job_table->watches, &job->record.id);
    if (watch && !(array && array->id == job->record.id))
        watchers_wake(cluster, watch->whole);
    watch = array ? g_hash_table_lookup(cluster->job_table->watches, &array->id) : NULL;
    if (!watch)
        return;
    bool just_started = !job_is_over(job) || !job->record.run;
    if (!array->unfinished || (just_started && !array->pending))
        watchers_wake(cluster, watch->whole);
    if (job_is_over(job))
        watchers_wake(cluster, watch->each_task);
    if (watch->by_task)
        task_watchers_wake(cluster, watch, job);
}

int64_t dependents_need_until(const struct cluster *cluster, uint64_t id)
{
    const struct watch *watch = g_hash_table_lookup(cluster->job_table->watches, &id);
    return watch ? watch->needed_until : 0;
}

bool dependency_outcome_find(const struct cluster *cluster, const struct dependency *item,
                             struct outcome *outcome)
{
    if (item->target == TARGET_TASK)
        return outcome_find_task(cluster, item->job_id, item->task, outcome);
    return outcome_find(cluster, item->job_id, outcome);
}

bool dependency_needs_outcome(const struct dependency *item)
{
    return item->kind == DEPEND_AFTER_OK || item->kind == DEPEND_AFTER_NOT_OK ||
           item->kind == DEPEND_AFTER_CORRESPONDING;
}

/* Moves the tasks of a range whose partners are among `ended` to a record of their own. */
static struct job *partners_split(struct cluster *cluster, struct job *job,
                                  const struct task_set *ended)
{
    if (!job_range(job))
        return NULL;
    g_autoptr(TaskSet) tasks = task_set_common(job_range(job), ended);
    return task_set_count(tasks) ? array_split(cluster, job, tasks) : NULL;
}

/*
 * For aftercorr: the outcome of the matching task of the other array, if it is the same for all of
 * the job's tasks. Tasks with no match wait for the other job as a whole.
 */
static bool partner_outcome_find(struct cluster *cluster, const struct dependency *item,
                                 struct job *job, struct outcome *outcome)
{
    const struct array *partners = array_find(cluster, item->job_id);
    if (!partners || !pairs_tasks(item, job))
        return false;
    bool alike = partners_split(cluster, job, partners->succeeded) == job ||
                 partners_split(cluster, job, partners->failed) == job || !job_range(job);
    return alike && outcome_find_task(cluster, item->job_id, job->record.array->task, outcome);
}

static enum dependency_state start_await(struct cluster *cluster, const struct dependency *item,
                                         const struct outcome *outcome,
                                         struct dependency_review *review)
{
    if (!outcome->started)
        return DEPENDENCY_UNFULFILLED;
    int64_t due = outcome->start_time + 60 * (int64_t)item->minutes;
    /* A start in the future is an ended job's, from before the clock was set back. */
    if (!item->minutes || due <= cluster->now || outcome->start_time > cluster->now)
        return DEPENDENCY_FULFILLED;
    struct watch *watch = watch_obtain(cluster, item->job_id);
    watch->needed_until = MAX(watch->needed_until, due + 1);
    review->due = MIN(review->due, due);
    return DEPENDENCY_UNFULFILLED;
}

static enum dependency_state failure_note(const struct dependency *item, const char *how,
                                          struct dependency_review *review)
{
    GString *cause = g_string_new(NULL);
    dependency_format(cause, item);
    g_string_append_printf(cause, " cannot be met: job %" PRIu64 " %s", item->job_id, how);
    g_free(review->cause);
    review->cause = g_string_free(cause, false);
    return DEPENDENCY_FAILED;
}

static enum dependency_state item_review(struct cluster *cluster, struct job *job,
                                         struct dependency *item, struct dependency_review *review)
{
    if (item->kind == DEPEND_SINGLETON)
        return singleton_may_start(cluster, job) ? DEPENDENCY_FULFILLED : DEPENDENCY_UNFULFILLED;
    if (item->target == TARGET_JOB && array_find(cluster, item->job_id))
        item->target = TARGET_ARRAY;
    struct outcome outcome;
    if (!partner_outcome_find(cluster, item, job, &outcome) &&
        !dependency_outcome_find(cluster, item, &outcome))
        return dependency_needs_outcome(item) ? failure_note(item, "is not in history", review)
                                              : DEPENDENCY_FULFILLED;
    if (item->kind == DEPEND_AFTER)
        return start_await(cluster, item, &outcome, review);
    if (!outcome.over)
        return DEPENDENCY_UNFULFILLED;
    bool succeeded = outcome.state == JOB__STATE__COMPLETED;
    if (!dependency_needs_outcome(item) || succeeded != (item->kind == DEPEND_AFTER_NOT_OK))
        return DEPENDENCY_FULFILLED;
    if (cluster->config->private_data & PRIVATE_JOBS &&
        !user_id_equal(owner_find(cluster, item->job_id).user, job_owner(&job->record).user))
        return failure_note(item, "is another user's, and ended otherwise", review);
    g_autofree char *how =
        g_strdup_printf("ended as %s with exit status %d", job_state_name(outcome.state),
                        wait_status_to_exit(outcome.wait_status));
    return failure_note(item, how, review);
}

struct dependency_review dependencies_review(struct cluster *cluster, struct job *job)
{
    struct dependency_review review = { .state = DEPENDENCY_FULFILLED, .due = NEVER };
    g_autoptr(DependencyList) list = *job_terms(job)->dependency
                                         ? dependency_list_parse(job_terms(job)->dependency, NULL)
                                         : NULL;
    if (!list)
        return review;
    for (struct dependency *item = list->items; item < list->items + list->count; item++) {
        if (item->state == DEPENDENCY_UNFULFILLED)
            item->state = item_review(cluster, job, item, &review);
        if (item->state == DEPENDENCY_UNFULFILLED && item->job_id && !job->watching)
            watch_add(cluster, item, job);
    }
    job->watching = true;
    review.state = dependency_list_state(list);

    g_autoptr(GString) text = g_string_new(NULL);
    dependency_list_format(text, list);
    if (!g_str_equal(text->str, job_terms(job)->dependency)) {
        Terms terms = *job_terms(job);
        terms.dependency = text->str;
        job_terms_intern(cluster, job, &terms);
        effect_job_save(cluster, job);
    }
    return review;
}
