/* The fields of sacct's --format. */
#include "cmd/sacct/sacct.h"
#include "model/job.h"
#include "views/job_plain.h"
#include "views/step_row.h"

static struct cell state(const void *any)
{
    const struct job_row *row = any;
    Job__State shown = row->step ? step_state(row) : row->job->state;
    uint32_t cancelled_by = row->step ? row->step->cancelled_by : row->job->cancelled_by;
    if (shown == JOB__STATE__CANCELLED && cancelled_by)
        return cell_printf("CANCELLED by %u", cancelled_by - 1);
    return cell_text(job_state_name(shown));
}

/* The signal that stopped a job on the cluster's orders shows on its steps alone. */
struct cell sacct_cell_exit_code(const void *any)
{
    const struct job_row *row = any;
    if (row->step)
        return cell_exit_code(row->step->wait_status, row->step->state);
    Job__State job_state = row->job->state;
    bool stopped = job_state == JOB__STATE__CANCELLED || job_state == JOB__STATE__TIMEOUT ||
                   job_state == JOB__STATE__REQUEUED;
    return cell_exit_code(stopped ? 0 : row->job->wait_status, job_state);
}

static struct cell reservation_id(const void *any)
{
    const Run *run = ((const struct job_row *)any)->job->run;
    return cell_count_or(run && run->entitlements ? run->entitlements->reservation_id : 0, "");
}

static int64_t used_seconds(const struct job_row *row)
{
    return job_cell_time_used(row).number;
}

static int64_t cpu_seconds(const struct job_row *row)
{
    return used_seconds(row) * job_cell_cpu_count(row).number;
}

/* How long it waited while it could have run. */
static int64_t planned_seconds(const struct job_row *row)
{
    const Job *job = row->job;
    int64_t until = job->run ? job->run->start_time : job->end_time ?: row->view->now;
    return job->eligible_time ? MAX(until - job->eligible_time, 0) : 0;
}

struct cell sacct_cell_suspended(const void *any)
{
    const struct job_row *row = any;
    const Run *run = row->job->run;
    if (!run)
        return cell_duration(0);
    int64_t lasting =
        row->job->state == JOB__STATE__SUSPENDED ? row->view->now - run->suspend_time : 0;
    return cell_duration(run->suspended_seconds + (uint64_t)MAX(lasting, 0));
}

static struct cell time_limit_raw(const void *any)
{
    struct cell limit = job_cell_time_limit(any);
    return limit.text ? limit : cell_count(limit.number / 60);
}

static struct cell energy_raw(const void *any)
{
    const struct job_row *row = any;
    const Run *run = row->job->run;
    return cell_count((int64_t)(row->step ? usage_of(row).energy_joules
                                : run     ? run->energy_joules
                                          : 0));
}

static struct cell energy(const void *row)
{
    struct cell joules = energy_raw(row);
    double scaled = (double)joules.number;
    const char *unit = " KMGTPE";
    for (; scaled >= 1000; unit++)
        scaled /= 1000;
    return *unit == ' ' ? joules : cell_printf("%.2f%c", scaled, *unit);
}

static JOB_GETTER(allocated_cpus, job->run ? job_cell_cpu_count(row) : cell_count(0));
JOB_GETTER(sacct_cell_allocated_nodes, job->run ? job_cell_node_count(row) : cell_count(0));
static JOB_GETTER(requested_cpus,
                  row->step ? job_cell_cpu_count(row) : cell_count(job->requested_cpus));
static JOB_GETTER(requested_nodes,
                  row->step ? job_cell_node_count(row) : cell_count(job->requested_nodes));
static JOB_GETTER(requested_memory, cell_memory(job->requested_memory_mib));
JOB_GETTER(sacct_cell_nodes, job->run ? job_cell_nodes(row) : cell_text("None assigned"));
JOB_GETTER(sacct_cell_start, cell_date(row->step  ? row->step->start_time
                                       : job->run ? job->run->start_time
                                                  : 0,
                                       job_state_is_final(job->state) ? "None" : "Unknown"));
JOB_GETTER(sacct_cell_end, cell_date(row->step ? row->step->end_time : job->end_time, "Unknown"));
static JOB_GETTER(elapsed_raw, cell_count(used_seconds(row)));
static JOB_GETTER(core_time, cell_duration((uint64_t)cpu_seconds(row)));
static JOB_GETTER(core_time_raw, cell_count(cpu_seconds(row)));
JOB_GETTER(sacct_cell_planned, cell_duration((uint64_t)planned_seconds(row)));
static JOB_GETTER(planned_cpu, cell_duration((uint64_t)planned_seconds(row) * job->requested_cpus));
static JOB_GETTER(planned_cpu_raw, cell_count(planned_seconds(row) * job->requested_cpus));
static JOB_GETTER(frequency, cell_text(row->step && row->step->id == STEP_BATCH ? "0" : "Unknown"));
static JOB_GETTER(record_index, cell_count((int64_t)job->id));

#define FIELD(field_name, field_width, getter, mask)                                               \
    {                                                                                              \
        .name = (field_name), .width = (field_width), .get = (getter), .needs = (mask)             \
    }
