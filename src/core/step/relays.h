/*
 * Which agents can relay a command's call now, and since when. A session must not time out while
 * its agent is disconnected. For the names, see Job.relay.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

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
