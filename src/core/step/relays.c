/* The link state of each relaying agent, and the probes queued for it. */
#include "core/step/relays.h"

#include "proto/message.h"

struct question {
    const char *relay; /* Interned. */
    SilentCommand *command;
};

struct relays {
    GHashTable *states; /* By name. */
    int64_t start_us;
    GQueue questions;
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
    for (const char *name; relays->questions.length;)
        message_free(relay_question_take(relays, &name));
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

void relay_question_put(struct relays *relays, const char *name, const SilentCommand *command)
{
    struct question *question = g_new(struct question, 1);
    *question = (struct question){ g_intern_string(name), message_copy(command) };
    g_queue_push_tail(&relays->questions, question);
}

SilentCommand *relay_question_take(struct relays *relays, const char **name)
{
    g_autofree struct question *question = g_queue_pop_head(&relays->questions);
    *name = question ? question->relay : NULL;
    return question ? question->command : NULL;
}
