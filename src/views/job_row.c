#include "views/job_row.h"

#include <stdlib.h>
#include <sys/wait.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "cli/tool.h"
#include "model/entity.h"
#include "model/file_pattern.h"
#include "model/gres.h"
#include "model/job.h"
#include "model/tasks/set.h"
#include "proto/message.h"
#include "views/step_row.h"

struct cell cell_count_or(uint32_t count, const char *none)
{
    return count ? cell_count(count) : cell_ranked(0, none);
}

struct cell cell_exit_code(uint32_t wait_status, Job__State state)
{
    if (state == JOB__STATE__OUT_OF_MEMORY)
        return (struct cell){ CELL_TEXT, .number = 125, .text = "0:125" };
    bool signalled = WIFSIGNALED(wait_status);
    GString *text = cell_buffer();
    count_format(text, signalled ? 0 : WEXITSTATUS(wait_status));
    count_format(g_string_append_c(text, ':'), signalled ? WTERMSIG(wait_status) : 0);
    return (struct cell){ CELL_TEXT, .number = wait_status, .text = text->str };
}

uint32_t job_wait_status(const Job *job)
{
    bool stopped = job->state == JOB__STATE__CANCELLED || job->state == JOB__STATE__TIMEOUT;
    return stopped && job->run && job->run->batch ? job->run->batch->wait_status : job->wait_status;
}

static struct cell cell_text_take(char *text)
{
    g_autofree char *taken = text;
    return cell_text(g_string_append(cell_buffer(), taken)->str);
}

/* A list of tasks longer than SLURM_BITSTR_LEN allows ends in "...". Caller frees. */
static char *tasks_truncate(const char *tasks)
{
    uint64_t limit = 64;
    count_parse(getenv("SLURM_BITSTR_LEN") ?: "", 0, INT32_MAX, &limit, NULL);
    size_t length = task_text_readable_length(tasks);
    if (limit < sizeof("...") || length < limit)
        return g_strndup(tasks, length);
    return g_strdup_printf("%.*s...", (int)(limit - sizeof("...")), tasks);
}

static struct cell step_id_append(GString *id, const Step *step)
{
    if (step)
        step_id_format(g_string_append_c(id, '.'), step->id);
    return cell_text(id->str);
}

struct cell job_cell_id(const void *any)
{
    const struct job_row *row = any;
    GString *id = cell_buffer();
    if (row->job->array && *row->job->array->tasks) {
        Job truncated = *row->job;
        ArrayPart array = *truncated.array;
        g_autofree char *tasks = array.tasks = tasks_truncate(array.tasks);
        truncated.array = &array;
        job_id_format(id, &truncated);
    } else {
        job_id_format(id, row->job);
    }
    return step_id_append(id, row->step);
}

/* The tasks of an array that have not started come after those that have. */
struct cell job_cell_id_order(const void *any)
{
    const Job *job = ((const struct job_row *)any)->job;
    struct cell cell = cell_count((int64_t)job_submission_id(job));
    if (job->array)
        cell.minor = *job->array->tasks ? UINT32_MAX : job->array->task;
    return cell;
}

struct cell job_cell_raw_id(const void *any)
{
    const struct job_row *row = any;
    if (!row->step)
        return cell_count((int64_t)row->job->id);
    GString *id = cell_buffer();
    count_format(id, row->job->id);
    return step_id_append(id, row->step);
}

struct cell job_cell_task(const void *any)
{
    const ArrayPart *array = ((const struct job_row *)any)->job->array;
    if (!array)
        return cell_ranked(INT64_MAX, "N/A");
    if (!*array->tasks)
        return cell_count(array->task);
    g_autofree char *tasks = tasks_truncate(array->tasks);
    struct cell cell = cell_printf(array->throttle ? "%s%%%u" : "%s", tasks, array->throttle);
    return cell_ranked(UINT32_MAX, cell.text);
}

