/* The links from agents: their registration, what they report, and the calls that they relay. */
#pragma once

#include "controller/controller.h"

struct agents *agents_new(struct controller *controller, const char *host, uint16_t port,
                          const char *key_path, GError **error);

/* Copies the order, and sends it once the round is stored. Does not call the core. */
void agents_order(struct agents *agents, const char *node, const Order *order, uint64_t payload_id);

/* Gives every agent its new settings, and hangs up on those whose node is gone. */
void agents_reconfigure(struct agents *agents);
/* Makes every node register again, for a core that has been rebuilt. */
void agents_disconnect(struct agents *agents);
bool agents_are_reconnecting(const struct agents *agents); /* For up to 1 s after that. */

unsigned agents_node_count(const struct agents *agents);
/* What the node says it cannot confine. Borrowed. NULL unless the node is registered. */
char **agents_unenforced(const struct agents *agents, const char *node);
/* Tells the agents that watch this standby that it is now the leader. */
void agents_lead_announce(const struct agents *agents);
/*
 * Whether a node on another host has acknowledged any data in that time. Also sends a heartbeat,
 * for the next probe to check.
 */
bool agents_probe(const struct agents *agents, unsigned within_ms);

/* For an srun or salloc that is timing out, asks its host whether it is only stopped. */
void agents_command_probe(const struct agents *agents, struct cluster *cluster, const char *relay,
                          const SilentCommand *command);
