/* Where each rank of a step runs. The controller, the nodes and srun all work it out alike. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/job.pb-c.h"

/* How ranks are distributed over nodes: what --distribution has before any colon or comma. */
struct spread {
    enum { SPREAD_BLOCK, SPREAD_CYCLIC, SPREAD_PLANE, SPREAD_ARBITRARY } kind;
    uint32_t plane_size; /* How many a node gets in its turn. Block has no turns, and 0. */
};

struct spread spread_parse(const char *distribution); /* Block for whatever it does not know. */

/* A node is known by its index in Step.nodes. */
struct task_layout {
    uint32_t task_count;
    uint32_t node_count;
    uint32_t *nodes;       /* By rank. */
    uint32_t *local_ranks; /* By rank. */
    uint32_t *ranks;       /* Node after node, each in rising order. */
    uint32_t *starts;      /* Where each node begins in ranks, and then task_count. */
};
typedef struct task_layout TaskLayout;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TaskLayout, g_free)

/* Released with g_free(). Refuses a step whose allocations and task_nodes disagree. */
struct task_layout *task_layout_new(const Step *step, GError **error);

static inline uint32_t task_layout_count(const struct task_layout *layout, uint32_t node)
{
    return layout->starts[node + 1] - layout->starts[node];
}

/* The node's ranks, by local rank. */
static inline const uint32_t *task_layout_ranks(const struct task_layout *layout, uint32_t node)
{
    return layout->ranks + layout->starts[node];
}
