/* One request of scancel or scontrol, as it goes through its jobs a record at a time. */
#include "core/job/selection.h"
#include "core/queue/queue.h"
#include "core/request/actions.h"

/* The part of a run that is for one reference, or for the whole queue. */
struct target {
    const JobRef *ref;
    struct action_request request;
    struct selection *selection; /* NULL between references. */
    uint64_t picks;
    uint64_t outcomes_before;
    GError *held_fault; /* Reported for the whole reference, unless it matches more records. */
    char *held_label;
};

struct action_run {
    struct action_request request;
    struct job_matcher *matcher; /* The filter without its ids. */
    size_t next_ref;
    struct target target;

    uint64_t done;
    uint64_t failed;
    GPtrArray *faults;
    GHashTable *owners; /* The uids of the jobs that it has acted on. */
    bool is_paused;
};

struct action_run *action_run_new(struct cluster *cluster, const struct actor *actor,
                                  const JobAction *action, GPtrArray *notes, GError **error)
{
    struct action_request request = { cluster, actor, *action, .notes = notes };
    if (!action_request_prepare(&request, error))
        return NULL;
    JobFilter conditions = *action->filter;
    conditions.n_jobs = 0;
    struct job_matcher *matcher = job_matcher_new(&conditions, error);
    if (!matcher)
        return NULL;
    struct action_run *run = g_new(struct action_run, 1);
    *run = (struct action_run){ request, matcher, .faults = g_ptr_array_new(),
                                .owners = g_hash_table_new(NULL, NULL) };
    return run;
}

static void target_clear(struct target *target)
{
    selection_free(target->selection);
    g_clear_error(&target->held_fault);
    g_free(target->held_label);
    *target = (struct target){ 0 };
}

void action_run_free(struct action_run *run)
{
    if (!run)
        return;
    if (run->is_paused) {
        queue_pause_remove(run->request.cluster->queue, run->owners);
        schedule_want(run->request.cluster);
    }
    target_clear(&run->target);
    job_matcher_free(run->matcher);
    g_ptr_array_set_free_func(run->faults, message_free);
    g_ptr_array_unref(run->faults);
    g_hash_table_unref(run->owners);
    g_free(run);
}

/* Takes the label. */
static void fault_report(struct action_run *run, char *label, const GError *error)
{
    JobFault *report = message_new(&job_fault__descriptor);
    Fault fault = fault_from(error);
    report->job = label;
    report->fault = message_copy(&fault);
    g_ptr_array_add(run->faults, report);
    run->failed++;
}

static bool pick_act(struct action_run *run, struct pick pick, GError **error)
{
    if (!action_request_apply(&run->target.request, pick.job, pick.tasks, error))
        return false;
    run->done++;
    g_hash_table_add(run->owners, GUINT_TO_POINTER(pick.job->record.uid));
    return true;
}

static void queue_pick_act(struct action_run *run, struct pick pick)
{
    g_autoptr(GError) fault = NULL;
    if (action_request_applies(&run->request, pick.job) && job_is_matched(run->matcher, pick.job) &&
        (!action_request_right_check(&run->request, pick.job, &fault) ||
         !pick_act(run, pick, &fault)))
        fault_report(run, job_label(pick.job), fault);
}

static bool fault_is_worth_telling(const GError *fault)
{
    return fault && fault_code(fault) != FAULT__CODE__ALREADY_DONE;
}

/* Tasks of an array that have ended are passed over. An error is for the whole reference. */
static bool named_pick_act(struct action_run *run, struct pick pick, GError **error)
{
    struct target *target = &run->target;
    if (++target->picks > 1 && fault_is_worth_telling(target->held_fault)) {
        fault_report(run, g_steal_pointer(&target->held_label), target->held_fault);
        g_clear_error(&target->held_fault);
    }
    /* This comes first, so that a filter cannot be used to test a guess. */
    if (!action_request_may_see(&target->request, pick.job))
        return hidden_job_refuse(action_request_denial(&target->request), error);
    if (!job_is_matched(run->matcher, pick.job))
        return true;
    if (!action_request_right_check(&target->request, pick.job, error))
        return false;
    g_autoptr(GError) fault = NULL;
    if (pick_act(run, pick, &fault))
        return true;
    if (target->picks > 1 && fault_is_worth_telling(fault)) {
        fault_report(run, job_label(pick.job), fault);
    } else if (!target->held_fault) {
        target->held_fault = g_steal_pointer(&fault);
        target->held_label = job_label(pick.job);
    }
    return true;
}

/* Fails if the reference named nothing, or left nothing to do. */
static bool target_finish(struct action_run *run, GError **error)
{
    struct target *target = &run->target;
    const struct action_request *request = &target->request;
    /* A hidden array answers alike for the tasks that it has and those that it lacks. */
    if (target->ref && !target->picks)
        return cluster_job_id_check(request->cluster, request->actor, target->ref->id,
                                    action_request_denial(request), error) &&
               ref_absence_refuse(target->ref, error);
    if (!target->held_fault || run->done + run->failed > target->outcomes_before)
        return true;
    g_propagate_error(error, g_steal_pointer(&target->held_fault));
    return false;
}

static bool target_begin(struct action_run *run, GError **error)
{
    const JobFilter *filter = run->request.action.filter;
    const JobRef *ref = filter->n_jobs ? filter->jobs[run->next_ref] : NULL;
    run->next_ref++;
    run->target = (struct target){ ref, run->request, selection_new(run->request.cluster, ref),
                                   .outcomes_before = run->done + run->failed };
    return !ref || !ref->has_step || action_request_step_set(&run->target.request, ref, error);
}

/* False once the target is over, with or without an error. */
static bool target_step(struct action_run *run, GError **error)
{
    struct pick pick;
    if (!selection_step(run->target.selection, &pick)) {
        target_finish(run, error);
        return false;
    }
    if (pick.job && run->target.ref)
        return named_pick_act(run, pick, error);
    if (pick.job)
        queue_pick_act(run, pick);
    return true;
}

static bool targets_remain(const struct action_run *run)
{
    return run->target.selection || run->next_ref < MAX(run->request.action.filter->n_jobs, 1);
}

static void targets_step(struct action_run *run)
{
    g_autoptr(GError) fault = NULL;
    if ((run->target.selection || target_begin(run, &fault)) && target_step(run, &fault))
        return;
    if (fault)
        fault_report(run, ref_label(run->target.ref), fault);
    target_clear(&run->target);
}

/* It changes other jobs too, through the backlog, and they are stored before the answer. */
static bool action_spreads(const JobAction *action)
{
    return action->kind == JOB_ACTION__KIND__TOP ||
           (action->update && action->update->set_throttle);
}

bool action_run_step(struct action_run *run)
{
    if (targets_remain(run))
        targets_step(run);
    if (targets_remain(run) ||
        (action_spreads(&run->request.action) && backlog_step(run->request.cluster)))
        return true;
    reviews_run(run->request.cluster);
    return false;
}

void action_run_pause(struct action_run *run)
{
    reviews_run(run->request.cluster);
    if (run->is_paused)
        return;
    run->is_paused = true;
    queue_pause_add(run->request.cluster->queue, run->owners);
}

uint64_t action_run_collect(struct action_run *run, GPtrArray *faults)
{
    for (guint i = 0; i < run->faults->len; i++)
        g_ptr_array_add(faults, run->faults->pdata[i]);
    g_ptr_array_set_size(run->faults, 0);
    return run->done;
}