JOB_GETTER(job_cell_array_id, cell_count((int64_t)job_submission_id(job)));
JOB_GETTER(job_cell_name, cell_free_text(row->step ? row->step->name : job->terms->name, ""));
JOB_GETTER(job_cell_uid, cell_count(job->uid));
JOB_GETTER(job_cell_user, cell_text(job_user_name(job)));
JOB_GETTER(job_cell_gid, cell_count(job->gid));
JOB_GETTER(job_cell_group, cell_text(group_name(job->gid)));
/* The reasons that Slurm has under another name, with the words that it shows in a queue. */
static const struct wording {
    Job__Reason reason;
    Job__Reason named;
    const char *text;
} wordings[] = {
    { JOB__REASON__ReservedForMaintenance, JOB__REASON__ReqNodeNotAvail,
      "ReqNodeNotAvail, Reserved for maintenance" },
    { JOB__REASON__ReservedForOthers, JOB__REASON__ReqNodeNotAvail,
      "ReqNodeNotAvail, May be reserved for other job" },
    { JOB__REASON__TooFewNodesUp, JOB__REASON__Resources,
      "Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority "
      "partitions" },
    { JOB__REASON__job_requeued_in_held_state, JOB__REASON__job_requeued_in_held_state,
      "job requeued in held state" },
};

static struct wording wording_of(Job__Reason reason)
{
    for (size_t i = 0; i < G_N_ELEMENTS(wordings); i++)
        if (wordings[i].reason == reason)
            return wordings[i];
    return (struct wording){ reason, reason };
}

static const char *reason_name(const Job *job)
{
    return message_enum_name(&job__reason__descriptor, wording_of(job->reason).named);
}

void job_reason_append(GString *out, const Job *job)
{
    const char *text = wording_of(job->reason).text ?: reason_name(job);
    text_append_bytes(out, text, strlen(text));
    const char *unavailable = job_outlook(job)->unavailable_nodes;
    if (*unavailable && job->reason != JOB__REASON__TooFewNodesUp)
        text_append_safe(g_string_append(out, ", UnavailableNodes:"), unavailable);
}

JOB_GETTER(job_cell_qos, cell_text(qos_name_shown(job->terms->qos)));
JOB_GETTER(job_cell_cluster, cell_text(row->view->cluster));
JOB_GETTER(job_cell_batch_flag, cell_count(job->kind == JOB__KIND__BATCH));
JOB_GETTER(job_cell_partition, cell_text(job_partition(job)));

JOB_GETTER(job_cell_state,
           cell_text(job_state_name(row->step ? step_state(row) : job_state_shown(job))));
JOB_GETTER(job_cell_reason, cell_text(reason_name(job)));
JOB_GETTER(job_cell_reservation,
           cell_text_or(job_reservation(job, row->shape), row->view->no_text));
JOB_GETTER(job_cell_expected_nodes, cell_text_or(job_outlook(job)->expected_nodes, "(null)"));
JOB_GETTER(job_cell_priority, cell_count(job->priority));
JOB_GETTER(job_cell_requeue, cell_count(job->terms->requeue != TERMS__CHOICE__NO));
JOB_GETTER(job_cell_restarts, cell_count(job->attempt));
JOB_GETTER(job_cell_derived_exit_code,
           cell_exit_code(job->run ? job->run->derived_wait_status : 0, JOB__STATE__COMPLETED));

struct cell job_cell_wait_reason(const void *any)
{
    const Job *job = ((const struct job_row *)any)->job;
    bool held_back = job->state == JOB__STATE__PENDING && job->reason != JOB__REASON__Priority &&
                     job->reason != JOB__REASON__Resources;
    return held_back ? job_cell_reason(any) : cell_text("None");
}

static int64_t start_time(const struct job_row *row)
{
    const Job *job = row->job;
    if (row->step)
        return row->step->start_time;
    if (job->state == JOB__STATE__PENDING)
        return job->terms->begin_time > row->view->now ? job->terms->begin_time
                                                       : job_outlook(job)->expected_start;
    return job->run ? job->run->start_time : job->end_time;
}

