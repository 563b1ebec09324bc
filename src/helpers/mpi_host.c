#include "helpers/mpi_host.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "ipc/frame.h"
#include "model/mpi_kind.h"

static struct mpi_host host;

void mpi_host_fail(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *cause = g_strdup_vprintf(format, values);
    va_end(values);
    fprintf(stderr, "%s\n", cause);
    /* Another thread may be using what exit() would tear down. */
    _exit(EXIT_FAILURE);
}

static void *message_await(const ProtobufCMessageDescriptor *type)
{
    g_autoptr(GError) error = NULL;
    void *message = frame_receive(SHEPHERD_FD, type, NULL, &error);
    if (!message)
        mpi_host_fail("cannot hear the shepherd: %s", error->message);
    return message;
}

static void process_prepare(void)
{
    /* Signals to the step are meant for its ranks, which need their server to end in order. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    /* The user's other processes may not attach, and so speak to the shepherd in its place. */
    prctl(PR_SET_DUMPABLE, 0);
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

const struct mpi_host *mpi_host_open(int count, char **words)
{
    if (count == 2 && strcmp(words[1], "--version") == 0) {
        printf("%s " DROVER_VERSION "\n", program_invocation_short_name);
        exit(EXIT_SUCCESS);
    }
    if (count > 1 || isatty(SHEPHERD_FD))
        mpi_host_fail("%s: Drover starts this program for a step; see srun --mpi", words[0]);
    process_prepare();

    host.setup = message_await(&mpi_setup__descriptor);
    const Step *step = host.setup->step;
    if (!step || host.setup->node >= step->n_allocs)
        mpi_host_fail("this node is not one of the step's");
    g_autoptr(GError) error = NULL;
    host.layout = task_layout_new(step, &error);
    if (!host.layout)
        mpi_host_fail("%s", error->message);
    host.name = mpi_step_name(step);
    return &host;
}

void mpi_host_report(const MpiReport *report)
{
    static GMutex lock;
    g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    g_autoptr(GError) error = NULL;
    if (!frame_send(SHEPHERD_FD, report, &error))
        mpi_host_fail("cannot tell the shepherd: %s", error->message);
}

void mpi_host_ready(char **(*describe)(uint32_t rank))
{
    AUTO_MESSAGE MpiReady *ready = message_new(&mpi_ready__descriptor);
    ready->n_tasks = task_layout_count(host.layout, host.setup->node);
    ready->tasks = g_new(MpiTask *, ready->n_tasks);
    for (size_t i = 0; i < ready->n_tasks; i++) {
        MpiTask *task = ready->tasks[i] = message_new(&mpi_task__descriptor);
        task->rank = task_layout_ranks(host.layout, host.setup->node)[i];
        task->variables = describe(task->rank);
        task->n_variables = g_strv_length(task->variables);
    }
    mpi_host_report(MPI_REPORT_OF(READY, .ready = ready));
}

Fence *mpi_host_fence_await(void)
{
    return message_await(&fence__descriptor);
}
