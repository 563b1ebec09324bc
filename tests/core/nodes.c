/* Nodes that fall silent, reboot, shrink and are reconfigured, on a simulated cluster. */
#include "harness/sim.h"

static void assert_node(const struct sim *sim, const char *name, bool down, bool drain,
                        const char *reason)
{
    AUTO_MESSAGE NodeInfo *node = sim_node(sim, name);
    g_assert_cmpint(node->record->down, ==, down);
    g_assert_cmpint(node->record->drain, ==, drain);
    assert_contains(node->record->reason, reason);
}

static void test_lost_orders_are_repeated(void)
{
    g_autoptr(Sim) sim = sim_new("");
    struct sim_agent *agent = &sim->agents[0];
    sim_try_submit(sim, ADA, "");
    sim_round(sim);
    sim_restart(sim);
    g_assert_null(sim_running(agent, 1));
    sim_connect_all(sim);
    g_assert_cmpuint(sim_running(agent, 1)->attempt, ==, 0);

    sim_disconnect(sim, agent);
    assert_act(sim, ADA, SIGNAL, "1", "signal=10", NODES_UNAVAILABLE);
    assert_done(sim, ROOT, SUSPEND, "1", "");
    assert_done(sim, ADA, UPDATE, "1", "terms.time_limit=2");
    sim_connect_all(sim);
    g_assert_true(sim_running(agent, 1)->suspended);
    g_assert_cmpuint(sim_running(agent, 1)->seconds_left, ==, 120);

    sim_disconnect(sim, agent);
    assert_done(sim, ADA, CANCEL, "1", "");
    assert_queue(sim, "1", "1:CG");
    sim_connect_all(sim);
    assert_queue(sim, "1", "1:CA");
}

static void test_reboot(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, "shape.required_nodes=n[1-2]");
    sim_submit(sim, ADA, "shape.required_nodes=n[1-2] terms.requeue=NO");
    sim_submit(sim, ADA, "shape.required_nodes=n[1-2] details.no_kill=1");
    sim_reboot(sim, &sim->agents[1]);
    sim_connect_all(sim);
    assert_queue(sim, "1,2,3", "1:R@n[1-2] 2:NF(NodeDown) 3:R@n[1-2]");
    g_assert_cmpint(sim_stored(sim, 1, 0)->state, ==, JOB__STATE__NODE_FAIL);
    assert_contains(sim_stored(sim, 2, 0)->cause, "node n2 was rebooted");
    g_assert_cmpuint(sim_stored(sim, 3, -1)->attempt, ==, 0);
}

static void test_silence(void)
{
    g_autoptr(Sim) sim = sim_new("SlurmdTimeout=100\nReturnToService=1");
    struct sim_agent *agent = &sim->agents[0];
    agent->slow = true;
    sim_submit(sim, ADA, " ");
    sim_disconnect(sim, agent);
    sim_sleep(sim, 90);
    sim_restart(sim);
    sim_connect(sim, &sim->agents[1]);
    sim_sleep(sim, 99);
    assert_queue(sim, "", "1:R@n1");
    sim_sleep(sim, 1);
    assert_queue(sim, "", "1:R@n2");
    assert_node(sim, "n1", true, false, "Not responding");

    sim_submit(sim, ADA, "shape.required_nodes=n1");
    sim_connect_all(sim);
    g_assert_true(sim_running(agent, 1)->terminated);
    assert_queue(sim, "2", "2:PD(ReqNodeNotAvail)");
    sim_end(sim, 1, ENDING__KIND__ORDERED, 0);
    assert_queue(sim, "", "1:R@n2 2:R@n1");
}

static void test_silence_without_a_timeout(void)
{
    g_autoptr(Sim) sim = sim_new("SlurmdTimeout=0");
    struct sim_agent *agent = &sim->agents[0];
    agent->slow = true;
    sim_submit(sim, ADA, "shape.required_nodes=n1");
    sim_submit(sim, ADA, "shape.required_nodes=n1 terms.time_limit=10");
    sim_submit(sim, ADA, "shape.required_nodes=n1 terms.time_limit=600");
    sim_disconnect(sim, agent);
    assert_done(sim, ADA, CANCEL, "1", "");
    sim_sleep(sim, 299);
    assert_queue(sim, "", "1:CG 2:R@n1 3:R@n1");
    sim_sleep(sim, 1);
    assert_queue(sim, "", "2:R@n1 3:R@n1");
    sim_sleep(sim, 600);
    assert_queue(sim, "", "3:R@n1");
    g_assert_cmpint(sim_stored(sim, 2, -1)->state, ==, JOB__STATE__TIMEOUT);

    sim_submit(sim, ADA, "shape.required_nodes=n1");
    sim_connect_all(sim);
    g_assert_true(sim_running(agent, 1)->terminated);
    g_assert_null(sim_running(agent, 4));
    sim_end(sim, 1, ENDING__KIND__ORDERED, 0);
    sim_end(sim, 2, ENDING__KIND__ORDERED, 0);
    assert_queue(sim, "", "3:R@n1 4:R@n1");
}

static void test_down_until_resumed(void)
{
    g_autoptr(Sim) sim = sim_new("SlurmdTimeout=100\nReturnToService=0");
    sim_disconnect(sim, &sim->agents[0]);
    sim_sleep(sim, 100);
    sim_connect_all(sim);
    sim_submit(sim, ADA, " ");
    assert_queue(sim, "", "1:R@n2");
    g_assert_true(sim_node_set(sim, "n2", NODE_UPDATE__STATE__DOWN));
    sim_restart(sim);
    sim_connect_all(sim);
    assert_queue(sim, "", "1:R@n3");
    assert_node(sim, "n2", true, false, "test");
    g_assert_true(sim_node_set(sim, "n[1-2]", NODE_UPDATE__STATE__RESUME));
    g_assert_false(sim_node_set(sim, "n1", NODE_UPDATE__STATE__RESUME));
    assert_node(sim, "n1", false, false, "");
}

