/* The agent's port, and its links to other agents: one for each node, made when first needed. */
#pragma once

#include "agent/net/uplink.h"
#include "agent/streams/hop.h"

struct peers;

typedef void peers_opened(void *context, struct hop *hop,
                          const Attach *attach); /* Takes the hop. */
struct peers *peers_new(struct event_base *loop, struct uplink *uplink, peers_opened *opened,
                        void *context);

/* Replaces any earlier port. Port 0 means a free one. Returns the port, or 0. */
uint16_t peers_listen(struct peers *peers, const char *host, uint16_t port, GError **error);

/* A hop to the first of the nodes. Send nothing on it before it has given `accepted`. */
struct hop *peers_open(struct peers *peers, const Attach *attach);

void peers_location_take(struct peers *peers, const Location *location);
void peers_uplink_lose(struct peers *peers);
