/* PreemptMode=GANG: jobs that share CPUs take turns. */
#include "harness/sim.h"
#include "model/job.h"

enum { SEEDS = 30, JOBS = 12, EVENTS = 60, SLICE = 10 };

#define SETTINGS                                                                                   \
    "SchedulerTimeSlice=10\nPreemptType=preempt/partition_prio\nPreemptMode=GANG,SUSPEND\n"        \
    "PartitionName=gang Nodes=n[1-2] OverSubscribe=FORCE:3\n"                                      \
    "PartitionName=urgent Nodes=n[1-2] PriorityTier=9\n"

static uint64_t submit(struct sim *sim, const char *partition, int nodes, int cpus)
{
    return sim_submit(sim, ADA,
                      "shape.partitions=%s shape.min_nodes=%d shape.cpus_per_task=%d "
                      "shape.memory_scope=PER_NODE shape.memory_mib=100 terms.time_limit=600",
                      partition, nodes, cpus);
}

static struct sim *three_sharers(void)
{
    struct sim *sim = sim_new(SETTINGS);
    for (int i = 0; i < 3; i++)
        submit(sim, "gang", 2, SIM_CPUS);
    return sim;
}

static Job__State state_of(const struct sim *sim, uint64_t id)
{
    return sim_stored(sim, id, -1)->state;
}

static void assert_alone_runs(const struct sim *sim, uint64_t runner)
{
    for (uint64_t id = 1; id <= 3; id++)
        g_assert_cmpint(state_of(sim, id) == JOB__STATE__RUNNING, ==, id == runner);
}

static void test_round_robin(void)
{
    g_autoptr(Sim) sim = three_sharers();
    for (uint64_t slice = 0; slice < 6; slice++) {
        assert_alone_runs(sim, slice % 3 + 1);
        sim_sleep(sim, SLICE - 1);
        assert_alone_runs(sim, slice % 3 + 1);
        sim_sleep(sim, 1);
    }
    /* Only its own turns count against its limit. */
    g_assert_cmpuint(sim_running(&sim->agents[0], 1)->seconds_left, ==, 600 * 60 - 2 * SLICE);
    sim_end(sim, 1, ENDING__KIND__EXITED, 0);
    assert_alone_runs(sim, 2);
}

static void test_a_waiting_job_keeps_its_place(void)
{
    g_autoptr(Sim) sim = three_sharers();
    sim_restart(sim);
    sim_connect_all(sim);
    g_assert_cmpint(state_of(sim, submit(sim, "gang", 2, 1)), ==, JOB__STATE__PENDING);
    sim_sleep(sim, SLICE);
    assert_alone_runs(sim, 2);
}

static void test_an_administrator_takes_a_job_out(void)
{
    g_autoptr(Sim) sim = three_sharers();
    assert_done(sim, ROOT, SUSPEND, "2", "");
    sim_sleep(sim, SLICE);
    assert_alone_runs(sim, 3);
    sim_sleep(sim, SLICE);
    assert_alone_runs(sim, 1);
    assert_done(sim, ROOT, RESUME, "2", "");
    assert_alone_runs(sim, 1);
    sim_sleep(sim, SLICE);
    g_assert_cmpint(state_of(sim, 1), ==, JOB__STATE__SUSPENDED);
}

static void test_all_resume_without_gang(void)
{
    g_autoptr(Sim) sim = three_sharers();
    memcpy(strstr(sim->config, "GANG,SUSPEND"), "SUSPEND     ", strlen("GANG,SUSPEND"));
    g_assert_true(cluster_reconfigure(sim->cluster, sim_config(sim->config), NULL));
    sim_round(sim);
    sim_restart(sim);
    sim_connect_all(sim);
    for (uint64_t id = 1; id <= 3; id++)
        g_assert_cmpint(state_of(sim, id), ==, JOB__STATE__RUNNING);
}

/* As the agents see it: no CPU runs two jobs, and no job waits for CPUs that are all idle. */
static void assert_cpus_are_well_used(const struct sim *sim, uint64_t count)
{
    uint32_t busy[SIM_NODES] = { 0 };
    for (int node = 0; node < SIM_NODES; node++)
        for (uint64_t id = 1; id <= count; id++) {
            const struct sim_attempt *attempt = sim_running(&sim->agents[node], id);
            if (!attempt || attempt->suspended)
                continue;
            g_assert_cmphex(busy[node] & attempt->cpus, ==, 0);
            busy[node] |= attempt->cpus;
        }
    for (uint64_t id = 1; id <= count; id++) {
        const Job *job = sim_stored(sim, id, -1);
        bool is_excused = job->state != JOB__STATE__SUSPENDED || !job->run->awaits_turn;
        for (int node = 0; node < SIM_NODES; node++) {
            const struct sim_attempt *attempt = sim_running(&sim->agents[node], id);
            is_excused |= attempt && attempt->cpus & busy[node];
        }
        g_assert_true(is_excused);
    }
}

/* Returns how many were waiting. */
static int assert_each_gets_a_turn(struct sim *sim, uint64_t count)
{
    uint32_t waiting = 0;
    for (uint64_t id = 1; id <= count; id++)
        if (state_of(sim, id) == JOB__STATE__SUSPENDED && sim_stored(sim, id, -1)->run->awaits_turn)
            waiting |= 1U << id;
    int waiters = __builtin_popcount(waiting);
    for (int slice = 0; slice <= waiters; slice++) {
        sim_sleep(sim, SLICE);
        assert_cpus_are_well_used(sim, count);
        for (uint64_t id = 1; id <= count; id++)
            waiting &= ~((uint32_t)(state_of(sim, id) == JOB__STATE__RUNNING) << id);
    }
    g_assert_cmphex(waiting, ==, 0);
    return waiters;
}

static void test_workloads(void)
{
    int waiters = 0;
    for (uint32_t seed = 1; seed <= SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(Sim) sim = sim_new(SETTINGS);
        uint64_t count = 0;
        for (int i = 0; i < EVENTS; i++) {
            int event = g_rand_int_range(random, 0, 10), nodes = g_rand_int_range(random, 1, 3);
            int cpus = g_rand_int_range(random, 1, SIM_CPUS + 1);
            uint64_t id = (uint64_t)g_rand_int_range(random, 1, JOBS + 1);
            if (event < 4 && count < JOBS) {
                count = submit(sim, id == 1 ? "urgent" : "gang", nodes, cpus);
            } else if (event < 7 && id <= count && state_of(sim, id) == JOB__STATE__RUNNING) {
                sim_end(sim, id, ENDING__KIND__EXITED, 0);
            } else if (event < 8) {
                sim_sleep(sim, g_rand_int_range(random, 1, 2 * SLICE));
            } else if (event < 9) {
                waiters += assert_each_gets_a_turn(sim, count);
            } else {
                sim_restart(sim);
                sim_connect_all(sim);
            }
            assert_cpus_are_well_used(sim, count);
        }
    }
    g_assert_cmpint(waiters, >, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/gang/round-robin", test_round_robin);
    g_test_add_func("/gang/a-waiting-job-keeps-its-place", test_a_waiting_job_keeps_its_place);
    g_test_add_func("/gang/an-administrator-takes-a-job-out",
                    test_an_administrator_takes_a_job_out);
    g_test_add_func("/gang/all-resume-without-gang", test_all_resume_without_gang);
    g_test_add_func("/gang/workloads", test_workloads);
    return g_test_run();
}
