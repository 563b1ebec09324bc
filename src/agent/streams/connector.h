/*
 * The hop to a shepherd. The agent sends it a ConnectRequest, and the shepherd connects back on a
 * new socket once the step has begun, so a job that nobody attaches to costs nothing.
 */
#pragma once

#include "agent/streams/hop.h"
#include "node/spool.h"
#include "proto/shepherd.pb-c.h"

enum connect_result { CONNECT_SENT, CONNECT_TOO_SOON, CONNECT_TOO_LATE };

/* How this node's shepherds are reached. */
struct shepherds {
    const struct spool *spool;
    enum connect_result (*connect_request)(const ConnectRequest *request);
};

struct connectors;

struct connectors *connectors_new(struct event_base *loop, const struct shepherds *shepherds,
                                  GError **error);
void connectors_wake(struct connectors *connectors,
                     const AttemptId *id); /* It has come, or ended. */

/* Send nothing on the hop before it has given `accepted`. It may give `trouble` or `over` first. */
struct hop *connector_open(struct connectors *connectors, const Attach *attach);
