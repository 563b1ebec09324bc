/* What an agent's absence is no evidence of: that a command has gone, or that a twin is the node.
 */
#include "base/input_limits.h"
#include "core/loss.h"
#include "core/node/duplicate_agent.h"
#include "harness/sim_steps.h"

enum { NODE_TIMEOUT = 300 };

static struct sim *sim_with_step(void)
{
    struct sim *sim = sim_new("SlurmdTimeout=300");
    sim_submit(sim, ADA, "shape.tasks=1");
    sim_settle(sim);
    sim_leave(sim, sim_srun(sim, 1, ""), false);
    return sim;
}

/* Its srun calls through that agent, which then goes. */
static void srun_cut_off(struct sim *sim, const char *relay, uint32_t pid)
{
    Caller caller = CALLER__INIT;
    caller.uid = ADA;
    caller.pid = pid;
    SessionOpen attend = SESSION_OPEN__INIT;
    attend.job_id = 1;
    attend.has_step = true;
    struct session *session = cluster_session_open(
        sim->cluster, &(struct actor){ &caller, .relay = relay }, &attend, sim, NULL);
    cluster_session_end(sim->cluster, session, false);
    cluster_relay_set(sim->cluster, relay, false);
    sim_settle(sim);
}

static bool step_runs(struct sim *sim)
{
    return sim_stored_step(sim, 1, 0)->state == JOB__STATE__RUNNING;
}

static void assert_step_lasts(struct sim *sim, int seconds)
{
    sim_sleep(sim, seconds - 1);
    g_assert_true(step_runs(sim));
    sim_sleep(sim, 1);
    g_assert_false(step_runs(sim));
}

static void test_agent_never_returns(void)
{
    g_autoptr(Sim) sim = sim_with_step();
    srun_cut_off(sim, "login", 0);
    assert_step_lasts(sim, NODE_TIMEOUT + SESSION_TIMEOUT_SECONDS);
}

static void test_agent_returns_without_srun(void)
{
    g_autoptr(Sim) sim = sim_with_step();
    srun_cut_off(sim, "login", 0);
    sim_sleep(sim, NODE_TIMEOUT - 1);
    cluster_relay_set(sim->cluster, "login", true);
    assert_step_lasts(sim, SESSION_TIMEOUT_SECONDS);
}

static void test_agent_is_away_over_a_restart(void)
{
    g_autoptr(Sim) sim = sim_with_step();
    srun_cut_off(sim, "login", 0);
    sim_restart(sim);
    sim_connect_all(sim);
    assert_step_lasts(sim, NODE_TIMEOUT + SESSION_TIMEOUT_SECONDS);
}

static void test_allocation_outlasts_agent_and_restart(void)
{
    g_autoptr(Sim) sim = sim_new("SlurmdTimeout=300");
    sim_submit(sim, ADA, "kind=ATTENDED");
    SessionOpen attend = SESSION_OPEN__INIT;
    attend.job_id = 1;
    ACTOR(direct, ADA);
    struct actor actor = { direct.caller, .relay = "login" };
    cluster_session_end(sim->cluster,
                        cluster_session_open(sim->cluster, &actor, &attend, sim, NULL), false);
    sim_settle(sim);
    sim_restart(sim);
    sim_connect_all(sim);
    sim_sleep(sim, NODE_TIMEOUT + SESSION_TIMEOUT_SECONDS - 1);
    assert_queue(sim, "", "1:R@n1");
    sim_sleep(sim, 1);
    assert_queue(sim, "1", "1:CA");
}

static void test_srun_is_suspended_with_its_job(void)
{
    g_autoptr(Sim) sim = sim_with_step();
    assert_act(sim, ROOT, SUSPEND, "1", "", UNSPECIFIED);
    sim_sleep(sim, 10 * SESSION_TIMEOUT_SECONDS - 1);
    assert_act(sim, ROOT, RESUME, "1", "", UNSPECIFIED);
    assert_step_lasts(sim, SESSION_TIMEOUT_SECONDS);
}

static void test_srun_is_stopped(void)
{
    g_autoptr(Sim) sim = sim_with_step();
    srun_cut_off(sim, "login", 4242);
    cluster_relay_set(sim->cluster, "login", true);
    for (int i = 0; i < 3; i++) {
        sim_sleep(sim, SESSION_TIMEOUT_SECONDS);
        const char *relay = sim->probed_relay;
        AUTO_MESSAGE SilentCommand *command = g_steal_pointer(&sim->probed_command);
        g_assert_cmpstr(relay, ==, "login");
        g_assert_cmpuint(command->pid, ==, 4242);
        cluster_command_stopped(sim->cluster, command);
    }
    sim_sleep(sim, SESSION_TIMEOUT_SECONDS);
    assert_step_lasts(sim, 10);
}

