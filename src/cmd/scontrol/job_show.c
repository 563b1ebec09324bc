/* scontrol show job: all that is known of a job in the queue, as KEY=value words. */
#include <stdio.h>

#include "base/bitmap.h"
#include "base/fault.h"
#include "base/hostlist.h"
#include "cli/tool.h"
#include "cmd/scontrol/scontrol.h"
#include "format/record.h"
#include "format/table.h"
#include "model/gres.h"
#include "model/job.h"
#include "model/rlimits.h"
#include "proto/message.h"
#include "views/job_json.h"
#include "views/job_listing.h"
#include "views/job_plain.h"

/* The row comes first, so that a getter can cast it back to reach the options. */
struct shown_job {
    struct job_row row;
    const struct scontrol *scontrol;
};

static bool is_detailed(const struct job_row *row)
{
    return ((const struct shown_job *)row)->scontrol->details;
}

static struct cell only_if(bool condition, struct cell cell)
{
    return condition ? cell : cell_absent();
}

static struct cell node_range(const void *any)
{
    const struct job_row *row = any;
    if (row->job->state != JOB__STATE__PENDING || !row->shape->max_nodes)
        return job_cell_node_count(row);
    return cell_printf("%u-%u", row->job->node_count, row->shape->max_nodes);
}

/* Appends ":2" for each count, or ":*" for one that was not given. */
static struct cell counts_after(GString *text, uint32_t first, uint32_t second)
{
    g_string_append_printf(text, first ? ":%u" : ":*", first);
    g_string_append_printf(text, second ? ":%u" : ":*", second);
    return cell_text(text->str);
}

static struct cell task_layout(const void *any)
{
    const Shape *shape = ((const struct job_row *)any)->shape;
    GString *text = cell_buffer();
    g_string_printf(text, "%u:0", shape->tasks_per_node);
    return counts_after(text, shape->tasks_per_socket, shape->tasks_per_core);
}

static struct cell seconds_before_suspension(const void *any)
{
    const Run *run = ((const struct job_row *)any)->job->run;
    if (!run || !run->suspend_time)
        return cell_count(0);
    return cell_count(MAX(run->suspend_time - run->start_time - run->suspended_seconds, 0));
}

static GString *alloc_format(const NodeAlloc *alloc)
{
    GString *text = g_string_new(" CPU_IDs=");
    g_autoptr(Bitmap) cpus = bitmap_unpack(alloc->cpu_ids, 8 * alloc->cpu_ids.len);
    bitmap_format(text, cpus);
    g_string_append_printf(text, " Mem=%" PRIu64 " GRES=", alloc->memory_mib);
    grants_format(text, alloc->gres, alloc->n_gres, true);
    return text;
}

static bool alloc_reads_as(const NodeAlloc *alloc, const GString *text)
{
    g_autoptr(GString) own = alloc_format(alloc);
    return g_string_equal(own, text);
}

static struct cell gres_held(const Run *run)
{
    AUTO_MESSAGE NodeAlloc *total = message_new(&node_alloc__descriptor);
    for (size_t i = 0; i < run->n_allocs; i++)
        for (size_t k = 0; k < run->allocs[i]->n_gres; k++) {
            const Grant *grant = run->allocs[i]->gres[k];
            alloc_grant_add(total, grant->name, grant->type, grant->count);
        }
    GString *text = cell_buffer();
    grants_format(text, total->gres, total->n_gres, false);
    return cell_text_or(text->str, "(null)");
}

/* One line for each run of nodes on which the job holds the same CPUs, memory and devices. */
static void allocs_append(GString *out, const void *any, const char *gap)
{
    const struct job_row *row = any;
    const Run *run = row->job->run;
    g_autoptr(GPtrArray) names = run && is_detailed(row) ? hostlist_parse(run->nodes, NULL) : NULL;
    size_t count = names ? MIN(names->len, run->n_allocs) : 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        g_autoptr(GString) alloc = alloc_format(run->allocs[first]);
        while (end < count && alloc_reads_as(run->allocs[end], alloc))
            end++;
        g_string_append_printf(out, "%s  Nodes=", gap);
        hostlist_format(out, (const char *const *)names->pdata + first, end - first);
        g_string_append(out, alloc->str);
    }
}

