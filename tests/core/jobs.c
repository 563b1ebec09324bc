/* Submission, scheduling, actions and updates, on a simulated cluster. */
#include <inttypes.h>

#include "harness/sim.h"

#define EXITED ENDING__KIND__EXITED
#define WHOLE_CLUSTER "shape.min_nodes=4 shape.sharing=EXCLUSIVE"

static int64_t now_of(const struct sim *sim)
{
    return sim->now.wall_us / G_USEC_PER_SEC;
}

static void test_refusals(void)
{
    g_autoptr(Sim) sim = sim_new("MaxArraySize=100\nMaxJobCount=50\n"
                                 "PartitionName=closed Nodes=n1 State=DRAIN\n"
                                 "PartitionName=staff Nodes=n1 RootOnly=YES");
    assert_refused(sim, ADA, "shape.partitions=nowhere", INVALID_PARTITION);
    assert_contains(sim->fault->message, "main, short");
    assert_refused(sim, ADA, "shape.partitions=closed", PARTITION_UNAVAILABLE);
    assert_refused(sim, ADA, "shape.partitions=main,staff", ACCESS_DENIED);
    assert_refused(sim, ADA, "shape.required_nodes=n9", INVALID_NODE);
    assert_refused(sim, ADA, "shape.min_nodes=1 shape.cpus_per_task=5", NODE_CONFIG);
    assert_refused(sim, ADA, "array=5-2", INVALID_ARRAY);
    assert_refused(sim, ADA, "array=100", INVALID_ARRAY);
    assert_contains(sim->fault->message, "MaxArraySize=100");
    assert_refused(sim, ADA, "array=0-50", QUEUE_FULL);
    assert_refused(sim, ADA, "terms.nice=-1", INVALID_NICE);
    assert_refused(sim, ADA, "terms.fixed_priority=9", ACCESS_DENIED);
    assert_refused(sim, ADA, "details.admin_comment=trusted", ACCESS_DENIED);
    assert_refused(sim, ADA, "terms.time_limit=5 terms.time_min=6", INVALID_TIME_MIN);
    g_assert_cmpuint(sim_submit(sim, ADA, "test_only=1 shape.required_nodes=n2"), ==, 1);
    g_assert_cmpstr(sim->text->str, ==, "n2");
    g_assert_cmpuint(sim->saves, ==, 0);
    g_assert_cmpuint(sim_submit(sim, ROOT, "terms.nice=-1 shape.partitions=staff"), ==, 1);
}

static void partition_set(struct sim *sim, char *name, char *key, char *value)
{
    Setting setting = SETTING__INIT, *settings = &setting;
    PartitionUpdate update = PARTITION_UPDATE__INIT;
    setting.key = key;
    setting.value = value;
    update.name = name;
    update.settings = &settings;
    update.n_settings = 1;
    g_assert_true(cluster_partition_update(sim->cluster, &update, NULL));
    sim_settle(sim);
}

static void test_max_time_moves_past_waiting_jobs(void)
{
    g_autoptr(Sim) sim = sim_new("");
    partition_set(sim, "short", "State", "DOWN");
    partition_set(sim, "main", "State", "DOWN");
    sim_submit(sim, ADA, "shape.partitions=short terms.time_limit=10");
    sim_submit(sim, ADA, "shape.partitions=short terms.time_limit=11");
    sim_submit(sim, ADA, "shape.partitions=short,main terms.time_limit=11");
    sim_submit(sim, ADA, "shape.partitions=short terms.time_limit=20 terms.time_min=5");
    partition_set(sim, "short", "MaxTime", "10");
    partition_set(sim, "short", "State", "UP");
    assert_queue(sim, "2,3", "2:PD(PartitionTimeLimit) 3:PD(PartitionDown)");
    g_assert_cmpint(sim_stored(sim, 1, -1)->state, ==, JOB__STATE__RUNNING);
    g_assert_cmpuint(sim_stored(sim, 4, -1)->terms->time_limit, ==, 10);
    partition_set(sim, "short", "MaxTime", "11");
    g_assert_cmpint(sim_stored(sim, 2, -1)->state, ==, JOB__STATE__RUNNING);
    g_assert_cmpstr(sim_stored(sim, 3, -1)->run->partition, ==, "short");
}

