/* What scancel and scontrol do to jobs. */
#include "core/request/actions.h"

#include <signal.h>

#include "core/preempt/preempt.h"
#include "core/request/job_audit.h"
#include "core/request/private.h"
#include "core/step/step.h"
#include "model/job_field.h"

enum { MAX_NOTICE_BYTES = 1024 };

enum phase { PHASE_PENDING, PHASE_RUNNING, PHASE_SUSPENDED, PHASE_ENDED, PHASE_COUNT };

struct action_kind {
    bool admin_only;
    Fault__Code denial;                /* For somebody else's job. */
    Fault__Code refusals[PHASE_COUNT]; /* None where it applies. */
    bool (*check)(const struct action_request *request, const struct job *job, GError **error);
    void (*apply)(struct action_request *request, struct job *job);
    const struct action_kind *for_step; /* What it does to a step instead, or NULL. */
};

static void action_timeline_add(const struct action_request *request, const struct job *job,
                                const char *what)
{
    timeline_add(request->cluster, job, "%s by uid %u", what, request->actor->caller->uid);
}

static void cancel_apply(struct action_request *request, struct job *job)
{
    job_cancel(request->cluster, job, request->actor->caller->uid);
}

static bool node_connected_check(const struct node *node, GError **error)
{
    return !node || node->connected ||
           fault_set(error, FAULT__CODE__NODES_UNAVAILABLE,
                     "node %s cannot be reached, so no signal was sent", node->record->name);
}

static bool signal_check(const struct action_request *request, const struct job *job,
                         GError **error)
{
    const Run *run = job->record.run;
    bool for_script = request->action.scope == JOB_ACTION__SCOPE__BATCH;
    if (for_script && !run->batch)
        return fault_set(error, FAULT__CODE__INVALID_STEP, "the job has no batch script");
    for (size_t i = 0; i < (for_script ? 1 : run->n_allocs); i++)
        if (!node_connected_check(job->nodes[i], error))
            return false;
    return true;
}

static bool step_kills(const struct action_request *request)
{
    return request->action.kind == JOB_ACTION__KIND__CANCEL || request->action.signal == SIGKILL;
}

static bool step_check(const struct action_request *request, const struct job *job, GError **error)
{
    const struct step *step = step_find_running(job, request->step, error);
    for (guint i = 0; step && !step_kills(request) && i < step->places->len; i++)
        if (!node_connected_check(job->nodes[step_place(step, i)], error))
            return false;
    return step;
}

static void step_apply(struct action_request *request, struct job *job)
{
    struct step *step = step_find(job, request->step);
    if (step_kills(request))
        step_cancel(request->cluster, step, request->actor->caller->uid);
    else
        order_step_signal(request->cluster, step, request->action.signal);
}

static bool step_limit_choose(const struct action_request *request, const struct step *step,
                              uint32_t *limit, GError **error)
{
    const JobUpdate *update = request->action.update;
    *limit = step->record->time_limit;
    if (update->time_limit_change)
        return time_limit_shift(limit, update->time_limit_change, error);
    if (update->n_fields != 1 || strcmp(update->fields[0], JOB_PATH(terms, time_limit)) != 0 ||
        !update->spec || !update->spec->terms)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "only a step's time limit can change");
    *limit = update->spec->terms->time_limit;
    return true;
}

static bool step_update_check(const struct action_request *request, const struct job *job,
                              GError **error)
{
    if (request->step == STEP_BATCH)
        return fault_set(error, FAULT__CODE__DISABLED, "the script has its job's time limit");
    const struct step *step = step_find_running(job, request->step, error);
    uint32_t limit;
    return step && step_limit_choose(request, step, &limit, error);
}

static void step_update_apply(struct action_request *request, struct job *job)
{
    struct step *step = step_find(job, request->step);
    uint32_t limit;
    step_limit_choose(request, step, &limit, NULL);
    step_limit_set(request->cluster, step, limit);
}

static void signal_apply(struct action_request *request, struct job *job)
{
    g_autofree char *what = g_strdup_printf("sent signal %u", request->action.signal);
    action_timeline_add(request, job, what);
    order_signal(request->cluster, job, request->action.signal, request->action.scope);
}

static void hold_place(struct action_request *request, struct job *job, Terms__Hold hold)
{
    if (actor_is_operator(request->actor) || job_terms(job)->hold != TERMS__HOLD__BY_ADMIN)
        job_hold_set(request->cluster, job, hold);
}

