#include "shepherd/job.h"

#include <inttypes.h>
#include <signal.h>

#include "base/fault.h"
#include "base/input_limits.h"
#include "ipc/frame.h"
#include "node/cpufreq.h"
#include "node/kill_report.h"
#include "shepherd/agent_link.h"
#include "shepherd/batch.h"
#include "shepherd/cgroup_wait.h"
#include "shepherd/job_hooks.h"
#include "shepherd/meters/energy.h"
#include "shepherd/meters/gpu.h"
#include "shepherd/meters/traffic.h"
#include "shepherd/notice.h"
#include "shepherd/process_limit.h"
#include "shepherd/stall.h"
#include "shepherd/step_table.h"
#include "shepherd/task/hook_reports.h"
#include "shepherd/task/stream.h"
#include "shepherd/time_limit.h"

enum {
    NOTICE_SECONDS = 2,
    FREEZE_DELAY_US = 100000,
};

enum job_state {
    JOB_RUNNING,
    JOB_ANNOUNCING, /* The reason for the stop is being written to its error file. */
    JOB_STOPPING,   /* It has had SIGTERM, and KillWait is running. */
    JOB_KILLING,    /* Until its steps have ended and its cgroup is empty. */
    JOB_EXPLAINING, /* The cause of its failure is being written to its error file. */
    JOB_EPILOG,
    JOB_ENDED,
    JOB_STATE_COUNT,
};

enum job_event {
    ON_STOP,
    ON_KILL,
    ON_SCRIPT_END, /* Or the end of a Prolog that failed or was cancelled. */
    ON_STEPS_END,  /* No step is left, apart from the script. */
    ON_NOTICE_END,
    ON_WAIT_END,           /* The state's deadline has come, or the cgroup may have changed. */
    ON_UNKILLABLE_TIMEOUT, /* UnkillableStepTimeout has passed since the kill. */
    JOB_EVENT_COUNT,
};

struct job {
    enum job_state state;
    struct arena *arena;
    struct allocation allocation;
    struct batch *script;     /* While it runs. */
    struct stream *observers; /* Of the script. */
    struct stall stall;       /* Of the script. */
    struct task_meters script_meters;
    struct step_table step_table;
    struct agent_link agent_link;
    struct job_hooks hooks;
    struct time_limit limit;
    struct process_limit process_limit;
    struct watch wait;
    struct watch notice;
    struct watch freeze;
    struct watch unkillable_timeout;
    bool suspended;
    Terminate__Why stop_reason;
    Ending ending;
    Usage usage;
    struct applied_limits limits;
};

static void job_warn(const struct job *job, const GError *error)
{
    g_warning("%s: %s", attempt_name(job->ending.id).text, error->message);
}

static void steps_signal(struct job *job, JobAction__Scope scope, int number)
{
    if (scope == JOB_ACTION__SCOPE__FULL)
        cgroup_signal(job->allocation.cgroup, number);
    else if (scope != JOB_ACTION__SCOPE__BATCH)
        step_table_signal(&job->step_table, number);
    else if (job->script)
        batch_signal(job->script, number);
}

static void freezer_set(struct job *job, bool frozen)
{
    g_autoptr(GError) error = NULL;
    if (!cgroup_freeze(job->allocation.cgroup, frozen, &error))
        job_warn(job, error);
}

static void freeze_due(void *job)
{
    freezer_set(job, true);
}

/* SIGSTOP is what ps shows. Once it has acted, the freezer holds against a stray SIGCONT. */
static void suspension_set(struct job *job, bool suspended)
{
    if (job->suspended == suspended)
        return;
    job->suspended = suspended;
    stalls_suspension_set(suspended);
    step_table_suspension_set(&job->step_table, suspended);
    cgroup_signal(job->allocation.cgroup, suspended ? SIGSTOP : SIGCONT);
    if (suspended) {
        watch_until(&job->freeze, g_get_monotonic_time() + FREEZE_DELAY_US);
    } else {
        watch_cancel(&job->freeze);
        freezer_set(job, false);
    }
}

/* Leaving JOB_RUNNING is for good: the clock stops, and nothing more is started. */
static void state_set(struct job *job, enum job_state state)
{
    job->state = state;
    watch_cancel(&job->wait);
    watch_cancel(&job->unkillable_timeout);
    watch_cancel(&job->freeze);
    time_limit_pause(&job->limit);
    stall_end(&job->stall);
    job_hook_cancel(&job->hooks);
    if (job->script)
        batch_launch_cancel(job->script);
}

