#include "shepherd/step.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>

#include "model/job.h"
#include "model/mpi_kind.h"
#include "node/kill_report.h"
#include "shepherd/cgroup_wait.h"
#include "shepherd/meters/energy.h"
#include "shepherd/meters/gpu.h"
#include "shepherd/notice.h"
#include "shepherd/stall.h"
#include "shepherd/step_frequency.h"
#include "shepherd/task/task.h"
#include "shepherd/time_limit.h"
#include "shepherd/x11.h"

/* How long a terminating step waits for its output to make progress. The amount is bounded. */
enum { OUTPUT_TIMEOUT_SECONDS = 2 };

enum step_state {
    STEP_PREPARING, /* Its files are being opened, and its MPI server is starting. */
    STEP_RUNNING,
    STEP_CLEARING,   /* Its tasks have ended, and what they left behind is being killed. */
    STEP_WRITING,    /* The rest of its output is on its way to its files. */
    STEP_DELIVERING, /* srun has been sent the last message. */
};

struct step {
    enum step_state state;
    uint32_t id;
    step_ended_callback *ended;
    void *context;
    struct step_plan plan;
    struct task_group task_group;
    struct display *display;
    GHashTable *tasks; /* Those that have not been reaped. */
    bool awaits_mpi;
    bool prolog_is_done; /* The job's Prolog is over. */
    bool aborted;        /* A rank called MPI_Abort, and its code is the step's status. */
    bool stopping;
    bool is_terminating;   /* The job or controller is ending it, so srun may be gone. */
    bool output_timed_out; /* Output made no progress for OUTPUT_TIMEOUT_SECONDS. */
    char *failure;         /* What srun is told at the end. */
    bool oom_reported;
    bool has_survivors; /* They outlived SIGKILL, and are left to the job. */
    struct watch progress;
    struct watch kill_wait;
    struct watch unkillable_timeout;
    struct watch output_timeout;
    struct time_limit limit;
    struct stall stall;
    Ending ending;
    struct applied_limits limits;
    Usage usage;
    struct task_meters meters;
    struct frequency_hold *frequency;
    uint64_t joules_before;
};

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
    if (step->plan.cgroup && step->state < STEP_WRITING && !watch_is_set(&step->unkillable_timeout))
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

static void step_kill(void *context)
{
    struct step *step = context;
    unkillable_timeout_set(step, 0);
    if (step->task_group.mpi)
        mpi_stop(step->task_group.mpi);
    if (step->state == STEP_RUNNING)
        cgroup_kill(step->plan.cgroup);
}

static void step_fail(struct step *step, Ending__Kind kind, const char *cause)
{
    if (step->stopping)
        return;
    step->stopping = true;
    step->ending.kind = kind;
    step->failure = arena_strdup(step->plan.arena, cause);
    cause_note(step, cause);
    step_kill(step);
    step_wake(step);
}

/* Returns whether there are tasks that have yet to be signalled. */
static bool stop_begin(struct step *step, Terminate__Why why)
{
    if (step->stopping || step->state > STEP_RUNNING)
        return false;
    step->stopping = true;
    step->ending.kind =
        why == TERMINATE__WHY__TIME_LIMIT ? ENDING__KIND__TIME_LIMIT : ENDING__KIND__ORDERED;
    time_limit_set(&step->limit, NULL);
    g_autofree char *notice = notice_of_stop(step->plan.allocation, step->id, why);
    if (notice && step->plan.node_index == 0 && step->plan.step->kind != STEP__KIND__COPY)
        output_notice_send(step->task_group.stream, notice);
    if (step->state == STEP_PREPARING) {
        step->failure = "the step was stopped before its tasks started";
        step->ending.wait_status = SIGTERM;
        step_wake(step);
    }
    return step->state == STEP_RUNNING;
}

static void step_stop(struct step *step, Terminate__Why why)
{
    if (!stop_begin(step, why))
        return;
    cgroup_signal(step->plan.cgroup, SIGCONT);
    cgroup_signal(step->plan.cgroup, SIGTERM);
    const NodeSettings *settings = step->plan.allocation->assignment->settings;
    watch_until(&step->kill_wait, seconds_from_now(settings->kill_wait_seconds));
}

static void output_timeout_reset(struct step *step)
{
    if (step->is_terminating && step->state >= STEP_WRITING)
        watch_until(&step->output_timeout, seconds_from_now(OUTPUT_TIMEOUT_SECONDS));
}

static void output_timeout_expired(void *context)
{
    struct step *step = context;
    step->output_timed_out = true;
    step_wake(step);
}

void step_termination_begin(struct step *step, Terminate__Why why)
{
    stop_begin(step, why);
    if (step->is_terminating)
        return;
    step->is_terminating = true;
    unkillable_timeout_set(step, step->plan.allocation->assignment->settings->kill_wait_seconds);
    output_timeout_reset(step);
}

