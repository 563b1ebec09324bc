#include "cmd/simulate/replay.h"

#include "base/input_limits.h"

enum { MAX_POOL_CPUS = 16384 };

struct config *replay_config_new(uint32_t cpus, GError **error)
{
    g_autoptr(GString) text = g_string_new("ClusterName=simulated\nSelectTypeParameters=CR_CPU\n");
    for (uint32_t first = 0; first < cpus; first += MAX_POOL_CPUS)
        g_string_append_printf(text, "NodeName=pool%u CPUs=%u\n", first / MAX_POOL_CPUS,
                               MIN(cpus - first, MAX_POOL_CPUS));
    g_string_append(text, "PartitionName=all Nodes=ALL Default=YES\n");
    return config_parse(text->str, "/nonexistent/slurm.conf", error);
}

/* A job that the core refuses simply never starts. */
static void job_submit(struct testbed *testbed, struct trace_job *job, bool has_real_nodes)
{
    const struct config *config = cluster_config(testbed_cluster(testbed));
    Shape shape = SHAPE__INIT;
    shape.tasks = job->cpus;
    if (has_real_nodes)
        shape.min_nodes = MIN(job->nodes, job->cpus);
    shape.memory_scope = SHAPE__MEMORY_SCOPE__PER_NODE; /* Traces say too little of memory. */
    shape.memory_mib = 1;
    if (job->partition && config_partition_find(config, job->partition) >= 0)
        shape.partitions = (char *)job->partition;
    Terms terms = TERMS__INIT;
    terms.time_limit = job->minutes == MINUTES_UNLIMITED ? 0 : job->minutes;
    testbed_submit(testbed, &job->testbed_job, &shape, &terms, NULL);
}

uint64_t replay_run(struct trace *trace, struct config *config, bool has_real_nodes)
{
    uint64_t cpus = 0;
    for (guint i = 0; i < config->nodes->len; i++)
        cpus += config_node(config, i)->size.cpus ?: 1;
    g_autoptr(Testbed) testbed = testbed_new(config);
    struct trace_job *next = &g_array_index(trace->jobs, struct trace_job, 0);
    const struct trace_job *end = next + trace->jobs->len;
    for (;;) {
        int64_t now = MIN(next < end ? next->submit_time : INT64_MAX, testbed_next_end(testbed));
        if (now == INT64_MAX)
            return cpus;
        testbed_time_set(testbed, now);
        for (; next < end && next->submit_time == now; next++)
            job_submit(testbed, next, has_real_nodes);
        testbed_settle(testbed);
    }
}
