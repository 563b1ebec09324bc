/* Usage, fair share, priorities and the limits on consumption, over simulated days. */
#include <math.h>

#include "config/tres_weights.h"
#include "harness/sim_jobs.h"

#define LOAD(sim, subject, words) sim_entity_load(sim, SELECTOR__SUBJECT__##subject, words)
#define assert_near(actual, expected) g_assert_cmpfloat(fabs((actual) - (expected)), <, 1e-3)

static Caller root_caller = CALLER__INIT;
static const struct actor root = { &root_caller, true };

/* Users 1 and 2 are in account a, and user 3 in b. The one node has 4 CPUs. */
static struct sim *site_new(const char *settings)
{
    g_autofree char *text = g_strdup_printf("DefMemPerCPU=1\nMinJobAge=0\n%s\n"
                                            "NodeName=n CPUs=4 RealMemory=100\n"
                                            "PartitionName=p Nodes=n Default=YES\n",
                                            settings);
    struct sim *sim = sim_site_new(text, 0);
    LOAD(sim, ACCOUNT, "Name=a");
    LOAD(sim, ACCOUNT, "Name=b");
    LOAD(sim, USER, "Name=u1 Account=a");
    LOAD(sim, USER, "Name=u2 Account=a");
    LOAD(sim, USER, "Name=u3 Account=b");
    return sim;
}

static const struct sim_job *submit(struct sim *sim, uint32_t uid, uint32_t cpus, uint32_t minutes)
{
    Shape shape = SHAPE__INIT;
    shape.cpus_per_task = cpus;
    Terms terms = TERMS__INIT;
    terms.time_limit = minutes;
    static struct sim_job jobs[16];
    struct sim_job *timed = &jobs[cluster_last_job_id(sim->cluster)];
    *timed = (struct sim_job){ uid, INT32_MAX };
    g_assert_true(sim_job_submit(sim, timed, &shape, &terms));
    sim_settle(sim);
    return timed;
}

static void run_until(struct sim *sim, int64_t seconds)
{
    for (int64_t now = 0; now < SIM_EPOCH + seconds;) {
        now = MIN(sim_next_end(sim), SIM_EPOCH + seconds);
        sim_date_set(sim, now);
        sim_settle(sim);
    }
}

/* Only its numbers may be read. */
static AssocUsage assoc_usage(struct sim *sim, const char *name)
{
    struct assoc_usages_cursor *cursor =
        assoc_usages_cursor_new(sim->cluster, &root, &(AssocUsageQuery)ASSOC_USAGE_QUERY__INIT);
    AUTO_MESSAGE AssocUsages *all = assoc_usages_cursor_step(cursor);
    assoc_usages_cursor_free(cursor);
    size_t i = 0;
    while (!g_str_equal(all->rows[i]->entity->name, name))
        i++;
    return *all->rows[i];
}

static Job listed(struct sim *sim, const struct sim_job *timed)
{
    QueueQuery query = QUEUE_QUERY__INIT;
    struct queue_cursor *cursor = queue_cursor_new(sim->cluster, &root, &query, NULL);
    struct job_record record;
    do
        g_assert_cmpint(queue_cursor_next(cursor, &record), ==, CURSOR_RECORD);
    while (record.job->id != timed->id);
    Job job = *record.job;
    queue_cursor_free(cursor);
    return job;
}

static void test_usage_decays(void)
{
    g_autoptr(Sim) sim = site_new("PriorityDecayHalfLife=1-0");
    submit(sim, 1, 2, 24 * 60);
    run_until(sim, DAY);
    assert_near(assoc_usage(sim, "u1").raw_usage, DAY / G_LN2);
    run_until(sim, 2 * DAY);
    assert_near(assoc_usage(sim, "a").raw_usage, DAY / G_LN2 / 2);
    LOAD(sim, ACCOUNT, "Name=a RawUsage=0");
    assert_near(assoc_usage(sim, "u1").raw_usage, 0);
}

static void test_usage_is_reset(void)
{
    g_autoptr(Sim) sim = site_new("PriorityDecayHalfLife=0\nPriorityUsageResetPeriod=DAILY");
    LOAD(sim, QOS, "Name=normal UsageFactor=3");
    submit(sim, 1, 1, 2 * 24 * 60);
    run_until(sim, HOUR);
    assert_near(assoc_usage(sim, "u1").raw_usage, 3 * HOUR);
    run_until(sim, DAY);
    assert_near(assoc_usage(sim, "u1").raw_usage, 3 * (SIM_EPOCH % DAY));
}

