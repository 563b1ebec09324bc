/*
 * Runs the core in rounds. A round applies the input that is ready, schedules, and collects the
 * changes. No reply or order leaves before they are stored.
 *
 * One commit is in flight at a time, and changes made meanwhile form the next. Changes that nobody
 * waits for linger for a moment, so that they can join another commit.
 *
 * When a commit fails, as on a full disk, the core is ahead of the store. It is then rebuilt from
 * the store, as at a restart: agents reconnect and reconcile, and unanswered calls are retried.
 * Until a trial commit succeeds, requests for changes are refused and no job starts, while queries
 * are answered and agents' reports are kept for later.
 *
 * A commit that stalls is treated the same way, but may yet succeed. So its calls are told that
 * their result is unknown, and the core is rebuilt a second time when it ends.
 */
#pragma once

#include "controller/controller.h"
#include "store/store.h"

/* Restores the core. Lends the store for reading until control returns to the loop. */
struct store *rounds_start(struct controller *controller, const char *location, GError **error);
/* Lets the commit in flight finish, and its replies and orders leave. False if it has stalled. */
bool rounds_stop(struct controller *controller);
/* For a store that has lost commits: pauses the core, and keeps the mark files as evidence. */
void rounds_halt(struct controller *controller);

/* The core, with its time set and a round to follow. Valid until control returns to the loop. */
struct cluster *rounds_core(struct controller *controller);
const struct config *rounds_config(const struct controller *controller);
struct batch *rounds_batch(struct controller *controller); /* This round's. */

/* These two are for the effects of the round that is ending. */
void rounds_last_job_id_save(struct controller *controller, uint64_t id);
void rounds_wake_within(struct controller *controller, int64_t wait_us);

/* Why the store cannot be written, or NULL. */
const GError *rounds_outage(const struct controller *controller);
bool rounds_writable_check(const struct controller *controller, GError **error);

/* Whether reading it would hang too. The core may then be ahead of it. */
bool rounds_store_hangs(const struct controller *controller);

/* `lost` means that the round was undone. */
typedef void commit_callback_fn(void *data, bool lost);

enum commit_need {
    NEEDS_COMMIT,
    NEEDS_COMMIT_EVENTUALLY, /* Nobody waits for it, so the commit may linger. */
    /* For replies that show jobs. In an outage they go at once, since every job is in the store. */
    NEEDS_JOBS_STORED,
    NEEDS_NOTHING, /* For replies that were read from the store, or that a node can repeat. */
};
/* Calls back once this round and all before it are stored. Equal needs keep order. */
void rounds_defer(struct controller *controller, enum commit_need need, commit_callback_fn *run,
                  void *data);