void step_terminate(struct step *step, Terminate__Why why)
{
    step_stop(step, why);
    step_termination_begin(step, why);
}

void step_signal(struct step *step, int number)
{
    bool running = step->state == STEP_RUNNING;
    if (number == SIGKILL || (!running && (number == SIGTERM || number == SIGINT)))
        stop_begin(step, TERMINATE__WHY__CANCELLED);
    if (number == SIGKILL)
        step_kill(step);
    else if (running)
        cgroup_signal(step->plan.cgroup, number);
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
    if (step->stopping || step->state > STEP_RUNNING)
        return;
    Countdown rest = *whole;
    rest.seconds_left -= MIN(rest.seconds_left, time_limit_seconds_run(&step->limit));
    time_limit_set(&step->limit, &rest);
}

static void limit_expired(void *step)
{
    step_stop(step, TERMINATE__WHY__TIME_LIMIT);
}

uint32_t step_id(const struct step *step)
{
    return step->id;
}

Usage step_usage(const struct step *step)
{
    if (!step->plan.cgroup || step->state >= STEP_WRITING)
        return step->usage;
    Usage usage = cgroup_usage(step->plan.cgroup);
    gpu_meter_read(step->plan.cgroup, &usage);
    usage.energy_joules = energy_meter_joules() - step->joules_before;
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

static void task_ended(void *context, struct task *task, TaskExit *report)
{
    struct step *step = context;
    g_autofree char *oom = NULL;
    /* A shell passes on its child's death as an exit code. */
    if (wait_status_to_exit(report->wait_status) == 128 + SIGKILL && !step->stopping)
        oom = oom_describe(step);
    if (oom) {
        report->out_of_memory = step->oom_reported = true;
        report->cause = oom;
    } else {
        cause_note(step, report->cause);
    }
    if (!step->aborted &&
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

static void tasks_start(struct step *step)
{
    step->state = STEP_RUNNING;
    if (step->plan.devices.gpus)
        gpu_meter_step_add(step->plan.cgroup);
    stall_watch(&step->stall);
    task_meters_open(&step->meters, step->plan.cgroup, false,
                     step->plan.allocation->assignment->settings);
    g_autoptr(GError) error = NULL;
    step->frequency = step_frequency_set(&step->plan, step->task_group.stream, &error);
    for (uint32_t i = 0; i < step->plan.task_count && !error; i++) {
        struct task *task = task_start(&step->task_group, i, &error);
        if (task)
            g_hash_table_add(step->tasks, task);
    }
    input_begin(step->task_group.input);
    if (error)
        step_fail(step, ENDING__KIND__LAUNCH_FAILED, error->message);
    else
        watch_until(&step->progress, g_get_monotonic_time() + CGROUP_WATCH_DELAY_US);
}

static void clearing_begin(struct step *step)
{
    if (step->state == STEP_PREPARING)
        output_files_abandon(step->task_group.output);
    step->state = STEP_CLEARING;
    stall_end(&step->stall);
    time_limit_set(&step->limit, NULL);
    watch_cancel(&step->kill_wait);
    if (step->task_group.mpi)
        mpi_stop(step->task_group.mpi);
}

static bool cgroup_clear(struct step *step)
{
    struct cgroup *cgroup = step->plan.cgroup;
    if (!cgroup || cgroup_is_empty(cgroup))
        return true;
    cgroup_kill(cgroup);
    unkillable_timeout_set(step, 0);
    return step->has_survivors || watch_cgroup(&step->progress, cgroup);
}

static void step_account(struct step *step)
{
    step->usage = step_usage(step);
    task_meters_close(&step->meters, &step->usage);
    frequency_release(g_steal_pointer(&step->frequency));
    gpu_meter_step_remove(step->plan.cgroup);
    g_autofree char *oom = oom_describe(step);
    if (oom) {
        step->ending.cause = arena_strdup(step->plan.arena, oom);
        /* srun may have stopped the rest because of it. */
        if (!step->stopping || step->oom_reported)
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
    g_clear_pointer(&step->task_group.mpi, mpi_free);
    g_clear_pointer(&step->display, display_close);
    input_begin(step->task_group.input);
    output_finish(step->task_group.output);
    output_timeout_reset(step);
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

/* Every change of state happens here, in order, as far as each condition has come about. */
static void step_advance(void *context)
{
    struct step *step = context;
    struct output *output = step->task_group.output;
    if (step->state == STEP_PREPARING && output_failure(output))
        step_fail(step, ENDING__KIND__LAUNCH_FAILED, output_failure(output)->message);
    if (step->state == STEP_PREPARING && !step->stopping) {
        if (step->prolog_is_done && !step->awaits_mpi && output_is_ready(output))
            tasks_start(step);
        return;
    }
    if (g_hash_table_size(step->tasks) > 0) {
        watch_cgroup(&step->progress, step->plan.cgroup);
        return;
    }
    if (step->state < STEP_CLEARING)
        clearing_begin(step);
    if (step->state == STEP_CLEARING && cgroup_clear(step))
        writing_begin(step);
    if (step->state == STEP_WRITING && (output_is_written(output) || step->output_timed_out))
        delivering_begin(step);
    if (step->state == STEP_DELIVERING &&
        (stream_is_acked(step->task_group.stream) || step->output_timed_out))
        step_end(step);
}

static void srun_received(void *context, const Downward *message)
{
    struct step *step = context;
    if (message->body_case == DOWNWARD__BODY_SIGNAL)
        step_signal(step, (int)message->signal);
    else if (message->body_case == DOWNWARD__BODY_TERMINATE)
        step_stop(step, TERMINATE__WHY__CANCELLED);
    else if (message->body_case == DOWNWARD__BODY_WINDOW)
        input_window_set(step->task_group.input, message->window);
    else if (message->body_case == DOWNWARD__BODY_FENCE && step->task_group.mpi)
        mpi_fence_deliver(step->task_group.mpi, message->fence);
    else if (message->body_case == DOWNWARD__BODY_TUNNEL && step->display)
        display_receive(step->display, message->tunnel);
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
    task_meters_observe(&step->meters, observation);
}

static void node_notice_send(void *context, const char *text)
{
    const struct step *step = context;
    g_autofree char *notice = g_strdup_printf("%s: %s", step->plan.allocation->facts.node, text);
    output_notice_send(step->task_group.stream, notice);
}

static void mpi_readied(void *context)
{
    struct step *step = context;
    step->awaits_mpi = false;
    step_wake(step);
}

static void mpi_fenced(void *context, const Fence *part)
{
    const struct step *step = context;
    Upward message = UPWARD__INIT;
    message.body_case = UPWARD__BODY_FENCE;
    message.fence = (Fence *)part;
    stream_send(step->task_group.stream, &message);
}

static void mpi_aborted(void *context, const MpiAbort *report)
{
    struct step *step = context;
    if (!step->aborted)
        step->ending.wait_status = W_EXITCODE(mpi_abort_exit_code(report->code), 0);
    step->aborted = true;
    Upward message = UPWARD__INIT;
    message.body_case = UPWARD__BODY_ABORT;
    message.abort = (MpiAbort *)report;
    stream_send(step->task_group.stream, &message);
}

static void mpi_failed(void *step, const GError *cause)
{
    step_fail(step, ENDING__KIND__LAUNCH_FAILED, cause->message);
}

static bool mpi_begin(struct step *step, GError **error)
{
    static const struct mpi_events events = { mpi_readied, mpi_fenced, mpi_aborted,
                                              node_notice_send, mpi_failed };
    if (!mpi_is_offered(&step->plan))
        return true;
    const struct mpi_plan plan = { &step->plan, &events, step };
    step->awaits_mpi = mpi_is_wanted(step->plan.step->mpi);
    step->task_group.mpi = mpi_start(&plan, error);
    return step->task_group.mpi != NULL;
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

static void stall_expired(void *step, const char *cause)
{
    step_fail(step, ENDING__KIND__LAUNCH_FAILED, cause);
}

static const struct stall_handler stall_handler = { step_pending_action, node_notice_send,
                                                    stall_expired };

static bool step_prepare(struct step *step, const StepLaunch *launch, GError **error)
{
    if (!step_plan_open(&step->plan, launch, error))
        return false;
    if (display_is_wanted(&step->plan) &&
        !(step->display = display_open(&step->plan, step->task_group.stream, error)))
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

void step_proceed(struct step *step)
{
    g_autoptr(GError) error = NULL;
    step->prolog_is_done = true;
    if (step->stopping)
        return;
    stall_watch(&step->stall);
    if (output_files_open(step->task_group.output, &error) && mpi_begin(step, &error))
        step_wake(step);
    else
        step_fail(step, ENDING__KIND__LAUNCH_FAILED, error->message);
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
                        .meters = &step->meters,
                        .ended = task_ended,
                        .context = step },
        .tasks = g_hash_table_new(NULL, NULL),
        .progress = { step_advance, step },
        .kill_wait = { step_kill, step },
        .unkillable_timeout = { step_abandon, step },
        .output_timeout = { output_timeout_expired, step },
        .limit.expiry = { limit_expired, step },
        .stall = { &stall_handler, step, id },
        .ending = ENDING__INIT,
        .usage = USAGE__INIT,
        .joules_before = energy_meter_joules(),
    };
    step->ending.id = allocation->assignment->id;
    step->ending.usage = &step->usage;
    step->task_group.stream = stream_open(allocation->spool, id, &handler, step);
    step->task_group.input = input_new(step->task_group.stream);
    step->task_group.output = output_new(&step->plan, step->task_group.stream, step_wake, step);

    g_autoptr(GError) error = NULL;
    if (!step_prepare(step, launch, &error))
        step_fail(step, ENDING__KIND__LAUNCH_FAILED, error->message);
    return step;
}
