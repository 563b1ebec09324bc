/* The link state of each relaying agent. */
#include "core/step/relays.h"

struct relays {
    GHashTable *states; /* By name. */
    int64_t start_us;
};

struct relays *relays_new(int64_t now_us)
{
    struct relays *relays = g_new(struct relays, 1);
    *relays =
        (struct relays){ g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free), now_us };
    return relays;
}

void relays_free(struct relays *relays)
{
    g_hash_table_unref(relays->states);
    g_free(relays);
}

void relay_state_set(struct relays *relays, const char *name, struct relay_state state)
{
    struct relay_state *kept = g_new(struct relay_state, 1);
    *kept = state;
    g_hash_table_replace(relays->states, g_strdup(name), kept);
}

struct relay_state relay_state_get(const struct relays *relays, const char *name)
{
    const struct relay_state *kept = g_hash_table_lookup(relays->states, name);
    /* The controller's own socket, which has no name, is open for as long as it runs. */
    return kept ? *kept : (struct relay_state){ .is_linked = !*name, relays->start_us };
}