static void test_partition_limits(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, "shape.partitions=short terms.time_limit=60");
    assert_contains(g_ptr_array_index(sim->notes, 0), "cannot start until that limit changes");
    sim_submit(sim, ADA, "shape.partitions=short,main terms.time_limit=60");
    sim_submit(sim, ADA, "shape.partitions=short terms.time_limit=60 terms.time_min=10");
    assert_queue(sim, "", "1:PD(PartitionTimeLimit) 2:R@n1 3:R@n3");
    g_assert_cmpuint(sim_running(&sim->agents[2], 3)->seconds_left, ==, 30 * 60);
    partition_set(sim, "short", "State", "DOWN");
    partition_set(sim, "short", "MaxTime", "90");
    assert_queue(sim, "1", "1:PD(PartitionDown)");
    partition_set(sim, "short", "State", "UP");
    assert_queue(sim, "1", "1:R@n3");

    g_autoptr(Sim) strict = sim_new("EnforcePartLimits=ALL");
    assert_refused(strict, ADA, "shape.partitions=main,short terms.time_limit=60",
                   INVALID_TIME_LIMIT);
}

static void test_order(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, WHOLE_CLUSTER);
    sim_submit(sim, ADA, WHOLE_CLUSTER " terms.nice=5");
    sim_submit(sim, BOB, WHOLE_CLUSTER);
    sim_submit(sim, ADA, WHOLE_CLUSTER);
    assert_queue(sim, "", "1:R@n[1-4] 2:PD(Priority) 3:PD(Resources) 4:PD(Priority)");
    assert_done(sim, ROOT, UPDATE, "4", "terms.fixed_priority=100");
    sim_end(sim, 1, EXITED, 0);
    assert_queue(sim, "", "2:PD(Priority) 3:PD(Resources) 4:R@n[1-4]");
}

static void test_waiting_job_keeps_only_its_nodes(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, "shape.required_nodes=n1");
    sim_submit(sim, ADA, "shape.required_nodes=n1 shape.cpus_per_task=4");
    sim_sleep(sim, 60); /* Now a job with the same limit would outlast the first. */
    sim_submit(sim, BOB, "shape.required_nodes=n1");
    sim_submit(sim, BOB, " ");
    assert_queue(sim, "", "1:R@n1 2:PD(Resources) 3:PD(Priority) 4:R@n2");
}

static void test_long_queue_is_not_saved_again(void)
{
    g_autoptr(Sim) sim = sim_new("");
    for (int i = 0; i < 200; i++)
        sim_submit(sim, ADA, "shape.cpus_per_task=4");
    sim->saves = 0;
    sim_end(sim, 1, EXITED, 0);
    g_assert_cmpuint(sim->saves, ==, 2);
    assert_queue(sim, "1,5,6,7", "1:CD 5:R@n1 6:PD(Resources) 7:PD(Priority)");
}

static void test_outcomes(void)
{
    static const struct {
        Ending__Kind kind;
        int exit_code;
        const char *listed;
    } cases[] = {
        { EXITED, 0, "1:CD" },
        { EXITED, 3, "1:F(NonZeroExitCode)" },
        { ENDING__KIND__TIME_LIMIT, 0, "1:TO(TimeLimit)" },
        { ENDING__KIND__OUT_OF_MEMORY, 0, "1:OOM(OutOfMemory)" },
        { ENDING__KIND__LAUNCH_FAILED, 0, "1:F(JobLaunchFailure)" },
        { ENDING__KIND__SHEPHERD_LOST, 0, "1:NF(NodeDown)" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Sim) sim = sim_new("JobRequeue=0");
        sim_submit(sim, ADA, "shape.min_nodes=2");
        sim_end(sim, 1, cases[i].kind, cases[i].exit_code);
        assert_queue(sim, "1", cases[i].listed);
        g_assert_cmpstr(sim_stored(sim, 1, 0)->cause, ==,
                        cases[i].kind >= ENDING__KIND__LAUNCH_FAILED ? "n1: it broke" : "");
        g_assert_cmpuint(sim->agents[0].attempts->len + sim->agents[1].attempts->len, ==, 0);
    }
}

