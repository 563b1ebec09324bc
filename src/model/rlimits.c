#include "model/rlimits.h"

#include <inttypes.h>

static const struct {
    const char *name;
    bool in_bytes;
} resources[NAMED_LIMITS] = {
    [RLIMIT_CPU] = { "CPU" },
    [RLIMIT_FSIZE] = { "FSIZE", true },
    [RLIMIT_DATA] = { "DATA", true },
    [RLIMIT_STACK] = { "STACK", true },
    [RLIMIT_CORE] = { "CORE", true },
    [RLIMIT_RSS] = { "RSS", true },
    [RLIMIT_NPROC] = { "NPROC" },
    [RLIMIT_NOFILE] = { "NOFILE" },
    [RLIMIT_MEMLOCK] = { "MEMLOCK", true },
    [RLIMIT_AS] = { "AS", true },
};

bool rlimit_is_propagated(const Invocation *invocation, const ResourceLimit *limit,
                          uint32_t propagated)
{
    if (limit->resource >= RLIM_NLIMITS)
        return false;
    return limit->requested ||
           (!invocation->only_requested_limits && propagated >> limit->resource & 1);
}

void rlimits_resolve(struct applied_limits *limits, const Invocation *invocation,
                     uint32_t propagated, const struct rlimit *own)
{
    AppliedLimits *record = &limits->record;
    applied_limits__init(record);
    record->soft = limits->soft;
    record->n_soft = NAMED_LIMITS;
    for (size_t i = 0; i < NAMED_LIMITS; i++)
        limits->soft[i] = (int64_t)(i == RLIMIT_MEMLOCK ? own[i].rlim_max : own[i].rlim_cur);
    for (size_t i = 0; i < invocation->n_limits; i++) {
        const ResourceLimit *limit = invocation->limits[i];
        if (limit->resource >= NAMED_LIMITS)
            continue;
        uint32_t bit = 1U << limit->resource;
        uint64_t most = own[limit->resource].rlim_max;
        if (rlimit_is_propagated(invocation, limit, propagated)) {
            limits->soft[limit->resource] = (int64_t)MIN(limit->soft, most);
            record->inherited |= bit;
            record->requested |= limit->requested ? bit : 0;
            record->lowered |= limit->soft > most ? bit : 0;
        } else if (limit->soft < (uint64_t)limits->soft[limit->resource]) {
            record->left_behind |= bit;
        }
    }
}

uint32_t limits_in_force(const AppliedLimits *limits, uint32_t mask)
{
    uint32_t finite = 0;
    for (size_t i = 0; i < MIN(limits->n_soft, NAMED_LIMITS); i++)
        finite |= limits->soft[i] >= 0 ? 1U << i : 0;
    return finite & mask;
}

static const char *origin_of(const AppliedLimits *limits, uint32_t bit)
{
    if (limits->lowered & bit)
        return "the node's most, below the submitter's";
    if (limits->requested & bit)
        return "the submitter's, by --propagate";
    if (limits->inherited & bit)
        return bit & LOGIN_HOST_LIMITS ? "the submitter's, by PropagateResourceLimits"
                                       : "the submitter's";
    return limits->left_behind & bit ? "the node's, not the submitter's lower one" : "the node's";
}

static void value_format(GString *out, int64_t value, bool in_bytes)
{
    if (value < 0)
        g_string_append(out, "unlimited");
    else if (in_bytes && value && value % 1024 == 0) /* As ulimit counts. */
        g_string_append_printf(out, "%" PRId64 "K", value / 1024);
    else
        g_string_append_printf(out, "%" PRId64, value);
}

void limits_format(GString *out, const AppliedLimits *limits, uint32_t mask)
{
    const char *gap = "";
    for (size_t i = 0; i < MIN(limits->n_soft, NAMED_LIMITS); i++) {
        if (!(mask >> i & 1))
            continue;
        g_string_append_printf(out, "%s%s ", gap, resources[i].name);
        value_format(out, limits->soft[i], resources[i].in_bytes);
        g_string_append_printf(out, " (%s)", origin_of(limits, 1U << i));
        gap = ", ";
    }
}
