/* Unix sockets in a daemon's run directory, and their peers' credentials from the kernel. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <unistd.h>

#include "proto/call.pb-c.h"

#define SYSTEM_RUN_DIR "/run/drover"
#define RUN_DIR_VARIABLE "DROVER_RUN_DIR"
#define CONTROLLER_SOCKET "controller.sock"
#define AGENT_SOCKET "agent.sock"
#define STREAM_SOCKET "stream.sock"

/* Replaces a socket left by a dead daemon. Any user may connect. Non-blocking. Returns -1 or it. */
int local_listen(const char *dir, const char *name, GError **error);
/* Returns a blocking socket, or -1 with errno kept. A full backlog is waited on for a second. */
int local_connect(const char *dir, const char *name, GError **error);

Caller *local_peer(int socket, GError **error); /* Caller frees. */

/* Where `drover up` keeps this user's cluster unless it is told otherwise. Caller frees. */
char *local_cluster_dir(uid_t uid);

/* The path of another of Drover's programs, which are all in one directory. Caller frees. */
char *local_program_path(const char *name);

/* Whether that user has such a process, and it cannot run, as after Ctrl-Z. */
bool local_process_is_stopped(uint32_t pid, uid_t uid);
