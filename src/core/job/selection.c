/* Walks the job records that an id or an array expression names. */
#include "core/job/selection.h"

#include "model/tasks/coverage.h"

enum { FEW_TASKS = 16 }; /* These are looked up one by one, however big their array is. */

struct selection {
    const struct cluster *cluster;
    uint64_t id;
    struct task_set *wanted; /* NULL for all. */
    uint64_t after;
    uint64_t last_old_id;
    struct task_coverage *met;
    struct task_set *picked;
};

static struct job *task_record_after(const struct array *array, const struct task_set *tasks,
                                     uint64_t after)
{
    struct job *next = NULL;
    for (uint32_t task = 0; task_set_next(tasks, task, &task); task++) {
        struct job *job = array_task_find(array, task);
        if (job && job->record.id > after && (!next || job->record.id < next->record.id))
            next = job;
    }
    return next;
}

struct job *job_named_after(const struct cluster *cluster, uint64_t id,
                            const struct task_set *tasks, uint64_t after)
{
    if (!id)
        return job_after(cluster, after);
    const struct array *array = array_find(cluster, id);
    if (!array)
        return !tasks && id > after ? job_find(cluster, id) : NULL;
    if (tasks && task_set_count(tasks) <= FEW_TASKS)
        return task_record_after(array, tasks, after);
    return job_index_after(array->records, after);
}

struct selection *selection_new(const struct cluster *cluster, const JobRef *ref)
{
    struct selection *selection = g_new(struct selection, 1);
    *selection = (struct selection){ .cluster = cluster,
                                     .id = ref ? ref->id : 0,
                                     .last_old_id = cluster->last_job_id,
                                     .met = task_coverage_new() };
    if (ref && *ref->tasks)
        selection->wanted = task_set_parse(ref->tasks, NULL, NULL) ?: task_set_new();
    if (ref && !ref->id)
        selection->after = UINT64_MAX;
    return selection;
}

void selection_free(struct selection *selection)
{
    if (!selection)
        return;
    task_set_free(selection->wanted);
    task_set_free(selection->picked);
    task_coverage_free(selection->met);
    g_free(selection);
}

/* Notes the tasks that are picked from a record of an array, and says whether there are any. */
static bool tasks_pick(struct selection *selection, const struct job *job)
{
    const struct task_set *tasks = job_range(job);
    uint64_t array_id = job->record.array->job_id;
    uint32_t first = job->record.array->task;
    if (tasks && selection->wanted) {
        tasks = selection->picked = task_set_common(tasks, selection->wanted);
        if (!task_set_next(tasks, 0, &first))
            return false;
    }
    if ((selection->wanted && !task_set_contains(selection->wanted, first)) ||
        task_coverage_contains(selection->met, array_id, first))
        return false;
    if (tasks)
        task_coverage_add(selection->met, array_id, tasks);
    return true;
}

bool selection_step(struct selection *selection, struct pick *pick)
{
    g_clear_pointer(&selection->picked, task_set_free);
    struct job *job =
        job_named_after(selection->cluster, selection->id, selection->wanted, selection->after);
    if (!job)
        return false;
    selection->after = job->record.id;
    bool is_picked = job_submission_id(&job->record) <= selection->last_old_id &&
                     (!job->record.array || tasks_pick(selection, job));
    *pick = (struct pick){ is_picked ? job : NULL, selection->picked };
    return true;
}

bool ref_absence_refuse(const JobRef *ref, GError **error)
{
    g_autofree char *label = ref_label(ref);
    return fault_set(error, FAULT__CODE__INVALID_JOB, "job %s is not in the queue", label);
}

char *ref_label(const JobRef *ref)
{
    JobRef job = *ref;
    job.has_step = false;
    GString *label = g_string_new(NULL);
    job_ref_format(label, &job);
    return g_string_free(label, false);
}
