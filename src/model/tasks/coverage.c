#include "model/tasks/coverage.h"

struct task_coverage {
    GHashTable *by_array; /* An array's id to a TaskSet. NULL while it is empty. */
};

struct task_coverage *task_coverage_new(void)
{
    return g_new0(struct task_coverage, 1);
}

void task_coverage_free(struct task_coverage *coverage)
{
    if (coverage && coverage->by_array)
        g_hash_table_unref(coverage->by_array);
    g_free(coverage);
}

static struct task_set *tasks_find(const struct task_coverage *coverage, uint64_t array_id)
{
    return coverage->by_array ? g_hash_table_lookup(coverage->by_array, GSIZE_TO_POINTER(array_id))
                              : NULL;
}

void task_coverage_add(struct task_coverage *coverage, uint64_t array_id,
                       const struct task_set *tasks)
{
    if (!coverage->by_array)
        coverage->by_array = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)task_set_free);
    struct task_set *met = tasks_find(coverage, array_id);
    if (met)
        task_set_merge(met, tasks);
    else
        g_hash_table_insert(coverage->by_array, GSIZE_TO_POINTER(array_id), task_set_copy(tasks));
}

bool task_coverage_contains(const struct task_coverage *coverage, uint64_t array_id, uint32_t task)
{
    const struct task_set *met = tasks_find(coverage, array_id);
    return met && task_set_contains(met, task);
}
