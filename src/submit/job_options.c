/*
 * The options that ask something of a job, beside those that model/job_field.c names. A variable
 * such as _HINT takes the command's prefix.
 */
#include <stdlib.h>

#include "base/input_limits.h"
#include "base/names.h"
#include "submit/broadcast.h"
#include "submit/job_gres.h"
#include "submit/job_request.h"
#include "submit/job_values.h"
#include "submit/x11.h"

#define VALUE(setter, member) .set = (setter), .offset = REQUEST_MEMBER(member)
#define TEXT(member) VALUE(option_set_text, member)
#define FLAG(member) VALUE(option_set_flag, member)
#define CONSTANT(member, value) VALUE(option_set_constant, member), .constant = (value)
#define COUNT(member) VALUE(option_set_count, member), .constant = 1, .status = EXIT_FAILURE
#define GPUS(member) VALUE(job_set_gpus, member), .status = EXIT_FAILURE
#define NOT_NEEDED .support = SUPPORT_NOT_NEEDED
#define UNSUPPORTED .support = SUPPORT_UNSUPPORTED, .status = EXIT_FAILURE
#define BATCH .tools = TOOL_SBATCH
#define RUN .tools = TOOL_SRUN
#define ALLOC .tools = TOOL_SALLOC

#define NO_BURST_BUFFERS "There are no burst buffers."
#define NO_CONTAINERS "Jobs are not started in containers: call the runtime from the job."
#define NO_SPECIAL_CORES "Only the site sets cores aside, as with AllowSpecResourcesUsage=NO."
#define NO_TOPOLOGY "The topology is a tree, with no blocks."

