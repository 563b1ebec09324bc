/* Steps and attended jobs in the simulated cluster. */
#include <sys/wait.h>

#include "base/input_limits.h"
#include "harness/sim_steps.h"

#define TWO_NODES "shape.min_nodes=2 shape.tasks_per_node=2"
#define ONE_TASK "shape.tasks=1 exact=1"

#define assert_step(sim, id, expected)                                                             \
    g_assert_cmpint(sim_stored_step(sim, 1, id)->state, ==, JOB__STATE__##expected)
#define assert_srun_refused(sim, uid, words, code)                                                 \
    do {                                                                                           \
        sim_try_srun(sim, uid, 1, words);                                                          \
        g_assert_error((sim)->fault, FAULT_DOMAIN, FAULT__CODE__##code);                           \
    } while (0)

static struct sim *sim_with_job(const char *settings, const char *words)
{
    struct sim *sim = sim_new(settings);
    sim_submit(sim, ADA, "%s", words);
    return sim;
}

static struct sim_step *step_on(struct sim *sim, int node, uint32_t id)
{
    return sim_step_find(sim_running(&sim->agents[node - 1], 1), id);
}

static void test_outcomes(void)
{
    g_autoptr(Sim) sim = sim_with_job("", TWO_NODES);
    const struct sim_command *srun = sim_srun(sim, 1, "");
    g_assert_cmpstr(sim_step_of(sim, srun)->nodes, ==, "n[1-2]");
    sim_tasks_exit(sim, 1, 0, 4);
    assert_step(sim, 0, FAILED);
    g_assert_cmpuint(srun->news, ==, 1);
    const Usage *usage = sim_stored_step(sim, 1, 0)->usage;
    g_assert_cmpuint(usage->user_cpu_us, ==, 2000);
    g_assert_cmpuint(usage->total_peak_memory_bytes, ==, 3);
    g_assert_cmpstr(usage->peak_memory_node, ==, "n2");
    g_assert_true(step_on(sim, 1, 0)->forgotten && step_on(sim, 2, 0)->forgotten);

    sim_srun(sim, 1, "");
    assert_done(sim, ADA, SIGNAL, "1.1", "signal=10");
    g_assert_cmpuint(step_on(sim, 2, 1)->last_signal, ==, 10);
    assert_act(sim, BOB, CANCEL, "1.1", "", ACCESS_DENIED);
    assert_done(sim, ADA, CANCEL, "1.1", "");
    assert_step(sim, 1, CANCELLED);
    g_assert_cmpuint(sim_stored_step(sim, 1, 1)->cancelled_by, ==, ADA + 1);
    assert_act(sim, ADA, CANCEL, "1.1", "", INVALID_STEP);

    sim_srun(sim, 1, "");
    sim_end(sim, 1, ENDING__KIND__EXITED, 0);
    assert_step(sim, 2, CANCELLED);
    g_assert_cmpuint(sim_stored(sim, 1, -1)->run->derived_wait_status, ==, W_EXITCODE(4, 0));
}

static void test_refusals(void)
{
    g_autoptr(Sim) sim = sim_with_job("MaxStepCount=1", TWO_NODES " terms.hold=BY_USER");
    assert_srun_refused(sim, ADA, "", STILL_PENDING);
    assert_done(sim, ADA, RELEASE, "1", "");
    assert_srun_refused(sim, BOB, "", ACCESS_DENIED);
    assert_srun_refused(sim, ROOT, "", ACCESS_DENIED);
    assert_srun_refused(sim, ADA, "shape.tasks=5", TOO_MANY_CPUS);
    assert_srun_refused(sim, ADA, "mpi=other", INVALID_MPI);
    sim_srun(sim, 1, "");
    assert_srun_refused(sim, ADA, "", STEP_LIMIT);
    assert_done(sim, ADA, CANCEL, "1", "");
    assert_srun_refused(sim, ADA, "", ALREADY_DONE);
}

static void test_mpi(void)
{
    g_autoptr(Sim) sim = sim_with_job("", TWO_NODES);
    assert_srun_refused(sim, ADA, "detected_mpi=pmix", INVALID_MPI);
    assert_contains(sim->fault->message, "node n1 lacks the helper for the MPI type pmix");
    const Step *step = sim_step_of(sim, sim_srun(sim, 1, "shape.tasks=1 mpi=pmix_v4"));
    g_assert_cmpstr(step->nodes, ==, "n2");
    g_assert_cmpstr(step->mpi, ==, "pmix");

    assert_refused(sim, ADA, "kind=DETACHED mpi=pmix shape.required_nodes=n1", INVALID_MPI);
    sim_submit(sim, ADA, "kind=DETACHED mpi=pmix shape.min_nodes=3");
    assert_queue(sim, "2", "2:R@n[2-4]");
}

static void test_waiting(void)
{
    g_autoptr(Sim) sim = sim_with_job("", "shape.tasks=2");
    sim_srun(sim, 1, "name=holder");
    struct sim_command *first = sim_srun(sim, 1, ONE_TASK);
    struct sim_command *leaver = sim_srun(sim, 1, ONE_TASK);
    struct sim_command *second = sim_srun(sim, 1, ONE_TASK " shape.cpus_per_task=1");
    struct sim_command *third = sim_srun(sim, 1, ONE_TASK);
    struct sim_command *late = sim_srun(sim, 1, "");
    g_assert_cmpstr(first->wait, ==, "step 1.0 (holder) holds 2 CPUs on n1");
    g_assert_cmpuint(sim_step_of(sim, sim_srun(sim, 1, "overlap=1"))->id, ==, 1);
    sim_leave(sim, leaver, true);

    sim_tasks_exit(sim, 1, 0, 0);
    g_assert_cmpuint(sim_step_of(sim, first)->id, ==, 2);
    g_assert_cmpuint(sim_step_of(sim, second)->id, ==, 3);
    g_assert_cmpuint(third->news, ==, 0);
    assert_done(sim, ROOT, SUSPEND, "1", "");
    sim_tasks_exit(sim, 1, 2, 0);
    g_assert_null(sim_step_of(sim, third));
    assert_done(sim, ROOT, RESUME, "1", "");
    g_assert_cmpuint(sim_step_of(sim, third)->id, ==, 4);

    assert_done(sim, ADA, CANCEL, "1", "");
    g_assert_cmpuint(late->news, ==, 1);
    sim_step_of(sim, late);
    g_assert_error(sim->fault, FAULT_DOMAIN, FAULT__CODE__ALREADY_DONE);
}

static void test_restart(void)
{
    g_autoptr(Sim) sim = sim_with_job("", TWO_NODES);
    sim_srun(sim, 1, "submit_host=once");
    sim_restart(sim);
    sim_connect_all(sim);
    g_assert_cmpuint(sim_step_of(sim, sim_srun(sim, 1, "submit_host=once"))->id, ==, 0);
    g_assert_nonnull(sim_srun(sim, 1, "")->wait);

    /* One node's report comes before a restart, and the other's after it. */
    sim_disconnect(sim, &sim->agents[1]);
    sim_tasks_exit(sim, 1, 0, 0);
    sim_restart(sim);
    sim_connect_all(sim);
    assert_step(sim, 0, COMPLETED);
    g_assert_cmpuint(sim_stored_step(sim, 1, 0)->usage->user_cpu_us, ==, 2000);
    g_assert_nonnull(sim_session_open(sim, ADA, "job_id=1 has_step=1 step=0"));
}

static void test_lost_launch(void)
{
    g_autoptr(Sim) sim = sim_with_job("", TWO_NODES);
    sim_disconnect(sim, &sim->agents[1]);
    sim_srun(sim, 1, "");
    sim_connect_all(sim);
    sim_tasks_exit(sim, 1, 0, 0);
    assert_step(sim, 0, COMPLETED);

    sim_disconnect(sim, &sim->agents[1]);
    sim_srun(sim, 1, "");
    sim_restart(sim);
    sim_connect_all(sim);
    const struct sim_attempt *attempt = sim_running(&sim->agents[1], 1);
    sim_session_open(sim, ROOT, "job_id=1 has_step=1 step=1");
    sim_settle(sim);
    g_assert_null(sim_step_find(attempt, 1));
    sim_session_open(sim, ADA, "job_id=1 has_step=1 step=1");
    sim_settle(sim);
    sim_tasks_exit(sim, 1, 1, 0);
    assert_step(sim, 1, COMPLETED);
}

static void test_node_failure(void)
{
    g_autoptr(Sim) sim = sim_with_job("", TWO_NODES " details.no_kill=1");
    sim_srun(sim, 1, "");
    const struct sim_command *doomed = sim_srun(sim, 1, "shape.required_nodes=n2");
    const struct sim_command *spared = sim_srun(sim, 1, "shape.tasks=1");
    sim_reboot(sim, &sim->agents[1]);
    sim_connect_all(sim);
    assert_step(sim, 0, NODE_FAIL);
    assert_contains(sim_stored_step(sim, 1, 0)->cause, "node n2 was rebooted");
    g_assert_cmpstr(sim_step_of(sim, spared)->nodes, ==, "n1");
    sim_step_of(sim, doomed);
    g_assert_error(sim->fault, FAULT_DOMAIN, FAULT__CODE__NODE_CONFIG);
}

static void test_step_session_timeouts(void)
{
    g_autoptr(Sim) sim = sim_with_job("", "");
    sim_leave(sim, sim_srun(sim, 1, ""), false);
    sim_sleep(sim, SESSION_TIMEOUT_SECONDS - 1);
    struct sim_command *srun = sim_session_open(sim, ADA, "job_id=1 has_step=1");
    sim_sleep(sim, 2 * SESSION_TIMEOUT_SECONDS);
    sim_leave(sim, sim_session_open(sim, ADA, "job_id=1 has_step=1 only_watch=1"), true);
    sim_settle(sim);
    assert_step(sim, 0, RUNNING);
    sim_leave(sim, srun, true);
    sim_settle(sim);
    assert_step(sim, 0, CANCELLED);

    sim_leave(sim, sim_srun(sim, 1, ""), false);
    sim_sleep(sim, SESSION_TIMEOUT_SECONDS);
    assert_step(sim, 1, CANCELLED);
    assert_queue(sim, "", "1:R@n1");
}

static void test_jobs_with_sessions(void)
{
    g_autoptr(Sim) sim = sim_with_job("", "kind=ATTENDED");
    g_assert_false(sim_running(&sim->agents[0], 1)->has_payload);
    g_assert_null(sim_session_open(sim, BOB, "job_id=1"));
    assert_act(sim, ADA, REQUEUE, "1", "", DISABLED);
    g_assert_false(sim_finish(sim, BOB, 1, 0));
    g_assert_true(sim_finish(sim, ADA, 1, W_EXITCODE(6, 0)));
    assert_queue(sim, "1", "1:F(NonZeroExitCode)");

    sim_submit(sim, ADA, "kind=ATTENDED");
    sim_leave(sim, sim_session_open(sim, ADA, "job_id=2"), true);
    sim_settle(sim);
    assert_queue(sim, "2", "2:CA");

    sim_submit(sim, ADA, "kind=ATTENDED");
    sim_submit(sim, ADA, "kind=DETACHED");
    sim_sleep(sim, SESSION_TIMEOUT_SECONDS - 1);
    sim_restart(sim);
    sim_connect_all(sim);
    sim_sleep(sim, SESSION_TIMEOUT_SECONDS - 1);
    assert_queue(sim, "", "3:R@n1 4:R@n1");
    sim_sleep(sim, 1);
    assert_queue(sim, "", "4:R@n1");
    sim_reboot(sim, &sim->agents[0]);
    sim_connect_all(sim);
    assert_queue(sim, "4", "4:NF(NodeDown)");
}

static void test_finish_at_time_limit(void)
{
    g_autoptr(Sim) sim = sim_with_job("", "kind=ATTENDED terms.time_limit=1");
    sim_sleep(sim, 60);
    g_assert_true(sim_finish(sim, ADA, 1, SIGTERM));
    assert_queue(sim, "1", "1:TO(TimeLimit)");
}

static void test_immediate(void)
{
    g_autoptr(Sim) sim = sim_with_job("", "kind=DETACHED immediate=1 shape.tasks=16");
    assert_refused(sim, ADA, "kind=ATTENDED immediate=1", NODES_BUSY);
    sim_settle(sim);
    assert_queue(sim, "", "1:R@n[1-4]");
}

static void test_a_step_does_not_overtake_its_jobs_launch(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_cut(sim->agents);
    sim_submit(sim, ADA, "shape.tasks=1");
    sim_try_srun(sim, ADA, 1, "");
    sim_connect(sim, sim->agents);
    sim_settle(sim);
    const struct sim_step *step = sim_step_find(sim_running(sim->agents, 1), 0);
    g_assert_true(step && !step->ending);
    g_assert_cmpint(sim_stored_step(sim, 1, 0)->state, ==, JOB__STATE__RUNNING);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cluster/steps/outcomes", test_outcomes);
    g_test_add_func("/cluster/steps/refusals", test_refusals);
    g_test_add_func("/cluster/steps/mpi", test_mpi);
    g_test_add_func("/cluster/steps/waiting", test_waiting);
    g_test_add_func("/cluster/steps/restart", test_restart);
    g_test_add_func("/cluster/steps/lost-launch", test_lost_launch);
    g_test_add_func("/cluster/steps/node-failure", test_node_failure);
    g_test_add_func("/cluster/steps/unattended", test_step_session_timeouts);
    g_test_add_func("/cluster/attended/life", test_jobs_with_sessions);
    g_test_add_func("/cluster/attended/time-limit", test_finish_at_time_limit);
    g_test_add_func("/cluster/attended/immediate", test_immediate);
    g_test_add_func("/cluster/steps/after-its-jobs-launch",
                    test_a_step_does_not_overtake_its_jobs_launch);
    return g_test_run();
}
