/* Carries the calls of this host's commands to the controller, with the identity of each caller. */
#pragma once

#include "agent/net/uplink.h"
#include "daemon/quota.h"

struct relay;

struct relay *relay_new(struct event_base *loop, const char *run_dir, struct uplink *uplink,
                        struct quotas *quotas, GError **error);
void relay_reply_deliver(struct relay *relay, const RelayedReply *reply);
/* Hangs up on each command whose call was in flight, which tells it that the outcome is unknown. */
void relay_calls_abandon(struct relay *relay);