/* Sorted by name. */
static const struct option_def own_options[] = {
    { "accel-bind", 0, "FLAGS", UNSUPPORTED, RUN, .help = "Use --gpu-bind." },
    { "acctg-freq", 0, "SECONDS", "_ACCTG_FREQ", NOT_NEEDED,
      .help = "Usage comes from the job's cgroup, and GPUs are sampled at the site's rate." },
    { "array", 'a', "INDEXES", "_ARRAY_INX", TEXT(array), BATCH,
      .help = "Run one task for each index, as in 1,4-99:5%10." },
    { "async", UNSUPPORTED, RUN, .help = "srun stays with its step: put it in the background." },
    { "batch", 0, "FEATURES", "_BATCH", UNSUPPORTED, BATCH,
      .help = "The script runs on the job's first node." },
    { "bb", 0, "SPEC", "_BURST_BUFFER", UNSUPPORTED, .help = NO_BURST_BUFFERS },
    { "bbf", 0, "FILE", UNSUPPORTED, .help = NO_BURST_BUFFERS },
    { "bcast", 0, "[PATH]", "_BCAST", TEXT(step.broadcast), RUN,
      .help = "Copy the program to this file or directory/ on each node, and run the copy." },
    { "bcast-exclude", 0, "PATHS", "_BCAST_EXCLUDE", TEXT(step.excluded_libraries), RUN,
      .help = "Send no libraries from these directories, in place of BcastExclude, or none." },
    { "bell", 0, NULL, "_BELL", CONSTANT(bell, TERMS__CHOICE__YES), ALLOC,
      .help = "Ring the terminal's bell when the allocation is granted." },
    { "cluster", 0, "NAME", .set = job_set_cluster },
    { "cluster-constraint", 0, "FEATURES", UNSUPPORTED, .help = "Clusters do not federate." },
    { "clusters", 'M', "NAME", "_CLUSTERS SLURM_CLUSTERS", .set = job_set_cluster,
      .help = "Submit only if the cluster has this name." },
    { "compress", 0, "[TYPE]", "_COMPRESS", NOT_NEEDED, RUN,
      .help = "--bcast sends the program as it is, once down each branch of a tree." },
    { "consolidate-segments", UNSUPPORTED, .help = NO_TOPOLOGY },
    { "container", 0, "BUNDLE", "sbatch:_CONTAINER salloc:_CONTAINER srun:SRUN_CONTAINER",
      UNSUPPORTED, .help = NO_CONTAINERS },
    { "container-id", 0, "ID", "_CONTAINER_ID", UNSUPPORTED, .help = NO_CONTAINERS },
    { "container-type", 0, "TYPE", "_CONTAINER_TYPE", UNSUPPORTED, .help = NO_CONTAINERS },
    { "core-spec", 'S', "COUNT", "_CORE_SPEC", NOT_NEEDED, .help = NO_SPECIAL_CORES },
    { "cpu-bind", 0, "TYPE", "_CPU_BIND", TEXT(step.cpu_bind), RUN,
      .help = "Bind each task to CPUs. \"help\" lists the ways." },
    { "cpu-freq", 0, "FREQUENCY", "srun:_CPU_FREQ_REQ", .set = job_set_frequency,
      .help = "Run each step's CPUs at these kHz, at MIN-MAX[:GOVERNOR], or with a governor." },
    { "cpu_bind", 0, "TYPE", TEXT(step.cpu_bind), RUN },
    { "delay-boot", 0, "MINUTES", "_DELAY_BOOT", NOT_NEEDED,
      .help = "No node is rebooted for a job." },
    { "disable-status", 'X', NULL, "_DISABLE_STATUS", FLAG(step.disable_status), RUN,
      .help = "Pass Ctrl-C on to the tasks, instead of listing them." },
    { "distribution", 'm', "METHOD", "_DISTRIBUTION", .set = job_set_distribution,
      .help = "Lay tasks out by block, cyclic, plane=SIZE or, for srun, arbitrary." },
    { "epilog", 0, "PROGRAM", "_EPILOG", TEXT(step.epilog), RUN,
      .help = "Run the program here after the step, in place of SrunEpilog." },
    { "error", 'e', "PATTERN", "_ERROR", VALUE(job_set_stream, details.error), BATCH,
      .help = "Write standard error to this file." },
    { "error", 'e', "MODE", "SRUN_ERROR _STDERRMODE", TEXT(step.error), RUN,
      .help = "As --output, for standard error." },
    { "exact", 0, NULL, "_EXACT", FLAG(step.exact), RUN,
      .help = "Take only the CPUs that the tasks need, so that steps run side by side." },
    { "exclude", 'x', "NODES", VALUE(job_set_hosts, shape.excluded_nodes),
      .help = "Keep off these nodes." },
    { "exclusive", 0, "[user]", "_EXCLUSIVE", .set = job_set_exclusive,
      .tools = TOOL_SBATCH | TOOL_SALLOC,
      .help = "Share nodes with no other job, or with no other user." },
    { "exclusive", 0, "[user]", "_EXCLUSIVE", .set = job_set_exclusive, RUN,
      .help = "Share nodes with no other job, or user. Within a job: as --exact." },
    { "export", 0, "LIST", "sbatch:_EXPORT srun:SRUN_EXPORT_ENV srun:_EXPORT_ENV", TEXT(export),
      .tools = TOOL_SBATCH | TOOL_SRUN,
      .help = "Pass ALL, NONE, NIL or these variables, as NAME or NAME=VALUE." },
    { "export-file", 0, "FILE|FD", TEXT(export_file), BATCH,
      .help = "Pass the NUL-separated variables in this file, instead of your own." },
    { "external-launcher", 0, NULL, "_EXTERNAL_LAUNCHER",
      CONSTANT(step.kind, STEP__KIND__EXTERNAL_LAUNCHER), RUN,
      .help = "Start one task on each node, with all that the job has there." },
    { "extra-node-info", 'B', "S[:C[:T]]", .set = job_set_layout,
      .help = "Use only nodes with this many sockets, cores and threads, or more." },
    { "get-user-env", 0, "[MODE]", "_GET_USER_ENV", FLAG(login_environment), BATCH,
      .help = "Start from the environment of a login on the node." },
    { "gid", 0, "GROUP", TEXT(group), BATCH, .help = "Submit with this group. For root." },
    { "gid", 0, "GROUP", UNSUPPORTED, .tools = TOOL_SRUN | TOOL_SALLOC,
      .help = "A job has its submitter's group: submit it with sg or setpriv." },
    { "gpu-bind", 0, "TYPE", "_GPU_BIND", .set = job_set_gpu_bind, .status = EXIT_FAILURE,
      .help = "Choose each task's GPUs, as in closest, single:2 or map_gpu:0,1." },
    { "gpu-freq", 0, "FREQUENCY", "_GPU_FREQ", UNSUPPORTED,
      .help = "Jobs cannot set the frequency of GPUs." },
    { "gpus", 'G', "COUNT", "_GPUS", GPUS(shape.gres_per_job),
      .help = "Take this many GPUs on all nodes together." },
    { "gpus-per-node", 0, "COUNT", "_GPUS_PER_NODE", GPUS(gpus_per_node),
      .help = "Take this many GPUs on each node." },
    { "gpus-per-socket", 0, "COUNT", "_GPUS_PER_SOCKET", GPUS(shape.gres_per_socket),
      .help = "Take this many GPUs for each of --sockets-per-node." },
    { "gpus-per-task", 0, "COUNT", "_GPUS_PER_TASK", GPUS(shape.gres_per_task),
      .help = "Give each task this many GPUs of its own." },
    { "gres", 0, "LIST", "_GRES", .set = job_set_gres, .status = EXIT_FAILURE,
      .help = "Take these on each node, as in gpu:a100:2,scratch:10G, or none." },
    { "gres-flags", 0, "FLAGS", "_GRES_FLAGS", .set = job_set_gres_flags, .status = EXIT_FAILURE,
      .help = "enforce-binding takes only CPUs near the devices, and disable-binding any." },
    { "het-group", 0, "LIST", UNSUPPORTED, RUN, .help = "There are no heterogeneous jobs." },
    { "hint", 0, "HINT", "_HINT SLURM_HINT", .set = job_set_hint, .status = EXIT_FAILURE,
      .help = "One of compute_bound, memory_bound, multithread and nomultithread." },
    { "hold", 'H', CONSTANT(terms.hold, TERMS__HOLD__BY_USER),
      .help = "Stay in the queue until released." },
    { "ignore-pbs", 0, NULL, "_IGNORE_PBS", FLAG(ignore_pbs), BATCH,
      .help = "Take #PBS and #BSUB lines as comments, instead of as options." },
    { "immediate", 'I', "[SECONDS]", "_IMMEDIATE", VALUE(job_set_immediate, immediate_seconds),
      .tools = TOOL_SRUN | TOOL_SALLOC,
      .help = "Give up unless it starts at once, or within this time." },
    { "input", 'i', "PATTERN", "_INPUT", VALUE(job_set_stream, details.input), BATCH,
      .help = "Read standard input from this file." },
    { "input", 'i', "MODE", "SRUN_INPUT _STDINMODE", TEXT(step.input), RUN,
      .help = "Give standard input to all, none or one rank, or read a file pattern." },
    { "interactive", CONSTANT(step.kind, STEP__KIND__INTERACTIVE), RUN,
      .help = "Be the job's interactive step, which holds none of its CPUs." },
    { "jobid", 0, "JOB", "_JOB_ID _JOBID", TEXT(step.job), RUN,
      .help = "Run as a step of this job." },
    { "kill-command", 'K', "[SIGNAL]", "_KILL_CMD", VALUE(job_set_kill_signal, kill_signal), ALLOC,
      .help = "Send the command this signal, or TERM, if the allocation is revoked." },
    { "kill-on-bad-exit", 'K', "[0|1]", "_KILL_BAD_EXIT",
      VALUE(job_set_kill_on_bad_exit, step.kill_on_bad_exit), RUN,
      .help = "End the step when a task fails." },
    { "kill-on-invalid-dep", 0, "yes|no", VALUE(job_set_choice, terms.kill_on_invalid_dependency),
      BATCH, .help = "Cancel the job if its dependency can never be met." },
    { "label", 'l', NULL, "_LABELIO", FLAG(step.label), RUN,
      .help = "Start each line of output with its task's rank." },
    { "mail-type", 0, "EVENTS", .set = job_set_mail_types,
      .help = "Send mail on BEGIN, END, FAIL, REQUEUE, TIME_LIMIT, ALL and others." },
    { "mcs-label", 0, "LABEL", UNSUPPORTED, .help = "Jobs have no security categories." },
    { "mem", 0, "SIZE", "_MEM_PER_NODE", .set = job_set_memory,
      .constant = SHAPE__MEMORY_SCOPE__PER_NODE,
      .help = "Take this much memory on each node. 0 takes all of it." },
    { "mem-bind", 0, "TYPE", "_MEM_BIND", TEXT(step.mem_bind),
      .help = "Bind each task that srun starts to NUMA nodes. \"help\" lists the ways." },
    { "mem-per-cpu", 0, "SIZE", "_MEM_PER_CPU", .set = job_set_memory,
      .constant = SHAPE__MEMORY_SCOPE__PER_CPU, .help = "Take this much memory for each CPU." },
    { "mem-per-gpu", 0, "SIZE", "_MEM_PER_GPU", .set = job_set_memory,
      .constant = SHAPE__MEMORY_SCOPE__PER_GPU, .help = "Take this much memory for each GPU." },
    { "mpi", 0, "KIND", "_MPI_TYPE", TEXT(step.mpi), RUN,
      .help = "Start MPI ranks in this way. \"list\" names the kinds." },
    { "msg-timeout", 0, "SECONDS", NOT_NEEDED, RUN, .help = "A call that breaks is made again." },
    { "multi-prog", FLAG(step.multi_prog), RUN,
      .help = "Take the command as a file of lines: RANKS PROGRAM [ARGUMENT...]." },
    { "network", 0, "TYPE", "_NETWORK", NOT_NEEDED,
      .help = "It is for a SwitchType, and none is supported." },
    { "nice", 0, "[AMOUNT]", .set = job_set_nice,
      .help = "Lower the job's priority by this much, or by 100." },
    { "no-allocate", 'Z', UNSUPPORTED, RUN, .help = "Every task runs within a job." },
    { "no-bell", 0, NULL, "_NO_BELL", CONSTANT(bell, TERMS__CHOICE__NO), ALLOC,
      .help = "Do not ring the bell, even after a long wait." },
    { "no-kill", 'k', "[off]", "_NO_KILL", VALUE(job_set_switch, details.no_kill),
      .help = "Go on when a node other than the first fails." },
    { "no-requeue", 0, NULL, "_NO_REQUEUE", CONSTANT(terms.requeue, TERMS__CHOICE__NO), BATCH,
      .help = "Never run the job again." },
    { "no-shell", FLAG(no_shell), ALLOC,
      .help = "Run nothing, and leave the allocation until it is cancelled." },
    { "nodefile", 'F', "FILE", VALUE(job_set_host_file, shape.required_nodes),
      .help = "Use the nodes that this file names." },
    { "nodelist", 'w', "NODES", VALUE(job_set_hosts, shape.required_nodes),
      .help = "Use these nodes." },
    { "nodes", 'N', "MIN[-MAX]", "srun:_JOB_NUM_NODES srun:_NNODES", .set = job_set_nodes,
      .help = "Use this many nodes." },
    { "oom-kill-step", 0, "[0|1]", UNSUPPORTED,
      .help = "The kernel chooses which processes to kill." },
    { "open-mode", 0, "MODE", "_OPEN_MODE", .set = job_set_open_mode,
      .tools = TOOL_SBATCH | TOOL_SRUN, .help = "Open output files with append or truncate." },
    { "output", 'o', "PATTERN", "_OUTPUT", VALUE(job_set_stream, details.output), BATCH,
      .help = "Write output to this file instead of slurm-%j.out." },
    { "output", 'o', "MODE", "SRUN_OUTPUT _STDOUTMODE", TEXT(step.output), RUN,
      .help = "Show the output of all, none or one rank, or write to a file pattern." },
    { "overlap", 0, NULL, "_OVERLAP", FLAG(step.overlap), RUN,
      .help = "Share CPUs and memory with the job's other steps." },
    { "oversubscribe", 's', CONSTANT(shape.sharing, SHAPE__SHARING__OVERSUBSCRIBE),
      .help = "Share CPUs with other jobs, where the partition allows it." },
    { "parsable", FLAG(parsable), BATCH, .help = "Print only the job's id." },
    { "power", 0, "FLAGS", "_POWER", UNSUPPORTED, .help = "Power is not managed." },
    { "preserve-env", 'E', FLAG(step.preserve_environment), RUN,
      .help = "Keep the job's counts of nodes and tasks in the tasks' variables." },
    { "priority", 0, "NUMBER|TOP", .set = job_set_priority,
      .help = "Set the job's priority. For administrators." },
    { "profile", 0, "TYPES", "_PROFILE", NOT_NEEDED,
      .help = "No profiles are written, as with no AcctGatherProfileType." },
    { "prolog", 0, "PROGRAM", "_PROLOG", TEXT(step.prolog), RUN,
      .help = "Run the program here before the step, in place of SrunProlog." },
    { "propagate", 0, "[LIMITS]", .set = job_set_propagate, .status = EXIT_FAILURE,
      .tools = TOOL_SBATCH | TOOL_SRUN,
      .help = "Pass on only these resource limits, as in STACK,NOFILE." },
    { "pty", FLAG(step.pty), RUN, .help = "Give rank 0 a terminal that is joined to this one." },
    { "quiet", 'Q', FLAG(quiet), .help = "Print only errors." },
    { "quit-on-interrupt", FLAG(step.quit_on_interrupt), RUN,
      .help = "End the step at the first Ctrl-C." },
    { "reboot", UNSUPPORTED, .help = "No node is rebooted for a job." },
    { "relative", 'r', "INDEX", VALUE(job_set_relative, step.relative), RUN,
      .help = "Start at this node of the job, counting from 0." },
    { "requeue", 0, "[yes|no]", "_REQUEUE", VALUE(job_set_requeue, terms.requeue), BATCH,
      .help = "Let the job run again after a node fails, or when asked." },
    { "resources", 0, "LIST", UNSUPPORTED, .help = "Hierarchical resources are not scheduled." },
    { "resv-ports", 0, "[COUNT]", "srun:_RESV_PORTS", UNSUPPORTED,
      .help = "Ports are not reserved." },
    { "segment", 0, "SIZE", "_SEGMENT_SIZE", UNSUPPORTED, .help = NO_TOPOLOGY },
    { "send-libs", 0, "[yes|no]", "_SEND_LIBS",
      VALUE(broadcast_set_libraries, step.sends_libraries), RUN,
      .help = "With --bcast, also copy the program's shared libraries, and use the copies." },
    { "signal", 0, "SIGNAL[@SECONDS]", "_SIGNAL", .set = job_set_warning,
      .help = "Signal the steps, or with B:SIGNAL the script, before the time limit." },
    { "slurmd-debug", 0, "LEVEL", NOT_NEEDED, RUN,
      .help = "What goes wrong on a node is always shown." },
    { "spread-segments", UNSUPPORTED, .help = NO_TOPOLOGY },
    { "stepmgr", NOT_NEEDED, .help = "It moves work within Slurm, and changes no result." },
    { "switches", 0, "COUNT[@TIME]", "_REQ_SWITCH", .set = job_set_switches,
      .help = "Wait up to this long for nodes under so few leaf switches." },
    { "task-epilog", 0, "PROGRAM", "_TASK_EPILOG", TEXT(step.task_epilog), RUN,
      .help = "Run the program after each task, on its node." },
    { "task-prolog", 0, "PROGRAM", "_TASK_PROLOG", TEXT(step.task_prolog), RUN,
      .help = "Run the program before each task, and obey its export, unset and print lines." },
    { "tasks-per-node", 0, "COUNT", COUNT(shape.tasks_per_node) },
    { "test-only", FLAG(test_only), .tools = TOOL_SBATCH | TOOL_SRUN,
      .help = "Say when and where the job would start, and submit nothing." },
    { "thread-spec", 0, "COUNT", "_THREAD_SPEC", NOT_NEEDED, .help = NO_SPECIAL_CORES },
    { "threads", 'T', "COUNT", "_THREADS", NOT_NEEDED, RUN,
      .help = "Agents reach the nodes, along a tree." },
    { "time", 't', "TIME", "_TIMELIMIT", VALUE(job_set_minutes, terms.time_limit),
      .constant = (int)MINUTES_UNLIMITED,
      .help = "End the job after this long, as in 90, 1:30:00 or 2-12." },
    { "tres-bind", 0, "LIST", "_TRES_BIND", .set = job_set_tres_bind, .status = EXIT_FAILURE,
      .help = "The same as --gpu-bind, as in gres/gpu:closest." },
    { "tres-per-task", 0, "LIST", "sbatch:_TRES_PER_TASK salloc:_TRES_PER_TASK",
      .set = job_set_tres_per_task, .status = EXIT_FAILURE,
      .help = "Give each task these, as in cpu=4,gres/gpu=1." },
    { "uid", 0, "USER", TEXT(user), BATCH,
      .help = "Submit as this user, with only that user's rights. For root." },
    { "uid", 0, "USER", UNSUPPORTED, .tools = TOOL_SRUN | TOOL_SALLOC,
      .help = "A job runs as its submitter: submit it with sudo -u or runuser." },
    { "unbuffered", 'u', NULL, "_UNBUFFEREDIO", FLAG(step.unbuffered), RUN,
      .help = "Pass output on at once, instead of in whole lines." },
    { "verbose", 'v', NULL, "_DEBUG", FLAG(verbose),
      .help = "Show every note, and the options from variables and the command line." },
    { "wait", 'W', NULL, "_WAIT", FLAG(wait), BATCH,
      .help = "Return when the job has ended, with its exit code." },
    { "wait", 'W', "SECONDS", "_WAIT", VALUE(job_set_wait, step.wait_seconds), RUN,
      .help = "Kill the other tasks this long after the first has ended." },
    { "wait-all-nodes", 0, "0|1", "_WAIT_ALL_NODES", NOT_NEEDED, .tools = TOOL_SBATCH | TOOL_SALLOC,
      .help = "A job is given only nodes that are ready." },
    { "wait-for-children", UNSUPPORTED, RUN, .help = "A task ends with its first process." },
    { "whole", 0, NULL, "_WHOLE", FLAG(step.whole), RUN,
      .help = "Take all of the job's CPUs on the step's nodes, even with -c." },
    { "wrap", 0, "COMMAND", TEXT(wrap), BATCH,
      .help = "Run this shell command instead of a script." },
    { "x11", 0, "[NODES]", VALUE(x11_nodes_set, step.x11), .tools = TOOL_SRUN | TOOL_SALLOC,
      .help = "Forward the X display to all nodes of a step, or to the first or the last." },
};