static int64_t end_time(const struct job_row *row)
{
    const Job *job = row->job;
    if (job_state_is_final(job->state))
        return job->end_time;
    int64_t start = start_time(row);
    uint32_t limit = job->terms->time_limit;
    if (!start || !limit || limit == MINUTES_UNLIMITED)
        return 0;
    return start + (int64_t)limit * 60 + (job->run ? job->run->suspended_seconds : 0);
}

/* A moment that is not known sorts after all that are. */
static struct cell expected_date(int64_t date, const struct job_view *view)
{
    return date ? cell_date(date, NULL) : cell_ranked(INT64_MAX, view->no_date);
}

JOB_GETTER(job_cell_submit_time,
           cell_date(row->step ? row->step->start_time : job->submit_time, row->view->no_date));
JOB_GETTER(job_cell_eligible_time,
           cell_date(row->step ? row->step->start_time : job->eligible_time, row->view->no_date));
JOB_GETTER(job_cell_accrue_time, cell_date(job_accrue_time(job), row->view->no_date));
JOB_GETTER(job_cell_start_time, expected_date(start_time(row), row->view));
JOB_GETTER(job_cell_end_time, expected_date(end_time(row), row->view));
JOB_GETTER(job_cell_last_considered,
           cell_date(job->run ? job->run->start_time : job->submit_time, row->view->no_date));
JOB_GETTER(job_cell_time_used,
           cell_duration(row->step ? step_run_seconds(row) : job_run_seconds(job, row->view->now)));
JOB_GETTER(job_cell_time_limit,
           cell_minutes(job->terms->time_limit ?: MINUTES_UNLIMITED, "UNLIMITED"));

struct cell job_first_node(const Job *job, const char *none)
{
    if (!job->run || !*job->run->nodes)
        return cell_text_or(NULL, none);
    return cell_hosts(cell_text_take(hostlist_first(job->run->nodes)).text);
}

struct cell job_cell_nodes(const void *any)
{
    const struct job_row *row = any;
    if (row->step)
        return cell_hosts(row->step->nodes);
    if (*job_outlook(row->job)->kept_nodes)
        return cell_hosts(job_outlook(row->job)->kept_nodes);
    return cell_hosts(row->job->run ? row->job->run->nodes : "");
}

JOB_GETTER(job_cell_node_count,
           cell_count(row->step ? (int64_t)row->step->n_allocs : job->node_count));
JOB_GETTER(job_cell_cpu_count, cell_count(row->step ? step_total(row->step).cpus : job->cpu_count));

/* Appends "mem=4G," in the view's units, or nothing for 0. */
static void tres_memory_append(GString *out, uint64_t mib, const struct job_view *view)
{
    if (!mib)
        return;
    struct cell memory = cell_memory(mib);
    cell_format(g_string_append(out, "mem="), &memory, &view->style);
    g_string_append_c(out, ',');
}

/* Appends each item of the list and a comma, in order of name. */
static void tres_sorted_append(GString *out, const char *list)
{
    g_auto(GStrv) items = g_strsplit(list, ",", -1);
    qsort(items, g_strv_length(items), sizeof(*items), text_pointer_compare);
    for (char **item = items; *item; item++)
        g_string_append_c(g_string_append(out, *item), ',');
}

static struct cell tres_cell(const struct job_row *row, uint32_t cpus, uint64_t mib, uint32_t nodes,
                             const char *gres, uint32_t recorded_billing)
{
    GString *text = cell_buffer();
    uint32_t billing = recorded_billing ? recorded_billing - 1 : cpus;
    if (row->view->billing_first && !row->step && billing)
        g_string_append_printf(text, "billing=%u,", billing);
    g_string_append_printf(text, "cpu=%u,", cpus);
    if (*gres && row->view->billing_first)
        tres_sorted_append(text, gres);
    tres_memory_append(text, mib, row->view);
    g_string_append_printf(text, "node=%u", nodes);
    if (!row->view->billing_first && !row->step && billing)
        g_string_append_printf(text, ",billing=%u", billing);
    if (*gres && !row->view->billing_first)
        g_string_append(g_string_append_c(text, ','), gres);
    return cell_text(text->str);
}

