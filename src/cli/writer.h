/* A thread that writes to one blocking descriptor, so that a slow reader holds up nothing else. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct writer;

/* Borrows both. `wake_fd` is an eventfd, raised when it stops being full and when a write fails. */
struct writer *writer_new(int fd, int wake_fd);
void writer_free(struct writer *writer); /* Waits until all is written. */

void writer_append(struct writer *writer, const void *data, size_t size);
void writer_drain(struct writer *writer);
bool writer_is_full(struct writer *writer);
int writer_failure_take(struct writer *writer); /* An errno, once. Nothing is written after it. */

/* Starts a thread that takes no signals: a closed pipe gives it EPIPE, a foreign terminal EIO. */
GThread *thread_start_signals_blocked(const char *name, GThreadFunc run, void *context);
/* Writes all of it, even where another process has made the descriptor non-blocking. 0 or errno. */
int write_all(int fd, const char *data, size_t size);
