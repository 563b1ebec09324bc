#include "daemon/fair_queue.h"

/* One user's entries. It is never empty. */
struct user_queue {
    uint32_t uid;
    GList turn;
    GQueue entries;
    size_t bytes;
};

static struct user_queue *user_queue_find(const struct fair_queue *queue, uint32_t uid)
{
    return queue->user_queues ? g_hash_table_lookup(queue->user_queues, GUINT_TO_POINTER(uid))
                              : NULL;
}

static struct user_queue *user_queue_open(struct fair_queue *queue, uint32_t uid)
{
    struct user_queue *user_queue = g_new(struct user_queue, 1);
    *user_queue = (struct user_queue){ .uid = uid, .turn = { .data = user_queue } };
    if (!queue->user_queues)
        queue->user_queues = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_hash_table_insert(queue->user_queues, GUINT_TO_POINTER(uid), user_queue);
    g_queue_push_tail_link(&queue->turns, &user_queue->turn);
    return user_queue;
}

static void user_queue_close(struct fair_queue *queue, struct user_queue *user_queue)
{
    g_queue_unlink(&queue->turns, &user_queue->turn);
    g_hash_table_remove(queue->user_queues, GUINT_TO_POINTER(user_queue->uid));
    if (!queue->turns.length)
        g_clear_pointer(&queue->user_queues, g_hash_table_unref);
}

void fair_queue_push(struct fair_queue *queue, uint32_t uid, struct fair_queue_entry *entry,
                     void *item)
{
    struct user_queue *user_queue = entry->user_queue =
        user_queue_find(queue, uid) ?: user_queue_open(queue, uid);
    entry->link = (GList){ .data = item };
    g_queue_push_tail_link(&user_queue->entries, &entry->link);
    user_queue->bytes += entry->bytes;
}

bool fair_queue_leave(struct fair_queue *queue, struct fair_queue_entry *entry)
{
    struct user_queue *user_queue = g_steal_pointer(&entry->user_queue);
    if (!user_queue)
        return false;
    g_queue_unlink(&user_queue->entries, &entry->link);
    user_queue->bytes -= entry->bytes;
    if (!user_queue->entries.length)
        user_queue_close(queue, user_queue);
    return true;
}

void *fair_queue_pop(struct fair_queue *queue)
{
    GList *turn = g_queue_pop_head_link(&queue->turns);
    if (!turn)
        return NULL;
    g_queue_push_tail_link(&queue->turns, turn);
    struct fair_queue_entry *entry =
        (struct fair_queue_entry *)((struct user_queue *)turn->data)->entries.head;
    fair_queue_leave(queue, entry);
    return entry->link.data;
}

size_t fair_queue_bytes(const struct fair_queue *queue, uint32_t uid)
{
    const struct user_queue *user_queue = user_queue_find(queue, uid);
    return user_queue ? user_queue->bytes : 0;
}
