#include "shepherd/step.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>

#include "model/job.h"
#include "node/kill_report.h"
#include "shepherd/cgroup_wait.h"
#include "shepherd/frequency.h"
#include "shepherd/meters/step.h"
#include "shepherd/meters/tasks.h"
#include "shepherd/mpi/mpi.h"
#include "shepherd/notice.h"
#include "shepherd/stall.h"
#include "shepherd/task/task.h"
#include "shepherd/time_limit.h"
#include "shepherd/x11.h"

/* How long a terminating step waits for its output to make progress. The amount is bounded. */
enum { OUTPUT_TIMEOUT_SECONDS = 2 };

static const struct step_hooks *const hook_table[] = {
    &meter_step_hooks, &frequency_step_hooks, &mpi_step_hooks, &x11_step_hooks, NULL,
};

enum step_state {
    STEP_HELD,      /* Until the job's Prolog is over. */
    STEP_PREPARING, /* Its files are being opened, and its hooks are getting ready. */
    STEP_CANCELLED, /* It was stopped, or failed, before its tasks started. */
    STEP_RUNNING,
    STEP_STOPPING,   /* It was stopped, or failed, and its tasks are being signalled. */
    STEP_CLEARING,   /* Its tasks have ended, and what they left behind is being killed. */
    STEP_WRITING,    /* The rest of its output is on its way to its files. */
    STEP_DELIVERING, /* srun has been sent the last message. */
    STEP_STATE_COUNT,
};

enum step_event {
    ON_PROLOG_END,
    ON_PROGRESS, /* What the state waits for may have come about. */
    ON_STOP,
    ON_STOP_NOTICE, /* The same, but whoever stops it sends the signals. */
    ON_KILL,
    ON_OUTPUT_TIMEOUT, /* Output has made no progress for OUTPUT_TIMEOUT_SECONDS. */
    STEP_EVENT_COUNT,
};

struct step {
    enum step_state state;
    uint32_t id;
    step_ended_callback *ended;
    void *context;
    struct step_plan plan;
    struct task_group task_group;
    GHashTable *tasks; /* Those that have not been reaped. */
    struct step_host host;
    struct hook_state hooks[G_N_ELEMENTS(hook_table)];
    struct watch progress;
    struct watch kill_wait;
    struct watch unkillable_timeout;
    struct watch output_timeout;
    struct time_limit limit;
    struct stall stall;
    Terminate__Why stop_reason;
    bool is_terminating; /* The job or controller is ending it, so srun may be gone. */

    /* How it has ended. */
    Ending ending;
    struct applied_limits limits;
    Usage usage;
    char *failure;        /* What srun is told at the end. */
    bool status_is_fixed; /* By a hook, as for MPI_Abort. */
    bool oom_reported;
    bool has_survivors; /* They outlived SIGKILL, and are left to the job. */
};

static void step_handle(struct step *step, enum step_event event);

/* Nothing has stopped it, and it has tasks running or to come. */
static bool step_is_live(const struct step *step)
{
    return step->state == STEP_HELD || step->state == STEP_PREPARING || step->state == STEP_RUNNING;
}

static bool step_has_cgroup(const struct step *step)
{
    return step->plan.cgroup && step->state != STEP_WRITING && step->state != STEP_DELIVERING;
}

static void step_wake(void *context)
{
    struct step *step = context;
    watch_soon(&step->progress);
}

static void cause_note(struct step *step, const char *cause)
{
    if (g_strcmp0(step->ending.cause, "") == 0)
        step->ending.cause = arena_strdup(step->plan.arena, cause);
}

/* Starts UnkillableStepTimeout, to run from a kill that many seconds away. The first call wins. */
static void unkillable_timeout_set(struct step *step, uint32_t seconds)
{
    uint32_t timeout = unkillable_seconds(step->plan.allocation->assignment->settings);
    if (step_has_cgroup(step) && !watch_is_set(&step->unkillable_timeout))
        watch_until(&step->unkillable_timeout, seconds_from_now((int64_t)seconds + timeout));
}

static void step_abandon(void *context)
{
    struct step *step = context;
    g_autofree char *survivors = unkillable_describe(step->plan.cgroup);
    if (!survivors)
        return;
    g_autofree char *cause = g_strconcat("SIGKILL did not end ", survivors, NULL);
    step->has_survivors = true;
    step->failure = arena_strdup(step->plan.arena, cause);
    cause_note(step, cause);
    g_autoptr(GList) tasks = g_hash_table_get_keys(step->tasks);
    for (const GList *link = tasks; link; link = link->next)
        task_abandon(link->data);
    step_wake(step);
}