static JOB_GETTER(array_id, only_if(job->array, job_cell_array_id(row)));
static JOB_GETTER(array_task, only_if(job->array, job_cell_task(row)));
static JOB_GETTER(array_throttle, job->array && job->array->throttle
                                      ? cell_count(job->array->throttle)
                                      : cell_absent());
static JOB_GETTER(user, cell_printf("%s(%u)", job_user_name(job), job->uid));
static JOB_GETTER(group, cell_printf("%s(%u)", group_name(job->gid), job->gid));
static JOB_GETTER(cause, cell_free_text(job->cause, NULL));
static JOB_GETTER(exit_code, cell_exit_code(job_wait_status(job), job->state));
static JOB_GETTER(derived_exit_code, only_if(is_detailed(row), job_cell_derived_exit_code(row)));
static JOB_GETTER(suspend_time, cell_date(job->run ? job->run->suspend_time : 0, "None"));
static JOB_GETTER(preemptible_time, only_if(job_outlook(job)->preemptible_time,
                                            cell_date(job_outlook(job)->preemptible_time, NULL)));
static JOB_GETTER(preempt_time, only_if(job_outlook(job)->preemptible_time ||
                                            (job->run && job->run->preempt_time),
                                        cell_date(job->run ? job->run->preempt_time : 0, "None")));
static JOB_GETTER(submit_place,
                  cell_free_text(cell_printf("%s:0", row->details->submit_host).text, NULL));
static JOB_GETTER(required_nodes, cell_text_or(job_cell_required_nodes(row).text, "(null)"));
static JOB_GETTER(excluded_nodes, cell_text_or(job_cell_excluded_nodes(row).text, "(null)"));
static JOB_GETTER(batch_host, job_first_node(job, NULL));
static JOB_GETTER(failed_node, cell_text_or(job->run ? job->run->failed_node : NULL, NULL));
static JOB_GETTER(core_layout,
                  counts_after(g_string_append(cell_buffer(), "0:0"), row->shape->cores_per_socket,
                               row->shape->threads_per_core));
static JOB_GETTER(gres, job->run &&is_detailed(row) ? gres_held(job->run) : cell_absent());
static JOB_GETTER(memory_per_cpu, only_if(job_memory_is_per_cpu(row), job_cell_memory(row)));
static JOB_GETTER(memory_per_node, only_if(!job_memory_is_per_cpu(row), job_cell_memory(row)));
static JOB_GETTER(prefer, cell_free_text(row->shape->prefer, NULL));
static JOB_GETTER(mail_user, only_if(row->details->mail_types,
                                     cell_free_text(row->details->mail_user, user_name(job->uid))));

static JOB_GETTER(expected_nodes,
                  only_if(*job_outlook(job)->expected_nodes, job_cell_expected_nodes(row)));

static struct cell limits(const void *any)
{
    const struct job_row *row = any;
    const Run *run = row->job->run;
    if (!run || !run->limits.len || !is_detailed(row))
        return cell_absent();
    AUTO_MESSAGE AppliedLimits *applied =
        message_unpack(&applied_limits__descriptor, run->limits.data, run->limits.len, NULL);
    GString *text = cell_buffer();
    if (applied)
        limits_format(text, applied, UINT32_MAX);
    return cell_free_text(text->str, NULL);
}

static struct cell reason(const void *any)
{
    GString *text = cell_buffer();
    job_reason_append(text, ((const struct job_row *)any)->job);
    return cell_text(g_strdelimit(text->str, " ", '_'));
}

static struct cell reservation(const void *any)
{
    const struct job_row *row = any;
    return cell_text_or(job_reservation(row->job, row->shape), NULL);
}