static bool newcomer_gets_in(struct sim *sim, const char *address, uint64_t uptime_seconds)
{
    Registration newcomer = REGISTRATION__INIT;
    newcomer.node = "n1";
    newcomer.incarnation = sim->agents[0].incarnation + 1;
    newcomer.agent_uptime_seconds = uptime_seconds;
    return cluster_node_claim_check(sim->cluster, &newcomer, address, OLD_LINK_NONE, NULL);
}

static void test_newcomers(void)
{
    g_autoptr(Sim) sim = sim_with_step();
    Registration real = REGISTRATION__INIT;
    real.node = "n1";
    cluster_node_claim_grant(sim->cluster, &real, "old");
    sim_disconnect(sim, &sim->agents[0]);
    sim_sleep(sim, 60);
    g_assert_true(newcomer_gets_in(sim, "old", 0));    /* It has rebooted. */
    g_assert_false(newcomer_gets_in(sim, "new", 0));   /* The old one may be restarting. */
    g_assert_true(newcomer_gets_in(sim, "new", 30));   /* It has been replaced. */
    g_assert_false(newcomer_gets_in(sim, "new", 100)); /* The two have run at once. */

    sim_restart(sim);
    for (int i = 1; i < SIM_NODES; i++) /* A controller that hears no node gives none up. */
        sim_connect(sim, &sim->agents[i]);
    sim_sleep(sim, 60);
    g_assert_true(newcomer_gets_in(sim, "old", 0));
    g_assert_false(newcomer_gets_in(sim, "new", 30));
    sim_sleep(sim, NODE_TIMEOUT);
    g_assert_true(newcomer_gets_in(sim, "new", 1000));
}

/* Job 1 could start on n2 or n3. n1 has yet to call, and n4 is down. */
static struct sim *sim_in_roll_call(void)
{
    struct sim *sim = sim_new("SlurmdTimeout=300");
    sim_node_set(sim, "n4", NODE_UPDATE__STATE__DOWN);
    sim_submit(sim, ADA, "terms.hold=BY_USER");
    sim_restart(sim);
    cluster_roll_call_begin(sim->cluster, 5 * G_USEC_PER_SEC);
    sim_connect(sim, &sim->agents[1]);
    sim_connect(sim, &sim->agents[2]);
    assert_done(sim, ADA, RELEASE, "1", "");
    sim_sleep(sim, 4);
    g_assert_cmpint(sim_stored(sim, 1, -1)->state, ==, JOB__STATE__PENDING);
    g_assert_cmpint(sim->wait_us, ==, G_USEC_PER_SEC);
    return sim;
}

static void test_no_job_starts_before_the_last_witness_calls(void)
{
    g_autoptr(Sim) sim = sim_in_roll_call();
    sim_connect(sim, &sim->agents[0]);
    sim_settle(sim);
    g_assert_cmpint(sim_stored(sim, 1, -1)->state, ==, JOB__STATE__RUNNING);
}

static void test_a_roll_call_has_a_deadline(void)
{
    g_autoptr(Sim) sim = sim_in_roll_call();
    sim_sleep(sim, 1);
    g_assert_cmpint(sim_stored(sim, 1, -1)->state, ==, JOB__STATE__RUNNING);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/absences/agent-never-returns", test_agent_never_returns);
    g_test_add_func("/absences/agent-returns-without-srun", test_agent_returns_without_srun);
    g_test_add_func("/absences/over-a-restart", test_agent_is_away_over_a_restart);
    g_test_add_func("/absences/allocation", test_allocation_outlasts_agent_and_restart);
    g_test_add_func("/absences/suspended-srun", test_srun_is_suspended_with_its_job);
    g_test_add_func("/absences/stopped-srun", test_srun_is_stopped);
    g_test_add_func("/absences/newcomers", test_newcomers);
    g_test_add_func("/absences/roll-call", test_no_job_starts_before_the_last_witness_calls);
    g_test_add_func("/absences/roll-call-deadline", test_a_roll_call_has_a_deadline);
    return g_test_run();
}
