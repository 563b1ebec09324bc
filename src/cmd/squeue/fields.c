/* The fields of squeue's --format and --Format, for jobs and for steps. */
#include "base/hostlist.h"
#include "base/text.h"
#include "cmd/squeue/squeue.h"
#include "model/job.h"
#include "views/job_plain.h"
#include "views/step_row.h"

static bool alloc_is_held(const Job *job, size_t index)
{
    return index < job->run->n_allocs && !job->run->allocs[index]->released;
}

/* A job that is completing shows only the nodes that it has not yet left. */
struct cell squeue_cell_nodes(const void *any)
{
    const Job *job = ((const struct job_row *)any)->job;
    g_autoptr(GPtrArray) names =
        job->completing && job->run ? hostlist_parse(job->run->nodes, NULL) : NULL;
    if (!names)
        return job_cell_nodes(any);
    g_autoptr(GPtrArray) held = g_ptr_array_new();
    for (guint i = 0; i < names->len; i++)
        if (alloc_is_held(job, i))
            g_ptr_array_add(held, names->pdata[i]);
    GString *text = cell_buffer();
    hostlist_format(text, (const char *const *)held->pdata, held->len);
    return cell_hosts(text->str);
}

static struct cell count_held(const Job *job, bool of_cpus)
{
    if (!job->completing || !job->run)
        return cell_count(of_cpus ? job->cpu_count : job->node_count);
    int64_t count = 0;
    for (size_t i = 0; i < job->run->n_allocs; i++)
        if (alloc_is_held(job, i))
            count += of_cpus ? job->run->allocs[i]->cpus : 1;
    return cell_count(count);
}

static struct cell licenses_held(const void *any)
{
    const Run *run = ((const struct job_row *)any)->job->run;
    return cell_text_or(run && run->entitlements ? run->entitlements->licenses : NULL, "(null)");
}

static struct cell full_reason(const void *any)
{
    GString *text = cell_buffer();
    job_reason_append(text, ((const struct job_row *)any)->job);
    return cell_text(text->str);
}

static struct cell reason_or_nodes(const void *any)
{
    switch (job_state_shown(((const struct job_row *)any)->job)) {
    case JOB__STATE__PENDING:
    case JOB__STATE__FAILED:
    case JOB__STATE__TIMEOUT:
    case JOB__STATE__DEADLINE:
    case JOB__STATE__OUT_OF_MEMORY: {
        GString *text = cell_buffer();
        g_string_append_c(text, '(');
        job_reason_append(text, ((const struct job_row *)any)->job);
        g_string_append_c(text, ')');
        return cell_text(text->str);
    }
    default:
        return squeue_cell_nodes(any);
    }
}

static struct cell time_left(const void *any)
{
    struct cell limit = job_cell_time_limit(any);
    if (!limit.text)
        limit.number = MAX(limit.number - job_cell_time_used(any).number, 0);
    return limit;
}

static struct cell end_time(const void *any)
{
    struct cell end = job_cell_end_time(any);
    if (end.text && ((const struct job_row *)any)->job->run)
        end.text = "NONE";
    return end;
}

static struct cell pending_time(const void *any)
{
    const struct job_row *row = any;
    const Job *job = row->job;
    int64_t until = job->run ? job->run->start_time : job->end_time ?: row->view->now;
    return cell_count(MAX(until - job->submit_time, 0));
}

static struct cell layout(const void *any)
{
    const Shape *shape = ((const struct job_row *)any)->shape;
    const uint32_t counts[] = { shape->sockets_per_node, shape->cores_per_socket,
                                shape->threads_per_core };
    GString *text = cell_buffer();
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        g_string_append_printf(g_string_append(text, i ? ":" : ""), counts[i] ? "%u" : "*",
                               counts[i]);
    return cell_text(text->str);
}

