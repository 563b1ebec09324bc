#include "process/probe.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "base/fd.h"

#define MAX_PROBE_BYTES (1U << 20)

enum { FIRST_PAUSE_US = 100, LONGEST_PAUSE_US = 100000 };

static pid_t probe_start(char *const *arguments, int output)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    pid_t pid;
    int number = posix_spawn(&pid, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    errno = number;
    return number == 0 ? pid : -1;
}

/* Returns whether the output ended in time. */
static bool output_collect(int fd, int64_t deadline, GByteArray *output)
{
    while (output->len < MAX_PROBE_BYTES) {
        int64_t left = deadline - g_get_monotonic_time();
        if (left <= 0)
            return false;
        struct pollfd ready = { .fd = fd, .events = POLLIN };
        if (poll(&ready, 1, (int)MIN(left / 1000 + 1, INT_MAX)) <= 0)
            continue;
        uint8_t block[4096];
        ssize_t size = read(fd, block, sizeof(block));
        if (size <= 0)
            return true;
        g_byte_array_append(output, block, (guint)size);
    }
    return false;
}

/* A program can close its output and then hang, as in releasing a driver. */
static bool exit_await(pid_t pid, int64_t deadline, int *status)
{
    for (gulong pause = FIRST_PAUSE_US; waitpid(pid, status, WNOHANG) == 0;
         pause = MIN(2 * pause, LONGEST_PAUSE_US)) {
        if (g_get_monotonic_time() >= deadline)
            return false;
        g_usleep(pause);
    }
    return true;
}

bool probe_run(char *const *arguments, uint32_t seconds, GByteArray *output, GError **error)
{
    const char *program = arguments[0];
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fault_set_errno(error, "cannot make a pipe");
    AUTO_FD int reader = ends[0];
    pid_t pid = probe_start(arguments, ends[1]);
    fd_close(&ends[1]);
    if (pid < 0)
        return fault_set_errno(error, "cannot run %s", program);
    int64_t deadline = g_get_monotonic_time() + (int64_t)seconds * G_USEC_PER_SEC;
    int status = 0;
    if (!output_collect(reader, deadline, output) || !exit_await(pid, deadline, &status)) {
        kill(pid, SIGKILL);
        /* One that is stuck in a driver cannot be waited for. */
        exit_await(pid, g_get_monotonic_time() + G_USEC_PER_SEC, &status);
        return fault_set(error, FAULT__CODE__TIMED_OUT, "%s did not finish within %u s", program,
                         seconds);
    }
    if (WIFSIGNALED(status))
        return fault_set(error, FAULT__CODE__SYSTEM, "%s died: %s", program,
                         g_strsignal(WTERMSIG(status)));
    return status == 0 ||
           fault_set(error, FAULT__CODE__SYSTEM, "%s exited with %d", program, WEXITSTATUS(status));
}
