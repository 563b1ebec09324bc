#include "node/cgroup/root.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/fault.h"
#include "node/cgroup/base.h"
#include "node/cgroup/device_filter.h"
#include "node/cgroup/private.h"
#include "process/kernel.h"
#include "proto/message.h"

#define RECORD "cgroups"
#define NAME_DIGITS 16

/* The v1 hierarchy that takes each role that the unified one does not. Tracking comes first. */
static const struct v1_role {
    const char *controller;
    unsigned role;
} v1_roles[] = {
    { "freezer", ROLE(TRACK) }, { "cpuacct", ROLE(CPU_TIME) }, { "memory", ROLE(MEMORY) },
    { "cpuset", ROLE(CPUSET) }, { "devices", ROLE(DEVICES) },  { "pids", ROLE(PIDS) },
};

/* The inode tells apart spools that have one path in different containers. */
static char *root_name(const char *spool_dir, GError **error)
{
    struct stat status;
    g_autofree char *path = realpath(spool_dir, NULL);
    if (!path || stat(path, &status) < 0) {
        fault_set_errno(error, "cannot find the spool %s", spool_dir);
        return NULL;
    }
    g_autofree char *identity =
        g_strdup_printf("%" PRIu64 " %" PRIu64 " %s", (uint64_t)status.st_dev, status.st_ino, path);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
    return g_strdup_printf("drover-%.*s", NAME_DIGITS, digest);
}

/* Locks the base against other agents that use it. Closing it unlocks it. */
static void base_lock(const struct cgroup_dir *base)
{
    /* Any user can lock a directory, so the wait is bounded. */
    for (int tries = 0; tries < 500 && flock(base->fd, LOCK_EX | LOCK_NB) < 0; tries++)
        g_usleep(4 * G_TIME_SPAN_MILLISECOND);
}

static CgroupLayout__Hierarchy *hierarchy_find(const CgroupLayout *layout, const char *path)
{
    for (size_t i = 0; i < layout->n_hierarchies; i++)
        if (strcmp(layout->hierarchies[i]->path, path) == 0)
            return layout->hierarchies[i];
    return NULL;
}

/* v1 controllers that are mounted together share a hierarchy. */
static void hierarchy_add(CgroupLayout *layout, const struct cgroup_dir *dir, unsigned roles)
{
    CgroupLayout__Hierarchy *hierarchy = hierarchy_find(layout, dir->path);
    if (!hierarchy) {
        hierarchy = message_new(&cgroup_layout__hierarchy__descriptor);
        message_text_set(&hierarchy->path, dir->path);
        hierarchy->unified = dir->unified;
        layout->hierarchies =
            g_renew(CgroupLayout__Hierarchy *, layout->hierarchies, layout->n_hierarchies + 1);
        layout->hierarchies[layout->n_hierarchies++] = hierarchy;
    }
    hierarchy->roles |= roles;
    if (roles & ROLE(MEMORY))
        layout->limits_swap =
            cgroup_dir_has(dir, dir->unified ? "memory.swap.max" : "memory.memsw.limit_in_bytes");
}

static unsigned layout_roles(const CgroupLayout *layout)
{
    unsigned roles = 0;
    for (size_t i = 0; i < layout->n_hierarchies; i++)
        roles |= layout->hierarchies[i]->roles;
    return roles;
}

static bool hierarchy_remove(const char *path, bool unified, GError **error)
{
    g_autofree char *above = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_auto(CgroupDir) base = cgroup_dir_open(above, unified);
    if (base.fd < 0)
        return true;
    if (unified)
        base_lock(&base);
    if (!cgroup_dir_remove(&base, name, error))
        return false;
    if (unified)
        cgroup_base_restore(&base);
    return true;
}

/* Its fd is -1 if this process may not have cgroups there. */
static struct cgroup_dir root_dir_make(const struct cgroup_dir *base, const char *name)
{
    if (faccessat(base->fd, "cgroup.procs", W_OK, AT_EACCESS) < 0 ||
        (mkdirat(base->fd, name, 0755) < 0 && errno != EEXIST))
        return (struct cgroup_dir){ .fd = -1 };
    return cgroup_dir_child(base, name);
}

static void unified_add(CgroupLayout *layout, const char *name)
{
    g_auto(CgroupDir) base = cgroup_base_find(NULL);
    if (base.fd < 0)
        return;
    base_lock(&base);
    g_auto(CgroupDir) dir = root_dir_make(&base, name);
    if (dir.fd < 0)
        return;
    /* Before Linux 5.2, only v1 has a freezer. */
    g_auto(CgroupDir) freezer = cgroup_base_find("freezer");
    if (freezer.fd >= 0 && !cgroup_dir_has(&dir, "cgroup.freeze")) {
        cgroup_dir_remove(&base, name, NULL);
        return;
    }
    cgroup_base_delegate(&base);
    cgroup_base_delegate(&dir);
    unsigned roles = ROLE(TRACK) | ROLE(CPU_TIME);
    if (cgroup_lists_controller(&dir, "cgroup.subtree_control", "memory"))
        roles |= ROLE(MEMORY);
    if (cgroup_lists_controller(&dir, "cgroup.subtree_control", "cpuset"))
        roles |= ROLE(CPUSET);
    if (cgroup_lists_controller(&dir, "cgroup.subtree_control", "pids"))
        roles |= ROLE(PIDS);
    if (device_filter_is_possible(&dir))
        roles |= ROLE(DEVICES);
    hierarchy_add(layout, &dir, roles);
}

