/* Reservations, licences and switches, case by case. */
#include "harness/sim_jobs.h"

static struct sim *cluster_make(bool has_switches, uint32_t nodes)
{
    g_autofree char *text =
        g_strdup_printf("Licenses=x:5\nNodeName=n[1-%u] CPUs=2 RealMemory=1000\nDefMemPerCPU=1\n"
                        "PreemptType=preempt/partition_prio\nPreemptMode=SUSPEND\n"
                        "PartitionName=p Nodes=ALL Default=YES\nPartitionName=q Nodes=n%u\n"
                        "PartitionName=urgent Nodes=ALL PriorityTier=2",
                        nodes, nodes);
    return sim_site_new(text, has_switches ? nodes : 0);
}

static void submit(struct sim *sim, struct sim_job *job, Shape shape, uint32_t minutes)
{
    Terms terms = TERMS__INIT;
    terms.time_limit = minutes;
    shape.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&shape__descriptor);
    *job = (struct sim_job){ 1, 60L * minutes };
    g_assert_true(sim_job_submit(sim, job, &shape, &terms));
    sim_settle(sim);
}

static Shape shape_of(uint32_t nodes, char *licenses, char *partitions)
{
    Shape shape = SHAPE__INIT;
    shape.min_nodes = nodes;
    shape.sharing = SHAPE__SHARING__EXCLUSIVE;
    shape.licenses = licenses;
    shape.partitions = partitions;
    return shape;
}

static void time_pass(struct sim *sim, int64_t until)
{
    sim_date_set(sim, until);
    sim_settle(sim);
}

static void licenses_are_booked_across_partitions(void)
{
    g_autoptr(Sim) sim = cluster_make(false, 4);
    struct sim_job running, greedy, lasting, brief;
    submit(sim, &running, shape_of(1, "x", "q"), 10);
    submit(sim, &greedy, shape_of(1, "x:5", "q"), 10);
    submit(sim, &lasting, shape_of(1, "x", "p"), 11);
    submit(sim, &brief, shape_of(1, "x", "p"), 10);
    g_assert_cmpint(lasting.start_time, ==, 0);
    g_assert_cmpint(brief.start_time, ==, SIM_EPOCH);
    time_pass(sim, SIM_EPOCH + 600);
    g_assert_cmpint(greedy.start_time, ==, SIM_EPOCH + 600);
}

static void a_job_is_booked_beyond_a_reservation(void)
{
    g_autoptr(Sim) sim = cluster_make(false, 2);
    g_assert_true(sim_reserve(sim, "r", "Users=9 Nodes=n1 StartTime=1000000300 Duration=5"));
    struct sim_job wide, lasting, brief;
    submit(sim, &wide, shape_of(2, "", ""), 10);
    submit(sim, &lasting, shape_of(1, "", ""), 11);
    submit(sim, &brief, shape_of(1, "", ""), 10);
    g_assert_cmpint(lasting.start_time, ==, 0);
    g_assert_cmpint(brief.start_time, ==, SIM_EPOCH);
    time_pass(sim, SIM_EPOCH + 600);
    g_assert_cmpint(wide.start_time, ==, SIM_EPOCH + 600);
}

static int64_t next_start(const char *flag, int64_t after_hours)
{
    g_autoptr(Sim) sim = cluster_make(false, 1);
    g_autofree char *text =
        g_strconcat("Users=9 Nodes=n1 StartTime=1000000000 Duration=5 Flags=", flag, NULL);
    g_assert_true(sim_reserve(sim, "r", text));
    time_pass(sim, SIM_EPOCH + after_hours * HOUR);
    const Reservations *stored = sim->stored_reservations;
    return (stored->all[0]->start_time - SIM_EPOCH) / HOUR;
}

/* The epoch is on a Saturday evening there, seven weeks before the clocks go back. */
static void recurrences_follow_the_calendar(void)
{
    g_assert_cmpint(next_start("HOURLY", 5), ==, 5);
    g_assert_cmpint(next_start("DAILY", 1), ==, 24);
    g_assert_cmpint(next_start("WEEKDAY", 1), ==, 2L * 24);
    g_assert_cmpint(next_start("WEEKEND", 25), ==, 7L * 24);
    g_assert_cmpint(next_start("WEEKLY", 8L * 24), ==, 14L * 24);
    g_assert_cmpint(next_start("DAILY", 60L * 24 - 5), ==, 60L * 24 + 1);
}

