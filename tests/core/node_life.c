/* Nodes that flap, reboot, lose CPUs and keep unkillable processes, on a simulated cluster. */
#include "harness/sim.h"

static void assert_node(const struct sim *sim, bool down, bool drain, const char *reason)
{
    AUTO_MESSAGE NodeInfo *node = sim_node(sim, "n1");
    g_assert_cmpint(node->record->down, ==, down);
    g_assert_cmpint(node->record->drain, ==, drain);
    assert_contains(node->record->reason, reason);
}

static void assert_note(const struct sim *sim, const char *part)
{
    AUTO_MESSAGE NodeInfo *node = sim_node(sim, "n1");
    g_assert_cmpuint(node->n_notes, ==, 1);
    assert_contains(node->notes[0], part);
}

static void n1_reboot(struct sim *sim)
{
    sim_reboot(sim, sim->agents);
    sim_connect_all(sim);
}

static bool n1_reboot_request(struct sim *sim)
{
    ACTOR(root, ROOT);
    NodeUpdate update = NODE_UPDATE__INIT;
    update.nodes = "n1";
    update.reboot = &(Reboot)REBOOT__INIT;
    bool accepted = cluster_nodes_update(sim->cluster, &root, &update, NULL);
    sim_settle(sim);
    return accepted;
}

static void test_flapping_is_damped(void)
{
    g_autoptr(Sim) sim = sim_new("");
    for (int i = 0; i < 3; i++) {
        n1_reboot(sim);
        assert_node(sim, false, false, "");
    }
    for (int seconds = 60; seconds <= 120; seconds *= 2) {
        n1_reboot(sim);
        sim_restart(sim);
        sim_connect_all(sim);
        sim_sleep(sim, seconds - 1);
        assert_node(sim, true, false, "Unstable");
        sim_sleep(sim, 1);
        assert_node(sim, false, false, "");
    }
    sim_sleep(sim, 3 * 3600);
    n1_reboot(sim);
    assert_node(sim, false, false, "");
}

static void test_which_drains_a_reboot_ends(void)
{
    g_autoptr(Sim) sim = sim_new("SlurmdTimeout=100\nJobRequeue=0");
    sim_submit(sim, ADA, " ");
    sim_end(sim, 1, ENDING__KIND__NODE_FAULT, 0);
    sim_disconnect(sim, sim->agents);
    sim_connect_all(sim);
    assert_node(sim, false, true, "it broke");
    n1_reboot(sim);
    assert_node(sim, false, false, "");

    sim_node_set(sim, "n1", NODE_UPDATE__STATE__DRAIN);
    sim_reboot(sim, sim->agents);
    sim_sleep(sim, 100);
    sim_connect_all(sim);
    assert_node(sim, false, true, "test");
}

static void test_the_cap_on_requeues_survives_restarts(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, " ");
    for (int i = 0; i < 6; i++) {
        assert_queue(sim, "1", "1:R@n1");
        sim_end(sim, 1, ENDING__KIND__SHEPHERD_LOST, 0);
        sim_restart(sim);
        sim_connect_all(sim);
    }
    assert_queue(sim, "1", "1:NF(NodeDown)");
}

static void test_a_reboot_times_out(void)
{
    g_autoptr(Sim) unable = sim_new("");
    g_assert_false(n1_reboot_request(unable));

    g_autoptr(Sim) sim = sim_new("RebootProgram=/none\nResumeTimeout=200\nSlurmdTimeout=100");
    sim_submit(sim, ADA, " ");
    g_assert_true(n1_reboot_request(sim));
    assert_node(sim, false, false, "Reboot requested");
    sim_end(sim, 1, ENDING__KIND__EXITED, 0);
    sim_reboot(sim, sim->agents);
    sim_sleep(sim, 199);
    assert_node(sim, true, false, "Reboot issued");
    sim_sleep(sim, 1);
    assert_node(sim, true, false, "ResumeTimeout, 200 s");
    sim_connect_all(sim);
    assert_node(sim, false, false, "");
}

static void test_an_unkillable_alloc_lasts_until_a_reboot(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, "shape.cpus_per_task=3");
    struct sim_attempt *attempt = sim_running(sim->agents, 1);
    attempt->ending = sim_ending_new(attempt, ENDING__KIND__EXITED, 0);
    message_text_set(&attempt->ending->unkillable, "cat (pid 7)");
    cluster_attempt_end(sim->cluster, "n1", attempt->ending);
    sim_settle(sim);
    sim_restart(sim);
    sim_connect_all(sim);
    assert_contains(sim_stored(sim, 1, 0)->cause, "cat (pid 7)");
    assert_note(sim, "cat (pid 7)");
    sim_submit(sim, ADA, "shape.required_nodes=n1 shape.cpus_per_task=2 terms.time_limit=5");
    sim_submit(sim, ADA, "shape.required_nodes=n1 terms.time_limit=5");
    assert_queue(sim, "1,2,3", "1:CD 2:PD(Resources) 3:R@n1");
    n1_reboot(sim);
    assert_queue(sim, "2", "2:R@n1");
}

