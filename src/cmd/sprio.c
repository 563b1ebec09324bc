/* sprio: what each waiting job's priority is made of. */
#include <stdlib.h>

#include "base/fault.h"
#include "base/names.h"
#include "cli/tool.h"
#include "cmd/commands.h"
#include "config/tres_weights.h"
#include "format/ordering.h"
#include "format/table.h"
#include "views/cluster_view.h"
#include "views/job_listing.h"

struct sprio {
    struct job_selection selection;
    const char *format;
    const char *sort;
    bool no_header;
    bool is_long;
    bool is_normalised;
    bool shows_weights;

    const char *cluster;
    const PriorityPage *page; /* For its weights. */
    GArray *tres_weights;
    GPtrArray *lines;
};

struct line {
    const struct sprio *sprio;
    const PriorityRow *row; /* NULL on the line of weights. */
};

static struct cell fraction_cell(double value, int digits)
{
    int64_t rank = (int64_t)(value * 1e9);
    if (digits > 0)
        return cell_ranked(rank, cell_printf("%.*f", digits, value).text);
    /* Most columns are whole numbers, at which printf is slow. It too rounds a half to even. */
    uint64_t whole = (uint64_t)value;
    double rest = value - (double)whole;
    GString *text = cell_buffer();
    count_format(text, whole + (rest > 0.5 || (rest == 0.5 && whole % 2)));
    return cell_ranked(rank, text->str);
}

static double factor_in(const Factors *factors, const struct field *field)
{
    return G_STRUCT_MEMBER(double, factors, GPOINTER_TO_SIZE(field->key));
}

static struct cell get_factor(const struct field *field, const void *row)
{
    const struct line *line = row;
    double weight = factor_in(line->sprio->page->weights, field);
    if (!line->row)
        return fraction_cell(weight, 0);
    double factor = factor_in(line->row->factors, field);
    return g_ascii_isupper(field->letter) ? fraction_cell(weight * factor, 0)
                                          : fraction_cell(weight > 0 ? factor : 0, 7);
}

static struct cell get_tres(const struct field *field, const void *row)
{
    const struct line *line = row;
    if (!line->row)
        return cell_text(line->sprio->page->tres_weights);
    const GArray *weights = line->sprio->tres_weights;
    const Factors *factors = line->row->factors;
    bool is_weighted = g_ascii_isupper(field->letter);
    GString *text = cell_buffer();
    for (size_t i = 0; weights && i < MIN(weights->len, factors->n_tres); i++) {
        const struct weight *weight = &g_array_index(weights, struct weight, i);
        if (factors->tres[i] > 0)
            g_string_append_printf(text, "%s%s=%.*f", text->len ? "," : "", weight->resource,
                                   is_weighted ? 0 : 2,
                                   factors->tres[i] * (is_weighted ? weight->value : 1));
    }
    return cell_text(text->str);
}

#define GETTER(name, value, among_weights)                                                         \
    static struct cell name(const void *any)                                                       \
    {                                                                                              \
        const struct line *line = any;                                                             \
        const PriorityRow *row = line->row;                                                        \
        return row ? (value) : cell_text(among_weights);                                           \
    }

GETTER(get_id, cell_count((int64_t)row->job_id), "Weights")
GETTER(get_cluster, cell_text(line->sprio->cluster), "")
GETTER(get_partition, cell_text(row->partition), "")
GETTER(get_user, cell_text(user_name(row->uid)), "")
GETTER(get_account, cell_free_text(row->account, "(null)"), "")
GETTER(get_qos, cell_free_text(row->qos, NULL), "")
GETTER(get_nice, cell_count(row->nice), "")
GETTER(get_site, cell_count(row->site_factor), "1")
GETTER(get_priority, cell_count(row->priority), "")
GETTER(get_fraction,
       cell_ranked(row->priority, cell_printf("%.14f", (double)row->priority / UINT32_MAX).text),
       "")

/* A capital shows the factor times its weight. */
#define FACTOR(letter, capital, heading, member)                                                   \
    { NULL, letter, heading, .get_keyed = get_factor, .key = (void *)offsetof(Factors, member) },  \
    {                                                                                              \
        NULL, capital, heading, .get_keyed = get_factor, .key = (void *)offsetof(Factors, member)  \
    }

static const struct field fields[] = {
    FACTOR('a', 'A', "AGE", age),
    FACTOR('b', 'B', "ASSOC", association),
    FACTOR('f', 'F', "FAIRSHARE", fair_share),
    FACTOR('j', 'J', "JOBSIZE", size),
    FACTOR('p', 'P', "PARTITION", partition),
    FACTOR('q', 'Q', "QOS", qos),
    { NULL, 'c', "CLUSTER", get_cluster },
    { NULL, 'i', "JOBID", get_id },
    { NULL, 'n', "QOSNAME", get_qos },
    { NULL, 'N', "NICE", get_nice },
    { NULL, 'o', "ACCOUNT", get_account },
    { NULL, 'r', "PARTITION", get_partition },
    { NULL, 'S', "SITE", get_site },
    { NULL, 't', "TRES", .get_keyed = get_tres },
    { NULL, 'T', "TRES", .get_keyed = get_tres },
    { NULL, 'u', "USER", get_user },
    { NULL, 'y', "PRIORITY", get_fraction },
    { NULL, 'Y', "PRIORITY", get_priority },
};
static const struct field_set field_set = { "sprio fields", fields, G_N_ELEMENTS(fields) };

#define FLAG(member) NULL, NULL, option_set_flag, offsetof(struct sprio, member)
#define LIST(member) "LIST", NULL, option_extend_list, offsetof(struct sprio, selection.member)

