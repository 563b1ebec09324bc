/* Random workloads in random tiers of partitions, with restarts of the controller. */
#include "harness/sim.h"
#include "model/job.h"

enum { SEEDS = 60, JOBS = 50, PARTITIONS = 4, MAX_TURNS = 2000 };

struct tier {
    int tier;
    int sharers;
    const char *mode;
};

struct world {
    struct sim *sim;
    GRand *random;
    struct tier tiers[PARTITIONS];
    const struct tier *tier_of[JOBS + 1]; /* By job id. */
    uint64_t count;
};

static size_t victims_seen, suspensions_seen, sharings_seen;

static int between(const struct world *world, int least, int most)
{
    return g_rand_int_range(world->random, least, most + 1);
}

static char *settings_make(struct world *world)
{
    static const char *const modes[] = { "OFF", "CANCEL", "REQUEUE", "SUSPEND" };
    GString *text = g_string_new(NULL);
    g_string_printf(text, "PreemptType=preempt/partition_prio\nPreemptExemptTime=%d\n",
                    between(world, 0, 3) == 0);
    for (int i = 0; i < PARTITIONS; i++) {
        struct tier *tier = &world->tiers[i];
        tier->tier = between(world, 1, 3);
        tier->sharers = between(world, 0, 2) ? 1 : between(world, 2, 3);
        tier->mode = modes[between(world, 0, 3)];
        int last_node = between(world, 2, SIM_NODES);
        g_string_append_printf(text,
                               "PartitionName=p%d Nodes=n[1-%d] PriorityTier=%d PreemptMode=%s "
                               "OverSubscribe=FORCE:%d GraceTime=%d\n",
                               i, last_node, tier->tier, tier->mode, tier->sharers,
                               50 * between(world, 0, 1));
    }
    return g_string_free(text, false);
}

static void job_submit(struct world *world)
{
    int partition = between(world, 0, PARTITIONS - 1), nodes = between(world, 0, 3) ? 1 : 2;
    int cpus = between(world, 1, SIM_CPUS), memory = 300 * between(world, 1, 6);
    uint64_t id = sim_submit(world->sim, ADA,
                             "shape.partitions=p%d shape.min_nodes=%d shape.cpus_per_task=%d "
                             "shape.memory_scope=PER_NODE shape.memory_mib=%d terms.time_limit=%d",
                             partition, nodes, cpus, memory, between(world, 100, 500));
    g_assert_cmpuint(id, ==, ++world->count);
    world->tier_of[id] = &world->tiers[partition];
}

/* As the agent sees it: stopped processes use memory, but no CPU. */
static void assert_node_is_not_overfull(const struct world *world, const struct sim_agent *agent)
{
    int holders[SIM_CPUS] = { 0 }, sharers[SIM_CPUS] = { 0 };
    uint64_t memory = 0;
    for (guint i = 0; i < agent->attempts->len; i++) {
        const struct sim_attempt *attempt = agent->attempts->pdata[i];
        int own = world->tier_of[attempt->job_id]->sharers;
        memory += attempt->ending ? 0 : attempt->memory_mib;
        for (int cpu = 0; cpu < SIM_CPUS && !attempt->ending && !attempt->suspended; cpu++) {
            if (!(attempt->cpus >> cpu & 1))
                continue;
            sharers[cpu] = sharers[cpu] ?: own;
            g_assert_cmpint(sharers[cpu], ==, own);
            g_assert_cmpint(++holders[cpu], <=, own);
            sharings_seen += holders[cpu] > 1;
        }
    }
    g_assert_cmpuint(memory, <=, SIM_MEMORY);
}

static const Job *stored(const struct world *world, uint64_t id)
{
    return sim_stored(world->sim, id, -1);
}

static void assert_victims_are_lower(const struct world *world)
{
    for (uint64_t id = 1; id <= world->count; id++)
        for (uint32_t attempt = 0; attempt <= stored(world, id)->attempt; attempt++) {
            const Job *job = sim_stored(world->sim, id, (int)attempt);
            if (!job->run || !job->run->preemptor)
                continue;
            const struct tier *tier = world->tier_of[id];
            g_assert_cmpint(tier->tier, <, world->tier_of[job->run->preemptor]->tier);
            g_assert_cmpstr(tier->mode, !=, "OFF");
            g_assert_cmpint(g_str_equal(tier->mode, "SUSPEND"), ==, !job->run->preempt_time);
            victims_seen++;
            suspensions_seen += job->state == JOB__STATE__SUSPENDED;
        }
}

static void job_end_any(struct world *world)
{
    uint64_t first = (uint64_t)between(world, 0, JOBS);
    for (uint64_t i = 0; i < world->count; i++) {
        uint64_t id = (first + i) % world->count + 1;
        if (stored(world, id)->state == JOB__STATE__RUNNING) {
            sim_end(world->sim, id, ENDING__KIND__EXITED, 0);
            return;
        }
    }
}

static bool world_is_done(const struct world *world)
{
    for (uint64_t id = 1; id <= world->count; id++)
        if (!job_state_is_final(stored(world, id)->state))
            return false;
    return world->count == JOBS;
}

