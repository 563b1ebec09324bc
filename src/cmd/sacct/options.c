#include "cmd/sacct/options.h"

#include <stdlib.h>
#include <time.h>

#include "base/fault.h"
#include "cli/json_document.h"
#include "cmd/sacct/sacct.h"
#include "views/job_help.h"

#define BRIEF_FIELDS "JobID,State,ExitCode"
#define LONG_FIELDS                                                                                \
    "JobID,JobIDRaw,JobName,Partition,MaxVMSize,MaxVMSizeNode,MaxVMSizeTask,AveVMSize,MaxRSS,"     \
    "MaxRSSNode,MaxRSSTask,AveRSS,MaxPages,MaxPagesNode,MaxPagesTask,AvePages,MinCPU,MinCPUNode,"  \
    "MinCPUTask,AveCPU,NTasks,AllocCPUS,Elapsed,State,ExitCode,AveCPUFreq,ReqCPUFreqMin,"          \
    "ReqCPUFreqMax,ReqCPUFreqGov,ReqMem,ConsumedEnergy,MaxDiskRead,MaxDiskReadNode,"               \
    "MaxDiskReadTask,AveDiskRead,MaxDiskWrite,MaxDiskWriteNode,MaxDiskWriteTask,AveDiskWrite,"     \
    "ReqTRES,AllocTRES,TRESUsageInAve,TRESUsageInMax,TRESUsageInMaxNode,TRESUsageInMaxTask,"       \
    "TRESUsageInMin,TRESUsageInMinNode,TRESUsageInMinTask,TRESUsageInTot,TRESUsageOutMax,"         \
    "TRESUsageOutMaxNode,TRESUsageOutMaxTask,TRESUsageOutAve,TRESUsageOutTot"

static bool preset_add(void *target, const struct option_def *option, const char *value,
                       GError **error)
{
    return option_extend_list(target, option, option->letter == 'b' ? BRIEF_FIELDS : LONG_FIELDS,
                              error);
}

static bool date_set(void *target, const struct option_def *option, const char *value,
                     GError **error)
{
    int64_t *date = option_member(target, option);
    if (!date_parse(value, time(NULL), true, date, error))
        return false;
    *date = MAX(*date, 1); /* 0 would mean that none was given. */
    return true;
}

static bool minutes_set(void *target, const struct option_def *option, const char *value,
                        GError **error)
{
    return minutes_parse(value, option_member(target, option), error);
}

static bool range_set(void *target, const struct option_def *option, const char *value,
                      GError **error)
{
    g_auto(GStrv) ends = g_strsplit(value, "-", 2);
    uint64_t min, max;
    if (!count_parse(ends[0] ?: "", 0, UINT32_MAX, &min, error) ||
        !count_parse(ends[1] ?: ends[0], MAX(min, 1), UINT32_MAX, &max, error))
        return false;
    *(struct range *)option_member(target, option) = (struct range){ (uint32_t)min, (uint32_t)max };
    return true;
}

static bool unit_set(void *target, const struct option_def *option, const char *value,
                     GError **error)
{
    char unit = g_ascii_toupper(*value);
    if (!unit || !strchr("KMGTP", unit))
        return fault_set(error, FAULT__CODE__BAD_INPUT, "\"%s\" is not one of K, M, G, T and P",
                         value);
    *(char *)option_member(target, option) = unit;
    return true;
}

static bool fields_help(void *target, const struct option_def *option, const char *value,
                        GError **error)
{
    field_names_print(sacct_fields());
    exit(EXIT_SUCCESS);
}

#define AT(member) offsetof(struct sacct_options, member)
#define LIST(member) "LIST", NULL, option_extend_list, AT(member)
#define FLAG(member) NULL, NULL, option_set_flag, AT(member)
#define NO_LOG "History is in the controller's store alone."