static void step_fail(void *context, const char *cause)
{
    struct step *step = context;
    if (!step_is_live(step))
        return;
    step->state = step->state == STEP_RUNNING ? STEP_STOPPING : STEP_CANCELLED;
    step->ending.kind = ENDING__KIND__LAUNCH_FAILED;
    step->failure = arena_strdup(step->plan.arena, cause);
    cause_note(step, cause);
    step_handle(step, ON_KILL);
    step_wake(step);
}

static void output_timeout_reset(struct step *step)
{
    if (step->is_terminating && (step->state == STEP_WRITING || step->state == STEP_DELIVERING))
        watch_until(&step->output_timeout, seconds_from_now(OUTPUT_TIMEOUT_SECONDS));
}

Usage step_usage(const struct step *step)
{
    if (!step_has_cgroup(step))
        return step->usage;
    Usage usage = cgroup_usage(step->plan.cgroup);
    STEP_HOOKS_CALL(step->task_group.step_hooks, usage_add, &usage);
    return usage;
}

/* NULL if the kernel has killed none of its processes. */
static char *oom_describe(struct step *step)
{
    const struct allocation *allocation = step->plan.allocation;
    g_autofree char *subject =
        g_strdup_printf("step %" PRIu64 ".%u", allocation->facts.job->id, step->id);
    return notice_of_oom(subject, step->plan.alloc->memory_mib ?: allocation->alloc->memory_mib,
                         step->plan.cgroup);
}

static void step_end(struct step *step)
{
    watch_cancel(&step->progress);
    watch_cancel(&step->output_timeout);
    input_free(step->task_group.input);
    output_free(step->task_group.output);
    stream_close(step->task_group.stream);
    g_clear_pointer(&step->plan.cgroup, cgroup_free);
    step->ended(step->context, step->id, &step->ending);
    g_hash_table_unref(step->tasks);
    step_plan_clear(&step->plan);
    g_free(step);
}

static void ack_await(struct step *step)
{
    if (stream_is_acked(step->task_group.stream))
        step_end(step);
}

static void delivering_begin(struct step *step)
{
    step->state = STEP_DELIVERING;
    const GError *unwritten = output_failure(step->task_group.output);
    if (unwritten && !step->failure) {
        step->failure = unwritten->message;
        cause_note(step, unwritten->message);
    }
    if (step->failure && !step->ending.wait_status &&
        step->ending.kind != ENDING__KIND__OUT_OF_MEMORY)
        step->ending.wait_status = W_EXITCODE(1, 0);
    Upward message = UPWARD__INIT;
    message.body_case = UPWARD__BODY_DONE;
    message.done = step->failure ?: "";
    stream_send(step->task_group.stream, &message);
}

static void files_await(struct step *step)
{
    if (!output_is_written(step->task_group.output))
        return;
    delivering_begin(step);
    ack_await(step);
}

static void files_abandon(struct step *step)
{
    delivering_begin(step);
    step_end(step);
}

static void step_account(struct step *step)
{
    step->usage = step_usage(step);
    STEP_HOOKS_CALL(step->hooks, tasks_end, &step->usage);
    g_autofree char *oom = oom_describe(step);
    if (oom) {
        step->ending.cause = arena_strdup(step->plan.arena, oom);
        /* srun may have stopped the rest because of it. */
        if (step->ending.kind == ENDING__KIND__EXITED || step->oom_reported)
            step->ending.kind = ENDING__KIND__OUT_OF_MEMORY;
        if (!step->oom_reported && !step->failure)
            step->failure = step->ending.cause;
    }
    g_autoptr(GError) error = NULL;
    if (!step->has_survivors && !cgroup_remove(step->plan.cgroup, &error))
        g_warning("%s: %s", attempt_name(step->ending.id).text, error->message);
}

static void writing_begin(struct step *step)
{
    watch_cancel(&step->progress);
    watch_cancel(&step->unkillable_timeout);
    if (step->plan.cgroup)
        step_account(step);
    step->state = STEP_WRITING;
    step_hooks_close(step->hooks);
    input_begin(step->task_group.input);
    output_finish(step->task_group.output);
    output_timeout_reset(step);
    files_await(step);
}

