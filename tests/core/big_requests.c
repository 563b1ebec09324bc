/* Actions and listings that take many steps, while the cluster goes on between them. */
#include "harness/sim.h"
#include "model/job.h"
#include "model/tasks/set.h"

static void test_half_cancelled_queue_starts_nothing(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, "shape.tasks=16");
    sim_submit(sim, ADA, "shape.tasks=16");
    sim_submit(sim, ADA, "terms.dependency=afterany:2");
    sim_submit(sim, ADA, "array=1-40");
    sim->between_steps = sim_settle;
    assert_done(sim, ADA, CANCEL, "", "");
    assert_queue(sim, "", "");
    for (uint64_t id = 2; id <= 4; id++)
        g_assert_null(sim_stored(sim, id, -1)->run);
    g_assert_cmpuint(sim->last_job_id, ==, 4);
}

static void test_jobs_start_again_after_an_action(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, "terms.hold=BY_USER");
    sim_submit(sim, ADA, "terms.hold=BY_USER");
    sim->between_steps = sim_settle;
    assert_done(sim, ADA, RELEASE, "", "");
    g_assert_nonnull(sim_stored(sim, 1, -1)->run);
    g_assert_nonnull(sim_stored(sim, 2, -1)->run);
}

/* Gives some task of array 1 or 2 a record of its own, as a start would. */
static void task_single_out(struct sim *sim)
{
    void (*between_steps)(struct sim *) = g_steal_pointer(&sim->between_steps);
    g_autofree char *task =
        g_strdup_printf("%d_%d", g_test_rand_int_range(1, 3), g_test_rand_int_range(1, 21));
    assert_done(sim, ADA, UPDATE, task, "details.comment=apart");
    sim->between_steps = between_steps;
}

static struct sim *sim_with_arrays(void)
{
    struct sim *sim = sim_new("");
    for (int i = 0; i < 2; i++)
        sim_submit(sim, ADA, "terms.hold=BY_USER terms.time_limit=10 array=1-20");
    for (int i = 0; i < 6; i++)
        task_single_out(sim);
    return sim;
}

static void test_each_task_is_changed_once(void)
{
    for (int round = 0; round < 50; round++) {
        g_autoptr(Sim) sim = sim_with_arrays();
        sim->between_steps = task_single_out;
        assert_done(sim, ADA, UPDATE, round % 2 ? "" : "1,2_[1-20]", "time_limit_change=-1");
        for (uint64_t id = 1; id <= sim->last_job_id; id++)
            g_assert_cmpuint(sim_stored(sim, id, -1)->terms->time_limit, ==, 9);
    }
}

static void tasks_count(const ArrayPart *part, unsigned counts[2][21])
{
    g_autoptr(TaskSet) tasks = *part->tasks ? task_set_parse(part->tasks, NULL, NULL) : NULL;
    for (uint32_t task = 1; task <= 20; task++)
        counts[part->job_id - 1][task] +=
            tasks ? task_set_contains(tasks, task) : task == part->task;
}

static void test_each_task_is_listed_once(void)
{
    ACTOR(actor, ROOT);
    g_autoptr(GPtrArray) refs = g_ptr_array_new_with_free_func(message_free);
    g_assert_true(job_refs_parse("2_[1-9],1,2_[5-20],1", refs, NULL));
    for (int round = 0; round < 50; round++) {
        g_autoptr(Sim) sim = sim_with_arrays();
        QueueQuery query = QUEUE_QUERY__INIT;
        query.filter = &(JobFilter)JOB_FILTER__INIT;
        query.filter->jobs = (JobRef **)refs->pdata;
        query.filter->n_jobs = round % 2 ? refs->len : 0;
        struct queue_cursor *cursor = queue_cursor_new(sim->cluster, &actor, &query, NULL);
        unsigned counts[2][21] = { 0 };
        task_single_out(sim);
        for (struct job_record record; queue_cursor_next(cursor, &record) == CURSOR_RECORD;) {
            tasks_count(record.job->array, counts);
            task_single_out(sim);
        }
        queue_cursor_free(cursor);
        for (int task = 1; task <= 20; task++) {
            g_assert_cmpuint(counts[0][task], ==, 1);
            g_assert_cmpuint(counts[1][task], ==, 1);
        }
    }
}

static void test_wide_array_is_not_shredded(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, "terms.hold=BY_USER array=0-1999999999:2000");
    assert_act(sim, ADA, CANCEL, "1_[0-1999999999:6000]", "", TOO_LARGE);
    assert_done(sim, ADA, CANCEL, "1_[2000-1000000000:2000]", "");
    assert_queue(sim, "", "1_[0,1000002000-1999998000:2000]:PD(JobHeldUser)");
}

static void test_many_dependents_all_wake(void)
{
    enum { DEPENDENTS = 4500 };
    g_autoptr(Sim) sim = sim_new("MinJobAge=1\n");
    sim_submit(sim, ADA, " ");
    for (int i = 0; i < DEPENDENTS; i++)
        sim_try_submit(sim, BOB, "terms.hold=BY_USER terms.dependency=afterok:1");
    sim_end(sim, 1, ENDING__KIND__EXITED, 0);
    sim_sleep(sim, 5);
    for (uint64_t id = 2; id <= 1 + DEPENDENTS; id++)
        g_assert_cmpstr(sim_stored(sim, id, -1)->terms->dependency, ==, "");
}

static void test_scattered_tasks_start_in_order(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, "terms.hold=BY_USER shape.tasks=4 array=1-9000000");
    assert_done(sim, ADA, CANCEL, "1_[3-9000000:3]", "");
    assert_done(sim, ADA, RELEASE, "1", "");
    assert_queue(sim, "1_[1-2,4-5]", "1_1:R@n1 1_2:R@n2 1_4:R@n3 1_5:R@n4");
    g_assert_cmpuint(sim_stored(sim, 1, -1)->array->task, ==, 1501);
    sim_restart(sim);
    sim_connect_all(sim);
    assert_queue(sim, "1_[8999998-8999999]", "1_[8999998-8999999]:PD(Priority)");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/big/half-cancelled-queue-starts-nothing",
                    test_half_cancelled_queue_starts_nothing);
    g_test_add_func("/big/jobs-start-again-after-an-action", test_jobs_start_again_after_an_action);
    g_test_add_func("/big/each-task-is-changed-once", test_each_task_is_changed_once);
    g_test_add_func("/big/each-task-is-listed-once", test_each_task_is_listed_once);
    g_test_add_func("/big/wide-array-is-not-shredded", test_wide_array_is_not_shredded);
    g_test_add_func("/big/many-dependents-all-wake", test_many_dependents_all_wake);
    g_test_add_func("/big/scattered-tasks-start-in-order", test_scattered_tasks_start_in_order);
    return g_test_run();
}
