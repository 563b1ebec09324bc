#include "shepherd/task/task.h"

#include <fcntl.h>
#include <signal.h>

#include "base/fault.h"
#include "base/fd.h"
#include "node/launch.h"
#include "process/loop.h"
#include "shepherd/task/pipe.h"
#include "shepherd/task/task_prolog.h"

enum { STREAM_COUNT = 3 };

struct task {
    const struct task_group *task_group;
    uint32_t rank;
    uint32_t local_rank;
    struct watch process;
    struct rusage usage;
    struct input_pipe *input_pipe;
    struct output_pipe *output_pipes[STREAM_COUNT];
    /* The launch, and what it borrows. */
    struct launch *launch;
    struct task_hooks hooks;
    char **arguments;
    char *paths[STREAM_COUNT];
    int ends[STREAM_COUNT]; /* The task's own, until it has them. */
};

static void task_free(struct task *task)
{
    launch_free(task->launch);
    task_hooks_clear(&task->hooks);
    g_strfreev(task->arguments);
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        g_free(task->paths[stream]);
        fd_close(&task->ends[stream]);
    }
    g_free(task);
}

typedef struct task Task;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Task, task_free)

static void task_end(void *context)
{
    g_autoptr(Task) task = context;
    const struct task_group *task_group = task->task_group;
    cgroup_reaped_add(task_group->plan->cgroup, &task->usage);
    input_pipe_close(task->input_pipe);
    output_pipe_flush(task->output_pipes[STREAM_OUTPUT]);
    output_pipe_flush(task->output_pipes[STREAM_ERROR]);

    g_autoptr(GError) error = NULL;
    launch_outcome(task->launch, &error);
    TaskExit report = TASK_EXIT__INIT;
    report.task = task->rank;
    report.wait_status = (uint32_t)task->process.wait_status;
    report.cause = error ? error->message : "";
    STEP_HOOKS_CALL(task_group->step_hooks, task_ended, task->local_rank, &task->usage, &report);
    task_group->ended(task_group->context, task, &report);
}

static void task_reaped(void *context)
{
    struct task *task = context;
    task_epilogs_run(&task->hooks, launch_pid(task->launch), task->process.wait_status, task_end,
                     task);
}

static bool terminal_connect(struct task *task, GError **error)
{
    const struct task_group *task_group = task->task_group;
    struct task_pipe terminal;
    if (!task_terminal_open(&terminal, task_group->plan->allocation->assignment->user,
                            task_group->plan->setup, error))
        return false;
    task->ends[STREAM_INPUT] = terminal.theirs;
    task->output_pipes[STREAM_OUTPUT] =
        output_pipe_add(task_group->output, task->rank, STREAM_OUTPUT, terminal.ours);
    int keyboard = fcntl(terminal.ours, F_DUPFD_CLOEXEC, 0);
    if (keyboard < 0)
        return fault_set_errno(error, "cannot connect a terminal");
    task->input_pipe = input_pipe_add(task_group->input, keyboard, true);
    return true;
}

static bool stream_connect(struct task *task, enum job_stream stream, GError **error)
{
    const struct task_group *task_group = task->task_group;
    const struct step_plan *plan = task_group->plan;
    TaskStream__Mode mode = step_plan_stream_mode(plan, stream, task->rank);
    if (mode == TASK_STREAM__MODE__NOWHERE) {
        task->paths[stream] = g_strdup("/dev/null");
        return true;
    }
    if (mode == TASK_STREAM__MODE__FILE && !output_uses_writers(task_group->output, stream)) {
        task->paths[stream] = step_plan_stream_path(plan, stream, task->rank);
        return true;
    }
    const User *user = plan->allocation->assignment->user;
    struct task_pipe pipe;
    /* The C library holds output back unless it goes to a terminal. */
    if (stream == STREAM_OUTPUT && plan->setup->unbuffered && plan->step->kind != STEP__KIND__COPY
            ? !task_terminal_open(&pipe, user, NULL, error)
            : !task_pipe_open(&pipe, user, stream == STREAM_INPUT, error))
        return false;
    task->ends[stream] = pipe.theirs;
    if (stream == STREAM_INPUT)
        task->input_pipe = input_pipe_add(task_group->input, pipe.ours, false);
    else
        task->output_pipes[stream] =
            output_pipe_add(task_group->output, task->rank, stream, pipe.ours);
    return true;
}

static bool streams_connect(struct task *task, GError **error)
{
    if (step_plan_has_terminal(task->task_group->plan, task->rank))
        return terminal_connect(task, error);
    return stream_connect(task, STREAM_INPUT, error) &&
           stream_connect(task, STREAM_OUTPUT, error) && stream_connect(task, STREAM_ERROR, error);
}