JOB_GETTER(job_cell_tres_requested,
           tres_cell(row, job->requested_cpus, job->requested_memory_mib, job->requested_nodes,
                     job->requested_gres, job->requested_billing));

struct cell job_cell_tres_allocated(const void *any)
{
    const struct job_row *row = any;
    const Job *job = row->job;
    if (row->step) {
        NodeAlloc total = step_total(row->step);
        return tres_cell(row, total.cpus, total.memory_mib, (uint32_t)row->step->n_allocs,
                         row->step->gres, 0);
    }
    return job->run ? tres_cell(row, job->cpu_count, job->run->memory_mib, job->node_count,
                                job->run->gres, job->run->billing)
                    : cell_text_or(NULL, row->view->no_text);
}

static struct cell gres_cell(const struct job_row *row, const char *list)
{
    return cell_free_text(g_str_equal(list, GRES_NONE) ? "" : list, row->view->no_tres);
}

static struct cell per_gpu_cell(const struct job_row *row, uint64_t amount)
{
    return gres_cell(row, amount ? cell_printf("gres/gpu:%" PRIu64, amount).text : "");
}

JOB_GETTER(job_cell_tres_per_job, gres_cell(row, row->shape->gres_per_job));
JOB_GETTER(job_cell_tres_per_node, gres_cell(row, row->shape->gres_per_node));
JOB_GETTER(job_cell_tres_per_socket, gres_cell(row, row->shape->gres_per_socket));
JOB_GETTER(job_cell_cpus_per_tres, per_gpu_cell(row, row->shape->cpus_per_gpu));
JOB_GETTER(job_cell_memory_per_tres,
           per_gpu_cell(row, row->shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_GPU
                                 ? row->shape->memory_mib
                                 : 0));
JOB_GETTER(job_cell_tres_bind,
           gres_cell(row, *row->details->gpu_bind
                              ? cell_printf("gres/gpu:%s", row->details->gpu_bind).text
                              : ""));

struct cell job_cell_tres_per_task(const void *any)
{
    const struct job_row *row = any;
    const Shape *shape = row->shape;
    if (!shape->cpus_per_task)
        return gres_cell(row, shape->gres_per_task);
    return gres_cell(row, cell_printf("cpu=%u%s%s", shape->cpus_per_task,
                                      *shape->gres_per_task ? "," : "", shape->gres_per_task)
                              .text);
}

struct cell job_cell_task_count(const void *any)
{
    const struct job_row *row = any;
    if (row->step)
        return cell_count(step_total(row->step).tasks);
    uint64_t by_nodes = (uint64_t)row->job->node_count * MAX(row->shape->tasks_per_node, 1);
    return cell_count(row->shape->tasks ?: (int64_t)by_nodes);
}

bool job_memory_is_per_cpu(const struct job_row *row)
{
    return row->shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_CPU;
}

/* A request for several partitions has no default of its own, but its record has the total. */
struct cell job_cell_memory(const void *any)
{
    const struct job_row *row = any;
    if (row->shape->memory_scope == SHAPE__MEMORY_SCOPE__UNSET)
        return cell_memory(row->job->requested_memory_mib / MAX(row->job->requested_nodes, 1));
    return cell_memory(row->shape->memory_mib);
}

/* A comma is another way to write "&". */
struct cell job_cell_constraint(const void *any)
{
    const struct job_row *row = any;
    GString *text = g_string_append(cell_buffer(), row->shape->constraint);
    return cell_text_or(g_strdelimit(text->str, ",", '&'), row->view->no_text);
}

