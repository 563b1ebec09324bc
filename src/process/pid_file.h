/* One daemon per directory. The lock on the file tells whether it is running, and its pid. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#define CONTROLLER_PID_FILE "controller.pid"
#define AGENT_PID_FILE "agent.pid"

/* Holds the lock until this process ends. Children do not inherit it. */
bool pid_file_claim(const char *dir, const char *name, GError **error);
pid_t pid_file_holder(const char *dir, const char *name); /* 0 when no process holds it. */
/* Sleeps until no process holds it, or fails after that long. For commands: uses SIGALRM. */
bool pid_file_await(const char *dir, const char *name, unsigned seconds);