static JOB_GETTER(preempt_time, cell_date(job->run ? job->run->preempt_time : 0, "N/A"));
static JOB_GETTER(job_id, cell_count((int64_t)job->id));
static JOB_GETTER(state_code, cell_text(job_state_code(job_state_shown(job))));
static JOB_GETTER(node_count, count_held(job, false));
static JOB_GETTER(cpu_count, count_held(job, true));
static JOB_GETTER(batch_host, job_first_node(job, "n/a"));
static JOB_GETTER(priority_fraction, cell_printf("%.14f", (double)job->priority / UINT32_MAX));
static JOB_GETTER(wait_status, cell_count(job_wait_status(job)));
static JOB_GETTER(derived_wait_status, cell_count(job->run ? job->run->derived_wait_status : 0));
static JOB_GETTER(tres, job->run ? job_cell_tres_allocated(row) : job_cell_tres_requested(row));
static JOB_GETTER(max_nodes, cell_count(job->run ? job->node_count : row->shape->max_nodes ?: job->node_count));

/* Sorted by name. model/job_field.c names the rest. */
static const struct field own_fields[] = {
    { "AccrueTime", 0, "ACCRUE_TIME", job_cell_accrue_time },
    { "AllocSID", 0, "ALLOC_SID", .fixed = "0" },
    { "ArrayJobID", 'F', "ARRAY_JOB_ID", job_cell_array_id },
    { "ArrayTaskID", 'K', "ARRAY_TASK_ID", job_cell_task },
    { "AssocID", 0, "ASSOC_ID", .fixed = "0" },
    { "BatchFlag", 0, "BATCH_FLAG", job_cell_batch_flag },
    { "BatchHost", 'B', "EXEC_HOST", batch_host },
    { "BoardsPerNode", 0, "BOARDS_PER_NODE", .fixed = "0" },
    { "BurstBuffer", 0, "BURST_BUFFER", .fixed = "(null)" },
    { "BurstBufferState", 0, "BURST_BUFFER_STATE", .fixed = "(null)" },
    { "Cluster", 0, "CLUSTER", job_cell_cluster },
    { "ClusterFeature", 0, "CLUSTER_FEATURES", .fixed = "(null)" },
    { "Container", 0, "CONTAINER", .fixed = "(null)" },
    { "ContainerID", 0, "CONTAINER_ID", .fixed = "(null)" },
    { "CoreSpec", 'X', "CORE_SPEC", .fixed = "N/A" },
    { "cpus-per-task", 0, "CPUS_PER_TASK", job_cell_cpus_per_task, .needs = JOB_SHAPE },
    { "cpus-per-tres", 0, "CPUS_PER_TRES", job_cell_cpus_per_tres, .needs = JOB_SHAPE },
    { "CronJob", 0, "CRON_JOB", .fixed = "No" },
    { "DelayBoot", 0, "DELAY_BOOT", .fixed = "0:00" },
    { "DerivedEC", 0, "DERIVED_EC", derived_wait_status },
    { "EligibleTime", 0, "ELIGIBLE_TIME", job_cell_eligible_time },
    { "EndTime", 'e', "END_TIME", end_time },
    { "ExcNodes", 'x', "EXC_NODES", job_cell_excluded_nodes, .needs = JOB_SHAPE },
    { "exit_code", 0, "EXIT_CODE", wait_status },
    { "Feature", 'f', "FEATURES", job_cell_constraint, .needs = JOB_SHAPE },
    { "GroupID", 'G', "GROUP", job_cell_gid },
    { "GroupName", 'g', "GROUP", job_cell_group },
    { "HetJobID", 0, "HET_JOB_ID", .fixed = "N/A" },
    { "HetJobIDSet", 0, "HET_JOB_ID_SET", .fixed = "N/A" },
    { "HetJobOffset", 0, "HET_JOB_OFFSET", .fixed = "N/A" },
    { "JobArrayID", 'i', "JOBID", job_cell_id, .order = job_cell_id_order },
    { "JobID", 'A', "JOBID", job_id },
    { "LastSchedEval", 0, "LAST_SCHED_EVAL", job_cell_last_considered },
    { "LicensesAlloc", 0, "LICENSES_ALLOC", licenses_held },
    { "MaxCPUs", 0, "MAX_CPUS", job_cell_cpu_count },
    { "MaxNodes", 0, "MAX_NODES", max_nodes, .needs = JOB_SHAPE },
    { "MCSLabel", 0, "MCSLABEL", .fixed = "(null)" },
    { "mem-per-tres", 0, "MEM_PER_TRES", job_cell_memory_per_tres, .needs = JOB_SHAPE },
    { "MinCpus", 'c', "MIN_CPUS", job_cell_cpus_per_node, .needs = JOB_SHAPE },
    { "MinMemory", 'm', "MIN_MEMORY", job_cell_memory, .needs = JOB_SHAPE },
    { "Name", 'j', "NAME", job_cell_name },
    { "Network", 0, "NETWORK", .fixed = "(null)" },
    { "NodeList", 'N', "NODELIST", squeue_cell_nodes },
    { "NTPerBoard", 0, "NTASKS_PER_BOARD", .fixed = "0" },
    { "NumCPUs", 'C', "CPUS", cpu_count },
    { "NumNodes", 'D', "NODES", node_count },
    { "NumTasks", 0, "TASKS", job_cell_task_count, .needs = JOB_SHAPE },
    { "Origin", 0, "ORIGIN", .fixed = "NA" },
    { "OriginRaw", 0, "ORIGIN_RAW", .fixed = "NA" },
    { "OverSubscribe", 'h', "OVER_SUBSCRIBE", job_cell_oversubscribe, .needs = JOB_SHAPE },
    { "Partition", 'P', "PARTITION", job_cell_partition },
    { "PendingTime", 0, "PENDING_TIME", pending_time },
    { "PreemptTime", 0, "PREEMPT_TIME", preempt_time },
    { "Priority", 'p', "PRIORITY", priority_fraction, .order = job_cell_priority },
    { "PriorityLong", 'Q', "PRIORITY", job_cell_priority },
    { "Profile", 0, "PROFILE", .fixed = "NotSet" },
    { "QOS", 'q', "QOS", job_cell_qos },
    { "Reason", 'r', "REASON", full_reason },
    { "ReasonList", 'R', "NODELIST(REASON)", reason_or_nodes },
    { "Reboot", 0, "REBOOT", .fixed = "0" },
    { "ReqNodes", 'n', "REQ_NODES", job_cell_required_nodes, .needs = JOB_SHAPE },
    { "Requeue", 0, "REQUEUE", job_cell_requeue },
    { "Reservation", 'v', "RESERVATION", job_cell_reservation, .needs = JOB_SHAPE },
    { "ResizeTime", 0, "RESIZE_TIME", .fixed = "N/A" },
    { "RestartCnt", 0, "RESTART_COUNT", job_cell_restarts },
    { "SchedNodes", 'Y', "SCHEDNODES", job_cell_expected_nodes },
    { "SCT", 'z', "S:C:T", layout, .needs = JOB_SHAPE },
    { "SelectJobInfo", 's', "", .fixed = "" },
    { "SiblingsActive", 0, "ACTIVE_SIBLINGS", .fixed = "NA" },
    { "SiblingsActiveRaw", 0, "ACTIVE_SIBLINGS_RAW", .fixed = "NA" },
    { "SiblingsViable", 0, "VIABLE_SIBLINGS", .fixed = "NA" },
    { "SiblingsViableRaw", 0, "VIABLE_SIBLINGS_RAW", .fixed = "NA" },
    { "SPerBoard", 0, "SOCKETS_PER_BOARD", .fixed = "0" },
    { "StartTime", 'S', "START_TIME", job_cell_start_time },
    { "State", 'T', "STATE", job_cell_state },
    { "StateCompact", 't', "ST", state_code },
    { "STDERR", 0, "STDERR", job_cell_stderr, .needs = JOB_DETAILS },
    { "STDIN", 0, "STDIN", job_cell_stdin, .needs = JOB_DETAILS },
    { "STDOUT", 0, "STDOUT", job_cell_stdout, .needs = JOB_DETAILS },
    { "SubmitTime", 'V', "SUBMIT_TIME", job_cell_submit_time },
    { "system_comment", 0, "SYSTEM_COMMENT", .fixed = "(null)" },
    { "TimeLeft", 'L', "TIME_LEFT", time_left },
    { "TimeLimit", 'l', "TIME_LIMIT", job_cell_time_limit },
    { "TimeUsed", 'M', "TIME", job_cell_time_used },
    { "tres-alloc", 0, "TRES_ALLOC", tres, .alias = "tres" },
    { "tres-bind", 0, "TRES_BIND", job_cell_tres_bind, .needs = JOB_DETAILS },
    { "tres-freq", 0, "TRES_FREQ", .fixed = "N/A" },
    { "tres-per-job", 0, "TRES_PER_JOB", job_cell_tres_per_job, .needs = JOB_SHAPE },
    { "tres-per-node", 'b', "TRES_PER_NODE", job_cell_tres_per_node, .needs = JOB_SHAPE,
      .alias = "gres" },
    { "tres-per-socket", 0, "TRES_PER_SOCKET", job_cell_tres_per_socket, .needs = JOB_SHAPE },
    { "tres-per-task", 0, "TRES_PER_TASK", job_cell_tres_per_task, .needs = JOB_SHAPE },
    { "UserID", 'U', "UID", job_cell_uid },
    { "UserName", 'u', "USER", job_cell_user },
};

