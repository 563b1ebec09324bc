/* The shepherd's one poll loop. Times are as from g_get_monotonic_time(). */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

#define NEVER INT64_MAX

/* One thing that is waited for. Its owner sets the first two fields, and zeroes the rest. */
struct watch {
    void (*wake)(void *context);
    void *context;
    int wait_status;      /* After watch_child() has woken it. */
    struct rusage *usage; /* If the owner sets this, it is filled in then too. */

    GList link;
    GQueue *queue;
    int fd;
    short events;
    pid_t child;
    int64_t deadline;
};

/*
 * Each wakes the watch once, and replaces what it was waiting for. Several watches may share a
 * descriptor. Cancel a watch before closing its descriptor or freeing it; its own wake may do both.
 */
void watch_until(struct watch *watch, int64_t deadline);
void watch_input(struct watch *watch, int fd, int64_t deadline);  /* Whichever is first. */
void watch_output(struct watch *watch, int fd, int64_t deadline); /* Writable, or broken. */
void watch_child(struct watch *watch, pid_t child);               /* When it has been reaped. */
void watch_soon(struct watch *watch); /* After the watches that are already due, without a poll. */
void watch_cancel(struct watch *watch);
bool watch_is_set(const struct watch *watch);
bool watch_child_lives(const struct watch *watch); /* Not yet reaped, so its pid is valid. */

static inline int64_t seconds_from_now(int64_t seconds)
{
    return g_get_monotonic_time() + seconds * G_USEC_PER_SEC;
}

/* Once, in the fork server: blocks SIGCHLD and opens the descriptor that shepherds hear it on. */
bool loop_prepare(GError **error);
/* Reaps every child, watched or not. Returns when no watch is set. */
void loop_run(void);
bool loop_child_is_watched(pid_t child);
void loop_children_reap(void); /* Without waiting for the loop's next turn. */
