/* A Shape resolved against one partition, once for all of the jobs that have it. */
#pragma once

#include "model/constraint.h"
#include "sched/gres_demand.h"
#include "sched/inventory.h"

/* From best to worst. None of these depends on what other jobs hold. */
enum verdict {
    VERDICT_FITS,        /* It would start if the open nodes were empty. */
    VERDICT_UNAVAILABLE, /* It needs nodes that are closed, or whose size is not yet known. */
    VERDICT_OVER_LIMIT,  /* It pends until the partition changes, or EnforcePartLimits refuses. */
    VERDICT_NEVER,       /* Refused at submission. A job that is already queued pends. */
};

struct demand {
    enum verdict verdict;
    Job__Reason reason; /* To pend with. None when it fits. */
    char *unavailable;  /* The closed nodes that it waits for, as a host list, or NULL. */
    GError *fault;      /* To refuse with: its message is the cause. NULL when it fits. */

    /* The inventory as it was when the verdict was reached. */
    uint64_t revision;
    uint64_t open_changes;
    struct bitmap *open_candidates;

    /* With the partition's default memory and sharing, and with CPUs raised for MaxMemPerCPU. */
    Shape *shape;
    uint32_t least_nodes;
    uint32_t least_cpus;
    uint64_t least_memory_mib; /* On all nodes together. */
    bool excludes_other_users; /* For struct tenant. */
    uint32_t cpu_sharers;      /* How many jobs with this same figure may hold one CPU, or 0. */
    struct gres_demand gres;   /* With the partition's defaults for each GPU. */

    /* The partition's nodes, open or not, that could serve it. Never NULL. */
    struct bitmap *candidates;
    struct bitmap *required; /* --nodelist, or NULL. */

    /* The rest is for the search. */
    struct constraint *constraint; /* These two may be NULL. */
    struct constraint *preference;
    uint32_t partition;
    uint32_t wanted_nodes; /* It takes up to this many if they are free, and more if it must. */
    uint32_t most_nodes;
    uint32_t tasks; /* 0 leaves the number to the nodes that it gets. */
    uint32_t cpus_per_task;
    uint32_t least_node_tasks;
    uint32_t least_node_cpus;
    uint32_t most_node_cpus;      /* For all of the partition's jobs together, or 0. */
    uint64_t most_cpu_memory_mib; /* MaxMemPerCPU and MaxMemPerNode, or 0. */
    uint64_t most_node_memory_mib;
    bool least_loaded;
};
typedef struct demand Demand;

/*
 * Never fails: see the verdict. Time limits and the partition's state are left to the caller. Make
 * it again once the partition has changed, or demand_renew() fails.
 */
struct demand *demand_new(const struct inventory *inventory,
                          const struct partition_config *partition, const Shape *shape);
/* Brings it up to the inventory's revision, if nothing has changed that bears on it. */
bool demand_renew(struct demand *demand, const struct inventory *inventory);
struct node_counts demand_least_node_counts(const struct demand *demand); /* On any one node. */
/* Adds grants to a heap allocation for the least that it needs on all nodes together. */
void demand_gres_list(const struct demand *demand, NodeAlloc *alloc);
/* Whether these nodes are enough in number, and include those that it names. */
bool demand_nodes_suffice(const struct demand *demand, const struct bitmap *nodes);
/* The nodes that a waiting job keeps for itself: those that it names, if they are enough. */
const struct bitmap *demand_claim(const struct demand *demand);
void demand_free(struct demand *demand);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Demand, demand_free)
