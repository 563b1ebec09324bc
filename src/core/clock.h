/*
 * The core's time, which must not follow its host's into error.
 *
 * Dates are those of the wall clock. Where that moves and the clock since boot does not, somebody
 * has set it and no time has passed. Every date that a length of time is counted from then moves by
 * the same step, so that no such length changes. Dates that people gave stay, and so does history.
 *
 * The store holds a reading of both clocks, so a step between two controllers is found in the same
 * way. On another host or after a reboot, the nodes' uptime says how long the gap was. Until the
 * first of them has registered, time goes on from the stored reading.
 */
#pragma once

#include "core/private.h"

/* clock.c */
struct clock_state *clock_state_new(struct instant now);
void clock_state_free(struct clock_state *clock_state);
/* The date without recent forward steps, which may be mistakes and be undone. */
int64_t clock_safe_date(const struct cluster *cluster);
/* The latest pause, or the gap since the last controller. Those close together count as one. */
struct absence {
    int64_t seconds_since_start;
    int64_t seconds_since_end; /* INT64_MAX if there has been none. */
};
struct absence clock_last_absence(const struct cluster *cluster);
/* For each Registration, before the node's record follows it, and for each heartbeat. */
void clock_node_register(struct cluster *cluster, struct node *node);
void clock_node_follow(struct cluster *cluster, struct node *node, const NodeLoad *load);
/* How long ago it happened. A report may have waited, unread, for a controller that was paused. */
uint32_t ending_seconds_ago(const struct cluster *cluster, const struct node *node,
                            const NodeAlloc *alloc, const Ending *ending);

/* clock_step.c. Each is called while cluster->now is as it was before the step. */
void dates_move(struct cluster *cluster, int64_t seconds);
void job_dates_move(struct cluster *cluster, struct job *job, int64_t seconds);

/* core/node/isolation.c: a controller that hears no node at all is more likely at fault than all of
 * them. */
/* The steady clock, which stands still for as long as that lasts. */
int64_t isolation_clock_adjust(struct cluster *cluster, int64_t steady_us);
void isolation_end(struct cluster *cluster); /* A node has been heard. */
