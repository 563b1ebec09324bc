/*
 * Connections that a step's tasks make on their nodes, and that srun carries on to their real
 * destination. The same code is at both ends. Each connection has its own credit, so a slow one
 * stalls no other and little is ever held. Nothing here blocks.
 */
#pragma once

#include <glib.h>

#include "proto/tasks.pb-c.h"

struct tunnels;

enum { TUNNEL_REFUSED = -1, TUNNEL_NEEDS_MORE = -2 };

struct tunnels_handler {
    void (*send)(void *context, const TunnelMessage *news);
    /*
     * Only at srun's end. Gives a socket to the destination, or one of the two values above. It is
     * shown all that the task has sent so far, and may rewrite it.
     */
    int (*connect)(void *context, GByteArray *greeting);
};

struct tunnels *tunnels_new(const struct tunnels_handler *handler, void *context, GError **error);
void tunnels_free(struct tunnels *tunnels); /* Accepts NULL. */

int tunnels_fd(const struct tunnels *tunnels); /* Readable when they should be served. */
void tunnels_serve(struct tunnels *tunnels);

void tunnels_open(struct tunnels *tunnels, uint32_t node, int socket); /* Takes the socket. */
void tunnels_receive(struct tunnels *tunnels, uint32_t node, const TunnelMessage *news);
void tunnels_node_leave(struct tunnels *tunnels, uint32_t node);