static void an_unused_reservation_is_purged(void)
{
    g_autoptr(Sim) sim = cluster_make(false, 1);
    g_assert_true(sim_reserve(
        sim, "r", "Users=1 Nodes=n1 StartTime=1000000000 Duration=60 Flags=PURGE_COMP"));
    struct sim_job inside, outside;
    Shape shape = shape_of(1, "", "");
    submit(sim, &outside, shape, 1);
    shape.reservation = "r";
    submit(sim, &inside, shape, 7);
    for (int minute = 1; minute <= 15; minute++)
        time_pass(sim, SIM_EPOCH + 60 * minute);
    g_assert_cmpint(outside.start_time, ==, SIM_EPOCH + 60 * (7 + 5));
}

/* Whichever nodes are busy, a job is under as few leaves as could hold it. */
static void jobs_take_the_fewest_leaves(void)
{
    enum { NODES = 9, LEAF = 7 };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 60; round++) {
        g_autoptr(Sim) sim = cluster_make(true, NODES);
        struct sim_job jobs[NODES + 1];
        uint32_t idle[NODES / LEAF_NODES] = { 0 }, all_idle = 0;
        for (uint32_t node = 0; node < NODES; node++) {
            Shape shape = shape_of(1, "", "");
            shape.required_nodes = (char[]){ 'n', (char)('1' + node), '\0' };
            bool is_busy = node > 0 && g_rand_int_range(random, 0, 3) == 0;
            if (is_busy)
                submit(sim, &jobs[node], shape, 10);
            idle[node / LEAF_NODES] += !is_busy;
            all_idle += !is_busy;
        }
        uint32_t wanted = g_rand_int_range(random, 1, (int)all_idle + 1);
        submit(sim, &jobs[NODES], shape_of(wanted, "", ""), 10);
        uint32_t most = MAX(idle[0], MAX(idle[1], idle[2]));
        uint32_t least = MIN(idle[0], MIN(idle[1], idle[2]));
        uint32_t nodes = jobs[NODES].nodes;
        g_assert_cmpint(!!(nodes & LEAF) + !!(nodes & LEAF << 3) + !!(nodes & LEAF << 6), ==,
                        1 + (wanted > most) + (wanted > all_idle - least));
        time_pass(sim, SIM_EPOCH + 600);
    }
}

static void a_job_is_not_suspended_into_a_reservation(void)
{
    g_autoptr(Sim) sim = cluster_make(false, 1);
    g_assert_true(sim_reserve(sim, "r", "Users=9 Nodes=n1 StartTime=1000001200 Duration=5"));
    struct sim_job victim, lasting, brief;
    submit(sim, &victim, shape_of(1, "", "p"), 15);
    submit(sim, &brief, shape_of(1, "", "urgent"), 5);
    submit(sim, &lasting, shape_of(1, "", "urgent"), 6);
    g_assert_cmpint(brief.start_time, ==, SIM_EPOCH);
    time_pass(sim, SIM_EPOCH + 300);
    g_assert_cmpint(lasting.start_time, ==, 0);
    g_assert_cmpint(victim.end_time, ==, SIM_EPOCH + 1200);
}

static void a_job_overruns_by_what_is_allowed(void)
{
    g_autoptr(Sim) sim =
        sim_site_new("ResvOverRun=3\nNodeName=n1\nPartitionName=p Nodes=ALL Default=YES", 0);
    g_assert_true(sim_reserve(sim, "r", "Users=1 Nodes=n1 StartTime=1000000000 Duration=5"));
    struct sim_job inside;
    Shape shape = shape_of(1, "", "");
    shape.reservation = "r";
    submit(sim, &inside, shape, 60);
    time_pass(sim, SIM_EPOCH + 8 * 60 - 1);
    g_assert_nonnull(inside.run);
    time_pass(sim, SIM_EPOCH + 8 * 60);
    g_assert_null(inside.run);
}

int main(int argc, char **argv)
{
    g_setenv("TZ", "EST5EDT,M4.1.0,M10.5.0", true);
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/reservations/booked-beyond", a_job_is_booked_beyond_a_reservation);
    g_test_add_func("/reservations/recurrence", recurrences_follow_the_calendar);
    g_test_add_func("/reservations/purge", an_unused_reservation_is_purged);
    g_test_add_func("/reservations/suspension", a_job_is_not_suspended_into_a_reservation);
    g_test_add_func("/reservations/overrun", a_job_overruns_by_what_is_allowed);
    g_test_add_func("/licenses/booked", licenses_are_booked_across_partitions);
    g_test_add_func("/switches/fewest-leaves", jobs_take_the_fewest_leaves);
    return g_test_run();
}
