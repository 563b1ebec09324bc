/*
 * Times the scheduler alone, in CPU time, on a large busy cluster with a deep and mixed queue,
 * under fair share and limits. Any arguments are lines of slurm.conf, in place of USUAL_WEIGHTS.
 */
#include <stdio.h>
#include <time.h>

#include "cmd/simulate/testbed.h"

enum {
    NODES = 10000,
    NODE_CPUS = 32,
    RUNNING = NODES,
    PENDING = 100000,
    USERS = 500,
    ACCOUNTS = 50,
    REFILLS = 100,
    MOST_KEPT = 4, /* Showing that a node must stay idle takes whole plans. */
};

#define USUAL_WEIGHTS                                                                              \
    "PriorityWeightFairshare=100000\nPriorityWeightAge=10000\nPriorityWeightJobSize=10000"

static double longest_call_ms;
static size_t starts;

static double cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int times_compare(const void *first, const void *second)
{
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

static void figure_print(const char *label, double ms)
{
    printf("%-40s%8.1f ms\n", label, ms);
    fflush(stdout);
}

/* Runs rounds until the core is idle or, if asked, until a job starts. Returns the time taken. */
static double rounds_run(struct testbed *testbed, bool until_start)
{
    double total = 0;
    for (bool busy = true; busy;) {
        double before = cpu_ms();
        busy = cluster_advance(testbed_cluster(testbed)) == 0;
        double spent = cpu_ms() - before;
        longest_call_ms = MAX(longest_call_ms, spent);
        total += spent;
        size_t started = testbed_effects_take(testbed);
        starts += started;
        if (started && until_start)
            break;
    }
    return total;
}

static void job_submit(struct testbed *testbed, struct testbed_job *testbed_job, GRand *random,
                       uint32_t nodes, uint32_t node_cpus)
{
    static const uint32_t limits[] = { 10, 30, 60, 120, 240, 480, 720, 1440, 2880 };
    Shape shape = SHAPE__INIT;
    shape.min_nodes = shape.max_nodes = nodes;
    shape.cpus_per_task = node_cpus;
    Terms terms = TERMS__INIT;
    terms.time_limit = limits[g_rand_int_range(random, 0, G_N_ELEMENTS(limits))];
    terms.qos = nodes >= NODES / 2 ? "huge" : g_rand_int_range(random, 0, 20) ? "normal" : "high";
    *testbed_job = (struct testbed_job){ .uid = g_rand_int_range(random, 1, USERS + 1), INT32_MAX };
    g_autoptr(GError) error = NULL;
    if (!testbed_submit(testbed, testbed_job, &shape, &terms, &error))
        g_error("%s", error->message);
}

static void accounts_load(struct testbed *testbed)
{
    testbed_entity_load(testbed, SELECTOR__SUBJECT__QOS, "Name=high Priority=1");
    testbed_entity_load(testbed, SELECTOR__SUBJECT__QOS, "Name=huge Priority=100");
    for (int i = 0; i < ACCOUNTS; i++)
        testbed_entity_load(testbed, SELECTOR__SUBJECT__ACCOUNT,
                            "Name=a%d QOS=normal,high,huge Fairshare=%d", i, 1 + i % 7);
    for (int i = 1; i <= USERS; i++)
        testbed_entity_load(testbed, SELECTOR__SUBJECT__USER, "Name=u%d Account=a%d", i,
                            i % ACCOUNTS);
}

/* They come once the machine is full, and some accounts and users are then at theirs. */
static void limits_load(struct testbed *testbed)
{
    testbed_entity_load(testbed, SELECTOR__SUBJECT__QOS,
                        "Name=normal MaxWall=3-0 MaxTRESPerUser=cpu=20000 MaxSubmitPU=5000");
    testbed_entity_load(testbed, SELECTOR__SUBJECT__QOS, "Name=high MaxJobsPU=2");
    testbed_entity_load(testbed, SELECTOR__SUBJECT__QOS,
                        "Name=huge GrpTRES=cpu=%d,node=%d GrpTRESRunMins=cpu=1000000000",
                        NODES * NODE_CPUS, NODES);
    for (int i = 0; i < ACCOUNTS; i++)
        testbed_entity_load(testbed, SELECTOR__SUBJECT__ACCOUNT,
                            "Name=a%d GrpTRES=cpu=%d,node=800 GrpTRESRunMins=cpu=50000000 "
                            "GrpTRESMins=cpu=1000000000",
                            i, i % 5 ? 24000 : 6000);
    for (int i = 7; i <= USERS; i += 7)
        testbed_entity_load(testbed, SELECTOR__SUBJECT__USER, "Name=u%d Account=a%d MaxJobs=15", i,
                            i % ACCOUNTS);
}

/* The first job is wide and has a QOS of its own, so that every refill is the work of backfill. */
static void queue_fill(struct testbed *testbed, struct testbed_job *jobs, GRand *random)
{
    job_submit(testbed, jobs, random, NODES / 2, NODE_CPUS);
    for (size_t i = 1; i < PENDING; i++) {
        bool is_wide = g_rand_int_range(random, 0, 10) < 3;
        job_submit(testbed, &jobs[i], random, is_wide ? 1 << g_rand_int_range(random, 1, 10) : 1,
                   is_wide ? NODE_CPUS : 1 << g_rand_int_range(random, 0, 6));
    }
}

int main(int argc, char **argv)
{
    g_autofree char *settings = argc > 1 ? g_strjoinv("\n", argv + 1) : NULL;
    g_autofree char *text = g_strdup_printf(
        "ClusterName=bench\nDefMemPerCPU=1000\nNodeName=n[1-%d] CPUs=%d RealMemory=128000\n"
        "PartitionName=main Nodes=ALL Default=YES\nAccountingStorageEnforce=safe,qos\n"
        "PriorityWeightQOS=1000000\nPriorityCalcPeriod=1\n%s\n",
        NODES, NODE_CPUS, settings ?: USUAL_WEIGHTS);
    g_autofree struct testbed_job *jobs = g_new(struct testbed_job, RUNNING + PENDING);
    g_autoptr(Testbed) testbed = testbed_new(config_parse(text, "/nonexistent/slurm.conf", NULL));
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int64_t now = TESTBED_EPOCH;
    accounts_load(testbed);
    for (size_t i = 0; i < RUNNING; i++) {
        job_submit(testbed, &jobs[i], random, 1, NODE_CPUS);
        if (i % 20 == 19) { /* So that they end at many different times. */
            testbed_time_set(testbed, ++now);
            rounds_run(testbed, false);
        }
    }
    limits_load(testbed);
    queue_fill(testbed, jobs + RUNNING, random);
    rounds_run(testbed, false);
    testbed_time_set(testbed, now += 60); /* No job ends, and a new period begins. */
    figure_print("renewing every priority:", rounds_run(testbed, false));

    /* The first vacancy finds no plan at all. The later ones come while one is being renewed. */
    testbed_end(testbed, jobs);
    figure_print("full plan, from none until idle:", rounds_run(testbed, false));
    g_autoptr(GArray) refills = g_array_new(false, false, sizeof(double));
    struct testbed_job *leaver = jobs;
    guint freed = 0;
    for (; freed < REFILLS && freed - refills->len < MOST_KEPT; freed++) {
        /* A node that was about to be free anyway may rightly stay idle for a booked job. */
        leaver += RUNNING / REFILLS / 2;
        while (leaver->minutes < 30)
            leaver++;
        testbed_end(testbed, leaver);
        size_t before = starts;
        double refill_ms = rounds_run(testbed, true);
        if (starts > before) /* Otherwise the node is kept for a protected job. */
            g_array_append_val(refills, refill_ms);
    }
    g_array_sort(refills, times_compare);
    printf("%d nodes, %d waiting jobs, %u of %u freed nodes refilled\n", NODES, PENDING,
           refills->len, freed);
    if (refills->len) {
        const double *times = &g_array_index(refills, double, 0);
        figure_print("refill, median:", times[refills->len / 2]);
        figure_print("refill, 95th percentile:", times[refills->len * 95 / 100]);
        figure_print("refill, slowest:", times[refills->len - 1]);
    }
    figure_print("longest cluster_advance():", longest_call_ms);
    return 0;
}
