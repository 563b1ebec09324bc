/* Whether a job may be given a list of dependencies. */
#include "core/request/private.h"

/* A search along what pending jobs wait for, for a way back to the job that is being changed. */
struct search {
    const struct cluster *cluster;
    const struct job *goal;
    const struct task_set *goal_tasks; /* When only these tasks of the goal are changed. */
    GHashTable *seen;
    GPtrArray *unvisited;
};

static bool job_reach(struct search *search, struct job *job)
{
    if (job && *job_terms(job)->dependency && job->record.state == JOB__STATE__PENDING &&
        g_hash_table_add(search->seen, job))
        g_ptr_array_add(search->unvisited, job);
    return job == search->goal;
}

static bool item_reaches_goal(struct search *search, const struct dependency *item)
{
    struct array *array = array_find(search->cluster, item->job_id);
    if (!array)
        return job_reach(search, job_find(search->cluster, item->job_id));
    if (item->target == TARGET_TASK)
        return job_reach(search, array_task_find(array, item->task)) &&
               (!search->goal_tasks || task_set_contains(search->goal_tasks, item->task));
    if (!g_hash_table_add(search->seen, array))
        return false;
    g_autoptr(GPtrArray) records = array_records(array);
    for (guint i = 0; i < records->len; i++)
        if (job_reach(search, g_ptr_array_index(records, i)))
            return true;
    return false;
}

static bool list_reaches_goal(struct search *search, const struct dependency_list *list)
{
    for (size_t i = 0; list && i < list->count; i++)
        if (item_reaches_goal(search, &list->items[i]))
            return true;
    return false;
}

static bool list_is_circular(const struct cluster *cluster, const struct dependency_list *list,
                             const struct job *job, const struct task_set *tasks)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) unvisited = g_ptr_array_new();
    struct search search = { cluster, job, tasks, seen, unvisited };
    bool circular = list_reaches_goal(&search, list);
    while (!circular && unvisited->len) {
        const struct job *next = g_ptr_array_remove_index(unvisited, unvisited->len - 1);
        g_autoptr(DependencyList) awaited =
            dependency_list_parse(job_terms(next)->dependency, NULL);
        circular = list_reaches_goal(&search, awaited);
    }
    return circular;
}

/* As in Slurm, a job that nobody knows is taken to have ended, unless it matters how. */
static bool item_check(const struct cluster *cluster, struct dependency *item, GPtrArray *notes,
                       GError **error)
{
    struct outcome outcome;
    item->state = DEPENDENCY_UNFULFILLED;
    if (item->kind == DEPEND_SINGLETON || dependency_outcome_find(cluster, item, &outcome))
        return true;
    g_autoptr(GString) text = g_string_new(NULL);
    dependency_format(text, item);
    if (dependency_needs_outcome(item))
        return fault_set(error, FAULT__CODE__DEPENDENCY,
                         "%s names a job that is neither in the queue nor in history", text->str);
    note_add(notes, "%s names no known job, so it is not waited for", text->str);
    item->state = DEPENDENCY_FULFILLED;
    return true;
}

static void repeats_drop(struct dependency_list *list)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        GString *text = g_string_new(NULL);
        dependency_format(text, &list->items[i]);
        if (g_hash_table_add(seen, g_string_free(text, false)))
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
}

char *dependencies_check(struct cluster *cluster, const char *text, const struct job *job,
                         const struct task_set *tasks, GPtrArray *notes, GError **error)
{
    g_autoptr(DependencyList) list = dependency_list_parse(text, error);
    if (!list)
        return NULL;
    repeats_drop(list);
    for (size_t i = 0; i < list->count; i++)
        if (!item_check(cluster, &list->items[i], notes, error))
            return NULL;
    if (job && list_is_circular(cluster, list, job, tasks)) {
        fault_set(error, FAULT__CODE__CIRCULAR_DEPENDENCY,
                  "with \"%.80s\" the job would wait for itself", text);
        return NULL;
    }
    GString *awaited = g_string_new(NULL);
    dependency_list_format(awaited, list);
    return g_string_free(awaited, false);
}