/* Only running jobs are ever ended, so finishing shows that all start, and all resume. */
static void test_workloads(void)
{
    for (uint32_t seed = 1; seed <= SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        struct world world = { .random = random };
        g_autofree char *settings = settings_make(&world);
        g_autoptr(Sim) sim = world.sim = sim_new(settings);
        for (int turn = 0; !world_is_done(&world); turn++) {
            g_assert_cmpint(turn, <, MAX_TURNS);
            int event = between(&world, 0, 19);
            if (event < 10 && world.count < JOBS) {
                job_submit(&world);
            } else if (event < 16) {
                job_end_any(&world);
            } else if (event < 19) {
                sim_sleep(sim, between(&world, 1, 60));
            } else {
                sim_restart(sim);
                sim_connect_all(sim);
            }
            for (int i = 0; i < SIM_NODES; i++)
                assert_node_is_not_overfull(&world, &sim->agents[i]);
            assert_victims_are_lower(&world);
        }
    }
    g_assert_true(victims_seen && suspensions_seen && sharings_seen);
}

struct tenancy {
    uint32_t cpus, memory_mib;
    int tier;
    int node;
};

/* How many nodes have room for the urgent job, if the tenants in the mask are gone. */
static int nodes_with_room(const struct tenancy *tenants, int count, uint32_t gone,
                           struct tenancy urgent)
{
    int nodes = 0;
    for (int node = 1; node <= SIM_NODES; node++) {
        struct tenancy sum = urgent;
        for (int i = 0; i < count; i++)
            if (tenants[i].node == node && !(gone >> i & 1)) {
                sum.cpus += tenants[i].cpus;
                sum.memory_mib += tenants[i].memory_mib;
            }
        nodes += sum.cpus <= SIM_CPUS && sum.memory_mib <= SIM_MEMORY;
    }
    return nodes;
}

static uint64_t tenancy_submit(struct sim *sim, struct tenancy job, const char *place)
{
    return sim_submit(sim, ADA,
                      "shape.partitions=t%d shape.cpus_per_task=%u shape.memory_scope=PER_NODE "
                      "shape.memory_mib=%u %s",
                      job.tier, job.cpus, job.memory_mib, place);
}

static struct tenancy tenancy_make(const struct world *world, int most_cpus)
{
    struct tenancy job = { .cpus = (uint32_t)between(world, 1, most_cpus) };
    job.memory_mib = 500 * (uint32_t)between(world, 1, 2 * most_cpus - 1);
    job.tier = between(world, 1, 3);
    return job;
}

/* One urgent job meets a full cluster, and the outcome is checked by plain arithmetic. */
static void victims_check(uint32_t seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    struct world world = { .random = random };
    g_autoptr(Sim) sim = sim_new("PreemptType=preempt/partition_prio\nPreemptMode=CANCEL\n"
                                 "PartitionName=t1 Nodes=ALL PriorityTier=1\n"
                                 "PartitionName=t2 Nodes=ALL PriorityTier=2\n"
                                 "PartitionName=t3 Nodes=ALL PriorityTier=3");
    struct tenancy tenants[SIM_NODES * SIM_CPUS];
    int count = 0;
    for (int node = 1; node <= SIM_NODES; node++) {
        g_autofree char *place = g_strdup_printf("shape.required_nodes=n%d", node);
        for (uint32_t cpus = 0, memory = 0;; count++) {
            struct tenancy job = tenancy_make(&world, 2);
            if ((cpus += job.cpus) > SIM_CPUS || (memory += job.memory_mib) > SIM_MEMORY)
                break;
            job.node = node;
            tenancy_submit(sim, tenants[count] = job, place);
        }
    }
    struct tenancy urgent = tenancy_make(&world, SIM_CPUS);
    urgent.tier = 3;
    int nodes = between(&world, 1, 3);
    g_autofree char *size = g_strdup_printf("shape.min_nodes=%d", nodes);
    bool runs =
        sim_stored(sim, tenancy_submit(sim, urgent, size), -1)->state == JOB__STATE__RUNNING;

    uint32_t gone = 0, up_to[4] = { 0 };
    for (int i = 0; i < count; i++) {
        gone |= (uint32_t)(sim_stored(sim, i + 1, -1)->state == JOB__STATE__PREEMPTED) << i;
        for (int tier = tenants[i].tier; tier <= 3; tier++)
            up_to[tier] |= 1U << i;
    }
    g_assert_cmpint(runs, ==, nodes_with_room(tenants, count, up_to[2], urgent) >= nodes);
    g_assert_true(runs || !gone);
    for (int i = 0; i < count; i++) {
        if (!(gone >> i & 1))
            continue;
        g_assert_cmpint(nodes_with_room(tenants, count, gone & ~(1U << i), urgent), <, nodes);
        g_assert_cmpint(nodes_with_room(tenants, count, up_to[tenants[i].tier - 1], urgent), <,
                        nodes);
    }
}

static void test_no_needless_victim(void)
{
    for (uint32_t seed = 1; seed <= 5 * SEEDS; seed++)
        victims_check(seed);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/preemption/workloads", test_workloads);
    g_test_add_func("/preemption/no-needless-victim", test_no_needless_victim);
    return g_test_run();
}
