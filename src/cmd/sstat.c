/* sstat: what running steps have used so far, as their nodes measure it now. */
#include <stdio.h>
#include <stdlib.h>

#include "base/fault.h"
#include "base/names.h"
#include "cli/tool.h"
#include "client/job_call.h"
#include "client/step_follower.h"
#include "cmd/commands.h"
#include "cmd/sacct/sacct.h"
#include "format/table.h"
#include "model/job.h"
#include "views/job_help.h"
#include "views/job_listing.h"

#define DEFAULT_FIELDS                                                                             \
    "JobID,MaxVMSize,MaxVMSizeNode,MaxVMSizeTask,AveVMSize,MaxRSS,MaxRSSNode,MaxRSSTask,AveRSS,"   \
    "MaxPages,MaxPagesNode,MaxPagesTask,AvePages,MinCPU,MinCPUNode,MinCPUTask,AveCPU,NTasks,"      \
    "AveCPUFreq,ReqCPUFreqMin,ReqCPUFreqMax,ReqCPUFreqGov,ConsumedEnergy,MaxDiskRead,"             \
    "MaxDiskReadNode,MaxDiskReadTask,AveDiskRead,MaxDiskWrite,MaxDiskWriteNode,MaxDiskWriteTask,"  \
    "AveDiskWrite,TRESUsageInAve,TRESUsageInMax,TRESUsageInMaxNode,TRESUsageInMaxTask,"            \
    "TRESUsageInMin,TRESUsageInMinNode,TRESUsageInMinTask,TRESUsageInTot,TRESUsageOutAve,"         \
    "TRESUsageOutMax,TRESUsageOutMaxNode,TRESUsageOutMaxTask,TRESUsageOutMin,"                     \
    "TRESUsageOutMinNode,TRESUsageOutMinTask,TRESUsageOutTot"

enum { ANSWER_SECONDS = 3 };

struct sstat {
    const char *jobs;
    const char *format;
    bool all_steps, by_node, no_header, verbose;
    struct table_layout layout;
    struct job_view view;

    struct table *table;
    GString *out;
    bool failed;
};

struct measured_row {
    struct job_row row;
    const char *nodes; /* Those whose usage it has. */
    const char *pids;
};

static struct cell nodes_cell(const void *row)
{
    return cell_hosts(((const struct measured_row *)row)->nodes);
}

static struct cell pids_cell(const void *row)
{
    return cell_text(((const struct measured_row *)row)->pids);
}

/* The fields of sacct that sstat has, and two of its own. */
static const struct field_set *fields_get(void)
{
    static struct field_set set = { "sstat fields" };
    if (set.fields)
        return &set;
    GArray *fields = g_array_new(false, false, sizeof(struct field));
    for (size_t i = 0; i < sacct_fields()->count; i++)
        if (names_admit(DEFAULT_FIELDS ",ConsumedEnergyRaw,ReqCPUFreq",
                        sacct_fields()->fields[i].name))
            g_array_append_val(fields, sacct_fields()->fields[i]);
    const struct field own[] = { { "Nodelist", .get = nodes_cell, .width = 20 },
                                 { "Pids", .get = pids_cell, .width = 20 } };
    set.count = g_array_append_vals(fields, own, G_N_ELEMENTS(own))->len;
    set.fields = (struct field *)(void *)g_array_free(fields, false);
    return &set;
}

static bool fields_help(void *target, const struct option_def *option, const char *value,
                        GError **error)
{
    field_names_print(fields_get());
    exit(EXIT_SUCCESS);
}

#define AT(member) offsetof(struct sstat, member)
#define LIST(member) "LIST", NULL, option_extend_list, AT(member)
#define FLAG(member) NULL, NULL, option_set_flag, AT(member)

static const struct option_def options[] = {
    { "allsteps", 'a', FLAG(all_steps),
      .help = "Every running step of a job, not only its first." },
    { "fields", 0, LIST(format), .help = "The same as --format." },
    { "format", 'o', LIST(format), .help = "Columns as NAME[%[-]WIDTH]." },
    { "helpformat", 'e', .set = fields_help, .help = "List the names of --format." },
    { "jobs", 'j', LIST(jobs), .help = "These jobs or steps, as in 7,8.1,9.batch." },
    { "noconvert", 0, FLAG(view.style.no_convert), .help = "Show 2048M, not 2G." },
    { "noheader", 'n', FLAG(no_header), .help = "Leave out the headings." },
    { "parsable", 'p', NULL, NULL, option_set_constant, AT(layout.parsable), TABLE_TERMINATED,
      .help = "Put a | after each field." },
    { "parsable2", 'P', NULL, NULL, option_set_constant, AT(layout.parsable), TABLE_SEPARATED,
      .help = "Put a | between fields." },
    { "pidformat", 'i', FLAG(by_node),
      .help = "A line for each node, which begins with the ids of its processes." },
    { "verbose", 'v', FLAG(verbose), .help = "Say what each node reports." },
};

