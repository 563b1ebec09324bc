/* squeue: lists the jobs that wait or run, and those that have just ended. */
#include "cmd/squeue/squeue.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/fault.h"
#include "base/hostlist.h"
#include "base/names.h"
#include "cli/json_document.h"
#include "cli/options.h"
#include "cli/tool.h"
#include "cmd/commands.h"
#include "format/table.h"
#include "model/job.h"
#include "views/cluster_view.h"
#include "views/job_help.h"
#include "views/job_json.h"
#include "views/job_listing.h"
#include "views/job_sorter.h"

#define JOB_FORMAT "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R"
#define LONG_FORMAT "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
#define START_FORMAT "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R"
#define STEP_FORMAT "%.15i %.8j %.9P %.8u %.9M %N"

struct squeue {
    struct job_selection selection;
    const char *steps;
    const char *letters;
    const char *names;
    const char *sort;
    bool all_partitions, hide, each_task, each_partition, no_header, long_form, start;
    bool mine, not_mine, names_cluster, verbose, json;
    bool selects_nothing;
    uint32_t interval;
    struct job_view view;

    JobFilter *filter;
    struct table *table;
    struct ordering *ordering;
    struct job_sorter *sorter;
    struct job_json *job_json;
    GString *out;
};

static bool cluster_set(void *target, const struct option_def *option, const char *value,
                        GError **error)
{
    ((struct squeue *)target)->names_cluster = true;
    return option_set_cluster(target, option, value, error);
}

static bool letters_help(void *target, const struct option_def *option, const char *value,
                         GError **error)
{
    for (size_t i = 0; i < squeue_job_fields()->count; i++) {
        const struct field *field = &squeue_job_fields()->fields[i];
        if (field->letter)
            printf("%%%c  %s\n", field->letter, field->name);
    }
    exit(EXIT_SUCCESS);
}

static bool names_help(void *target, const struct option_def *option, const char *value,
                       GError **error)
{
    field_names_print(squeue_job_fields());
    exit(EXIT_SUCCESS);
}

#define TEXT(member) option_set_text, offsetof(struct squeue, member)
#define FLAG(member) option_set_flag, offsetof(struct squeue, member)

