/* Network addresses: read from text, listened on, and learned from sockets. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Splits "host", "host:port" or "[::1]:port". Caller frees the host. */
bool address_split(const char *text, uint16_t default_port, char **host, uint16_t *port,
                   GError **error);
/* A non-blocking listening socket, or -1. An empty host means every address. */
int address_listen(const char *host, uint16_t port, GError **error);
char *address_of_peer(int socket); /* For messages. Caller frees. */
bool address_of_peer_is_own(int socket);
uint16_t address_port(int socket); /* The one that it is bound to. */
