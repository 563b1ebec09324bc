/* What agents must know to carry a step's stream. See docs/streams.md. */
#pragma once

#include "controller/controller.h"
#include "daemon/channel.h"

/* Where a node's agent can be reached, as far as its link shows. */
struct endpoint {
    const char *seen; /* The address that the link comes from. */
    char *announced;  /* These two are from its Registration. */
    uint32_t port;
};

/* Each answers on the channel at once. */
void route_answer(struct controller *controller, struct channel *asker, const RouteQuery *query);
/* `found` is NULL for a node whose agent has no link. */
void location_answer(struct controller *controller, struct channel *asker, const char *node,
                     const struct endpoint *found);
