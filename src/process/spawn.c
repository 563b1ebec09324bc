#include "process/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "base/fd.h"

enum { FIRST_PAUSE_US = 100, LONGEST_PAUSE_US = 100000 };

static void actions_init(posix_spawn_file_actions_t *actions, const struct spawn *spawn)
{
    posix_spawn_file_actions_init(actions);
    if (spawn->input == SPAWN_DEV_NULL)
        posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    else if (spawn->input)
        posix_spawn_file_actions_adddup2(actions, spawn->input, STDIN_FILENO);
    if (spawn->output)
        posix_spawn_file_actions_adddup2(actions, spawn->output, STDOUT_FILENO);
}

static void attributes_init(posix_spawnattr_t *attributes, const struct spawn *spawn)
{
    posix_spawnattr_init(attributes);
    short flags = 0;
    if (spawn->detached) {
        sigset_t all;
        sigfillset(&all);
        posix_spawnattr_setsigdefault(attributes, &all);
        flags |= POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF;
    }
    if (spawn->signal_mask) {
        posix_spawnattr_setsigmask(attributes, spawn->signal_mask);
        flags |= POSIX_SPAWN_SETSIGMASK;
    }
    posix_spawnattr_setflags(attributes, flags);
}

pid_t spawn_start(const struct spawn *spawn)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    actions_init(&actions, spawn);
    attributes_init(&attributes, spawn);
    pid_t pid;
    int failure = (spawn->search_path ? posix_spawnp : posix_spawn)(
        &pid, spawn->arguments[0], &actions, &attributes, spawn->arguments,
        spawn->environment ?: environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    return failure ? -1 : pid;
}

pid_t spawn_connected(struct spawn spawn, int type, int *socket, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) < 0) {
        fault_set_errno(error, "cannot make a socket for %s", spawn.arguments[0]);
        return -1;
    }
    AUTO_FD int ours = ends[0];
    AUTO_FD int theirs = ends[1];
    spawn.input = theirs;
    pid_t pid = spawn_start(&spawn);
    if (pid < 0)
        fault_set_errno(error, "cannot run %s", spawn.arguments[0]);
    else
        *socket = fd_take(&ours);
    return pid;
}

/* The oldest kernels have no wait with a deadline. */
bool spawn_await(pid_t pid, int64_t deadline, int *wait_status)
{
    for (gulong pause = FIRST_PAUSE_US; waitpid(pid, wait_status, WNOHANG) == 0;
         pause = MIN(2 * pause, LONGEST_PAUSE_US)) {
        if (g_get_monotonic_time() >= deadline)
            return false;
        g_usleep(pause);
    }
    return true;
}

bool spawn_status_check(const char *program, int wait_status, GError **error)
{
    if (WIFSIGNALED(wait_status))
        return fault_set(error, FAULT__CODE__SYSTEM, "%s died: %s", program,
                         g_strsignal(WTERMSIG(wait_status)));
    return wait_status == 0 || fault_set(error, FAULT__CODE__SYSTEM, "%s exited with %d", program,
                                         WEXITSTATUS(wait_status));
}
