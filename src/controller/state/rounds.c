#include "controller/state/rounds.h"

#include "base/fault.h"
#include "controller/state/clock.h"
#include "controller/state/diagnostics.h"
#include "controller/state/leadership.h"
#include "controller/state/stall.h"
#include "controller/state/store_marks.h"
#include "controller/support/workers.h"

static const struct timeval retry_pause = { .tv_usec = 500000 };
static const struct timeval longest_linger = { .tv_usec = 5000 };
static const struct timeval checkpoint_delay = { .tv_usec = 500000 };

struct callback {
    commit_callback_fn *run;
    void *data;
};

/* A batch of changes, and the callbacks to run once it is stored. */
struct commit {
    struct batch *batch;
    GArray *callbacks;
};

struct rounds {
    struct cluster *cluster;
    struct diagnostics *diagnostics;
    struct store *store; /* The writer's while a commit is in flight. */
    struct workers *writer;
    uint64_t last_job_id; /* As the latest batch has it. */

    struct event *round;
    struct event *alarm;
    int64_t wait_us; /* While a round closes: until the next, or -1. */
    bool round_is_open;
    bool is_halted;
    bool stopping;

    struct commit pending;
    bool is_awaited; /* Somebody waits for the pending commit, so it is sent without delay. */
    struct event *linger;
    struct event *checkpoint; /* NULL on PostgreSQL, which sees to that itself. */
    struct commit in_flight;  /* Its batch is NULL when there is none. */
    GArray *prompt_callbacks; /* These wait only for the end of the round. */

    GError *outage;
    struct event *retry;

    struct stall_watch *stall_watch;
    int64_t sent_us;           /* When the commit in flight was sent. */
    GArray *stalled_callbacks; /* Those of a commit that has stalled, or NULL if none has. */
    bool store_hangs;
};

static GArray *callbacks_new(void)
{
    return g_array_new(false, false, sizeof(struct callback));
}

/* A callback may defer another, which then goes into the emptied list. */
static void callbacks_run(GArray **list, bool lost)
{
    if ((*list)->len == 0)
        return;
    g_autoptr(GArray) callbacks = *list;
    *list = callbacks_new();
    for (guint i = 0; i < callbacks->len; i++) {
        const struct callback *callback = &g_array_index(callbacks, struct callback, i);
        callback->run(callback->data, lost);
    }
}

static void round_open(struct rounds *rounds)
{
    if (rounds->round_is_open)
        return;
    rounds->round_is_open = true;
    struct instant now = instant_now();
    cluster_time_set(rounds->cluster, now);
    diagnostics_day_check(rounds->diagnostics, now.wall_us / G_USEC_PER_SEC);
    /* This goes behind every event that is ready now. */
    event_active(rounds->round, 0, 0);
}

struct cluster *rounds_core(struct controller *controller)
{
    round_open(controller->rounds);
    return controller->rounds->cluster;
}

const struct config *rounds_config(const struct controller *controller)
{
    return cluster_config(controller->rounds->cluster);
}

struct batch *rounds_batch(struct controller *controller)
{
    round_open(controller->rounds);
    return controller->rounds->pending.batch;
}

void rounds_last_job_id_save(struct controller *controller, uint64_t id)
{
    controller->rounds->last_job_id = id;
    batch_identity_put(rounds_batch(controller), controller->epoch, id);
}

void rounds_wake_within(struct controller *controller, int64_t wait_us)
{
    struct rounds *rounds = controller->rounds;
    rounds->wait_us = rounds->wait_us < 0 ? wait_us : MIN(rounds->wait_us, wait_us);
}

const GError *rounds_outage(const struct controller *controller)
{
    return controller->rounds->outage;
}

bool rounds_writable_check(const struct controller *controller, GError **error)
{
    const GError *outage = rounds_outage(controller);
    return !outage || fault_set(error, FAULT__CODE__STORE,
                                "nothing was changed, because the controller cannot write to %s",
                                outage->message);
}

void rounds_halt(struct controller *controller)
{
    controller->rounds->is_halted = true;
}

bool rounds_store_hangs(const struct controller *controller)
{
    return controller->rounds->store_hangs;
}

void rounds_defer(struct controller *controller, enum commit_need need, commit_callback_fn *run,
                  void *data)
{
    struct rounds *rounds = controller->rounds;
    bool goes_ahead = need == NEEDS_NOTHING || (need == NEEDS_JOBS_STORED && rounds->outage);
    GArray *callbacks = goes_ahead ? rounds->prompt_callbacks : rounds->pending.callbacks;
    struct callback callback = { run, data };
    g_array_append_val(callbacks, callback);
    rounds->is_awaited |= !goes_ahead && need != NEEDS_COMMIT_EVENTUALLY;
    round_open(rounds);
}