static const struct option_def options[] = {
    { "accounts", 'A', LIST(selection.accounts), .help = "Only jobs of these accounts." },
    { "allclusters", 'L', .support = SUPPORT_NOT_NEEDED, .help = NO_FEDERATION },
    { "allocations", 'X', FLAG(allocations_only), .help = "Only jobs, without their steps." },
    { "allusers", 'a', FLAG(all_users), .help = "Every user's jobs, not only your own." },
    { "array", 0, FLAG(each_task), .help = "One line for each pending task of an array." },
    { "associations", 'x', "LIST", .support = SUPPORT_UNSUPPORTED,
      .help = "Use --accounts and --user." },
    { "batch-script", 'B', FLAG(scripts),
      .help = "Print the scripts of the jobs named by --jobs." },
    { "brief", 'b', .set = preset_add, .offset = AT(presets), .help = "Show " BRIEF_FIELDS "." },
    { "cluster", 0, "NAME", NULL, option_set_cluster },
    { "clusters", 'M', "NAME", "SLURM_CLUSTERS", option_set_cluster,
      .help = "This cluster's name, or all." },
    { "completion", 'c', .support = SUPPORT_UNSUPPORTED, .help = NO_LOG },
    { "constraints", 'C', LIST(constraints),
      .help = "Only jobs that asked for all of these features." },
    { "delimiter", 0, "TEXT", NULL, option_set_text, AT(layout.delimiter),
      .help = "What -p and -P put between fields, instead of |." },
    { "duplicates", 'D', FLAG(every_attempt),
      .help = "Every attempt of a requeued job, not only the last." },
    { "endtime", 'E', "TIME", NULL, date_set, AT(until),
      .help = "Only jobs that could run before this time." },
    { "env-vars", .support = SUPPORT_UNSUPPORTED,
      .help = "A job's environment is given only to the node that runs it." },
    { "expand-patterns", 0, FLAG(view.expand_patterns),
      .help = "Fill in %j and the like in the paths of a job's streams." },
    { "federation", 0, NULL, "SACCT_FEDERATION", .support = SUPPORT_NOT_NEEDED,
      .help = NO_FEDERATION },
    { "fields", 0, LIST(fields) },
    { "file", 'f', "FILE", .support = SUPPORT_UNSUPPORTED, .help = NO_LOG },
    { "flags", 'F', "LIST", .support = SUPPORT_UNSUPPORTED,
      .help = "Drover does not record which pass started a job." },
    { "format", 'o', LIST(fields), .help = "Columns as NAME[%[-]WIDTH], or from SACCT_FORMAT." },
    { "gid", 0, LIST(selection.groups), .help = "The same as --group." },
    { "group", 'g', LIST(selection.groups), .help = "Only jobs of these groups." },
    { "helpformat", 'e', .set = fields_help, .help = "List the names of --format." },
    { "helpreason", .set = option_help_reasons, .help = "List the reasons of --reason." },
    { "helpstate", .set = option_help_states, .help = "List the states of --state." },
    { "jobs", 'j', LIST(selection.jobs), .help = "Only these jobs or steps, as in 7,8_3,9.batch." },
    JSON_OPTION(struct sacct_options),
    { "local", 0, NULL, "SACCT_LOCAL", .support = SUPPORT_NOT_NEEDED, .help = NO_FEDERATION },
    { "long", 'l', .set = preset_add, .offset = AT(presets), .help = "Show what each step used." },
    { "name", 0, LIST(selection.names), .help = "Only jobs with these names." },
    { "ncpus", 'I', "MIN[-MAX]", NULL, range_set, AT(cpu_counts),
      .help = "Only jobs that ran on this many CPUs." },
    { "nnodes", 'i', "MIN[-MAX]", NULL, range_set, AT(node_counts),
      .help = "Only jobs that ran on this many nodes." },
    { "noconvert", 0, FLAG(view.style.no_convert), .help = "Show 2048M, not 2G." },
    { "nodelist", 'N', LIST(selection.nodes), .help = "Only jobs that ran on any of these nodes." },
    { "noheader", 'n', FLAG(no_header), .help = "Leave out the headings." },
    { "parsable", 'p', NULL, NULL, option_set_constant, AT(layout.parsable), TABLE_TERMINATED,
      .help = "Put a delimiter after each field." },
    { "parsable2", 'P', NULL, NULL, option_set_constant, AT(layout.parsable), TABLE_SEPARATED,
      .help = "Put a delimiter between fields." },
    { "partition", 'r', LIST(selection.partitions), .help = "Only jobs in these partitions." },
    { "qos", 'q', LIST(selection.qos), .help = QOS_HELP },
    { "reason", 'R', LIST(reasons), .help = "Only jobs that wait for these reasons." },
    { "starttime", 'S', "TIME", NULL, date_set, AT(since),
      .help = "Only jobs that had not ended by this time: usually midnight." },
    { "state", 's', LIST(selection.states),
      .help = "Only jobs in these states between the two times: usually now." },
    { "timelimit-max", 'K', "TIME", NULL, minutes_set, AT(longest),
      .help = "With --timelimit-min, the top of a range of time limits." },
    { "timelimit-min", 'k', "TIME", NULL, minutes_set, AT(shortest),
      .help = "Only jobs with this time limit." },
    { "truncate", 'T', FLAG(truncate),
      .help = "Count only the part of each job between the two times." },
    { "uid", 0, LIST(selection.users), .help = "The same as --user." },
    { "units", 0, "UNIT", NULL, unit_set, AT(view.style.unit),
      .help = "Show sizes in K, M, G, T or P." },
    { "use-local-uid", .support = SUPPORT_NOT_NEEDED,
      .help = "A user has one uid throughout the cluster." },
    { "user", 'u', LIST(selection.users), .help = "Only jobs of these users." },
    { "verbose", 'v', FLAG(verbose), .help = "Say which two times are in force." },
    { "wckeys", 'W', LIST(selection.wckeys), .help = "Only jobs with these keys." },
    { "whole-hetjob", 0, "[yes|no]", .support = SUPPORT_NOT_NEEDED,
      .help = "Each job has one component." },
    { "yaml", 0, "[VERSION]", .support = SUPPORT_UNSUPPORTED, .help = "Use --json." },
};

const struct option_table sacct_option_table = {
    .command = "sacct",
    .synopsis = "[OPTION...]",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = EXIT_FAILURE,
    .has_short_help = true,
};
