/* The controller's pauses, its isolation and steps of its clock are evidence of nothing. */
#include <inttypes.h>
#include <math.h>

#include "harness/sim_steps.h"
#include "model/job.h"

enum { HOUR = 3600, DAY = 24 * HOUR };

#define WEIGHED "PriorityType=priority/multifactor\nPriorityWeightAge=1\n"
#define assert_usage(sim, seconds) g_assert_cmpint(lround(sim_usage(sim)), ==, seconds)

static const int64_t steps[] = {
    10, -10, HOUR, -HOUR, 30 * DAY, -30 * DAY, 3650 * DAY, -3650 * DAY
};

static uint64_t elapsed(const struct sim *sim, uint64_t id)
{
    return job_run_seconds(sim_stored(sim, id, -1), cluster_date(sim->cluster));
}

/* Job 1 has run for 100 of its 600 seconds, on one CPU. */
static struct sim *busy_sim_new(void)
{
    struct sim *sim = sim_new(WEIGHED "PriorityDecayHalfLife=0\nPriorityUsageResetPeriod=YEARLY");
    sim_submit(sim, ADA, "terms.time_limit=10");
    sim_sleep(sim, 100);
    return sim;
}

static void assert_has_run_for(struct sim *sim, int seconds)
{
    sim_connect_all(sim);
    assert_queue(sim, "1", "1:R@n1");
    g_assert_cmpint(cluster_date(sim->cluster), ==, sim->now.wall_us / G_USEC_PER_SEC);
    g_assert_cmpuint(elapsed(sim, 1), ==, seconds);
    assert_usage(sim, seconds);
    sim_disconnect(sim, sim->agents);
    sim_connect_all(sim);
    g_assert_cmpuint(sim_running(sim->agents, 1)->seconds_left, ==, 600 - seconds);
}

static void test_a_step_is_no_time(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        g_autoptr(Sim) sim = busy_sim_new();
        sim_clock_step(sim, steps[i]);
        sim_sleep(sim, 10);
        assert_has_run_for(sim, 110);
        sim_restart(sim);
        sim_clock_step(sim, -steps[i]);
        assert_has_run_for(sim, 110);
        sim_end(sim, 1, ENDING__KIND__EXITED, 0);
        g_assert_cmpuint(elapsed(sim, 1), ==, 110);
    }
}

static void test_a_step_between_two_controllers(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        g_autoptr(Sim) sim = busy_sim_new();
        sim->now.wall_us += steps[i] * G_USEC_PER_SEC;
        sim_restart(sim);
        assert_has_run_for(sim, 100);
    }
}

static void test_nodes_tell_the_gap_before_a_takeover(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        g_autoptr(Sim) sim = busy_sim_new();
        sim_takeover(sim, 50, steps[i]);
        sim_submit(sim, ADA, "terms.hold=BY_USER");
        assert_has_run_for(sim, 150);
        g_assert_cmpint(sim_stored(sim, 2, -1)->submit_time, ==, cluster_date(sim->cluster));
    }
}

static void test_the_clock_is_believed_without_nodes(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_takeover(sim, DAY, 0);
    sim_sleep(sim, 300);
    g_assert_cmpint(cluster_date(sim->cluster), ==, sim->now.wall_us / G_USEC_PER_SEC);
}

static void test_a_step_decays_nothing(void)
{
    g_autoptr(Sim) sim = sim_new(WEIGHED "PriorityDecayHalfLife=1-0");
    sim_submit(sim, ADA, "shape.tasks=4");
    sim_sleep(sim, 100);
    sim_end(sim, 1, ENDING__KIND__EXITED, 0);
    sim_clock_step(sim, 30 * DAY);
    sim_restart(sim);
    assert_usage(sim, 400);
    sim_sleep(sim, DAY);
    assert_usage(sim, 200);
}

static void test_a_step_misses_no_deadline_and_holds_no_job(void)
{
    g_autoptr(Sim) sim = sim_new("");
    int64_t now = cluster_date(sim->cluster);
    sim_submit(sim, ADA, "terms.hold=BY_USER terms.time_limit=10 terms.deadline=%" PRId64,
               now + HOUR);
    sim_submit(sim, ADA, "terms.hold=BY_USER terms.begin_time=%" PRId64, now);
    sim_clock_step(sim, DAY);
    sim_clock_step(sim, -2 * DAY);
    assert_done(sim, ADA, RELEASE, "1,2", "");
    assert_queue(sim, "", "1:R@n1 2:R@n1");
}