static void hold_apply(struct action_request *request, struct job *job)
{
    action_timeline_add(request, job, "held");
    bool as_admin =
        actor_is_operator(request->actor) && request->action.kind == JOB_ACTION__KIND__HOLD;
    hold_place(request, job, as_admin ? TERMS__HOLD__BY_ADMIN : TERMS__HOLD__BY_USER);
}

static bool release_check(const struct action_request *request, const struct job *job,
                          GError **error)
{
    return actor_is_operator(request->actor) || job_terms(job)->hold != TERMS__HOLD__BY_ADMIN ||
           fault_set(error, FAULT__CODE__ACCESS_DENIED,
                     "an administrator held the job, so only an administrator may release it");
}

static void release_apply(struct action_request *request, struct job *job)
{
    if (job_terms(job)->hold == TERMS__HOLD__NOT_HELD)
        return;
    action_timeline_add(request, job, "released");
    job_hold_set(request->cluster, job, TERMS__HOLD__NOT_HELD);
}

static bool requeue_check(const struct action_request *request, const struct job *job,
                          GError **error)
{
    if (job->record.kind != JOB__KIND__BATCH)
        return fault_set(error, FAULT__CODE__DISABLED, "only a batch job can be requeued");
    return job_may_requeue(request->cluster, job) ||
           fault_set(error, FAULT__CODE__DISABLED,
                     "the job was submitted with --no-requeue, or under JobRequeue=0");
}

static void requeue_apply(struct action_request *request, struct job *job)
{
    action_timeline_add(request, job, "requeued");
    if (request->action.kind == JOB_ACTION__KIND__REQUEUE_HOLD)
        hold_place(request, job, TERMS__HOLD__BY_REQUEUE);
    job->record.automatic_requeues = 0;
    job_end(request->cluster, job, (struct job_result){ .state = JOB__STATE__PENDING });
}

static bool waits_to_resume(const struct job *job)
{
    return job->record.state == JOB__STATE__SUSPENDED &&
           job->record.reason == JOB__REASON__Resources;
}

static bool suspend_check(const struct action_request *request, const struct job *job,
                          GError **error)
{
    return job->record.state == JOB__STATE__RUNNING || waits_to_resume(job) ||
           job_awaits_turn(job) || (job_is_preempt_suspended(job) && !job_is_ending(job)) ||
           fault_set(error, FAULT__CODE__NOT_RUNNING, "the job is already suspended");
}

static void suspend_apply(struct action_request *request, struct job *job)
{
    action_timeline_add(request, job, "suspended");
    if (job->record.state == JOB__STATE__RUNNING || job_awaits_turn(job)) {
        job_suspend(request->cluster, job);
        return;
    }
    /* It no longer resumes by itself. */
    job->record.run->preemptor = 0;
    allocs_cpus_hold(request->cluster, job, false);
    job_touch(request->cluster, job);
    g_ptr_array_remove(request->cluster->resuming, job);
    job_reason_set(request->cluster, job, JOB__REASON__None, NULL);
    schedule_want(request->cluster);
}

static void resume_apply(struct action_request *request, struct job *job)
{
    static const char delay[] = "other jobs have its CPUs, and it resumes when they have ended";
    action_timeline_add(request, job, "resumed");
    if (allocs_cpus_are_free(request->cluster, job)) {
        job_resume(request->cluster, job);
        return;
    }
    if (!waits_to_resume(job))
        g_ptr_array_add(request->cluster->resuming, job);
    job_reason_set(request->cluster, job, JOB__REASON__Resources, delay);
    g_autofree char *label = job_label(job);
    note_add(request->notes, "job %s stays suspended: %s", label, delay);
}

static bool top_check(const struct action_request *request, const struct job *job, GError **error)
{
    if (!actor_is_operator(request->actor) && !request->cluster->config->users_may_top)
        return fault_set(
            error, FAULT__CODE__ACCESS_DENIED,
            "users may reorder their jobs only with SchedulerParameters=enable_user_top");
    if (job->record.state != JOB__STATE__PENDING)
        return fault_set(error, FAULT__CODE__NOT_PENDING, "the job has already started");
    return !job_terms(job)->hold || fault_set(error, FAULT__CODE__DISABLED, "the job is held");
}