static const struct option_def options[] = {
    { "account", 'A', "LIST", "SQUEUE_ACCOUNT", TEXT(selection.accounts),
      .help = "Only jobs of these accounts." },
    { "all", 'a', NULL, "SQUEUE_ALL", FLAG(all_partitions),
      .help = "Jobs in hidden partitions too." },
    { "array", 'r', NULL, "SQUEUE_ARRAY", FLAG(each_task),
      .help = "One line for each task of an array." },
    { "array-unique", 0, NULL, "SQUEUE_ARRAY_UNIQUE", .support = SUPPORT_NOT_NEEDED,
      .help = "A task that differs from the rest of its array always has its own line." },
    { "clusters", 'M', "NAME", "SLURM_CLUSTERS", cluster_set,
      .help = "This cluster's name, or all." },
    { "expand-patterns", 0, NULL, NULL, FLAG(view.expand_patterns),
      .help = "Fill in %j and the like in the paths of a job's streams." },
    { "federation", 0, NULL, "SQUEUE_FEDERATION", .support = SUPPORT_NOT_NEEDED,
      .help = NO_FEDERATION },
    { "format", 'o', "FORMAT", NULL, TEXT(letters),
      .help = "Columns as %[.][WIDTH]LETTER, or from SQUEUE_FORMAT." },
    { "Format", 'O', "FIELDS", NULL, TEXT(names),
      .help = "Columns as NAME[:[.][WIDTH][SUFFIX]], or from SQUEUE_FORMAT2." },
    { "helpformat", .set = letters_help, .help = "List the letters of --format." },
    { "helpFormat", .set = names_help, .help = "List the names of --Format." },
    { "helpstate", .set = option_help_states, .help = "List the states of --states." },
    { "hide", 0, NULL, NULL, FLAG(hide),
      .help = "No jobs in hidden partitions, whatever SQUEUE_ALL says." },
    { "iterate", 'i', "SECONDS", NULL, option_set_count, offsetof(struct squeue, interval), 1,
      .help = "List again and again, this far apart." },
    { "jobs", 'j', "[LIST]", NULL, TEXT(selection.jobs), .help = "Only these jobs, as in 7,8_3." },
    JSON_OPTION(struct squeue),
    { "licenses", 'L', "LIST", "SQUEUE_LICENSES", TEXT(selection.licenses),
      .help = "Only jobs that ask for one of these licences." },
    { "local", 0, NULL, "SQUEUE_LOCAL", .support = SUPPORT_NOT_NEEDED, .help = NO_FEDERATION },
    { "long", 'l', NULL, NULL, FLAG(long_form),
      .help = "Add the date, and each job's time limit." },
    { "me", 0, NULL, NULL, FLAG(mine), .help = "Only your own jobs." },
    { "name", 'n', "LIST", "SQUEUE_NAMES", TEXT(selection.names),
      .help = "Only jobs with these names." },
    { "noconvert", 0, NULL, NULL, FLAG(view.style.no_convert), .help = "Show 2048M, not 2G." },
    { "nodelist", 'w', "HOSTS", NULL, TEXT(selection.nodes), .help = "Only jobs on these nodes." },
    { "noheader", 'h', NULL, NULL, FLAG(no_header), .help = "Leave out the headings." },
    { "notme", 0, NULL, NULL, FLAG(not_mine), .help = "Only other users' jobs." },
    { "only-job-state", .support = SUPPORT_NOT_NEEDED,
      .help = "The controller is asked only for the parts of a job that are shown." },
    { "partition", 'p', "LIST", "SQUEUE_PARTITION", TEXT(selection.partitions),
      .help = "Only jobs in these partitions." },
    { "priority", 'P', NULL, "SQUEUE_PRIORITY", FLAG(each_partition),
      .help = "One line for each partition that a job waits in." },
    { "qos", 'q', "LIST", "SQUEUE_QOS", TEXT(selection.qos), .help = QOS_HELP },
    { "reservation", 'R', "NAME", NULL, TEXT(selection.reservations),
      .help = "Only jobs of this reservation." },
    { "sibling", 0, NULL, "SQUEUE_SIBLING", .support = SUPPORT_NOT_NEEDED, .help = NO_FEDERATION },
    { "sort", 'S', "KEYS", "SQUEUE_SORT", TEXT(sort),
      .help = "Sort by these letters of --format, as in P,t,-p." },
    { "start", 0, NULL, NULL, FLAG(start),
      .help = "Pending jobs, by their start time where it is known." },
    { "states", 't', "LIST", "SQUEUE_STATES", TEXT(selection.states),
      .help = "Only jobs in these states, or all." },
    { "steps", 's', "[LIST]", NULL, TEXT(steps),
      .help = "List steps instead of jobs: all, or these, as in 7.0,7.batch." },
    { "user", 'u', "LIST", "SQUEUE_USERS", TEXT(selection.users),
      .help = "Only jobs of these users." },
    { "users", 0, "LIST", NULL, TEXT(selection.users) },
    { "verbose", 'v', NULL, NULL, FLAG(verbose),
      .help = "Add the date, and say how many jobs were found." },
    { "yaml", 0, "[VERSION]", .support = SUPPORT_UNSUPPORTED, .help = "Use --json." },
};

static const struct option_table option_table = {
    .command = "squeue",
    .synopsis = "[OPTION...]",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = EXIT_FAILURE,
};

void squeue_visit(support_visitor *visit, void *context)
{
    options_visit(&option_table, visit, context);
    fields_visit(squeue_job_fields(), visit, context);
    fields_visit(&squeue_step_fields, visit, context);
}

static bool columns_choose(struct squeue *squeue, GError **error)
{
    const char *letters = squeue->letters;
    const char *names = squeue->names;
    if ((letters != NULL) + (names != NULL) + squeue->long_form > 1)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "give only one of --format, --Format and --long");
    if (!letters && !names && !squeue->long_form) {
        letters = getenv("SQUEUE_FORMAT");
        names = letters ? NULL : getenv("SQUEUE_FORMAT2");
    }
    const char *usual = squeue->start ? START_FORMAT : squeue->long_form ? LONG_FORMAT : JOB_FORMAT;
    const char *keys = squeue->start ? "S" : "P,t,-p";
    const struct field_set *fields = squeue_job_fields();
    if (squeue->steps) {
        usual = STEP_FORMAT;
        keys = "P,i";
        fields = &squeue_step_fields;
    }
    struct table_layout layout = { squeue->view.style, .whole_durations = true };
    squeue->table = table_parse(fields, names ? TABLE_NAMES : TABLE_LETTERS, names ?: letters ?: usual, &layout, tool_notes(),  error);
    if (!squeue->table)
        return false;
    g_autofree char *then_by_id = g_strconcat(squeue->sort ?: keys, ",i", NULL);
    squeue->ordering = ordering_parse(fields, then_by_id, tool_notes(), error);
    return squeue->ordering;
}

