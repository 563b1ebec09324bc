/*
 * Orphans are attempts that a node runs though the store has lost their start. An administrator who
 * goes on after that loss lets them run. Nobody knows what they hold, so they close the node as
 * stale attempts do. They are found when the node first registers in the store's new era.
 */
#pragma once

#include "core/state/state.h"

bool attempt_start_is_lost(const struct job *job, const AttemptId *id);
bool node_is_new_to_era(const struct cluster *cluster, const struct node *node);
bool node_may_have_orphan(const struct cluster *cluster, const struct node *node,
                          const AttemptId *id);

/*
 * For a running attempt that holds no allocation of the node. False if it is to be ended instead.
 */
bool orphan_keep(struct cluster *cluster, struct node *node, const AttemptId *id);
void orphans_prune(struct cluster *cluster,
                   struct node *node); /* Those that are no longer stale. */
void orphans_end(struct cluster *cluster, struct node *node);
void orphans_note(const struct node *node, GPtrArray *notes);
