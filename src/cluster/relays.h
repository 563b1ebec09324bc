/*
 * Which agents can pass on a command's call now, and since when. A command's silence means nothing
 * while its agent is away. For the names, see Job.relay.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct relay_state {
    bool is_linked;
    int64_t since_us; /* By the steady clock. */
};

struct relays;
struct relays *relays_new(int64_t now_us); /* Every agent is away from then until it links. */
void relays_free(struct relays *relays);

void relay_state_set(struct relays *relays, const char *name, struct relay_state state);
struct relay_state relay_state_get(const struct relays *relays, const char *name);
