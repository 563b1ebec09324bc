/*
 * A set of processes that is confined, counted and ended as one, on cgroup v2, v1 or both. A job's
 * is a child of the root (root.h), and a step's is a child of its job's. The batch script
 * runs in the job's own, until v2 needs it moved to a leaf when the first step starts. Every
 * operation covers the cgroups beneath too. launch.h starts processes.
 *
 * Where no cgroup can be written, the set is the descendants of the process that created it. So a
 * process creates one job's cgroup at most, and reaps every child that it is given. A step's set is
 * then the sessions that were started in it, and their descendants.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/resource.h>

#include "base/bitmap.h"
#include "process/process_memory.h"
#include "proto/agent.pb-c.h"

struct cgroup;
typedef struct cgroup Cgroup;

struct cgroup_limits {
    const struct bitmap *cpus; /* From topology_alloc_cpus(). NULL means all of the parent's. */
    uint64_t memory_bytes;     /* 0 means no limit, on swap either. */
    bool limit_swap;
    uint64_t swap_bytes; /* On top of memory_bytes. */
    /* Each a struct device_number. A step can deny some only if its job's is not NULL. */
    const GArray *denied_devices;
    const uint32_t *swappiness; /* NULL keeps the parent's. */
    uint32_t processes;         /* 0 means no limit. A step is under its job's. */
    uint32_t user_processes;    /* RLIMIT_NPROC, where there is no pids controller. */
};

/* What the site's settings make of an allocation. Borrows both pointers. */
struct cgroup_limits cgroup_limits_for(const NodeSettings *settings, uint64_t memory_mib,
                                       const struct bitmap *cpus);
/* Adds the limits on processes of a job that has so many CPUs. */
void cgroup_limits_processes_set(struct cgroup_limits *limits, const NodeSettings *settings,
                                 uint32_t cpus);
uint32_t node_process_capacity(void); /* What the kernel allowed in all, when first asked. */

/*
 * The name is one path component that starts with a letter, such as "job-7.0". A CPU that the
 * parent no longer has fails a job's with CPUS_LOST, and in a step's is replaced. The caller
 * becomes a subreaper. A failure is the node's fault, and leaves nothing behind. The parent must
 * outlive the result.
 */
struct cgroup *cgroup_create(struct cgroup *parent, const char *name,
                             const struct cgroup_limits *limits, GError **error);

/* For recovery. One that is partly or wholly gone opens too, and what is gone counts as empty. */
struct cgroup *cgroup_open(struct cgroup *parent, const char *name, GError **error);
GPtrArray *cgroup_children(const struct cgroup *parent); /* An array that owns the names. */

void cgroup_free(struct cgroup *cgroup); /* Leaves the kernel's cgroup. Accepts NULL. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cgroup, cgroup_free)

/* As fork(). The child calls cgroup_enter(), which is async-signal-safe, before all else. */
pid_t cgroup_fork(const struct cgroup *cgroup, bool *forked_inside);
/* Returns NULL, or with errno set the path of the directory that could not be joined. */
const char *cgroup_enter(const struct cgroup *cgroup, bool forked_inside);
/* The CPUs that a process must bind itself to, where no cpuset could be made. Borrowed, or NULL. */
const struct bitmap *cgroup_affinity(const struct cgroup *cgroup);

/* Moves in a process that was started elsewhere. Its children so far stay where they are. */
bool cgroup_adopt(struct cgroup *cgroup, pid_t pid, GError **error);

/* None of these waits for the processes to obey. */
void cgroup_signal(struct cgroup *cgroup, int number);
void cgroup_kill(struct cgroup *cgroup); /* Also those that are frozen or forking. */
bool cgroup_freeze(struct cgroup *cgroup, bool frozen, GError **error);

bool cgroup_confines_devices(const struct cgroup *cgroup); /* Whether its children can be. */

GArray *cgroup_processes(const struct cgroup *cgroup); /* Of pid_t. Caller frees. */

/*
 * A borrowed descriptor, or -1, that becomes readable when a killed cgroup may have emptied or
 * there may have been an OOM kill, and stays so until cgroup_is_empty() is called. Ask before each
 * wait, since what happened before the first call wakes nobody. That call costs as much as a tenth
 * of a trivial job, so it is best put off until the job has lasted a moment.
 */
int cgroup_watch(struct cgroup *cgroup, GError **error);
bool cgroup_is_empty(struct cgroup *cgroup);
uint64_t cgroup_oom_kills(struct cgroup *cgroup);
/* Whether its own memory limit, or for a step its job's, has been reached. */
bool cgroup_limit_was_reached(const struct cgroup *cgroup);
/* The end of its path in the memory hierarchy, from the root's name on. Borrowed, or NULL. */
const char *cgroup_memory_path(const struct cgroup *cgroup);

/* The kernel's CPUs that it may use now. NULL with no error if it has no cpuset. Caller frees. */
struct bitmap *cgroup_effective_cpus(const struct cgroup *cgroup, GError **error);
/* The wanted CPUs, with each that is not allowed replaced by one that is, if any. Caller frees. */
struct bitmap *cgroup_cpus_fit(const struct bitmap *wanted, const struct bitmap *allowed);

bool cgroup_forks_were_refused(const struct cgroup *cgroup);
uint32_t cgroup_user_processes(const struct cgroup *cgroup); /* Its RLIMIT_NPROC, or 0 for none. */

/* What its memory limit is compared with, so with page cache. */
uint64_t cgroup_memory_peak(const struct cgroup *cgroup);
/* Its anonymous and shared memory now, with each page counted once. False if that is unknown. */
bool cgroup_resident_read(const struct cgroup *cgroup, struct resident *resident);

Usage cgroup_usage(struct cgroup *cgroup); /* CPU time. Read it after reaping, before removal. */
/* For each process started in a step's. This stands in for the counts that a kernel lacks. */
void cgroup_reaped_add(struct cgroup *cgroup, const struct rusage *usage);

/* Fails while it has a process. The caller still frees it. */
bool cgroup_remove(struct cgroup *cgroup, GError **error);
