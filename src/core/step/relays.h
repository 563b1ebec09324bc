/*
 * Which agents can relay a command's call now, and since when. A session must not time out while
 * its agent is disconnected. For the names, see Job.relay.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "proto/agent.pb-c.h"

struct relay_state {
    bool is_linked;
    int64_t since_us; /* By the steady clock. */
    int64_t away_us;  /* For how long it had no link before this one. */
};

struct relays;
struct relays *relays_new(int64_t now_us); /* Every agent is away from then until it links. */
void relays_free(struct relays *relays);

void relay_state_set(struct relays *relays, const char *name, struct relay_state state);
struct relay_state relay_state_get(const struct relays *relays, const char *name);

/* Questions that wait to be sent. The first copies, and the caller frees what the second gives. */
void relay_question_put(struct relays *relays, const char *name, const SilentCommand *command);
SilentCommand *relay_question_take(struct relays *relays, const char **name);

/* For the controller: the next command whose host should be asked about it, or NULL. Caller frees.
 */
struct cluster;
SilentCommand *cluster_silent_command_next(struct cluster *cluster, const char **relay);
void cluster_command_stopped(struct cluster *cluster, const SilentCommand *command);
