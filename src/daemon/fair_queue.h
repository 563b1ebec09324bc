/* A queue in which users take turns, however much each has waiting. It keeps each user's order. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Both start zeroed, and an empty queue owns no memory. */
struct fair_queue {
    GHashTable *user_queues; /* By uid. */
    GQueue turns;            /* The same queues, the next to be served first. */
};

/* Embedded in whatever waits. */
struct fair_queue_entry {
    GList link;
    struct user_queue *user_queue; /* NULL unless it waits. */
    size_t bytes;                  /* Set by the caller, if it wants fair_queue_bytes(). */
};

void fair_queue_push(struct fair_queue *queue, uint32_t uid, struct fair_queue_entry *entry,
                     void *item);
void *fair_queue_pop(struct fair_queue *queue); /* NULL if it is empty. */
bool fair_queue_leave(struct fair_queue *queue, struct fair_queue_entry *entry); /* If it waited. */
size_t fair_queue_bytes(const struct fair_queue *queue, uint32_t uid);

static inline bool fair_queue_is_empty(const struct fair_queue *queue)
{
    return !queue->user_queues;
}
