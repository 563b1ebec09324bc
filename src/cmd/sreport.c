/* sreport: who used the cluster, worked out from the history of jobs. */
#include <pwd.h>
#include <stdlib.h>
#include <time.h>

#include "base/fault.h"
#include "base/names.h"
#include "base/order.h"
#include "cli/tool.h"
#include "client/capacity.h"
#include "client/cluster_info.h"
#include "client/outages.h"
#include "cmd/commands.h"
#include "cmd/planned_time.h"
#include "cmd/sacctmgr/sacctmgr.h"
#include "model/tasks/set.h"
#include "model/tres.h"
#include "views/job_listing.h"
#include "views/job_period.h"

enum { MAX_RESOURCES = 64 };

static const struct unit {
    const char *name;
    const char *title;
    int seconds; /* 0 for none. */
    bool with_percent;
} units[] = {
    { "Minutes", "Minutes", 60 },
    { "Seconds", "Seconds", 1 },
    { "Hours", "Hours", 3600 },
    { "Percent", "Percentage of Total", 0, true },
    { "SecPer", "Seconds/Percentage of Total", 1, true },
    { "MinPer", "Minutes/Percentage of Total", 60, true },
    { "HourPer", "Hours/Percentage of Total", 3600, true },
};

struct report {
    bool no_header;
    struct table_layout layout;
    const struct unit *unit;
    struct job_selection selection;
    const char *format;
    const char *asked_resources; /* NULL without --tres. */
    int64_t start, end, now;
    uint64_t top_count;
    bool groups_accounts;
    bool as_tree;

    /* A report of job sizes has a column for each range of CPUs, in place of each resource. */
    bool by_size;
    const char *grouping;
    uint64_t size_starts[MAX_RESOURCES]; /* The fewest CPUs of each range. */
    bool counts_jobs;
    bool is_flat;              /* An account leaves out those beneath it. */
    bool accounts_are_parents; /* The lines are of those beneath the accounts named. */

    const char *cluster;
    GPtrArray *resources; /* Their names. Each array of amounts is in this order, times seconds. */
    guint shown;          /* The one that is being printed. */
    GHashTable *sums;     /* "user account" to its struct line. */
    int64_t allocated[MAX_RESOURCES];
    int64_t capacity[MAX_RESOURCES];
    int64_t down[MAX_RESOURCES];
    int64_t maintenance[MAX_RESOURCES];
    int64_t planned[MAX_RESOURCES];
    int64_t joules;
    struct downtime *downtime; /* These two only for the report of the whole cluster. */
    struct planned_time *planned_time;
    GPtrArray *lines;
};

struct line {
    const struct report *report;
    const char *user; /* Empty on an account's own line. */
    char *account;
    const char *parent; /* Only on an account's own line. */
    uint32_t depth;
    int64_t joules;
    int64_t used[];
};

static struct line *line_new(const struct report *report, const char *user, const char *account)
{
    struct line *line = g_malloc0(sizeof(*line) + report->resources->len * sizeof(*line->used));
    line->report = report;
    line->user = user;
    message_text_set(&line->account, account);
    return line;
}

static void line_free(void *line)
{
    message_text_set(&((struct line *)line)->account, NULL);
    g_free(line);
}

static void line_add(struct line *line, const int64_t *used, int64_t joules)
{
    line->joules += joules;
    for (guint i = 0; i < line->report->resources->len; i++)
        line->used[i] += used[i];
}

static int64_t line_total(const struct line *line)
{
    int64_t total = 0;
    for (guint i = 0; i < line->report->resources->len; i++)
        total += line->used[i];
    return total;
}

