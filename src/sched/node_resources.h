/* The inside of an inventory, for this directory alone. */
#pragma once

#include "sched/inventory.h"

/* In the count of a CPU's claims: it is the system's, or the node has lost it. */
#define CPU_BARRED (1U << 31)

/* Below that is the sum of its holders' cpu_sharers, and in these lowest bits their number. */
#define CPU_HOLDER_BITS 10

static inline uint32_t cpu_claim_of(uint32_t sharers)
{
    return sharers << CPU_HOLDER_BITS | 1;
}

static inline uint32_t cpu_holders(uint32_t claims)
{
    return claims & ((1U << CPU_HOLDER_BITS) - 1);
}

/* Whether the CPU has at most `max_other_holders` holders, all of whom share as this job does. */
static inline bool cpu_has_room(uint32_t claims, uint32_t sharers, uint32_t max_other_holders)
{
    return cpu_holders(claims) <= max_other_holders &&
           claims == cpu_holders(claims) * cpu_claim_of(sharers);
}

/* One node. Its CPUs are numbered by socket, then core, then thread. */
struct node_resources {
    uint32_t cpus;
    uint32_t sockets;
    uint32_t core_cpus; /* 1 on a node that is configured to count cores as CPUs. */
    uint32_t threads_per_core;
    uint32_t weight;
    uint64_t memory_mib; /* Less its reserve. */
    uint64_t tmp_disk_mib;
    bool is_known;
    uint32_t usable_cpus; /* The others are marked CPU_BARRED. */
    bool splits_core;     /* Some core is barred in part. */

    uint32_t cpus_used;  /* Of the usable ones. */
    uint32_t cores_used; /* In whole or in part. */
    uint64_t memory_used_mib;
    size_t first_claim; /* Its place in inventory->cpu_claims. */
    uint32_t claim_room;

    uint32_t tenants;
    uint32_t excluding_tenants;
    /* These tell whether one user has every job here, without a list of users. */
    uint64_t uid_sum;
    unsigned __int128 uid_square_sum;
};

/* Every node of this weight is in [first, end), perhaps among others. */
struct tier {
    uint32_t weight;
    size_t first;
    size_t end;
};

struct inventory {
    const struct config *config;
    uint64_t revision;
    uint64_t open_changes; /* How many of the revisions only opened or closed a node. */
    size_t count;
    uint64_t cpus;
    size_t excluding_tenants;
    GArray *tiers;        /* struct tier, lightest first. */
    GHashTable *features; /* Each name's bitmap of nodes. */
    char **feature_lists;
    struct bitmap *open;
    GPtrArray *lost_cpus;  /* Each node's bitmap, or NULL. */
    GPtrArray *gres_pools; /* Each node's struct GRES pool, or NULL. */

    struct node_resources *resources;
    GArray *cpu_claims;       /* uint32_t: how many jobs hold each CPU of each node. */
    uint32_t *partition_cpus; /* See inventory_partition_cpus(). */
    struct bitmap *vacant;
};

static inline uint32_t *inventory_cpu_claims(const struct inventory *inventory, size_t node)
{
    return &g_array_index(inventory->cpu_claims, uint32_t, inventory->resources[node].first_claim);
}

/* How many of a node's CPUs one partition's jobs hold. */
static inline uint32_t *inventory_partition_cpus(const struct inventory *inventory,
                                                 size_t partition, size_t node)
{
    return &inventory->partition_cpus[partition * inventory->count + node];
}

static inline uint32_t node_resources_socket_cores(const struct node_resources *resources)
{
    return resources->cpus / resources->core_cpus / resources->sockets;
}

/* Whether every job on the node, if it has any, is this user's. */
bool node_resources_serves_only(const struct node_resources *resources, uint32_t uid);

static inline uint64_t divide_up(uint64_t amount, uint64_t unit)
{
    return amount / unit + (amount % unit != 0);
}

/* Users' figures can be anything, so a product sticks at the top instead of wrapping. */
static inline uint64_t multiply_capped(uint64_t first, uint64_t second)
{
    uint64_t product;
    return __builtin_mul_overflow(first, second, &product) ? UINT64_MAX : product;
}

static inline uint32_t count_capped(uint64_t count)
{
    return (uint32_t)MIN(count, UINT32_MAX);
}
