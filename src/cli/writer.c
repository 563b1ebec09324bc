#include "cli/writer.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/text.h"

enum { FULL_BYTES = 512 << 10 };

struct writer {
    int fd;
    int wake_fd;
    GThread *thread; /* Started by the first text. */
    GMutex lock;     /* For all that follows. */
    GCond changed;
    GString *waiting;
    bool ending;
    bool broken;
    int failure;
};

GThread *thread_start_signals_blocked(const char *name, GThreadFunc run, void *context)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    GThread *thread = g_thread_new(name, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return thread;
}

int write_all(int fd, const char *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, data + done, size - done));
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
        else
            return errno;
    }
    return 0;
}

/* Trades an empty buffer for all that waits. That is empty too only at the end. */
static GString *waiting_take(struct writer *writer, GString *empty)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&writer->lock);
    while (writer->waiting->len == 0 && !writer->ending)
        g_cond_wait(&writer->changed, &writer->lock);
    GString *taken = writer->waiting;
    writer->waiting = empty;
    if (taken->len >= FULL_BYTES)
        eventfd_write(writer->wake_fd, 1);
    return taken;
}

static void *writer_run(void *context)
{
    struct writer *writer = context;
    g_autoptr(GString) text = g_string_new(NULL);
    int failure = 0;
    while (!failure && (text = waiting_take(writer, g_string_truncate(text, 0)))->len > 0)
        failure = write_all(writer->fd, text->str, text->len);
    if (!failure)
        return NULL;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&writer->lock);
    writer->broken = true;
    writer->failure = failure;
    g_string_truncate(writer->waiting, 0);
    eventfd_write(writer->wake_fd, 1);
    return NULL;
}

struct writer *writer_new(int fd, int wake_fd)
{
    struct writer *writer = g_new(struct writer, 1);
    *writer = (struct writer){ .fd = fd, .wake_fd = wake_fd, .waiting = g_string_new(NULL) };
    g_mutex_init(&writer->lock);
    g_cond_init(&writer->changed);
    return writer;
}

void writer_drain(struct writer *writer)
{
    if (!writer->thread)
        return;
    g_mutex_lock(&writer->lock);
    writer->ending = true;
    g_cond_signal(&writer->changed);
    g_mutex_unlock(&writer->lock);
    g_thread_join(g_steal_pointer(&writer->thread));
    writer->ending = false;
}

void writer_free(struct writer *writer)
{
    writer_drain(writer);
    g_mutex_clear(&writer->lock);
    g_cond_clear(&writer->changed);
    g_string_free(writer->waiting, true);
    g_free(writer);
}

void writer_append(struct writer *writer, const void *data, size_t size)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&writer->lock);
    if (writer->broken || size == 0)
        return;
    text_append_bytes(writer->waiting, data, size);
    if (writer->thread)
        g_cond_signal(&writer->changed);
    else
        writer->thread = thread_start_signals_blocked("writer", writer_run, writer);
}

bool writer_is_full(struct writer *writer)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&writer->lock);
    return writer->waiting->len >= FULL_BYTES;
}

int writer_failure_take(struct writer *writer)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&writer->lock);
    int failure = writer->failure;
    writer->failure = 0;
    return failure;
}
