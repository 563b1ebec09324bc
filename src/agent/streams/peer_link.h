/* A TLS link to another agent, and its circuits. Each is a hop with its own credit. */
#pragma once

#include "agent/streams/hop.h"
#include "daemon/tls.h"

struct peer_link;

struct peer_link_handler {
    /* The other agent has opened a circuit. Takes the hop. NULL on a link that this agent made. */
    void (*opened)(void *context, struct hop *hop, const Attach *attach);
    /* It has failed or been idle for long, and is freed after this. Its circuits then break. */
    void (*ended)(void *context);
};

/* It has no connection yet. Circuits may be opened at once, and wait for one. */
struct peer_link *peer_link_new(struct event_base *loop, const struct peer_link_handler *handler,
                                void *context);
void peer_link_accept(struct peer_link *link, int socket, struct tls_context *tls);
/* `address_name` describes the address in error messages. This may end the link. */
void peer_link_connect(struct peer_link *link, const struct sockaddr *address, socklen_t size,
                       const char *address_name, struct tls_context *tls);
void peer_link_fail(struct peer_link *link, const char *cause); /* Ends it. */

struct hop *peer_link_open(struct peer_link *link, const Attach *attach);
