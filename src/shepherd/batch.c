#include "shepherd/batch.h"

#include <signal.h>
#include <sys/wait.h>

#include "ipc/local.h"
#include "node/launch.h"
#include "node/login_shell.h"
#include "process/loop.h"
#include "shepherd/mpi/mpi.h"
#include "shepherd/task/task_prolog.h"

struct batch {
    batch_ended *ended;
    void *context;
    struct batch_outcome outcome;
    bool launch_cancelled;
    const struct allocation *allocation;
    struct task_meters *meters;
    struct metered_task metered;
    struct watch process; /* The login shell, and then the script. */
    struct watch login_overdue;
    struct login *login;
    /* The launch, and what it borrows. */
    struct launch *launch;
    struct launch_plan plan;
    struct task_hooks hooks;
    GBytes *login_variables;
    GString *job_variables;
};

static void batch_end(void *context)
{
    struct batch *batch = context;
    task_meters_end(batch->meters, &batch->metered, &batch->outcome.usage);
    batch->ended(batch->context, &batch->outcome);
}

/* For a failure that leaves no process to wait for. */
static void batch_abort(struct batch *batch, bool node_failed)
{
    batch->outcome.node_failed = node_failed;
    batch->outcome.wait_status = W_EXITCODE(1, 0);
    batch->process.wake = batch_end;
    watch_until(&batch->process, 0);
}

static char **environment_make(struct batch *batch)
{
    static char defaults[] = USUAL_TMPDIR;
    const Assignment *assignment = batch->allocation->assignment;
    GString *variables = batch->job_variables = g_string_sized_new(2048);
    batch_environment_add(variables, &batch->allocation->facts);
    gpu_alloc_variables_add(variables, &batch->allocation->devices, "SLURM_JOB_GPUS");
    gpu_visible_variables_add(variables, &batch->allocation->devices, NULL);
    environment_add(variables, RUN_DIR_VARIABLE, assignment->run_dir);
    const ProtobufCBinaryData layers[] = {
        { sizeof(defaults), (uint8_t *)defaults },
        batch->login_variables ? binary_borrow(batch->login_variables) : (ProtobufCBinaryData){ 0 },
        assignment->launch->payload->environment,
        { variables->len, (uint8_t *)variables->str },
    };
    return mpi_environment_clean(environment_merge(layers, G_N_ELEMENTS(layers)));
}

static char **arguments_make(const struct allocation *allocation)
{
    const Invocation *invocation = allocation->invocation;
    char **arguments = g_new0(char *, invocation->n_arguments + 2);
    arguments[0] = allocation->script;
    for (size_t i = 0; i < invocation->n_arguments; i++)
        arguments[i + 1] = invocation->arguments[i];
    return arguments;
}

static void script_ended(void *context)
{
    struct batch *batch = context;
    batch->outcome.wait_status = (uint32_t)batch->process.wait_status;
    batch->outcome.node_failed =
        launch_outcome(batch->launch, &batch->outcome.failure) == LAUNCH_NODE_FAULT;
    batch->outcome.may_start_elsewhere = launch_may_work_elsewhere(batch->launch);
    task_epilogs_run(&batch->hooks, launch_pid(batch->launch), batch->process.wait_status,
                     batch_end, batch);
}

static void script_start(struct batch *batch)
{
    const struct allocation *allocation = batch->allocation;
    const Details *details = allocation->facts.details;
    batch->plan = (struct launch_plan){
        .cgroup = allocation->cgroup,
        .user = allocation->assignment->user,
        .invocation = allocation->invocation,
        .propagated_limits = allocation->assignment->settings->propagated_limits,
        .address_space_bytes = allocation_address_space(allocation, allocation->alloc),
        .work_dir = details->work_dir,
        .work_dir_existed = strcmp(details->work_dir, details->submit_dir) == 0,
        .streams = { { allocation_stream_path(allocation, STREAM_INPUT) },
                     { allocation_stream_path(allocation, STREAM_OUTPUT) },
                     { allocation_stream_path(allocation, STREAM_ERROR) } },
        .append = allocation_appends(allocation, details->open_mode),
        .program = allocation->script,
        .arguments = arguments_make(allocation),
        .environment = environment_make(batch),
        .tracks_stages = true,
        .set_task_pid = true,
    };
    task_hooks_plan(&batch->hooks, allocation, NULL, NULL, &batch->plan);
    batch->launch = launch_start(&batch->plan, &batch->outcome.failure);
    if (!batch->launch) {
        batch_abort(batch, true);
        return;
    }
    batch->process.wake = script_ended;
    watch_child(&batch->process, launch_pid(batch->launch));
    task_meters_begin(batch->meters, &batch->metered, launch_pid(batch->launch), 0);
}

static void login_ended(void *context)
{
    struct batch *batch = context;
    watch_cancel(&batch->login_overdue);
    batch->login_variables = login_finish(batch->login, &batch->outcome.failure);
    g_clear_pointer(&batch->login, login_free);
    if (batch->login_variables && !batch->launch_cancelled)
        script_start(batch);
    else
        batch_abort(batch, false);
}

static void login_begin(struct batch *batch)
{
    const Assignment *assignment = batch->allocation->assignment;
    batch->login =
        login_start(batch->allocation->cgroup, assignment->user,
                    assignment->settings->login_environment_seconds, &batch->outcome.failure);
    if (!batch->login) {
        batch_abort(batch, true);
        return;
    }
    batch->process.wake = batch->login_overdue.wake = login_ended;
    watch_child(&batch->process, login_pid(batch->login));
    watch_until(&batch->login_overdue, login_deadline(batch->login));
}

char *batch_pending_action(struct batch *batch, bool *has_own_deadline)
{
    *has_own_deadline = batch->login != NULL;
    if (batch->login)
        return g_strdup("finish the user's login scripts (GetEnvTimeout)");
    return batch->launch ? launch_pending_action(batch->launch, has_own_deadline) : NULL;
}

void batch_launch_cancel(struct batch *batch)
{
    batch->launch_cancelled = true;
}

void batch_signal(const struct batch *batch, int number)
{
    if (batch->launch && watch_child_lives(&batch->process))
        kill(batch->process.child, number);
}

struct batch *batch_start(const struct allocation *allocation, struct task_meters *meters,
                          batch_ended *ended, void *context)
{
    struct batch *batch = g_new(struct batch, 1);
    *batch = (struct batch){
        .ended = ended,
        .context = context,
        .allocation = allocation,
        .meters = meters,
        .process = { .context = batch, .usage = &batch->outcome.usage },
        .login_overdue.context = batch,
    };
    if (allocation->invocation->login_environment)
        login_begin(batch);
    else
        script_start(batch);
    return batch;
}
