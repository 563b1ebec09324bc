/* Keeps a cgroup's processes from some devices: with a BPF program on v2, and a list on v1. */
#pragma once

#include "node/cgroup/dir.h"

/* The kernel knows a device by these, whatever its file is called. */
struct device_number {
    bool is_block;
    uint32_t major;
    uint32_t minor;
};

/* Denies each struct device_number, beyond what the cgroups above deny, for the directory's life.
 */
bool device_filter_apply(const struct cgroup_dir *dir, const GArray *denied, GError **error);

/* For a unified directory. It takes privilege, and that no cgroup above forbids further programs.
 */
bool device_filter_is_possible(const struct cgroup_dir *dir);