static const struct field step_fields[] = {
    { "ArrayJobID", 0, "ARRAY_JOB_ID", job_cell_array_id },
    { "ArrayTaskID", 0, "ARRAY_TASK_ID", job_cell_task },
    { "Cluster", 0, "CLUSTER", job_cell_cluster },
    { "Container", 0, "CONTAINER", .fixed = "(null)" },
    { "CPUFreq", 0, "CPU_FREQ", .fixed = "N/A" },
    { "cpus-per-tres", 0, "CPUS_PER_TRES", .fixed = "(null)" },
    { "JobID", 0, "JOB_ID", job_id },
    { "mem-per-tres", 0, "MEM_PER_TRES", .fixed = "(null)" },
    { "Network", 0, "NETWORK", .fixed = "(null)" },
    { "Nodes", 'N', "NODELIST", job_cell_nodes },
    { "NumCPUs", 0, "NUM_CPUS", job_cell_cpu_count },
    { "NumTasks", 'A', "TASKS", job_cell_task_count },
    { "Partition", 'P', "PARTITION", job_cell_partition },
    { "ResvPort", 0, "RESERVED_PORTS", .fixed = "(null)", .alias = "ResvPorts" },
    { "StartTime", 'S', "START_TIME", job_cell_start_time },
    { "StepID", 'i', "STEPID", job_cell_id, .order = step_cell_id_order },
    { "StepName", 'j', "NAME", job_cell_name, .alias = "Name" },
    { "StepState", 0, "STATE", job_cell_state },
    { "TimeLimit", 'l', "TIME_LIMIT", step_cell_time_limit },
    { "TimeUsed", 'M', "TIME", job_cell_time_used },
    { "tres-bind", 0, "TRES_BIND", .fixed = "(null)" },
    { "tres-freq", 0, "TRES_FREQ", .fixed = "(null)" },
    { "tres-per-job", 'b', "TRES_PER_JOB", .fixed = "(null)" },
    { "tres-per-node", 0, "TRES_PER_NODE", .fixed = "(null)" },
    { "tres-per-socket", 0, "TRES_PER_SOCKET", .fixed = "(null)" },
    { "tres-per-step", 0, "TRES_PER_STEP", .fixed = "(null)" },
    { "tres-per-task", 0, "TRES_PER_TASK", .fixed = "(null)" },
    { "UserID", 'U', "UID", job_cell_uid },
    { "UserName", 'u', "USER", job_cell_user },
};

const struct field_set *squeue_job_fields(void)
{
    static GArray *fields;
    static struct field_set set;
    fields = fields ?: JOB_FIELDS_MERGE(own_fields, job_plain_for_squeue);
    set = (struct field_set){ "squeue fields", (const void *)fields->data, fields->len };
    return &set;
}

const struct field_set squeue_step_fields = { "squeue --steps fields", step_fields,
                                              G_N_ELEMENTS(step_fields) };
