/* How long a requeued job waits. */
#include "harness/sim.h"

static void assert_waits(struct sim *sim, int seconds)
{
    if (seconds) {
        sim_sleep(sim, seconds - 1);
        assert_queue(sim, "", "1:PD(BeginTime)");
        sim_sleep(sim, 1);
    }
    assert_queue(sim, "", "1:R@n1");
}

static void test_quick_repeats_back_off(void)
{
    static const int waits[] = { 0, 2, 4, 8, 16, 32, 64, 120, 120 };
    g_autoptr(Sim) sim = sim_new("RequeueExit=3");
    sim_submit(sim, ADA, "%s", "");
    for (size_t i = 0; i < G_N_ELEMENTS(waits); i++) {
        if (i % 2)
            sim_end(sim, 1, ENDING__KIND__EXITED, 3);
        else
            assert_done(sim, ADA, REQUEUE, "1", "");
        if (waits[i])
            assert_contains(sim_stored(sim, 1, -1)->cause, "times in a row");
        sim_restart(sim);
        sim_connect_all(sim);
        assert_waits(sim, waits[i]);
    }
    sim_sleep(sim, 30);
    assert_done(sim, ADA, REQUEUE, "1", "");
    assert_waits(sim, 0);
}

static void test_the_site_sets_a_delay(void)
{
    g_autoptr(Sim) sim = sim_new("SchedulerParameters=requeue_delay=45");
    sim_submit(sim, ADA, "%s", "");
    assert_done(sim, ADA, REQUEUE, "1", "");
    assert_contains(sim_stored(sim, 1, -1)->cause, "requeue_delay, 45 s");
    sim_clock_step(sim, -3600);
    assert_waits(sim, 45);
    assert_done(sim, ADA, REQUEUE, "1", "");
    assert_done(sim, ADA, UPDATE, "1", "terms.begin_time=0");
    assert_waits(sim, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/requeue/backoff", test_quick_repeats_back_off);
    g_test_add_func("/requeue/delay", test_the_site_sets_a_delay);
    return g_test_run();
}
