/* Usage, fair share, priorities and the limits on consumption, over simulated days. */
#include <math.h>

#include "cmd/simulate/testbed.h"
#include "config/tres_weights.h"
#include "proto/message.h"

enum { HOUR = 3600, DAY = 24 * HOUR };

struct lab {
    struct testbed *testbed;
    struct testbed_job jobs[16];
    size_t count;
};

#define LOAD(lab, subject, words)                                                                  \
    testbed_entity_load((lab)->testbed, SELECTOR__SUBJECT__##subject, words)
#define assert_near(actual, expected) g_assert_cmpfloat(fabs((actual) - (expected)), <, 1e-3)

static Caller root_caller = CALLER__INIT;
static const struct actor root = { &root_caller, true };

/* Users 1 and 2 are in account a, and user 3 in b. The one node has 4 CPUs. */
static void lab_open(struct lab *lab, const char *settings)
{
    g_autofree char *text = g_strdup_printf("ClusterName=t\nDefMemPerCPU=1\nMinJobAge=0\n%s\n"
                                            "NodeName=n CPUs=4 RealMemory=100\n"
                                            "PartitionName=p Nodes=n Default=YES\n",
                                            settings);
    *lab = (struct lab){ testbed_new(config_parse(text, "/nonexistent/slurm.conf", NULL)) };
    LOAD(lab, ACCOUNT, "Name=a");
    LOAD(lab, ACCOUNT, "Name=b");
    LOAD(lab, USER, "Name=u1 Account=a");
    LOAD(lab, USER, "Name=u2 Account=a");
    LOAD(lab, USER, "Name=u3 Account=b");
}

static const struct testbed_job *submit(struct lab *lab, uint32_t uid, uint32_t cpus,
                                        uint32_t minutes)
{
    Shape shape = SHAPE__INIT;
    shape.cpus_per_task = cpus;
    Terms terms = TERMS__INIT;
    terms.time_limit = minutes;
    struct testbed_job *testbed_job = &lab->jobs[lab->count++];
    *testbed_job = (struct testbed_job){ uid, INT32_MAX };
    g_assert_true(testbed_submit(lab->testbed, testbed_job, &shape, &terms, NULL));
    testbed_settle(lab->testbed);
    return testbed_job;
}

static void run_until(struct lab *lab, int64_t seconds)
{
    for (int64_t now = 0; now < TESTBED_EPOCH + seconds;) {
        now = MIN(testbed_next_end(lab->testbed), TESTBED_EPOCH + seconds);
        testbed_time_set(lab->testbed, now);
        testbed_settle(lab->testbed);
    }
}

/* Only its numbers may be read. */
static AssocUsage assoc_usage(struct lab *lab, const char *name)
{
    struct assoc_usages_cursor *cursor = assoc_usages_cursor_new(
        testbed_cluster(lab->testbed), &root, &(AssocUsageQuery)ASSOC_USAGE_QUERY__INIT);
    AUTO_MESSAGE AssocUsages *all = assoc_usages_cursor_step(cursor);
    assoc_usages_cursor_free(cursor);
    size_t i = 0;
    while (!g_str_equal(all->rows[i]->entity->name, name))
        i++;
    return *all->rows[i];
}

static Job listed(struct lab *lab, const struct testbed_job *testbed_job)
{
    QueueQuery query = QUEUE_QUERY__INIT;
    struct queue_cursor *cursor =
        queue_cursor_new(testbed_cluster(lab->testbed), &root, &query, NULL);
    struct job_record record;
    do
        g_assert_cmpint(queue_cursor_next(cursor, &record), ==, CURSOR_RECORD);
    while (record.job->id != testbed_job->id);
    Job job = *record.job;
    queue_cursor_free(cursor);
    return job;
}

static void test_usage_decays(struct lab *lab, const void *unused)
{
    lab_open(lab, "PriorityDecayHalfLife=1-0");
    submit(lab, 1, 2, 24 * 60);
    run_until(lab, DAY);
    assert_near(assoc_usage(lab, "u1").raw_usage, DAY / G_LN2);
    run_until(lab, 2 * DAY);
    assert_near(assoc_usage(lab, "a").raw_usage, DAY / G_LN2 / 2);
    LOAD(lab, ACCOUNT, "Name=a RawUsage=0");
    assert_near(assoc_usage(lab, "u1").raw_usage, 0);
}

static void test_usage_is_reset(struct lab *lab, const void *unused)
{
    lab_open(lab, "PriorityDecayHalfLife=0\nPriorityUsageResetPeriod=DAILY");
    LOAD(lab, QOS, "Name=normal UsageFactor=3");
    submit(lab, 1, 1, 2 * 24 * 60);
    run_until(lab, HOUR);
    assert_near(assoc_usage(lab, "u1").raw_usage, 3 * HOUR);
    run_until(lab, DAY);
    assert_near(assoc_usage(lab, "u1").raw_usage, 3 * (TESTBED_EPOCH % DAY));
}

static void test_fair_tree(struct lab *lab, const void *unused)
{
    lab_open(lab, "PriorityWeightFairshare=1000\nPriorityDecayHalfLife=0");
    submit(lab, 1, 3, 60);
    submit(lab, 3, 1, 60);
    const struct testbed_job *first = submit(lab, 1, 4, 60), *second = submit(lab, 2, 4, 60),
                             *third = submit(lab, 3, 4, 60);
    run_until(lab, HOUR / 2);
    assert_near(assoc_usage(lab, "a").level_fair_share, (1.0 / 3) / 0.75);
    g_assert_cmpuint(listed(lab, first).priority, ==, 250);
    g_assert_cmpuint(listed(lab, second).priority, ==, 500); /* Idle, but in the busier account. */
    g_assert_cmpuint(listed(lab, third).priority, ==, 750);
    run_until(lab, DAY);
    g_assert_cmpint(third->start_time, <, second->start_time);
    g_assert_cmpint(second->start_time, <, first->start_time);
}

static void test_classic_fair_share(struct lab *lab, const void *unused)
{
    lab_open(lab, "PriorityFlags=NO_FAIR_TREE");
    submit(lab, 1, 4, 60);
    run_until(lab, HOUR);
    assert_near(assoc_usage(lab, "u1").fair_share, exp2(-6));
    assert_near(assoc_usage(lab, "u2").fair_share, exp2(-3));
    assert_near(assoc_usage(lab, "u3").fair_share, 1);
}

/* Account a has had 3 times its due. Within it, u1 has had 1.5 times and u2 half of theirs. */
static void test_depth_oblivious(struct lab *lab, const void *unused)
{
    lab_open(lab, "PriorityFlags=DEPTH_OBLIVIOUS");
    submit(lab, 1, 3, 60);
    submit(lab, 2, 1, 60);
    run_until(lab, HOUR);
    assert_near(assoc_usage(lab, "u1").fair_share, exp2(-3 * 1.5));
    assert_near(assoc_usage(lab, "u2").fair_share,
                exp2(-3 * pow(0.5, 1 / (1 + pow(5 * log(3), 2)))));
    assert_near(assoc_usage(lab, "u3").fair_share, 1);
}

static void test_size_by_time(struct lab *lab, const void *unused)
{
    lab_open(lab, "PriorityWeightJobSize=1000\nPriorityFlags=SMALL_RELATIVE_TO_TIME");
    submit(lab, 1, 4, 60);
    g_assert_cmpuint(listed(lab, submit(lab, 1, 1, 4)).priority, ==, 250);
}

static void test_usage_threshold(struct lab *lab, const void *unused)
{
    lab_open(lab, "AccountingStorageEnforce=limits\nPriorityFlags=NO_FAIR_TREE");
    submit(lab, 1, 4, 60);
    run_until(lab, HOUR);
    LOAD(lab, QOS, "Name=normal UsageThreshold=0.5");
    g_assert_cmpint(listed(lab, submit(lab, 1, 1, 60)).reason, ==, JOB__REASON__QOSUsageThreshold);
    g_assert_cmpint(submit(lab, 3, 1, 60)->start_time, >, 0);
}

static void test_no_reserve(struct lab *lab, const void *unused)
{
    lab_open(lab, "");
    LOAD(lab, QOS, "Name=normal Flags=NoReserve");
    submit(lab, 1, 2, 10);
    submit(lab, 2, 4, 10);
    g_assert_cmpint(submit(lab, 3, 2, 60)->start_time, >, 0);
}

/* Its first choice is a whole node of the lighter kind, and then two of the smaller. */
static void test_other_nodes_meet_the_limit(struct lab *lab, const void *unused)
{
    lab_open(lab, "AccountingStorageEnforce=limits\nNodeName=big CPUs=8 RealMemory=100 Weight=2\n"
                  "NodeName=s[1-2] CPUs=1 RealMemory=100 Weight=1\n"
                  "NodeName=last CPUs=2 RealMemory=100 Weight=3\n"
                  "PartitionName=whole Nodes=big,last OverSubscribe=EXCLUSIVE\n"
                  "PartitionName=mixed Nodes=s[1-2],big");
    LOAD(lab, QOS, "Name=normal MaxTRESPerJob=cpu=2,node=1");
    for (size_t i = 0; i < 2; i++) {
        Shape shape = SHAPE__INIT;
        shape.partitions = i ? "mixed" : "whole";
        shape.tasks = 2;
        lab->jobs[i] = (struct testbed_job){ 1, HOUR };
        g_assert_true(
            testbed_submit(lab->testbed, &lab->jobs[i], &shape, &(Terms)TERMS__INIT, NULL));
        testbed_settle(lab->testbed);
        g_assert_nonnull(lab->jobs[i].nodes);
        g_assert_cmpstr(g_array_index(lab->jobs[i].nodes, struct testbed_alloc, 0).node, ==,
                        i ? "big" : "last");
    }
}

static void test_few_jobs_age(struct lab *lab, const void *unused)
{
    lab_open(lab, "PriorityWeightAge=1200\nPriorityMaxAge=120\nAccountingStorageEnforce=limits");
    LOAD(lab, USER, "Name=u1 Account=a MaxJobsAccrue=1");
    submit(lab, 3, 4, 90);
    const struct testbed_job *first = submit(lab, 1, 4, 600), *second = submit(lab, 1, 4, 60);
    run_until(lab, HOUR);
    g_assert_cmpuint(listed(lab, first).priority, ==, 600);
    g_assert_cmpuint(listed(lab, second).priority, ==, 1);
    run_until(lab, 2 * HOUR);
    run_until(lab, 3 * HOUR);
    g_assert_cmpuint(listed(lab, second).priority, >=, 600);
}

static void test_safe_rule(struct lab *lab, const void *unused)
{
    lab_open(lab, "AccountingStorageEnforce=safe\nPriorityDecayHalfLife=1-0");
    LOAD(lab, ACCOUNT, "Name=a GrpTRESMins=cpu=100");
    submit(lab, 1, 1, 60);
    const struct testbed_job *second = submit(lab, 2, 1, 60);
    run_until(lab, 2 * HOUR);
    g_assert_cmpint(listed(lab, second).reason, ==, JOB__REASON__AssocGrpCPUMinutesLimit);
    run_until(lab, DAY);
    g_assert_cmpint(second->start_time, >, 0);
}

static void test_overdrawn_job_ends(struct lab *lab, const void *unused)
{
    lab_open(lab, "AccountingStorageEnforce=limits");
    LOAD(lab, ACCOUNT, "Name=a GrpWall=30");
    const struct testbed_job *spender = submit(lab, 1, 1, 600), *other = submit(lab, 3, 1, 600);
    run_until(lab, HOUR);
    g_assert_cmpint(listed(lab, spender).state, ==, JOB__STATE__TIMEOUT);
    g_assert_cmpint(listed(lab, other).state, ==, JOB__STATE__RUNNING);
    g_assert_cmpint(listed(lab, submit(lab, 2, 1, 1)).reason, ==, JOB__REASON__AssocGrpWallLimit);
}

static void test_overdrawn_job_ends_at_once(struct lab *lab, const void *unused)
{
    lab_open(lab, "AccountingStorageEnforce=limits\nPriorityDecayHalfLife=0\n"
                  "PriorityUsageResetPeriod=NONE");
    LOAD(lab, ACCOUNT, "Name=a GrpTRESMins=cpu=2");
    const struct testbed_job *spender = submit(lab, 1, 4, 600);
    run_until(lab, 29);
    g_assert_cmpint(listed(lab, spender).state, ==, JOB__STATE__RUNNING);
    run_until(lab, 32);
    g_assert_cmpint(listed(lab, spender).state, ==, JOB__STATE__TIMEOUT);
}

static void test_precedence(struct lab *lab, const void *unused)
{
    lab_open(lab, "AccountingStorageEnforce=limits\nPartitionName=DEFAULT QOS=local");
    LOAD(lab, ACCOUNT, "Name=a MaxTRES=cpu=1 MaxWall=10");
    const struct testbed_job *job = submit(lab, 1, 3, 5);
    g_assert_cmpint(listed(lab, job).reason, ==, JOB__REASON__AssocMaxCpuPerJobLimit);
    LOAD(lab, QOS, "Name=local MaxTRES=cpu=2");
    LOAD(lab, QOS, "Name=normal MaxTRES=cpu=3");
    g_assert_cmpint(listed(lab, job).reason, ==, JOB__REASON__QOSMaxCpuPerJobLimit);
    LOAD(lab, QOS, "Name=normal Flags=OverPartQOS");
    g_assert_cmpuint(submit(lab, 1, 1, 0)->minutes, ==, 10);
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

static void lab_close(struct lab *lab, const void *unused)
{
    testbed_free(lab->testbed);
}

#define ADD(name) g_test_add("/priority/" #name, struct lab, NULL, NULL, test_##name, lab_close)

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
    g_test_add_func("/priority/billing", test_billing);
    return g_test_run();
}