static void outage_cause_set(struct rounds *rounds, const GError *cause)
{
    if (!rounds->outage || !g_str_equal(rounds->outage->message, cause->message))
        g_warning("cannot write to the store, so changes are refused and no job starts: %s",
                  cause->message);
    g_clear_error(&rounds->outage);
    rounds->outage = g_error_copy(cause);
}

/* Lets go of the core, and drops all that has not been sent to the store. */
static void unsent_drop(struct controller *controller)
{
    struct rounds *rounds = controller->rounds;
    controller->events->core_dropping(controller);
    callbacks_run(&rounds->in_flight.callbacks, true);
    callbacks_run(&rounds->pending.callbacks, true);
    batch_free(rounds->pending.batch);
    rounds->pending.batch = batch_new();
}

static void core_rebuild(struct controller *controller, struct store *store)
{
    struct rounds *rounds = controller->rounds;
    g_autoptr(GError) error = NULL;
    cluster_free(rounds->cluster);
    rounds->cluster = controller->events->core_restore(controller, store, instant_now(), &error);
    if (!rounds->cluster) {
        g_prefix_error(&error, "cannot read the store either: ");
        leadership_abandon(controller, error);
    }
    rounds->last_job_id = 0;
}

/* Rebuilds the core from the store, and prepares a trial commit to test that it can be written. */
static void trial_prepare(struct controller *controller)
{
    struct rounds *rounds = controller->rounds;
    unsent_drop(controller);
    batch_free(rounds->in_flight.batch);
    rounds->in_flight.batch = batch_new();
    core_rebuild(controller, rounds->store);
    batch_identity_put(rounds->in_flight.batch, controller->epoch, 0);
    batch_free_space_require(rounds->in_flight.batch);
    store_marks_commit_begin(controller->marks, 0, !rounds->is_halted);
    controller->events->core_rebuilt(controller);
}

static void commit_stall(struct controller *controller, const GError *cause, struct store *reader)
{
    struct rounds *rounds = controller->rounds;
    bool is_trial = rounds->outage && !rounds->stalled_callbacks;
    outage_cause_set(rounds, cause);
    if (is_trial) {
        rounds->store_hangs = !reader;
        return;
    }
    if (!rounds->stalled_callbacks) {
        rounds->stalled_callbacks = rounds->in_flight.callbacks;
        rounds->in_flight.callbacks = callbacks_new();
        controller->events->commit_stalled(controller, rounds->sent_us);
    }
    unsent_drop(controller);
    rounds->store_hangs = !reader || !store_snapshot_begin(reader, NULL);
    if (!rounds->store_hangs) {
        core_rebuild(controller, reader);
        store_snapshot_end(reader);
    }
    controller->events->core_rebuilt(controller);
}

/*
 * Its calls have been answered and its orders will be sent again. Its callbacks must still run,
 * since nothing would repeat a mail.
 */
static void stalled_commit_end(struct controller *controller, const GError *error)
{
    struct rounds *rounds = controller->rounds;
    g_message("the commit that waited has %s", error ? "failed" : "been stored");
    g_autoptr(GArray) callbacks = g_steal_pointer(&rounds->stalled_callbacks);
    callbacks_run(&callbacks, error);
    trial_prepare(controller);
    event_active(rounds->retry, EV_TIMEOUT, 0);
}

static bool commit_work(void *data, struct store *unused, GError **error)
{
    const struct controller *controller = data;
    const struct rounds *rounds = controller->rounds;
    if (!store_commit(rounds->store, rounds->in_flight.batch, error))
        return false;
    store_marks_commit_stored(controller->marks);
    return true;
}

static void commit_done(void *data, const GError *error)
{
    struct controller *controller = data;
    struct rounds *rounds = controller->rounds;
    leadership_check(controller);
    stall_watch_end(rounds->stall_watch);
    rounds->store_hangs = false;
    if (rounds->stalled_callbacks) {
        stalled_commit_end(controller, error);
        return;
    }
    if (error) {
        bool is_trial = rounds->outage;
        outage_cause_set(rounds, error);
        if (!is_trial)
            trial_prepare(controller);
        event_add(rounds->retry, &retry_pause);
        return;
    }
    store_marks_commit_end(controller->marks);
    if (rounds->outage || rounds->pending.callbacks->len || !batch_is_empty(rounds->pending.batch))
        round_open(rounds);
    if (rounds->outage)
        g_message("the store can be written again");
    g_clear_error(&rounds->outage);
    if (rounds->checkpoint && batch_has_changes(rounds->in_flight.batch))
        event_add(rounds->checkpoint, &checkpoint_delay);
    batch_free(g_steal_pointer(&rounds->in_flight.batch));
    callbacks_run(&rounds->in_flight.callbacks, false);
}

