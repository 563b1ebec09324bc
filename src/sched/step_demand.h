/* What a step asks of its job, with the defaults filled in, and the search for it. */
#pragma once

#include "model/task_layout.h"
#include "sched/gres_demand.h"
#include "sched/step_pool.h"

struct step_demand {
    struct bitmap *candidates; /* These two are sets of places in the pool. */
    struct bitmap *required;
    uint32_t least_nodes;
    uint32_t wanted_nodes; /* It takes up to this many if they are free, and more if it must. */
    uint32_t most_nodes;

    uint32_t tasks;      /* With 0, each node has node_tasks. */
    uint32_t node_tasks; /* Otherwise the most on one node, or 0. */
    GArray *rank_places; /* These two are for "arbitrary", and otherwise NULL. */
    uint32_t *place_tasks;
    uint32_t turn; /* How many tasks a node is dealt at a time. 0 fills one after another. */

    uint32_t cpus_per_task;
    uint32_t core_cpus;       /* The most that it uses of each core. */
    uint64_t node_memory_mib; /* At most one of these two is not 0. */
    uint64_t cpu_memory_mib;
    struct gres_demand gres;
    bool inherits_gres; /* It names none, so it takes all that the job has on its nodes. */
    bool exact;         /* Otherwise it takes all of the job's CPUs on each of its nodes. */
    bool overlaps;
    bool overcommits;
};
typedef struct step_demand StepDemand;

/* Refuses a step that would not fit even if the job had no other. */
struct step_demand *step_demand_new(const struct step_pool *pool, const StepCreate *create,
                                    GError **error);
void step_demand_free(struct step_demand *demand);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StepDemand, step_demand_free)

/* Whether it would fit if the job had no other step. Ask again when a node is lost or ruled out. */
bool step_demand_is_possible(const struct step_pool *pool, const struct step_demand *demand);

/*
 * A heap Step with its nodes, allocs, task_nodes, cpus_per_task and overlaps, or NULL if it must
 * wait. Appends each allocation's place to `places`, and claims nothing.
 */
Step *step_demand_place(const struct step_pool *pool, const struct step_demand *demand,
                        GArray *places);
