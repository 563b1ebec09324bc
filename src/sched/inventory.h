/* What each node has, and what of it is in use. A node is named by its index in config->nodes. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "config/config.h"
#include "model/constraint.h"

struct inventory;
typedef struct inventory Inventory;

/* Every node starts closed, unused and as configured. The config must outlive the inventory. */
struct inventory *inventory_new(const struct config *config);
void inventory_free(struct inventory *inventory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inventory, inventory_free)

/*
 * `size` is the node as it is scheduled, before its reserved memory is taken off. Zero CPUs or
 * memory means not yet known: the node gets no job, and no job is refused on its account.
 * `features` is comma-separated. Claims stay as they are.
 */
void inventory_node_set(struct inventory *inventory, size_t node, const Hardware *size,
                        uint32_t weight, const char *features);
/*
 * Keeps these CPUs from jobs, besides those of CpuSpecList or CoreSpecCount, until the next call.
 * They are numbered as in NodeAlloc.cpu_ids. `lost` is copied, may have any size, and may be NULL.
 */
void inventory_node_cpus_lose(struct inventory *inventory, size_t node, const struct bitmap *lost);
/*
 * Call it after inventory_node_set(), with the node's configured Devices or the same with their
 * types and cores as detected. Claims stay as they are.
 */
void inventory_node_gres_set(struct inventory *inventory, size_t node, const GPtrArray *devices);
/* Only open nodes are given to jobs. */
void inventory_node_open(struct inventory *inventory, size_t node, bool open);

/* Grows when a call above changes anything. See demand_renew(). */
uint64_t inventory_revision(const struct inventory *inventory);

/* Whose a claim is. A job with whole nodes needs no mark, since its allocations hold every CPU. */
struct tenant {
    uint32_t uid;
    bool excludes_other_users; /* --exclusive=user, or ExclusiveUser in the partition. */
    uint32_t partition;        /* Its index in config->partitions, for MaxCPUsPerNode. */
    uint32_t cpu_sharers;      /* As in struct demand. */
};

enum claim_parts {
    CLAIM_CPUS = 1, /* Alone, this is what a job gives up while it is suspended. */
    CLAIM_REST = 2, /* Its memory, its devices, and its user's presence on the node. */
    CLAIM_ALL = CLAIM_CPUS | CLAIM_REST,
};

/*
 * Claims are counted and never refused, since a job may resume on CPUs that another has been given,
 * or be restored onto a node that has shrunk. Release each part once, with the same arguments.
 */
void inventory_claim(struct inventory *inventory, size_t node, const NodeAlloc *alloc,
                     struct tenant tenant, enum claim_parts parts);
void inventory_release(struct inventory *inventory, size_t node, const NodeAlloc *alloc,
                       struct tenant tenant, enum claim_parts parts);

/* As constraint_parse(), with the features that the nodes have now. */
struct constraint *inventory_constraint_parse(const struct inventory *inventory, const char *text,
                                              GError **error);

uint32_t inventory_cpus_usable(const struct inventory *inventory, size_t node);
uint32_t inventory_cpus_used(const struct inventory *inventory, size_t node);
uint64_t inventory_memory_used(const struct inventory *inventory, size_t node); /* In MiB. */
/* Adds grants to a heap allocation for all of a node's generic resources, or for those in use. */
void inventory_gres_list(const struct inventory *inventory, size_t node, bool used,
                         NodeAlloc *alloc);

/* The open nodes with a CPU to give or share. Nothing can start on any other. Borrowed. */
const struct bitmap *inventory_vacant(const struct inventory *inventory);
uint64_t inventory_cpus(const struct inventory *inventory); /* Of all nodes, open or not. */
/* Whether any claim keeps other users off its node. */
bool inventory_has_private_nodes(const struct inventory *inventory);
