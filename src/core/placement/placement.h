/* Where and when a queued job can start, by backfill if not in turn, and why it cannot yet. */
#pragma once

#include "core/queue/queue.h"
#include "sched/opening.h"

enum { MAX_WAITING_ENTRIES = 1000 }; /* A pass leaves those behind to backfill, which has slices. */

/* A job that another might displace. */
struct preemptee {
    struct job *job;
    enum claim_parts parts; /* What it would give up. */
    /* Preempt-suspended jobs cost least, then ending ones, then by priority. */
    uint64_t cost;
};

/* backfill.c */
void backfill_reset(struct cluster *cluster); /* For new nodes. Every job must then be reviewed. */
void backfill_free(struct backfill *backfill);
/* These four keep the plan in step with what runs and what waits. */
void backfill_run_note(struct cluster *cluster, struct job *job);
void backfill_unkillable_count(struct cluster *cluster, size_t node, const NodeAlloc *alloc,
                               int sign);
void backfill_arrival_note(struct cluster *cluster, const struct job *job);
void backfill_alloc_release(struct cluster *cluster, const struct job *job, size_t alloc,
                            const struct node *node);
void backfill_want(struct cluster *cluster);
bool backfill_is_busy(const struct cluster *cluster);
void backfill_run(struct cluster *cluster, const struct bitmap *allowed); /* One slice. */
/* Before queue_explain(). Starts no job. */
void backfill_forecast_want(struct cluster *cluster);
/* Where and when a job would start if it joined the end of the queue. NULL for never. */
struct placement *backfill_forecast(struct cluster *cluster, const Job *job,
                                    const struct shape_part *shape_part, int64_t *start);
/* The earliest start of an entry's first job, if the jobs in `preemptee` were gone. */
struct opening backfill_opening_without(struct cluster *cluster, const struct queue_entry *entry,
                                        const GArray *preemptee);

/* entry.c */
/*
 * Whether only other jobs' use of the nodes keeps its jobs waiting. No other queue entry is
 * planned.
 */
bool queue_entry_is_runnable(const struct cluster *cluster, const struct queue_entry *entry);
/* Where a runnable queue entry's first job may start now, or NULL. Every start is decided here. */
struct placement *queue_entry_place(struct cluster *cluster, const struct queue_entry *entry,
                                    const struct bitmap *allowed, const struct plan_bounds *bounds);

/* reasons.c */
/* Fills in why a queued job waits. Returns whether a limit is why. */
bool queue_explain(struct cluster *cluster, const struct job *job, struct job_copy *listed);
/* Fills in the parts of a waiting job's Outlook that QueueQuery.explains asks for. */
void job_barrier_explain(struct cluster *cluster, const struct job *job, struct job_copy *listed);
