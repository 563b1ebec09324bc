/* Tasks as a GArray of runs, which rise, and of which each ends before the next begins. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* first, first + step, ... last. A single task has step 1. */
struct run {
    uint32_t first;
    uint32_t last;
    uint32_t step;
};

static inline struct run *run_at(const GArray *runs, guint index)
{
    return &g_array_index(runs, struct run, index);
}

static inline uint32_t run_count(struct run run)
{
    return (run.last - run.first) / run.step + 1;
}

/* Narrows the run to the tasks from `low` to `high`, and says whether any are left. */
bool run_clip(struct run *run, int64_t low, int64_t high);

GArray *runs_new(void);
uint64_t runs_count(const GArray *runs);
guint runs_find(const GArray *runs, uint32_t task); /* The first that ends at or after it. */
bool runs_next(const GArray *runs, uint32_t from, uint32_t *task);

void runs_append(GArray *runs, struct run run);
void runs_add(GArray *runs, uint32_t task);    /* One that is not there. */
void runs_remove(GArray *runs, uint32_t task); /* One that is there. */

/*
 * Appends the tasks of `list`, whose runs are in any order and may overlap, and uses it up. Fails
 * once they have crossed each other that many times.
 */
bool runs_unite(GArray *runs, GArray *list, guint crossings);
/*
 * Appends the tasks that are also wanted to `taken`, and the others to `kept`, which may be NULL.
 * Fails if that would come to more than `limit` runs.
 */
bool runs_divide(const GArray *runs, const GArray *wanted, GArray *taken, GArray *kept,
                 guint limit);