static void empty_await(struct step *step)
{
    struct cgroup *cgroup = step->plan.cgroup;
    if (cgroup && !cgroup_is_empty(cgroup)) {
        cgroup_kill(cgroup);
        unkillable_timeout_set(step, 0);
        if (!step->has_survivors && !watch_cgroup(&step->progress, cgroup))
            return;
    }
    writing_begin(step);
}

static void clearing_begin(struct step *step)
{
    step->state = STEP_CLEARING;
    stall_end(&step->stall);
    time_limit_set(&step->limit, NULL);
    watch_cancel(&step->kill_wait);
    STEP_HOOKS_CALL(step->hooks, stop);
    empty_await(step);
}

static void preparation_abandon(struct step *step)
{
    output_files_abandon(step->task_group.output);
    clearing_begin(step);
}

static void tasks_await(struct step *step)
{
    if (g_hash_table_size(step->tasks) > 0)
        watch_cgroup(&step->progress, step->plan.cgroup);
    else
        clearing_begin(step);
}

static void tasks_start(struct step *step)
{
    step->state = STEP_RUNNING;
    stall_watch(&step->stall);
    g_autoptr(GError) error = NULL;
    step_hooks_tasks_begin(step->hooks, &error);
    for (uint32_t i = 0; i < step->plan.task_count && !error; i++) {
        struct task *task = task_start(&step->task_group, i, &error);
        if (task)
            g_hash_table_add(step->tasks, task);
    }
    input_begin(step->task_group.input);
    if (error)
        step_fail(step, error->message);
    else
        watch_until(&step->progress, g_get_monotonic_time() + CGROUP_WATCH_DELAY_US);
}

static void readiness_await(struct step *step)
{
    const struct output *output = step->task_group.output;
    if (output_failure(output))
        step_fail(step, output_failure(output)->message);
    else if (step_hooks_are_ready(step->hooks) && output_is_ready(output))
        tasks_start(step);
}

static void preparing_begin(struct step *step)
{
    step->state = STEP_PREPARING;
    stall_watch(&step->stall);
    g_autoptr(GError) error = NULL;
    if (output_files_open(step->task_group.output, &error) &&
        step_hooks_prepare(step->hooks, &error))
        step_wake(step);
    else
        step_fail(step, error->message);
}

static void stop_announce(struct step *step)
{
    bool timed_out = step->stop_reason == TERMINATE__WHY__TIME_LIMIT;
    step->ending.kind = timed_out ? ENDING__KIND__TIME_LIMIT : ENDING__KIND__ORDERED;
    time_limit_set(&step->limit, NULL);
    g_autofree char *notice = notice_of_stop(step->plan.allocation, step->id, step->stop_reason);
    if (notice && step->plan.node_index == 0 && step->plan.step->kind != STEP__KIND__COPY)
        output_notice_send(step->task_group.stream, notice);
}

static void step_cancel(struct step *step)
{
    step->state = STEP_CANCELLED;
    stop_announce(step);
    step->failure = "the step was stopped before its tasks started";
    step->ending.wait_status = SIGTERM;
    step_wake(step);
}

static void stopping_begin(struct step *step)
{
    step->state = STEP_STOPPING;
    stop_announce(step);
}

static void tasks_terminate(struct step *step)
{
    stopping_begin(step);
    cgroup_signal(step->plan.cgroup, SIGCONT);
    cgroup_signal(step->plan.cgroup, SIGTERM);
    const NodeSettings *settings = step->plan.allocation->assignment->settings;
    watch_until(&step->kill_wait, seconds_from_now(settings->kill_wait_seconds));
}

static void helpers_kill(struct step *step)
{
    unkillable_timeout_set(step, 0);
    STEP_HOOKS_CALL(step->hooks, stop);
}

static void tasks_kill(struct step *step)
{
    helpers_kill(step);
    cgroup_kill(step->plan.cgroup);
}

typedef void step_action(struct step *step);