/* Returns false if there is no notice to wait for. */
static bool notice_begin(struct job *job, enum job_state state, const char *text)
{
    if (!text || !job->allocation.invocation)
        return false;
    /* A file that the job has removed or renamed is not made again. */
    bool create = job->ending.kind == ENDING__KIND__LAUNCH_FAILED;
    pid_t writer = notice_write(&job->allocation, text, create);
    if (writer < 0)
        return false;
    state_set(job, state);
    watch_child(&job->notice, writer);
    watch_until(&job->wait, seconds_from_now(NOTICE_SECONDS));
    return true;
}

static void notice_abandon(struct job *job)
{
    if (watch_child_lives(&job->notice))
        kill(job->notice.child, SIGKILL);
    watch_cancel(&job->notice);
}

static void job_end(struct job *job)
{
    governors_restore(g_steal_pointer(&job->allocation.former_governors));
    gpu_meter_stop();
    energy_meter_stop();
    traffic_meter_stop();
    state_set(job, JOB_ENDED);
    hook_reports_attach(&job->ending);
    agent_link_ending_deliver(&job->agent_link, &job->ending);
    /* Last, since millions of files take long enough for the shepherd to count as hung. */
    allocation_dirs_leave(&job->allocation);
}

static void epilog_ended(void *job, HookReport *report)
{
    hook_report_keep(report);
    job_end(job);
}

static void job_epilog_begin(struct job *job)
{
    notice_abandon(job);
    state_set(job, JOB_EPILOG);
    if (!job_hook_runs(&job->hooks) &&
        epilog_start(&job->hooks, job->ending.wait_status, epilog_ended))
        agent_link_step_ending_deliver(&job->agent_link, STEP_EPILOG_START, &job->ending);
    else
        job_end(job);
}

static void epilog_abort(struct job *job)
{
    job_hook_cancel(&job->hooks);
}

/* Subtracts the steps' usage to leave the script's, since each step reports its own. */
static void steps_deduct(const struct job *job, Usage *usage)
{
    step_table_usage_deduct(&job->step_table, usage);
    gpu_meter_read(job->allocation.cgroup, usage);
    usage->energy_joules = energy_meter_joules();
}

static void oom_kills_note(struct job *job)
{
    g_autofree char *subject = g_strdup_printf("job %" PRIu64, job->ending.id->job_id);
    g_autofree char *cause =
        g_strdup(job->step_table.oom_cause)
            ?: notice_of_oom(subject, job->allocation.alloc->memory_mib, job->allocation.cgroup);
    if (!cause)
        return;
    job->ending.cause = arena_strdup(job->arena, cause);
    /* A job that finished normally on another node, or in its srun, is not ended by this OOM. */
    if (job->stop_reason == TERMINATE__WHY__JOB_OVER)
        job->ending.kind = ENDING__KIND__OUT_OF_MEMORY;
}

static void job_account(struct job *job)
{
    struct cgroup *cgroup = job->allocation.cgroup;
    loop_children_reap();
    g_clear_pointer(&job->observers, stream_close);
    job->usage = cgroup_usage(cgroup);
    oom_kills_note(job);
    steps_deduct(job, &job->usage);
    task_meters_close(&job->script_meters, &job->usage);
    job->usage.job_peak_memory_bytes = MAX(resident_job_peak(), 1); /* 0 means unmeasured. */
    job->ending.usage = &job->usage;
    process_limit_close(&job->process_limit);
    g_autoptr(GError) error = NULL;
    if (!*job->ending.unkillable && !cgroup_remove(cgroup, &error))
        job_warn(job, error);

    bool explained = *job->ending.cause && job->ending.kind != ENDING__KIND__NODE_FAULT &&
                     job->ending.kind != ENDING__KIND__PROLOG_FAILED;
    if (!explained || !notice_begin(job, JOB_EXPLAINING, job->ending.cause))
        job_epilog_begin(job);
}

static void job_cgroup_watch(struct job *job)
{
    watch_cgroup(&job->wait, job->allocation.cgroup);
}

