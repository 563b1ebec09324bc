/* The search for the nodes, CPUs and memory that a job could have now. */
#pragma once

#include "sched/demand.h"
#include "sched/plan.h"

struct placement {
    size_t count;
    uint32_t *nodes; /* In ascending order. */
    NodeAlloc *
        *allocs;   /* One heap message for each node. A Run may take the array, leaving NULL. */
    uint32_t cpus; /* These two are for all nodes together. */
    uint64_t memory_mib;
    Entitlements *entitlements; /* Left NULL for the caller, and freed with the rest. */
};
typedef struct placement Placement;

/*
 * Looks among the open nodes in `allowed`, or among all open nodes if that is NULL. Claims nothing.
 * Returns NULL when the job must wait, as it must with any verdict but VERDICT_FITS.
 */
struct placement *placement_find(const struct inventory *inventory, const struct demand *demand,
                                 uint32_t uid, const struct bitmap *allowed);

enum { PLAN_BOUNDS_PLANS = 2 };

/* The plans that a backfilled job must not disturb, and the period for which it may run. */
struct plan_bounds {
    const struct plan *plans[PLAN_BOUNDS_PLANS]; /* Up to the first NULL. */
    struct interval period;
};

/* The same within the bounds, which may be NULL. */
struct placement *placement_find_within(const struct inventory *inventory,
                                        const struct demand *demand, uint32_t uid,
                                        const struct bitmap *allowed,
                                        const struct plan_bounds *bounds);
/* How many leaf switches its nodes are under. */
uint32_t placement_leaves(const struct inventory *inventory, const struct placement *placement);
void placement_free(struct placement *placement);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Placement, placement_free)