static void test_allocs_are_released_one_by_one(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim->agents[3].slow = true;
    sim_submit(sim, ADA, WHOLE_CLUSTER);
    g_assert_true(sim_running(&sim->agents[0], 1)->has_payload);
    g_assert_false(sim_running(&sim->agents[1], 1)->has_payload);
    sim_submit(sim, ADA, "shape.required_nodes=n1");
    sim_submit(sim, ADA, "shape.required_nodes=n4");
    assert_done(sim, ADA, CANCEL, "1", "");
    assert_queue(sim, "", "1:CG 2:R@n1 3:PD(Resources)");
    sim_end(sim, 1, ENDING__KIND__ORDERED, 0);
    assert_queue(sim, "1,3", "1:CA 3:R@n4");
    g_assert_cmpuint(sim_stored(sim, 1, 0)->cancelled_by, ==, ADA + 1);
    assert_act(sim, ADA, CANCEL, "1", "", ALREADY_DONE);
}

static void test_rights(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, "terms.hold=BY_ADMIN");
    assert_queue(sim, "", "1:PD(JobHeldUser)");
    g_assert_cmpuint(sim_stored(sim, 1, 0)->priority, ==, 0);
    assert_act(sim, BOB, CANCEL, "1", "", ACCESS_DENIED);
    assert_act(sim, BOB, RELEASE, "1", "", INVALID_USER);
    assert_act(sim, BOB, UPDATE, "1", "terms.name=his", INVALID_USER);
    assert_act(sim, BOB, CANCEL, "9", "", INVALID_JOB);
    assert_done(sim, BOB, CANCEL, "", "");
    assert_done(sim, ROOT, HOLD, "1", "");
    assert_done(sim, ADA, HOLD, "1", "");
    assert_act(sim, ADA, RELEASE, "1", "", ACCESS_DENIED);
    assert_act(sim, ADA, UPDATE, "1", "terms.hold=NOT_HELD", ACCESS_DENIED);
    assert_act(sim, ADA, UPDATE, "1", "terms.fixed_priority=5", ACCESS_DENIED);
    assert_queue(sim, "", "1:PD(JobHeldAdmin)");
    assert_done(sim, ROOT, RELEASE, "1", "");
    assert_act(sim, ADA, SUSPEND, "1", "", ACCESS_DENIED);
    assert_done(sim, ADA, SIGNAL, "1", "signal=10");
    g_assert_cmpuint(sim_running(&sim->agents[0], 1)->last_signal, ==, 10);
}

static void test_updates(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, "terms.hold=BY_USER terms.time_limit=20");
    assert_act(sim, ADA, UPDATE, "1", "terms.name=new shape.partitions=nowhere", INVALID_PARTITION);
    g_assert_cmpstr(sim_stored(sim, 1, 0)->terms->name, ==, "");
    assert_act(sim, ADA, UPDATE, "1", "details.submit_host=elsewhere", UNSUPPORTED);
    assert_done(sim, ADA, UPDATE, "1", "shape.partitions=short details.comment=moved");
    assert_done(sim, ADA, RELEASE, "1", "");
    assert_queue(sim, "", "1:R@n3");
    sim_sleep(sim, 60);
    assert_act(sim, ADA, UPDATE, "1", "shape.partitions=main", NOT_PENDING);
    assert_act(sim, ADA, UPDATE, "1", "time_limit_change=1", ACCESS_DENIED);
    assert_done(sim, ADA, UPDATE, "1", "terms.time_limit=10");
    assert_done(sim, ROOT, UPDATE, "1", "time_limit_change=5");
    g_assert_cmpuint(sim_running(&sim->agents[2], 1)->seconds_left, ==, 14 * 60);
}