static const ClusterInfo *nodes_query(const char *nodes, GError **error)
{
    ClusterQuery query = CLUSTER_QUERY__INIT;
    query.nodes = (char *)nodes;
    const Reply *reply = tool_call(&REQUEST(CLUSTER_QUERY, cluster_query, &query), error);
    return reply ? reply->cluster_info : NULL;
}

static const char *node_of_host(const ClusterInfo *cluster, const char *host)
{
    g_autofree char *short_name = g_strndup(g_get_host_name(), strcspn(g_get_host_name(), "."));
    const char *host_name = strcmp(host, "localhost") == 0 ? short_name : host;
    for (size_t i = 0; i < cluster->n_nodes; i++) {
        const NodeInfo *node = cluster->nodes[i];
        if (node->record &&
            (!strcmp(node->record->name, host) || !strcmp(node->host_name, host_name)))
            return node->record->name;
    }
    return NULL;
}

/* A node may also be named by its host, or as localhost. One that does not exist is an error. */
static bool nodes_resolve(JobFilter *filter, GError **error)
{
    if (!*filter->nodes || nodes_query(filter->nodes, NULL))
        return true;
    g_autoptr(GPtrArray) hosts = hostlist_parse(filter->nodes, error);
    const ClusterInfo *cluster = hosts ? nodes_query("", error) : NULL;
    if (!cluster)
        return false;
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < hosts->len; i++) {
        const char *node = node_of_host(cluster, hosts->pdata[i]);
        if (!node)
            return fault_set(error, FAULT__CODE__BAD_INPUT, "Invalid node name %s",
                             (char *)hosts->pdata[i]);
        g_string_append_printf(names, "%s%s", i ? "," : "", node);
    }
    message_text_set(&filter->nodes, names->str);
    return true;
}

/* As in Slurm, a user who does not exist is complained of, and then simply has no jobs. */
static char *users_resolve(const char *users)
{
    GString *uids = g_string_new(NULL);
    g_auto(GStrv) names = g_strsplit(users ?: "", ",", -1);
    for (char **name = names; *name; name++) {
        uint32_t uid = UINT32_MAX - 1;
        if (!**name)
            continue;
        if (!user_parse(*name, &uid, NULL))
            tool_error("Invalid user: %s", *name);
        g_string_append_printf(uids, "%u,", uid);
    }
    return g_string_free(uids, false);
}

/* The lists of -j and -s are optional, so in "-j 7" the 7 arrives as an operand. */
static bool filter_choose(struct squeue *squeue, char **operands, GError **error)
{
    struct job_selection selection = squeue->selection;
    bool list_is_due = (selection.jobs && !*selection.jobs) || (squeue->steps && !*squeue->steps);
    if (*operands && !list_is_due)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "Unrecognized option: %s", *operands);
    g_autofree char *rest = g_strjoinv(",", operands);
    g_autofree char *jobs = g_strjoin(",", selection.jobs ?: "", squeue->steps ?: "", rest, NULL);
    g_autofree char *users =
        squeue->mine ? g_strdup_printf("%u", getuid()) : users_resolve(selection.users);
    squeue->selects_nothing =
        job_selection_has_empty_list(&selection) || (*operands && list_is_empty(jobs));
    selection.jobs = jobs;
    selection.users = users;
    if (squeue->steps)
        selection.states = STATES_WITH_STEPS; /* As in Slurm, -t selects among jobs alone. */
    else if (squeue->start && !selection.states)
        selection.states = "PENDING";
    squeue->filter = job_selection_parse(&selection, error);
    return squeue->filter && nodes_resolve(squeue->filter, error);
}

static void line_write(GString *out, const struct job_row *row, void *table)
{
    table_append_row(table, out, row);
}

static void step_add(const struct job_row *row, void *context)
{
    const struct squeue *squeue = context;
    if (squeue->json)
        json_record_append(squeue->out, running_step_members, row);
    else
        job_sorter_add(squeue->sorter, row);
}

