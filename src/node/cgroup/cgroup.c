/* A cgroup's life: made with its limits, entered, reopened and removed. */
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/fault.h"
#include "base/fd.h"
#include "node/cgroup/device_filter.h"
#include "node/cgroup/private.h"
#include "process/kernel.h"
#include "proto/message.h"

/* Far beyond any machine, and small enough that sums and percentages cannot overflow. */
#define MAX_LIMIT_BYTES (UINT64_C(1) << 60)
#define LEAF "batch"
#define SUBTREE_TRIES 10 /* With doubling pauses from a millisecond. */

static uint64_t percent_in_bytes(uint64_t mib, uint32_t percent)
{
    double bytes = (double)mib * (1 << 20) * percent / 100;
    return bytes < (double)MAX_LIMIT_BYTES ? (uint64_t)bytes : MAX_LIMIT_BYTES;
}

static uint64_t node_part_bytes(const NodeSettings *settings, uint32_t percent)
{
    bool binds = percent > 0 && percent < 100 && settings->size && settings->size->memory_mib;
    return binds ? percent_in_bytes(settings->size->memory_mib, percent) : MAX_LIMIT_BYTES;
}

struct cgroup_limits cgroup_limits_for(const NodeSettings *settings, uint64_t memory_mib,
                                       const struct bitmap *cpus)
{
    struct cgroup_limits limits = { .cpus = settings->constrain_cpus ? cpus : NULL };
    if (settings->constrain_swap && settings->sets_swappiness)
        limits.swappiness = &settings->swappiness;
    uint64_t most = node_part_bytes(settings, settings->max_memory_percent);
    if (memory_mib == 0 && most < MAX_LIMIT_BYTES)
        memory_mib = settings->size->memory_mib;
    if (memory_mib == 0 || (!settings->constrain_memory && !settings->constrain_swap))
        return limits;
    uint64_t memory = percent_in_bytes(memory_mib, settings->allowed_memory_percent ?: 100);
    memory = MIN(memory, most);
    limits.memory_bytes = MAX(memory, percent_in_bytes(settings->min_memory_mib, 100));
    limits.limit_swap = settings->constrain_swap;
    uint64_t most_with_swap = node_part_bytes(settings, settings->max_swap_percent);
    limits.swap_bytes = MIN(percent_in_bytes(memory_mib, settings->allowed_swap_percent),
                            most_with_swap - MIN(most_with_swap, limits.memory_bytes));
    if (!settings->constrain_memory) {
        /* Only the sum is limited, so memory may take all of it. */
        limits.memory_bytes += limits.swap_bytes;
        limits.swap_bytes = 0;
    }
    return limits;
}

const struct cgroup_dir *cgroup_dir_for(const struct cgroup *cgroup, unsigned role)
{
    for (size_t i = 0; i < cgroup->layout->n_hierarchies; i++)
        if (cgroup->layout->hierarchies[i]->roles & role && cgroup->dirs[i].fd >= 0)
            return &cgroup->dirs[i];
    return NULL;
}

static struct cgroup *child_new(struct cgroup *parent, const char *name, GError **error)
{
    if (!g_ascii_isalpha(*name) || strchr(name, '/')) {
        fault_set(error, FAULT__CODE__BAD_INPUT, "\"%s\" cannot be the name of a cgroup", name);
        return NULL;
    }
    struct cgroup *cgroup = g_new0(struct cgroup, 1);
    cgroup->layout = parent->layout;
    cgroup->parent = parent;
    cgroup->name = g_strdup(name);
    for (size_t i = 0; i < MAX_HIERARCHIES; i++)
        cgroup->dirs[i].fd = -1;
    return cgroup;
}

