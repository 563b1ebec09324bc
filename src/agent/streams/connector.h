/*
 * The hop to a shepherd. The agent sends it a ConnectRequest, and the shepherd connects back on a
 * new socket once the step has begun, so a job that nobody attaches to costs nothing.
 */
#pragma once

#include "agent/streams/hop.h"
#include "agent/worker.h"

struct connectors;

struct connectors *connectors_new(struct event_base *loop, struct worker *worker, GError **error);
void connectors_wake(struct connectors *connectors,
                     const AttemptId *id); /* It has come, or ended. */

/* Send nothing on the hop before it has given `accepted`. It may give `trouble` or `over` first. */
struct hop *connector_open(struct connectors *connectors, const Attach *attach);
