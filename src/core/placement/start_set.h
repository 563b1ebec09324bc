/*
 * Jobs that start together or not at all. Each is placed as if those before it had started, and
 * then the set is committed or abandoned. Every start goes through a set, so far always of one job.
 * Heterogeneous jobs will be the first to need larger ones.
 *
 * A set holds nothing in the cluster between calls, so abandoning it leaves no trace. It points
 * into the queue, so nothing else may change the cluster while it has jobs.
 */
#pragma once

#include "core/placement/placement.h"

struct start {
    const struct queue_entry *entry;
    struct job *job;
    struct shape_part *shape_part;
    struct placement *placement;
    uint32_t minutes; /* Its lowered time limit, or 0. */
};

/* Begins as `{ cluster }`. Once it has a job, it must be committed or abandoned. */
struct start_set {
    struct cluster *cluster;
    size_t count;
    struct start first; /* Apart, so that a set of one allocates nothing. */
    struct start *rest;
};

/*
 * Places a runnable entry's first job as queue_entry_place() does, and adds it, with its limit
 * lowered to `minutes` unless that is 0. False if it does not fit beside the others, which stay.
 * A set takes at most one job of a group.
 */
bool start_set_add(struct start_set *set, const struct queue_entry *entry,
                   const struct bitmap *allowed, const struct plan_bounds *bounds,
                   uint32_t minutes);
/* Starts every job, empties the set and returns the first job. May free their queue entries. */
struct job *start_set_commit(struct start_set *set);
void start_set_abandon(struct start_set *set); /* Empties it. */

/* Commits a set of one, for a caller that has chosen among placements. Takes the placement. */
struct job *queue_entry_start(struct cluster *cluster, const struct queue_entry *entry,
                              struct placement *placement, uint32_t minutes);