void cgroup_free(struct cgroup *cgroup)
{
    if (!cgroup)
        return;
    for (size_t i = 0; i < cgroup->layout->n_hierarchies; i++)
        cgroup_dir_clear(&cgroup->dirs[i]);
    if (!cgroup->parent)
        message_free(cgroup->layout);
    g_clear_pointer(&cgroup->watch, cgroup_watch_free);
    if (cgroup->leaf.path)
        cgroup_dir_clear(&cgroup->leaf);
    g_clear_pointer(&cgroup->sessions, g_hash_table_unref);
    g_free(cgroup->affinity);
    g_free(cgroup->name);
    g_free(cgroup);
}

bool cgroup_memory_limit(const struct cgroup *cgroup, const struct cgroup_limits *limits,
                         GError **error)
{
    const struct cgroup_dir *dir = cgroup_dir_for(cgroup, ROLE(MEMORY));
    if (dir && !dir->unified && limits->swappiness &&
        !cgroup_dir_write_number(dir, "memory.swappiness", *limits->swappiness, error))
        return false;
    if (!dir || limits->memory_bytes == 0)
        return true;
    const char *file = dir->unified ? "memory.max" : "memory.limit_in_bytes";
    if (!cgroup_dir_write_number(dir, file, limits->memory_bytes, error))
        return false;
    if (!limits->limit_swap)
        return true;
    if (!cgroup->layout->limits_swap) {
        /* Without swap accounting, v1 can still be told never to swap at the limit. */
        return dir->unified || limits->swap_bytes > 0 ||
               cgroup_dir_write(dir, "memory.swappiness", "0", error);
    }
    if (dir->unified)
        return cgroup_dir_write_number(dir, "memory.swap.max", limits->swap_bytes, error);
    return cgroup_dir_write_number(dir, "memory.memsw.limit_in_bytes",
                                   limits->memory_bytes + limits->swap_bytes, error);
}

static const char *effective_cpus_file(const struct cgroup_dir *dir)
{
    return dir->unified ? "cpuset.cpus.effective" : "cpuset.effective_cpus";
}

struct bitmap *cgroup_effective_cpus(const struct cgroup *cgroup, GError **error)
{
    const struct cgroup_dir *dir = cgroup_dir_for(cgroup, ROLE(CPUSET));
    g_autofree char *text = dir ? cgroup_dir_read(dir, effective_cpus_file(dir), error) : NULL;
    g_autoptr(Bitmap) cpus = text ? bitmap_parse(text, MAX_KERNEL_CPUS, error) : NULL;
    if (!cpus || bitmap_count(cpus) > 0)
        return g_steal_pointer(&cpus);
    fault_set(error, FAULT__CODE__SYSTEM, "%s/%s has no CPU left", dir->path,
              effective_cpus_file(dir));
    return NULL;
}

static bool cpus_loss_report(const struct cgroup_dir *dir, const struct bitmap *wanted,
                             const struct bitmap *allowed, GError **error)
{
    g_autoptr(GString) text = g_string_new("it was given CPUs ");
    bitmap_format(text, wanted);
    g_string_append_printf(text, ", but %s/%s has shrunk to ", dir->path, effective_cpus_file(dir));
    bitmap_format(text, allowed);
    return fault_set(error, FAULT__CODE__CPUS_LOST, "%s", text->str);
}

struct bitmap *cgroup_cpus_fit(const struct bitmap *wanted, const struct bitmap *allowed)
{
    struct bitmap *cpus = bitmap_copy(wanted);
    bitmap_and(cpus, allowed);
    size_t missing = bitmap_count(wanted) - bitmap_count(cpus);
    /* From the top, since the scheduler hands out the lowest first. */
    for (size_t cpu = allowed->size; missing > 0 && cpu-- > 0;) {
        if (bitmap_test(allowed, cpu) && !bitmap_test(cpus, cpu)) {
            bitmap_set(cpus, cpu);
            missing--;
        }
    }
    return cpus;
}