static double percent_of(int64_t part, int64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static struct cell share_cell(const struct report *report, int64_t seconds, int64_t whole)
{
    const struct unit *unit = report->unit;
    double percent = percent_of(seconds, whole);
    if (!unit->seconds)
        return cell_printf("%.2f%%", percent);
    int64_t count = (seconds + unit->seconds / 2) / unit->seconds;
    return unit->with_percent ? cell_printf("%" PRId64 "(%.2f%%)", count, percent)
                              : cell_count(count);
}

static struct cell time_cell(const struct report *report, int64_t seconds)
{
    return share_cell(report, seconds, report->capacity[report->shown]);
}

static struct cell size_cell(const struct field *field, const void *row)
{
    const struct line *line = row;
    int64_t used = line->used[GPOINTER_TO_UINT(field->key)];
    return line->report->counts_jobs ? cell_count(used)
                                     : share_cell(line->report, used, line_total(line));
}

static struct cell proper_name_cell(const char *user)
{
    const struct passwd *entry = *user ? getpwnam(user) : NULL;
    const char *about = entry ? entry->pw_gecos : "";
    return cell_free_text(cell_printf("%.*s", (int)strcspn(about, ","), about).text, NULL);
}

static int64_t unused_seconds(const struct line *line)
{
    const struct report *report = line->report;
    return MAX(report->capacity[report->shown] - line->used[report->shown], 0);
}

/* A job that outlives one of its nodes is still charged for it. */
static int64_t down_seconds(const struct line *line)
{
    return MIN(line->report->down[line->report->shown], unused_seconds(line));
}

static int64_t maintenance_seconds(const struct line *line)
{
    return MIN(line->report->maintenance[line->report->shown],
               unused_seconds(line) - down_seconds(line));
}

static int64_t free_seconds(const struct line *line)
{
    return unused_seconds(line) - down_seconds(line) - maintenance_seconds(line);
}

static int64_t planned_seconds(const struct line *line)
{
    return MIN(line->report->planned[line->report->shown], free_seconds(line));
}

#define GETTER(name, value)                                                                        \
    static struct cell name(const void *row)                                                       \
    {                                                                                              \
        const struct line *line = row;                                                             \
        G_GNUC_UNUSED const struct report *report = line->report;                                  \
        return value;                                                                              \
    }

GETTER(get_cluster, cell_text(report->cluster))
GETTER(get_account,
       cell_free_text(cell_printf("%*s%s", (int)line->depth, "", line->account).text, NULL))
GETTER(get_login, cell_text(line->user))
GETTER(get_proper_name, proper_name_cell(line->user))
GETTER(get_used, time_cell(report, line->used[report->shown]))
GETTER(get_resource, cell_text(report->resources->pdata[report->shown]))
GETTER(get_planned, time_cell(report, planned_seconds(line)))
GETTER(get_maintenance, time_cell(report, maintenance_seconds(line)))
GETTER(get_down, time_cell(report, down_seconds(line)))
GETTER(get_energy, cell_count(line->joules))
GETTER(get_idle, time_cell(report, free_seconds(line) - planned_seconds(line)))
GETTER(get_reported, time_cell(report, report->capacity[report->shown]))
GETTER(get_size_share, cell_printf("%.2f%%", percent_of(line_total(line), *report->allocated)))

/* Those with no width hold times, and are as wide as the unit needs. */
static const struct field fields[] = {
    { "Accounts", .heading = "Account", .get = get_account, .width = 15 },
    { "Allocated", .get = get_used },
    { "Cluster", .get = get_cluster, .width = 9 },
    { "Down", .get = get_down },
    { "Energy", .get = get_energy },
    { "Idle", .get = get_idle },
    { "Login", .get = get_login, .width = 9 },
    { "Planned", .get = get_planned },
    { "PlannedDown", .heading = "PLND Down", .get = get_maintenance },
    { "ProperName", .heading = "Proper Name", .get = get_proper_name, .width = 15 },
    { "Reported", .get = get_reported },
    { "TresName", .heading = "TRES Name", .get = get_resource, .width = 14 },
    { "Used", .get = get_used },
};

/* What a job or a node has. */
struct tres_amounts {
    uint64_t cpus, memory_mib, nodes, billing;
    const char *others; /* "gres/gpu=4,license/matlab=1" */
};

static void tres_amounts_add(const struct report *report, const struct tres_amounts *tres_amounts,
                             int64_t seconds, int64_t *totals)
{
    const uint64_t amounts[] = { [TRES_CPU] = tres_amounts->cpus,
                                 [TRES_MEMORY] = tres_amounts->memory_mib,
                                 [TRES_NODE] = tres_amounts->nodes,
                                 [TRES_BILLING] = tres_amounts->billing };
    AUTO_MESSAGE Tres *others = message_new(&tres__descriptor);
    tres_amend(others, tres_amounts->others, NULL);
    for (guint i = 0; i < report->resources->len; i++) {
        const char *name = report->resources->pdata[i];
        int type = tres_type(name);
        totals[i] +=
            seconds * (int64_t)(type < TRES_GRES ? amounts[type] : tres_count(others, name));
    }
}

static void planned_note(const struct report *report, enum planned_side side,
                         const struct tres_amounts *tres_amounts, int64_t times, int64_t since,
                         int64_t until)
{
    since = MAX(since, report->start);
    until = MIN(until, report->end);
    if (!report->planned_time || since >= until)
        return;
    int64_t amounts[MAX_RESOURCES] = { 0 };
    tres_amounts_add(report, tres_amounts, times, amounts);
    planned_time_note(report->planned_time, side, amounts, since, until);
}

static void wait_count(const struct report *report, const Job *job)
{
    if (!report->planned_time || !job->eligible_time)
        return;
    int64_t end = job->state == JOB__STATE__PENDING ? report->now
                  : job->run                        ? job->run->start_time
                                                    : job->end_time;
    g_autoptr(TaskSet) tasks =
        job->array && *job->array->tasks ? task_set_parse(job->array->tasks, NULL, NULL) : NULL;
    uint32_t cpus = job->requested_cpus ?: job->cpu_count;
    struct tres_amounts wanted = { cpus, job->requested_memory_mib,
                                   job->requested_nodes ?: job->node_count,
                                   job->requested_billing ? job->requested_billing - 1 : cpus,
                                   job->requested_gres };
    planned_note(report, PLANNED_WANTED, &wanted, tasks ? task_set_count(tasks) : 1,
                 job->eligible_time, end);
}

static void size_count(struct line *sum, uint32_t cpus, int64_t seconds)
{
    const struct report *report = sum->report;
    guint range = report->resources->len - 1;
    while (cpus < report->size_starts[range])
        range--;
    sum->used[range] += report->counts_jobs ? 1 : seconds * cpus;
}

static void period_count(struct report *report, const struct job_period *period)
{
    const Job *job = &period->job;
    if (!job->run || job->state == JOB__STATE__PENDING)
        return;
    bool is_active = job->state == JOB__STATE__RUNNING || job->state == JOB__STATE__SUSPENDED;
    int64_t end = is_active ? report->now : job->end_time;
    int64_t seconds = MIN(end, report->end) - MAX(job->run->start_time, report->start);
    if (seconds <= 0)
        return;
    if (report->downtime)
        downtime_job_note(report->downtime, job->run->nodes, job->run->start_time, end);
    double part = (double)seconds / (double)(end - job->run->start_time);
    int64_t joules = (int64_t)(part * (double)job->run->energy_joules);
    seconds -= seconds * job->run->suspended_seconds / (end - job->run->start_time);
    g_autofree char *user = g_ascii_strdown(job_user_name(job), -1); /* As the registry has it. */
    char *key = g_strconcat(user, " ", job->terms->account, NULL);
    struct line *sum = g_hash_table_lookup(report->sums, key);
    if (sum)
        g_free(key);
    else
        g_hash_table_insert(
            report->sums, key,
            sum = line_new(report, g_intern_string(job_user_name(job)), job->terms->account));
    if (report->by_size) {
        if (period->is_last || !report->counts_jobs)
            size_count(sum, job->cpu_count, seconds);
        return;
    }
    struct tres_amounts held = { job->cpu_count, job->run->memory_mib, job->node_count,
                                 job->run->billing ? job->run->billing - 1 : job->cpu_count,
                                 job->run->gres };
    tres_amounts_add(report, &held, seconds, sum->used);
    tres_amounts_add(report, &held, seconds, report->allocated);
    planned_note(report, PLANNED_FREE, &held, -1, job->run->start_time, end);
    sum->joules += joules;
    report->joules += joules;
}

static void job_count(const struct job_row *row, Job *job, void *context)
{
    struct report *report = context;
    report->now = row->view->now;
    wait_count(report, job);
    for (struct job_period period = { 0 }; job_period_next(job, report->now, &period);)
        period_count(report, &period);
}

struct sized_node {
    struct report *report;
    const struct tres_amounts *size;
};

static void downtime_count(int64_t start, int64_t end, bool is_maintenance, void *context)
{
    const struct sized_node *node = context;
    struct report *report = node->report;
    tres_amounts_add(report, node->size, end - start,
                     is_maintenance ? report->maintenance : report->down);
    planned_note(report, PLANNED_FREE, node->size, -1, start, end);
}

static void capacity_count(const NodeResize *size, int64_t since, int64_t until, void *context)
{
    struct report *report = context;
    struct tres_amounts held = { size->cpus, size->memory_mib, size->cpus > 0, size->cpus,
                                 size->others };
    tres_amounts_add(report, &held, until - since, report->capacity);
    planned_note(report, PLANNED_FREE, &held, 1, since, until);
    if (report->downtime)
        downtime_visit(report->downtime, size->node, since, until, downtime_count,
                       &(struct sized_node){ report, &held });
}

static bool capacity_find(struct report *report, GError **error)
{
    return capacity_visit(tool_client(), report->start, MIN(report->end, report->now),
                          capacity_count, report, error);
}

static bool resources_choose(struct report *report, GError **error)
{
    g_autoptr(GPtrArray) tracked = tracked_tres_fetch(tool_client(), error);
    if (!tracked)
        return false;
    g_autofree char *asked = g_ascii_strdown(report->asked_resources ?: "cpu", -1);
    for (guint i = 0; i < tracked->len; i++)
        if (names_contain(asked, "all") || names_contain(asked, tracked->pdata[i]))
            g_ptr_array_add(report->resources, g_strdup(tracked->pdata[i]));
    for (char *rest = asked, *name; (name = strsep(&rest, ","));)
        if (!g_str_equal(name, "all") &&
            !g_ptr_array_find_with_equal_func(tracked, name, g_str_equal, NULL))
            return fault_set(error, FAULT__CODE__BAD_INPUT,
                             "--tres: \"%.80s\" is not cpu, mem, node, billing, or a GRES or "
                             "license in AccountingStorageTRES",
                             name);
    return report->resources->len <= MAX_RESOURCES ||
           fault_set(error, FAULT__CODE__TOO_LARGE, "--tres: name at most %d", MAX_RESOURCES);
}

static bool sizes_choose(struct report *report, GError **error)
{
    if (report->format || report->asked_resources)
        return fault_set(error, FAULT__CODE__UNSUPPORTED,
                         "a report of job sizes takes neither Format nor --tres");
    g_auto(GStrv) bounds =
        g_strsplit(report->grouping ?: "50,250,500,1000", ",", MAX_RESOURCES - 1);
    uint64_t *start = report->size_starts;
    for (char **bound = bounds; *bound; bound++, start++) {
        if (!count_parse(*bound, *start + 1, UINT32_MAX, start + 1, error)) {
            g_prefix_error(error, "Grouping: ");
            return false;
        }
        g_ptr_array_add(report->resources,
                        g_strdup_printf("%" PRIu64 "-%" PRIu64 " CPUs", start[0], start[1] - 1));
    }
    g_ptr_array_add(report->resources, g_strdup_printf(">= %" PRIu64 " CPUs", *start));
    return true;
}

static bool usage_sum(struct report *report, GError **error)
{
    struct job_selection selection = { .users = report->selection.users, .is_of_history = true };
    AUTO_MESSAGE JobFilter *filter = job_selection_parse(&selection, error);
    HistoryQuery history = HISTORY_QUERY__INIT;
    history.filter = filter;
    history.since = report->start;
    history.until = report->end;
    history.every_attempt = history.is_for_report = true;
    return filter && job_history_list(tool_client(), &history,
                                      &(struct job_listing){ 0, NULL, job_count, report }, error);
}

static int lines_compare(const void *first, const void *second)
{
    const struct line *a = *(struct line *const *)first, *b = *(struct line *const *)second;
    return ORDER_OF(*b->used, *a->used) ?: strcmp(a->user, b->user) ?: strcmp(a->account, b->account);
}

static void users_list(struct report *report, const AccountRows *tree)
{
    g_autoptr(GHashTable) by_user = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTableIter each;
    g_hash_table_iter_init(&each, report->sums);
    for (struct line *sum; g_hash_table_iter_next(&each, NULL, (void **)&sum);) {
        if (!names_admit(report->selection.accounts, sum->account))
            continue;
        struct line *line =
            report->groups_accounts ? g_hash_table_lookup(by_user, sum->user) : NULL;
        if (line) {
            names_add(&line->account, sum->account);
        } else {
            g_ptr_array_add(report->lines, line = line_new(report, sum->user, sum->account));
            g_hash_table_insert(by_user, (void *)sum->user, line);
        }
        line_add(line, sum->used, sum->joules);
    }
    g_ptr_array_sort(report->lines, lines_compare);
}

static void top_list(struct report *report, const AccountRows *tree)
{
    users_list(report, tree);
    g_ptr_array_set_size(report->lines, (int)MIN(report->lines->len, report->top_count));
}

static void cluster_list(struct report *report, const AccountRows *tree)
{
    struct line *line = line_new(report, "", "");
    line_add(line, report->allocated, report->joules);
    planned_time_sum(report->planned_time, report->planned);
    g_ptr_array_add(report->lines, line);
}

/* Each account's line is followed by those beneath it, and counts what they used. */
static void tree_sum(struct report *report, const AccountRows *tree)
{
    g_autoptr(GPtrArray) above = g_ptr_array_new();
    for (size_t i = 0; i < tree->n_rows; i++) {
        const Entity *node = tree->rows[i]->association;
        bool is_user = node->kind == ENTITY__KIND__ASSOCIATION;
        g_autofree char *key = g_strconcat(node->name, " ", node->account, NULL);
        const struct line *sum = is_user ? g_hash_table_lookup(report->sums, key) : NULL;
        struct line *line =
            line_new(report, is_user ? node->name : "", is_user ? node->account : node->name);
        line->depth = tree->rows[i]->depth;
        line->parent = is_user ? NULL : node->account;
        while (above->len && ((struct line *)above->pdata[above->len - 1])->depth >= line->depth)
            g_ptr_array_remove_index(above, above->len - 1);
        g_ptr_array_add(above, line);
        g_ptr_array_add(report->lines, line);
        for (guint j = report->is_flat ? MAX(above->len, 2) - 2 : 0; sum && j < above->len; j++)
            line_add(above->pdata[j], sum->used, sum->joules);
        if (sum) /* A user may have an association for each partition. */
            g_hash_table_remove(report->sums, key);
    }
}

static void accounts_list(struct report *report, const AccountRows *tree)
{
    tree_sum(report, tree);
    for (guint i = report->lines->len; i-- > 0;) {
        struct line *line = report->lines->pdata[i];
        line->depth = report->as_tree ? MIN(line->depth, 256) : 0;
        if (!line_total(line) || (report->selection.users && !*line->user))
            g_ptr_array_remove_index(report->lines, i);
    }
}

static int accounts_compare(const void *first, const void *second)
{
    return strcmp((*(struct line *const *)first)->account,
                  (*(struct line *const *)second)->account);
}

static void sizes_list(struct report *report, const AccountRows *tree)
{
    tree_sum(report, tree);
    const char *named = report->selection.accounts ?: report->is_flat ? NULL : ROOT_ACCOUNT;
    for (guint i = report->lines->len; i-- > 0;) {
        struct line *line = report->lines->pdata[i];
        line->depth = 0;
        if (line->parent && line_total(line) &&
            names_admit(named, report->accounts_are_parents ? line->parent : line->account))
            *report->allocated += line_total(line);
        else
            g_ptr_array_remove_index(report->lines, i);
    }
    g_ptr_array_sort(report->lines, accounts_compare);
}

#define USER_FIELDS "Cluster,Login,Proper,Account"
#define CLUSTER_FIELDS "Allocated,Down,PlannedDown,Idle,Planned,Reported"
#define FORMATS(who) who ",Used,Energy", who ",TresName,Used"

static const struct kind {
    const char *topic;
    const char *name;
    const char *title;
    const char *format;
    const char *tres_format; /* With --tres. */
    void (*list)(struct report *report, const AccountRows *tree);
} kinds[] = {
    { "cluster", "Utilization", "Cluster Utilization", "Cluster," CLUSTER_FIELDS,
      "Cluster,TresName," CLUSTER_FIELDS, cluster_list },
    { "cluster", "AccountUtilizationByUser", "Cluster/Account/User Utilization",
      FORMATS("Cluster,Account,Login,Proper"), accounts_list },
    { "cluster", "UserUtilizationByAccount", "Cluster/User/Account Utilization",
      FORMATS(USER_FIELDS), users_list },
    { "job", "SizesByAccount", "Job Sizes", .list = sizes_list },
    { "user", "TopUsage", NULL, FORMATS(USER_FIELDS), top_list },
};

static bool unit_set(void *target, const struct option_def *option, const char *value,
                     GError **error)
{
    for (const struct unit *unit = units; unit < units + G_N_ELEMENTS(units); unit++) {
        if (matches_abbreviation(unit->name, value)) {
            ((struct report *)target)->unit = unit;
            return true;
        }
    }
    return fault_set(error, FAULT__CODE__BAD_INPUT,
                     "\"%.80s\" is not Seconds, Minutes, Hours, Percent, SecPer, MinPer or HourPer",
                     value);
}

#define LAYOUT(kind) NULL, NULL, option_set_constant, offsetof(struct report, layout.parsable), kind

static const struct option_def options[] = {
    { "all_clusters", 'a', .support = SUPPORT_NOT_NEEDED, .help = "There is one cluster." },
    { "cluster", 'M', "NAME", NULL, option_set_cluster, .help = "This cluster's name, or all." },
    { "noheader", 'n', NULL, NULL, option_set_flag, offsetof(struct report, no_header),
      .help = "Leave out the title and the headings." },
    { "parsable", 'p', LAYOUT(TABLE_TERMINATED), .help = "Put | after each field." },
    { "parsable2", 'P', LAYOUT(TABLE_SEPARATED), .help = "Put | between fields." },
    { "time", 't', "UNIT", NULL, unit_set,
      .help = "Seconds, Minutes, Hours, Percent, SecPer, MinPer or HourPer." },
    { "tres", 'T', "LIST", "SREPORT_TRES", option_set_text,
      offsetof(struct report, asked_resources),
      .help = "Report on these, as in cpu,mem,gres/gpu, or on all." },
};

const struct option_table sreport_option_table = {
    .command = "sreport",
    .synopsis = "[OPTION...] cluster|job|user REPORT [Start=TIME] [End=TIME] [KEY=VALUE...]",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = EXIT_FAILURE,
    .has_short_help = true,
};

static bool word_read(struct report *report, char *value, GError **error)
{
    const char *key = strsep(&value, "=");
    if (value && (matches_abbreviation("Start", key) || matches_abbreviation("End", key)))
        return date_parse(value, report->now, true,
                          matches_abbreviation("End", key) ? &report->end : &report->start, error);
    if (value && matches_abbreviation("TopCount", key))
        return count_parse(value, 1, INT32_MAX, &report->top_count, error);
    if (value && matches_abbreviation("Clusters", key))
        client_cluster_set(tool_client(), value);
    else if (value && matches_abbreviation("Accounts", key))
        report->selection.accounts = value;
    else if (value && matches_abbreviation("Users", key))
        report->selection.users = value;
    else if (value && matches_abbreviation("Format", key))
        report->format = value;
    else if (report->by_size && value && matches_abbreviation("Grouping", key))
        report->grouping = value;
    else if (report->by_size && !value && matches_abbreviation("PrintJobCount", key))
        report->counts_jobs = true;
    else if (report->by_size && !value && matches_abbreviation("FlatView", key))
        report->is_flat = true;
    else if (report->by_size && !value && matches_abbreviation("AcctAsParent", key))
        report->accounts_are_parents = true;
    else if (!value && matches_abbreviation("Group", key))
        report->groups_accounts = true;
    else if (!value && matches_abbreviation("Tree", key))
        report->as_tree = true;
    else
        return fault_set(error, FAULT__CODE__BAD_INPUT, "\"%.80s\" is not supported", key);
    return true;
}

static void title_append(GString *out, const struct report *report, const struct kind *kind)
{
    g_autofree char *rule = g_strnfill(80, '-');
    g_autofree char *top = g_strdup_printf("Top %" PRIu64 " Users", report->top_count);
    g_string_append_printf(out, "%s\n%s ", rule, kind->title ?: top);
    date_format(out, report->start);
    date_format(g_string_append(out, " - "), report->end - 1);
    if (kind->list != cluster_list)
        g_string_append_printf(out, " (%" PRId64 " secs)", report->end - report->start);
    const char *resource = report->asked_resources ? "TRES " : "CPU ";
    if (report->counts_jobs)
        g_string_append(out, "\nUnits are in number of jobs ran");
    else if (report->by_size)
        g_string_append_printf(out, "\nTime reported in %s", report->unit->title);
    else
        g_string_append_printf(out, "\nUsage reported in %s%s",
                               report->unit->seconds ? resource : "", report->unit->title);
    g_string_append_printf(out, "\n%s\n", rule);
}

static bool rows_print(struct report *report, const struct kind *kind, const struct field_set *set,
                       const char *format, GError **error)
{
    g_autoptr(Table) table =
        table_parse(set, TABLE_ACCOUNTING, format, &report->layout, tool_notes(), error);
    if (!table)
        return false;
    g_autoptr(GString) out = g_string_new(NULL);
    if (!report->no_header) {
        title_append(out, report, kind);
        table_append_heading(table, out);
    }
    guint rows_per_line = report->by_size ? 1 : report->resources->len;
    for (guint i = 0; i < report->lines->len; i++)
        for (report->shown = 0; report->shown < rows_per_line; report->shown++)
            table_append_row(table, out, report->lines->pdata[i]);
    output_flush(out);
    return true;
}

static bool sizes_print(struct report *report, const struct kind *kind, GError **error)
{
    struct field columns[MAX_RESOURCES + 3] = { { "Cluster", .get = get_cluster, .width = 9 },
                                                { "Account", .get = get_account, .width = 9 } };
    size_t count = 2;
    for (guint i = 0; i < report->resources->len; i++)
        columns[count++] = (struct field){ report->resources->pdata[i], .get_keyed = size_cell,
                                           .key = GUINT_TO_POINTER(i), .width = 13 };
    columns[count++] = (struct field){ "% of cluster", .get = get_size_share, .width = 12 };
    return rows_print(report, kind, &(struct field_set){ NULL, columns, count }, "all", error);
}

static bool lines_print(struct report *report, const struct kind *kind, GError **error)
{
    struct field sized[G_N_ELEMENTS(fields)];
    g_autoptr(GString) out = g_string_new(NULL);
    int width = 8;
    for (report->shown = 0; report->shown < report->resources->len; report->shown++) {
        struct cell widest = time_cell(
            report, MAX(report->capacity[report->shown], report->allocated[report->shown]));
        cell_format(g_string_truncate(out, 0), &widest, &report->layout.style);
        width = MAX(width, (int)out->len);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        sized[i] = fields[i];
        sized[i].width = sized[i].width ?: width;
        if (sized[i].get == get_energy)
            sized[i].width = MAX(width, g_snprintf(NULL, 0, "%" PRId64, report->joules));
    }
    if (report->as_tree)
        sized[0].width = -20;
    const char *usual = report->asked_resources ? kind->tres_format : kind->format;
    return rows_print(report, kind, &(struct field_set){ NULL, sized, G_N_ELEMENTS(sized) },
                      report->format ?: usual, error);
}

static bool report_run(struct report *report, char **words, GError **error)
{
    const struct kind *kind = kinds, *end = kinds + G_N_ELEMENTS(kinds);
    while (kind < end && !(words[0] && words[1] && matches_abbreviation(kind->topic, words[0]) &&
                           matches_abbreviation(kind->name, words[1])))
        kind++;
    if (kind == end)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "the reports are cluster Utilization, cluster AccountUtilizationByUser, "
                         "cluster UserUtilizationByAccount, job SizesByAccount and user TopUsage");
    report->by_size = kind->list == sizes_list;
    for (words += 2; *words; words++)
        if (!word_read(report, *words, error))
            return false;
    if (report->end <= report->start)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "End is not after Start; without End, a report ends at the last midnight");

    AUTO_MESSAGE AccountEdit *about = edit_new(0, SELECTOR__SUBJECT__ASSOCIATION);
    if (report->selection.accounts)
        where_add(about, "Account", report->selection.accounts);
    AccountQuery query = ACCOUNT_QUERY__INIT;
    query.selector = about->selector;
    query.with_subaccounts = query.as_set = query.with_deleted = true;
    const Reply *tree = accounts_fetch(&query, error);
    g_autoptr(Downtime) downtime = NULL;
    if (tree && kind->list == cluster_list) {
        downtime =
            downtime_fetch(tool_client(), report->start, MIN(report->end, report->now), error);
        if (!downtime)
            return false;
        report->downtime = downtime;
    }
    bool needs_capacity =
        kind->list == cluster_list || (report->unit->with_percent && !report->by_size);
    if (!tree || !(report->by_size ? sizes_choose : resources_choose)(report, error))
        return false;
    g_autoptr(PlannedTime) planned = downtime ? planned_time_new(report->resources->len) : NULL;
    report->planned_time = planned;
    if (!usage_sum(report, error) || (needs_capacity && !capacity_find(report, error)))
        return false;
    report->cluster = tree->cluster;
    kind->list(report, tree->accounts);
    return (report->by_size ? sizes_print : lines_print)(report, kind, error);
}

int sreport_main(int argc, char **argv)
{
    g_autoptr(GHashTable) sums = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, line_free);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(line_free);
    g_autoptr(GPtrArray) resources = g_ptr_array_new_with_free_func(g_free);
    struct report report = { .unit = units,
                             .now = time(NULL),
                             .top_count = 10,
                             .sums = sums,
                             .lines = lines,
                             .resources = resources };
    date_parse("00:00", report.now, true, &report.end, NULL);
    date_parse("00:00", report.end - 1, true, &report.start, NULL);
    int first = options_parse(&sreport_option_table, argc, argv, &report);
    GError *error = NULL;
    return report_run(&report, argv + first, &error) || tool_failure(error) ? EXIT_SUCCESS
                                                                            : EXIT_FAILURE;
}