static struct cell switches(const void *any)
{
    const Shape *shape = ((const struct job_row *)any)->shape;
    GString *text = cell_buffer();
    count_format(text, shape->switches);
    if (shape->switch_wait_seconds)
        duration_format(g_string_append_c(text, '@'), shape->switch_wait_seconds, DURATION_FULL);
    return only_if(shape->switches, cell_text(text->str));
}

#define END .ends_line = true

/*
 * A key that has only a name places a field of model/job_field.c. A field that is not placed gets
 * a line at the end.
 */
static const struct record_key layout[] = {
    { "JobId", job_cell_raw_id },
    { "ArrayJobId", array_id },
    { "ArrayTaskId", array_task },
    { "ArrayTaskThrottle", array_throttle },
    { "JobName", job_cell_name, END },
    { "UserId", user },
    { "GroupId", group },
    { "MCS_label", .fixed = "N/A", END },
    { "Priority", job_cell_priority },
    { "Nice" },
    { "Account" },
    { "QOS", job_cell_qos },
    { "WCKey", END },
    { "JobState", job_cell_state },
    { "Reason", reason },
    { "FailedNode", failed_node },
    { "Dependency", END },
    { "Cause", cause, END },
    { "Requeue", job_cell_requeue },
    { "Restarts", job_cell_restarts },
    { "BatchFlag", job_cell_batch_flag },
    { "Reboot", .fixed = "0" },
    { "ExitCode", exit_code, END },
    { "DerivedExitCode", derived_exit_code, END },
    { "RunTime", job_cell_time_used },
    { "TimeLimit", job_cell_time_limit },
    { "TimeMin", END },
    { "SubmitTime", job_cell_submit_time },
    { "EligibleTime", job_cell_eligible_time, END },
    { "AccrueTime", job_cell_accrue_time, END },
    { "StartTime", job_cell_start_time },
    { "EndTime", job_cell_end_time },
    { "Deadline", END },
    { "PreemptEligibleTime", preemptible_time },
    { "PreemptTime", preempt_time, END },
    { "SuspendTime", suspend_time },
    { "SecsPreSuspend", seconds_before_suspension },
    { "LastSchedEval", job_cell_last_considered },
    { "Scheduler", .fixed = "Main", END },
    { "Partition", job_cell_partition },
    { "AllocNode:Sid", submit_place, END },
    { "ReqNodeList", required_nodes },
    { "ExcNodeList", excluded_nodes, END },
    { "NodeList", job_cell_nodes },
    { "SchedNodeList", expected_nodes, END },
    { "BatchHost", batch_host, END },
    { "NumNodes", node_range },
    { "NumCPUs", job_cell_cpu_count },
    { "NumTasks", job_cell_task_count },
    { "CPUs/Task", job_cell_cpus_per_task },
    { "ReqB:S:C:T", core_layout, END },
    { "ReqTRES", job_cell_tres_requested, END },
    { "AllocTRES", job_cell_tres_allocated, END },
    { "Socks/Node" },
    { "NtasksPerN:B:S:C", task_layout },
    { "CoreSpec", .fixed = "*", END },
    { "JOB_GRES", gres, END },
    { "Nodes", .repeat = allocs_append },
    { "MinCPUsNode", job_cell_cpus_per_node },
    { "MinMemoryCPU", memory_per_cpu },
    { "MinMemoryNode", memory_per_node },
    { "MinTmpDiskNode", END },
    { "Features", job_cell_constraint },
    { "Prefer", prefer },
    { "DelayBoot", .fixed = "00:00:00", END },
    { "Reservation", reservation, END },
    { "OverSubscribe", job_cell_oversubscribe },
    { "Contiguous" },
    { "Licenses" },
    { "Network", .fixed = "(null)", END },
    { "Limits", limits, END },
    { "Command", END },
    { "SubmitLine", END },
    { "WorkDir", END },
    { "AdminComment", END },
    { "Comment", END },
    { "Extra", END },
    { "StdErr", job_cell_stderr, END },
    { "StdIn", job_cell_stdin, END },
    { "StdOut", job_cell_stdout, END },
    { "Switches", switches, END },
    { "CpusPerTres", job_cell_cpus_per_tres, END },
    { "MemPerTres", job_cell_memory_per_tres, END },
    { "TresBind", job_cell_tres_bind, END },
    { "TresPerJob", job_cell_tres_per_job, END },
    { "TresPerNode", job_cell_tres_per_node, END },
    { "TresPerSocket", job_cell_tres_per_socket, END },
    { "TresPerTask", job_cell_tres_per_task, END },
    { "MailUser", mail_user },
    { "MailType", job_cell_mail_types, END },
};