/* Leaves *cpus NULL where the parent's cpuset says it all already. */
static bool cpus_choose(struct cgroup *cgroup, const struct bitmap *wanted, struct bitmap **cpus,
                        GError **error)
{
    if (!wanted)
        return true;
    const struct cgroup_dir *above = cgroup_dir_for(cgroup->parent, ROLE(CPUSET));
    if (!above) {
        cgroup->shared_cpuset = cgroup->parent->shared_cpuset;
        cgroup->affinity = bitmap_copy(wanted);
        return true;
    }
    g_autoptr(Bitmap) allowed = cgroup_effective_cpus(cgroup->parent, error);
    if (!allowed)
        return false;
    if (!cgroup_is_nested(cgroup) && !bitmap_contains(allowed, wanted))
        return cpus_loss_report(above, wanted, allowed, error);
    g_autoptr(Bitmap) fitted = cgroup_cpus_fit(wanted, allowed);
    if (!bitmap_contains(fitted, allowed))
        *cpus = g_steal_pointer(&fitted);
    else if (!above->unified)
        cgroup->shared_cpuset = above;
    return true;
}

static bool cpus_limit(const struct cgroup *cgroup, const struct bitmap *cpus, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    bitmap_format(text, cpus);
    return cgroup_dir_write(cgroup_dir_for(cgroup, ROLE(CPUSET)), "cpuset.cpus", text->str, error);
}

static bool dir_make(struct cgroup_dir *dir, const struct cgroup_dir *parent, const char *name,
                     GError **error)
{
    int result = mkdirat(parent->fd, name, 0755);
    /* A leftover cgroup must not pass its counters and limits on to a new job. */
    if (result < 0 && errno == EEXIST && cgroup_dir_remove(parent, name, NULL))
        result = mkdirat(parent->fd, name, 0755);
    if (result == 0)
        *dir = cgroup_dir_child(parent, name);
    return dir->fd >= 0 || fault_set_errno(error, "cannot create %s/%s", parent->path, name);
}

/* v2 gives controllers only to the children of a cgroup that has no process of its own. */
static bool cgroup_subtree_enable(struct cgroup *cgroup, GError **error)
{
    const struct cgroup_dir *dir = cgroup_dir_for(cgroup, ROLE(TRACK));
    bool memory = dir == cgroup_dir_for(cgroup, ROLE(MEMORY));
    bool cpuset = dir == cgroup_dir_for(cgroup, ROLE(CPUSET));
    if (cgroup->subtree_enabled || !dir || !dir->unified || (!memory && !cpuset))
        return true;
    if (!cgroup->leaf.path) {
        struct cgroup_dir leaf = { .fd = -1 };
        if (!dir_make(&leaf, dir, LEAF, error)) {
            cgroup_dir_clear(&leaf);
            return false;
        }
        cgroup->leaf = leaf;
    }
    const char *change = !cpuset ? "+memory" : memory ? "+memory +cpuset" : "+cpuset";
    /* A process that is exiting can no longer be moved, and counts until it has finished. */
    for (int tries = 0; tries < SUBTREE_TRIES; tries++) {
        cgroup_dir_migrate(dir, &cgroup->leaf);
        cgroup->subtree_enabled = cgroup_dir_write(dir, "cgroup.subtree_control", change, NULL);
        if (cgroup->subtree_enabled || errno != EBUSY)
            break;
        g_usleep(1000UL << tries);
    }
    return cgroup->subtree_enabled ||
           fault_set_errno(error, "cannot enable %s in %s", change, dir->path);
}

/* A step that names no CPUs stays on its job's. v1 does not do that by itself. */
static void cpus_inherit(struct cgroup *cgroup)
{
    const struct cgroup *parent = cgroup->parent;
    const struct cgroup_dir *above = cgroup_dir_for(parent, ROLE(CPUSET));
    cgroup->shared_cpuset = above && !above->unified ? above : parent->shared_cpuset;
    cgroup->affinity = parent->affinity ? bitmap_copy(parent->affinity) : NULL;
}

bool cgroup_confines_devices(const struct cgroup *cgroup)
{
    return cgroup_dir_for(cgroup, ROLE(DEVICES)) != NULL;
}

