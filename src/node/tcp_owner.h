/* Who owns a TCP socket on this host. TCP carries no credentials, so this asks the kernel. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/*
 * The uid that made the far end of an IPv4 connection over loopback. Fails with errno, which is
 * ENOENT once that end is closed: whatever it sent before that could be anybody's.
 */
bool tcp_peer_owner(int connection, uid_t *owner);
/* Whether this kernel answers such questions, tried on a listening socket. Fails with errno. */
bool tcp_owners_are_known(int listener);