static bool job_is_idle(const struct job *job)
{
    return !job->script && !job_hook_runs(&job->hooks) && step_table_is_empty(&job->step_table);
}

static void job_empty_await(struct job *job)
{
    if (watch_cgroup(&job->wait, job->allocation.cgroup) && job_is_idle(job))
        job_account(job);
}

static void job_kill(struct job *job)
{
    notice_abandon(job);
    state_set(job, JOB_KILLING);
    step_table_close(&job->step_table, job->stop_reason);
    if (job_is_idle(job) && cgroup_is_empty(job->allocation.cgroup)) {
        job_account(job);
        return;
    }
    cgroup_kill(job->allocation.cgroup);
    watch_until(&job->unkillable_timeout,
                seconds_from_now(unkillable_seconds(job->allocation.assignment->settings)));
    job_empty_await(job);
}

/* The job ends without its unkillable processes, and the agent takes over their cgroup. */
static void job_abandon(struct job *job)
{
    g_autofree char *survivors = unkillable_describe(job->allocation.cgroup);
    if (survivors)
        job->ending.unkillable = arena_strdup(job->arena, survivors);
    if (job->script)
        job->ending.wait_status = SIGKILL;
    job_account(job);
}

static void job_terminate(struct job *job)
{
    notice_abandon(job);
    if (job_is_idle(job)) {
        job_kill(job);
        return;
    }
    state_set(job, JOB_STOPPING);
    step_table_close(&job->step_table, job->stop_reason);
    suspension_set(job, false);
    cgroup_signal(job->allocation.cgroup, SIGCONT);
    cgroup_signal(job->allocation.cgroup, SIGTERM);
    watch_until(&job->wait,
                seconds_from_now(job->allocation.assignment->settings->kill_wait_seconds));
}

static void job_kill_if_idle(struct job *job)
{
    if (job_is_idle(job))
        job_kill(job);
}

static void job_announce(struct job *job)
{
    bool timed_out = job->stop_reason == TERMINATE__WHY__TIME_LIMIT;
    job->ending.kind = timed_out ? ENDING__KIND__TIME_LIMIT : ENDING__KIND__ORDERED;
    g_autofree char *text = notice_of_stop(&job->allocation, STEP_BATCH, job->stop_reason);
    if (!notice_begin(job, JOB_ANNOUNCING, text))
        job_terminate(job);
}

static void job_abort(struct job *job)
{
    job->ending.kind = ENDING__KIND__ORDERED;
    job_kill(job);
}

typedef void job_action(struct job *job);

/* As in Slurm, the end of the script ends the job, and only its steps are given KillWait then. */
static job_action *const actions[JOB_STATE_COUNT][JOB_EVENT_COUNT] = {
    [JOB_RUNNING] = { [ON_STOP] = job_announce,
                      [ON_KILL] = job_abort,
                      [ON_SCRIPT_END] = job_terminate,
                      [ON_WAIT_END] = job_cgroup_watch },
    [JOB_ANNOUNCING] = { [ON_KILL] = job_kill,
                         [ON_NOTICE_END] = job_terminate,
                         [ON_WAIT_END] = job_terminate },
    [JOB_STOPPING] = { [ON_KILL] = job_kill,
                       [ON_SCRIPT_END] = job_kill_if_idle,
                       [ON_STEPS_END] = job_kill_if_idle,
                       [ON_WAIT_END] = job_kill },
    [JOB_KILLING] = { [ON_SCRIPT_END] = job_empty_await,
                      [ON_STEPS_END] = job_empty_await,
                      [ON_WAIT_END] = job_empty_await,
                      [ON_UNKILLABLE_TIMEOUT] = job_abandon },
    [JOB_EXPLAINING] = { [ON_NOTICE_END] = job_epilog_begin, [ON_WAIT_END] = job_epilog_begin },
    [JOB_EPILOG] = { [ON_KILL] = epilog_abort },
};

static void job_handle(struct job *job, enum job_event event)
{
    job_action *action = actions[job->state][event];
    if (action)
        action(job);
}

static void job_stop(struct job *job, Terminate__Why why)
{
    job->stop_reason = why;
    job_handle(job, ON_STOP);
}

static void wait_ended(void *job)
{
    job_handle(job, ON_WAIT_END);
}

static void unkillable_timeout_expired(void *job)
{
    job_handle(job, ON_UNKILLABLE_TIMEOUT);
}

