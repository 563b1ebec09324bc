/* Recurring reservations keep their local time, whatever summer time and the clock do. */
#include <inttypes.h>

#include "base/units.h"
#include "harness/sim_jobs.h"

/* These need no files of zones. Greenland's clocks skip the last hour of a Saturday. */
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
#define NUUK "WGT2WGST,M3.5.0/-1,M10.5.0/0"

static int64_t date_of(const char *text)
{
    int64_t date;
    g_assert_true(date_parse(text, 0, false, &date, NULL));
    return date;
}

static struct sim *reserved(const char *zone, const char *start, const char *flag)
{
    g_setenv("TZ", zone, true);
    tzset();
    struct sim *sim =
        sim_site_new("NodeName=n1 CPUs=1 RealMemory=9\nPartitionName=p Nodes=ALL Default=YES", 0);
    g_autofree char *text = g_strdup_printf(
        "Users=9 Nodes=n1 StartTime=%" PRId64 " Duration=20 Flags=%s", date_of(start), flag);
    g_assert_true(sim_reserve(sim, "r", text));
    return sim;
}

static int64_t next_start(struct sim *sim)
{
    sim_settle(sim);
    ClusterQuery query = CLUSTER_QUERY__INIT;
    query.with_reservations = true;
    AUTO_MESSAGE ClusterInfo *info = cluster_describe(sim->cluster, &query);
    return info->reservations[0]->start_time;
}

static void assert_starts(const char *zone, const char *flag, const char *expected)
{
    g_auto(GStrv) starts = g_strsplit(expected, " ", -1);
    g_autoptr(Sim) sim = reserved(zone, starts[0], flag);
    for (char **start = starts; *start; start++) {
        g_autoptr(GString) shown = g_string_new(NULL);
        date_format(shown, next_start(sim));
        g_assert_cmpstr(g_string_truncate(shown, strlen(*start))->str, ==, *start);
        sim_date_set(sim, next_start(sim) + 20 * 60);
    }
}

static void test_a_skipped_hour(void)
{
    assert_starts(BERLIN, "DAILY", "2037-03-28T02:30 2037-03-29T03:30 2037-03-30T02:30");
    assert_starts(BERLIN, "WEEKLY", "2037-03-22T02:30 2037-03-29T03:30 2037-04-05T02:30");
    assert_starts(BERLIN, "WEEKEND", "2037-03-28T02:30 2037-03-29T03:30 2037-04-04T02:30");
    assert_starts(BERLIN, "WEEKDAY", "2037-03-27T02:30 2037-03-30T02:30 2037-03-31T02:30");
    assert_starts(NUUK, "WEEKLY", "2037-03-21T23:30 2037-03-29T00:30 2037-04-04T23:30");
}

static void test_a_repeated_hour(void)
{
    assert_starts(BERLIN, "DAILY", "2037-10-24T02:30 2037-10-25T02:30 2037-10-26T02:30");
    assert_starts(BERLIN, "WEEKEND", "2037-10-24T02:30 2037-10-25T02:30 2037-10-31T02:30");
    date_of("2037-12-01");
    g_assert_cmpint(date_of("2037-10-25T02:30") - date_of("2037-10-24T02:30"), ==, DAY);
}

static void clock_set(struct sim *sim, int64_t date)
{
    sim_clock_step(sim, date - sim->now.wall_us / G_USEC_PER_SEC);
}

static void test_a_step_that_is_taken_back_loses_no_reservation(void)
{
    const char *const flags[] = { "DAILY", "MAINT" };
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
        g_autoptr(Sim) sim = reserved(BERLIN, "2037-03-28T02:30", flags[i]);
        clock_set(sim, date_of("2037-06-01"));
        clock_set(sim, SIM_EPOCH);
        g_assert_cmpint(next_start(sim), ==, date_of("2037-03-28T02:30"));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/recurrence/skipped-hour", test_a_skipped_hour);
    g_test_add_func("/recurrence/repeated-hour", test_a_repeated_hour);
    g_test_add_func("/recurrence/step", test_a_step_that_is_taken_back_loses_no_reservation);
    return g_test_run();
}
