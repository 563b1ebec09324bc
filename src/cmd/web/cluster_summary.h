/* The nodes, and their sums for each partition and for the whole cluster. */
#pragma once

#include "client/cluster_info.h"

enum node_kind { KIND_IDLE, KIND_MIXED, KIND_ALLOCATED, KIND_DRAIN, KIND_DOWN, NODE_KINDS };
extern const char *const node_kind_names[NODE_KINDS];
enum node_kind node_kind_of(const NodeInfo *node);

enum resource { RESOURCE_CPUS, RESOURCE_GPUS, RESOURCE_MEMORY, RESOURCES };
extern const char *const resource_names[RESOURCES];

struct totals {
    uint64_t nodes[NODE_KINDS];
    uint64_t total[RESOURCES];
    uint64_t allocated[RESOURCES];
};

struct cluster_summary {
    const char *cluster;
    const ClusterInfo *info;
    bool hides_nodes; /* PrivateData hides the nodes, so `info` has none. */
    struct totals whole;
    struct totals *partitions; /* In the order of info's. */
};

/* All that it points to is in the arena. */
bool cluster_summary_fetch(struct cluster_summary *summary, struct arena *arena, GError **error);
