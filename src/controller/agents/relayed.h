/* The calls that one agent relays for its host's commands, by the agent's ids for them. */
#pragma once

#include "controller/controller.h"
#include "daemon/channel.h"

GHashTable *relayed_calls_new(void); /* Releasing it cuts off the calls that are left. */
/* Replies go on the channel, which must outlive the calls. */
bool relayed_begin(GHashTable *calls, struct controller *controller, struct channel *channel,
                   const char *relay, const RelayedRequest *request, GError **error);
void relayed_drained(GHashTable *calls, uint64_t name);
void relayed_hang_up(GHashTable *calls, uint64_t name);
