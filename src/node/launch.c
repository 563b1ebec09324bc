#include "node/launch.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>

#include "base/fault.h"
#include "base/fd.h"
#include "base/text.h"
#include "node/launch_stages.h"
#include "process/kernel.h"

#define TASK_PID_PREFIX "SLURM_TASK_PID="

struct launch {
    struct launch_plan plan;
    pid_t pid;
    int report_fd; /* A successful exec closes the other end. */
    enum launch_outcome outcome;
    struct launch_report report;
};

static const struct {
    const char *action; /* Follows "cannot", and comes before the stage's subject. */
    enum launch_outcome blame;
} failures[STAGE_COUNT] = {
    [STAGE_CGROUP] = { "join the cgroup", LAUNCH_NODE_FAULT },
    [STAGE_DESCRIPTORS] = { "arrange the descriptors", LAUNCH_NODE_FAULT },
    [STAGE_SESSION] = { "start a session", LAUNCH_NODE_FAULT },
    [STAGE_SIGNALS] = { "reset the signals", LAUNCH_NODE_FAULT },
    [STAGE_AFFINITY] = { "bind to the chosen CPUs", LAUNCH_JOB_FAULT },
    [STAGE_MEMORY] = { "bind to the chosen memory", LAUNCH_JOB_FAULT },
    [STAGE_OOM_SCORE] = { "reset /proc/self/oom_score_adj", LAUNCH_NODE_FAULT },
    [STAGE_LIMITS] = { "set the resource limits", LAUNCH_JOB_FAULT },
    [STAGE_IDENTITY] = { "become the user", LAUNCH_NODE_FAULT },
    [STAGE_WORK_DIR] = { "enter the working folder", LAUNCH_JOB_FAULT },
    [STAGE_OUTPUT] = { "open the output file", LAUNCH_JOB_FAULT },
    [STAGE_ERROR] = { "open the error file", LAUNCH_JOB_FAULT },
    [STAGE_INPUT] = { "open the input file", LAUNCH_JOB_FAULT },
    [STAGE_TMP_DIR] = { "make or check TMPDIR", LAUNCH_JOB_FAULT },
    [STAGE_PREPARE] = { "finish its task prolog", LAUNCH_JOB_FAULT },
    [STAGE_EXEC] = { "run", LAUNCH_JOB_FAULT },
    [STAGE_INTERPRETER] = { "run the #! line's interpreter", LAUNCH_JOB_FAULT },
    [STAGE_NODE_FILE] = { "run the node's file", LAUNCH_NODE_FAULT },
};

/* Borrows the strings. */
static char **environment_with(char *const *environment, char *task_pid)
{
    GPtrArray *entries = g_ptr_array_sized_new(g_strv_length((char **)environment) + 2);
    for (char *const *entry = environment; *entry; entry++)
        if (!g_str_has_prefix(*entry, TASK_PID_PREFIX))
            g_ptr_array_add(entries, *entry);
    g_ptr_array_add(entries, task_pid);
    g_ptr_array_add(entries, NULL);
    return (char **)g_ptr_array_free(entries, false);
}