static void commit_send(evutil_socket_t unused, short what, void *context)
{
    struct controller *controller = context;
    struct rounds *rounds = controller->rounds;
    if (rounds->stopping)
        return;
    rounds->sent_us = g_get_monotonic_time();
    stall_watch_begin(rounds->stall_watch, rounds_config(controller));
    workers_run(rounds->writer, commit_work, commit_done, controller);
}

static void commit_send_if_due(struct controller *controller)
{
    struct rounds *rounds = controller->rounds;
    struct commit *pending = &rounds->pending;
    struct commit *in_flight = &rounds->in_flight;
    bool has_changes = !batch_is_empty(pending->batch);
    if (has_changes && !rounds->is_awaited && !evtimer_pending(rounds->linger, NULL))
        event_add(rounds->linger, &longest_linger);
    if (has_changes && (in_flight->batch || !rounds->is_awaited))
        return;
    rounds->is_awaited = false;
    event_del(rounds->linger);
    if (!has_changes && !in_flight->batch) {
        callbacks_run(&pending->callbacks, false);
        return;
    }

    g_array_append_vals(in_flight->callbacks, pending->callbacks->data, pending->callbacks->len);
    g_array_set_size(pending->callbacks, 0);
    if (has_changes) {
        in_flight->batch = pending->batch;
        pending->batch = batch_new();
        store_marks_commit_begin(controller->marks, rounds->last_job_id, !rounds->is_halted);
        commit_send(-1, 0, controller);
    }
}

static void checkpoint_request(evutil_socket_t unused, short what, void *controller)
{
    batch_checkpoint(rounds_batch(controller));
}

static void linger_end(evutil_socket_t unused, short what, void *context)
{
    struct rounds *rounds = context;
    rounds->is_awaited = true;
    round_open(rounds);
}

static void alarm_set(struct rounds *rounds, int64_t wait_us)
{
    if (wait_us < 0)
        event_del(rounds->alarm);
    else
        event_add(rounds->alarm,
                  &(struct timeval){ wait_us / G_USEC_PER_SEC, wait_us % G_USEC_PER_SEC });
}

static void alarm_fire(evutil_socket_t unused, short what, void *rounds)
{
    round_open(rounds);
}

static void round_close(evutil_socket_t unused, short what, void *context)
{
    struct controller *controller = context;
    struct rounds *rounds = controller->rounds;
    leadership_check(controller);
    bool is_paused = rounds->outage || rounds->is_halted;
    rounds->wait_us = is_paused ? -1 : cluster_advance(rounds->cluster);
    controller->events->round_ending(controller);
    alarm_set(rounds, rounds->wait_us);
    rounds->round_is_open = false;
    commit_send_if_due(controller);
    callbacks_run(&rounds->prompt_callbacks, false);
}

struct store *rounds_start(struct controller *controller, const char *location, GError **error)
{
    struct rounds *rounds = controller->rounds = g_new(struct rounds, 1);
    *rounds = (struct rounds){
        .diagnostics = controller->diagnostics,
        .round = event_new(controller->loop, -1, 0, round_close, controller),
        .alarm = evtimer_new(controller->loop, alarm_fire, rounds),
        .linger = evtimer_new(controller->loop, linger_end, rounds),
        .checkpoint = store_is_shared(location)
                          ? NULL
                          : evtimer_new(controller->loop, checkpoint_request, controller),
        .retry = evtimer_new(controller->loop, commit_send, controller),
        .pending = { batch_new(), callbacks_new() },
        .is_awaited = true,
        .in_flight = { NULL, callbacks_new() },
        .prompt_callbacks = callbacks_new(),
    };
    struct store_identity identity;
    rounds->writer = workers_new(controller->loop, 1, NULL, error);
    rounds->store = rounds->writer ? store_open_fenced(location, controller->epoch, error) : NULL;
    if (rounds->store)
        rounds->stall_watch =
            stall_watch_new(controller, location, rounds->store, commit_stall, error);
    if (!rounds->stall_watch || !store_identity_read(rounds->store, &identity, error))
        return NULL;
    controller->generation = identity.generation;
    controller->epoch = controller->epoch ?: identity.epoch + 1;
    rounds->cluster =
        controller->events->core_restore(controller, rounds->store, instant_now(), error);
    if (!rounds->cluster)
        return NULL;
    batch_identity_put(rounds_batch(controller), controller->epoch, identity.last_job_id);
    return rounds->store;
}

bool rounds_stop(struct controller *controller)
{
    linger_end(-1, 0, controller->rounds);
    event_base_loop(controller->loop, EVLOOP_ONCE | EVLOOP_NONBLOCK);
    controller->rounds->stopping = true;
    const struct rounds *rounds = controller->rounds;
    while (workers_load(rounds->writer) && !stall_watch_has_fired(rounds->stall_watch))
        event_base_loop(controller->loop, EVLOOP_ONCE);
    return !stall_watch_has_fired(rounds->stall_watch);
}
