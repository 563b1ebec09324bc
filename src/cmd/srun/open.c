/*
 * Opening a file can take for ever, as with a FIFO or a mount that hangs. A thread does it, so that
 * srun still heeds signals and the end of its step.
 */
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fault.h"
#include "cli/tool.h"
#include "cmd/srun/loop.h"

enum { REPORT_DELAY_US = G_USEC_PER_SEC };

struct opening {
    char *path;
    int flags;
    int done; /* An eventfd. */
    int fd;
    int failure;
};

static void *opening_run(void *context)
{
    struct opening *opening = context;
    opening->fd = open(opening->path, opening->flags, DEFFILEMODE);
    opening->failure = errno;
    eventfd_write(opening->done, 1);
    return NULL;
}

static bool signals_check(struct step_run *run, GError **error)
{
    for (int number; (number = signal_queue_take(&run->signals));) {
        bool ends = number == SIGINT || number == SIGQUIT || number == SIGTERM || number == SIGHUP;
        if (!ends && number != SIGCONT && number != SIGWINCH)
            tasks_signal(run, number);
        if (!ends)
            continue;
        run->forced_by = number;
        return fault_set(error, FAULT__CODE__ALREADY_DONE, "%s", g_strsignal(number));
    }
    return true;
}

static bool step_check(const struct step_run *run, GError **error)
{
    const SessionUpdate *latest = client_session_latest(run->client_session);
    bool is_stopping = latest && latest->step && latest->step->stopping;
    return !(is_stopping || client_session_is_over(run->client_session)) ||
           fault_set(error, FAULT__CODE__ALREADY_DONE, "step %s has been ended", run->name);
}

static bool opening_await(struct step_run *run, const struct opening *opening, GError **error)
{
    enum { DONE, SIGNALS, COUNT };
    int64_t report_time = g_get_monotonic_time() + REPORT_DELAY_US;
    for (;;) {
        struct pollfd entries[COUNT] = {
            [DONE] = { .fd = opening->done, .events = POLLIN },
            [SIGNALS] = { .fd = run->signals.fd, .events = POLLIN },
        };
        struct client_poll wait = { run->client_session, run->srun->own_job, .others = entries,
                                    .other_count = COUNT, .deadline = report_time };
        if (!client_poll_wait(&wait, error))
            return false;
        if (entries[DONE].revents)
            return true;
        if (!signals_check(run, error) || !step_check(run, error))
            return false;
        if (report_time && g_get_monotonic_time() >= report_time) {
            tool_say("waiting to open %s: it is a FIFO with nobody at its other end, or its file "
                     "system does not answer",
                     opening->path);
            report_time = 0;
        }
    }
}

bool srun_file_open(struct step_run *run, const char *path, int flags, int *fd, GError **error)
{
    int done = eventfd(0, EFD_CLOEXEC);
    if (done < 0)
        return fault_set_errno(error, "cannot wait for %s", path);
    /* Static, as a thread that is given up uses it until the process ends. */
    static struct opening opening;
    opening = (struct opening){ g_strdup(path), flags, done };
    GThread *thread = g_thread_try_new("open", opening_run, &opening, error);
    if (!thread || !opening_await(run, &opening, error)) {
        g_clear_pointer(&thread, g_thread_unref);
        g_prefix_error(error, "gave up opening %s: ", path);
        return false;
    }
    g_thread_join(thread);
    g_free(opening.path);
    close(done);
    errno = opening.failure;
    *fd = opening.fd;
    return true;
}