static void test_an_ended_job_stays_for_min_job_age(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        g_autoptr(Sim) sim = sim_new("MinJobAge=60");
        sim_end(sim, sim_submit(sim, ADA, "%s", ""), ENDING__KIND__EXITED, 0);
        int64_t end = sim_stored(sim, 1, -1)->end_time;
        sim_clock_step(sim, steps[i]);
        sim_sleep(sim, 59);
        assert_queue(sim, "1", "1:CD");
        sim_sleep(sim, 1);
        assert_queue(sim, "1", "unknown");
        g_assert_cmpint(sim_stored(sim, 1, -1)->end_time, ==, end);
    }
}

static void test_a_step_makes_no_history_old(void)
{
    g_autoptr(Sim) sim = sim_new("");
    int64_t then = cluster_date(sim->cluster);
    for (int i = 0; i < 20; i++)
        sim_clock_step(sim, 30 * DAY);
    sim_restart(sim);
    sim_sleep(sim, HOUR);
    g_assert_cmpint(cluster_date_before(sim->cluster, 2 * HOUR), ==, then - HOUR);
    g_assert_cmpint(cluster_date_before(sim->cluster, 60), ==, cluster_date(sim->cluster) - 60);
}

static void test_a_job_that_ends_in_a_pause_is_charged_until_then(void)
{
    g_autoptr(Sim) sim = busy_sim_new();
    AUTO_MESSAGE Ending *ending =
        sim_ending_new(sim_running(sim->agents, 1), ENDING__KIND__EXITED, 0);
    ending->uptime_seconds = sim_uptime(sim) + 20;
    sim_pause(sim, HOUR);
    cluster_attempt_end(sim->cluster, "n1", ending);
    sim_round(sim);
    g_assert_cmpuint(elapsed(sim, 1), ==, 120);
    assert_usage(sim, 120);
}

/* Job 1 is an srun's, with a limit of a minute, and job 2 waits for its success. */
static struct sim *attended_sim_new(void)
{
    struct sim *sim = sim_new("");
    sim_submit(sim, ADA, "kind=ATTENDED terms.time_limit=1");
    sim_session_open(sim, ADA, "job_id=1");
    sim_submit(sim, ADA, "terms.dependency=afterok:1");
    return sim;
}

static void limit_pass_in_a_pause(struct sim *sim)
{
    struct sim_attempt *attempt = sim_running(sim->agents, 1);
    attempt->ending = sim_ending_new(attempt, ENDING__KIND__TIME_LIMIT, 0);
    attempt->ending->uptime_seconds = sim_uptime(sim) + 60;
    sim_pause(sim, HOUR);
    cluster_attempt_end(sim->cluster, "n1", attempt->ending);
    sim_settle(sim);
}

static void finish_after(struct sim *sim, int seconds)
{
    ACTOR(ada, ADA);
    JobFinish finish = JOB_FINISH__INIT;
    finish.job_id = 1;
    finish.milliseconds_since_start = (uint64_t)seconds * 1000;
    g_assert_true(cluster_job_finish(sim->cluster, &ada, &finish, NULL));
    sim_settle(sim);
}

static void test_a_command_that_ends_in_a_pause_misses_no_limit(void)
{
    g_autoptr(Sim) sim = attended_sim_new();
    limit_pass_in_a_pause(sim);
    finish_after(sim, 3);
    assert_queue(sim, "1", "1:CD");
    assert_queue(sim, "2", "2:R@n1");
    g_assert_cmpuint(elapsed(sim, 1), ==, 3);
}

static void test_a_command_that_outlasts_its_limit_in_a_pause(void)
{
    for (int finishes = 0; finishes < 2; finishes++) {
        g_autoptr(Sim) sim = attended_sim_new();
        limit_pass_in_a_pause(sim);
        if (finishes)
            finish_after(sim, 600);
        else
            sim_sleep(sim, 10);
        assert_queue(sim, "1", "1:TO(TimeLimit)");
        g_assert_cmpuint(elapsed(sim, 1), ==, 60);
    }
}

static void test_a_command_is_believed_only_within_an_outage(void)
{
    g_autoptr(Sim) sim = attended_sim_new();
    sim_sleep(sim, 40);
    sim_pause(sim, 10);
    finish_after(sim, 1);
    g_assert_cmpuint(elapsed(sim, 1), >=, 39);
    g_assert_cmpuint(elapsed(sim, 1), <=, 40);
}

