/* The agent's part in steps' streams: it admits commands and other agents. See docs/streams.md. */
#pragma once

#include "agent/net/uplink.h"
#include "agent/streams/connector.h"
#include "daemon/quota.h"

struct streams;

struct streams *streams_new(struct event_base *loop, struct uplink *uplink, struct quotas *quotas);
/*
 * `shepherds` is NULL on a host that only relays. `listen` is HOST:PORT, or HOST for a free port,
 * or NULL for every address at the port that the controller gives.
 */
bool streams_start(struct streams *streams, const char *run_dir, const char *listen,
                   const struct shepherds *shepherds, GError **error);

/* As in uplink_handler. */
void streams_registration_fill(const struct streams *streams, Registration *registration);
void streams_welcome_take(struct streams *streams, const Welcome *welcome);
void streams_route_take(struct streams *streams, const Route *route);
void streams_location_take(struct streams *streams, const Location *location);
void streams_uplink_lose(struct streams *streams);

void streams_attempt_notice(struct streams *streams, const AttemptId *id); /* It came, or ended. */
