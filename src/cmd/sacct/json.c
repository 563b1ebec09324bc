/* sacct --json: each job, with its steps inside it. */
#include "base/hostlist.h"
#include "cli/tool.h"
#include "cmd/sacct/sacct.h"
#include "model/job.h"
#include "views/job_json.h"
#include "views/job_plain.h"
#include "views/step_row.h"

static void cpu_time_append(GString *out, const char *key, uint64_t microseconds)
{
    json_open(out, key, '{');
    json_integer_append(out, "seconds", (int64_t)(microseconds / G_USEC_PER_SEC));
    json_integer_append(out, "microseconds", (int64_t)(microseconds % G_USEC_PER_SEC));
    json_close(out, '}');
}

/* Writes three members, of which this is the first. */
static void cpu_times_write(GString *out, const struct json_member *member, const void *row)
{
    Usage usage = usage_of(row);
    cpu_time_append(out, member->key, usage.user_cpu_us + usage.system_cpu_us);
    cpu_time_append(out, "system", usage.system_cpu_us);
    cpu_time_append(out, "user", usage.user_cpu_us);
}

/* With no parts, that of the task that had the most. */
static void meters_append(GString *out, const Usage *usage, int direction, uint64_t parts)
{
    for (size_t kind = 0; kind < METER_KINDS; kind++) {
        const Meter *meter = usage_meter(usage, (Meter__Kind)kind);
        if (meter && (int)meter_resources[kind].direction == direction)
            json_tres_item_append(out, meter_resources[kind].name,
                                  parts ? meter->total / parts : meter->most);
    }
}

/* In milliseconds and bytes. The getter gives the number of equal parts to divide it into. */
static void usage_write(GString *out, const struct json_member *member, const void *any)
{
    const struct job_row *row = any;
    uint64_t parts = member->get ? (uint64_t)MAX(member->get(row).number, 1) : 1;
    Usage usage = usage_of(row);
    json_open(out, member->key, '[');
    if (member->constant == INWARD && row->step->usage) {
        json_tres_append(out, "cpu", "", (usage.user_cpu_us + usage.system_cpu_us) / 1000 / parts);
        json_tres_append(out, "mem", "",
                         MAX(usage.total_peak_memory_bytes, usage.peak_memory_bytes) / parts);
    }
    meters_append(out, &usage, member->constant, parts);
    if (member->constant == INWARD && usage.gpu_samples) {
        json_tres_append(out, "gres", "gpumem", usage.gpu_memory_bytes / parts);
        json_tres_append(out, "gres", "gpuutil", usage.gpu_percent / parts);
    }
    json_close(out, ']');
}

static void peak_write(GString *out, const struct json_member *member, const void *row)
{
    Usage usage = usage_of(row);
    json_open(out, member->key, '[');
    if (member->constant == INWARD && ((const struct job_row *)row)->step->usage)
        json_tres_append(out, "mem", "", usage.peak_memory_bytes);
    meters_append(out, &usage, member->constant, 0);
    json_close(out, ']');
}

static void hosts_write(GString *out, const struct json_member *member, const void *row)
{
    g_autoptr(GPtrArray) names = hostlist_parse(member->get(row).text, NULL);
    json_open(out, member->key, '[');
    for (guint i = 0; names && i < names->len; i++)
        json_text_append(out, NULL, names->pdata[i]);
    json_close(out, ']');
}

static struct cell canceller(const void *any)
{
    const struct job_row *row = any;
    uint32_t cancelled_by = row->step ? row->step->cancelled_by : row->job->cancelled_by;
    return cell_text(cancelled_by ? user_name(cancelled_by - 1) : NULL);
}

static JOB_GETTER(joules, cell_count((int64_t)usage_of(row).energy_joules));

static const struct json_member step_members[] = {
    JSON_OBJECT("step", { "id", json_as_text, job_cell_raw_id },
                { "name", json_as_text, job_cell_name }),
    { "exit_code", json_as_exit_code, sacct_cell_exit_code },
    { "kill_request_user", json_as_text, canceller },
    JSON_OBJECT("nodes", { "count", json_count, job_cell_node_count },
                { "range", json_as_text, job_cell_nodes }, { "list", hosts_write, job_cell_nodes }),
    { "state", json_as_words, job_cell_state },
    JSON_OBJECT("statistics", JSON_OBJECT("energy", { "consumed", json_as_limit, joules })),
    JSON_OBJECT("task", { "distribution", json_as_text, step_cell_layout }),
    JSON_OBJECT("tasks", { "count", json_count, job_cell_task_count }),
    JSON_OBJECT("time", { "elapsed", json_count, job_cell_time_used },
                { "start", json_as_amount, sacct_cell_start },
                { "end", json_as_amount, sacct_cell_end },
                { "limit", json_as_minutes, step_cell_time_limit }, { "total", cpu_times_write }),
    /* These are Slurm's words for what sacct's text calls TRESUsageIn and TRESUsageOut. */
    JSON_OBJECT("tres", { "allocated", json_as_tres, job_cell_tres_allocated },
                JSON_OBJECT("requested", { "max", peak_write },
                            { "average", usage_write, job_cell_task_count },
                            { "total", usage_write }),
                JSON_OBJECT("consumed", { "max", peak_write, .constant = OUTWARD },
                            { "average", usage_write, job_cell_task_count, .constant = OUTWARD },
                            { "total", usage_write, .constant = OUTWARD })),
    { 0 },
};

