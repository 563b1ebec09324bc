/* A priority queue whose items remember their place, so that any of them can leave quickly. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct heap {
    bool (*precedes)(const void *first, const void *second);
    size_t slot_offset; /* Of a uint32_t in each item, which is 0 while the item is in no heap. */
    void **items;
    uint32_t count;
    uint32_t capacity;
};

void heap_add(struct heap *heap, void *item);
void heap_remove(struct heap *heap, void *item);
void *heap_first(const struct heap *heap); /* NULL when it is empty. */
void heap_clear(struct heap *heap);
