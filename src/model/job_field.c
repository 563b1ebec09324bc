#include "model/job_field.h"

/* clang-format off */
#define PART(name) (((JobSpec *)0)->name)
#define FIELD(in, member, kind, c_type)                                                            \
    .path = _Generic(PART(in)->member, __typeof__(c_type): #in "." #member),                       \
    .part = _Generic(PART(in), Terms *: JOB_PART_TERMS, Shape *: JOB_PART_SHAPE,                   \
                     Details *: JOB_PART_DETAILS),                                                 \
    .offset = offsetof(__typeof__(*PART(in)), member), .type = JOB_FIELD_##kind

/* Each compiles only for a member that has the C type. */
#define OTHER(in, member)   FIELD(in, member, OTHER, PART(in)->member)
#define TEXT(in, member)    FIELD(in, member, TEXT, char *)
#define WORDS(in, member)   FIELD(in, member, WORDS, char *)
#define FLAG(in, member)    FIELD(in, member, FLAG, protobuf_c_boolean)
#define COUNT(in, member)   FIELD(in, member, COUNT, uint32_t)
#define INTEGER(in, member) FIELD(in, member, INTEGER, int32_t)
#define SECONDS(in, member) FIELD(in, member, SECONDS, uint32_t)
#define MINUTES(in, member) FIELD(in, member, MINUTES, uint32_t)
#define DATE(in, member)    FIELD(in, member, DATE, int64_t)
#define MEMORY(in, member)  FIELD(in, member, MEMORY, uint64_t)

#define JOB_ONLY .is_job_only = true

/* In the order of job.proto. The core's own checks say which values take an administrator. */
const struct job_field job_fields[] = {
    { TEXT(terms, name), CHANGE_UNTIL_ENDED,
      .option = { "job-name", 'J', "NAME", "_JOB_NAME", "Name the job." },
      .update = { "JobName", 4 }, .lua = { "name" } },
    { TEXT(terms, account), CHANGE_WHILE_PENDING,
      .option = { "account", 'A', "NAME", "_ACCOUNT", "Record the job under this account.",
                  JOB_ONLY },
      .update = { "Account", 1 }, .show = { "Account", "(null)" },
      .squeue = { "Account", 'a', "ACCOUNT" }, .sacct = { "Account", 10, .is_on_steps = true },
      .json = { "account", "account" }, .lua = { "account" } },
    { WORDS(terms, qos), CHANGE_WHILE_PENDING,
      .option = { "qos", 'q', "NAME", "_QOS", "Run with this quality of service.", JOB_ONLY },
      .update = { "QOS", 1 }, .lua = { "qos" } },
    { MINUTES(terms, time_limit), CHANGE_UNTIL_ENDED, .lua = { "time_limit", NO_VAL } },
    { MINUTES(terms, time_min), CHANGE_WHILE_PENDING,
      .option = { "time-min", 0, "TIME", NULL, "Accept a time limit as short as this.", JOB_ONLY },
      .update = { "TimeMin", 5 }, .show = { "TimeMin", "N/A" },
      .squeue = { "MinTime", 0, "TIME_MIN" }, .json = { "time_minimum" },
      .lua = { "time_min", NO_VAL } },
    { DATE(terms, begin_time), CHANGE_WHILE_PENDING,
      .option = { "begin", 'b', "TIME", NULL, "Start no earlier than this.", JOB_ONLY },
      .update = { "StartTime", 3 }, .lua = { "begin_time" } },
    { DATE(terms, deadline), CHANGE_WHILE_PENDING,
      .option = { "deadline", 0, "TIME", NULL, "Give up if the job cannot end by then.", JOB_ONLY },
      .update = { "Deadline", 3 }, .show = { "Deadline", "N/A" },
      .squeue = { "Deadline", 0, "DEADLINE" }, .json = { "deadline" }, .lua = { "deadline" } },
    { INTEGER(terms, nice), CHANGE_UNTIL_ENDED,
      .show = { "Nice" }, .squeue = { "Nice", 'y', "NICE" },
      .json = { "nice", .number = JSON_BARE } },
    { OTHER(terms, hold), CHANGE_UNTIL_ENDED },
    { OTHER(terms, requeue), CHANGE_UNTIL_ENDED },
    { OTHER(terms, kill_on_invalid_dependency), CHANGE_WHILE_PENDING },
    { WORDS(terms, dependency), CHANGE_WHILE_PENDING,
      .option = { "dependency", 'd', "LIST", "srun:_DEPENDENCY",
                  "Wait for other jobs, as in afterok:7:8.", JOB_ONLY },
      .update = { "Dependency", 1 }, .show = { "Dependency", "(null)" },
      .squeue = { "Dependency", 'E', "DEPENDENCY" }, .json = { "dependency" },
      .lua = { "dependency" } },
    { COUNT(terms, fixed_priority), CHANGE_UNTIL_ENDED },
    { INTEGER(terms, site_factor), CHANGE_WHILE_PENDING,
      .update = { "SiteFactor", 5, "An amount that an operator adds to the job's priority." },
      .lua = { "site_factor", NO_VAL } },

    { WORDS(shape, partitions), CHANGE_WHILE_PENDING,
      .option = { "partition", 'p', "NAMES", "_PARTITION", "Run in one of these partitions.",
                  JOB_ONLY },
      .update = { "Partition", 2 }, .lua = { "partition" } },
    { COUNT(shape, min_nodes), CHANGE_WHILE_PENDING, .lua = { "min_nodes", NO_VAL } },
    { COUNT(shape, max_nodes), CHANGE_WHILE_PENDING,
      .json = { "max_nodes" }, .lua = { "max_nodes", NO_VAL } },
    { COUNT(shape, tasks), CHANGE_WHILE_PENDING,
      .option = { "ntasks", 'n', "COUNT", "srun:_NTASKS srun:_NPROCS",
                  "Make room for this many tasks." },
      .update = { "NumTasks", 4 }, .lua = { "num_tasks", NO_VAL } },
    { COUNT(shape, cpus_per_task), CHANGE_WHILE_PENDING,
      .option = { "cpus-per-task", 'c', "COUNT", "srun:SRUN_CPUS_PER_TASK srun:_CPUS_PER_TASK",
                  "Give each task this many CPUs." },
      .update = { "CPUsPerTask", 6 }, .lua = { "cpus_per_task", NO_VAL16 } },
    { COUNT(shape, tasks_per_node), CHANGE_WHILE_PENDING,
      .option = { "ntasks-per-node", 0, "COUNT", "srun:_NTASKS_PER_NODE",
                  "Put this many tasks on each node, or with --ntasks at most so many." },
      .update = { "TasksPerNode", 2 }, .squeue = { "NTPerNode", 0, "NTASKS_PER_NODE" },
      .json = { "tasks_per_node" }, .lua = { "ntasks_per_node", NO_VAL16 } },
    { COUNT(shape, tasks_per_socket), CHANGE_WHILE_PENDING,
      .option = { "ntasks-per-socket", 0, "COUNT", "srun:_NTASKS_PER_SOCKET",
                  "Put at most this many tasks on a socket." },
      .squeue = { "NTPerSocket", 0, "NTASKS_PER_SOCKET", "N/A" },
      .json = { "tasks_per_socket", .number = JSON_OPTIONAL },
      .lua = { "ntasks_per_socket", NO_VAL16 } },
    { COUNT(shape, tasks_per_core), CHANGE_WHILE_PENDING,
      .option = { "ntasks-per-core", 0, "COUNT", "srun:_NTASKS_PER_CORE",
                  "Put at most this many tasks on a core." },
      .squeue = { "NTPerCore", 0, "NTASKS_PER_CORE", "N/A" },
      .json = { "tasks_per_core", .number = JSON_OPTIONAL },
      .lua = { "ntasks_per_core", NO_VAL16 } },
    { COUNT(shape, min_cpus_per_node), CHANGE_WHILE_PENDING,
      .option = { "mincpus", 0, "COUNT", NULL, "Take at least this many CPUs on each node." },
      .update = { "MinCPUsNode", 4 }, .lua = { "pn_min_cpus", NO_VAL16 } },
    { COUNT(shape, sockets_per_node), CHANGE_WHILE_PENDING,
      .option = { "sockets-per-node", 0, "COUNT", NULL,
                  "Use only nodes with this many sockets, or more." },
      .update = { "ReqSockets", 4 }, .show = { "Socks/Node", "*" },
      .squeue = { "Sockets", 'H', "SOCKETS_PER_NODE", "*" },
      .json = { "sockets_per_node", .number = JSON_OPTIONAL },
      .lua = { "sockets_per_node", NO_VAL16 } },
    { COUNT(shape, cores_per_socket), CHANGE_WHILE_PENDING,
      .option = { "cores-per-socket", 0, "COUNT", NULL,
                  "Use only nodes with this many cores in a socket, or more." },
      .update = { "ReqCores", 4 }, .squeue = { "Cores", 'I', "CORES_PER_SOCKET", "*" },
      .json = { "cores_per_socket", .number = JSON_OPTIONAL },
      .lua = { "cores_per_socket", NO_VAL16 } },
    { COUNT(shape, threads_per_core), CHANGE_WHILE_PENDING,
      .option = { "threads-per-core", 0, "COUNT", "_THREADS_PER_CORE",
                  "Use this many threads of each core." },
      .update = { "ReqThreads", 4 }, .squeue = { "Threads", 'J', "THREADS_PER_CORE", "*" },
      .json = { "threads_per_core", .number = JSON_OPTIONAL },
      .lua = { "threads_per_core", NO_VAL16 } },
    { OTHER(shape, memory_scope), CHANGE_WHILE_PENDING },
    { MEMORY(shape, memory_mib), CHANGE_WHILE_PENDING },
    { MEMORY(shape, tmp_disk_mib), CHANGE_WHILE_PENDING,
      .option = { "tmp", 0, "SIZE", NULL, "Use only nodes with this much temporary disk.",
                  JOB_ONLY },
      .update = { "MinTmpDiskNode", 5 }, .show = { "MinTmpDiskNode" },
      .squeue = { "MinTmpDisk", 'd', "MIN_TMP_DISK" }, .json = { "minimum_tmp_disk_per_node" },
      .lua = { "pn_min_tmp_disk", NO_VAL } },
    { WORDS(shape, constraint), CHANGE_WHILE_PENDING,
      .option = { "constraint", 'C', "FEATURES", "_CONSTRAINT",
                  "Use only nodes with these features." },
      .update = { "Features", 1 }, .lua = { "features" } },
    { WORDS(shape, prefer), CHANGE_WHILE_PENDING,
      .option = { "prefer", 0, "FEATURES", NULL, "Use nodes with these features if they are free.",
                  JOB_ONLY },
      .update = { "Prefer", 3 }, .squeue = { "Prefer", 0, "PREFER" }, .json = { "prefer" },
      .lua = { "prefer" } },
    { WORDS(shape, required_nodes), CHANGE_WHILE_PENDING, .lua = { "req_nodes" } },
    { WORDS(shape, excluded_nodes), CHANGE_WHILE_PENDING, .lua = { "exc_nodes" } },
    { OTHER(shape, sharing), CHANGE_WHILE_PENDING },
    { FLAG(shape, contiguous), CHANGE_WHILE_PENDING,
      .option = { "contiguous", .help = "Use nodes that are next to one another.", JOB_ONLY },
      .update = { "Contiguous", 3 }, .show = { "Contiguous" },
      .squeue = { "Contiguous", 'O', "CONTIGUOUS" }, .json = { "contiguous" },
      .lua = { "contiguous" } },
    { FLAG(shape, overcommit), CHANGE_WHILE_PENDING,
      .option = { "overcommit", 'O', NULL, "_OVERCOMMIT", "Let tasks share CPUs." } },
    { FLAG(shape, spread), CHANGE_WHILE_PENDING,
      .option = { "spread-job", 0, NULL, "_SPREAD_JOB", "Use as many nodes as there can be." } },
    { FLAG(shape, use_min_nodes), CHANGE_WHILE_PENDING,
      .option = { "use-min-nodes", 0, NULL, "_USE_MIN_NODES",
                  "Of a range of node counts, take the least." } },
    { WORDS(shape, gres_per_job), CHANGE_WHILE_PENDING },
    { WORDS(shape, gres_per_node), CHANGE_WHILE_PENDING },
    { WORDS(shape, gres_per_socket), CHANGE_WHILE_PENDING },
    { WORDS(shape, gres_per_task), CHANGE_WHILE_PENDING },
    { COUNT(shape, cpus_per_gpu), CHANGE_WHILE_PENDING,
      .option = { "cpus-per-gpu", 0, "COUNT", "_CPUS_PER_GPU",
                  "Take this many CPUs for each GPU." } },
    { COUNT(shape, tasks_per_gpu), CHANGE_WHILE_PENDING,
      .option = { "ntasks-per-gpu", 0, "COUNT", "srun:_NTASKS_PER_GPU",
                  "Put this many tasks on each GPU." },
      .json = { "tasks_per_tres" }, .lua = { "ntasks_per_gpu", NO_VAL16 } },
    { OTHER(shape, gres_binding), CHANGE_WHILE_PENDING },
    { WORDS(shape, licenses), CHANGE_WHILE_PENDING,
      .option = { "licenses", 'L', "LIST", NULL, "Wait for these licences, as in matlab:2,ansys.",
                  JOB_ONLY },
      .update = { "Licenses", 1 }, .show = { "Licenses", "(null)" },
      .squeue = { "Licenses", 'W', "LICENSES" }, .sacct = { "Licenses", 15 },
      .json = { "licenses", "licenses" }, .lua = { "licenses" } },
    { WORDS(shape, reservation), CHANGE_WHILE_PENDING,
      .option = { "reservation", 0, "NAMES", "_RESERVATION", "Run in one of these reservations." },
      .update = { "ReservationName", 3 }, .sacct = { "ReqReservation", 20 },
      .lua = { "reservation" } },
    { COUNT(shape, switches), CHANGE_WHILE_PENDING,
      .squeue = { "ReqSwitch", 0, "REQ_SWITCH" },
      .json = { "required_switches", .number = JSON_BARE }, .lua = { "req_switch", NO_VAL } },
    { SECONDS(shape, switch_wait_seconds), CHANGE_WHILE_PENDING,
      .squeue = { "Wait4Switch", 0, "WAIT4SWITCH" },
      .json = { "maximum_switch_wait_time", .number = JSON_BARE },
      .lua = { "wait4switch", NO_VAL } },
    { WORDS(shape, mpi), CHANGE_WHILE_PENDING },
    { FLAG(shape, ignores_max_time), CHANGE_WHILE_PENDING },
    { FLAG(shape, ignores_max_nodes), CHANGE_WHILE_PENDING },
    { FLAG(shape, ignores_min_nodes), CHANGE_WHILE_PENDING },

    { TEXT(details, work_dir), CHANGE_WHILE_PENDING, BY_OWNER,
      .option = { "chdir", 'D', "DIR", "srun:_WORKING_DIR srun:_REMOTE_CWD",
                  "Run in this directory." },
      .show = { "WorkDir", "(null)" }, .squeue = { "WorkDir", 'Z', "WORK_DIR" },
      .sacct = { "WorkDir", 20 }, .json = { "current_working_directory", "working_directory" },
      .lua = { "work_dir" } },
    { TEXT(details, input), CHANGE_WHILE_PENDING, BY_OWNER, .lua = { "std_in" } },
    { TEXT(details, output), CHANGE_WHILE_PENDING, BY_OWNER, .lua = { "std_out" } },
    { TEXT(details, error), CHANGE_WHILE_PENDING, BY_OWNER, .lua = { "std_err" } },
    { OTHER(details, open_mode), CHANGE_NEVER },
    { TEXT(details, command), CHANGE_NEVER,
      .show = { "Command", "(null)" }, .squeue = { "Command", 'o', "COMMAND" },
      .json = { "command" } },
    { TEXT(details, submit_host), CHANGE_NEVER,
      .squeue = { "AllocNodes", 0, "ALLOC_NODES" }, .json = { "allocating_node" },
      .lua = { "alloc_node" } },
    { TEXT(details, submit_dir), CHANGE_NEVER },
    { TEXT(details, comment), CHANGE_UNTIL_ENDED,
      .option = { "comment", 0, "TEXT", NULL, "Keep this text with the job.", JOB_ONLY },
      .update = { "Comment", 3 }, .show = { "Comment" }, .squeue = { "Comment", 'k', "COMMENT" },
      .sacct = { "Comment", 14 }, .json = { "comment" }, .lua = { "comment" } },
    { TEXT(details, admin_comment), CHANGE_ALWAYS, BY_ADMIN,
      .update = { "AdminComment", 6, "A comment that only administrators can set." },
      .show = { "AdminComment" }, .squeue = { "admin_comment", 0, "ADMIN_COMMENT" },
      .sacct = { "AdminComment", 15 }, .json = { "admin_comment" }, .lua = { "admin_comment" } },
    { TEXT(details, extra), CHANGE_UNTIL_ENDED,
      .option = { "extra", 0, "TEXT", NULL, "Keep this further text with the job.", JOB_ONLY },
      .update = { "Extra", 3 }, .show = { "Extra" }, .sacct = { "Extra", 14 },
      .json = { "extra", "extra" }, .lua = { "extra" } },
    { TEXT(details, wckey), CHANGE_WHILE_PENDING,
      .option = { "wckey", 0, "KEY", "_WCKEY", "Record the job under this workload key.",
                  JOB_ONLY },
      .update = { "WCKey", 2 }, .show = { "WCKey" }, .squeue = { "WCKey", 'w', "WCKEY" },
      .sacct = { "WCKey", 10 }, .json = { "wckey" }, .lua = { "wckey" } },
    { TEXT(details, mail_user), CHANGE_UNTIL_ENDED, BY_OWNER,
      .option = { "mail-user", 0, "ADDRESS", NULL, "Send that mail here.", JOB_ONLY },
      .update = { "MailUser", 5 }, .lua = { "mail_user" } },
    { OTHER(details, mail_types), CHANGE_UNTIL_ENDED },
    { OTHER(details, warning), CHANGE_NEVER },
    { WORDS(details, distribution), CHANGE_NEVER },
    { FLAG(details, no_kill), CHANGE_UNTIL_ENDED },
    { WORDS(details, gpu_bind), CHANGE_NEVER },
    { TEXT(details, submit_line), CHANGE_NEVER,
      .show = { "SubmitLine" }, .sacct = { "SubmitLine", 20 },
      .json = { "submit_line", "submit_line" } },
    { 0 },
};
/* clang-format on */

const size_t job_field_count = G_N_ELEMENTS(job_fields) - 1;

const struct job_field *job_field_find(const char *path)
{
    for (const struct job_field *field = job_fields; field->path; field++)
        if (g_str_equal(field->path, path))
            return field;
    return NULL;
}

static guint entry_place(const GArray *entries, size_t size, const char *name)
{
    guint low = 0, high = entries->len;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (g_ascii_strcasecmp(G_STRUCT_MEMBER(char *, entries->data, middle *size), name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

GArray *job_fields_merge(const void *own, size_t count, size_t size, job_field_adapter *adapt)
{
    GArray *entries = g_array_sized_new(true, false, (guint)size, (guint)(count + job_field_count));
    g_array_append_vals(entries, own, (guint)count);
    g_autofree void *entry = g_malloc(size);
    for (const struct job_field *field = job_fields; field->path; field++) {
        adapt(field, entry);
        const char *name = *(const char **)entry;
        if (name)
            g_array_insert_vals(entries, entry_place(entries, size, name), entry, 1);
    }
    return entries;
}
