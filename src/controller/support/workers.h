/* Threads for whatever may block: the store, files and name look-ups. */
#pragma once

#include <event2/event.h>

#include "store/store.h"

struct task;
struct workers;

/* With a store's location, each task is lent a read connection to that store. */
struct workers *workers_new(struct event_base *loop, int threads, const char *store_location,
                            GError **error);

typedef bool task_work(void *data, struct store *store, GError **error);
typedef void task_done(void *data, const GError *error);

/* Runs `work` on a thread, in its turn, and then `done` on the loop. */
void workers_run(struct workers *workers, task_work *work, task_done *done, void *data);
/* The same for a user. Users take turns with each other, and with the controller's own tasks. */
struct task *workers_run_for(struct workers *workers, uint32_t uid, task_work *work,
                             task_done *done, void *data);
/* For a task that is not done. If it has not begun, frees it without calling either function. */
bool task_cancel(struct task *task);
unsigned workers_load(const struct workers *workers); /* Tasks that are not yet done. */

/* Opens the store for each thread now, and not at its first task, which reports any failure. */
void workers_connect(struct workers *workers);