static const struct option_def options[] = {
    { "clusters", 'M', "NAME", "SLURM_CLUSTERS", option_set_cluster,
      .help = "This cluster's name, or all." },
    { "federation", .support = SUPPORT_NOT_NEEDED, .help = "There is one cluster." },
    { "format", 'o', "FORMAT", "SPRIO_FORMAT", option_set_text, offsetof(struct sprio, format),
      .help = "The fields to show, as in \"%.15i %.10Y\"." },
    { "jobs", 'j', LIST(jobs), .help = "Only these jobs." },
    { "local", .support = SUPPORT_NOT_NEEDED, .help = "There is one cluster." },
    { "long", 'l', FLAG(is_long), .help = "Show every factor." },
    { "noheader", 'h', FLAG(no_header), .help = "Leave out the headings." },
    { "norm", 'n', FLAG(is_normalised), .help = "Show the factors before their weights." },
    { "partition", 'p', LIST(partitions), .help = "Only these partitions." },
    { "sibling", .support = SUPPORT_NOT_NEEDED, .help = "There is one cluster." },
    { "sort", 'S', "KEYS", NULL, option_set_text, offsetof(struct sprio, sort),
      .help = "Sort by these letters, each with - for descending." },
    { "user", 'u', LIST(users), .help = "Only these users' jobs." },
    { "verbose", 'v', .support = SUPPORT_NOT_NEEDED, .help = "There is nothing more to tell." },
    { "weights", 'w', FLAG(shows_weights), .help = "Show the weights." },
};

static const struct option_table option_table = {
    .command = "sprio",
    .synopsis = "[OPTION...]",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = EXIT_FAILURE,
};

void sprio_visit(support_visitor *visit, void *context)
{
    options_visit(&option_table, visit, context);
    fields_visit(&field_set, visit, context);
}

/* Without --long, only the factors that have a weight. */
static char *default_format(const struct sprio *sprio)
{
    bool is_normalised = sprio->is_normalised;
    GString *format = g_string_new("%.15i %9r");
    if (sprio->is_long || sprio->selection.users)
        g_string_append(format, " %.8u");
    if (sprio->is_long && !is_normalised)
        g_string_append(format, " %.8o");
    g_string_append(format, is_normalised ? " %10y" : " %.10Y %.10S");
    for (const struct field *field = fields; field->get_keyed; field++) {
        if (g_ascii_isupper(field->letter) == is_normalised ||
            !(sprio->is_long || factor_in(sprio->page->weights, field) > 0))
            continue;
        if (sprio->is_long && field->letter == 'Q')
            g_string_append(format, " %.10n");
        g_string_append_printf(format, is_normalised ? " %%10%c" : " %%.10%c", field->letter);
    }
    if (sprio->is_long && !is_normalised)
        g_string_append(format, " %.11N");
    if (sprio->is_long || *sprio->page->tres_weights)
        g_string_append(format, is_normalised ? " %20t" : " %.20T");
    return g_string_free(format, false);
}

static void line_add(struct sprio *sprio, const PriorityRow *row)
{
    struct line *line = g_new(struct line, 1);
    *line = (struct line){ sprio, row };
    g_ptr_array_add(sprio->lines, line);
}

static bool lines_fetch(struct sprio *sprio, GError **error)
{
    AUTO_MESSAGE JobFilter *filter = job_selection_parse(&sprio->selection, error);
    PriorityQuery query = PRIORITY_QUERY__INIT;
    query.filter = filter;
    query.after = sprio->shows_weights ? INT64_MAX : 0;
    Request request = REQUEST(PRIORITY_QUERY, priority_query, &query);
    do {
        const Reply *reply = filter ? tool_call(&request, error) : NULL;
        if (!reply)
            return false;
        sprio->cluster = reply->cluster;
        sprio->page = reply->priorities;
        for (size_t i = 0; i < sprio->page->n_rows; i++)
            if (names_admit(sprio->selection.partitions, sprio->page->rows[i]->partition))
                line_add(sprio, sprio->page->rows[i]);
    } while ((query.after = sprio->page->resume_after));
    if (sprio->shows_weights)
        line_add(sprio, NULL);
    else if (sprio->lines->len == 0)
        partitions_suggest(filter);
    return true;
}

static bool lines_print(struct sprio *sprio, GError **error)
{
    g_autoptr(GArray) tres_weights = weights_parse(sprio->page->tres_weights, NULL);
    sprio->tres_weights = tres_weights;
    g_autofree char *format = g_strdup(sprio->format) ?: default_format(sprio);
    g_autoptr(Table) table = table_parse(&field_set, TABLE_LETTERS, format,
                                         &(struct table_layout){ 0 }, tool_notes(), error);
    g_autoptr(Ordering) ordering =
        table ? ordering_parse(&field_set, sprio->sort ?: "i", tool_notes(), error) : NULL;
    if (!ordering)
        return false;
    ordering_sort(ordering, sprio->lines);
    g_autoptr(GString) out = g_string_new(NULL);
    if (sprio->selection.jobs && !sprio->lines->len)
        g_string_append(out, "Unable to find jobs matching user/id(s) specified\n");
    else if (!sprio->no_header)
        table_append_heading(table, out);
    for (guint i = 0; i < sprio->lines->len; i++) {
        table_append_row(table, out, sprio->lines->pdata[i]);
        output_flush_if_full(out);
    }
    output_flush(out);
    return true;
}

int sprio_main(int argc, char **argv)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    struct sprio sprio = { .lines = lines };
    options_parse_all(&option_table, argc, argv, &sprio);
    GError *error = NULL;
    bool is_done = lines_fetch(&sprio, &error) && lines_print(&sprio, &error);
    return is_done || tool_failure(error) ? EXIT_SUCCESS : EXIT_FAILURE;
}