static void test_another_stores_attempts(void)
{
    g_autoptr(Sim) sim = sim_new("JobRequeue=0");
    sim_submit(sim, ADA, " ");
    sim_disconnect(sim, &sim->agents[0]);
    sim->agents[0].generation++;
    sim_connect_all(sim);
    assert_queue(sim, "1", "1:NF(NodeDown)");
    g_assert_cmpuint(sim->agents[0].attempts->len, ==, 0);
}

static void test_faults_and_the_cap_on_requeues(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, " ");
    sim_end(sim, 1, ENDING__KIND__NODE_FAULT, 0);
    assert_node(sim, "n1", false, true, "it broke");
    for (int i = 0; i < 5; i++) {
        assert_queue(sim, "1", "1:R@n2");
        sim_end(sim, 1, ENDING__KIND__SHEPHERD_LOST, 0);
    }
    assert_queue(sim, "1", "1:NF(NodeDown)");
}

static void test_sizes(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim->agents[0].hardware.memory_mib = SIM_MEMORY - 50;
    sim->agents[1].hardware.memory_mib = SIM_MEMORY / 2;
    sim->agents[2].hardware.memory_mib = SIM_MEMORY * 2;
    sim_restart(sim);
    sim_connect_all(sim);
    AUTO_MESSAGE NodeInfo *smaller = sim_node(sim, "n1");
    AUTO_MESSAGE NodeInfo *larger = sim_node(sim, "n3");
    g_assert_cmpuint(smaller->size->memory_mib, ==, SIM_MEMORY - 50);
    g_assert_cmpuint(larger->size->memory_mib, ==, SIM_MEMORY);
    assert_node(sim, "n1", false, false, "");
    assert_node(sim, "n2", false, true, "2000 MiB");
}

static void test_single_user_agent(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim->agents[0].single_user = true;
    sim_restart(sim);
    sim_connect_all(sim);
    sim_submit(sim, BOB, "shape.required_nodes=n1");
    sim_submit(sim, BOB, " ");
    sim_submit(sim, ADA, "shape.required_nodes=n1");
    assert_queue(sim, "", "1:PD(ReqNodeNotAvail) 2:R@n2 3:R@n1");
}

static void test_reconfigure(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, "shape.required_nodes=n3 shape.cpus_per_task=4");
    sim_submit(sim, ADA, "shape.required_nodes=n3");
    static const char *const refused[] = {
        "NodeName=n[1-2]\nPartitionName=main Nodes=ALL",
        "NodeName=n[1-4]\nPartitionName=other Nodes=ALL",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++) {
        g_autofree char *text = g_strconcat("ClusterName=sim\n", refused[i], NULL);
        g_autoptr(Config) config = sim_config(text);
        g_assert_false(cluster_reconfigure(sim->cluster, config, NULL));
    }
    g_assert_true(cluster_reconfigure(
        sim->cluster, sim_config("ClusterName=sim\nNodeName=n[3-4]\nPartitionName=main Nodes=ALL"),
        NULL));
    sim_settle(sim);
    assert_queue(sim, "", "1:R@n3 2:PD(Resources)");
    sim_end(sim, 1, ENDING__KIND__EXITED, 0);
    assert_queue(sim, "", "2:R@n3");
}

static void test_a_missed_suspension_comes_first(void)
{
    g_autoptr(Sim) sim = sim_new("");
    struct sim_agent *agent = sim->agents;
    sim_node_set(sim, "n[2-4]", NODE_UPDATE__STATE__DRAIN);
    sim_submit(sim, ADA, "shape.cpus_per_task=%d terms.hold=BY_USER", SIM_CPUS);
    sim_submit(sim, ADA, "shape.cpus_per_task=%d", SIM_CPUS);
    sim_cut(agent);
    assert_done(sim, ROOT, SUSPEND, "2", "");
    assert_done(sim, ADA, RELEASE, "1", "");
    sim_disconnect(sim, agent);
    sim_connect(sim, agent);
    sim_round(sim);
    while (!sim_running(agent, 1))
        g_assert_true(sim_deliver(sim, agent));
    g_assert_true(sim_running(agent, 2)->suspended);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cluster/nodes/lost-orders-are-repeated", test_lost_orders_are_repeated);
    g_test_add_func("/cluster/nodes/suspension-first", test_a_missed_suspension_comes_first);
    g_test_add_func("/cluster/nodes/reboot", test_reboot);
    g_test_add_func("/cluster/nodes/silence", test_silence);
    g_test_add_func("/cluster/nodes/silence-without-a-timeout", test_silence_without_a_timeout);
    g_test_add_func("/cluster/nodes/down-until-resumed", test_down_until_resumed);
    g_test_add_func("/cluster/nodes/another-stores-attempts", test_another_stores_attempts);
    g_test_add_func("/cluster/nodes/faults-and-the-cap-on-requeues",
                    test_faults_and_the_cap_on_requeues);
    g_test_add_func("/cluster/nodes/sizes", test_sizes);
    g_test_add_func("/cluster/nodes/single-user-agent", test_single_user_agent);
    g_test_add_func("/cluster/nodes/reconfigure", test_reconfigure);
    return g_test_run();
}
