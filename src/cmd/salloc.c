/* salloc: holds an allocation while a command runs on this host. */
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "base/fault.h"
#include "base/units.h"
#include "cli/tool.h"
#include "client/client.h"
#include "client/client_poll.h"
#include "client/cluster_info.h"
#include "cmd/commands.h"
#include "ipc/local.h"
#include "model/job.h"
#include "model/job_environment.h"
#include "process/signal_queue.h"
#include "process/spawn.h"
#include "submit/allocation.h"
#include "submit/job_submission.h"
#include "submit/propagate.h"

#define LONG_WAIT_US (10 * G_TIME_SPAN_SECOND)

struct salloc {
    const struct job_request *request;
    struct client_session *client_session;
    uint64_t id;
    pid_t child;
    int wait_status;
    bool revoked;
    bool is_told_to_end;
};

static const char *setting_find(const Settings *config, const char *key)
{
    for (size_t i = 0; config && i < config->n_settings; i++)
        if (strcmp(config->settings[i]->key, key) == 0)
            return config->settings[i]->value;
    return "";
}

/* The user's shell: here, or on the job's first node if the site uses the interactive step. */
static char **shell_command(GError **error)
{
    const Settings *settings = cluster_settings_fetch(tool_client(), tool_arena(), error);
    if (!settings)
        return NULL;
    const struct passwd *user = getenv("SHELL") ? NULL : getpwuid(getuid());
    g_setenv("SHELL", user && *user->pw_shell ? user->pw_shell : "/bin/sh", false);
    char *command = (char *)setting_find(settings, "SallocDefaultCommand");
    if (*command && !g_str_equal(command, "(null)"))
        return g_strdupv((char *[]){ "/bin/sh", "-c", command, NULL });
    if (!strcasestr(setting_find(settings, "LaunchParameters"), "use_interactive_step"))
        return g_strdupv((char *[]){ getenv("SHELL"), NULL });

    g_autofree char *srun = local_program_path("srun");
    g_autofree char *line =
        g_strconcat("exec \"$0\" ", setting_find(settings, "InteractiveStepOptions"), NULL);
    return g_strdupv((char *[]){ "/bin/sh", "-c", line, srun, NULL });
}

static GString *environment_pack(const struct salloc *salloc, GError **error)
{
    const SessionUpdate *granted = client_session_latest(salloc->client_session);
    GString *packed = environment_export(salloc->request, environ, error);
    if (packed)
        job_environment_add(packed, &(struct job_facts){ .job = granted->job,
                                                         .shape = granted->shape,
                                                         .details = granted->details,
                                                         .cluster = granted->cluster,
                                                         .user = user_name(granted->job->uid) });
    return packed;
}

/* It stays in salloc's process group, so Ctrl-Z, fg and bg treat the two as one job. */
static bool command_start(struct salloc *salloc, char **command, const sigset_t *mask,
                          GError **error)
{
    const Details *details = &salloc->request->details;
    if (strcmp(details->work_dir, details->submit_dir) != 0 && chdir(details->work_dir) < 0)
        return fault_set_errno(error, "cannot enter %s", details->work_dir);
    g_autoptr(GString) packed = environment_pack(salloc, error);
    if (!packed)
        return false;
    g_autofree char **environment =
        environment_merge(&(ProtobufCBinaryData){ packed->len, (uint8_t *)packed->str }, 1);

    struct spawn spawn = { command, environment, .search_path = true, .signal_mask = mask };
    pid_t child = spawn_start(&spawn);
    /* As in Slurm, the current directory is searched last. */
    if (child < 0 && errno == ENOENT) {
        spawn.search_path = false;
        child = spawn_start(&spawn);
    }
    if (child > 0)
        salloc->child = child;
    return child > 0 || fault_set_errno(error, "cannot run \"%s\"", command[0]);
}

static void revocation_handle(struct salloc *salloc, const GError *refusal)
{
    const Job *job = client_session_latest(salloc->client_session)->job;
    if (salloc->revoked || !(refusal || job_state_is_final(job->state)))
        return;
    salloc->revoked = true;
    g_autofree char *ending = ending_describe(job->state, job->cancelled_by, job->cause);
    if (job->state == JOB__STATE__TIMEOUT)
        tool_say("Job %" PRIu64 " has exceeded its time limit and its allocation has been revoked.",
                 job->id);
    else
        tool_say("Job allocation %" PRIu64 " has been revoked.", job->id);
    if (refusal || *job->cause)
        tool_note("the job %s", refusal ? refusal->message : ending);
    tool_notes_show(job->state != JOB__STATE__CANCELLED && job->state != JOB__STATE__TIMEOUT);
    if (salloc->request->kill_signal) {
        kill(salloc->child, (int)salloc->request->kill_signal);
        kill(salloc->child, SIGCONT);
    }
}

/* Returns whether salloc is to end. The terminal sends its own signals to the command as well. */
static bool signal_handle(struct salloc *salloc, int number)
{
    if (number == SIGTERM || number == SIGHUP) {
        salloc->is_told_to_end = true;
        kill(salloc->child, number);
    }
    if (number == SIGHUP)
        salloc->wait_status = W_EXITCODE(0, SIGHUP);
    return number == SIGHUP ||
           (number == SIGCHLD && waitpid(salloc->child, &salloc->wait_status, WNOHANG) != 0);
}

