#include "process/probe.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>

#include "base/fault.h"
#include "base/fd.h"
#include "process/spawn.h"

#define MAX_PROBE_BYTES (1U << 20)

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

bool probe_run(char *const *arguments, uint32_t seconds, GByteArray *output, GError **error)
{
    const char *program = arguments[0];
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fault_set_errno(error, "cannot make a pipe");
    AUTO_FD int reader = ends[0];
    pid_t pid = spawn_start(&(struct spawn){ arguments, .output = ends[1] });
    fd_close(&ends[1]);
    if (pid < 0)
        return fault_set_errno(error, "cannot run %s", program);
    int64_t deadline = g_get_monotonic_time() + (int64_t)seconds * G_USEC_PER_SEC;
    int status = 0;
    /* A program can close its output and then hang, as in releasing a driver. */
    if (!output_collect(reader, deadline, output) || !spawn_await(pid, deadline, &status)) {
        kill(pid, SIGKILL);
        /* One that is stuck in a driver cannot be waited for. */
        spawn_await(pid, g_get_monotonic_time() + G_USEC_PER_SEC, &status);
        return fault_set(error, FAULT__CODE__TIMED_OUT, "%s did not finish within %u s", program,
                         seconds);
    }
    return spawn_status_check(program, status, error);
}