/* The nodes that a user named, in order and each once. */
static struct cell named_nodes(const char *typed)
{
    g_autoptr(GPtrArray) names = *typed ? hostlist_parse(typed, NULL) : NULL;
    if (!names)
        return cell_hosts(typed);
    hostlist_sort(names);
    g_autoptr(GPtrArray) distinct = g_ptr_array_new();
    for (guint i = 0; i < names->len; i++)
        if (i == 0 || !g_str_equal(names->pdata[i - 1], names->pdata[i]))
            g_ptr_array_add(distinct, names->pdata[i]);
    GString *text = cell_buffer();
    hostlist_format(text, (const char *const *)distinct->pdata, distinct->len);
    return cell_hosts(text->str);
}

JOB_GETTER(job_cell_required_nodes, named_nodes(row->shape->required_nodes));
JOB_GETTER(job_cell_excluded_nodes, named_nodes(row->shape->excluded_nodes));
JOB_GETTER(job_cell_cpus_per_task, cell_count(MAX(row->shape->cpus_per_task, 1)));

struct cell job_cell_cpus_per_node(const void *any)
{
    const Shape *shape = ((const struct job_row *)any)->shape;
    uint64_t for_tasks = (uint64_t)MAX(shape->cpus_per_task, 1) * MAX(shape->tasks_per_node, 1);
    return cell_count((int64_t)MAX(for_tasks, shape->min_cpus_per_node));
}

struct cell job_cell_oversubscribe(const void *any)
{
    switch (((const struct job_row *)any)->shape->sharing) {
    case SHAPE__SHARING__EXCLUSIVE:
        return cell_text("NO");
    case SHAPE__SHARING__EXCLUSIVE_USER:
        return cell_text("USER");
    case SHAPE__SHARING__OVERSUBSCRIBE:
        return cell_text("YES");
    default:
        return cell_text("OK");
    }
}

JOB_GETTER(job_cell_failed_node, cell_text(job->run ? job->run->failed_node : ""));

struct cell job_cell_mail_types(const void *any)
{
    uint32_t types = ((const struct job_row *)any)->details->mail_types;
    GString *text = cell_buffer();
    static const Details__Mail order[] = {
        DETAILS__MAIL__ARRAY_TASKS,   DETAILS__MAIL__INVALID_DEPEND, DETAILS__MAIL__BEGIN,
        DETAILS__MAIL__END,           DETAILS__MAIL__FAIL,           DETAILS__MAIL__REQUEUE,
        DETAILS__MAIL__STAGE_OUT,     DETAILS__MAIL__TIME_LIMIT_50,  DETAILS__MAIL__TIME_LIMIT_80,
        DETAILS__MAIL__TIME_LIMIT_90, DETAILS__MAIL__TIME_LIMIT,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
        if (types & order[i])
            g_string_append(g_string_append(text, text->len ? "," : ""),
                            message_enum_name(&details__mail__descriptor, (int)order[i]));
    return cell_text_or(text->str, NULL);
}

static char *stream_path(const struct job_row *row, enum job_stream stream, const char *pattern)
{
    if (*pattern && !row->view->expand_patterns)
        return g_path_is_absolute(pattern)
                   ? g_strdup(pattern)
                   : g_build_filename(row->details->work_dir, pattern, NULL);
    const Job *job = row->job;
    g_autofree char *node = job->run && *job->run->nodes ? hostlist_first(job->run->nodes) : NULL;
    struct pattern_values values = { job, user_name(job->uid), node, .step = STEP_BATCH };
    return batch_stream_path(row->details, stream, &values);
}

static struct cell stream_cell(const struct job_row *row, enum job_stream stream,
                               const char *pattern)
{
    if (row->job->kind != JOB__KIND__BATCH)
        return cell_absent();
    return cell_free_text(cell_text_take(stream_path(row, stream, pattern)).text, "");
}

JOB_GETTER(job_cell_stdin, stream_cell(row, STREAM_INPUT, row->details->input));
JOB_GETTER(job_cell_stdout, stream_cell(row, STREAM_OUTPUT, row->details->output));
JOB_GETTER(job_cell_stderr,
           stream_cell(row, STREAM_ERROR,
                       *row->details->error ? row->details->error : row->details->output));
