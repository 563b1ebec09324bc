/* What the files that make up a cgroup share with each other. */
#pragma once

#include <sys/types.h>

#include "node/cgroup/cgroup.h"
#include "node/cgroup/dir.h"
#include "proto/host.pb-c.h"

#define ROLE(name) (1U << CGROUP_LAYOUT__ROLE__##name)
#define MAX_HIERARCHIES 6 /* One for each role. */

struct cgroup {
    CgroupLayout *layout; /* The root owns it. */
    struct cgroup *parent;
    char *name;                              /* The root's is the path of its record. */
    struct cgroup_dir dirs[MAX_HIERARCHIES]; /* One for each hierarchy of the layout. */
    bool created_here;                       /* So this process reaps all that runs in it. */

    /* A v1 cpuset that would equal its parent's is not made, and processes join that one. */
    const struct cgroup_dir *shared_cpuset;
    struct bitmap *affinity; /* Stands in for a cpuset that cannot be made. */
    struct cgroup_dir leaf;  /* Once it has a path, the cgroup's own processes live there on v2. */
    bool subtree_enabled;
    uint32_t user_processes; /* Stands in for a pids controller, unless it is 0. */
    GHashTable *sessions;    /* Stands in for a step's cgroup where none can be written. */
    Usage reaped;

    int64_t sweep_time; /* When it was killed for want of cgroup.kill. Monotonic, or 0. */
    uint64_t highest_memory_seen;
    struct cgroup_watch *watch;
};

static inline bool cgroup_is_nested(const struct cgroup *cgroup)
{
    return cgroup->parent && cgroup->parent->parent;
}

/* The directory that has this role, or NULL if there is none. */
const struct cgroup_dir *cgroup_dir_for(const struct cgroup *cgroup, unsigned role);

bool cgroup_memory_limit(const struct cgroup *cgroup, const struct cgroup_limits *limits,
                         GError **error);

bool cgroup_processes_limit(struct cgroup *cgroup, const struct cgroup_limits *limits,
                            GError **error);
/* Keeps an eighth of the node's processes from all jobs together, so that root can still log in. */
bool cgroup_root_processes_limit(const struct cgroup *root, const NodeSettings *settings,
                                 GError **error);

/* Takes a sample where the kernel keeps no peak, and returns whether that is so. */
bool cgroup_memory_sample(struct cgroup *cgroup);

/* These two do nothing before cgroup_watch(). */
void cgroup_watch_refresh(struct cgroup *cgroup);  /* Takes its events. */
void cgroup_watch_schedule(struct cgroup *cgroup); /* Sets its timer. */
void cgroup_watch_free(struct cgroup_watch *watch);
