/* How much of each node is spoken for, over time. Moments are seconds of the wall clock. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/job.pb-c.h"

/* When a job without a time limit ends. Later moments exist, for the jobs that wait for it. */
#define PLAN_HORIZON (INT64_C(1) << 40)

/* Whatever is counted on a node. Another kind needs a line in amounts_of(), and one in offer.c. */
enum resource {
    RESOURCE_CPUS,
    RESOURCE_MEMORY,
    RESOURCE_GRES, /* Each node has its own use for these: see struct gres_pool_item. */
    RESOURCE_LAST_GRES = RESOURCE_GRES + 2,
    RESOURCE_COUNT
};

struct amounts {
    int64_t of[RESOURCE_COUNT];
};

struct inventory;

/* An allocation that keeps other users off its node counts as the whole node. */
struct amounts amounts_of(const struct inventory *inventory, size_t node, const NodeAlloc *alloc,
                          bool excludes_other_users);

struct interval {
    int64_t from;
    int64_t until; /* The first moment that is not in it. */
};

struct plan;

/*
 * A plan with a base reads as the base does, on every node that it has not itself changed. Numbers
 * past the last node may stand for anything else that is counted.
 */
struct plan *plan_new(size_t nodes, const struct plan *base);
void plan_free(struct plan *plan);
bool plan_has_changed(const struct plan *plan, size_t node);

/* `sign` is 1, or -1 to take back what was added. */
void plan_add(struct plan *plan, size_t node, struct interval period, struct amounts amounts,
              int sign);

/* The most that is used in a period, and for which later starts of the period that may differ. */
struct peak {
    struct amounts used;
    int64_t eases_at; /* Either is INT64_MAX for never. */
    int64_t grows_at;
};

struct peak plan_peak(const struct plan *plan, size_t node, struct interval period);
/* A look at every node mostly waits for memory, unless it calls this some nodes ahead. */
void plan_prefetch(const struct plan *plan, size_t node);
