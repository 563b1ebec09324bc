/*
 * Detects a store that has lost acknowledged commits, as after a missing mount, a damaged log or an
 * old copy. See StoreMark and StoreLoss in agent.proto.
 */
#pragma once

#include "core/cluster.h"

/*
 * Each compares the store's own mark with one seen elsewhere, by `witness`. If that proves a loss,
 * it adds the evidence to `loss`, which is on the heap, and returns true.
 */
bool loss_find_in_mark(const StoreMark *own, const StoreMark *seen, const char *witness,
                       StoreLoss *loss);
/* `began_blank` means that the store had no job when this controller opened it. */
bool loss_find_in_node(const struct cluster *cluster, const StoreMark *own, bool began_blank,
                       const Registration *registration, StoreLoss *loss);

/* The node's name, if the store last knew it in the agent's present incarnation. Otherwise NULL. */
const char *cluster_node_resumed(const struct cluster *cluster, const Registration *registration);

/*
 * For a store that nothing has vouched for. Any one node may be the only witness of a loss, so no
 * job starts until every node that the store has as up has registered, or this long has passed.
 */
void cluster_roll_call_begin(struct cluster *cluster, int64_t longest_us);
bool cluster_roll_call_check(struct cluster *cluster); /* Whether it still goes on. */

/* For going on after a loss. Gives no id up to this one, and holds the jobs that have run. */
void cluster_loss_accept(struct cluster *cluster, const StoreLoss *loss, uint64_t last_job_id);
