/*
 * Random workloads on random clusters, under each feature and under all together. Nothing is given
 * twice, no limit is passed, no reservation is broken, backfill delays no protected job, and every
 * job that can run does.
 */
#include "harness/world.h"

#define MULTIFACTOR                                                                                \
    "PriorityWeightFairshare=1000\nPriorityWeightAge=5000\nPriorityWeightJobSize=100\n"            \
    "PriorityWeightQOS=4000\nPriorityMaxAge=60"
#define EASY "SchedulerParameters=bf_protected_jobs=1"
#define ADAPTIVE "SchedulerParameters=adaptive"
#define BUILTIN "SchedulerType=sched/builtin"

enum {
    WITH_MOST = WITH_LIMITS | WITH_RESERVATIONS | WITH_SHARING,
    SAW_BACKFILL = SAW_OVERTAKER | SAW_KEPT_PROMISE,
    SAW_MOST = SAW_LIMIT | SAW_INSIDER | SAW_SHARED_CPU | SAW_SUSPENSION | SAW_REQUEUE,
};

static const struct scenario {
    const char *path;
    uint32_t seeds; /* `-m thorough` tries 50 times as many. */
    unsigned features;
    const char *settings;
    unsigned sights; /* Promises are checked only where they are to be seen kept. */
} scenarios[] = {
    { "/backfill/default", 15, 0, "", SAW_BACKFILL },
    { "/backfill/easy", 15, 0, EASY, SAW_BACKFILL },
    { "/backfill/adaptive", 10, 0, ADAPTIVE, SAW_OVERTAKER },
    { "/backfill/builtin", 10, 0, BUILTIN, SAW_KEPT_PROMISE },
    { "/limits/backfill", 15, WITH_LIMITS, "", SAW_LIMIT | SAW_BACKFILL },
    { "/limits/builtin", 10, WITH_LIMITS, BUILTIN, SAW_LIMIT | SAW_KEPT_PROMISE },
    { "/limits/multifactor", 10, WITH_LIMITS, MULTIFACTOR, SAW_LIMIT | SAW_BACKFILL },
    { "/reservations/default", 10, WITH_RESERVATIONS, "", SAW_INSIDER | SAW_BACKFILL },
    { "/reservations/easy", 10, WITH_RESERVATIONS, EASY, SAW_INSIDER | SAW_BACKFILL },
    { "/reservations/tree", 6, WITH_RESERVATIONS | WITH_SWITCHES, "", SAW_INSIDER },
    { "/together/by-partition", 40, WITH_MOST | WITH_PARTITION_PREEMPTION, "",
      SAW_MOST | SAW_BACKFILL },
    { "/together/by-qos", 40, WITH_MOST | WITH_QOS_PREEMPTION, MULTIFACTOR,
      SAW_MOST | SAW_BACKFILL },
    { "/together/builtin", 10, WITH_MOST | WITH_PARTITION_PREEMPTION, BUILTIN,
      SAW_LIMIT | SAW_INSIDER },
};

/* A suspended job uses memory, but no CPU. */
static void occupancy_check(struct world *world)
{
    uint64_t memory_mib[MAX_NODES] = { 0 };
    uint32_t holders[MAX_NODES][MAX_CPUS] = { 0 }, room[MAX_NODES][MAX_CPUS] = { 0 };
    HOLDER_FOREACH(job, world)
        for (uint32_t node = 0, i = 0; node < world->nodes; node++) {
            if (!(job->timed.nodes >> node & 1))
                continue;
            const NodeAlloc *alloc = job->timed.run->allocs[i++];
            uint32_t cpus = alloc->cpu_ids.data[0], sharers = world->classes[job->class].sharers;
            g_assert_cmpuint(memory_mib[node] += alloc->memory_mib, <=, NODE_MEMORY);
            g_assert_cmpuint(__builtin_popcount(cpus), ==, alloc->cpus);
            g_assert_cmpuint(cpus >> world->node_cpus, ==, 0);
            for (uint32_t cpu = 0; cpu < MAX_CPUS && !job->is_suspended; cpu++) {
                if (!(cpus >> cpu & 1))
                    continue;
                room[node][cpu] = MIN(room[node][cpu] ?: sharers, sharers);
                g_assert_cmpuint(++holders[node][cpu], <=, room[node][cpu]);
                world->seen |= holders[node][cpu] > 1 ? SAW_SHARED_CPU : 0;
            }
        }
}

