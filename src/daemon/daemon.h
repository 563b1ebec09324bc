/* What the controller and the agent share as long-running processes. */
#pragma once

#include <event2/event.h>
#include <glib.h>
#include <stdbool.h>

/* Sends GLib's log to standard error with the time, and raises the limit on open files. */
void daemon_setup(void);

/* Tells systemd that the daemon is ready, and runs the loop until SIGTERM or SIGINT. */
void daemon_run(struct event_base *loop);

/* Accepts connections, and backs off instead of spinning when it runs out of descriptors. */
struct listener;
typedef void listener_accepted(void *context, int socket); /* Takes the non-blocking socket. */
struct listener *listener_new(struct event_base *loop, int socket, listener_accepted *accepted,
                              void *context);
void listener_free(struct listener *listener);

/* Takes no operands. Handles --help and exits. */
bool daemon_options_parse(const char *summary, const GOptionEntry *entries, int argc, char **argv,
                          GError **error);
