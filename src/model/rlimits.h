/* Which of a submitter's rlimits are propagated to a job, and how that is reported. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/resource.h>

#include "proto/job.pb-c.h"

/* Sites set these to protect a login host, so they stay there unless they are named. */
#define LOGIN_HOST_LIMITS                                                                          \
    (1U << RLIMIT_AS | 1U << RLIMIT_CPU | 1U << RLIMIT_DATA | 1U << RLIMIT_NPROC | 1U << RLIMIT_RSS)

enum { NAMED_LIMITS = RLIMIT_AS + 1 }; /* Those that options can name are the first ten. */

/* `propagated` is as in NodeSettings. This is async-signal-safe. */
bool rlimit_is_propagated(const Invocation *invocation, const ResourceLimit *limit,
                          uint32_t propagated);

struct applied_limits {
    AppliedLimits record;
    int64_t soft[NAMED_LIMITS];
};

/* Works out a job's rlimits on a node whose own, indexed by resource, are `own`. */
void rlimits_resolve(struct applied_limits *limits, const Invocation *invocation,
                     uint32_t propagated, const struct rlimit *own);

/* Those of the mask that are not unlimited. */
uint32_t limits_in_force(const AppliedLimits *limits, uint32_t mask);
/* Those of the mask, as in "STACK 8192K (the submitter's), CORE 0 (the node's)". */
void limits_format(GString *out, const AppliedLimits *limits, uint32_t mask);
