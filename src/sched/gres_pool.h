/*
 * Generic resources that are there to be given out: a node's to its jobs, or a job's on one node to
 * its steps. For this directory alone.
 */
#pragma once

#include "base/bitmap.h"
#include "model/gres.h"
#include "proto/node.pb-c.h"
#include "sched/plan.h"

#define NO_INDEX UINT32_MAX

/* A device, or a resource that is only counted. */
struct gres_pool_item {
    const char *name; /* These two are interned. */
    const char *type;
    uint32_t index; /* Device.index, or NO_INDEX if it is only counted. */
    uint64_t count;
    uint64_t used;
    bool no_consume;
    bool is_shards;
    /* On a node: a GPU's shards, or their GPU. Only one of the two is in use at a time. */
    const struct gres_pool_item *sibling;
    enum resource resource;   /* What a plan counts it as. */
    struct bitmap *near_cpus; /* NULL if it is equally near to all. */
    uint32_t socket;          /* Or NO_INDEX. */
};

struct gres_pool {
    size_t count;
    bool knows_cpus;
    struct gres_pool_item items[];
};

struct cpu_layout {
    uint32_t cpus;
    uint32_t core_cpus;
    uint32_t sockets;
};

/* Each returns NULL for no items, and every function accepts that as an empty GRES pool. */
struct gres_pool *gres_pool_of_devices(const GPtrArray *devices, struct cpu_layout layout);
struct gres_pool *shelf_of_alloc(const NodeAlloc *alloc);
void gres_pool_free(struct gres_pool *gres_pool);
bool gres_pools_are_alike(const struct gres_pool *first, const struct gres_pool *second);

/* `sign` is 1 or -1. Whatever the allocation holds that the GRES pool lacks is passed over. */
void gres_pool_claim(struct gres_pool *gres_pool, const NodeAlloc *alloc, int sign);
void gres_pool_amounts_add(const struct gres_pool *gres_pool, const NodeAlloc *alloc,
                           struct amounts *amounts);
/* Gives a heap allocation a grant for everything, or with `used` for what of it is in use. */
void gres_pool_list(const struct gres_pool *gres_pool, bool used, NodeAlloc *alloc);

/* A GRES pool as one request sees it. */
struct gres_view {
    const struct gres_pool *gres_pool;
    bool as_if_empty;
    const struct amounts *planned;  /* May be NULL. */
    const struct bitmap *free_cpus; /* NULL if it does not matter where its CPUs are. */
    bool only_near;                 /* A device with no free CPU near it is of no use. */
};

uint64_t gres_view_count(const struct gres_view *gres_view, const struct gres_request *ask);
/*
 * Grants up to `count` to a heap allocation. With the view's free_cpus, it prefers devices that
 * have `cpus` free CPUs near them in all, and adds those CPUs to `near`. A NULL ask matches
 * everything.
 */
void gres_view_take(const struct gres_view *gres_view, const struct gres_request *ask,
                    uint64_t count, uint64_t cpus, struct bitmap *near, NodeAlloc *alloc);
bool gres_view_is_all_free(const struct gres_view *gres_view);
