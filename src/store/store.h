/*
 * Live jobs and history, in one database. These calls block, and each connection belongs to one
 * thread at a time. There is one connection that writes, and any number that read.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "core/cluster.h"
#include "proto/message.h"

#define STORE_FILE "drover.db"
#define MOVED_STORE_FILE "drover.db.moved" /* What `drover move-store` leaves. */
#define STORE_LOCK_FILE "store.pid"

struct store;
typedef struct store Store;

/*
 * A location is a directory for SQLite's files, or a PostgreSQL URL. Opening to write creates the
 * store if there is none, or upgrades its schema, and must come before opening to read.
 */
enum store_access { STORE_WRITE, STORE_READ };
struct store *store_open(const char *location, enum store_access access, GError **error);
/* To write, for as long as the lease has this epoch: see lease.h. 0 means no lease. */
struct store *store_open_fenced(const char *location, uint64_t epoch, GError **error);
bool store_is_shared(const char *location); /* Whether it is a URL. */
void store_close(struct store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_close)

struct store_identity {
    uint64_t generation;
    uint64_t epoch;
    uint64_t last_job_id;
    int64_t copied; /* When a backup was made. */
};
bool store_identity_read(struct store *store, struct store_identity *identity, GError **error);

bool store_commits_read(struct store *store, uint64_t *commits, GError **error);
/* For a StoreMark. An era is a time, but always after the last. */
uint64_t store_generation_make(void);
uint64_t store_era_next(uint64_t last);

/*
 * Uptime is the seconds for which controllers have run on this store. Tokens and ended steps, which
 * a retry must find again, are dated by it, since no change of the wall clock moves it. This reads
 * the latest that is stored.
 */
bool store_uptime_read(struct store *store, int64_t *uptime, GError **error);

struct submission {
    uint64_t id; /* The job's, or the array's. */
    uint32_t uid;
    int64_t uptime;
    ProtobufCBinaryData token;
};

/* Changes that are stored together or not at all. Each call copies what it needs. */
struct batch;
typedef struct batch Batch;
struct batch *batch_new(void);
void batch_free(struct batch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batch, batch_free)
bool batch_is_empty(const struct batch *batch);
bool batch_has_changes(const struct batch *batch); /* Not just a checkpoint or the like. */

void batch_identity_put(struct batch *batch, uint64_t epoch, uint64_t last_job_id);
void batch_generation_put(struct batch *batch, uint64_t generation);
void batch_submission_put(struct batch *batch, const struct submission *submission,
                          const Payload *payload);
/* Notes that a job was submitted with this name and uid, so that history finds it by name. */
void batch_user_uid_put(struct batch *batch, const char *name, uint32_t uid);
void batch_job_put(struct batch *batch, const struct job_record *record);
void batch_step_put(struct batch *batch, const Step *step, int64_t uptime);
void batch_node_put(struct batch *batch, const NodeRecord *record);
void batch_entity_put(struct batch *batch, const Entity *entity);
void batch_reservations_put(struct batch *batch, const Reservations *reservations);
void batch_usage_put(struct batch *batch, const UsageRecord *record, bool exists);
void batch_timeline_put(struct batch *batch, const TimelineEntry *entry);
/* First moves all earlier commits out of SQLite's log, where damage would silently undo them. */
void batch_checkpoint(struct batch *batch);
/* Makes the commit fail unless the disk has free space for many more commits. */
void batch_free_space_require(struct batch *batch);

/* Durable when it succeeds. After a failure, the batch may be given more and be tried again. */
bool store_commit(struct store *store, const struct batch *batch, GError **error);

/* A count that rises while a commit moves. Any thread may ask. */
uint64_t store_progress(const struct store *store);
/* Whether another connection's commit is waiting for a synchronous replica. */
bool store_replica_wait_find(struct store *store, bool *is_waiting, GError **error);

/* Between these two, a connection that reads sees the store as it was at one moment. */
bool store_snapshot_begin(struct store *store, GError **error);
void store_snapshot_end(struct store *store);

/* What is read back. Each argument of a visitor is borrowed for the call. */
struct store_visitor {
    void (*node)(void *context, const NodeRecord *record);
    void (*job)(void *context, const struct job_record *record);
    void (*step)(void *context, const Step *step);
    void (*entity)(void *context, const Entity *entity);
    void (*reservations)(void *context, const Reservations *reservations);
    void (*usage)(void *context, const UsageRecord *record);
    void (*submission)(void *context, const struct submission *submission);
    void *context;
};
bool store_entities_read(struct store *store, const struct store_visitor *visitor, GError **error);
bool store_reservations_read(struct store *store, const struct store_visitor *visitor,
                             GError **error);
bool store_usage_read(struct store *store, const struct store_visitor *visitor, GError **error);
bool store_nodes_read(struct store *store, const struct store_visitor *visitor, GError **error);
/* In order of id, the latest attempt of each job that is open or that ended at `since` or later. */
bool store_jobs_read(struct store *store, int64_t since, const struct store_visitor *visitor,
                     GError **error);
/* Each step that runs, or that ended at the uptime `since` or later. */
bool store_steps_read(struct store *store, int64_t since, const struct store_visitor *visitor,
                      GError **error);
/* Each submission made at the uptime `since` or later, the newest first. */
bool store_submissions_read(struct store *store, int64_t since, const struct store_visitor *visitor,
                            GError **error);

/* Appends a struct stored_outcome for each ended job of this id or array. Text is in `arena`. */
bool store_outcomes_read(struct store *store, uint64_t id, GArray *outcomes, struct arena *arena,
                         GError **error);

/* What a job, or any task of an array, runs. Fails with INVALID_JOB. Caller frees. */
Payload *store_payload_read(struct store *store, uint64_t job_id, uint32_t *owner, GError **error);