static bool file_copy(const struct cgroup_dir *from, const char *from_file,
                      const struct cgroup_dir *to, const char *to_file, GError **error)
{
    g_autofree char *text = cgroup_dir_read(from, from_file, error);
    return text && cgroup_dir_write(to, to_file, g_strchomp(text), error);
}

/* A new v1 cpuset is empty. With clone_children, each job's starts as a copy of the root's. */
static bool v1_cpuset_fill(const struct cgroup_dir *base, const struct cgroup_dir *dir,
                           GError **error)
{
    return file_copy(base, "cpuset.effective_cpus", dir, "cpuset.cpus", error) &&
           file_copy(base, "cpuset.effective_mems", dir, "cpuset.mems", error) &&
           cgroup_dir_write(dir, "cgroup.clone_children", "1", error);
}

static bool v1_add(CgroupLayout *layout, const char *name, const struct v1_role *row,
                   GError **error)
{
    g_auto(CgroupDir) base = cgroup_base_find(row->controller);
    g_auto(CgroupDir) dir = root_dir_make(&base, name);
    if (dir.fd < 0)
        return true;
    hierarchy_add(layout, &dir, row->role);
    if (row->role == ROLE(MEMORY) && cgroup_dir_number(&dir, "memory.use_hierarchy", NULL) == 0)
        return cgroup_dir_write(&dir, "memory.use_hierarchy", "1", error);
    return row->role != ROLE(CPUSET) || v1_cpuset_fill(&base, &dir, error);
}

static bool layout_make(CgroupLayout *layout, const char *name, GError **error)
{
    if (!kernel_may_use("cgroups"))
        return true;
    unified_add(layout, name);
    for (size_t i = 0; i < G_N_ELEMENTS(v1_roles); i++) {
        if (!(layout_roles(layout) & v1_roles[i].role) &&
            !v1_add(layout, name, &v1_roles[i], error))
            return false;
        if (layout->n_hierarchies ==
            0) /* Limits are of no use on processes that cannot be tracked. */
            break;
    }
    return true;
}

/* Removes the hierarchies of one layout that another does not have. */
static bool layout_remove(const CgroupLayout *layout, const CgroupLayout *kept, GError **error)
{
    for (size_t i = layout->n_hierarchies; i-- > 0;) {
        const CgroupLayout__Hierarchy *hierarchy = layout->hierarchies[i];
        if (!(kept && hierarchy_find(kept, hierarchy->path)) &&
            !hierarchy_remove(hierarchy->path, hierarchy->unified, error))
            return false;
    }
    return true;
}

static CgroupLayout *record_read(const char *path, GError **error)
{
    g_autofree char *packed = NULL;
    gsize size;
    if (!g_file_get_contents(path, &packed, &size, error))
        return NULL;
    CgroupLayout *layout = message_unpack(&cgroup_layout__descriptor, packed, size, NULL);
    if (layout && layout->n_hierarchies <= MAX_HIERARCHIES)
        return layout;
    message_free(layout);
    fault_set(error, FAULT__CODE__BAD_MESSAGE, "%s is damaged", path);
    return NULL;
}

static bool record_write(const char *path, const CgroupLayout *layout, GError **error)
{
    AUTO_MESSAGE CgroupLayout *former = record_read(path, NULL);
    /* A full disk must not keep an agent from restarting. */
    if (former && messages_are_equal(former, layout))
        return true;
    g_autoptr(GBytes) packed = message_pack(layout);
    ProtobufCBinaryData bytes = binary_borrow(packed);
    return g_file_set_contents(path, bytes.len ? (char *)bytes.data : "", (gssize)bytes.len, error);
}

struct cgroup *cgroup_root_open(const char *spool_dir, GError **error)
{
    g_autofree char *record = g_build_filename(spool_dir, RECORD, NULL);
    CgroupLayout *layout = record_read(record, error);
    if (!layout)
        return NULL;
    g_autoptr(Cgroup) root = g_new0(struct cgroup, 1);
    root->layout = layout;
    root->name = g_steal_pointer(&record);
    for (size_t i = 0; i < MAX_HIERARCHIES; i++)
        root->dirs[i].fd = -1;
    for (size_t i = 0; i < layout->n_hierarchies; i++) {
        root->dirs[i] =
            cgroup_dir_open(layout->hierarchies[i]->path, layout->hierarchies[i]->unified);
        if (root->dirs[i].fd < 0) {
            fault_set_errno(error, "cannot open %s", root->dirs[i].path);
            return NULL;
        }
    }
    return g_steal_pointer(&root);
}