static struct cell plain_cell(const struct record_key *key, const void *row)
{
    const struct job_field *field = key->context;
    return job_plain_cell(field, row, field->show.none);
}

static struct record_key *key_place(GArray *keys, const char *name)
{
    for (guint i = 0; i < keys->len; i++)
        if (g_str_equal(g_array_index(keys, struct record_key, i).key, name))
            return &g_array_index(keys, struct record_key, i);
    g_array_append_vals(keys, &(struct record_key){ name, END }, 1);
    return &g_array_index(keys, struct record_key, keys->len - 1);
}

static GArray *keys_new(void)
{
    GArray *keys = g_array_new(false, false, sizeof(struct record_key));
    g_array_append_vals(keys, layout, G_N_ELEMENTS(layout));
    for (const struct job_field *field = job_fields; field->path; field++) {
        if (!field->show.key)
            continue;
        struct record_key *key = key_place(keys, field->show.key);
        key->get_keyed = plain_cell;
        key->context = field;
    }
    return keys;
}

struct show {
    const struct scontrol *scontrol;
    GString *out;
    size_t count;
    struct job_json *json;
    const GArray *keys; /* Of struct record_key. */
};

static void job_show(const struct job_row *row, Job *job, void *context)
{
    struct show *show = context;
    struct shown_job shown_job = { *row, show->scontrol };
    if (show->json)
        job_json_append(show->json, show->out, row);
    else
        record_append(show->out, (const void *)show->keys->data, show->keys->len, &shown_job,
                      show->scontrol->oneliner);
    output_flush_if_full(show->out);
    show->count++;
}

static bool jobs_show(struct show *show, JobFilter *filter, GError **error)
{
    QueueQuery queue = QUEUE_QUERY__INIT;
    queue.filter = filter;
    queue.hidden_partitions = show->scontrol->all || filter->n_jobs;
    struct job_view view = {
        .style.durations = DURATION_FULL,
        .no_text = "(null)",
        .no_date = "Unknown",
        .expand_patterns = true,
    };
    struct job_listing listing = { JOB_SHAPE | JOB_DETAILS, &view, job_show, show };
    bool received = job_queue_list(tool_client(), &queue, &listing, error);
    output_flush(show->out);
    return received;
}

bool scontrol_job_show(const struct scontrol *scontrol, char **words)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *ids = g_strjoinv(",", words);
    AUTO_MESSAGE JobFilter *filter =
        job_selection_parse(&(struct job_selection){ .jobs = ids }, &error);
    if (!filter) {
        fprintf(stderr, "scontrol_print_job error: %s\n", fault_line(FAULT__CODE__INVALID_JOB));
        tool_note("%s", error->message);
        return false;
    }
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(JobJson) json = scontrol->json ? job_json_new() : NULL;
    g_autoptr(GArray) keys = keys_new();
    struct show show = { scontrol, out, .json = json, .keys = keys };
    if (!jobs_show(&show, filter, &error)) {
        tool_fault("slurm_load_jobs error: ", error);
        return false;
    }
    if (show.count == 0 && !scontrol->quiet && filter->n_jobs)
        printf("Job %s not found\n", ids);
    else if (show.count == 0 && !scontrol->quiet)
        puts("No jobs in the system");
    return show.count > 0 || filter->n_jobs == 0;
}