static void top_apply(struct action_request *request, struct job *job)
{
    action_timeline_add(request, job, "moved to the top");
    job_top(request->cluster, job, actor_is_operator(request->actor));
}

static bool notify_check(const struct action_request *request, const struct job *job,
                         GError **error)
{
    if (!job->record.run->batch)
        return fault_set(error, FAULT__CODE__DISABLED, "only a batch job has output to write in");
    if (strlen(request->action.notice) > MAX_NOTICE_BYTES)
        return fault_set(error, FAULT__CODE__TOO_LARGE, "the message is over %d bytes",
                         MAX_NOTICE_BYTES);
    return node_connected_check(job->nodes[0], error);
}

static void notify_apply(struct action_request *request, struct job *job)
{
    action_timeline_add(request, job, "sent a message");
    order_notice(request->cluster, job, request->action.notice);
}

#define DENIED FAULT__CODE__ACCESS_DENIED
#define WRONG_USER FAULT__CODE__INVALID_USER
#define IF_PENDING [PHASE_PENDING] = FAULT__CODE__STILL_PENDING
#define IF_RUNNING [PHASE_RUNNING] = FAULT__CODE__NOT_SUSPENDED
#define IF_ENDED [PHASE_ENDED] = FAULT__CODE__ALREADY_DONE

/* An update has no functions here, since it is checked and applied as a revision. */
static const struct action_kind step_kind = {
    false, DENIED, { IF_PENDING, IF_ENDED }, step_check, step_apply
};

/* Its owner may raise the limit too, since the job's still holds. */
static const struct action_kind step_update_kind = {
    false, WRONG_USER, { IF_PENDING, IF_ENDED }, step_update_check, step_update_apply
};

static const struct action_kind kinds[] = {
    [JOB_ACTION__KIND__CANCEL] = { false, DENIED, { IF_ENDED }, NULL, cancel_apply, &step_kind },
    [JOB_ACTION__KIND__SIGNAL] = { false,
                                   DENIED,
                                   { IF_PENDING, IF_ENDED },
                                   signal_check,
                                   signal_apply,
                                   &step_kind },
    [JOB_ACTION__KIND__HOLD] = { false, WRONG_USER, { IF_ENDED }, NULL, hold_apply },
    [JOB_ACTION__KIND__USER_HOLD] = { false, WRONG_USER, { IF_ENDED }, NULL, hold_apply },
    [JOB_ACTION__KIND__RELEASE] = { false, WRONG_USER, { IF_ENDED }, release_check, release_apply },
    [JOB_ACTION__KIND__REQUEUE] = { false, DENIED, { IF_PENDING }, requeue_check, requeue_apply },
    [JOB_ACTION__KIND__REQUEUE_HOLD] = { false,
                                         DENIED,
                                         { IF_PENDING },
                                         requeue_check,
                                         requeue_apply },
    [JOB_ACTION__KIND__SUSPEND] = { true,
                                    DENIED,
                                    { IF_PENDING, IF_ENDED },
                                    suspend_check,
                                    suspend_apply },
    [JOB_ACTION__KIND__RESUME] = { true,
                                   DENIED,
                                   { IF_PENDING, IF_RUNNING, IF_ENDED },
                                   NULL,
                                   resume_apply },
    [JOB_ACTION__KIND__UPDATE] = { false, WRONG_USER, .for_step = &step_update_kind },
    [JOB_ACTION__KIND__TOP] = { false, DENIED, { IF_ENDED }, top_check, top_apply },
    [JOB_ACTION__KIND__NOTIFY] = { false,
                                   DENIED,
                                   { [PHASE_PENDING] = FAULT__CODE__DISABLED, IF_ENDED },
                                   notify_check,
                                   notify_apply },
};

static enum phase phase_of(const struct job *job)
{
    switch (job->record.state) {
    case JOB__STATE__PENDING:
        return PHASE_PENDING;
    case JOB__STATE__RUNNING:
        return PHASE_RUNNING;
    case JOB__STATE__SUSPENDED:
        return PHASE_SUSPENDED;
    default:
        return PHASE_ENDED;
    }
}

static bool job_is_manageable(const struct action_request *request, const struct job *job)
{
    return actor_owns(request->actor, &job->record) || actor_is_operator(request->actor) ||
           uid_coordinates(request->cluster, request->actor->caller->uid, job);
}

bool action_request_may_see(const struct action_request *request, const struct job *job)
{
    return cluster_job_is_visible(request->cluster, request->actor, job_owner(&job->record));
}

