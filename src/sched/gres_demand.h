/* The generic resources that a job or a step asks for, and what they come to on one node. */
#pragma once

#include "model/gres.h"

struct gres_view;
struct bitmap;

struct gres_demand {
    GArray *asks;         /* struct gres_request, or NULL if it has none. */
    uint32_t spread_gpus; /* --gpus, where each node may have any portion of them from 1 up. */
    uint32_t tasks_per_gpu;
    uint32_t cpus_per_gpu;
    uint64_t memory_per_gpu_mib;
    bool has_gpus;
    bool has_shards;
    bool follows_tasks; /* What a node gives depends on how many tasks it has. */
};

/* The tasks and GPUs of a demand on one node, or the most that it could have. */
struct node_counts {
    uint32_t tasks;
    uint32_t gpus; /* Of spread_gpus. */
};

/* Takes the asks, which may be NULL. */
struct gres_demand gres_demand_of(GArray *asks, const Shape *shape);
void gres_demand_clear(struct gres_demand *demand);

struct node_counts gres_least_node_counts(const struct gres_demand *demand, uint32_t tasks);
uint64_t gres_gpus(const struct gres_demand *demand, struct node_counts counts);
/* Of one ask, or with NULL of all that are GPUs, for this many tasks on this many nodes. */
uint64_t gres_total(const struct gres_demand *demand, const struct gres_request *one,
                    uint32_t tasks, uint32_t nodes);
/* How many GPUs these CPUs and this memory are enough for. */
uint64_t gres_gpus_within(const struct gres_demand *demand, uint64_t cpus, uint64_t memory_mib);

/* The largest counts with at most `most_gpus`. Returns false if not even `least` is there. */
bool gres_offer(const struct gres_demand *demand, const struct gres_view *gres_view,
                struct node_counts least, uint64_t most_gpus, struct node_counts *most);
/* Grants counts that were offered. The other arguments are those of gres_view_take(). */
void gres_take(const struct gres_demand *demand, const struct gres_view *gres_view,
               struct node_counts counts, uint64_t cpus, struct bitmap *near, NodeAlloc *alloc);

/* Appends "gpu:a100:2,fpga:1". */
void gres_node_counts_format(GString *out, const struct gres_demand *demand,
                             struct node_counts counts);
