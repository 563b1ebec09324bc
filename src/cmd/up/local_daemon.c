/* Starting, asking and stopping the daemons of a local cluster. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "base/fd.h"
#include "cli/tool.h"
#include "client/client.h"
#include "cmd/up/local_cluster.h"
#include "ipc/frame.h"
#include "ipc/local.h"
#include "process/pid_file.h"
#include "proto/message.h"

enum {
    CONNECT_PAUSE_MS = 2, /* Nothing announces that a new socket has begun to listen. */
    EXIT_WAIT_MS = 1000,  /* From a daemon's socket closing to its SIGCHLD. */
    STOP_SECONDS = 60,
    LOG_TAIL_BYTES = 1024,
};

static const char *const kept_variables[] = {
    "LD_LIBRARY_PATH", "PATH",          "TZ",      "DROVER_DEBUG", "ASAN_OPTIONS",
    "LSAN_OPTIONS",    "UBSAN_OPTIONS", "G_SLICE",
};

static const char *pid_file_name(const struct local_daemon *daemon)
{
    return daemon->node ? AGENT_PID_FILE : CONTROLLER_PID_FILE;
}

static pid_t daemon_pid(const struct local_daemon *daemon)
{
    return daemon->child ?: pid_file_holder(daemon->run_dir, pid_file_name(daemon));
}

bool local_daemon_is_running(const struct local_daemon *daemon)
{
    return daemon_pid(daemon) > 0;
}

bool local_cluster_was_stopped(const struct local_cluster *cluster)
{
    for (guint i = 0; i < cluster->daemons->len; i++) {
        const struct local_daemon *daemon = cluster->daemons->pdata[i];
        g_autofree char *path = g_build_filename(daemon->run_dir, pid_file_name(daemon), NULL);
        if (access(path, F_OK) == 0)
            return false;
    }
    return true;
}

static void option_add(GPtrArray *words, const char *name, char *value)
{
    g_ptr_array_add(words, g_strdup(name));
    g_ptr_array_add(words, value);
}

static GPtrArray *command_line(const struct local_cluster *cluster,
                               const struct local_daemon *daemon)
{
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);
    char *address = g_strdup_printf("127.0.0.1:%d", cluster->port);
    if (daemon->node) {
        g_ptr_array_add(words, local_program_path("drover-agent"));
        option_add(words, "--controller", address);
        option_add(words, "--node", g_strdup(daemon->node));
        option_add(words, "--listen", g_strdup("127.0.0.1"));
        option_add(words, "--spool-dir", g_build_filename(daemon->dir, "spool", NULL));
        g_ptr_array_add(words, g_strdup("--emulate"));
    } else {
        g_ptr_array_add(words, local_program_path("drover-controller"));
        option_add(words, "--listen", address);
        option_add(words, "--config", g_strdup(cluster->config_path));
        option_add(words, "--state-dir", g_build_filename(daemon->dir, "state", NULL));
    }
    option_add(words, "--run-dir", g_strdup(daemon->run_dir));
    option_add(words, "--key", g_build_filename(cluster->dir, LOCAL_KEY_FILE, NULL));
    g_ptr_array_add(words, NULL);
    return words;
}

static GStrv environment_make(void)
{
    GStrv environment = g_new0(char *, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(kept_variables); i++) {
        const char *value = g_getenv(kept_variables[i]);
        if (value)
            environment = g_environ_setenv(environment, kept_variables[i], value, true);
    }
    return environment;
}

/*
 * Runs between fork and exec. GLib closes every other descriptor and enters "/", which the oldest
 * posix_spawn() cannot, and reads from /dev/null.
 */