/* How a value of each type is read. */
static const struct option_def readers[] = {
    [JOB_FIELD_TEXT] = { .set = option_set_text },
    [JOB_FIELD_WORDS] = { .set = option_set_text },
    [JOB_FIELD_FLAG] = { .set = job_set_switch },
    [JOB_FIELD_COUNT] = { .set = option_set_count, .constant = 1, .status = EXIT_FAILURE },
    [JOB_FIELD_INTEGER] = { .set = job_set_integer },
    [JOB_FIELD_SECONDS] = { .set = option_set_count },
    [JOB_FIELD_MINUTES] = { .set = job_set_minutes },
    [JOB_FIELD_DATE] = { .set = job_set_date },
    [JOB_FIELD_MEMORY] = { .set = job_set_size },
};

void job_option_for_field(const struct job_field *field, void *entry)
{
    static const size_t parts[] = { [JOB_PART_TERMS] = REQUEST_MEMBER(terms),
                                    [JOB_PART_SHAPE] = REQUEST_MEMBER(shape),
                                    [JOB_PART_DETAILS] = REQUEST_MEMBER(details) };
    struct option_def *option = entry;
    *option = readers[field->type];
    option->name = field->option.name;
    option->letter = field->option.letter;
    option->argument = field->option.argument;
    option->variable = field->option.variable;
    option->help = field->option.help;
    option->offset = parts[field->part] + field->offset;
}