static void test_timers(void)
{
    g_autoptr(Sim) sim = sim_new("MinJobAge=100");
    sim_submit(sim, ADA, "terms.begin_time=%" PRId64, now_of(sim) + 50);
    sim_submit(sim, ADA, "terms.hold=BY_USER terms.time_limit=1 terms.deadline=%" PRId64,
               now_of(sim) + 109);
    sim_sleep(sim, 49);
    assert_queue(sim, "", "1:PD(BeginTime) 2:PD(JobHeldUser)");
    sim_sleep(sim, 1);
    assert_queue(sim, "1,2", "1:R@n1 2:DL(DeadLine)");
    sim_sleep(sim, 100);
    assert_queue(sim, "2", "unknown");
}

static void test_requeue(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim->agents[0].slow = true;
    sim_submit(sim, ADA, " ");
    sim_submit(sim, ADA, "terms.requeue=NO");
    assert_act(sim, ADA, REQUEUE, "2", "", DISABLED);
    assert_done(sim, ADA, REQUEUE, "1", "");
    assert_queue(sim, "1", "1:CG");
    sim_end(sim, 1, ENDING__KIND__ORDERED, 0);
    g_assert_cmpuint(sim_running(&sim->agents[0], 1)->attempt, ==, 1);
    sim_end(sim, 1, EXITED, 2);
    assert_done(sim, ADA, REQUEUE_HOLD, "1", "");
    assert_queue(sim, "1", "1:PD(job_requeued_in_held_state)");
    g_assert_cmpint(sim_stored(sim, 1, 0)->state, ==, JOB__STATE__REQUEUED);
    g_assert_cmpint(sim_stored(sim, 1, 1)->state, ==, JOB__STATE__FAILED);
    g_assert_null(sim_stored(sim, 1, 2)->run);
}

static void test_resume_waits_for_its_cpus(void)
{
    g_autoptr(Sim) sim = sim_new("");
    const char *job = "shape.required_nodes=n1 shape.cpus_per_task=4 terms.time_limit=10";
    for (int i = 0; i < 3; i++)
        sim_submit(sim, ADA, "%s", job);
    assert_done(sim, ROOT, SUSPEND, "1", "");
    assert_queue(sim, "", "1:S 2:R@n1 3:PD(Resources)");
    AUTO_MESSAGE NodeInfo *node = sim_node(sim, "n1");
    g_assert_cmpuint(node->allocated_memory_mib, ==, 800);
    sim_sleep(sim, 100);
    assert_done(sim, ROOT, RESUME, "1", "");
    sim_restart(sim);
    sim_connect_all(sim);
    assert_queue(sim, "1", "1:S(Resources)");
    sim_end(sim, 2, EXITED, 0);
    assert_queue(sim, "", "1:R@n1 3:PD(Resources)");
    g_assert_false(sim_running(&sim->agents[0], 1)->suspended);
    g_assert_cmpuint(sim_running(&sim->agents[0], 1)->seconds_left, ==, 600);
}

static void test_mail(void)
{
    g_autoptr(Sim) sim = sim_new("");
    int types = DETAILS__MAIL__BEGIN | DETAILS__MAIL__END | DETAILS__MAIL__FAIL;
    sim_submit(sim, ADA, "terms.time_limit=10 details.mail_types=%d",
               types | DETAILS__MAIL__TIME_LIMIT_50);
    sim_sleep(sim, 300);
    sim_restart(sim);
    sim_connect_all(sim);
    sim_end(sim, 1, EXITED, 0);
    sim_submit(sim, ADA, "array=1-2 details.mail_types=%d", types);
    sim_end(sim, 3, EXITED, 1);
    sim_end(sim, 2, EXITED, 0);
    g_assert_cmpstr(sim->mail->str, ==, "1:BEGIN 1:TIME_LIMIT_50 1:END 2:BEGIN 2:FAIL ");
}

static void test_array_throttle(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, "array=1-5%%2");
    assert_queue(sim, "", "1_[3-5%2]:PD(JobArrayTaskLimit) 1_1:R@n1 1_2:R@n1");
    sim_end(sim, 2, EXITED, 0);
    assert_queue(sim, "", "1_[4-5%2]:PD(JobArrayTaskLimit) 1_2:R@n1 1_3:R@n1");
    assert_done(sim, ADA, UPDATE, "1", "set_throttle=1 throttle=4");
    assert_queue(sim, "", "1_5:R@n1 1_2:R@n1 1_3:R@n1 1_4:R@n1");
}

