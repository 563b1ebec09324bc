/*
 * drover-shepherd: the agent's fork server, and each shepherd that it forks. Every page that this
 * process has touched costs each job time, so it does next to nothing itself.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fault.h"
#include "base/fd.h"
#include "node/cgroup/root.h"
#include "node/fork_request.h"
#include "process/log.h"
#include "process/loop.h"
#include "shepherd/agent_link.h"
#include "shepherd/job.h"
#include "shepherd/plan/allocation.h"
#include "shepherd/trial.h"

enum { EXIT_USAGE = 2 };

static void fork_failure_report(int agent)
{
    g_autoptr(GError) error = NULL;
    fault_set_errno(&error, "cannot fork a shepherd");
    Ending ending = ENDING__INIT;
    ending.kind = ENDING__KIND__NODE_FAULT;
    ending.cause = error->message;
    agent_link_ending_send(agent, &ending);
}

/* The job directory stays open, and so locked, until the process ends. */
G_GNUC_NORETURN static void shepherd_run(const struct fork_request *request, int null,
                                         const struct spool *spool, struct cgroup *root)
{
    /* The agent learns of the server's death when this socket closes. */
    dup2(null, STDIN_FILENO);
    signal(SIGCHLD, SIG_DFL);
    spool_job_dir_claim(request->job_dir);
    job_shepherd(request->agent, spool, root);
    _exit(EXIT_SUCCESS);
}

static bool requests_serve(const char *spool_dir, GError **error)
{
    struct spool spool;
    if (!spool_open(&spool, spool_dir, error) || !loop_prepare(error))
        return false;
    g_autoptr(Cgroup) root = cgroup_root_open(spool_dir, error);
    if (!root)
        return false;
    /* Jobs must outlast the agent's terminal, and keep no file system busy. */
    setsid();
    AUTO_FD int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (null < 0 || chdir("/") < 0)
        return fault_set_errno(error, "cannot open /dev/null and enter /");
    /* The kernel then reaps the shepherds. */
    signal(SIGCHLD, SIG_IGN);
    signal(SIGPIPE, SIG_IGN); /* A task may close its input. */
    node_limits_read();

    for (struct fork_request request; fork_request_receive(STDIN_FILENO, &request);) {
        pid_t shepherd = fork(); /* With no exec, a job pays for no loading or linking. */
        if (shepherd == 0)
            shepherd_run(&request, null, &spool, root);
        if (shepherd < 0)
            fork_failure_report(request.agent);
        fork_request_close(&request);
    }
    return true;
}

/* Prints the cause of a failure, for the agent to read. */
static int trial_report(const char *spool_dir)
{
    g_autoptr(GError) error = NULL;
    if (trial_run(spool_dir, &error))
        return EXIT_SUCCESS;
    fputs(error->message, stdout);
    return EXIT_FAILURE;
}

int main(int count, char **words)
{
    if (count == 3 && strcmp(words[1], "--trial") == 0)
        return trial_report(words[2]);
    if (count != 2 || words[1][0] != '/') {
        fputs("drover-shepherd looks after a node's jobs, and only drover-agent starts it.\n",
              stderr);
        return EXIT_USAGE;
    }
    log_setup();
    g_autoptr(GError) error = NULL;
    if (requests_serve(words[1], &error))
        return EXIT_SUCCESS;
    g_warning("%s", error->message);
    return EXIT_FAILURE;
}