/* Borrows the strings. */
static char **environment_make(const struct task *task, const GString *own)
{
    static char defaults[] = USUAL_TMPDIR;
    const struct step_plan *plan = task->task_group->plan;
    const ProtobufCBinaryData layers[] = {
        { sizeof(defaults), (uint8_t *)defaults },
        plan->user_variables,
        { plan->variables->len, (uint8_t *)plan->variables->str },
        { own->len, (uint8_t *)own->str },
    };
    return environment_merge(layers, G_N_ELEMENTS(layers));
}

static bool process_start(struct task *task, uint32_t local_rank, GError **error)
{
    const struct step_plan *plan = task->task_group->plan;
    const Assignment *assignment = plan->allocation->assignment;
    const struct task_binding *binding =
        &g_array_index(plan->bindings, struct task_binding, local_rank);
    g_autoptr(GString) own = g_string_new(NULL);
    task_environment_add(own, task->rank, local_rank);
    gpu_visible_variables_add(own, &plan->devices, binding->gpus);
    g_autofree char **environment = environment_make(task, own);
    struct launch_plan launch = {
        .cgroup = plan->cgroup,
        .user = assignment->user,
        .invocation = plan->invocation,
        .propagated_limits = assignment->settings->propagated_limits,
        .address_space_bytes = plan->step->kind == STEP__KIND__COPY
                                   ? 0
                                   : allocation_address_space(plan->allocation, plan->alloc),
        .affinity = binding->cpus,
        .memory_nodes = binding->memory_nodes,
        .memory_is_preferred = plan->memory_binding->prefer,
        .owns_terminal = step_plan_has_terminal(plan, task->rank),
        .work_dir = plan->setup->work_dir,
        .append = allocation_appends(plan->allocation, plan->setup->open_mode),
        .program = task->arguments[0],
        .search_path = true,
        .arguments = task->arguments,
        .tracks_stages = true,
        .set_task_pid = true,
    };
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        launch.streams[stream] =
            (struct launch_stream){ task->paths[stream],
                                    task->ends[launch.owns_terminal ? STREAM_INPUT : stream] };
    STEP_HOOKS_CALL(task->task_group->step_hooks, task_prepare, local_rank, &environment, &launch);
    launch.environment = environment;
    if (plan->step->kind != STEP__KIND__COPY)
        task_hooks_plan(&task->hooks, plan->allocation, plan->setup->task_prolog,
                        plan->setup->task_epilog, &launch);
    task->launch = launch_start(&launch, error);
    if (launch.extra_fd)
        close(launch.extra_fd);
    /* A terminal is kept open, since the task may close it and come back through /dev/tty. */
    for (int stream = 0; stream < STREAM_COUNT && !launch.owns_terminal; stream++)
        fd_close(&task->ends[stream]);
    return task->launch != NULL;
}

static void binding_report(const struct task *task, const char *kind, const Bitmap *mask)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%s-bind=%s - %s, task %2u %2u [%d]: ", kind, mask ? "MASK" : "NONE",
                    task->task_group->plan->allocation->facts.node, task->rank, task->local_rank,
                    launch_pid(task->launch));
    if (mask)
        binding_mask_format(g_string_append(line, "mask "), mask);
    g_string_append(line, mask ? " set\n" : "not bound\n");
    output_line_send(task->task_group->stream, task->rank, line);
}

struct task *task_start(const struct task_group *task_group, uint32_t local_rank, GError **error)
{
    const struct step_plan *plan = task_group->plan;
    g_autoptr(Task) task = g_new(struct task, 1);
    *task = (struct task){
        .task_group = task_group,
        .rank = plan->ranks[local_rank],
        .local_rank = local_rank,
        .process = { .wake = task_reaped, .context = task, .usage = &task->usage },
        .ends = { -1, -1, -1 },
    };
    task->arguments = step_plan_arguments(plan, task->rank, error);
    if (!task->arguments || !streams_connect(task, error) ||
        !process_start(task, local_rank, error))
        return NULL;
    watch_child(&task->process, launch_pid(task->launch));
    STEP_HOOKS_CALL(task_group->step_hooks, task_started, local_rank, launch_pid(task->launch));
    const struct task_binding *binding =
        &g_array_index(plan->bindings, struct task_binding, local_rank);
    if (plan->cpu_binding->verbose)
        binding_report(task, "cpu", binding->cpus);
    if (plan->memory_binding->verbose)
        binding_report(task, "mem", binding->memory_nodes);
    if (plan->gpu_binding->verbose)
        binding_report(task, "gpu", binding->gpus);
    return g_steal_pointer(&task);
}

char *task_pending_action(struct task *task, bool *has_own_deadline)
{
    return launch_pending_action(task->launch, has_own_deadline);
}

void task_abandon(struct task *task)
{
    if (!watch_child_lives(&task->process))
        return;
    task->process.wait_status = SIGKILL;
    watch_soon(&task->process);
}
