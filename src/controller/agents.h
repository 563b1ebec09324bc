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
void agents_dismiss(struct agents *agents);
bool agents_are_returning(const struct agents *agents); /* For a moment after that. */

unsigned agents_node_count(const struct agents *agents);
/* What the node says it cannot confine. Borrowed. NULL unless the node is registered. */
char **agents_unenforced(const struct agents *agents, const char *node);
/* Tells those that watch this standby that it now leads. */
void agents_summon(const struct agents *agents);
/* Whether a node on another host has lately acknowledged anything. Prompts the next such proof. */
bool agents_sound(const struct agents *agents, unsigned lately_ms);

/* Asks each command's host whether it is only stopped, for those that the core is to give up. */
void agents_silent_commands_ask(const struct agents *agents, struct cluster *cluster);