static const struct option_table option_table = {
    .command = "sstat",
    .synopsis = "[OPTION...] -j JOB[.STEP],...\n\nShows what running steps have used so far.",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = EXIT_FAILURE,
    .has_short_help = true,
};

void sstat_visit(support_visitor *visit, void *context)
{
    options_visit(&option_table, visit, context);
    fields_visit(fields_get(), visit, context);
}

/* What one node has answered. */
struct answer {
    Usage *usage;
    GString *pids;
};

static void answer_clear(void *data)
{
    struct answer *answer = data;
    message_free(answer->usage);
    if (answer->pids)
        g_string_free(answer->pids, true);
}

struct step_query {
    struct sstat *sstat;
    const char *id;
    struct step_follower *follower;
    GArray *answers; /* By node. */
};

static void usage_take(void *context, uint32_t node, const Upward *message)
{
    struct step_query *step_query = context;
    if (message->body_case != UPWARD__BODY_USAGE)
        return;
    const Usage *part = message->usage;
    g_array_set_size(step_query->answers, MAX(step_query->answers->len, node + 1));
    struct answer *answer = &g_array_index(step_query->answers, struct answer, node);
    answer_clear(answer);
    *answer = (struct answer){ message_copy(part), g_string_new(NULL) };
    for (size_t i = 0; i < message->n_pids; i++)
        g_string_append_printf(answer->pids, "%s%u", i ? "," : "", message->pids[i]);
    if (step_query->sstat->verbose)
        fprintf(stderr, "sstat: %s on %s: %" PRIu64 " us of CPU, and %" PRIu64 " bytes at most\n",
                step_query->id, step_follower_node_name(step_query->follower, node),
                part->user_cpu_us + part->system_cpu_us, part->peak_memory_bytes);
    step_follower_node_leave(step_query->follower, node);
}

static void node_ended(void *context, uint32_t node, const char *failure)
{
    struct step_query *step_query = context;
    if (!failure)
        return;
    tool_error("StepId=%s is counted without %s: %s", step_query->id,
               step_follower_node_name(step_query->follower, node), failure);
    step_query->sstat->failed = true;
}

/* One row, for the answers of the nodes from `first` to before `end`. */
static void answers_print(const struct step_query *step_query, struct job_row row,
                          const char *nodes, guint first, guint end)
{
    AUTO_MESSAGE Usage *total = NULL;
    g_autoptr(GString) pids = g_string_new(NULL);
    for (guint node = first; node < end; node++) {
        const struct answer *answer = &g_array_index(step_query->answers, struct answer, node);
        usage_add(&total, answer->usage, step_follower_node_name(step_query->follower, node));
        if (answer->pids && answer->pids->len)
            g_string_append_printf(pids, "%s%s", pids->len ? "," : "", answer->pids->str);
    }
    Step step = *row.step;
    step.usage = total;
    row.step = &step;
    const struct sstat *sstat = step_query->sstat;
    table_append_partial_row(sstat->table, sstat->out,
                             &(struct measured_row){ row, nodes, pids->str },
                             total ? 0 : JOB_USAGE);
}