static void test_fair_tree(void)
{
    g_autoptr(Sim) sim = site_new("PriorityWeightFairshare=1000\nPriorityDecayHalfLife=0");
    submit(sim, 1, 3, 60);
    submit(sim, 3, 1, 60);
    const struct sim_job *first = submit(sim, 1, 4, 60), *second = submit(sim, 2, 4, 60),
                         *third = submit(sim, 3, 4, 60);
    run_until(sim, HOUR / 2);
    assert_near(assoc_usage(sim, "a").level_fair_share, (1.0 / 3) / 0.75);
    g_assert_cmpuint(listed(sim, first).priority, ==, 250);
    g_assert_cmpuint(listed(sim, second).priority, ==, 500); /* Idle, but in the busier account. */
    g_assert_cmpuint(listed(sim, third).priority, ==, 750);
    run_until(sim, DAY);
    g_assert_cmpint(third->start_time, <, second->start_time);
    g_assert_cmpint(second->start_time, <, first->start_time);
}

static void test_classic_fair_share(void)
{
    g_autoptr(Sim) sim = site_new("PriorityFlags=NO_FAIR_TREE");
    submit(sim, 1, 4, 60);
    run_until(sim, HOUR);
    assert_near(assoc_usage(sim, "u1").fair_share, exp2(-6));
    assert_near(assoc_usage(sim, "u2").fair_share, exp2(-3));
    assert_near(assoc_usage(sim, "u3").fair_share, 1);
}

/* Account a has had 3 times its due. Within it, u1 has had 1.5 times and u2 half of theirs. */
static void test_depth_oblivious(void)
{
    g_autoptr(Sim) sim = site_new("PriorityFlags=DEPTH_OBLIVIOUS");
    submit(sim, 1, 3, 60);
    submit(sim, 2, 1, 60);
    run_until(sim, HOUR);
    assert_near(assoc_usage(sim, "u1").fair_share, exp2(-3 * 1.5));
    assert_near(assoc_usage(sim, "u2").fair_share,
                exp2(-3 * pow(0.5, 1 / (1 + pow(5 * log(3), 2)))));
    assert_near(assoc_usage(sim, "u3").fair_share, 1);
}

static void test_size_by_time(void)
{
    g_autoptr(Sim) sim =
        site_new("PriorityWeightJobSize=1000\nPriorityFlags=SMALL_RELATIVE_TO_TIME");
    submit(sim, 1, 4, 60);
    g_assert_cmpuint(listed(sim, submit(sim, 1, 1, 4)).priority, ==, 250);
}

static void test_usage_threshold(void)
{
    g_autoptr(Sim) sim = site_new("AccountingStorageEnforce=limits\nPriorityFlags=NO_FAIR_TREE");
    submit(sim, 1, 4, 60);
    run_until(sim, HOUR);
    LOAD(sim, QOS, "Name=normal UsageThreshold=0.5");
    g_assert_cmpint(listed(sim, submit(sim, 1, 1, 60)).reason, ==, JOB__REASON__QOSUsageThreshold);
    g_assert_cmpint(submit(sim, 3, 1, 60)->start_time, >, 0);
}

static void test_no_reserve(void)
{
    g_autoptr(Sim) sim = site_new("");
    LOAD(sim, QOS, "Name=normal Flags=NoReserve");
    submit(sim, 1, 2, 10);
    submit(sim, 2, 4, 10);
    g_assert_cmpint(submit(sim, 3, 2, 60)->start_time, >, 0);
}

/* Its first choice is a whole node of the lighter kind, and then two of the smaller. */
static void test_other_nodes_meet_the_limit(void)
{
    g_autoptr(Sim) sim =
        site_new("AccountingStorageEnforce=limits\nNodeName=big CPUs=8 RealMemory=100 Weight=2\n"
                 "NodeName=s[1-2] CPUs=1 RealMemory=100 Weight=1\n"
                 "NodeName=last CPUs=2 RealMemory=100 Weight=3\n"
                 "PartitionName=whole Nodes=big,last OverSubscribe=EXCLUSIVE\n"
                 "PartitionName=mixed Nodes=s[1-2],big");
    LOAD(sim, QOS, "Name=normal MaxTRESPerJob=cpu=2,node=1");
    struct sim_job jobs[2];
    for (size_t i = 0; i < 2; i++) {
        Shape shape = SHAPE__INIT;
        shape.partitions = i ? "mixed" : "whole";
        shape.tasks = 2;
        jobs[i] = (struct sim_job){ 1, HOUR };
        g_assert_true(sim_job_submit(sim, &jobs[i], &shape, &(Terms)TERMS__INIT));
        sim_settle(sim);
        g_assert_nonnull(jobs[i].run);
        g_assert_cmpstr(jobs[i].run->nodes, ==, i ? "big" : "last");
    }
}

static void test_few_jobs_age(void)
{
    g_autoptr(Sim) sim =
        site_new("PriorityWeightAge=1200\nPriorityMaxAge=120\nAccountingStorageEnforce=limits");
    LOAD(sim, USER, "Name=u1 Account=a MaxJobsAccrue=1");
    submit(sim, 3, 4, 90);
    const struct sim_job *first = submit(sim, 1, 4, 600), *second = submit(sim, 1, 4, 60);
    run_until(sim, HOUR);
    g_assert_cmpuint(listed(sim, first).priority, ==, 600);
    g_assert_cmpuint(listed(sim, second).priority, ==, 1);
    run_until(sim, 2 * HOUR);
    run_until(sim, 3 * HOUR);
    g_assert_cmpuint(listed(sim, second).priority, >=, 600);
}

