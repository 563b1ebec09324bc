#include "process/loop.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fault.h"

/* A watch that is set is in one of these. */
static GQueue polled, timers, children, due;
static int child_signals = -1;

bool watch_is_set(const struct watch *watch)
{
    return watch->queue != NULL;
}

bool watch_child_lives(const struct watch *watch)
{
    return watch->queue == &children;
}

void watch_cancel(struct watch *watch)
{
    if (watch->queue)
        g_queue_unlink(g_steal_pointer(&watch->queue), &watch->link);
}

static void watch_move(struct watch *watch, GQueue *queue)
{
    watch_cancel(watch);
    watch->link.data = watch;
    watch->queue = queue;
    g_queue_push_tail_link(queue, &watch->link);
}

static void watch_descriptor(struct watch *watch, int fd, short events, int64_t deadline)
{
    watch->fd = fd;
    watch->events = events;
    watch->deadline = deadline;
    watch_move(watch, fd < 0 ? &timers : &polled);
}

void watch_input(struct watch *watch, int fd, int64_t deadline)
{
    watch_descriptor(watch, fd, POLLIN, deadline);
}

void watch_output(struct watch *watch, int fd, int64_t deadline)
{
    watch_descriptor(watch, fd, POLLOUT, deadline);
}

void watch_until(struct watch *watch, int64_t deadline)
{
    watch_descriptor(watch, -1, 0, deadline);
}

void watch_child(struct watch *watch, pid_t child)
{
    watch->child = child;
    watch_move(watch, &children);
}

void watch_soon(struct watch *watch)
{
    watch_move(watch, &due);
}

bool loop_prepare(GError **error)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    child_signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    return child_signals >= 0 || fault_set_errno(error, "cannot make a signalfd");
}

static struct watch *child_watch_find(pid_t child)
{
    for (const GList *link = children.head; link; link = link->next)
        if (((const struct watch *)link->data)->child == child)
            return link->data;
    return NULL;
}

bool loop_child_is_watched(pid_t child)
{
    return child_watch_find(child) != NULL;
}

void loop_children_reap(void)
{
    int status;
    struct rusage usage;
    for (pid_t child; (child = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0;) {
        struct watch *watch = child_watch_find(child);
        if (!watch)
            continue;
        watch->wait_status = status;
        if (watch->usage)
            *watch->usage = usage;
        watch_soon(watch);
    }
}

static int64_t deadline_earliest(const GQueue *queue)
{
    int64_t deadline = NEVER;
    for (const GList *link = queue->head; link; link = link->next)
        deadline = MIN(deadline, ((const struct watch *)link->data)->deadline);
    return deadline;
}

/* `polls` is NULL, or has an entry for each watch in the queue. */
static void due_collect(const GQueue *queue, const struct pollfd *polls, int64_t now)
{
    size_t i = 0;
    for (const GList *link = queue->head; link; i++) {
        struct watch *watch = link->data;
        link = link->next;
        if ((polls && polls[i].revents) || watch->deadline <= now)
            watch_soon(watch);
    }
}

static void events_await(void)
{
    size_t count = 0;
    g_autofree struct pollfd *polls = g_new(struct pollfd, polled.length + 1);
    for (const GList *link = polled.head; link; link = link->next) {
        const struct watch *watch = link->data;
        polls[count++] = (struct pollfd){ .fd = watch->fd, .events = watch->events };
    }
    polls[count] = (struct pollfd){ .fd = child_signals, .events = POLLIN };

    int64_t deadline = MIN(deadline_earliest(&polled), deadline_earliest(&timers));
    int64_t left = MAX(deadline - g_get_monotonic_time(), 0);
    struct timespec timeout = { left / G_USEC_PER_SEC, left % G_USEC_PER_SEC * 1000 };
    ppoll(polls, count + 1, deadline == NEVER ? NULL : &timeout, NULL);

    int64_t now = g_get_monotonic_time();
    due_collect(&polled, polls, now);
    due_collect(&timers, NULL, now);
    struct signalfd_siginfo unused;
    if (polls[count].revents && read(child_signals, &unused, sizeof(unused)) > 0)
        loop_children_reap();
}

void loop_run(void)
{
    while (due.head || polled.head || timers.head || children.head) {
        if (!due.head) {
            events_await();
            continue;
        }
        struct watch *watch = due.head->data;
        watch_cancel(watch);
        watch->wake(watch->context);
    }
}