#define FIXED(field_name, field_width, text, mask)                                                 \
    {                                                                                              \
        .name = (field_name), .width = (field_width), .fixed = (text), .needs = (mask)             \
    }
#define METER(field_name, field_width, getter, kind)                                               \
    {                                                                                              \
        .name = (field_name), .width = (field_width), .get_keyed = (getter), .needs = JOB_USAGE,   \
        .key = &(const Meter__Kind)                                                                \
        {                                                                                          \
            METER__KIND__##kind                                                                    \
        }                                                                                          \
    }
/* Drover neither measures nor has these, and Slurm leaves them blank when it does not. */
#define BLANK(field_name, field_width) FIXED(field_name, field_width, "", 0)

enum { SHAPE = JOB_WHOLE | JOB_SHAPE, DETAILS = JOB_WHOLE | JOB_DETAILS };

/* Sorted by name. model/job_field.c names the rest. */
static const struct field own_fields[] = {
    FIELD("AllocCPUS", 10, allocated_cpus, 0),
    FIELD("AllocNodes", 10, sacct_cell_allocated_nodes, 0),
    FIELD("AllocTRES", 10, job_cell_tres_allocated, 0),
    FIXED("AssocID", 7, "0", 0),
    FIELD("AveCPU", 10, usage_cell_mean_cpu, JOB_USAGE),
    FIXED("AveCPUFreq", 10, "0", JOB_STEP),
    METER("AveDiskRead", 14, meter_cell_mean, READ_BYTES),
    METER("AveDiskWrite", 14, meter_cell_mean, WRITTEN_BYTES),
    METER("AvePages", 10, meter_cell_mean, MAJOR_FAULTS),
    FIELD("AveRSS", 10, usage_cell_mean_memory, JOB_USAGE),
    METER("AveVMSize", 10, meter_cell_mean, VIRTUAL_BYTES),
    BLANK("BlockID", 16),
    FIELD("Cluster", 10, job_cell_cluster, 0),
    FIELD("Constraints", 19, job_cell_constraint, SHAPE),
    FIELD("ConsumedEnergy", 14, energy, 0),
    FIELD("ConsumedEnergyRaw", 17, energy_raw, 0),
    BLANK("Container", 19),
    FIELD("CPUTime", 10, core_time, 0),
    FIELD("CPUTimeRAW", 10, core_time_raw, 0),
    FIELD("DBIndex", -10, record_index, 0),
    FIELD("DerivedExitCode", 15, job_cell_derived_exit_code, JOB_WHOLE),
    FIELD("Elapsed", 10, job_cell_time_used, 0),
    FIELD("ElapsedRaw", 10, elapsed_raw, 0),
    FIELD("Eligible", 19, job_cell_eligible_time, 0),
    FIELD("End", 19, sacct_cell_end, 0),
    FIELD("ExitCode", 8, sacct_cell_exit_code, 0),
    FIELD("FailedNode", 10, job_cell_failed_node, JOB_WHOLE),
    BLANK("Flags", 19),
    FIELD("GID", 6, job_cell_gid, JOB_WHOLE),
    FIELD("Group", 9, job_cell_group, JOB_WHOLE),
    FIELD("JobID", -12, job_cell_id, 0),
    FIELD("JobIDRaw", -12, job_cell_raw_id, 0),
    FIELD("JobName", 10, job_cell_name, 0),
    FIELD("Layout", 9, step_cell_layout, JOB_STEP),
    METER("MaxDiskRead", 12, meter_cell_most, READ_BYTES),
    METER("MaxDiskReadNode", 15, meter_cell_node, READ_BYTES),
    METER("MaxDiskReadTask", 15, meter_cell_task, READ_BYTES),
    METER("MaxDiskWrite", 12, meter_cell_most, WRITTEN_BYTES),
    METER("MaxDiskWriteNode", 16, meter_cell_node, WRITTEN_BYTES),
    METER("MaxDiskWriteTask", 16, meter_cell_task, WRITTEN_BYTES),
    METER("MaxPages", 8, meter_cell_most, MAJOR_FAULTS),
    METER("MaxPagesNode", 12, meter_cell_node, MAJOR_FAULTS),
    METER("MaxPagesTask", 14, meter_cell_task, MAJOR_FAULTS),
    FIELD("MaxRSS", 10, usage_cell_peak_memory, JOB_USAGE),
    FIELD("MaxRSSNode", 10, usage_cell_peak_node, JOB_USAGE),
    FIELD("MaxRSSTask", 10, usage_cell_peak_task, JOB_USAGE),
    METER("MaxVMSize", 10, meter_cell_most, VIRTUAL_BYTES),
    METER("MaxVMSizeNode", 14, meter_cell_node, VIRTUAL_BYTES),
    METER("MaxVMSizeTask", 14, meter_cell_task, VIRTUAL_BYTES),
    BLANK("McsLabel", 12),
    FIELD("MinCPU", 10, usage_cell_least_cpu, JOB_USAGE),
    FIELD("MinCPUNode", 10, usage_cell_least_node, JOB_USAGE),
    FIELD("MinCPUTask", 10, usage_cell_least_task, JOB_USAGE),
    FIELD("NCPUS", 10, allocated_cpus, 0),
    FIELD("NNodes", 8, job_cell_node_count, 0),
    FIELD("NodeList", 15, sacct_cell_nodes, 0),
    FIELD("NTasks", 8, job_cell_task_count, JOB_STEP),
    FIELD("Partition", 10, job_cell_partition, JOB_WHOLE),
    { "Planned", .width = 10, .get = sacct_cell_planned, .needs = JOB_WHOLE, .alias = "Reserved" },
    { "PlannedCPU", .width = 10, .get = planned_cpu, .needs = JOB_WHOLE, .alias = "ResvCPU" },
    { "PlannedCPURAW", .width = 13, .get = planned_cpu_raw, .needs = JOB_WHOLE,
      .alias = "ResvCPURAW" },
    FIELD("Priority", 10, job_cell_priority, JOB_WHOLE),
    FIELD("QOS", 10, job_cell_qos, JOB_WHOLE),
    BLANK("QOSRAW", 6),
    BLANK("QOSREQ", 10),
    FIELD("Reason", 22, job_cell_wait_reason, JOB_WHOLE),
    FIELD("ReqCPUFreq", 10, frequency, 0),
    FIELD("ReqCPUFreqGov", 13, frequency, 0),
    FIELD("ReqCPUFreqMax", 13, frequency, 0),
    FIELD("ReqCPUFreqMin", 13, frequency, 0),
    FIELD("ReqCPUS", 8, requested_cpus, 0),
    FIELD("ReqMem", 10, requested_memory, JOB_WHOLE),
    FIELD("ReqNodes", 8, requested_nodes, 0),
    FIELD("ReqTRES", 10, job_cell_tres_requested, JOB_WHOLE),
    FIELD("Reservation", 20, job_cell_reservation, SHAPE),
    FIELD("ReservationId", 8, reservation_id, JOB_WHOLE),
    FIELD("Restarts", 8, job_cell_restarts, JOB_WHOLE),
    BLANK("SegmentSize", 11),
    FIELD("Start", 19, sacct_cell_start, 0),
    FIELD("State", 10, state, 0),
    FIELD("StdErr", 20, job_cell_stderr, DETAILS),
    FIELD("StdIn", 20, job_cell_stdin, DETAILS),
    FIELD("StdOut", 20, job_cell_stdout, DETAILS),
    FIELD("Submit", 19, job_cell_submit_time, 0),
    FIELD("Suspended", 10, sacct_cell_suspended, 0),
    BLANK("SystemComment", 15),
    FIELD("SystemCPU", 10, usage_cell_system_cpu, JOB_STEP_SUM),
    FIELD("Timelimit", 10, job_cell_time_limit, JOB_WHOLE),
    FIELD("TimelimitRaw", 10, time_limit_raw, JOB_WHOLE),
    FIELD("TotalCPU", 10, usage_cell_total_cpu, JOB_STEP_SUM),
    FIELD("TRESUsageInAve", 14, usage_cell_tres_mean, JOB_USAGE),
    FIELD("TRESUsageInMax", 14, usage_cell_tres_peak, JOB_USAGE),
    FIELD("TRESUsageInMaxNode", 18, usage_cell_tres_peak_node, JOB_USAGE),
    FIELD("TRESUsageInMaxTask", 18, usage_cell_tres_peak_task, JOB_USAGE),
    FIELD("TRESUsageInMin", 14, usage_cell_tres_least, JOB_USAGE),
    FIELD("TRESUsageInMinNode", 18, usage_cell_tres_least_node, JOB_USAGE),
    FIELD("TRESUsageInMinTask", 18, usage_cell_tres_least_task, JOB_USAGE),
    FIELD("TRESUsageInTot", 14, usage_cell_tres_total, JOB_USAGE),
    FIELD("TRESUsageOutAve", 15, usage_cell_out_mean, JOB_USAGE),
    FIELD("TRESUsageOutMax", 15, usage_cell_out_peak, JOB_USAGE),
    FIELD("TRESUsageOutMaxNode", 19, usage_cell_out_peak_node, JOB_USAGE),
    FIELD("TRESUsageOutMaxTask", 19, usage_cell_out_peak_task, JOB_USAGE),
    BLANK("TRESUsageOutMin", 15),
    BLANK("TRESUsageOutMinNode", 19),
    BLANK("TRESUsageOutMinTask", 19),
    FIELD("TRESUsageOutTot", 15, usage_cell_out_total, JOB_USAGE),
    FIELD("UID", 6, job_cell_uid, JOB_WHOLE),
    FIELD("User", 9, job_cell_user, JOB_WHOLE),
    FIELD("UserCPU", 10, usage_cell_user_cpu, JOB_STEP_SUM),
    FIXED("WCKeyID", 10, "0", JOB_WHOLE),
};

const struct field_set *sacct_fields(void)
{
    static GArray *fields;
    static struct field_set set;
    fields = fields ?: JOB_FIELDS_MERGE(own_fields, job_plain_for_sacct);
    set = (struct field_set){ "sacct fields", (const void *)fields->data, fields->len };
    return &set;
}
