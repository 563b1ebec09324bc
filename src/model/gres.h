/* Generic resources, GPUs among them: what a request asks for, and how a grant is written. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/node.pb-c.h"

#define GRES_GPU "gpu"
#define GRES_SHARD "shard"
#define GRES_NONE "none"
#define GRES_PREFIX "gres/" /* Of a name among trackable resources. */
#define NVIDIA_FILE_STEM "/dev/nvidia"
#define RENDER_FILE_STEM "/dev/dri/renderD" /* AMD's GPUs, and Intel's. */

#define MAX_GRES_COUNT (UINT64_C(1) << 52) /* So that a plan's sums cannot overflow. */
enum { MAX_GRES_NAME_BYTES = 127, MAX_GRES_KINDS = 32, MAX_NODE_DEVICES = 1024 };

/* One item of a list: "gpu", "gpu:2", "gres/gpu:a100=2" or "bandwidth:no_consume:4G". */
struct gres_item {
    char name[MAX_GRES_NAME_BYTES + 1];
    char type[MAX_GRES_NAME_BYTES + 1]; /* Empty means any. */
    uint64_t count;
    bool has_count; /* Otherwise the count is 1. */
    bool no_consume;
};

bool gres_count_parse(const char *text, uint64_t *count, GError **error); /* "4" or "2K" */
/* An array of struct gres_item. With a `name`, the items are "[TYPE:]COUNT" of that resource. */
GArray *gres_list_parse(const char *text, const char *name, GError **error);
/* Appends "gres/gpu:a100:2,...", with `sign` before each count. */
void gres_list_format(GString *out, const GArray *items, char sign);

/* All that a request asks of one name and type. A figure that does not apply is 0. */
struct gres_request {
    struct gres_item what;
    uint64_t per_job; /* Only where no other figure says how they are spread. */
    uint64_t per_node;
    uint64_t per_socket; /* Then per_node is for all of the sockets. */
    uint64_t per_task;
    uint32_t tasks_per_unit;
    bool is_gpu;
};

static inline bool shape_names_gres(const Shape *shape)
{
    return *shape->gres_per_job || *shape->gres_per_node || *shape->gres_per_socket ||
           *shape->gres_per_task || shape->tasks_per_gpu;
}

/*
 * An array of struct gres_request, of which no two match the same device and at most one has
 * per_job. Sets the counts of nodes and tasks that they imply. Fails if the shape contradicts
 * itself.
 */
GArray *gres_requests_read(Shape *shape, GError **error);
/* The same for a step, whose counts of nodes and tasks may go against what its job asked. */
GArray *gres_step_requests_read(Shape *shape, GError **error);

/* Appends "gpu:a100:2,fpga:1", and with `indexes` the devices of each, as in "(IDX:0-1)". */
void grants_format(GString *out, Grant *const *grants, size_t count, bool indexes);
/* Adds to the heap grant of this name and type in a heap allocation, which is made if need be. */
Grant *alloc_grant_add(NodeAlloc *alloc, const char *name, const char *type, uint64_t count);

/* A Device of this name is all the shards of the GPU with its index, and a Grant is of one GPU. */
static inline bool gres_is_shard(const char *name)
{
    return g_str_equal(name, GRES_SHARD);
}

static inline bool device_is_gpu(const Device *device)
{
    return g_str_equal(device->name, GRES_GPU) && !(device->flags & DEVICE__FLAG__COUNTED);
}

bool device_has_file(const Device *device, const char *file); /* It may have several. */
/* Its file that is `stem` and a number, or NULL. Caller frees. */
char *device_file_find(const Device *device, const char *stem);
/* Whether any GPU among the devices has such a file. */
bool gpus_have_file(Device *const *devices, size_t count, const char *stem);

/* The variables by which vendors' libraries select GPUs. The last has no name. */
extern const struct gpu_variable {
    const char *name;
    Device__Flag flag;
} gpu_variables[];
