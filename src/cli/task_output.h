/*
 * Writes what tasks print, and the command's own lines among it, without ever blocking the caller.
 *
 * Threads do the writing, because the descriptors are shared with other processes and so must stay
 * blocking. Whatever goes to one file or terminal keeps its order.
 */
#pragma once

#include <glib.h>
#include <poll.h>
#include <stdbool.h>

#include "proto/tasks.pb-c.h"

struct task_output;
typedef struct task_output TaskOutput;

/*
 * Borrows the descriptors for the tasks' two streams. With `labelled_tasks`, the step's number of
 * tasks, each line starts with its rank. 0 means no labels.
 */
struct task_output *task_output_new(int output_fd, int error_fd, uint32_t labelled_tasks,
                                    GError **error);
/* Waits until all is written. Accepts NULL. */
void task_output_free(struct task_output *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TaskOutput, task_output_free)

/* These always take their text. The first is not to be called for long once it is full. */
void task_output_write(struct task_output *output, const Output *printed);
/* A whole line for the command's own standard error. Control characters in it are escaped. */
void task_output_say(struct task_output *output, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Whether those lines go to a terminal in raw mode, and so need a carriage return. */
void task_output_raw_set(struct task_output *output, bool raw);
bool task_output_is_full(struct task_output *output);

/* Before poll(). The entry is ready when there is room again, or a write has failed. */
void task_output_prepare(struct task_output *output, struct pollfd *entry);
/* After poll(). Returns the errno of a failed write, once. What follows it there is dropped. */
int task_output_advance(struct task_output *output, const struct pollfd *entry);
/* Waits until all is written, and then returns as task_output_advance() does. */
int task_output_finish(struct task_output *output);
