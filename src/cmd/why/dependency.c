/* Follows a job's dependencies through the queue, to find a job that blocks it for ever. */
#include "model/dependency.h"
#include "cmd/why/why.h"
#include "model/job.h"

enum { MAX_QUERIES = 10000 }; /* It also bounds the depth of the search. */

struct search {
    GHashTable *blockers; /* By dependency. NULL for one that can be met, or is being followed. */
    GPtrArray *records;   /* Every Job that was fetched. */
    unsigned queries;
};

static const Job *job_blocker(struct search *search, const Job *job);

static void record_keep(const struct job_row *row, Job *job, void *records)
{
    g_ptr_array_add(records, message_copy(job));
}

/* The first blocker among the jobs that match, and that have ids below `before`. */
static const Job *jobs_blocker(struct search *search, JobFilter *filter, uint64_t before,
                               bool must_complete)
{
    guint first = search->records->len;
    if (search->queries++ < MAX_QUERIES) /* Jobs that are gone or hidden tell nothing. */
        why_queue_visit_all(filter, record_keep, search->records);
    for (guint i = first, end = search->records->len; i < end; i++) {
        const Job *job = search->records->pdata[i];
        if (job->id >= before)
            continue;
        if (must_complete && job_state_is_final(job->state) && job->state != JOB__STATE__COMPLETED)
            return job;
        /* At its deadline it ends without having run, which is enough for the other kinds. */
        if (job->state != JOB__STATE__PENDING || (job->terms->deadline && !must_complete))
            continue;
        const Job *blocker = why_job_is_stuck(job) ? job : job_blocker(search, job);
        if (blocker)
            return blocker;
    }
    return NULL;
}

static const Job *singleton_blocker(struct search *search, const Job *job)
{
    JobFilter filter = JOB_FILTER__INIT;
    filter.users = &(uint32_t){ job->uid };
    filter.names = &job->terms->name;
    filter.n_users = filter.n_names = 1;
    return jobs_blocker(search, &filter, job->id, false);
}

static const Job *target_blocker(struct search *search, const struct dependency *item)
{
    g_autofree char *task = g_strdup_printf("%u", item->task);
    JobRef ref = JOB_REF__INIT;
    ref.id = item->job_id;
    ref.tasks = item->target == TARGET_TASK ? task : "";
    JobFilter filter = JOB_FILTER__INIT;
    filter.jobs = &(JobRef *){ &ref };
    filter.n_jobs = 1;
    return jobs_blocker(
        search, &filter, UINT64_MAX,
        item->kind == DEPEND_AFTER_OK ||
            (item->kind == DEPEND_AFTER_CORRESPONDING && item->target == TARGET_TASK));
}

static const Job *item_blocker(struct search *search, const Job *job, struct dependency item)
{
    if (item.state == DEPENDENCY_FAILED)
        return job;
    if (item.kind == DEPEND_AFTER_CORRESPONDING && item.target == TARGET_ARRAY && job->array &&
        !*job->array->tasks) {
        item.target = TARGET_TASK;
        item.task = job->array->task;
    }
    g_autoptr(GString) key = g_string_new(NULL);
    dependency_format(key, &item);
    if (item.kind == DEPEND_SINGLETON)
        g_string_append_printf(key, " %u %s", job->uid, job->terms->name);
    void *known;
    if (g_hash_table_lookup_extended(search->blockers, key->str, NULL, &known))
        return known;
    g_hash_table_insert(search->blockers, g_strdup(key->str), NULL);
    const Job *blocker = item.kind == DEPEND_SINGLETON ? singleton_blocker(search, job)
                                                       : target_blocker(search, &item);
    if (item.kind == DEPEND_SINGLETON) /* The answer depends on which of them asks. */
        g_hash_table_remove(search->blockers, key->str);
    else
        g_hash_table_insert(search->blockers, g_strdup(key->str), (void *)blocker);
    return blocker;
}

static bool items_conflict(const struct dependency *ok, const struct dependency *not_ok)
{
    return ok->kind == DEPEND_AFTER_OK && not_ok->kind == DEPEND_AFTER_NOT_OK &&
           ok->job_id == not_ok->job_id && ok->target == not_ok->target && ok->task == not_ok->task;
}

static bool list_contradicts_itself(const struct dependency_list *list)
{
    for (size_t i = 0; !list->any && i < list->count; i++)
        for (size_t j = 0; list->items[i].kind == DEPEND_AFTER_NOT_OK && j < list->count; j++)
            if (items_conflict(&list->items[j], &list->items[i]))
                return true;
    return false;
}

static const Job *job_blocker(struct search *search, const Job *job)
{
    g_autoptr(DependencyList) list = dependency_list_parse(job->terms->dependency, NULL);
    if (list && list_contradicts_itself(list))
        return job;
    const Job *blocker = NULL;
    for (size_t i = 0; list && i < list->count; i++) {
        const Job *found = item_blocker(search, job, list->items[i]);
        if (list->any ? !found : found != NULL)
            return found;
        blocker = found && found != job ? found : blocker ?: found;
    }
    return blocker;
}

Job *why_dependency_blocker(const Job *job)
{
    g_autoptr(GHashTable) blockers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) records = g_ptr_array_new_with_free_func(message_free);
    const Job *blocker = job_blocker(&(struct search){ blockers, records }, job);
    return blocker ? message_copy(blocker) : NULL;
}