static void step_measure(struct sstat *sstat, const Job *job, const Step *step)
{
    struct job_row row = { &sstat->view, job, .step = step };
    g_autofree char *id = g_strdup(job_cell_id(&row).text);
    g_autoptr(GArray) answers = g_array_new(false, true, sizeof(struct answer));
    g_array_set_clear_func(answers, answer_clear);
    struct step_query step_query = { sstat, id, .answers = answers };
    struct step_follower_config config = {
        step,
        STREAM_OBSERVER,
        .timeout_seconds = ANSWER_SECONDS,
        .received = usage_take,
        .ended = node_ended,
        .context = &step_query,
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(StepFollower) follower = step_query.follower =
        step_follower_new(tool_client(), &config, &error);
    while (!error && !step_follower_is_over(follower))
        step_follower_poll(follower, NULL, &error);
    if (error) {
        tool_error("StepId=%s: %s", id, error->message);
        sstat->failed = true;
        return;
    }
    if (!sstat->by_node)
        answers_print(&step_query, row, step->nodes, 0, answers->len);
    for (guint node = 0; sstat->by_node && node < answers->len; node++)
        answers_print(&step_query, row, step_follower_node_name(follower, node), node, node + 1);
    output_flush(sstat->out);
}

/* Copies, since the nodes are asked only after the controller's listing has been read. */
struct found_steps {
    bool named_or_all;
    GPtrArray *jobs;
    GPtrArray *steps;
};

/* By default a job stands for its first numbered step. */
static void step_keep(const struct job_row *row, void *context)
{
    const struct found_steps *found = context;
    const Job *last = found->jobs->len ? found->jobs->pdata[found->jobs->len - 1] : NULL;
    if (!found->named_or_all &&
        (row->step->id >= STEP_INTERACTIVE || (last && last->id == row->job->id)))
        return;
    g_ptr_array_add(found->jobs, message_copy(row->job));
    g_ptr_array_add(found->steps, message_copy(row->step));
}

/* As in Slurm, that nothing runs is said but is no failure, so a script may ask at any time. */
static bool ref_measure(struct sstat *sstat, JobRef *ref, GError **error)
{
    JobFilter filter = JOB_FILTER__INIT;
    filter.jobs = &ref;
    filter.n_jobs = 1;
    g_autoptr(GPtrArray) jobs = messages_new();
    g_autoptr(GPtrArray) steps = messages_new();
    struct found_steps found = { ref->has_step || sstat->all_steps, jobs, steps };
    g_autoptr(GError) refusal = NULL;
    if (!running_steps_query(tool_client(), &filter, true, &sstat->view, step_keep, &found,
                             &refusal) &&
        fault_code(refusal) != FAULT__CODE__INVALID_JOB) {
        g_propagate_error(error, g_steal_pointer(&refusal));
        return false;
    }
    for (guint i = 0; i < steps->len; i++)
        step_measure(sstat, jobs->pdata[i], steps->pdata[i]);
    if (steps->len > 0)
        return true;
    g_autoptr(GString) id = g_string_new(NULL);
    job_ref_format(id, ref);
    if (ref->has_step)
        tool_error("StepId=%s not found running.", id->str);
    else
        tool_error("no steps running for job %s", id->str);
    if (!refusal && !found.named_or_all)
        tool_note("--allsteps shows a job's batch script too");
    return true;
}

static bool sstat_run(struct sstat *sstat, char **operands, GError **error)
{
    g_autofree char *rest = g_strjoinv(",", operands);
    g_autoptr(GPtrArray) refs = messages_new();
    if (!job_refs_parse(sstat->jobs ?: "", refs, error) || !job_refs_parse(rest, refs, error))
        return false;
    if (refs->len == 0)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "name a job or a step with --jobs");
    sstat->layout.style = sstat->view.style;
    g_autofree char *format = sstat->by_node
                                  ? g_strjoin(",", "JobID,Nodelist,Pids", sstat->format, NULL)
                                  : g_strdup(sstat->format ?: DEFAULT_FIELDS);
    g_autoptr(Table) table = sstat->table =
        table_parse(fields_get(), TABLE_ACCOUNTING, format, &sstat->layout, tool_notes(), error);
    if (!table)
        return false;
    g_autoptr(GString) out = sstat->out = g_string_new(NULL);
    if (!sstat->no_header)
        table_append_heading(table, out);
    output_flush(out);
    for (guint i = 0; i < refs->len; i++)
        if (!ref_measure(sstat, refs->pdata[i], error))
            return false;
    return true;
}

int sstat_main(int argc, char **argv)
{
    struct sstat sstat = { .view.style.durations = DURATION_FULL };
    int first_operand = options_parse(&option_table, argc, argv, &sstat);
    g_autoptr(GError) error = NULL;
    if (sstat_run(&sstat, argv + first_operand, &error))
        return sstat.failed ? EXIT_FAILURE : EXIT_SUCCESS;
    if (fault_code(error) == FAULT__CODE__BAD_INPUT)
        tool_error("%s", error->message);
    else
        tool_fault("sstat: error: ", error);
    return EXIT_FAILURE;
}
