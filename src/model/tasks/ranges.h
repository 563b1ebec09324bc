/* Array tasks as a GArray of strided ranges, sorted, each ending before the next begins. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* first, first + step, ... last. A single task has step 1. */
struct range {
    uint32_t first;
    uint32_t last;
    uint32_t step;
};

static inline struct range *range_at(const GArray *ranges, guint index)
{
    return &g_array_index(ranges, struct range, index);
}

static inline uint32_t range_count(struct range range)
{
    return (range.last - range.first) / range.step + 1;
}

/* Narrows the range to the tasks from `low` to `high`, and says whether any are left. */
bool range_clip(struct range *range, int64_t low, int64_t high);

GArray *ranges_new(void);
uint64_t ranges_count(const GArray *ranges);
guint ranges_find(const GArray *ranges, uint32_t task); /* The first that ends at or after it. */
bool ranges_next(const GArray *ranges, uint32_t from, uint32_t *task);

void ranges_append(GArray *ranges, struct range range);
void ranges_add(GArray *ranges, uint32_t task);    /* One that is not there. */
void ranges_remove(GArray *ranges, uint32_t task); /* One that is there. */

/*
 * Appends the tasks of `list`, whose ranges are in any order and may overlap, and uses it up. Fails
 * once they have crossed each other that many times.
 */
bool ranges_unite(GArray *ranges, GArray *list, guint crossings);
/*
 * Appends the tasks that are also wanted to `taken`, and the others to `kept`, which may be NULL.
 * Fails if that would come to more than `limit` ranges.
 */
bool ranges_divide(const GArray *ranges, const GArray *wanted, GArray *taken, GArray *kept,
                   guint limit);