static void test_safe_rule(void)
{
    g_autoptr(Sim) sim = site_new("AccountingStorageEnforce=safe\nPriorityDecayHalfLife=1-0");
    LOAD(sim, ACCOUNT, "Name=a GrpTRESMins=cpu=100");
    submit(sim, 1, 1, 60);
    const struct sim_job *second = submit(sim, 2, 1, 60);
    run_until(sim, 2 * HOUR);
    g_assert_cmpint(listed(sim, second).reason, ==, JOB__REASON__AssocGrpCPUMinutesLimit);
    run_until(sim, DAY);
    g_assert_cmpint(second->start_time, >, 0);
}

static void test_overdrawn_job_ends(void)
{
    g_autoptr(Sim) sim = site_new("AccountingStorageEnforce=limits");
    LOAD(sim, ACCOUNT, "Name=a GrpWall=30");
    const struct sim_job *spender = submit(sim, 1, 1, 600), *other = submit(sim, 3, 1, 600);
    run_until(sim, HOUR);
    g_assert_cmpint(listed(sim, spender).state, ==, JOB__STATE__TIMEOUT);
    g_assert_cmpint(listed(sim, other).state, ==, JOB__STATE__RUNNING);
    g_assert_cmpint(listed(sim, submit(sim, 2, 1, 1)).reason, ==, JOB__REASON__AssocGrpWallLimit);
}

static void test_overdrawn_job_ends_at_once(void)
{
    g_autoptr(Sim) sim = site_new("AccountingStorageEnforce=limits\nPriorityDecayHalfLife=0\n"
                                  "PriorityUsageResetPeriod=NONE");
    LOAD(sim, ACCOUNT, "Name=a GrpTRESMins=cpu=2");
    const struct sim_job *spender = submit(sim, 1, 4, 600);
    run_until(sim, 29);
    g_assert_cmpint(listed(sim, spender).state, ==, JOB__STATE__RUNNING);
    run_until(sim, 32);
    g_assert_cmpint(listed(sim, spender).state, ==, JOB__STATE__TIMEOUT);
}

static void test_precedence(void)
{
    g_autoptr(Sim) sim =
        site_new("AccountingStorageEnforce=limits\nPartitionName=DEFAULT QOS=local");
    LOAD(sim, ACCOUNT, "Name=a MaxTRES=cpu=1 MaxWall=10");
    const struct sim_job *job = submit(sim, 1, 3, 5);
    g_assert_cmpint(listed(sim, job).reason, ==, JOB__REASON__AssocMaxCpuPerJobLimit);
    LOAD(sim, QOS, "Name=local MaxTRES=cpu=2");
    LOAD(sim, QOS, "Name=normal MaxTRES=cpu=3");
    g_assert_cmpint(listed(sim, job).reason, ==, JOB__REASON__QOSMaxCpuPerJobLimit);
    LOAD(sim, QOS, "Name=normal Flags=OverPartQOS");
    g_assert_cmpuint(submit(sim, 1, 1, 0)->minutes, ==, 10);
    g_assert_cmpint(job->start_time, >, 0);
}

static void test_billing(void)
{
    AUTO_MESSAGE Tres *tres = message_new(&tres__descriptor);
    g_assert_true(tres_amend(tres, "cpu=2,mem=16G,gres/gpu=1,license/x=1", NULL));
    const char *weights = "CPU=1.5,Mem=0.25G,GRES/gpu=2,License/x=10";
    assert_near(billing_of(tres, weights, 0), 19);
    assert_near(billing_of(tres, weights, PRIORITY_MAX_TRES), 14);
    assert_near(billing_of(tres, weights, PRIORITY_MAX_TRES_GRES), 16);
    const char *const bad[] = { "CPU", "CPU=", "CPU=-1", "CPU=nan", "Mem=1GB", "Disk=1" };
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        g_assert_null(weights_parse(bad[i], NULL));
}

#define ADD(name) g_test_add_func("/priority/" #name, test_##name)

int main(int argc, char **argv)
{
    g_setenv("TZ", "UTC", true);
    g_test_init(&argc, &argv, NULL);
    ADD(usage_decays);
    ADD(usage_is_reset);
    ADD(fair_tree);
    ADD(classic_fair_share);
    ADD(depth_oblivious);
    ADD(size_by_time);
    ADD(usage_threshold);
    ADD(no_reserve);
    ADD(other_nodes_meet_the_limit);
    ADD(few_jobs_age);
    ADD(safe_rule);
    ADD(overdrawn_job_ends);
    ADD(overdrawn_job_ends_at_once);
    ADD(precedence);
    ADD(billing);
    return g_test_run();
}
