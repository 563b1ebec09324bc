/* drover simulate: replays a history of jobs through the real scheduler. */
#include <stdio.h>
#include <stdlib.h>

#include "base/fault.h"
#include "cli/options.h"
#include "cli/tool.h"
#include "cmd/simulate/replay.h"
#include "cmd/simulate/report.h"

struct policy {
    const char *name;
    bool strict_order;
    bool adaptive_order;
    uint32_t protected_jobs;
};

static const struct policy policies[] = {
    { "backfill", .protected_jobs = DEFAULT_PROTECTED_JOBS },
    { "easy", .protected_jobs = 1 },
    { "adaptive", .adaptive_order = true, .protected_jobs = 1 },
    { "builtin", .strict_order = true, .protected_jobs = 1 },
};

struct choices {
    const char *config;
    const struct policy *policy;
    const char *plot;
    uint32_t cpus;
    bool json;
};

static bool policy_set(void *target, const struct option_def *option, const char *value,
                       GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(policies); i++)
        if (strcmp(policies[i].name, value) == 0) {
            ((struct choices *)target)->policy = &policies[i];
            return true;
        }
    return fault_set(error, FAULT__CODE__BAD_INPUT,
                     "\"%s\" is not one of backfill, easy, adaptive and builtin", value);
}

#define MEMBER(name) .offset = offsetof(struct choices, name)

static const struct option_def options[] = {
    { "config", 'f', "FILE", .set = option_set_text, MEMBER(config),
      .help = "Use the nodes, partitions and policy of this slurm.conf." },
    { "cpus", 0, "COUNT", .set = option_set_count, MEMBER(cpus), .constant = 1,
      .help = "Without --config: the size of the machine, in place of the trace's own." },
    { "policy", 0, "NAME", .set = policy_set,
      .help = "backfill, easy, adaptive or builtin, in place of the configured one." },
    { "json", .set = option_set_flag, MEMBER(json), .help = "Print the report as JSON." },
    { "plot", 0, "FILE", .set = option_set_text, MEMBER(plot),
      .help = "Draw the CPUs in use and the jobs waiting, as SVG." },
};

static const struct option_table table = {
    .command = "drover simulate",
    .synopsis =
        "[OPTION...] TRACE\n\nTRACE is in the Standard Workload Format, or is the output of\n"
        "sacct -aXP -o JobID,User,Partition,Submit,Elapsed,Timelimit,NCPUS,NNodes",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = 2,
    .has_short_help = true,
};

static bool simulate(const struct choices *chosen, const char *path, GError **error)
{
    g_autoptr(Trace) trace = trace_read(path, error);
    if (!trace)
        return false;
    struct config *config = chosen->config ? config_load(chosen->config, error)
                                           : replay_config_new(chosen->cpus ?: trace->cpus, error);
    if (!config)
        return false;
    const struct policy *policy = chosen->policy ?: chosen->config ? NULL : policies;
    if (policy) {
        config->strict_order = policy->strict_order;
        config->adaptive_order = policy->adaptive_order;
        config->protected_jobs = policy->protected_jobs;
    }
    uint64_t cpus = replay_run(trace, config, chosen->config);
    struct report report = report_make(trace, policy ? policy->name : "configured", cpus);
    if (report.jobs == 0)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "none of the %zu jobs of %s could run on this machine",
                         report.never_started, path);
    (chosen->json ? report_json_print : report_text_print)(&report);
    if (fflush(stdout) != 0)
        return fault_set_errno(error, "cannot write to standard output");
    return !chosen->plot || plot_write(trace, &report, chosen->plot, error);
}

int main(int argc, char **argv)
{
    g_set_prgname(table.command);
    struct choices chosen = { 0 };
    int first = options_parse(&table, argc, argv, &chosen);
    if (first != argc - 1 || (chosen.config && chosen.cpus)) {
        tool_error(first != argc - 1 ? "name one trace" : "give --config or --cpus, not both");
        return table.usage_status;
    }
    GError *error = NULL;
    return simulate(&chosen, argv[first], &error) || tool_failure(error) ? EXIT_SUCCESS
                                                                         : EXIT_FAILURE;
}