static void steps_ended(void *job)
{
    job_handle(job, ON_STEPS_END);
}

static void notice_ended(void *job)
{
    job_handle(job, ON_NOTICE_END);
}

static void limit_expired(void *job)
{
    job_stop(job, TERMINATE__WHY__TIME_LIMIT);
}

static void limit_warning_send(void *context)
{
    struct job *job = context;
    const Warning *warning = job->allocation.facts.details->warning;
    steps_signal(job, warning->batch_only ? JOB_ACTION__SCOPE__BATCH : JOB_ACTION__SCOPE__STEPS,
                 (int)warning->signal);
}

static void script_observed(void *context, struct observation *observation)
{
    struct job *job = context;
    observation->usage = cgroup_usage(job->allocation.cgroup);
    steps_deduct(job, &observation->usage);
    task_meters_observe(&job->script_meters, observation);
}

static void script_ended(void *context, const struct batch_outcome *outcome)
{
    struct job *job = context;
    job->script = NULL;
    job->ending.wait_status = outcome->wait_status;
    if (outcome->failure && job->state == JOB_RUNNING) {
        job->ending.kind =
            outcome->node_failed ? ENDING__KIND__NODE_FAULT : ENDING__KIND__LAUNCH_FAILED;
        job->ending.cause = outcome->failure->message;
        job->ending.may_start_elsewhere = outcome->may_start_elsewhere;
    }
    job_handle(job, ON_SCRIPT_END);
}

static char *script_pending_action(void *context, bool *has_own_deadline)
{
    const struct job *job = context;
    return job->script ? batch_pending_action(job->script, has_own_deadline) : NULL;
}

static void script_stall_expired(void *context, const char *cause)
{
    struct job *job = context;
    job->ending.kind = ENDING__KIND__LAUNCH_FAILED;
    job->ending.cause = arena_strdup(job->arena, cause);
    job->ending.may_start_elsewhere = true;
    job_kill(job);
}

static const struct stall_handler stall_handler = { .describe = script_pending_action,
                                                    .expired = script_stall_expired };

static void order_handle(struct job *job, const Order *order)
{
    if (order->has_step || order->body_case == ORDER__BODY_STEP_LAUNCH) {
        if (job->state != JOB_ENDED)
            step_table_order(&job->step_table, order);
        return;
    }
    if (order->body_case == ORDER__BODY_SIGNAL && job->state < JOB_KILLING)
        steps_signal(job, order->signal->scope, (int)order->signal->number);
    if (job->state != JOB_RUNNING)
        return;
    switch (order->body_case) {
    case ORDER__BODY_TERMINATE:
        job_stop(job, order->terminate->why);
        break;
    case ORDER__BODY_SUSPEND:
        suspension_set(job, true);
        time_limit_pause(&job->limit);
        break;
    case ORDER__BODY_RESUME:
        suspension_set(job, false);
        time_limit_resume(&job->limit);
        break;
    case ORDER__BODY_NOTICE:
        if (job->allocation.invocation)
            notice_write(&job->allocation, order->notice, false);
        break;
    case ORDER__BODY_COUNTDOWN:
        time_limit_set(&job->limit, order->countdown);
        break;
    default:
        break;
    }
}

static void login_adopt(struct job *job, Adoption adoption)
{
    g_autoptr(GError) error = NULL;
    if (job->state != JOB_RUNNING)
        adoption.refusal = "it is ending";
    else if (job->step_table.awaits_prolog)
        adoption.refusal = "its Prolog is still running";
    else if (job->suspended)
        adoption.refusal = "it is suspended";
    else if (adoption.pid && !cgroup_adopt(job->allocation.cgroup, (pid_t)adoption.pid, &error))
        adoption.refusal = error->message;
    adoption.namespace_pid = job->allocation.private_dirs ? (uint32_t)getpid() : 0;
    agent_link_adoption_answer(&job->agent_link, &adoption);
}

static void agent_received(void *job, const ToShepherd *message)
{
    if (message->body_case == TO_SHEPHERD__BODY_ORDER)
        order_handle(job, message->order);
    else if (message->body_case == TO_SHEPHERD__BODY_KILL)
        job_handle(job, ON_KILL);
    else if (message->body_case == TO_SHEPHERD__BODY_ADOPTION)
        login_adopt(job, *message->adoption);
    else if (message->body_case == TO_SHEPHERD__BODY_CONNECT)
        stream_connect_request_handle(((struct job *)job)->agent_link.spool, message->connect);
}