static void command_await(struct salloc *salloc, const struct signal_queue *signals)
{
    for (;;) {
        struct pollfd signalled = { .fd = signals->fd, .events = POLLIN };
        struct client_poll wait = { salloc->client_session, .others = &signalled,
                                    .other_count = 1 };
        g_autoptr(GError) refusal = NULL;
        client_poll_wait(&wait, &refusal);
        revocation_handle(salloc, refusal);
        for (int number; (number = signal_queue_take(signals));)
            if (signal_handle(salloc, number))
                return;
    }
}

/* A shell that is killed leaves the terminal with its own group, and in its own modes. */
static void terminal_recover(const struct salloc *salloc, const struct termios *modes)
{
    pid_t group = tcgetpgrp(STDIN_FILENO);
    if (group != getpgrp() && group != salloc->child)
        return;
    tcsetpgrp(STDIN_FILENO, getpgrp());
    if (WIFSIGNALED(salloc->wait_status))
        tcsetattr(STDIN_FILENO, TCSANOW, modes);
}

static bool command_run(struct salloc *salloc, char **command, GError **error)
{
    static const int handled[] = { SIGCHLD, SIGHUP,  SIGTERM, SIGINT,  SIGQUIT,
                                   SIGUSR1, SIGUSR2, SIGPIPE, SIGTTOU, 0 };
    signal(SIGCHLD, SIG_DFL);
    g_auto(SignalQueue) signals = signal_queue_open(handled, error);
    struct termios modes;
    bool has_terminal =
        tcgetpgrp(STDIN_FILENO) == getpgrp() && tcgetattr(STDIN_FILENO, &modes) == 0;
    if (signals.fd < 0 || !command_start(salloc, command, &signals.mask_before, error))
        return false;
    command_await(salloc, &signals);
    if (has_terminal)
        terminal_recover(salloc, &modes);
    return true;
}

/* As in Slurm, the signals with which people end a shell count as success. */
static int exit_status(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    return number != SIGHUP && number != SIGINT && number != SIGQUIT && number != SIGKILL;
}

static void grant_announce(const struct salloc *salloc, int64_t waited_us)
{
    const struct job_request *request = salloc->request;
    if (request->quiet)
        g_ptr_array_set_size(tool_notes(), 0);
    else
        tool_say("Granted job allocation %" PRIu64, salloc->id);
    tool_notes_show(request->verbose);
    bool rings = request->bell ? request->bell == TERMS__CHOICE__YES : waited_us > LONG_WAIT_US;
    if (rings && isatty(STDERR_FILENO))
        fputc('\a', stderr);
}

static int allocation_hold(struct job_request *request, char **command)
{
    int status = EXIT_SUCCESS;
    int64_t start = g_get_monotonic_time();
    g_autoptr(ClientSession) client_session = allocation_obtain(request, &status);
    if (!client_session)
        return status;
    struct salloc salloc = { request, client_session,
                             client_session_latest(client_session)->job->id };
    grant_announce(&salloc, g_get_monotonic_time() - start);
    if (request->no_shell)
        return EXIT_SUCCESS;

    g_autoptr(GError) error = NULL;
    if (!command_run(&salloc, command, &error)) {
        tool_error("%s", error->message);
        salloc.wait_status = W_EXITCODE(failure_status(), 0);
    }
    if (!salloc.revoked && !request->quiet)
        tool_say("Relinquishing job allocation %" PRIu64, salloc.id);
    client_outage_wait_set(tool_client(), salloc.is_told_to_end ? 0 : CLIENT_WAIT_FOR_EVER,
                           request->quiet);
    if (!salloc.revoked)
        allocation_release(salloc.id, (uint32_t)salloc.wait_status);
    return exit_status(salloc.wait_status);
}

static char **command_choose(const struct job_request *request, char **operands, GError **error)
{
    if (operands[0] && strcmp(operands[0], ":") == 0)
        fault_set(error, FAULT__CODE__UNSUPPORTED, "heterogeneous jobs are not supported");
    else if (operands[0] && request->no_shell)
        fault_set(error, FAULT__CODE__BAD_INPUT, "--no-shell runs nothing, but \"%s\" follows",
                  operands[0]);
    else
        return operands[0] || request->no_shell ? g_strdupv(operands) : shell_command(error);
    return NULL;
}

int salloc_main(int argc, char **argv)
{
    g_autoptr(GArray) given = g_array_new(false, false, sizeof(struct option_use));
    int first_operand = options_scan(salloc_options(), argc, argv, given);
    if (first_operand < 0)
        return salloc_options()->usage_status;
    g_autoptr(GArray) inherited = g_array_new(false, false, sizeof(struct option_use));
    options_scan_environment(salloc_options(), inherited);

    g_autoptr(JobRequest) request = job_request_new();
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) command = NULL;
    int status = job_request_apply_outer(request, salloc_options(), inherited, given, &error);
    if (!*request->terms.name)
        request->terms.name = request->no_shell ? "no-shell" : "interactive";
    if (!status && job_request_finalize(request, &error) &&
        job_origin_record(request, argv, &error))
        command = command_choose(request, argv + first_operand, &error);
    if (command)
        return allocation_hold(request, command);
    tool_error("%s", error->message);
    return status ?: failure_status();
}