/* Completes a command's table with the options that all three share. */
static const struct option_table *table_complete(struct option_table *table)
{
    static GArray *options;
    options = options ?: JOB_FIELDS_MERGE(own_options, job_option_for_field);
    table->options = (const void *)options->data;
    table->count = options->len;
    return table;
}

#define TABLE(name, mask, prefix)                                                                  \
    .command = (name), .tool = (mask), .variable_prefix = (prefix), .stop_at_operand = true,       \
    .usage_status = 255, .has_short_help = true

const struct option_table *sbatch_options(void)
{
    static struct option_table table = {
        TABLE("sbatch", TOOL_SBATCH, "SBATCH"),
        .synopsis =
            "[OPTION...] [SCRIPT [ARGUMENT...]]\n\n"
            "Submits a script, from standard input if none is named. Options here override\n"
            "SBATCH_* variables, which override the script's #SBATCH lines.",
    };
    return table_complete(&table);
}

const struct option_table *srun_options(void)
{
    static struct option_table table = {
        TABLE("srun", TOOL_SRUN, "SLURM"),
        .synopsis =
            "[OPTION...] COMMAND [ARGUMENT...]\n\n"
            "Runs tasks in parallel: as a step of the job that it is in, or else of a new job.\n"
            "Options here override SLURM_* variables.",
    };
    return table_complete(&table);
}

const struct option_table *salloc_options(void)
{
    static struct option_table table = {
        TABLE("salloc", TOOL_SALLOC, "SALLOC"),
        .synopsis = "[OPTION...] [COMMAND [ARGUMENT...]]\n\n"
                    "Holds an allocation while a command, or your shell, runs on this host.\n"
                    "Options here override SALLOC_* variables.",
    };
    return table_complete(&table);
}

const struct option_def *job_option_find(const char *name)
{
    const struct option_def *option = sbatch_options()->options;
    while (option->name && !g_str_equal(option->name, name))
        option++;
    return option->name ? option : NULL;
}

bool job_option_is_job_only(const char *name)
{
    for (const struct job_field *field = job_fields; field->path; field++)
        if (g_strcmp0(field->option.name, name) == 0)
            return field->option.is_job_only;
    return names_contain("hold,mail-type,nice,priority,signal,switches", name);
}
