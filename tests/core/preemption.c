/* Preemption and shared CPUs, case by case. */
#include <signal.h>

#include "harness/sim.h"
#include "model/job.h"

#define PARTITIONS                                                                                 \
    "PreemptType=preempt/partition_prio\n"                                                         \
    "PartitionName=kill Nodes=n[1-2] PriorityTier=1 PreemptMode=CANCEL\n"                          \
    "PartitionName=grace Nodes=n[1-2] PriorityTier=1 PreemptMode=REQUEUE GraceTime=60\n"           \
    "PartitionName=pause Nodes=n[1-2] PriorityTier=1 PreemptMode=SUSPEND\n"                        \
    "PartitionName=mid Nodes=n[1-2] PriorityTier=5 PreemptMode=SUSPEND\n"                          \
    "PartitionName=top Nodes=n[1-2] PriorityTier=9\n"                                              \
    "PartitionName=force Nodes=n1 OverSubscribe=FORCE:2\n"                                         \
    "PartitionName=yes Nodes=n2 OverSubscribe=YES:2\n"

static uint64_t submit(struct sim *sim, const char *partition, int cpus, const char *more)
{
    return sim_submit(sim, ADA, "shape.partitions=%s shape.cpus_per_task=%d %s", partition, cpus,
                      more);
}

#define ON_N1 "shape.required_nodes=n1"
#define ON_N2 "shape.required_nodes=n2"

static void assert_states(struct sim *sim, const char *expected)
{
    g_autoptr(GString) states = g_string_new(NULL);
    for (uint64_t id = 1; id <= sim->last_job_id; id++)
        g_string_append_printf(states, "%s%s", id > 1 ? " " : "",
                               job_state_code(sim_stored(sim, id, -1)->state));
    g_assert_cmpstr(states->str, ==, expected);
}

static void restart(struct sim *sim)
{
    sim_restart(sim);
    for (int i = SIM_NODES; i-- > 0;) {
        sim_connect(sim, &sim->agents[i]);
        sim_settle(sim);
    }
}

static void test_fewest_victims(void)
{
    g_autoptr(Sim) sim = sim_new(PARTITIONS);
    for (int i = 0; i < 4; i++)
        submit(sim, "kill", 1, ON_N1);
    submit(sim, "kill", 4, ON_N2);
    submit(sim, "top", 4, "");
    assert_states(sim, "R R R R PR R");
    g_assert_cmpstr(sim_stored(sim, 5, -1)->cause, ==, "preempted by job 6");
    submit(sim, "top", 1, "");
    assert_states(sim, "R R R PR PR R R");
}

static void test_least_important_victims(void)
{
    g_autoptr(Sim) sim = sim_new(PARTITIONS);
    submit(sim, "mid", 4, ON_N1);
    submit(sim, "kill", 2, ON_N2);
    submit(sim, "kill", 2, ON_N2);
    submit(sim, "top", 4, "");
    assert_states(sim, "R PR PR R");
}

static void test_no_victim_in_vain(void)
{
    g_autoptr(Sim) sim = sim_new(PARTITIONS);
    submit(sim, "top", 1, ON_N1);
    submit(sim, "kill", 3, ON_N1);
    submit(sim, "top", 4, ON_N1);
    /* A suspended job would keep its memory. */
    submit(sim, "top", 1,
           ON_N2 " terms.hold=BY_USER shape.memory_scope=PER_NODE shape.memory_mib=3900");
    submit(sim, "pause", 4, ON_N2);
    assert_done(sim, ADA, RELEASE, "4", "");
    assert_states(sim, "R R PD PD R");
}

static void test_grace_outlasts_restart(void)
{
    g_autoptr(Sim) sim = sim_new(PARTITIONS);
    submit(sim, "grace", 2, ON_N1);
    submit(sim, "mid", 4, ON_N2);
    submit(sim, "top", 4, "");
    g_assert_cmpuint(sim_running(&sim->agents[0], 1)->last_signal, ==, SIGTERM);
    submit(sim, "kill", 1, "terms.time_limit=1");
    sim_sleep(sim, 30);
    restart(sim);
    sim_sleep(sim, 29);
    assert_states(sim, "R R PD PD");
    sim_sleep(sim, 1);
    assert_states(sim, "PD R R PD");
    g_assert_cmpint(sim_stored(sim, 1, 0)->state, ==, JOB__STATE__PREEMPTED);
}

static void test_graces_run_side_by_side(void)
{
    g_autoptr(Sim) sim = sim_new(PARTITIONS);
    submit(sim, "grace", 4, "");
    submit(sim, "grace", 4, "");
    submit(sim, "top", 2, "array=1-4");
    sim_sleep(sim, 60);
    assert_states(sim, "PD PD R R R R");
}

static void test_exit_in_grace_requeues(void)
{
    g_autoptr(Sim) sim = sim_new(PARTITIONS);
    submit(sim, "grace", 4, ON_N1);
    submit(sim, "top", 4, ON_N1);
    sim_end(sim, 1, ENDING__KIND__EXITED, 0);
    assert_states(sim, "PD R");
}

static void test_exempt_time(void)
{
    g_autoptr(Sim) sim = sim_new(PARTITIONS "PreemptExemptTime=1:30");
    submit(sim, "kill", 4, ON_N1);
    submit(sim, "top", 4, ON_N1);
    sim_sleep(sim, 89);
    assert_states(sim, "R PD");
    sim_sleep(sim, 1);
    assert_states(sim, "PR R");
}

