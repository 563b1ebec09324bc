#include "cmd/srun/task_input.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/fault.h"
#include "base/fd.h"
#include "cli/writer.h"

enum { CHUNK_BYTES = 64 << 10, BACKGROUND_PAUSE_US = 100000 };

struct pump {
    int from;
    int to;
    char chunk[CHUNK_BYTES];
};

static size_t chunk_read(struct pump *pump)
{
    for (;;) {
        ssize_t count = TEMP_FAILURE_RETRY(read(pump->from, pump->chunk, sizeof(pump->chunk)));
        if (count >= 0)
            return (size_t)count;
        if (errno == EAGAIN)
            poll(&(struct pollfd){ .fd = pump->from, .events = POLLIN }, 1, -1);
        else if (errno == EIO && pump->from == STDIN_FILENO && tcgetpgrp(pump->from) > 0)
            g_usleep(BACKGROUND_PAUSE_US); /* No signal says that `fg` has been run. */
        else
            return 0;
    }
}

static void *pump_run(void *context)
{
    g_autofree struct pump *pump = context;
    for (size_t size; (size = chunk_read(pump));)
        if (write_all(pump->to, pump->chunk, size) != 0)
            break;
    fd_close(&pump->to);
    return NULL;
}

/* Another reader can empty a pipe or a terminal between poll() and read(), so a thread reads it. */
static int pump_start(int fd)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    struct pump *pump = g_new(struct pump, 1);
    pump->from = fd;
    pump->to = ends[1];
    g_thread_unref(thread_start_signals_blocked("input", pump_run, pump));
    return ends[0];
}

int task_input_open(int fd, GError **error)
{
    struct stat file = { 0 };
    fstat(fd, &file);
    bool may_block = S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) || isatty(fd);
    int input = may_block ? pump_start(fd) : fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (input < 0)
        fault_set_errno(error, "cannot read standard input");
    return input;
}