static void test_array_subsets(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, "array=1-10000000 terms.hold=BY_USER");
    assert_done(sim, ADA, CANCEL, "1_[5-9999999]", "");
    assert_done(sim, ADA, RELEASE, "1_2", "");
    assert_done(sim, ADA, UPDATE, "1_[3-4]", "terms.name=other");
    assert_queue(sim, "1",
                 "1_[1,10000000]:PD(JobHeldUser) 1_[5-9999999]:CA(JobHeldUser) 1_2:R@n1 "
                 "1_[3-4]:PD(JobHeldUser)");
    assert_queue(sim, "1_4,1_[6-7]", "1_[6-7]:CA(JobHeldUser) 1_4:PD(JobHeldUser)");
    assert_act(sim, ADA, CANCEL, "1_7", "", ALREADY_DONE);
    assert_act(sim, ADA, CANCEL, "1_0", "", INVALID_JOB);
    assert_done(sim, ADA, CANCEL, "1", "");
    assert_queue(sim, "", "");
    g_assert_cmpuint(sim->stored->len, ==, 4);
}

static void test_array_outcome_outlasts_its_tasks(void)
{
    g_autoptr(Sim) sim = sim_new("MinJobAge=10");
    sim_submit(sim, ADA, "array=0-2");
    sim_end(sim, 2, EXITED, 42);
    sim_end(sim, 3, EXITED, 1);
    sim_sleep(sim, 20);
    sim_restart(sim);
    sim_connect_all(sim);
    ACTOR(ada, ADA);
    JobWait wait = JOB_WAIT__INIT;
    JobWaited answer = JOB_WAITED__INIT;
    wait.job_id = 1;
    g_assert_cmpint(cluster_job_await(sim->cluster, &ada, &wait, &answer), ==, AWAITED_NOT_YET);
    sim_end(sim, 1, EXITED, 0);
    g_assert_cmpint(cluster_job_await(sim->cluster, &ada, &wait, &answer), ==, AWAITED_DONE);
    g_assert_cmpuint(answer.wait_status, ==, 42 << 8);
    g_assert_cmpint(answer.state, ==, JOB__STATE__FAILED);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cluster/jobs/refusals", test_refusals);
    g_test_add_func("/cluster/jobs/partition-limits", test_partition_limits);
    g_test_add_func("/cluster/jobs/max-time-moves", test_max_time_moves_past_waiting_jobs);
    g_test_add_func("/cluster/jobs/order", test_order);
    g_test_add_func("/cluster/jobs/waiting-job-keeps-only-its-nodes",
                    test_waiting_job_keeps_only_its_nodes);
    g_test_add_func("/cluster/jobs/long-queue-is-not-saved-again",
                    test_long_queue_is_not_saved_again);
    g_test_add_func("/cluster/jobs/outcomes", test_outcomes);
    g_test_add_func("/cluster/jobs/shares-are-released-one-by-one",
                    test_allocs_are_released_one_by_one);
    g_test_add_func("/cluster/jobs/rights", test_rights);
    g_test_add_func("/cluster/jobs/updates", test_updates);
    g_test_add_func("/cluster/jobs/timers", test_timers);
    g_test_add_func("/cluster/jobs/requeue", test_requeue);
    g_test_add_func("/cluster/jobs/resume-waits-for-its-cpus", test_resume_waits_for_its_cpus);
    g_test_add_func("/cluster/jobs/mail", test_mail);
    g_test_add_func("/cluster/jobs/array-throttle", test_array_throttle);
    g_test_add_func("/cluster/jobs/array-subsets", test_array_subsets);
    g_test_add_func("/cluster/jobs/array-outcome-outlasts-its-tasks",
                    test_array_outcome_outlasts_its_tasks);
    return g_test_run();
}
