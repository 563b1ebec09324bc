/*
 * One agent's part of an attachment's fan-out tree. It forwards frames between the upstream hop, to
 * the command, and the branches, to nodes. It retries each node until that node is done or the
 * command gives it up.
 */
#pragma once

#include "agent/streams/connector.h"
#include "agent/streams/peers.h"

/* What all of an agent's trees share. */
struct tree_context {
    struct event_base *loop;
    struct peers *peers;
    struct connectors *connectors; /* NULL on a host that only relays. */
    char *node;                    /* The same, and until the controller has named it. */
};

/* Takes the hop, and lasts until that breaks. The Attach names at least one node. */
void tree_start(const struct tree_context *tree_context, struct hop *upstream,
                const Attach *attach);