static void steps_write(GString *out, const struct json_member *member, const void *any)
{
    struct job_row row = *(const struct job_row *)any;
    json_open(out, member->key, '[');
    for (size_t i = 0; row.job->run && i < row.step_count; i++) {
        row.step = row.steps[i];
        json_object_append(out, NULL, step_members, &row);
    }
    json_close(out, ']');
}

static JOB_GETTER(state, cell_text(job_state_name(job->state)));
static JOB_GETTER(requested_cpus, cell_count(job->requested_cpus));
static JOB_GETTER(input, cell_text(row->details->input));
static JOB_GETTER(output, cell_text(row->details->output));
static JOB_GETTER(error_output, cell_text(row->details->error));
static JOB_GETTER(account, cell_text(job->terms->account));
static JOB_GETTER(comment, cell_text(row->details->comment));
static JOB_GETTER(admin_comment, cell_text(row->details->admin_comment));
static JOB_GETTER(wckey, cell_text(row->details->wckey));

/* Sorted by key. model/job_field.c names the rest. */
static const struct json_member own_members[] = {
    { "allocation_nodes", json_count, sacct_cell_allocated_nodes },
    JSON_OBJECT(
        "array", { "job_id", json_count, job_json_array_id },
        { "task_id", json_as_limit, job_json_task }, { "task", json_as_text, job_json_tasks },
        JSON_OBJECT("limits", JSON_OBJECT("max", JSON_OBJECT("running", { "tasks", json_count,
                                                                          job_json_throttle })))),
    JSON_OBJECT("association", { "account", json_as_text, account },
                { "cluster", json_as_text, job_cell_cluster },
                { "user", json_as_text, job_cell_user }),
    { "cluster", json_as_text, job_cell_cluster },
    JSON_OBJECT("comment", { "administrator", json_as_text, admin_comment },
                { "job", json_as_text, comment }),
    { "constraints", json_as_text, job_cell_constraint },
    { "derived_exit_code", json_as_exit_code, job_cell_derived_exit_code },
    { "exit_code", json_as_exit_code, sacct_cell_exit_code },
    { "failed_node", json_as_text, job_cell_failed_node },
    { "group", json_as_text, job_cell_group },
    { "hold", json_as_flag, job_json_hold },
    { "job_id", json_count, job_cell_raw_id },
    { "kill_request_user", json_as_text, canceller },
    { "name", json_as_text, job_cell_name },
    { "nodes", json_as_text, sacct_cell_nodes },
    { "partition", json_as_text, job_cell_partition },
    { "priority", json_as_limit, job_cell_priority },
    { "qos", json_as_text, job_cell_qos },
    JSON_OBJECT("required", { "CPUs", json_count, requested_cpus },
                { "memory_per_cpu", json_as_limit, job_json_memory_per_cpu },
                { "memory_per_node", json_as_limit, job_json_memory_per_node }),
    JSON_OBJECT("reservation", { "name", json_as_text, job_cell_reservation }),
    { "restart_cnt", json_count, job_cell_restarts },
    JSON_OBJECT("state", { "current", json_as_words, state },
                { "reason", json_as_text, job_cell_wait_reason }),
    { "stderr", json_as_text, error_output },
    { "stderr_expanded", json_as_text, job_json_stderr },
    { "stdin", json_as_text, input },
    { "stdin_expanded", json_as_text, job_json_stdin },
    { "stdout", json_as_text, output },
    { "stdout_expanded", json_as_text, job_json_stdout },
    { "steps", steps_write },
    JSON_OBJECT("time", { "elapsed", json_count, job_cell_time_used },
                { "eligible", json_count, job_cell_eligible_time },
                { "submission", json_count, job_cell_submit_time },
                { "start", json_count, sacct_cell_start }, { "end", json_count, sacct_cell_end },
                { "planned", json_as_limit, sacct_cell_planned },
                { "suspended", json_count, sacct_cell_suspended },
                { "limit", json_as_minutes, job_cell_time_limit }, { "total", cpu_times_write }),
    JSON_OBJECT("tres", { "allocated", json_as_tres, job_cell_tres_allocated },
                { "requested", json_as_tres, job_cell_tres_requested }),
    { "user", json_as_text, job_cell_user },
    JSON_OBJECT("wckey", { "wckey", json_as_text, wckey }),
};

const struct json_member *sacct_members(void)
{
    static GArray *members;
    members = members ?: JOB_FIELDS_MERGE(own_members, job_plain_for_history_json);
    return (const void *)members->data;
}
