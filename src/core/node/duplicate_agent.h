/*
 * Duplicate agents: two that claim one node's name, as after a host is cloned. The second lists
 * none of the node's jobs, so accepting it would mark them all as lost.
 */
#pragma once

#include "core/cluster.h"

/* What is known of the link that the node already has. */
enum old_link { OLD_LINK_NONE, OLD_LINK_IN_DOUBT, OLD_LINK_ALIVE };

/* The name of the node that an agent claims, or NULL if there is none. Borrowed. */
const char *cluster_node_claimed(const struct cluster *cluster, const Registration *registration);

/*
 * Comes before cluster_node_register(), for an agent that calls from `address`. Fails with
 * UNREACHABLE while the old link is in doubt, and with DISABLED for a duplicate agent. Either may
 * try again.
 */
bool cluster_node_claim_check(struct cluster *cluster, const Registration *registration,
                              const char *address, enum old_link old_link, GError **error);
/* Comes after it, so that the agent can be told from a duplicate agent later. */
void cluster_node_claim_grant(struct cluster *cluster, const Registration *registration,
                              const char *address);

struct node;
const char *node_duplicate_agent_note(const struct cluster *cluster,
                                      const struct node *node); /* Or NULL. */
