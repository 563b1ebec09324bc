/* The agent's handle on the process that forks shepherds, which it restarts when it dies. */
#pragma once

#include <event2/event.h>
#include <glib.h>

#include "node/fork_request.h"

struct fork_server;

/* Borrows the strings. */
struct fork_server *fork_server_new(struct event_base *loop, const char *program,
                                    const char *spool_dir, GError **error);
/* Takes the descriptors. They are closed if no shepherd is forked for the request. */
bool fork_server_ask(struct fork_server *server, struct fork_request request, GError **error);
void fork_server_kill(const struct fork_server *server); /* It is replaced, as when it dies. */
void fork_server_stop(struct fork_server *server);       /* Leaves the shepherds. */
