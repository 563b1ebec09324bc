/* What a job or a step may do with its node's devices, and how its programs come to know them. */
#pragma once

#include "base/bitmap.h"
#include "proto/agent.pb-c.h"

struct held_gpu {
    const Device *device;
    /* As vendors' libraries count: from 0, over the GPUs that the process can open. */
    uint32_t number;
};

struct device_access {
    GArray *denied;   /* For cgroup_limits. NULL where devices are not confined. */
    GArray *gpus;     /* Each a struct held_gpu. NULL if it has none. */
    bool needs_uuids; /* It can open a GPU in MIG mode, which upsets CUDA's counting. */
    uint64_t shards;  /* Unless it is 0, all that it has of those GPUs. */
};

/* Borrows the settings. On a node without devices, this costs nothing. */
struct device_access device_access_for(const NodeSettings *settings, const NodeAlloc *alloc,
                                       bool can_confine);
/* Fails if the allocation has a GPU that detection has not found, or has found in MIG mode. */
bool held_gpus_check(const NodeSettings *settings, const NodeAlloc *alloc, GError **error);
void device_access_clear(struct device_access *access);

/*
 * Appends CUDA_VISIBLE_DEVICES and its kin to a packed environment, for the GPUs with the `chosen`
 * numbers, or with NULL for all that are held.
 */
void gpu_visible_variables_add(GString *packed, const struct device_access *access,
                               const struct bitmap *chosen);
/* Appends SLURM_GPUS_ON_NODE or SLURM_SHARDS_ON_NODE, and `name` with the GPUs' own indexes. */
void gpu_alloc_variables_add(GString *packed, const struct device_access *access, const char *name);
