/* What a running job has on each of its nodes, and how much of that its steps hold. */
#pragma once

#include "base/bitmap.h"
#include "proto/call.pb-c.h"

struct pool_node {
    const char *name;
    const NodeAlloc *alloc; /* The job's. */
    uint32_t core_cpus;     /* These two are for the pool's owner to set. */
    bool lost;

    struct bitmap *cpus;
    struct bitmap *free_cpus;
    struct gres_pool *gres_pool;
    uint64_t held_memory_mib;
    uint32_t holders;
};

/* A node is named by its place in Run.nodes. */
struct step_pool {
    GPtrArray *names;
    GHashTable *by_name;
    uint64_t free_cpus;
    bool packs_nodes; /* These two are for the pool's owner to set. */
    bool overcommits;
    size_t count;
    struct pool_node pool_nodes[];
};
typedef struct step_pool StepPool;

struct step_pool *step_pool_new(const Run *run); /* Borrows the run. NULL if it is damaged. */
void step_pool_free(struct step_pool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StepPool, step_pool_free)

/* The place of each name in a host list, as uint32_t. Fails for a node that the job lacks. */
GArray *step_pool_places(const struct step_pool *pool, const char *nodes, GError **error);

/* `places` has one for each of the step's allocations. A step that overlaps holds nothing. */
void step_pool_claim(struct step_pool *pool, const Step *step, const GArray *places);
void step_pool_release(struct step_pool *pool, const Step *step, const GArray *places);
