/* sacct: lists jobs and their steps from the cluster's history. */
#include "cmd/sacct/sacct.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/fault.h"
#include "base/names.h"
#include "cli/json_document.h"
#include "cli/tool.h"
#include "cmd/commands.h"
#include "cmd/sacct/options.h"
#include "model/job.h"
#include "views/cluster_view.h"
#include "views/job_help.h"
#include "views/job_json.h"
#include "views/job_listing.h"
#include "views/job_period.h"
#include "views/job_sorter.h"

#define DEFAULT_FIELDS "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"

/*
 * Jobs arrive by id, and the last task of an array has the lowest. They are put in order this many
 * at a time, so a long history is still printed while it arrives.
 */
enum { JOBS_PER_BATCH = 20000 };

static const struct field order_fields[] = { { "JobID", .get = job_cell_id_order } };
static const struct field_set order_set = { NULL, order_fields, G_N_ELEMENTS(order_fields) };

struct report {
    struct sacct_options *chosen;
    const HistoryQuery *history;
    struct table *table;
    struct job_sorter *sorter;
    GString *out;
    bool has_jobs;
};

static int64_t midnight_of(int64_t date)
{
    struct tm day;
    localtime_r(&(time_t){ date }, &day);
    day.tm_hour = day.tm_min = day.tm_sec = 0;
    return date_from_local(day);
}

/* The defaults depend on whether jobs and states are named, as Slurm's manual lays out. */
static bool window_choose(const struct sacct_options *chosen, HistoryQuery *history, GError **error)
{
    int64_t now = time(NULL);
    bool by_state = history->filter->n_states > 0;
    if (chosen->since)
        history->since = chosen->since;
    else if (history->filter->n_jobs == 0)
        history->since = by_state ? now : midnight_of(now);

    if (chosen->until)
        history->until = chosen->until;
    else if (by_state && chosen->since)
        history->until = chosen->since;
    /* A job named by its id is shown even if this host's clock is behind the controller's. */
    else if (by_state || history->filter->n_jobs == 0 || chosen->truncate)
        history->until = now;

    if (!history->until || history->since <= history->until)
        return true;
    g_autoptr(GString) text = g_string_new("the start time, ");
    date_format(text, history->since);
    date_format(g_string_append(text, ", is after the end time, "), history->until);
    return fault_set(error, FAULT__CODE__BAD_INPUT, "%s", text->str);
}

static void window_print(const HistoryQuery *history)
{
    g_autoptr(GString) text = g_string_new("sacct: jobs from ");
    date_format(text, history->since);
    date_format(g_string_append(text, " to "), history->until ?: time(NULL));
    fprintf(stderr, "%s\n", text->str);
}

static bool range_contains(struct range range, uint32_t value)
{
    return !range.max || (value >= range.min && value <= range.max);
}

static bool constraints_match(const char *wanted, const char *constraint)
{
    g_auto(GStrv) words = g_strsplit(wanted, ",", -1);
    g_autofree char *features = g_strdelimit(g_strdup(constraint), "&|*[]()", ',');
    for (char **word = words; *word; word++)
        if (**word && !names_admit(features, *word) && strcmp(constraint, *word) != 0)
            return false;
    return true;
}

/* The tests that a JobFilter cannot express. */
static bool job_is_wanted(const struct sacct_options *chosen, const struct job_row *row)
{
    const Job *job = row->job;
    struct range limits = { chosen->shortest,
                            chosen->shortest ? chosen->longest ?: chosen->shortest : 0 };
    return range_contains(chosen->node_counts, job->run ? job->node_count : 0) &&
           range_contains(chosen->cpu_counts, job->run ? job->cpu_count : 0) &&
           range_contains(limits, job->terms->time_limit) &&
           (!chosen->reasons || names_admit(chosen->reasons, job_cell_wait_reason(row).text)) &&
           (!chosen->constraints || constraints_match(chosen->constraints, row->shape->constraint));
}

static void step_truncate(Step *step, int64_t since, int64_t until)
{
    step->end_time = CLAMP(step->end_time ?: until, since, until);
    step->start_time = CLAMP(step->start_time, since, until);
}

/* Cuts the times to the window. The state and exit code stay those that the job ended with. */
static void job_truncate(const struct job_row *row, Job *job, const HistoryQuery *window,
                         struct job_view *view)
{
    view->now = MIN(view->now, window->until);
    if (job->run && job->run->start_time > view->now)
        job->run = NULL;
    job->end_time = MIN(job->end_time ?: view->now, view->now);
    if (!job->run)
        return;
    job->run->start_time = MAX(job->run->start_time, window->since);
    for (size_t i = 0; i < row->step_count; i++)
        step_truncate(row->steps[i], window->since, view->now);
}

/* What its steps used is shown once, in the last line. */
static void periods_write(GString *out, const struct job_row *whole, const struct report *report)
{
    for (struct job_period period = { 0 };
         job_period_next(whole->job, whole->view->now, &period);) {
        struct job_row row = *whole;
        row.job = &period.job;
        row.step_count = period.is_last ? row.step_count : 0;
        table_append_partial_row(report->table, out, &row, JOB_STEP | JOB_USAGE);
    }
}

static void lines_write(GString *out, const struct job_row *job_row, void *context)
{
    const struct report *report = context;
    const JobFilter *filter = report->history->filter;
    struct job_row row = *job_row;
    if (!row.is_continued &&
        (report->chosen->allocations_only || job_filter_names_row(filter, &row)))
        periods_write(out, &row, report);
    for (size_t i = 0; row.job->run && i < row.step_count; i++) {
        row.step = row.steps[i];
        if (job_filter_names_row(filter, &row))
            table_append_partial_row(report->table, out, &row,
                                     JOB_WHOLE | (row.step->usage ? 0 : JOB_USAGE));
    }
}

