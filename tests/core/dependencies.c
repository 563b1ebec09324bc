/* Dependencies: their text, and their effect on a simulated cluster. */
#include "harness/sim.h"
#include "model/dependency.h"

#define EXITED ENDING__KIND__EXITED

static void test_text(void)
{
    static const char *const cases[][2] = {
        { "", "" },
        { "0", "" },
        { "7", "afterany:7(unfulfilled)" },
        { "AfterOK:7:8_3,singleton",
          "afterok:7(unfulfilled),afterok:8_3(unfulfilled),singleton(unfulfilled)" },
        { "after:7+5?afternotok:9_*(failed)", "after:7+5(unfulfilled)?afternotok:9_*(failed)" },
        { "afterok", NULL },
        { "afterok:", NULL },
        { "afterok:7x", NULL },
        { "afterok:7_", NULL },
        { "afterok:99999999999999999999", NULL },
        { "singleton:7", NULL },
        { "sometime:7", NULL },
        { ",,", NULL },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(DependencyList) list = dependency_list_parse(cases[i][0], NULL);
        g_autoptr(GString) text = g_string_new(NULL);
        if (list)
            dependency_list_format(text, list);
        g_assert_cmpstr(list ? text->str : NULL, ==, cases[i][1]);
    }
}

static void test_outcomes(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, " ");
    sim_submit(sim, ADA, "terms.dependency=afterok:1");
    sim_submit(sim, ADA, "terms.dependency=afternotok:1");
    sim_submit(sim, ADA, "terms.dependency=afterburstbuffer:1");
    sim_submit(sim, ADA, "terms.dependency=afterok:1 terms.kill_on_invalid_dependency=YES");
    sim_submit(sim, ADA, "terms.dependency=afterok:1?afterany:3");
    sim_submit(sim, ADA, "terms.dependency=afterany:1,afterany:3");
    sim_end(sim, 1, EXITED, 3);
    assert_queue(sim, "",
                 "2:PD(DependencyNeverSatisfied) 3:R@n1 4:R@n1 6:PD(Dependency) 7:PD(Dependency)");
    assert_queue(sim, "5", "5:CA(DependencyNeverSatisfied)");
    assert_contains(sim_stored(sim, 2, 0)->cause, "job 1 ended as FAILED with exit status 3");
    g_assert_cmpstr(sim_stored(sim, 2, 0)->terms->dependency, ==, "afterok:1(failed)");
    g_assert_cmpstr(sim_stored(sim, 7, 0)->terms->dependency, ==, "afterany:3(unfulfilled)");
    sim_end(sim, 3, EXITED, 0);
    assert_done(sim, ADA, UPDATE, "2", "terms.dependency=");
    assert_queue(sim, "", "2:R@n1 4:R@n1 6:R@n1 7:R@n1");
}

static void test_delay_outlasts_the_parent(void)
{
    g_autoptr(Sim) sim = sim_new("MinJobAge=10");
    sim_submit(sim, ADA, " ");
    sim_submit(sim, ADA, "terms.dependency=after:1+10");
    sim_end(sim, 1, EXITED, 0);
    sim_sleep(sim, 300);
    sim_restart(sim);
    sim_connect_all(sim);
    sim_sleep(sim, 290);
    assert_done(sim, ADA, UPDATE, "2", "details.comment=reviewed");
    sim_sleep(sim, 9);
    assert_queue(sim, "", "2:PD(Dependency)");
    sim_sleep(sim, 1);
    assert_queue(sim, "", "2:R@n1");
}

static void test_history(void)
{
    g_autoptr(Sim) sim = sim_new("MinJobAge=10");
    sim_submit(sim, ADA, "array=1-2");
    sim_end(sim, 2, EXITED, 0);
    sim_end(sim, 1, EXITED, 1);
    sim_sleep(sim, 1000);
    assert_queue(sim, "1", "unknown");
    sim_submit(sim, ADA, "terms.dependency=afterok:2");
    sim_submit(sim, ADA, "terms.dependency=afterok:1");
    sim_submit(sim, ADA, "terms.dependency=afterok:1_1");
    sim_submit(sim, ADA, "terms.dependency=afterany:6");
    assert_queue(sim, "", "3:R@n1 4:PD(DependencyNeverSatisfied) 5:R@n1 6:R@n1");
    assert_refused(sim, ADA, "terms.dependency=afterok:99", DEPENDENCY);
    assert_refused(sim, ADA, "terms.dependency=afterok:1_3", DEPENDENCY);
}

static void test_corresponding_tasks(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, "array=1-3");
    sim_end(sim, 2, EXITED, 0);
    sim_submit(sim, ADA, "array=1-4 terms.dependency=aftercorr:1");
    assert_queue(sim, "4", "4_[2-4]:PD(Dependency) 4_1:R@n1");
    sim_end(sim, 1, EXITED, 1);
    sim_end(sim, 3, EXITED, 0);
    assert_queue(sim, "4_2", "4_2:R@n1");
    assert_queue(sim, "4_3", "4_3:PD(DependencyNeverSatisfied)");
    assert_queue(sim, "4_4", "4_4:PD(DependencyNeverSatisfied)");
}