static void work_begin(struct job *job)
{
    const struct allocation *allocation = &job->allocation;
    gpu_meter_start(allocation);
    energy_meter_start(allocation->assignment->settings->energy);
    traffic_meter_start(allocation->assignment->settings);
    stalls_prepare(allocation, &job->agent_link);
    process_limit_watch(&job->process_limit);
    step_table_proceed(&job->step_table);
    if (!allocation->invocation)
        return;
    static const struct stream_handler handler = { .observed = script_observed };
    job->ending.limits = allocation_limits(allocation, allocation->invocation, &job->limits);
    task_meters_open(&job->script_meters, allocation->cgroup, true,
                     allocation->assignment->settings);
    job->script = batch_start(allocation, &job->script_meters, script_ended, job);
    stall_watch(&job->stall);
    job->observers = stream_open(allocation->spool, STEP_BATCH, &handler, job);
    watch_until(&job->wait, g_get_monotonic_time() + CGROUP_WATCH_DELAY_US);
}

static void prolog_ended(void *context, HookReport *report)
{
    struct job *job = context;
    bool is_wanted = job->state == JOB_RUNNING;
    bool has_failed = is_wanted && *report->failure;
    if (has_failed) {
        job->ending.kind = ENDING__KIND__PROLOG_FAILED;
        job->ending.cause = g_strconcat("Prolog failed: ", report->failure, NULL);
    }
    if (is_wanted) {
        Ending update = job->ending;
        update.hooks = &report;
        update.n_hooks = 1;
        agent_link_step_ending_deliver(&job->agent_link, STEP_PROLOG_END, &update);
    }
    message_free(report);
    if (is_wanted && !has_failed)
        work_begin(job);
    else
        job_handle(job, ON_SCRIPT_END);
}

static void job_begin(struct job *job)
{
    const struct allocation *allocation = &job->allocation;
    const Warning *warning = allocation->facts.details->warning;
    job->limit.warns = warning && warning->signal;
    job->limit.warning_seconds = warning ? warning->seconds_before : 0;
    time_limit_set(&job->limit, allocation->assignment->launch->countdown);
    job->step_table.awaits_prolog = prolog_start(&job->hooks, prolog_ended);
    if (job->step_table.awaits_prolog)
        return;
    /* The site had a Prolog when the job started, and has been reconfigured since. */
    if (allocation->alloc->defers_batch)
        agent_link_step_ending_deliver(&job->agent_link, STEP_PROLOG_END, &job->ending);
    work_begin(job);
}

void job_shepherd(int agent, const struct spool *spool, struct cgroup *root)
{
    struct arena *arena = arena_new();
    const Assignment *assignment = frame_receive(agent, &assignment__descriptor, arena, NULL);
    /* The agent died first. Its successor finds that the attempt never began. */
    if (!assignment || !assignment->id)
        return;

    struct job job = {
        .arena = arena,
        .step_table = { &job.allocation, &job.agent_link, steps_ended, &job },
        .agent_link = { spool, assignment->id, agent_received, &job },
        .hooks = { &job.allocation, &job },
        .limit = { .expiry = { limit_expired, &job }, .warning = { limit_warning_send, &job } },
        .stall = { &stall_handler, &job, STEP_BATCH },
        .process_limit = { &job.allocation, &job.agent_link },
        .wait = { wait_ended, &job },
        .notice = { notice_ended, &job },
        .freeze = { freeze_due, &job },
        .unkillable_timeout = { unkillable_timeout_expired, &job },
        .ending = ENDING__INIT,
    };
    job.ending.id = assignment->id;
    agent_link_open(&job.agent_link, agent);

    g_autoptr(GError) error = NULL;
    if (allocation_open(&job.allocation, assignment, spool, root, arena, &error)) {
        job_begin(&job);
    } else {
        job.ending.kind = fault_code(error) == FAULT__CODE__CPUS_LOST ? ENDING__KIND__CPUS_LOST
                                                                      : ENDING__KIND__NODE_FAULT;
        job.ending.cause = error->message;
        job_end(&job);
    }
    loop_run();
}
