#include <fcntl.h>
#include <ftw.h>
#include <netinet/in.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "daemon/address.h"
#include "daemon/key.h"
#include "daemon/tls.h"
#include "ipc/frame.h"
#include "ipc/local.h"
#include "scale.h"

enum { CONNECT_PAUSE_US = 2000, OPEN_FOLDERS = 8 };

struct rig *rig_new(const char *name, unsigned nodes)
{
    struct rig *rig = g_new0(struct rig, 1);
    rig->nodes = nodes;
    rig->dir = g_build_filename(scratch_dir, name, NULL);
    rig->state_dir = g_build_filename(rig->dir, "state", NULL);
    rig->environment = g_environ_setenv(NULL, "PATH", "/usr/bin:/bin", true);
    rig->environment = g_environ_setenv(rig->environment, RUN_DIR_VARIABLE, rig->dir, true);
    g_mkdir_with_parents(rig->state_dir, 0700);

    g_autoptr(GError) error = NULL;
    g_autofree char *key = g_build_filename(rig->dir, "key", NULL);
    g_autofree char *path = g_build_filename(rig->dir, "slurm.conf", NULL);
    g_autofree char *config = g_strdup_printf("ClusterName=scale\n"
                                              "NodeName=n[1-%u] CPUs=%d RealMemory=%d\n"
                                              "PartitionName=main Nodes=ALL Default=YES\n",
                                              nodes, NODE_CPUS, NODE_MEMORY_MIB);
    if (g_file_set_contents(path, config, -1, &error) && key_create(key, &error))
        rig->tls = tls_context_new(key, &error);
    AUTO_FD int vacancy = error ? -1 : address_listen("127.0.0.1", 0, &error);
    error_check(error);
    rig->port = address_port(vacancy);
    return rig;
}

static int entry_remove(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return remove(path);
}

void tree_remove(const char *dir)
{
    if (nftw(dir, entry_remove, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) < 0)
        fail("cannot remove %s: %s", dir, g_strerror(errno));
}

void rig_kill(struct rig *rig)
{
    if (rig->pid && kill(rig->pid, SIGKILL) == 0)
        waitpid(rig->pid, NULL, 0);
    rig->pid = 0;
}

void rig_free(struct rig *rig)
{
    rig_kill(rig);
    tree_remove(rig->dir);
    tls_context_free(rig->tls);
    g_strfreev(rig->environment);
    g_free(rig->state_dir);
    g_free(rig->dir);
    g_free(rig);
}

static void controller_prepare(void *log_path)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(open(log_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), STDERR_FILENO);
}

static Reply *rig_call(const struct rig *rig, const Request *request)
{
    g_autoptr(GError) error = NULL;
    AUTO_FD int socket = local_connect(rig->dir, CONTROLLER_SOCKET, NULL);
    return socket >= 0 && frame_send(socket, request, &error)
               ? frame_receive(socket, &reply__descriptor, NULL, &error)
               : NULL;
}

void rig_start(struct rig *rig)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *name = program_path("drover-controller");
    g_autofree char *program = realpath(name, NULL);
    g_autofree char *listen = g_strdup_printf("--listen=127.0.0.1:%u", rig->port);
    char *words[] = { program ?: name, listen,   "--config=slurm.conf", "--state-dir=state",
                      "--run-dir",     rig->dir, "--key=key",           NULL };
    g_autofree char *log_path = g_build_filename(rig->dir, "log", NULL);
    g_spawn_async(rig->dir, words, rig->environment, G_SPAWN_DO_NOT_REAP_CHILD, controller_prepare,
                  log_path, &rig->pid, &error);
    error_check(error);

    Request ping = REQUEST__INIT;
    ping.body_case = REQUEST__BODY_PING;
    ping.ping = &(Nothing)NOTHING__INIT;
    AUTO_MESSAGE Reply *pong = NULL;
    while (!(pong = rig_call(rig, &ping))) {
        char *log = "";
        if (waitpid(rig->pid, NULL, WNOHANG) > 0) {
            g_file_get_contents(log_path, &log, NULL, NULL);
            fail("the controller has ended: %s", log);
        }
        g_usleep(CONNECT_PAUSE_US);
    }
}

void rig_pending_check(const struct rig *rig, unsigned least)
{
    Request request = REQUEST__INIT;
    request.body_case = REQUEST__BODY_DIAGNOSTICS_QUERY;
    request.diagnostics_query = &(Nothing)NOTHING__INIT;
    AUTO_MESSAGE Reply *reply = rig_call(rig, &request);
    if (!reply || reply->body_case != REPLY__BODY_DIAGNOSTICS ||
        reply->diagnostics->pending < least)
        fail("the controller does not have %u pending jobs", least);
}

double rig_cpu_seconds(const struct rig *rig)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(rig->pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
        fail("cannot read the controller's CPU time");
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

double rig_mib(const struct rig *rig, const char *field)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", rig->pid);
    g_autofree char *status = NULL;
    const char *line =
        g_file_get_contents(path, &status, NULL, NULL) ? strstr(status, field) : NULL;
    if (!line)
        fail("%s has no %s", path, field);
    return g_ascii_strtod(line + strlen(field) + strlen(":"), NULL) / 1024;
}

struct channel *rig_dial(const struct rig *rig, const struct channel_handler *handler,
                         void *context)
{
    g_autoptr(GError) error = NULL;
    struct sockaddr_in address = { AF_INET, htons(rig->port), { htonl(INADDR_LOOPBACK) } };
    struct channel *channel = channel_connect_tls(
        loop, (struct sockaddr *)&address, sizeof(address), rig->tls, handler, context, &error);
    error_check(error);
    return channel;
}

static unsigned lines_count(int fd)
{
    unsigned count = 0;
    char bytes[BUFSIZ];
    for (ssize_t got; (got = read(fd, bytes, sizeof(bytes))) > 0;)
        for (ssize_t i = 0; i < got; i++)
            count += bytes[i] == '\n';
    return count;
}

/* GLib would fork, which costs a large process more than most commands take. */
static pid_t command_spawn(const struct rig *rig, char **words, int output)
{
    g_autofree char *program = program_path(words[0]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    pid_t pid;
    int failure = posix_spawn(&pid, program, &actions, NULL, words, rig->environment);
    posix_spawn_file_actions_destroy(&actions);
    if (failure)
        fail("cannot run %s: %s", program, g_strerror(failure));
    return pid;
}

double rig_command(const struct rig *rig, unsigned lines, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *command = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_auto(GStrv) words = g_strsplit(command, " ", -1);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        fail("cannot make a pipe: %s", g_strerror(errno));

    double start = seconds_now();
    pid_t pid = command_spawn(rig, words, ends[1]);
    close(ends[1]);
    unsigned printed = lines_count(ends[0]);
    int status = -1;
    waitpid(pid, &status, 0);
    double taken = seconds_now() - start;
    close(ends[0]);
    if (status != 0)
        fail("`%s` failed", command);
    if (printed != lines)
        fail("`%s` printed %u lines, not %u", command, printed, lines);
    return 1e3 * taken;
}
