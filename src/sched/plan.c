/* Each node's planned use over time, as a list of steps. */
#include "sched/plan.h"

#include <string.h>

#include "sched/gres_pool.h"
#include "sched/node_resources.h"

/* More CPUs than any node has. */
#define WHOLE_NODE (1 << 20)

/* What is used from this moment until the next step. */
struct step {
    int64_t from;
    struct amounts used;
};

/* The first step is from INT64_MIN, the last uses nothing, and no two neighbours are alike. */
struct timeline {
    uint32_t count;
    uint32_t capacity;
    struct step *steps; /* NULL until the plan changes this node. */
};

struct plan {
    const struct plan *base;
    size_t nodes;
    struct timeline *timelines;
};

struct amounts amounts_of(const struct inventory *inventory, size_t node, const NodeAlloc *alloc,
                          bool excludes_other_users)
{
    struct amounts amounts = { {
        [RESOURCE_CPUS] = excludes_other_users ? WHOLE_NODE : alloc->cpus,
        [RESOURCE_MEMORY] = (int64_t)MIN(alloc->memory_mib, (uint64_t)PLAN_HORIZON),
    } };
    gres_pool_amounts_add(inventory->gres_pools->pdata[node], alloc, &amounts);
    return amounts;
}

struct plan *plan_new(size_t nodes, const struct plan *base)
{
    struct plan *plan = g_new(struct plan, 1);
    *plan = (struct plan){ base, nodes, g_new0(struct timeline, nodes) };
    return plan;
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    for (size_t node = 0; node < plan->nodes; node++)
        g_free(plan->timelines[node].steps);
    g_free(plan->timelines);
    g_free(plan);
}

bool plan_has_changed(const struct plan *plan, size_t node)
{
    return node < plan->nodes && plan->timelines[node].steps != NULL;
}

static const struct timeline *timeline_find(const struct plan *plan, size_t node)
{
    static struct step nothing = { .from = INT64_MIN };
    static const struct timeline unused = { .count = 1, .steps = &nothing };
    while (plan && !plan_has_changed(plan, node))
        plan = plan->base;
    return plan ? &plan->timelines[node] : &unused;
}

/* The step that is in force at this moment. */
static uint32_t step_find(const struct timeline *timeline, int64_t moment)
{
    uint32_t low = 0;
    for (uint32_t high = timeline->count - 1; low < high;) {
        uint32_t middle = high - (high - low) / 2;
        if (timeline->steps[middle].from <= moment)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

/* Returns the step that begins at this moment, made if need be. */
static uint32_t step_split(struct timeline *timeline, int64_t moment)
{
    uint32_t index = step_find(timeline, moment);
    struct step *step = &timeline->steps[index];
    if (step->from == moment)
        return index;
    memmove(step + 1, step, (timeline->count++ - index) * sizeof(*step));
    step[1].from = moment;
    return index + 1;
}

static void step_merge(struct timeline *timeline, uint32_t index)
{
    struct step *step = &timeline->steps[index];
    if (index > 0 && memcmp(&step->used, &step[-1].used, sizeof(step->used)) == 0)
        memmove(step, step + 1, (--timeline->count - index) * sizeof(*step));
}

/* The plan's own timeline for the node, with room for two more steps. */
static struct timeline *timeline_open(struct plan *plan, size_t node)
{
    if (node >= plan->nodes) {
        plan->timelines = g_renew(struct timeline, plan->timelines, node + 1);
        while (plan->nodes <= node)
            plan->timelines[plan->nodes++] = (struct timeline){ 0 };
    }
    struct timeline *timeline = &plan->timelines[node];
    const struct timeline *source = timeline_find(plan, node);
    if (timeline->capacity < source->count + 2) {
        timeline->capacity = source->count + source->count / 2 + 2;
        timeline->steps = g_renew(struct step, timeline->steps, timeline->capacity);
    }
    if (source != timeline) {
        timeline->count = source->count;
        memcpy(timeline->steps, source->steps, source->count * sizeof(struct step));
    }
    return timeline;
}

void plan_add(struct plan *plan, size_t node, struct interval period, struct amounts amounts,
              int sign)
{
    struct timeline *timeline = timeline_open(plan, node);
    uint32_t first = step_split(timeline, period.from);
    uint32_t end = step_split(timeline, period.until);
    for (uint32_t i = first; i < end; i++)
        for (int kind = 0; kind < RESOURCE_COUNT; kind++)
            timeline->steps[i].used.of[kind] += sign * amounts.of[kind];
    step_merge(timeline, end);
    step_merge(timeline, first);
}

void plan_prefetch(const struct plan *plan, size_t node)
{
    const struct timeline *timeline = timeline_find(plan, node);
    for (uint32_t quarter = 0; quarter <= 4; quarter++)
        __builtin_prefetch(&timeline->steps[(timeline->count - 1) * quarter / 4]);
}

struct peak plan_peak(const struct plan *plan, size_t node, struct interval period)
{
    const struct timeline *timeline = timeline_find(plan, node);
    const struct step *step = timeline->steps + step_find(timeline, period.from);
    const struct step *last = timeline->steps + timeline->count - 1;
    struct peak peak = { .eases_at = INT64_MAX, .grows_at = INT64_MAX };
    int64_t peak_ends[RESOURCE_COUNT] = { 0 };
    for (; step < last && step->from < period.until; step++)
        for (int kind = 0; kind < RESOURCE_COUNT; kind++)
            if (step->used.of[kind] >= peak.used.of[kind]) {
                peak.used.of[kind] = step->used.of[kind];
                peak_ends[kind] = step[1].from;
            }
    for (int kind = 0; kind < RESOURCE_COUNT; kind++)
        if (peak.used.of[kind] > 0)
            peak.eases_at = MIN(peak.eases_at, peak_ends[kind]);
    if (step < last)
        peak.grows_at = step->from - (period.until - period.from) + 1;
    return peak;
}
