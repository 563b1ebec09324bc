/* A binary heap whose items store their own position. */
#include "base/heap.h"

#include <glib.h>

/* Slots count from 1, so that the children of slot n are 2n and 2n + 1. */
static void *item_at(const struct heap *heap, uint32_t slot)
{
    return heap->items[slot - 1];
}

static uint32_t *slot_of(const struct heap *heap, void *item)
{
    return G_STRUCT_MEMBER_P(item, heap->slot_offset);
}

static void item_put(struct heap *heap, uint32_t slot, void *item)
{
    heap->items[slot - 1] = item;
    *slot_of(heap, item) = slot;
}

/* Moves a vacant slot up or down until the item belongs in it. */
static void item_sift(struct heap *heap, uint32_t slot, void *item)
{
    for (; slot > 1 && heap->precedes(item, item_at(heap, slot / 2)); slot /= 2)
        item_put(heap, slot, item_at(heap, slot / 2));
    for (uint32_t child; (child = 2 * slot) <= heap->count; slot = child) {
        if (child < heap->count && heap->precedes(item_at(heap, child + 1), item_at(heap, child)))
            child++;
        if (!heap->precedes(item_at(heap, child), item))
            break;
        item_put(heap, slot, item_at(heap, child));
    }
    item_put(heap, slot, item);
}

void heap_add(struct heap *heap, void *item)
{
    if (heap->count == heap->capacity) {
        heap->capacity = MAX(2 * heap->capacity, 2);
        heap->items = g_renew(void *, heap->items, heap->capacity);
    }
    item_sift(heap, ++heap->count, item);
}

void heap_remove(struct heap *heap, void *item)
{
    void *last = item_at(heap, heap->count--);
    if (last != item)
        item_sift(heap, *slot_of(heap, item), last);
    *slot_of(heap, item) = 0;
}

void *heap_first(const struct heap *heap)
{
    return heap->count ? item_at(heap, 1) : NULL;
}

void heap_clear(struct heap *heap)
{
    g_free(g_steal_pointer(&heap->items));
    heap->count = heap->capacity = 0;
}