static struct cgroup *root_with_jobs_open(const char *spool_dir)
{
    g_autoptr(Cgroup) root = cgroup_root_open(spool_dir, NULL);
    g_autoptr(GPtrArray) jobs = root ? cgroup_children(root) : NULL;
    return jobs && jobs->len > 0 ? g_steal_pointer(&root) : NULL;
}

/* An older agent's root has no limit on processes. Jobs that start from now on get one. */
static void pids_add(struct cgroup *root)
{
    if (layout_roles(root->layout) & ROLE(PIDS))
        return;
    const struct cgroup_dir *dir = cgroup_dir_for(root, ROLE(TRACK));
    if (dir->unified) {
        g_autofree char *above = g_path_get_dirname(dir->path);
        g_auto(CgroupDir) base = cgroup_dir_open(above, true);
        cgroup_dir_write(&base, "cgroup.subtree_control", "+pids", NULL);
    }
    if (dir->unified && cgroup_dir_write(dir, "cgroup.subtree_control", "+pids", NULL))
        hierarchy_add(root->layout, dir, ROLE(PIDS));
    else
        v1_add(root->layout, strrchr(dir->path, '/') + 1, &(struct v1_role){ "pids", ROLE(PIDS) },
               NULL);
    record_write(root->name, root->layout, NULL);
}

struct cgroup *cgroup_root_prepare(const char *spool_dir, GError **error)
{
    g_autoptr(Cgroup) kept = root_with_jobs_open(spool_dir);
    if (kept) {
        pids_add(kept);
        return cgroup_root_open(spool_dir, error);
    }
    g_autofree char *name = root_name(spool_dir, error);
    if (!name)
        return NULL;
    g_autofree char *record = g_build_filename(spool_dir, RECORD, NULL);
    AUTO_MESSAGE CgroupLayout *former = record_read(record, NULL);
    AUTO_MESSAGE CgroupLayout *layout = message_new(&cgroup_layout__descriptor);
    if (!layout_make(layout, name, error) || !record_write(record, layout, error)) {
        layout_remove(layout, former, NULL);
        return NULL;
    }
    if (former)
        layout_remove(former, layout, NULL);
    return cgroup_root_open(spool_dir, error);
}

static bool memory_cap_lift(const struct cgroup *root, const struct cgroup_dir *dir, GError **error)
{
    const char *none = dir->unified ? "max" : "-1";
    const char *swap = dir->unified ? "memory.swap.max" : "memory.memsw.limit_in_bytes";
    /* In this order, since v1 keeps the limit with swap at or above the one without. */
    return (!root->layout->limits_swap || cgroup_dir_write(dir, swap, none, error)) &&
           cgroup_dir_write(dir, dir->unified ? "memory.max" : "memory.limit_in_bytes", none,
                            error);
}

static bool memory_cap_set(struct cgroup *root, const NodeSettings *settings, GError **error)
{
    const struct cgroup_dir *dir = cgroup_dir_for(root, ROLE(MEMORY));
    if (!dir)
        return true;
    if (!memory_cap_lift(root, dir, error))
        return false;
    uint64_t node_mib = settings->size ? settings->size->memory_mib : 0;
    if (settings->memory_is_scheduled || node_mib <= settings->reserved_memory_mib)
        return true;
    /* A site may let each job exceed its share, but all of them together cannot exceed the node. */
    NodeSettings whole = *settings;
    whole.allowed_memory_percent = 100;
    whole.max_memory_percent = whole.max_swap_percent = 100;
    struct cgroup_limits limits =
        cgroup_limits_for(&whole, node_mib - settings->reserved_memory_mib, NULL);
    return cgroup_memory_limit(root, &limits, error);
}

bool cgroup_root_configure(struct cgroup *root, const NodeSettings *settings, GError **error)
{
    return memory_cap_set(root, settings, error) &&
           cgroup_root_processes_limit(root, settings, error);
}

GPtrArray *cgroup_root_unenforced(const struct cgroup *root)
{
    static const struct {
        unsigned role;
        const char *text;
    } losses[] = {
        { ROLE(TRACK), "no cgroup can be written, so a job's processes outlive a killed shepherd" },
        { ROLE(MEMORY), "memory and swap are not limited" },
        { ROLE(CPUSET), "a job starts on its own CPUs, but can move itself to others" },
        { ROLE(PIDS), "processes are limited for each user, and not for each job" },
    };
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    unsigned roles = layout_roles(root->layout);
    for (size_t i = 0; i < G_N_ELEMENTS(losses); i++)
        if (!(roles & losses[i].role))
            g_ptr_array_add(lines, g_strdup(losses[i].text));
    struct sysinfo machine;
    if (roles & ROLE(MEMORY) && !root->layout->limits_swap && sysinfo(&machine) == 0 &&
        machine.totalswap > 0)
        g_ptr_array_add(lines, g_strdup("swap is not limited: boot with swapaccount=1"));
    return lines;
}

bool cgroup_root_remove(struct cgroup *root, GError **error)
{
    if (!layout_remove(root->layout, NULL, error))
        return false;
    return unlink(root->name) == 0 || errno == ENOENT ||
           fault_set_errno(error, "cannot remove %s", root->name);
}