static bool devices_limit(const struct cgroup *cgroup, const GArray *denied, GError **error)
{
    const struct cgroup_dir *dir = cgroup_dir_for(cgroup, ROLE(DEVICES));
    return !dir || !denied || denied->len == 0 || device_filter_apply(dir, denied, error);
}

/* On v1 each directory costs time, so a hierarchy that would limit nothing gets none. */
static bool dir_is_needed(const struct cgroup *cgroup, unsigned roles,
                          const struct cgroup_limits *limits, const struct bitmap *cpus)
{
    switch (roles) {
    case ROLE(CPUSET):
        return cpus != NULL;
    case ROLE(DEVICES): /* Tasks join only their step's, so it has one wherever its job does. */
        return limits->denied_devices || cgroup_is_nested(cgroup);
    case ROLE(PIDS):
        return limits->processes > 0;
    default:
        return true;
    }
}

static bool dirs_make(struct cgroup *cgroup, const struct cgroup_limits *limits, GError **error)
{
    g_autoptr(Bitmap) cpus = NULL;
    if (!cpus_choose(cgroup, limits->cpus, &cpus, error))
        return false;
    for (size_t i = 0; i < cgroup->layout->n_hierarchies; i++) {
        const struct cgroup_dir *above = &cgroup->parent->dirs[i];
        bool needed = dir_is_needed(cgroup, cgroup->layout->hierarchies[i]->roles, limits, cpus);
        if (needed && above->fd >= 0 && !dir_make(&cgroup->dirs[i], above, cgroup->name, error))
            return false;
    }
    return (!cpus || cpus_limit(cgroup, cpus, error)) &&
           cgroup_memory_limit(cgroup, limits, error) &&
           cgroup_processes_limit(cgroup, limits, error) &&
           devices_limit(cgroup, limits->denied_devices, error);
}

struct cgroup *cgroup_create(struct cgroup *parent, const char *name,
                             const struct cgroup_limits *limits, GError **error)
{
    g_autoptr(Cgroup) cgroup = child_new(parent, name, error);
    if (!cgroup)
        return NULL;
    cgroup->created_here = true;
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0) {
        fault_set_errno(error, "cannot become a subreaper");
        return NULL;
    }
    if (cgroup_is_nested(cgroup)) {
        if (!cgroup_subtree_enable(parent, error))
            return NULL;
        if (!limits->cpus)
            cpus_inherit(cgroup);
        if (cgroup->layout->n_hierarchies == 0)
            cgroup->sessions = g_hash_table_new(NULL, NULL);
    }
    if (!dirs_make(cgroup, limits, error)) {
        cgroup_remove(cgroup, NULL);
        return NULL;
    }
    return g_steal_pointer(&cgroup);
}

struct cgroup *cgroup_open(struct cgroup *parent, const char *name, GError **error)
{
    g_autoptr(Cgroup) cgroup = child_new(parent, name, error);
    for (size_t i = 0; cgroup && i < parent->layout->n_hierarchies; i++) {
        if (parent->dirs[i].fd < 0)
            continue;
        cgroup->dirs[i] = cgroup_dir_child(&parent->dirs[i], name);
        if (cgroup->dirs[i].fd < 0 && errno != ENOENT) {
            fault_set_errno(error, "cannot open %s", cgroup->dirs[i].path);
            return NULL;
        }
    }
    return g_steal_pointer(&cgroup);
}

/* The tracking hierarchy comes first and goes last, so it names every cgroup that is partly there.
 */
GPtrArray *cgroup_children(const struct cgroup *parent)
{
    const struct cgroup_dir *dir = cgroup_dir_for(parent, ROLE(TRACK));
    return dir ? cgroup_dir_children(dir) : g_ptr_array_new();
}

bool cgroup_remove(struct cgroup *cgroup, GError **error)
{
    g_clear_pointer(&cgroup->watch, cgroup_watch_free);
    for (size_t i = cgroup->layout->n_hierarchies; i-- > 0;) {
        if (!cgroup->dirs[i].path)
            continue;
        if (!cgroup_dir_remove(&cgroup->parent->dirs[i], cgroup->name, error))
            return false;
        cgroup_dir_clear(&cgroup->dirs[i]);
    }
    return true;
}

