/* Works out which of a step's CPUs and NUMA nodes each of its tasks on a node is bound to. */
#pragma once

#include "model/binding.h"
#include "node/topology.h"

struct binding_request {
    const Topology *topology;
    const Hardware *size;      /* As the node is scheduled. NULL means as it is. */
    const struct bitmap *cpus; /* The step's, from topology_alloc_cpus(). NULL means all. */
    uint32_t tasks;
    uint32_t cpus_per_task;
    uint32_t threads_per_core; /* 0 means all. */
    const char *distribution;  /* What follows its first colon spreads CPUs across sockets. */
    bool default_dist_block;   /* CR_CORE_DEFAULT_DIST_BLOCK, where that is not given. */
    const struct binding *cpu;
    const struct binding *memory;
    const char *gres_per_task; /* As in Shape, or NULL. */
};

/* In the kernel's numbers. Each is NULL where the task is not bound. */
struct task_binding {
    struct bitmap *cpus;
    struct bitmap *memory_nodes;
    struct bitmap *gpus; /* As in held_gpu.number. See gpu_binding.h. */
};

/*
 * An array that owns a struct task_binding for each local rank. Refuses a list that leaves a task
 * with none of the step's CPUs or the node's memory.
 */
GArray *task_bindings_make(const struct binding_request *request, GError **error);

void binding_mask_format(GString *out, const struct bitmap *map); /* "0x3C" */
