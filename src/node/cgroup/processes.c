/* The processes in a cgroup: listed, signalled, frozen and killed. */
#include <signal.h>
#include <stdlib.h>

#include "base/fd.h"
#include "node/cgroup/private.h"
#include "process/descendants.h"
#include "process/kernel.h"

#define PIDFDS_AT_ONCE 256
/*
 * Signalling repeats until no new process is found. If forks outrun it, the watch's timer continues
 * it.
 */
#define MAX_SWEEPS 16

static void list_visit(const struct cgroup_dir *dir, void *pids)
{
    cgroup_dir_list(dir, pids);
}

static int pid_compare(const void *first, const void *second)
{
    return *(const pid_t *)first - *(const pid_t *)second;
}

GArray *cgroup_processes(const struct cgroup *cgroup)
{
    GArray *pids = g_array_sized_new(false, false, sizeof(pid_t), 8);
    const struct cgroup_dir *dir = cgroup_dir_for(cgroup, ROLE(TRACK));
    if (dir)
        cgroup_dir_walk(dir, list_visit, pids);
    else if (cgroup->created_here && cgroup->layout->n_hierarchies == 0)
        descendants_list(pids, cgroup->sessions);
    g_array_sort(pids, pid_compare);
    return pids;
}

static bool pids_have(const GArray *sorted, pid_t pid)
{
    return bsearch(&pid, sorted->data, sorted->len, sizeof(pid), pid_compare);
}

/*
 * A pid that is still listed after its pidfd was opened is the job's, however soon pids are reused.
 * Without pidfds a short race remains.
 */
static void batch_signal(const struct cgroup *cgroup, const pid_t *pids, size_t count, int number)
{
    int pidfds[PIDFDS_AT_ONCE];
    for (size_t i = 0; i < count; i++)
        pidfds[i] = kernel_pidfd_open(pids[i]);
    g_autoptr(GArray) members = cgroup_processes(cgroup);
    for (size_t i = 0; i < count; i++) {
        AUTO_FD int pidfd = pidfds[i];
        if (pids_have(members, pids[i]) && (pidfd < 0 || kernel_pidfd_signal(pidfd, number) < 0))
            kill(pids[i], number);
    }
}

/* Signals each process that is not in `done`, and adds it. Returns whether there was any. */
static bool sweep(const struct cgroup *cgroup, int number, GHashTable *done)
{
    g_autoptr(GArray) members = cgroup_processes(cgroup);
    pid_t *pids = (pid_t *)members->data;
    size_t count = 0;
    for (guint i = 0; i < members->len; i++)
        if (pids[i] > 0 && g_hash_table_add(done, GINT_TO_POINTER(pids[i])))
            pids[count++] = pids[i];
    for (size_t at = 0; at < count; at += PIDFDS_AT_ONCE)
        batch_signal(cgroup, pids + at, MIN(count - at, PIDFDS_AT_ONCE), number);
    return count > 0;
}

void cgroup_signal(struct cgroup *cgroup, int number)
{
    /* A child that a handler forks in answer to the signal is not meant to get it too. */
    int sweeps = number == SIGKILL || number == SIGSTOP ? MAX_SWEEPS : 1;
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    while (sweeps > 0 && sweep(cgroup, number, done))
        sweeps--;
}

bool cgroup_freeze(struct cgroup *cgroup, bool frozen, GError **error)
{
    const struct cgroup_dir *dir = cgroup_dir_for(cgroup, ROLE(TRACK));
    if (dir && !dir->unified)
        return cgroup_dir_write(dir, "freezer.state", frozen ? "FROZEN" : "THAWED", error);
    if (dir && cgroup_dir_has(dir, "cgroup.freeze"))
        return cgroup_dir_write(dir, "cgroup.freeze", frozen ? "1" : "0", error);
    cgroup_signal(cgroup, frozen ? SIGSTOP : SIGCONT);
    return true;
}

static void thaw_visit(const struct cgroup_dir *dir, void *unused)
{
    cgroup_dir_write(dir, "freezer.state", "THAWED", NULL);
}

static void kill_one_by_one(struct cgroup *cgroup)
{
    const struct cgroup_dir *dir = cgroup_dir_for(cgroup, ROLE(TRACK));
    cgroup_signal(cgroup, SIGKILL);
    if (dir && !dir->unified) /* On v1, not even SIGKILL reaches a frozen process. */
        cgroup_dir_walk(dir, thaw_visit, NULL);
}

void cgroup_kill(struct cgroup *cgroup)
{
    const struct cgroup_dir *dir = cgroup_dir_for(cgroup, ROLE(TRACK));
    if (dir && dir->unified && kernel_may_use("cgroup-kill") &&
        cgroup_dir_write(dir, "cgroup.kill", "1", NULL))
        return;
    cgroup->sweep_time = g_get_monotonic_time();
    kill_one_by_one(cgroup);
    cgroup_watch_schedule(cgroup);
}

bool cgroup_is_empty(struct cgroup *cgroup)
{
    cgroup_watch_refresh(cgroup);
    if (cgroup->sweep_time)
        kill_one_by_one(cgroup);
    const struct cgroup_dir *dir = cgroup_dir_for(cgroup, ROLE(TRACK));
    if (dir && dir->unified)
        return cgroup_dir_number(dir, "cgroup.events", "populated") == 0;
    g_autoptr(GArray) members = cgroup_processes(cgroup);
    return members->len == 0;
}