/* On v1, a thread that moves itself through `tasks` avoids a lock on the whole machine. */
static const char *join_file(const struct cgroup_dir *dir)
{
    return dir->unified ? "cgroup.procs" : "tasks";
}

pid_t cgroup_fork(const struct cgroup *cgroup, bool *forked_inside)
{
    const struct cgroup_dir *dir =
        cgroup->leaf.path ? &cgroup->leaf : cgroup_dir_for(cgroup, ROLE(TRACK));
    pid_t pid = dir && dir->unified ? kernel_fork_into(dir->fd) : -1;
    *forked_inside = pid >= 0;
    if (*forked_inside)
        return pid;
    pid = fork();
    /* The child joins too. Either may run first, and a kill that follows this call must find it. */
    if (pid > 0 && dir)
        cgroup_dir_write_number(dir, join_file(dir), (uint64_t)pid, NULL);
    if (pid > 0 && cgroup->sessions)
        g_hash_table_add(cgroup->sessions, GINT_TO_POINTER(pid));
    return pid;
}

/* Mounted with another controller, it has a cpuset after all, and must not leave that. */
static const struct cgroup_dir *shared_cpuset_find(const struct cgroup *cgroup)
{
    return cgroup_dir_for(cgroup, ROLE(CPUSET)) ? NULL : cgroup->shared_cpuset;
}

/* In v1's pids hierarchy, a step's processes join its job's directory. */
static const struct cgroup_dir *dir_to_join(const struct cgroup *cgroup, size_t hierarchy)
{
    bool is_jobs =
        cgroup_is_nested(cgroup) && cgroup->layout->hierarchies[hierarchy]->roles == ROLE(PIDS);
    return &(is_jobs ? cgroup->parent : cgroup)->dirs[hierarchy];
}

const char *cgroup_enter(const struct cgroup *cgroup, bool forked_inside)
{
    for (size_t i = 0; i < cgroup->layout->n_hierarchies; i++) {
        const struct cgroup_dir *dir = dir_to_join(cgroup, i);
        if (dir->fd < 0 || (dir->unified && forked_inside))
            continue;
        if (dir->unified && cgroup->leaf.path)
            dir = &cgroup->leaf;
        /*
         * EBUSY: subtree controllers were enabled since the fork, so this is in the leaf already.
         */
        if (!cgroup_dir_write(dir, join_file(dir), "0", NULL) && !(dir->unified && errno == EBUSY))
            return dir->path;
    }
    const struct cgroup_dir *shared = shared_cpuset_find(cgroup);
    return shared && !cgroup_dir_write(shared, join_file(shared), "0", NULL) ? shared->path : NULL;
}

const struct bitmap *cgroup_affinity(const struct cgroup *cgroup)
{
    return cgroup->affinity;
}

static bool process_move(const struct cgroup_dir *dir, pid_t pid, GError **error)
{
    return cgroup_dir_write_number(dir, "cgroup.procs", (uint64_t)pid, error);
}

bool cgroup_adopt(struct cgroup *cgroup, pid_t pid, GError **error)
{
    if (cgroup->layout->n_hierarchies == 0)
        return fault_set(error, FAULT__CODE__DISABLED, "this node has no cgroups to hold it");
    for (size_t i = 0; i < cgroup->layout->n_hierarchies; i++) {
        const struct cgroup_dir *dir = &cgroup->dirs[i];
        if (dir->fd >= 0 &&
            !process_move(dir->unified && cgroup->leaf.path ? &cgroup->leaf : dir, pid, error))
            return false;
    }
    const struct bitmap *cpus = cgroup->affinity;
    if (cpus)
        sched_setaffinity(pid, cpus->size / CHAR_BIT, (const cpu_set_t *)cpus->words);
    const struct cgroup_dir *shared = shared_cpuset_find(cgroup);
    return !shared || process_move(shared, pid, error);
}