Fault__Code action_request_denial(const struct action_request *request)
{
    return request->kind->denial;
}

bool action_request_right_check(const struct action_request *request, const struct job *job,
                                GError **error)
{
    if (request->kind->admin_only && !actor_is_operator(request->actor))
        return fault_set(error, request->kind->denial, "only an administrator may do that");
    if (job_is_manageable(request, job))
        return true;
    if (request->actor->caller->uid == job->record.uid)
        return fault_set(error, request->kind->denial, "the job belongs to %s, who had your uid",
                         job->record.user);
    return fault_set(error, request->kind->denial, "the job belongs to uid %u, and you are uid %u",
                     job->record.uid, request->actor->caller->uid);
}

bool action_request_apply(struct action_request *request, struct job *job,
                          const struct task_set *tasks, GError **error)
{
    struct cluster *cluster = request->cluster;
    const struct action_kind *kind = request->kind;
    Fault__Code refusal = kind->refusals[phase_of(job)];
    if (refusal)
        return fault_set(error, refusal, "the job is %s", job_state_name(job->record.state));
    if (kind->check && !kind->check(request, job, error))
        return false;
    if (tasks && !array_split_check(job, tasks, error))
        return false;
    g_autoptr(Revision) revision = NULL;
    if (!kind->apply && !(revision = revision_new(cluster, request->actor, job, tasks,
                                                  request->action.update, request->notes, error)))
        return false;
    if (tasks)
        job = array_split(cluster, job, tasks);
    struct job_audit *audit = job_audit_begin(request->actor, &request->action, job);
    if (kind->apply) {
        kind->apply(request, job);
    } else {
        revision_apply(cluster, job, revision);
        action_timeline_add(request, job, "updated");
    }
    job_audit_end(cluster, audit,
                  kind == &step_kind || kind == &step_update_kind ? &request->step : NULL);
    return true;
}

/* To cancel a step is to kill it. */
bool action_request_step_set(struct action_request *request, const JobRef *ref, GError **error)
{
    JobAction *action = &request->action;
    const struct action_kind *kind = kinds[action->kind].for_step;
    if (!kind)
        return fault_set(error, FAULT__CODE__INVALID_JOB, "that is done to a job, and not a step");
    request->step = ref->step;
    request->kind = kind;
    if (kind == &step_update_kind || ref->step != STEP_BATCH)
        return true;
    if (action->kind == JOB_ACTION__KIND__CANCEL)
        action->signal = SIGKILL;
    action->scope = JOB_ACTION__SCOPE__BATCH;
    request->kind = &kinds[JOB_ACTION__KIND__SIGNAL];
    return true;
}

/*
 * A filter that names the owner selects the job even without the right to it, so that the denial is
 * reported.
 */
static bool job_is_selected(const struct action_request *request, const struct job *job)
{
    return job_is_manageable(request, job) ||
           (request->action.filter->n_users && action_request_may_see(request, job));
}

bool action_request_applies(const struct action_request *request, const struct job *job)
{
    enum phase phase = phase_of(job);
    return phase != PHASE_ENDED && !request->kind->refusals[phase] && job_is_selected(request, job);
}

static bool action_check(const JobAction *action, GError **error)
{
    if ((size_t)action->kind >= G_N_ELEMENTS(kinds) ||
        !message_enum_is_known(&job_action__scope__descriptor, (int)action->scope))
        return fault_set(error, FAULT__CODE__UNSUPPORTED, "this controller has no such action");
    if (!action->filter || (action->kind == JOB_ACTION__KIND__UPDATE && !action->update))
        return fault_set(error, FAULT__CODE__BAD_MESSAGE, "the action has no %s",
                         action->filter ? "update" : "filter");
    return action->signal < NSIG ||
           fault_set(error, FAULT__CODE__BAD_INPUT, "there is no signal %u", action->signal);
}

bool action_request_prepare(struct action_request *request, GError **error)
{
    const JobAction *action = &request->action;
    if (!action_check(action, error))
        return false;
    bool kills = action->kind == JOB_ACTION__KIND__SIGNAL && action->signal == SIGKILL &&
                 action->scope != JOB_ACTION__SCOPE__BATCH;
    request->kind = &kinds[kills ? JOB_ACTION__KIND__CANCEL : action->kind];
    return true;
}
