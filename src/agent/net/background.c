#include "agent/net/background.h"

#include <sys/eventfd.h>

#include "base/fault.h"
#include "base/fd.h"

struct background_task {
    background_step *work;
    background_step *done;
    void *context;
    GThread *thread;
    int finished;
};

static void *background_task_work(void *context)
{
    struct background_task *background_task = context;
    background_task->work(background_task->context);
    eventfd_write(background_task->finished, 1);
    return NULL;
}

static void background_task_finish(evutil_socket_t finished, short what, void *context)
{
    g_autofree struct background_task *background_task = context;
    g_thread_join(background_task->thread);
    close(finished);
    background_task->done(background_task->context);
}

bool background_run(struct event_base *loop, background_step *work, background_step *done,
                    void *context, GError **error)
{
    AUTO_FD int finished = eventfd(0, EFD_CLOEXEC);
    if (finished < 0)
        return fault_set_errno(error, "cannot make an eventfd");
    g_autofree struct background_task *background_task = g_new(struct background_task, 1);
    *background_task = (struct background_task){ work, done, context, .finished = finished };
    background_task->thread =
        g_thread_try_new("look-up", background_task_work, background_task, error);
    if (!background_task->thread)
        return false;
    event_base_once(loop, fd_take(&finished), EV_READ, background_task_finish,
                    g_steal_pointer(&background_task), NULL);
    return true;
}
