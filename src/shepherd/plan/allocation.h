/* A job's resources on this node, and its details. Fixed for the shepherd's life. */
#pragma once

#include "model/file_pattern.h"
#include "model/job_environment.h"
#include "model/rlimits.h"
#include "node/cgroup/cgroup.h"
#include "node/device_access.h"
#include "node/spool.h"
#include "proto/message.h"
#include "proto/shepherd.pb-c.h"

struct allocation {
    const Assignment *assignment; /* None of its parts is NULL. */
    const struct spool *spool;
    struct job_facts facts;
    const NodeAlloc *alloc;
    const Invocation *invocation; /* NULL unless this node runs the script. */
    char *script;                 /* Its path. */
    struct device_access devices;
    struct cgroup *cgroup;
    uint32_t max_processes;            /* 0 means no limit. */
    struct private_dirs *private_dirs; /* NULL unless the shepherd is within them. */
    GPtrArray *former_governors;       /* NULL without CpuFreqDef. */
};

/* Spools the script, and makes the job's private directories and cgroup. A failure is the node's.
 */
bool allocation_open(struct allocation *allocation, const Assignment *assignment,
                     const struct spool *spool, struct cgroup *root, struct arena *arena,
                     GError **error);

void allocation_dirs_leave(struct allocation *allocation); /* And removes them. */

/* What VSizeFactor allows each process of the job's allocation or a step's, in bytes, or 0. */
uint64_t allocation_address_space(const struct allocation *allocation, const NodeAlloc *alloc);

const HookSettings *allocation_hooks(const struct allocation *allocation); /* Never NULL. */

char *allocation_stream_path(const struct allocation *allocation, enum job_stream stream);
bool allocation_appends(const struct allocation *allocation, Details__OpenMode mode);

/* Once, in the fork server, so that no shepherd need ask the kernel. */
void node_limits_read(void);
/* Fills in the limits that processes start with here, and returns their record. */
AppliedLimits *allocation_limits(const struct allocation *allocation, const Invocation *invocation,
                                 struct applied_limits *limits);