static void job_add(const struct job_row *row, Job *job, void *context)
{
    struct report *report = context;
    report->has_jobs = true;
    if (job_selection_has_empty_list(&report->chosen->selection) ||
        !job_is_wanted(report->chosen, row))
        return;
    if (report->chosen->truncate)
        job_truncate(row, job, report->history, &report->chosen->view);
    if (report->chosen->json) {
        json_record_append(report->out, sacct_members(), row);
        output_flush_if_full(report->out);
        return;
    }
    /* The parts of a job are sorted with no other, so that they stay together. */
    bool is_part = row->has_more_steps || row->is_continued;
    if (is_part)
        job_sorter_print(report->sorter, report->out);
    job_sorter_add(report->sorter, row);
    if (is_part || job_sorter_count(report->sorter) == JOBS_PER_BATCH)
        job_sorter_print(report->sorter, report->out);
}

static bool history_print(struct sacct_options *chosen, HistoryQuery *history, GError **error)
{
    chosen->layout.style = chosen->view.style;
    const char *usual = chosen->presets ? "" : getenv("SACCT_FORMAT") ?: DEFAULT_FIELDS;
    g_autofree char *fields = g_strjoin(",", chosen->fields ?: usual, chosen->presets, NULL);
    g_autoptr(Table) table =
        table_parse(sacct_fields(), TABLE_ACCOUNTING, fields, &chosen->layout, tool_notes(), error);
    if (!table)
        return false;
    g_autoptr(GString) out = g_string_new(NULL);
    if (chosen->json)
        json_document_begin("jobs");
    else if (!chosen->no_header)
        table_append_heading(table, out);

    struct report report = { chosen, history, table, .out = out };
    g_autoptr(Ordering) ordering = ordering_parse(&order_set, "JobID", NULL, NULL);
    g_autoptr(JobSorter) sorter = job_sorter_new(ordering, chosen->each_task, lines_write, &report);
    report.sorter = sorter;

    unsigned needs = table_needs(table) | (chosen->json ? JOB_JSON_NEEDS : 0) |
                     (chosen->constraints ? JOB_SHAPE : 0) |
                     (chosen->allocations_only ? 0 : JOB_STEPS);
    bool takes_parts = !chosen->json && !(needs & JOB_STEP_SUM);
    bool received = job_history_list(
        tool_client(), history,
        &(struct job_listing){ needs, &chosen->view, job_add, &report, takes_parts }, error);
    if (received && !report.has_jobs)
        partitions_suggest(history->filter);
    if (received || chosen->json)
        job_sorter_print(sorter, out);
    if (chosen->json)
        json_document_end(received ? NULL : (*error)->message);
    return received;
}

static bool scripts_print(const struct sacct_options *chosen, const JobFilter *filter,
                          GError **error)
{
    if (filter->n_jobs == 0)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "--batch-script needs --jobs");
    for (size_t i = 0; i < filter->n_jobs; i++) {
        ScriptQuery query = SCRIPT_QUERY__INIT;
        query.job = filter->jobs[i];
        const Reply *reply = tool_call(&REQUEST(SCRIPT_QUERY, script_query, &query), error);
        if (!reply)
            return false;
        g_autofree char *rule = g_strnfill(80, '-');
        if (!chosen->no_header)
            printf("Batch Script for %" PRIu64 "%s%s\n%s\n", query.job->id,
                   *query.job->tasks ? "_" : "", query.job->tasks, rule);
        fwrite(reply->script.data, 1, reply->script.len, stdout);
        putchar('\n');
    }
    return true;
}

static bool sacct_run(struct sacct_options *chosen, GError **error)
{
    struct job_selection selection = chosen->selection;
    selection.is_of_history = true;
    g_autofree char *me = g_strdup_printf("%u", getuid());
    if (chosen->all_users || g_strcmp0(selection.users, "-1") == 0)
        selection.users = NULL;
    else if (!selection.users && !selection.jobs && getuid() != 0)
        selection.users = me;
    AUTO_MESSAGE JobFilter *filter = job_selection_parse(&selection, error);
    if (!filter)
        return false;
    if (chosen->scripts)
        return scripts_print(chosen, filter, error);

    HistoryQuery history = HISTORY_QUERY__INIT;
    history.filter = filter;
    history.every_attempt = chosen->every_attempt;
    if (!window_choose(chosen, &history, error))
        return false;
    if (chosen->verbose)
        window_print(&history);
    return history_print(chosen, &history, error);
}

int sacct_main(int argc, char **argv)
{
    struct sacct_options chosen = {
        .view = { .style.durations = DURATION_FULL,
                  .no_text = "",
                  .no_date = "Unknown",
                  .billing_first = true },
    };
    int first_operand = options_parse(&sacct_option_table, argc, argv, &chosen);
    if (first_operand < argc) {
        tool_error("Unknown arguments: %s", argv[first_operand]);
        return EXIT_FAILURE;
    }
    if (chosen.json) /* Amounts are read back from their text, so they must be exact. */
        chosen.view.style = (struct cell_style){ 0 };
    g_autoptr(GError) error = NULL;
    if (sacct_run(&chosen, &error))
        return EXIT_SUCCESS;
    if (fault_code(error) == FAULT__CODE__BAD_INPUT ||
        fault_code(error) == FAULT__CODE__INVALID_USER)
        tool_error("%s", error->message);
    else
        tool_fault("sacct: error: ", error);
    return EXIT_FAILURE;
}

void sacct_visit(support_visitor *visit, void *context)
{
    options_visit(&sacct_option_table, visit, context);
    fields_visit(sacct_fields(), visit, context);
}
