#include "shepherd/task/task_prolog.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "process/hook.h"
#include "shepherd/task/hook_reports.h"

/* For the epilogs of a task that was killed, whose job may be ending. */
enum { KILLED_EPILOG_SECONDS = 5 };
enum { MAX_PRINTED_BYTES = 2048 };

/* Memory that the shepherd shares with the processes in which the hooks are run. */
struct hook_output {
    char prolog[MAX_PRINTED_BYTES];
    char epilog[MAX_PRINTED_BYTES];
};

/* Like g_new0(), it aborts when there is no memory. */
static struct hook_output *hook_output_new(void)
{
    struct hook_output *printed =
        mmap(NULL, sizeof(*printed), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (printed == MAP_FAILED)
        g_error("cannot map memory for a task's hooks: %s", g_strerror(errno));
    return printed;
}

static void printed_append(char printed[MAX_PRINTED_BYTES], const char *text)
{
    if (*printed && *text)
        g_strlcat(printed, "\n", MAX_PRINTED_BYTES);
    g_strlcat(printed, text, MAX_PRINTED_BYTES);
}

static void variable_export(char ***environment, char *assignment)
{
    char *value = strchr(assignment, '=');
    if (!value)
        return;
    *value++ = '\0';
    if (*g_strstrip(assignment))
        *environment = g_environ_setenv(*environment, assignment, value, true);
}

/*
 * Applies a prolog's print, export and unset lines. Variables may hold secrets, so only the other
 * lines are added to `printed`.
 */
static void commands_apply(char ***environment, const char *output, char *printed)
{
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    for (char **each = lines; *each; each++) {
        char *line = g_strchug(*each);
        if (g_str_has_prefix(line, "print ")) {
            line = g_strchug(line + strlen("print "));
            dprintf(STDOUT_FILENO, "%s\n", line);
            printed_append(printed, line);
        } else if (g_str_has_prefix(line, "export ")) {
            variable_export(environment, line + strlen("export "));
        } else if (g_str_has_prefix(line, "unset ") && !strchr(line, '=')) {
            *environment = g_environ_unsetenv(*environment, g_strstrip(line + strlen("unset ")));
        } else {
            printed_append(printed, line);
        }
    }
}

static HookReport *task_hook_run(const char *name, const char *program, char **environment,
                                 uint32_t seconds, HookOrder__Output output)
{
    bool is_prolog = output == HOOK_ORDER__OUTPUT__COMMANDS;
    g_autoptr(GString) packed = g_string_new(NULL);
    hook_environment_pack(packed, environment);
    environment_add(packed, "SLURM_SCRIPT_CONTEXT", is_prolog ? "prolog_task" : "epilog_task");
    HookOrder order = hook_order(name, program, packed, seconds);
    order.output = output;
    return hook_run(&order);
}

static bool prolog_run(const struct task_hooks *hooks, const char *name, const char *program,
                       char ***environment, GError **error)
{
    if (!hook_is_given(program))
        return true;
    AUTO_MESSAGE HookReport *report = task_hook_run(
        name, program, *environment, hooks->site->prolog_seconds, HOOK_ORDER__OUTPUT__COMMANDS);
    commands_apply(environment, report->output, hooks->printed->prolog);
    return !*report->failure ||
           fault_set(error, FAULT__CODE__SYSTEM, "%s failed: %s", name, report->failure);
}

static bool prologs_run(const void *context, char ***environment, GError **error)
{
    const struct task_hooks *hooks = context;
    return prolog_run(hooks, "TaskProlog", hooks->site->task_prolog, environment, error) &&
           prolog_run(hooks, "--task-prolog", hooks->user_prolog, environment, error);
}

static void epilog_run(const struct task_hooks *hooks, const char *program, char **environment,
                       GError **error)
{
    if (!hook_is_given(program))
        return;
    AUTO_MESSAGE HookReport *report = task_hook_run(
        "TaskEpilog", program, environment, hooks->epilog_seconds, HOOK_ORDER__OUTPUT__TAIL);
    printed_append(hooks->printed->epilog, report->output);
    if (*report->failure && !*error)
        fault_set(error, FAULT__CODE__SYSTEM, "%s", report->failure);
}

/* The site's runs whatever becomes of the user's. */
static bool epilogs_run(const void *context, char ***environment, GError **error)
{
    const struct task_hooks *hooks = context;
    epilog_run(hooks, hooks->user_epilog, *environment, error);
    epilog_run(hooks, hooks->site->task_epilog, *environment, error);
    return !*error;
}

void task_hooks_plan(struct task_hooks *hooks, const struct allocation *allocation,
                     const char *user_prolog, const char *user_epilog, struct launch_plan *plan)
{
    const HookSettings *site = hooks->site = allocation_hooks(allocation);
    hooks->user_prolog = user_prolog;
    hooks->user_epilog = user_epilog;
    bool has_prolog = *site->task_prolog || hook_is_given(user_prolog);
    bool has_epilog = *site->task_epilog || hook_is_given(user_epilog);
    if (has_prolog || has_epilog)
        hooks->printed = hook_output_new();
    if (has_prolog) {
        plan->prepare = prologs_run;
        plan->context = hooks;
    }
    if (!has_epilog)
        return;
    /* With no program and no input, the process ends as soon as it is prepared. */
    hooks->plan = (struct launch_plan){
        .cgroup = plan->cgroup,
        .user = plan->user,
        .invocation = plan->invocation,
        .propagated_limits = plan->propagated_limits,
        .work_dir = plan->work_dir,
        .streams = { { "/dev/null" }, { "/dev/null" }, { "/dev/null" } },
        .environment = g_strdupv((char **)plan->environment),
        .prepare = epilogs_run,
        .context = hooks,
    };
}

static void outcome_keep(const char *name, const char *printed, const GError *error)
{
    g_autofree char *output = g_strndup(printed, MAX_PRINTED_BYTES);
    HookReport *report = message_new(&hook_report__descriptor);
    message_text_set(&report->name, name);
    message_text_set(&report->output, output);
    message_text_set(&report->failure, error ? error->message : NULL);
    hook_report_keep(report);
}

static void epilogs_ended(void *context)
{
    struct task_hooks *hooks = context;
    g_autoptr(GError) error = NULL;
    launch_outcome(hooks->launch, &error);
    outcome_keep("TaskEpilog", hooks->printed->epilog, error);
    hooks->ended(hooks->context);
}

void task_epilogs_run(struct task_hooks *hooks, pid_t task, int wait_status,
                      void (*ended)(void *context), void *context)
{
    g_autoptr(GError) error = NULL;
    /* A prolog's failure is its task's, and is reported with that. */
    if (hooks->printed)
        outcome_keep("TaskProlog", hooks->printed->prolog, NULL);
    if (hooks->plan.environment) {
        g_autofree char *pid = g_strdup_printf("%d", task);
        hooks->plan.environment =
            g_environ_setenv((char **)hooks->plan.environment, "SLURM_TASK_PID", pid, true);
        hooks->epilog_seconds =
            WIFSIGNALED(wait_status) ? KILLED_EPILOG_SECONDS : hooks->site->epilog_seconds;
        hooks->launch = launch_start(&hooks->plan, &error);
    }
    if (error)
        outcome_keep("TaskEpilog", "", error);
    if (!hooks->launch) {
        ended(context);
        return;
    }
    hooks->ended = ended;
    hooks->context = context;
    hooks->process = (struct watch){ epilogs_ended, hooks };
    watch_child(&hooks->process, launch_pid(hooks->launch));
}

void task_hooks_clear(struct task_hooks *hooks)
{
    launch_free(hooks->launch);
    if (hooks->printed)
        munmap(hooks->printed, sizeof(*hooks->printed));
    g_strfreev((char **)hooks->plan.environment);
}