static void test_nested_suspension(void)
{
    g_autoptr(Sim) sim = sim_new(PARTITIONS);
    submit(sim, "pause", 4, ON_N1);
    submit(sim, "mid", 2, ON_N1);
    submit(sim, "kill", 1, ON_N1);
    submit(sim, "top", 4, ON_N1);
    assert_states(sim, "S S PD R");
    restart(sim);
    sim_end(sim, 4, ENDING__KIND__EXITED, 0);
    assert_states(sim, "S R PD CD");
    sim_end(sim, 2, ENDING__KIND__EXITED, 0);
    assert_states(sim, "R CD PD CD");
    g_assert_false(sim_running(&sim->agents[0], 1)->suspended);
}

static void test_suspension_by_hand_lasts(void)
{
    g_autoptr(Sim) sim = sim_new(PARTITIONS);
    submit(sim, "pause", 4, ON_N1);
    submit(sim, "top", 4, ON_N1);
    assert_done(sim, ROOT, SUSPEND, "1", "");
    sim_end(sim, 2, ENDING__KIND__EXITED, 0);
    assert_states(sim, "S CD");
    assert_done(sim, ROOT, RESUME, "1", "");
    assert_states(sim, "R CD");
}

static void test_passing_delays_nobody(void)
{
    g_autoptr(Sim) sim = sim_new(PARTITIONS);
    submit(sim, "top", 4, ON_N1 " terms.time_limit=30");
    submit(sim, "kill", 4, ON_N2 " terms.time_limit=500");
    submit(sim, "top", 4, "shape.min_nodes=2");
    submit(sim, "top", 4, "terms.time_limit=40");
    assert_states(sim, "R R PD PD");
    submit(sim, "top", 4, "terms.time_limit=20");
    assert_states(sim, "R PR PD PD R");
}

static void test_forced_sharing(void)
{
    g_autoptr(Sim) sim = sim_new(PARTITIONS);
    for (int i = 0; i < 5; i++)
        submit(sim, "force", 2, "");
    assert_states(sim, "R R R R PD");
    const uint32_t cpus[] = { 0x3, 0xC, 0x3, 0xC };
    for (size_t i = 0; i < G_N_ELEMENTS(cpus); i++)
        g_assert_cmphex(sim_running(&sim->agents[0], i + 1)->cpus, ==, cpus[i]);
    restart(sim);
    assert_states(sim, "R R R R PD");
    sim_end(sim, 2, ENDING__KIND__EXITED, 0);
    assert_states(sim, "R CD R R R");
}

static void test_sharing_by_consent(void)
{
    g_autoptr(Sim) sim = sim_new(PARTITIONS);
    submit(sim, "yes", 4, "");
    submit(sim, "yes", 4, "shape.sharing=OVERSUBSCRIBE");
    assert_states(sim, "R PD");
    sim_end(sim, 1, ENDING__KIND__EXITED, 0);
    submit(sim, "yes", 4, "shape.sharing=OVERSUBSCRIBE");
    assert_states(sim, "CD R R");
    sim_end(sim, 2, ENDING__KIND__EXITED, 0);
    submit(sim, "yes", 1, "");
    assert_states(sim, "CD CD R PD");
}

static void test_youngest_first(void)
{
    g_autoptr(Sim) sim = sim_new(PARTITIONS "PreemptParameters=youngest_first");
    submit(sim, "kill", 1, ON_N1);
    sim_sleep(sim, 5);
    submit(sim, "kill", 3, ON_N1);
    submit(sim, "top", 1, ON_N1);
    assert_states(sim, "R PR R");
}

static void test_priority_must_be_higher(void)
{
    g_autoptr(Sim) sim =
        sim_new(PARTITIONS "PriorityWeightPartition=1000\nPreemptMode=CANCEL,PRIORITY");
    submit(sim, "kill", 4, ON_N1 " terms.nice=10");
    submit(sim, "top", 1, ON_N1 " terms.nice=20");
    assert_states(sim, "R PD");
    submit(sim, "top", 4, ON_N1);
    assert_states(sim, "PR PD R");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/preemption/fewest-victims", test_fewest_victims);
    g_test_add_func("/preemption/least-important-victims", test_least_important_victims);
    g_test_add_func("/preemption/no-victim-in-vain", test_no_victim_in_vain);
    g_test_add_func("/preemption/grace-outlasts-restart", test_grace_outlasts_restart);
    g_test_add_func("/preemption/graces-run-side-by-side", test_graces_run_side_by_side);
    g_test_add_func("/preemption/exit-in-grace-requeues", test_exit_in_grace_requeues);
    g_test_add_func("/preemption/exempt-time", test_exempt_time);
    g_test_add_func("/preemption/nested-suspension", test_nested_suspension);
    g_test_add_func("/preemption/suspension-by-hand-lasts", test_suspension_by_hand_lasts);
    g_test_add_func("/preemption/passing-delays-nobody", test_passing_delays_nobody);
    g_test_add_func("/preemption/youngest-first", test_youngest_first);
    g_test_add_func("/preemption/priority-must-be-higher", test_priority_must_be_higher);
    g_test_add_func("/sharing/forced", test_forced_sharing);
    g_test_add_func("/sharing/by-consent", test_sharing_by_consent);
    return g_test_run();
}