/* SIGKILL and a failure each take a step out of the live states before ON_KILL comes. */
static step_action *const actions[STEP_STATE_COUNT][STEP_EVENT_COUNT] = {
    [STEP_HELD] = { [ON_PROLOG_END] = preparing_begin,
                    [ON_STOP] = step_cancel,
                    [ON_STOP_NOTICE] = step_cancel },
    [STEP_PREPARING] = { [ON_PROGRESS] = readiness_await,
                         [ON_STOP] = step_cancel,
                         [ON_STOP_NOTICE] = step_cancel },
    [STEP_CANCELLED] = { [ON_PROGRESS] = preparation_abandon, [ON_KILL] = helpers_kill },
    [STEP_RUNNING] = { [ON_PROGRESS] = tasks_await,
                       [ON_STOP] = tasks_terminate,
                       [ON_STOP_NOTICE] = stopping_begin },
    [STEP_STOPPING] = { [ON_PROGRESS] = tasks_await, [ON_KILL] = tasks_kill },
    [STEP_CLEARING] = { [ON_PROGRESS] = empty_await, [ON_KILL] = helpers_kill },
    [STEP_WRITING] = { [ON_PROGRESS] = files_await, [ON_OUTPUT_TIMEOUT] = files_abandon },
    [STEP_DELIVERING] = { [ON_PROGRESS] = ack_await, [ON_OUTPUT_TIMEOUT] = step_end },
};

/* Only ON_PROGRESS and ON_OUTPUT_TIMEOUT can free the step, and they come from its own watches. */
static void step_handle(struct step *step, enum step_event event)
{
    step_action *action = actions[step->state][event];
    if (action)
        action(step);
}

static void step_stop(struct step *step, enum step_event event, Terminate__Why why)
{
    step->stop_reason = why;
    step_handle(step, event);
}

static void progress_due(void *step)
{
    step_handle(step, ON_PROGRESS);
}

static void kill_wait_expired(void *step)
{
    step_handle(step, ON_KILL);
}

static void output_timeout_expired(void *step)
{
    step_handle(step, ON_OUTPUT_TIMEOUT);
}

static void limit_expired(void *step)
{
    step_stop(step, ON_STOP, TERMINATE__WHY__TIME_LIMIT);
}

void step_proceed(struct step *step)
{
    step_handle(step, ON_PROLOG_END);
}

void step_termination_begin(struct step *step, Terminate__Why why)
{
    step_stop(step, ON_STOP_NOTICE, why);
    if (step->is_terminating)
        return;
    step->is_terminating = true;
    unkillable_timeout_set(step, step->plan.allocation->assignment->settings->kill_wait_seconds);
    output_timeout_reset(step);
}

void step_terminate(struct step *step, Terminate__Why why)
{
    step_stop(step, ON_STOP, why);
    step_termination_begin(step, why);
}

void step_signal(struct step *step, int number)
{
    if (number == SIGKILL) {
        step_stop(step, ON_STOP_NOTICE, TERMINATE__WHY__CANCELLED);
        step_handle(step, ON_KILL);
    } else if (step->state == STEP_RUNNING || step->state == STEP_STOPPING) {
        cgroup_signal(step->plan.cgroup, number);
    } else if (number == SIGTERM || number == SIGINT) {
        step_stop(step, ON_STOP, TERMINATE__WHY__CANCELLED);
    }
}

void step_suspension_set(struct step *step, bool suspended)
{
    if (suspended)
        time_limit_pause(&step->limit);
    else
        time_limit_resume(&step->limit);
}

void step_limit_change(struct step *step, const Countdown *whole)
{
    if (!step_is_live(step))
        return;
    Countdown rest = *whole;
    rest.seconds_left -= MIN(rest.seconds_left, time_limit_seconds_run(&step->limit));
    time_limit_set(&step->limit, &rest);
}

uint32_t step_id(const struct step *step)
{
    return step->id;
}

static void task_ended(void *context, struct task *task, TaskExit *report)
{
    struct step *step = context;
    g_autofree char *oom = NULL;
    /* A shell passes on its child's death as an exit code. */
    if (wait_status_to_exit(report->wait_status) == 128 + SIGKILL && step->state == STEP_RUNNING)
        oom = oom_describe(step);
    if (oom) {
        report->out_of_memory = step->oom_reported = true;
        report->cause = oom;
    } else {
        cause_note(step, report->cause);
    }
    if (!step->status_is_fixed &&
        wait_status_to_exit(report->wait_status) > wait_status_to_exit(step->ending.wait_status))
        step->ending.wait_status = report->wait_status;

    Upward message = UPWARD__INIT;
    message.exit = report;
    if (report->wait_status || report->left_mpi_unfinished) {
        message.body_case = UPWARD__BODY_EARLY_EXIT;
        stream_send(step->task_group.stream, &message);
    }
    message.body_case = UPWARD__BODY_EXIT;
    stream_send(step->task_group.stream, &message);
    g_hash_table_remove(step->tasks, task);
    if (g_hash_table_size(step->tasks) == 0)
        step_wake(step);
}