static void partitions_add(const struct squeue *squeue, const struct job_row *row, Job *job)
{
    for (char *rest = job->partitions; rest;) {
        job->partitions = strsep(&rest, ",");
        if (!squeue->filter->n_partitions ||
            names_admit(squeue->selection.partitions, job->partitions))
            job_sorter_add(squeue->sorter, row);
    }
}

static void job_add(const struct job_row *row, Job *job, void *context)
{
    const struct squeue *squeue = context;
    if (squeue->selects_nothing || (squeue->not_mine && job->uid == getuid()))
        return;
    if (squeue->steps)
        running_steps_visit(row, squeue->filter, step_add, context);
    else if (squeue->json)
        job_json_append(squeue->job_json, squeue->out, row);
    else if (squeue->each_partition && !job->run)
        partitions_add(squeue, row, job);
    else
        job_sorter_add(squeue->sorter, row);
    output_flush_if_full(squeue->out);
}

static void heading_append(const struct squeue *squeue, GString *out)
{
    banner_append(out, squeue->long_form || squeue->interval || squeue->verbose,
                  squeue->names_cluster ? squeue->view.cluster : NULL);
    table_append_heading(squeue->table, out);
}

static bool queue_print(struct squeue *squeue, GError **error)
{
    QueueQuery queue = QUEUE_QUERY__INIT;
    queue.filter = squeue->filter;
    queue.unfinished_only = !squeue->selection.states;
    queue.hidden_partitions = (squeue->all_partitions && !squeue->hide) || squeue->filter->n_jobs ||
                              squeue->filter->n_partitions;

    g_autoptr(JobSorter) sorter =
        job_sorter_new(squeue->ordering, squeue->each_task, line_write, squeue->table);
    squeue->sorter = sorter;
    g_autoptr(GString) out = squeue->out = g_string_new(NULL);
    g_autoptr(JobJson) job_json = squeue->job_json = squeue->json ? job_json_new() : NULL;
    if (squeue->json)
        json_document_begin(squeue->steps ? "steps" : "jobs");
    unsigned needs = table_needs(squeue->table) | ordering_needs(squeue->ordering) |
                     (squeue->steps ? JOB_STEPS : 0) | (squeue->json ? JOB_JSON_NEEDS : 0);
    GError *refusal = NULL;
    job_queue_list(tool_client(), &queue,
                   &(struct job_listing){ needs, &squeue->view, job_add, squeue }, &refusal);
    /* As in Slurm, a job that is not known simply has no steps. */
    if (refusal && squeue->steps && fault_code(refusal) == FAULT__CODE__INVALID_JOB)
        g_clear_error(&refusal);
    if (squeue->json) {
        output_flush(out);
        json_document_end(refusal ? refusal->message : NULL);
    }
    if (refusal) {
        g_propagate_error(error, refusal);
        return false;
    }
    if (squeue->json)
        return true;
    if (squeue->verbose)
        fprintf(stderr, "squeue: records found: %zu\n", job_sorter_count(sorter));
    if (!squeue->no_header)
        heading_append(squeue, out);
    if (job_sorter_count(sorter) == 0 && !squeue->interval)
        partitions_suggest(squeue->filter);
    job_sorter_print(sorter, out);
    return true;
}

static bool squeue_run(struct squeue *squeue, char **operands, GError **error)
{
    if (!columns_choose(squeue, error) || !filter_choose(squeue, operands, error))
        return false;
    while (queue_print(squeue, error)) {
        if (!squeue->interval)
            return true;
        putchar('\n');
        fflush(stdout);
        sleep(squeue->interval);
    }
    return false;
}

int squeue_main(int argc, char **argv)
{
    struct squeue squeue = { .view = { .no_text = "(null)", .no_tres = "N/A", .no_date = "N/A" } };
    int first_operand = options_parse(&option_table, argc, argv, &squeue);
    g_autoptr(GError) error = NULL;
    bool listed = squeue_run(&squeue, argv + first_operand, &error);
    message_free(squeue.filter);
    g_clear_pointer(&squeue.table, table_free);
    g_clear_pointer(&squeue.ordering, ordering_free);
    if (listed)
        return EXIT_SUCCESS;
    if (fault_code(error) == FAULT__CODE__BAD_INPUT)
        tool_error("%s", error->message);
    else
        tool_fault(squeue.steps ? "slurm_get_job_steps error: " : "slurm_load_jobs error: ", error);
    return EXIT_FAILURE;
}
