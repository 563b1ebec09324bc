/* What one node could give one demand. For this directory alone. */
#pragma once

#include "sched/placement.h"

/* The nodes as one demand sees them. */
struct view {
    const struct inventory *inventory;
    const struct demand *demand;
    uint32_t uid;
    bool as_if_empty;
    const struct plan *plans[PLAN_BOUNDS_PLANS]; /* As in struct plan_bounds. */
    struct interval period;
    uint32_t max_other_holders; /* How many other jobs may already hold a CPU that it takes. */
};

/* CPUs are allocated in units: single CPUs, cores, sockets or the whole node. */
struct offer {
    uint32_t node;
    uint32_t weight;
    uint32_t unit_cpus;
    uint32_t unit_threads; /* Those of a unit's CPUs that the job's tasks may use. */
    uint32_t least_units;
    uint32_t tasks; /* The most that fit. */
    uint32_t gpus;  /* The most that it has of gres_demand.spread_gpus. */
    uint32_t load;  /* The part of its CPUs in use, out of 65536. */
    bool chosen;
};

/* Returns false if the node cannot take even the least that the job needs on each node. */
bool offer_make(const struct view *view, size_t node, struct offer *offer);
/* The same, where the most that the view's plans use of the node is already known. */
bool offer_make_beside(const struct view *view, size_t node, const struct amounts *planned,
                       struct offer *offer);

uint32_t offer_tasks_in(const struct view *view, const struct offer *offer, uint32_t units);

/* Picks the devices and CPUs and sizes the memory, but leaves the tasks at 0. Caller frees. */
NodeAlloc *offer_alloc_new(const struct view *view, const struct offer *offer,
                           struct node_counts counts);

/* In placement.c: the best choice among `pool` in this view, or NULL. */
struct placement *placement_choose(const struct view *view, const struct bitmap *pool);