static void status_fix(void *context, uint32_t wait_status)
{
    struct step *step = context;
    if (!step->status_is_fixed)
        step->ending.wait_status = wait_status;
    step->status_is_fixed = true;
}

static void srun_received(void *context, const Downward *message)
{
    struct step *step = context;
    if (message->body_case == DOWNWARD__BODY_SIGNAL)
        step_signal(step, (int)message->signal);
    else if (message->body_case == DOWNWARD__BODY_TERMINATE)
        step_stop(step, ON_STOP, TERMINATE__WHY__CANCELLED);
    else if (message->body_case == DOWNWARD__BODY_WINDOW)
        input_window_set(step->task_group.input, message->window);
    else
        STEP_HOOKS_CALL(step->hooks, received, message);
}

static void input_arrived(void *context)
{
    struct step *step = context;
    input_pass(step->task_group.input);
}

static void room_made(void *context)
{
    struct step *step = context;
    output_resume(step->task_group.output);
    output_timeout_reset(step);
}

static void stream_acked(void *context)
{
    struct step *step = context;
    if (step->state == STEP_DELIVERING)
        step_wake(step);
}

static void step_observed(void *context, struct observation *observation)
{
    struct step *step = context;
    observation->usage = step_usage(step);
    STEP_HOOKS_CALL(step->hooks, observe, observation);
}

static char *step_pending_action(void *context, bool *has_own_deadline)
{
    const struct step *step = context;
    char *action = output_pending_action(step->task_group.output);
    g_autoptr(GList) tasks = g_hash_table_get_keys(step->tasks);
    for (const GList *link = tasks; link && !action; link = link->next)
        action = task_pending_action(link->data, has_own_deadline);
    return action;
}

static void stall_noticed(void *context, const char *text)
{
    const struct step *step = context;
    step_host_notice_send(&step->host, text);
}

static const struct stall_handler stall_handler = { step_pending_action, stall_noticed, step_fail };

static bool step_open(struct step *step, const StepLaunch *launch, GError **error)
{
    if (!step_plan_open(&step->plan, launch, error) ||
        !step_hooks_open(step->hooks, hook_table, &step->host, error))
        return false;
    if (step->plan.step->kind != STEP__KIND__COPY)
        step->ending.limits =
            allocation_limits(step->plan.allocation, step->plan.invocation, &step->limits);
    uint32_t minutes = step->plan.step->time_limit;
    Countdown countdown = COUNTDOWN__INIT;
    countdown.unlimited = minutes == 0 || minutes > UINT32_MAX / 60;
    countdown.seconds_left = countdown.unlimited ? 0 : minutes * 60;
    time_limit_set(&step->limit, &countdown);
    return true;
}

struct step *step_start(const struct allocation *allocation, uint32_t id, const StepLaunch *launch,
                        step_ended_callback *ended, void *context)
{
    static const struct stream_handler handler = {
        .received = srun_received,
        .input_arrived = input_arrived,
        .room_made = room_made,
        .acked = stream_acked,
        .observed = step_observed,
    };
    struct step *step = g_new(struct step, 1);
    *step = (struct step){
        .id = id,
        .ended = ended,
        .context = context,
        .plan = { .allocation = allocation, .arena = arena_new() },
        .task_group = { .plan = &step->plan,
                        .step_hooks = step->hooks,
                        .ended = task_ended,
                        .context = step },
        .tasks = g_hash_table_new(NULL, NULL),
        .progress = { progress_due, step },
        .kill_wait = { kill_wait_expired, step },
        .unkillable_timeout = { step_abandon, step },
        .output_timeout = { output_timeout_expired, step },
        .limit.expiry = { limit_expired, step },
        .stall = { &stall_handler, step, id },
        .ending = ENDING__INIT,
        .usage = USAGE__INIT,
    };
    step->ending.id = allocation->assignment->id;
    step->ending.usage = &step->usage;
    step->task_group.stream = stream_open(allocation->spool, id, &handler, step);
    step->task_group.input = input_new(step->task_group.stream);
    step->task_group.output = output_new(&step->plan, step->task_group.stream, step_wake, step);
    step->host =
        (struct step_host){ &step->plan, step->task_group.stream, step_wake, step_fail, status_fix,
                            step };

    g_autoptr(GError) error = NULL;
    if (!step_open(step, launch, &error))
        step_fail(step, error->message);
    return step;
}
