/*
 * Submissions become candidates as they leave the queue. A walk over the store, at the start and
 * then hourly, adds those whose week is over and those that a restart or an outage has left behind.
 * One slice is under way at a time, on a reader or in a commit.
 */
#include "controller/environment_purge.h"

#include <time.h>

#include "controller/state/rounds.h"
#include "controller/support/workers.h"
#include "store/environments.h"

enum { KEPT_SECONDS = 7 * 24 * 3600, WALK_SECONDS = 3600, MAX_UNWIPED_SECONDS = 60 };

static const struct timeval between_slices = { .tv_usec = 5000 };
static const struct timeval batch_delay = { .tv_usec = 250000 };
static const struct timeval wipe_pause = { .tv_sec = 1 };

/* There is one controller. */
static struct {
    struct controller *controller;
    struct event *step;
    struct event *walk_timer;
    struct event *wipe_timer;
    bool is_idle; /* No slice is under way, and a new candidate must set the timer. */

    GArray *departures; /* These three hold the uint64_t ids of submissions. */
    GArray *candidates;
    GArray *slice; /* The reader's while it works, as are the next two. */
    struct environment_walk walk;
    GArray *erasures;
    guint erased; /* How many of those have been handed to the writer. */

    bool is_walking;
    int64_t wipe_deadline_us; /* 0 unless the database's log may hold what was erased. */
} sweeper;

static void step_wake(void)
{
    if (sweeper.is_idle)
        event_add(sweeper.step, &batch_delay);
    sweeper.is_idle = false;
}

void environments_job_left(uint64_t submission)
{
    g_array_append_val(sweeper.departures, submission);
    step_wake();
}

static void log_wipe(evutil_socket_t unused, short what, void *nothing)
{
    sweeper.wipe_deadline_us = 0;
    batch_log_wipe(rounds_batch(sweeper.controller));
}

/* Wiping slows the commits that follow it, so it waits for a quiet moment, but not for ever. */
static void wipe_plan(void)
{
    int64_t now = g_get_monotonic_time();
    if (!sweeper.wipe_deadline_us)
        sweeper.wipe_deadline_us = now + MAX_UNWIPED_SECONDS * G_TIME_SPAN_SECOND;
    if (now < sweeper.wipe_deadline_us)
        event_add(sweeper.wipe_timer, &wipe_pause);
}

static void erasures_clear(void)
{
    g_array_set_size(sweeper.erasures, 0);
    sweeper.erased = 0;
}

static void batch_stored(void *unused, bool lost)
{
    /*
     * After a failed commit, drop the rest: it could mark a submission as erased while its jobs are
     * not.
     */
    if (lost || sweeper.erased == sweeper.erasures->len)
        erasures_clear();
    event_add(sweeper.step, &between_slices);
}

static void erasures_write(void)
{
    struct batch *batch = rounds_batch(sweeper.controller);
    guint end = MIN(sweeper.erased + ENVIRONMENT_SLICE, sweeper.erasures->len);
    for (; sweeper.erased < end; sweeper.erased++)
        batch_erasure_put(batch, &g_array_index(sweeper.erasures, struct erasure, sweeper.erased));
    wipe_plan();
    rounds_defer(sweeper.controller, NEEDS_COMMIT_EVENTUALLY, batch_stored, NULL);
}

static bool erasures_find(void *unused, struct store *store, GError **error)
{
    for (guint i = 0; i < sweeper.slice->len; i++)
        if (!store_erasures_find(store, g_array_index(sweeper.slice, uint64_t, i),
                                 time(NULL) - KEPT_SECONDS, sweeper.erasures, error))
            return false;
    return true;
}

static void reading_end(void *unused, const GError *error)
{
    if (error)
        g_warning("cannot look for environments to drop: %s", error->message);
    g_array_set_size(sweeper.slice, 0);
    event_add(sweeper.step, sweeper.erasures->len ? &(struct timeval){ 0 } : &between_slices);
}

/* A job that is in the queue can be requeued, and then needs its environment. */
static void candidates_check(void)
{
    const struct cluster *cluster = rounds_core(sweeper.controller);
    guint left = sweeper.candidates->len - MIN(sweeper.candidates->len, ENVIRONMENT_SLICE);
    for (guint i = left; i < sweeper.candidates->len; i++) {
        uint64_t id = g_array_index(sweeper.candidates, uint64_t, i);
        if (!cluster_job_is_queued(cluster, id))
            g_array_append_val(sweeper.slice, id);
    }
    g_array_set_size(sweeper.candidates, left);
    workers_run(sweeper.controller->readers, erasures_find, reading_end, NULL);
}

static void departures_take(void)
{
    g_array_append_vals(sweeper.candidates, sweeper.departures->data, sweeper.departures->len);
    g_array_set_size(sweeper.departures, 0);
}

static bool walk_read(void *unused, struct store *store, GError **error)
{
    return store_environments_walk(store, &sweeper.walk, sweeper.slice, error);
}

static void walk_take(void *unused, const GError *error)
{
    sweeper.is_walking = sweeper.slice->len == ENVIRONMENT_SLICE;
    if (!sweeper.is_walking)
        sweeper.walk = (struct environment_walk){ 0 };
    g_array_append_vals(sweeper.candidates, sweeper.slice->data, sweeper.slice->len);
    departures_take();
    reading_end(NULL, error);
}

/* The next walk finds it all again. */
static void work_drop(void)
{
    g_array_set_size(sweeper.departures, 0);
    g_array_set_size(sweeper.candidates, 0);
    erasures_clear();
    sweeper.is_walking = false;
    sweeper.walk = (struct environment_walk){ 0 };
}

static void sweeper_idle(void)
{
    departures_take();
    sweeper.is_idle = true;
    if (sweeper.candidates->len)
        step_wake();
}

static void step_take(evutil_socket_t unused, short what, void *nothing)
{
    if (rounds_outage(sweeper.controller) ||
        rounds_config(sweeper.controller)->keeps_environments) {
        work_drop();
        sweeper.is_idle = true;
    } else if (sweeper.erasures->len) {
        erasures_write();
    } else if (sweeper.candidates->len) {
        candidates_check();
    } else if (sweeper.is_walking) {
        workers_run(sweeper.controller->readers, walk_read, walk_take, NULL);
    } else {
        sweeper_idle();
    }
}

static void walk_begin(evutil_socket_t unused, short what, void *nothing)
{
    sweeper.is_walking = true;
    step_wake();
}

void environments_start(struct controller *controller)
{
    sweeper.controller = controller;
    sweeper.step = evtimer_new(controller->loop, step_take, NULL);
    sweeper.walk_timer = event_new(controller->loop, -1, EV_PERSIST, walk_begin, NULL);
    sweeper.wipe_timer = evtimer_new(controller->loop, log_wipe, NULL);
    sweeper.departures = g_array_new(false, false, sizeof(uint64_t));
    sweeper.candidates = g_array_new(false, false, sizeof(uint64_t));
    sweeper.slice = g_array_new(false, false, sizeof(uint64_t));
    sweeper.erasures = erasures_new();
    sweeper.is_idle = true;
    event_add(sweeper.walk_timer, &(struct timeval){ .tv_sec = WALK_SECONDS });
    walk_begin(-1, 0, NULL);
}