static void test_singleton(void)
{
    g_autoptr(Sim) sim = sim_new("");
    for (int i = 0; i < 3; i++)
        sim_submit(sim, ADA, "terms.name=chain terms.dependency=singleton");
    sim_submit(sim, BOB, "terms.name=chain terms.dependency=singleton");
    sim_restart(sim);
    sim_connect_all(sim);
    assert_queue(sim, "", "1:R@n1 2:PD(Dependency) 3:PD(Dependency) 4:R@n1");
    sim_end(sim, 1, EXITED, 1);
    assert_queue(sim, "2,3", "2:R@n1 3:PD(Dependency)");
    assert_done(sim, ADA, UPDATE, "2", "terms.name=other");
    assert_queue(sim, "3", "3:R@n1");
}

static void test_first_singleton_waits_for_earlier_jobs(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, "terms.name=chain");
    sim_submit(sim, ADA, "terms.name=chain terms.hold=BY_USER");
    sim_submit(sim, ADA, "terms.name=chain terms.dependency=singleton");
    assert_done(sim, ADA, CANCEL, "2", "");
    assert_queue(sim, "3", "3:PD(Dependency)");
    sim_end(sim, 1, EXITED, 0);
    assert_queue(sim, "3", "3:R@n1");
}

static void test_cycles(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, "terms.hold=BY_USER array=1-3");
    sim_submit(sim, ADA, "terms.dependency=afterok:1");
    sim_submit(sim, ADA, "terms.dependency=afterok:2");
    assert_act(sim, ADA, UPDATE, "1", "terms.dependency=afterany:3", CIRCULAR_DEPENDENCY);
    assert_act(sim, ADA, UPDATE, "3", "terms.dependency=afterany:3", CIRCULAR_DEPENDENCY);
    assert_done(sim, ADA, UPDATE, "1_2", "terms.dependency=afterany:1_1");
    assert_act(sim, ADA, UPDATE, "1_1", "terms.dependency=afterany:1_2", CIRCULAR_DEPENDENCY);
}

static void assert_starts_in(struct sim *sim, uint64_t id, int seconds)
{
    sim_sleep(sim, seconds - 1);
    g_assert_cmpint(sim_stored(sim, id, -1)->state, ==, JOB__STATE__PENDING);
    sim_sleep(sim, 1);
    g_assert_cmpint(sim_stored(sim, id, -1)->state, ==, JOB__STATE__RUNNING);
}

static void test_delay_after_array_outlasts_restart(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, "array=1-2");
    uint64_t id = sim_submit(sim, ADA, "terms.dependency=after:1+2");
    g_assert_true(g_str_has_prefix(sim_stored(sim, id, -1)->terms->dependency, "after:1_*+2"));
    sim_restart(sim);
    sim_connect_all(sim);
    assert_starts_in(sim, id, 120);
}

static void test_delay_after_cancelled_array(void)
{
    g_autoptr(Sim) sim = sim_new("");
    sim_submit(sim, ADA, "array=1-2 terms.hold=BY_USER");
    uint64_t id = sim_submit(sim, ADA, "terms.dependency=after:1+2");
    assert_done(sim, ADA, CANCEL, "1", "");
    assert_starts_in(sim, id, 120);
}

static void test_delay_after_forgotten_array_outlasts_restart(void)
{
    g_autoptr(Sim) sim = sim_new("MinJobAge=10");
    sim_submit(sim, ADA, "array=1-3 terms.hold=BY_USER");
    sim_submit(sim, ADA, "terms.dependency=after:1+2");
    assert_done(sim, ADA, CANCEL, "1", "");
    sim_sleep(sim, 60);
    sim_restart(sim);
    sim_connect_all(sim);
    assert_queue(sim, "2", "2:PD(Dependency)");
    sim_sleep(sim, 61);
    assert_queue(sim, "2", "2:R@n1");
}

static void test_forgotten_task_outlasts_restart(void)
{
    g_autoptr(Sim) sim = sim_new("MinJobAge=10");
    sim_submit(sim, ADA, "array=1-3 terms.hold=BY_USER");
    assert_done(sim, ADA, CANCEL, "1_2", "");
    sim_sleep(sim, 60);
    sim_restart(sim);
    sim_connect_all(sim);
    sim_submit(sim, ADA, "terms.dependency=afternotok:1_2");
    assert_queue(sim, "3", "3:R@n1");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cluster/dependencies/text", test_text);
    g_test_add_func("/cluster/dependencies/outcomes", test_outcomes);
    g_test_add_func("/cluster/dependencies/delay-outlasts-the-parent",
                    test_delay_outlasts_the_parent);
    g_test_add_func("/cluster/dependencies/forgotten-task-outlasts-restart",
                    test_forgotten_task_outlasts_restart);
    g_test_add_func("/cluster/dependencies/history", test_history);
    g_test_add_func("/cluster/dependencies/corresponding-tasks", test_corresponding_tasks);
    g_test_add_func("/cluster/dependencies/singleton", test_singleton);
    g_test_add_func("/cluster/dependencies/first-singleton-waits-for-earlier-jobs",
                    test_first_singleton_waits_for_earlier_jobs);
    g_test_add_func("/cluster/dependencies/cycles", test_cycles);
    g_test_add_func("/dependencies/delay-after-array-outlasts-restart",
                    test_delay_after_array_outlasts_restart);
    g_test_add_func("/dependencies/delay-after-cancelled-array", test_delay_after_cancelled_array);
    g_test_add_func("/dependencies/delay-after-forgotten-array",
                    test_delay_after_forgotten_array_outlasts_restart);
    return g_test_run();
}
