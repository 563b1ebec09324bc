#include "node/cgroup/base.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fault.h"

#define LEAF "drover-others"

static const char *const controllers[] = { "memory", "cpuset", "pids" };

static char *delegated; /* NULL while the base is this process's own. */

static bool list_has(const char *list, const char *separators, const char *word)
{
    g_auto(GStrv) words = g_strsplit_set(list, separators, -1);
    return g_strv_contains((const char *const *)words, word);
}

static char **lines_read(const char *path)
{
    g_autofree char *text = NULL;
    return g_strsplit(g_file_get_contents(path, &text, NULL, NULL) ? text : "", "\n", -1);
}

/* Each reads "4:cpu,cpuacct:/a/b", or "0::/a/b" for the unified hierarchy. */
static char **memberships_read(void)
{
    return lines_read("/proc/self/cgroup");
}

static char *membership_find(const char *controller)
{
    g_auto(GStrv) lines = memberships_read();
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) == 3 &&
            (controller ? list_has(fields[1], ",", controller) : !*fields[1]))
            return g_strdup(fields[2]);
    }
    return NULL;
}

/* Where a line of mountinfo shows this cgroup, or NULL. A container may mount only a subtree. */
static char *mount_locate(const char *line, const char *controller, const char *member)
{
    const char *tail = strstr(line, " - ");
    if (!tail)
        return NULL;
    g_auto(GStrv) mount = g_strsplit(line, " ", 6);    /* id, parent, device, root, mount point */
    g_auto(GStrv) kind = g_strsplit(tail + 3, " ", 3); /* type, source, options */
    if (g_strv_length(mount) < 6 || g_strv_length(kind) < 3 ||
        strcmp(kind[0], controller ? "cgroup" : "cgroup2") != 0 ||
        (controller && !list_has(kind[2], ",", controller)))
        return NULL;
    g_autofree char *root = g_strcompress(mount[3]);
    g_autofree char *point = g_strcompress(mount[4]);
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(member, root, length) != 0 || (member[length] && member[length] != '/'))
        return NULL;
    const char *rest = member + length;
    return g_strconcat(point, strcmp(rest, "/") == 0 ? "" : rest, NULL);
}

static struct cgroup_dir member_open(const char *controller, const char *member)
{
    struct cgroup_dir base = { .fd = -1 };
    /* "/.." is outside this process's cgroup namespace. */
    if (!member || g_str_has_prefix(member, "/.."))
        return base;
    g_auto(GStrv) lines = lines_read("/proc/self/mountinfo");
    /* The last comes first, since a later mount may hide an earlier one. */
    for (size_t i = g_strv_length(lines); i-- > 0;) {
        g_autofree char *path = mount_locate(lines[i], controller, member);
        if (!path)
            continue;
        base = cgroup_dir_open(path, !controller);
        if (cgroup_dir_has(&base, "cgroup.procs"))
            break;
        cgroup_dir_clear(&base);
    }
    return base;
}

struct cgroup_dir cgroup_base_find(const char *controller)
{
    struct cgroup_dir base = member_open(controller, delegated);
    if (base.fd >= 0)
        return base;
    g_autofree char *member = membership_find(controller);
    if (member && !controller && g_str_has_suffix(member, "/" LEAF))
        *strrchr(member, '/') = '\0';
    return member_open(controller, member);
}

void cgroup_base_set(const char *cgroup)
{
    delegated = g_strdup(cgroup);
}

static bool base_join(const struct cgroup_dir *base, pid_t pid, GError **error)
{
    g_auto(CgroupDir) leaf = cgroup_dir_child(base, LEAF);
    return cgroup_dir_write_number(leaf.fd >= 0 ? &leaf : base, "cgroup.procs", (uint64_t)pid,
                                   error);
}

bool cgroup_base_attach(pid_t child, GError **error)
{
    if (!delegated)
        return true;
    bool is_attached = false;
    g_auto(GStrv) lines = memberships_read();
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) < 3)
            continue;
        fields[1][strcspn(fields[1], ",")] = '\0';
        g_auto(CgroupDir) base = member_open(*fields[1] ? fields[1] : NULL, delegated);
        if (base.fd >= 0 && !base_join(&base, child, error))
            return false;
        is_attached |= base.fd >= 0;
    }
    return is_attached ||
           fault_set(error, FAULT__CODE__SYSTEM, "the jobs' cgroup %s has gone", delegated);
}

bool cgroup_lists_controller(const struct cgroup_dir *dir, const char *file, const char *controller)
{
    g_autofree char *text = cgroup_dir_read(dir, file, NULL);
    return text && list_has(text, " \n", controller);
}

static GArray *processes_of(const struct cgroup_dir *dir)
{
    GArray *pids = g_array_new(false, false, sizeof(pid_t));
    cgroup_dir_list(dir, pids);
    return pids;
}

/*
 * Others' processes are moved only in a delegated base, or in a container on pure v2 if all of them
 * can be.
 */
static bool may_move_processes(const GArray *pids)
{
    if (delegated || (pids->len == 1 && g_array_index(pids, pid_t, 0) == getpid()))
        return true;
    for (guint i = 0; i < pids->len; i++)
        if (g_array_index(pids, pid_t, i) == 0)
            return false;
    g_auto(GStrv) hierarchies = memberships_read();
    bool pure_v2 = hierarchies[0] && g_str_has_prefix(hierarchies[0], "0::");
    return pure_v2 && access("/run/systemd/system", F_OK) < 0;
}

/* The kernel lets a cgroup have processes or enable controllers. The machine's root may do both. */
static bool base_processes_move(const struct cgroup_dir *base)
{
    if (!cgroup_dir_has(base, "cgroup.type"))
        return true;
    g_autoptr(GArray) pids = processes_of(base);
    if (pids->len == 0)
        return true;
    if (!may_move_processes(pids))
        return false;
    mkdirat(base->fd, LEAF, 0755);
    g_auto(CgroupDir) leaf = cgroup_dir_child(base, LEAF);
    return leaf.fd >= 0 && cgroup_dir_migrate(base, &leaf);
}

static void controller_switch(const struct cgroup_dir *base, char sign, const char *controller)
{
    g_autofree char *change = g_strdup_printf("%c%s", sign, controller);
    cgroup_dir_write(base, "cgroup.subtree_control", change, NULL);
}

void cgroup_base_delegate(const struct cgroup_dir *base)
{
    for (size_t i = 0; i < G_N_ELEMENTS(controllers); i++)
        if (cgroup_lists_controller(base, "cgroup.controllers", controllers[i]) &&
            !cgroup_lists_controller(base, "cgroup.subtree_control", controllers[i]) &&
            base_processes_move(base))
            controller_switch(base, '+', controllers[i]);
}

void cgroup_base_restore(const struct cgroup_dir *base)
{
    g_autoptr(GPtrArray) children = cgroup_dir_children(base);
    if (children->len != 1 || strcmp(children->pdata[0], LEAF) != 0)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(controllers); i++)
        controller_switch(base, '-', controllers[i]);
    g_auto(CgroupDir) leaf = cgroup_dir_child(base, LEAF);
    if (cgroup_dir_migrate(&leaf, base))
        cgroup_dir_remove(base, LEAF, NULL);
}