static void victims_check(struct world *world)
{
    HOLDER_FOREACH(job, world) {
        g_assert_true(!job->preemptor || world->jobs[job->preemptor - 1].class > job->class);
        g_assert_true(!job->is_suspended ||
                      g_str_equal(world->classes[job->class].preempt_mode, "SUSPEND"));
        world->seen |= job->is_suspended ? SAW_SUSPENSION : 0;
        world->seen |= job->timed.attempt ? SAW_REQUEUE : 0;
    }
}

static bool precedes(const struct world *world, const struct specimen *a, const struct specimen *b)
{
    if (a->names_reservation != b->names_reservation)
        return a->names_reservation;
    if (world->features & WITH_PARTITION_PREEMPTION && a->class != b->class)
        return a->class > b->class;
    return a->priority != b->priority ? a->priority > b->priority : a < b;
}

/* The first in line, or NULL while a limit blocks it, since it may come to claim a place. */
static const struct specimen *leader_find(const struct world *world)
{
    const struct specimen *leader = NULL;
    SPECIMEN_FOREACH(job, world)
        if (job->is_waiting && limits_allow_alone(world, job) &&
            (!leader || precedes(world, job, leader)))
            leader = job;
    /* One that a limit confines to some nodes has no such reason, but is not planned either. */
    return leader && world->features & WITH_LIMITS && !leader->expected_start ? NULL : leader;
}

/* The earliest start that a job was given while it led. */
struct promise {
    const struct specimen *job;
    int64_t start;
};

/*
 * A job that ranks higher or could preempt may take its place. So may one that already has victims,
 * and those that it suspends end late.
 */
static bool promise_is_void(const struct world *world, const struct specimen *promised)
{
    bool preempts = world->features & (WITH_PARTITION_PREEMPTION | WITH_QOS_PREEMPTION);
    HOLDER_FOREACH(job, world) {
        bool is_better =
            precedes(world, job, promised) || (preempts && job->class > promised->class);
        if (job->preemptor || (job->timed.start_time == world->now && is_better))
            return true;
    }
    return false;
}

static void promise_check(struct world *world, struct promise *promise)
{
    const struct specimen *leader = leader_find(world), *job = promise->job;
    bool has_started = job && !job->is_waiting;
    if (job && !promise_is_void(world, job) && (has_started || job == leader)) {
        g_assert_cmpint(world->now + !has_started, <=, promise->start);
        world->seen |= has_started ? SAW_KEPT_PROMISE : 0;
    } else {
        job = NULL;
    }
    if (!leader || !leader->expected_start || promise_is_void(world, leader))
        *promise = (struct promise){ job == leader ? job : NULL, promise->start };
    else if (job != leader || leader->expected_start < promise->start)
        *promise = (struct promise){ leader, leader->expected_start };
}

/* Within one partition, since others may have other nodes. */
static bool has_overtaker(const struct world *world)
{
    SPECIMEN_FOREACH(job, world)
        for (const struct specimen *earlier = world->jobs; earlier < job; earlier++)
            if (earlier->class == job->class && job->timed.start_time < earlier->timed.start_time)
                return true;
    return false;
}

static unsigned world_run(const struct scenario *scenario, uint32_t seed)
{
    g_test_message("seed %u", seed);
    g_autoptr(World) world = world_new(seed, scenario->features, scenario->settings);
    bool promises = scenario->sights & SAW_KEPT_PROMISE;
    struct promise promise = { 0 };
    while (world_step(world)) {
        occupancy_check(world);
        victims_check(world);
        if (world->features & WITH_LIMITS)
            limits_check(world);
        if (world->features & WITH_RESERVATIONS)
            reservations_check(world);
        if (promises)
            promise_check(world, &promise);
    }
    return world->seen | (has_overtaker(world) ? SAW_OVERTAKER : 0);
}

static void scenario_test(const void *data)
{
    const struct scenario *scenario = data;
    unsigned seen = 0;
    for (uint32_t seed = 1; seed <= scenario->seeds * (g_test_thorough() ? 50 : 1); seed++)
        seen |= world_run(scenario, seed);
    g_assert_cmphex(seen & scenario->sights, ==, scenario->sights);
    if (!scenario->features && strstr(scenario->settings, BUILTIN))
        g_assert_false(seen & SAW_OVERTAKER);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(scenarios); i++)
        g_test_add_data_func(scenarios[i].path, &scenarios[i], scenario_test);
    return g_test_run();
}
