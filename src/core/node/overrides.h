/* The weights and features that scontrol gives nodes in place of those in slurm.conf. */
#pragma once

#include "core/state/state.h"

/* Those in force. */
uint32_t node_weight(const struct cluster *cluster, const struct node *node);
const char *node_features(const struct cluster *cluster, const struct node *node);

void node_overrides_set(struct node *node, const NodeUpdate *update);
/* Ahead of a new configuration. Drops all of them, or those whose keys it changes. */
void node_overrides_drop(struct cluster *cluster, const struct config *config, bool drops_all);