static void test_a_job_on_lost_cpus_is_placed_again(void)
{
    g_autoptr(Sim) sim = sim_new("JobRequeue=0");
    sim_submit(sim, ADA, "shape.required_nodes=n1 shape.cpus_per_task=2");
    NodeCondition condition = NODE_CONDITION__INIT;
    condition.lost_cpus = (ProtobufCBinaryData){ 1, (uint8_t[]){ 0x3 } };
    cluster_node_condition_take(sim->cluster, "n1", &condition);
    sim_end(sim, 1, ENDING__KIND__CPUS_LOST, 0);
    g_assert_cmphex(sim_running(sim->agents, 1)->cpus, ==, 0xC);
    assert_node(sim, false, false, "");
    assert_note(sim, "CPUs 0-1 are outside its cpuset");
}

static void test_a_failed_launch_tries_each_other_node(void)
{
    g_autoptr(Sim) sim = sim_new("JobRequeue=0");
    sim_submit(sim, ADA, "shape.excluded_nodes=n[3-4]");
    sim_end(sim, 1, ENDING__KIND__LAUNCH_FAILED, 1);
    assert_queue(sim, "", "1:R@n2");
    assert_node(sim, false, false, "");
    sim_restart(sim);
    sim_connect_all(sim);
    sim_end(sim, 1, ENDING__KIND__LAUNCH_FAILED, 1);
    g_assert_cmpint(sim_stored(sim, 1, -1)->state, ==, JOB__STATE__FAILED);
    g_assert_cmpuint(sim_stored(sim, 1, -1)->attempt, ==, 1);
}

static void test_a_wrong_clock_is_only_noted(void)
{
    g_autoptr(Sim) sim = sim_new("");
    NodeLoad load = NODE_LOAD__INIT;
    load.time = sim->now.wall_us / G_USEC_PER_SEC - 600;
    cluster_node_heard(sim->cluster, "n1", &load);
    AUTO_MESSAGE NodeInfo *node = sim_node(sim, "n1");
    g_assert_cmpint(node->clock_offset_seconds, ==, -600);
    assert_note(sim, "600 s behind");
    sim_submit(sim, ADA, " ");
    assert_queue(sim, "", "1:R@n1");
}

static void test_slightly_less_memory_is_noted(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim->agents[0].hardware.memory_mib = SIM_MEMORY - 50;
    sim_restart(sim);
    sim_connect_all(sim);
    assert_note(sim, "3950 MiB, not the 4000");
}

/* The nodes that are told to check their health in each second of one round, as in "n1..n3n4.". */
static void assert_checks(const char *states, const char *expected)
{
    g_autofree char *settings = g_strconcat(
        "HealthCheckProgram=/none\nHealthCheckInterval=4\nHealthCheckNodeState=", states, NULL);
    g_autoptr(Sim) sim = sim_new(settings);
    sim_sleep(sim, 1); /* Rounds begin once the steady clock has left 0. */
    sim_submit(sim, ADA, "shape.required_nodes=n1 shape.tasks=%d", SIM_CPUS);
    sim_submit(sim, ADA, "shape.required_nodes=n2");
    sim_node_set(sim, "n3", NODE_UPDATE__STATE__DRAIN);
    g_autoptr(GString) checks = g_string_new(NULL);
    for (int second = 0; second < 4; second++) {
        sim->now.steady_us += G_USEC_PER_SEC;
        cluster_time_set(sim->cluster, sim->now);
        sim_round(sim);
        for (int i = 0; i < SIM_NODES; i++)
            for (Order *order; (order = g_queue_pop_head(&sim->agents[i].orders));
                 message_free(order))
                if (order->body_case == ORDER__BODY_HEALTH_CHECK)
                    g_string_append(checks, sim->agents[i].name);
        g_string_append_c(checks, '.');
    }
    g_assert_cmpstr(checks->str, ==, expected);
}

static void test_which_nodes_are_checked(void)
{
    assert_checks("ANY", "...n1n2n3n4.");
    assert_checks("ALLOC", "...n1.");
    assert_checks("MIXED", "...n2.");
    assert_checks("IDLE", "...n3n4.");
    assert_checks("NONDRAINED_IDLE,ALLOC", "...n1n4.");
    assert_checks("CYCLE", "n1.n2.n3.n4.");
    assert_checks("CYCLE,MIXED", ".n2...");
    assert_checks("START_ONLY", "....");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/node-life/flapping", test_flapping_is_damped);
    g_test_add_func("/node-life/drains", test_which_drains_a_reboot_ends);
    g_test_add_func("/node-life/cap-on-requeues", test_the_cap_on_requeues_survives_restarts);
    g_test_add_func("/node-life/reboot-timeout", test_a_reboot_times_out);
    g_test_add_func("/node-life/remnant", test_an_unkillable_alloc_lasts_until_a_reboot);
    g_test_add_func("/node-life/lost-cpus", test_a_job_on_lost_cpus_is_placed_again);
    g_test_add_func("/node-life/elsewhere", test_a_failed_launch_tries_each_other_node);
    g_test_add_func("/node-life/clock", test_a_wrong_clock_is_only_noted);
    g_test_add_func("/node-life/less-memory", test_slightly_less_memory_is_noted);
    g_test_add_func("/node-life/health-checks", test_which_nodes_are_checked);
    return g_test_run();
}