static void test_a_pause_times_out_no_reboot(void)
{
    g_autoptr(Sim) sim = sim_new("RebootProgram=/bin/true\nResumeTimeout=60");
    ACTOR(root, ROOT);
    NodeUpdate update = NODE_UPDATE__INIT;
    update.nodes = "n1";
    update.reboot = &(Reboot)REBOOT__INIT;
    g_assert_true(cluster_nodes_update(sim->cluster, &root, &update, NULL));
    sim_disconnect(sim, sim->agents);
    sim_pause(sim, HOUR);
    sim_clock_step(sim, DAY);
    sim_sleep(sim, 59);
    AUTO_MESSAGE NodeInfo *before = sim_node(sim, "n1");
    g_assert_cmpstr(before->record->reason, ==, "Reboot issued");
    sim_sleep(sim, 1);
    AUTO_MESSAGE NodeInfo *after = sim_node(sim, "n1");
    assert_contains(after->record->reason, "Reboot timed out");
}

static void test_a_controller_that_hears_no_node_blames_none(void)
{
    g_autoptr(Sim) sim = sim_new("SlurmdTimeout=60");
    sim_submit(sim, ADA, "shape.required_nodes=n1 terms.requeue=NO");
    sim_submit(sim, ADA, "shape.required_nodes=n2 terms.requeue=NO");
    sim_submit(sim, ADA, "shape.required_nodes=n1 kind=ATTENDED");
    for (int i = 0; i < SIM_NODES; i++)
        sim_cut(&sim->agents[i]);
    sim_sleep(sim, HOUR);
    g_assert_true(cluster_is_isolated(sim->cluster));
    sim_connect(sim, sim->agents);
    sim_sleep(sim, 30);
    assert_queue(sim, "", "1:R@n1 2:R@n2 3:R@n1");
    sim_sleep(sim, 30);
    g_assert_cmpint(sim_stored(sim, 1, -1)->state, ==, JOB__STATE__RUNNING);
    g_assert_cmpint(sim_stored(sim, 2, -1)->state, ==, JOB__STATE__NODE_FAIL);
}

static void assert_waits_for(struct sim *sim, const char *id, int seconds)
{
    sim_connect_all(sim);
    sim_sleep(sim, seconds - 1);
    assert_contains(sim_queue(sim, id), "PD(Dependency)");
    sim_sleep(sim, 1);
    assert_contains(sim_queue(sim, id), ":R@");
}

static void test_a_delay_after_an_array_moves_with_a_step(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        g_autoptr(Sim) sim = sim_new("");
        sim_submit(sim, ADA, "array=1");
        sim_submit(sim, ADA, "terms.dependency=after:1+2");
        sim_sleep(sim, 20);
        sim_clock_step(sim, steps[i]);
        assert_waits_for(sim, "2", 100);
    }
}

static void test_a_task_from_before_a_step_cuts_no_delay_short(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, "array=1-2 terms.hold=BY_USER");
    sim_submit(sim, ADA, "terms.dependency=after:1+2");
    assert_done(sim, ADA, RELEASE, "1_1", "");
    sim_end(sim, 3, ENDING__KIND__EXITED, 0);
    sim_clock_step(sim, -HOUR);
    assert_done(sim, ADA, RELEASE, "1_2", "");
    sim_restart(sim);
    assert_waits_for(sim, "2", 120);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/clock/step", test_a_step_is_no_time);
    g_test_add_func("/clock/array-delay", test_a_delay_after_an_array_moves_with_a_step);
    g_test_add_func("/clock/array-restart", test_a_task_from_before_a_step_cuts_no_delay_short);
    g_test_add_func("/clock/restart", test_a_step_between_two_controllers);
    g_test_add_func("/clock/takeover", test_nodes_tell_the_gap_before_a_takeover);
    g_test_add_func("/clock/no-witness", test_the_clock_is_believed_without_nodes);
    g_test_add_func("/clock/decay", test_a_step_decays_nothing);
    g_test_add_func("/clock/terms", test_a_step_misses_no_deadline_and_holds_no_job);
    g_test_add_func("/clock/min-job-age", test_an_ended_job_stays_for_min_job_age);
    g_test_add_func("/clock/purge", test_a_step_makes_no_history_old);
    g_test_add_func("/clock/late-ending", test_a_job_that_ends_in_a_pause_is_charged_until_then);
    g_test_add_func("/clock/late-finish", test_a_command_that_ends_in_a_pause_misses_no_limit);
    g_test_add_func("/clock/late-timeout", test_a_command_that_outlasts_its_limit_in_a_pause);
    g_test_add_func("/clock/false-finish", test_a_command_is_believed_only_within_an_outage);
    g_test_add_func("/clock/reboot", test_a_pause_times_out_no_reboot);
    g_test_add_func("/clock/isolation", test_a_controller_that_hears_no_node_blames_none);
    return g_test_run();
}
