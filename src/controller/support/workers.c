#include "controller/support/workers.h"

#include <sys/eventfd.h>

#include "base/fault.h"
#include "daemon/fair_queue.h"

#define NO_USER UINT32_MAX

struct workers {
    GThreadPool *threads; /* Each push lets one take whichever task is next. */
    GMutex lock;          /* Over `waiting`. */
    struct fair_queue waiting;
    char *store_location;
    GAsyncQueue *idle_stores;
    GAsyncQueue *finished;
    int wake_fd;
    struct event *wake_event;
    unsigned load;
};

struct task {
    task_work *work;
    task_done *done;
    void *data;
    struct workers *workers;
    struct fair_queue_entry entry;
    GError *error;
};

static void task_run(void *unused, void *context)
{
    struct workers *workers = context;
    g_mutex_lock(&workers->lock);
    struct task *task = fair_queue_pop(&workers->waiting);
    g_mutex_unlock(&workers->lock);
    if (!task)
        return;
    if (workers->store_location) {
        struct store *store = g_async_queue_try_pop(workers->idle_stores)
                                  ?: store_open(workers->store_location, STORE_READ, &task->error);
        if (store) {
            task->work(task->data, store, &task->error);
            g_async_queue_push(workers->idle_stores, store);
        }
    } else {
        task->work(task->data, NULL, &task->error);
    }
    g_async_queue_push(workers->finished, task);
    eventfd_write(workers->wake_fd, 1);
}

static void tasks_collect(evutil_socket_t wake_fd, short what, void *context)
{
    struct workers *workers = context;
    eventfd_t wakeups;
    eventfd_read(wake_fd, &wakeups);
    for (struct task *task; (task = g_async_queue_try_pop(workers->finished));) {
        workers->load--;
        task->done(task->data, task->error);
        g_clear_error(&task->error);
        g_free(task);
    }
}

struct workers *workers_new(struct event_base *loop, int threads, const char *store_location,
                            GError **error)
{
    int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0) {
        fault_set_errno(error, "cannot make an eventfd");
        return NULL;
    }
    struct workers *workers = g_new(struct workers, 1);
    *workers = (struct workers){
        .threads = g_thread_pool_new(task_run, workers, threads, false, NULL),
        .store_location = g_strdup(store_location),
        .idle_stores = g_async_queue_new(),
        .finished = g_async_queue_new(),
        .wake_fd = wake_fd,
        .wake_event = event_new(loop, wake_fd, EV_READ | EV_PERSIST, tasks_collect, workers),
    };
    g_mutex_init(&workers->lock);
    event_add(workers->wake_event, NULL);
    return workers;
}

void workers_connect(struct workers *workers)
{
    for (int i = 0; i < g_thread_pool_get_max_threads(workers->threads); i++) {
        struct store *store = store_open(workers->store_location, STORE_READ, NULL);
        if (store)
            g_async_queue_push(workers->idle_stores, store);
    }
}

struct task *workers_run_for(struct workers *workers, uint32_t uid, task_work *work,
                             task_done *done, void *data)
{
    struct task *task = g_new(struct task, 1);
    *task = (struct task){ work, done, data, workers };
    workers->load++;
    g_mutex_lock(&workers->lock);
    fair_queue_push(&workers->waiting, uid, &task->entry, task);
    g_mutex_unlock(&workers->lock);
    g_autoptr(GError) error = NULL;
    if (!g_thread_pool_push(workers->threads, workers, &error))
        g_warning("a task waits for the next thread: %s", error->message);
    return task;
}

void workers_run(struct workers *workers, task_work *work, task_done *done, void *data)
{
    workers_run_for(workers, NO_USER, work, done, data);
}

bool task_cancel(struct task *task)
{
    struct workers *workers = task->workers;
    g_mutex_lock(&workers->lock);
    bool was_waiting = fair_queue_leave(&workers->waiting, &task->entry);
    g_mutex_unlock(&workers->lock);
    if (was_waiting) {
        workers->load--;
        g_free(task);
    }
    return was_waiting;
}

unsigned workers_load(const struct workers *workers)
{
    return workers->load;
}