static void child_detach(void *log)
{
    setsid();
    dup2(*(int *)log, STDOUT_FILENO);
    dup2(*(int *)log, STDERR_FILENO);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

bool local_daemon_start(struct local_cluster *cluster, struct local_daemon *daemon, GError **error)
{
    if (local_daemon_is_running(daemon))
        return true;
    if (g_mkdir_with_parents(daemon->run_dir, 0755) < 0)
        return fault_set_errno(error, "cannot make %s", daemon->run_dir);
    AUTO_FD int log = open(daemon->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log < 0)
        return fault_set_errno(error, "cannot open %s", daemon->log);
    daemon->log_start = lseek(log, 0, SEEK_END);

    g_autoptr(GPtrArray) words = command_line(cluster, daemon);
    g_auto(GStrv) environment = environment_make();
    return g_spawn_async("/", (char **)words->pdata, environment, G_SPAWN_DO_NOT_REAP_CHILD,
                         child_detach, &log, &daemon->child, error);
}

/* The end of what it has logged since it was started. Caller frees. */
static char *log_tail(const struct local_daemon *daemon)
{
    char *text = g_malloc0(LOG_TAIL_BYTES + 1);
    AUTO_FD int log = open(daemon->log, O_RDONLY | O_CLOEXEC);
    off_t start = MAX(daemon->log_start, lseek(log, 0, SEEK_END) - LOG_TAIL_BYTES);
    return pread(log, text, LOG_TAIL_BYTES, start) > 0 ? g_strchomp(text) : text;
}

static void exit_record(struct local_daemon *daemon, int status)
{
    g_autofree char *tail = log_tail(daemon);
    bool killed = WIFSIGNALED(status);
    daemon->child = 0;
    fault_set(&daemon->exit_error, FAULT__CODE__SYSTEM, "%s %s %d as it started; see %s%s%s",
              daemon->title, killed ? "was killed by signal" : "exited with status",
              killed ? WTERMSIG(status) : WEXITSTATUS(status), daemon->log, *tail ? "\n" : "",
              tail);
}

static void children_reap(struct local_cluster *cluster)
{
    struct signalfd_siginfo info;
    if (read(cluster->child_signals, &info, sizeof(info)) < 0)
        return;
    for (guint i = 0; i < cluster->daemons->len; i++) {
        struct local_daemon *daemon = cluster->daemons->pdata[i];
        int status;
        if (daemon->child && waitpid(daemon->child, &status, WNOHANG) > 0)
            exit_record(daemon, status);
    }
}

struct pending_call {
    struct local_cluster *cluster;
    const struct local_daemon *daemon;
    bool needs_every_daemon;
    int seconds;
    int64_t deadline;
};

static bool pending_call_check(const struct pending_call *pending_call, GError **error)
{
    children_reap(pending_call->cluster);
    const GPtrArray *daemons = pending_call->cluster->daemons;
    for (guint i = 0; i < daemons->len; i++) {
        const struct local_daemon *daemon = daemons->pdata[i];
        if (daemon->exit_error &&
            (daemon == pending_call->daemon || pending_call->needs_every_daemon))
            return fault_set(error, FAULT__CODE__SYSTEM, "%s", daemon->exit_error->message);
    }
    return g_get_monotonic_time() < pending_call->deadline ||
           fault_set(error, FAULT__CODE__TIMED_OUT, "%s has not answered in %d seconds; see %s",
                     pending_call->daemon->title, pending_call->seconds, pending_call->daemon->log);
}

/* Returns early for the end of a child. True if the socket, which may be -1, can be read. */
static bool event_await(const struct pending_call *pending_call, int socket, int64_t milliseconds)
{
    struct pollfd events[] = { { socket, POLLIN },
                               { pending_call->cluster->child_signals, POLLIN } };
    poll(events, G_N_ELEMENTS(events), (int)MAX(milliseconds, 0));
    return events[0].revents;
}

static Reply *answer_await(const struct pending_call *pending_call, int socket, GError **error)
{
    while (!event_await(pending_call, socket,
                        (pending_call->deadline - g_get_monotonic_time()) / 1000 + 1))
        if (!pending_call_check(pending_call, error))
            return NULL;
    return frame_receive(socket, &reply__descriptor, NULL, error);
}

/* A fault in the reply is left to the caller. */
static Reply *local_daemon_call(struct local_cluster *cluster, struct local_daemon *daemon,
                                const Request *request, int seconds, GError **error)
{
    struct pending_call pending_call = { cluster, daemon,
                                         request->body_case == REQUEST__BODY_NODES_WAIT, seconds,
                                         g_get_monotonic_time() +
                                             (int64_t)seconds * G_USEC_PER_SEC };
    const char *name = daemon->node ? AGENT_SOCKET : CONTROLLER_SOCKET;
    AUTO_FD int socket = -1;
    while ((socket = local_connect(daemon->run_dir, name, NULL)) < 0) {
        if (!pending_call_check(&pending_call, error))
            return NULL;
        event_await(&pending_call, -1, CONNECT_PAUSE_MS);
    }

    g_autoptr(GError) failure = NULL;
    Reply *reply = frame_send(socket, request, &failure)
                       ? answer_await(&pending_call, socket, &failure)
                       : NULL;
    if (reply)
        return reply;
    if (fault_code(failure) == FAULT__CODE__UNREACHABLE && daemon->child)
        event_await(&pending_call, -1, EXIT_WAIT_MS);
    if (pending_call_check(&pending_call, error))
        g_propagate_prefixed_error(error, g_steal_pointer(&failure), "%s: ", daemon->title);
    return NULL;
}

Reply *local_cluster_call(struct local_cluster *cluster, const Request *request, int seconds,
                          GError **error)
{
    AUTO_MESSAGE Reply *reply =
        local_daemon_call(cluster, cluster->controller, request, seconds, error);
    for (size_t i = 0; reply && i < reply->n_notes; i++)
        tool_note("%s", reply->notes[i]);
    if (reply && reply->fault) {
        fault_set_from(error, reply->fault);
        return NULL;
    }
    return g_steal_pointer(&reply);
}

/*
 * Pings a new daemon first: before its handlers are set, the signal would kill it with no cleanup.
 */
static bool daemon_signal(struct local_cluster *cluster, struct local_daemon *daemon,
                          GError **error)
{
    if (daemon->child) {
        Request ping = REQUEST(PING, ping, &(Nothing)NOTHING__INIT);
        AUTO_MESSAGE Reply *reply = local_daemon_call(cluster, daemon, &ping, STOP_SECONDS, error);
        if (!reply)
            return false;
    }
    pid_t pid = daemon_pid(daemon);
    if (pid <= 0)
        return true;
    /* First, since a later SIGCONT could undo the stop with which a leak checker attaches. */
    kill(pid, SIGCONT);
    if (kill(pid, daemon->node ? SIGQUIT : SIGTERM) < 0 && errno != ESRCH)
        return fault_set_errno(error, "cannot signal %s, process %d", daemon->title, pid);
    daemon->signalled = true;
    return true;
}

static bool daemon_exit_await(struct local_daemon *daemon, GError **error)
{
    if (!daemon->signalled)
        return true;
    if (!pid_file_await(daemon->run_dir, pid_file_name(daemon), STOP_SECONDS))
        return fault_set(error, FAULT__CODE__TIMED_OUT,
                         "%s, process %d, has not stopped in %d seconds; see %s", daemon->title,
                         daemon_pid(daemon), STOP_SECONDS, daemon->log);
    g_autofree char *path = g_build_filename(daemon->run_dir, pid_file_name(daemon), NULL);
    unlink(path);
    return true;
}

/* Stops the daemons from `first` up to `end` side by side. */
static bool daemons_stop(struct local_cluster *cluster, guint first, guint end)
{
    bool all_ok = true;
    GError *error = NULL;
    for (guint i = first; i < end; i++)
        if (!daemon_signal(cluster, cluster->daemons->pdata[i], &error))
            all_ok = tool_failure(g_steal_pointer(&error));
    for (guint i = first; i < end; i++)
        if (!daemon_exit_await(cluster->daemons->pdata[i], &error))
            all_ok = tool_failure(g_steal_pointer(&error));
    return all_ok;
}

bool local_cluster_stop(struct local_cluster *cluster)
{
    /* The controller goes last, so that it stores what the agents have to tell. */
    bool agents_stopped = daemons_stop(cluster, 1, cluster->daemons->len);
    return daemons_stop(cluster, 0, 1) && agents_stopped;
}