static pid_t child_start(const struct launch_plan *plan, int report_fd)
{
    char task_pid[] = TASK_PID_PREFIX "2147483647";
    g_autofree char **extended =
        plan->set_task_pid ? environment_with(plan->environment, task_pid) : NULL;
    struct launch_child child = {
        .plan = plan,
        .try_close_range = kernel_may_use("close-range"),
        .report_fd = report_fd,
        .environment = extended ? extended : plan->environment,
        .task_pid = extended ? task_pid + strlen(TASK_PID_PREFIX) : NULL,
    };
    /* A signal that comes early waits in the child until the caller's handlers are gone. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t pid = cgroup_fork(plan->cgroup, &child.forked_inside);
    if (pid == 0)
        launch_stages_run(&child);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return pid;
}

struct launch *launch_start(const struct launch_plan *plan, GError **error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0) {
        fault_set_errno(error, "cannot make a pipe");
        return NULL;
    }
    AUTO_FD int reader = ends[0];
    AUTO_FD int writer = ends[1];
    pid_t pid = child_start(plan, writer);
    if (pid < 0) {
        fault_set_errno(error, "cannot start a process");
        return NULL;
    }
    struct launch *launch = g_new0(struct launch, 1);
    launch->plan = *plan;
    launch->pid = pid;
    launch->report_fd = fd_take(&reader);
    return launch;
}

pid_t launch_pid(const struct launch *launch)
{
    return launch->pid;
}

int launch_fd(const struct launch *launch)
{
    return launch->report_fd;
}

static const char *failure_subject(const struct launch *launch)
{
    const struct launch_plan *plan = &launch->plan;
    const char *const subjects[STAGE_COUNT] = {
        [STAGE_CGROUP] = launch->report.subject,
        [STAGE_IDENTITY] = plan->user->name,
        [STAGE_WORK_DIR] = plan->work_dir,
        [STAGE_OUTPUT] = plan->streams[STDOUT_FILENO].path,
        [STAGE_ERROR] = plan->streams[STDERR_FILENO].path,
        [STAGE_INPUT] = plan->streams[STDIN_FILENO].path,
        [STAGE_EXEC] = plan->program,
        [STAGE_INTERPRETER] = launch->report.subject,
        [STAGE_NODE_FILE] = plan->program,
    };
    return subjects[launch->report.stage];
}

static char *stage_action(const struct launch *launch)
{
    GString *action = g_string_new(failures[launch->report.stage].action);
    const char *subject = failure_subject(launch);
    if (subject && *subject)
        text_append_safe(g_string_append_c(action, ' '), subject);
    return g_string_free(action, false);
}

static void failure_describe(const struct launch *launch, GError **error)
{
    if (launch->report.stage == STAGE_PREPARE) {
        fault_set(error, FAULT__CODE__SYSTEM, "%s", launch->report.subject);
        return;
    }
    g_autofree char *action = stage_action(launch);
    errno = launch->report.number;
    fault_set_errno(error, "cannot %s", action);
}

static enum launch_outcome report_read(struct launch *launch)
{
    struct launch_report *report = &launch->report;
    while (!report->has_failed) {
        struct launch_report sent[PIPE_BUF / sizeof(*report)];
        ssize_t size = read(launch->report_fd, sent, sizeof(sent));
        if (size < 0)
            return LAUNCH_UNDER_WAY;
        size_t count = (size_t)size / sizeof(*report);
        if (count == 0 || sent[count - 1].stage >= STAGE_COUNT)
            return LAUNCH_DONE;
        *report = sent[count - 1];
        report->subject[sizeof(report->subject) - 1] = '\0';
    }
    /* An id that the kernel rejects must not take the node out of service. */
    if (report->stage == STAGE_IDENTITY && report->number == EINVAL)
        return LAUNCH_JOB_FAULT;
    return failures[report->stage].blame;
}

enum launch_outcome launch_outcome(struct launch *launch, GError **error)
{
    if (launch->outcome == LAUNCH_UNDER_WAY)
        launch->outcome = report_read(launch);
    if (launch->outcome == LAUNCH_JOB_FAULT || launch->outcome == LAUNCH_NODE_FAULT)
        failure_describe(launch, error);
    return launch->outcome;
}

bool launch_may_work_elsewhere(const struct launch *launch)
{
    static const int errors[] = { EIO,          ESTALE,      ENOTCONN,  ETIMEDOUT, EHOSTDOWN,
                                  EHOSTUNREACH, ENETUNREACH, ESHUTDOWN, ENFILE };
    const struct launch_report *report = &launch->report;
    if (!report->has_failed || report->stage == STAGE_PREPARE)
        return false;
    if (report->stage == STAGE_WORK_DIR && launch->plan.work_dir_existed)
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(errors); i++)
        if (report->number == errors[i])
            return true;
    return false;
}

char *launch_pending_action(struct launch *launch, bool *has_own_deadline)
{
    if (launch_outcome(launch, NULL) != LAUNCH_UNDER_WAY)
        return NULL;
    *has_own_deadline = launch->report.stage == STAGE_PREPARE;
    return launch->report.stage < STAGE_WORK_DIR ? g_strdup("start a process")
                                                 : stage_action(launch);
}

void launch_free(struct launch *launch)
{
    if (!launch)
        return;
    /* It still holds the pipe, so it has not been reaped and the pid is still its own. */
    if (launch->outcome == LAUNCH_UNDER_WAY && report_read(launch) == LAUNCH_UNDER_WAY)
        kill(launch->pid, SIGKILL);
    close(launch->report_fd);
    g_free(launch);
}
