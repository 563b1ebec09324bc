/* sinfo: the nodes and partitions, with the nodes that look alike on one line. */
#include <stdlib.h>
#include <unistd.h>

#include "cmd/sinfo/sinfo.h"

#include "base/text.h"
#include "cli/json_document.h"
#include "cli/options.h"
#include "cli/tool.h"
#include "client/cluster_info.h"
#include "cmd/commands.h"
#include "format/ordering.h"
#include "views/cluster_view.h"
#include "views/node_state.h"
#include "views/reservation_show.h"

enum help { HELP_NONE, HELP_LETTERS, HELP_NAMES, HELP_STATES };

struct sinfo {
    int all;
    bool future;
    bool dead;
    bool responding;
    bool exact;
    bool reasons;
    bool is_long;
    bool by_node;
    bool no_header;
    bool summary;
    bool reservations;
    bool names_cluster;
    bool json;
    enum help help;
    uint32_t interval;
    const char *format;
    enum table_language language;
    const char *nodes;
    const char *partitions;
    const char *sort;
    const char *states;

    struct node_state_filter filter;
    struct table *table;
    struct ordering *ordering;
};

static bool format_set(void *target, const struct option_def *option, const char *value,
                       GError **error)
{
    struct sinfo *sinfo = target;
    sinfo->format = value;
    sinfo->language = option->constant;
    return true;
}

static bool cluster_set(void *target, const struct option_def *option, const char *value,
                        GError **error)
{
    ((struct sinfo *)target)->names_cluster = true;
    return option_set_cluster(target, option, value, error);
}

#define FLAG(member) .set = option_set_flag, .offset = offsetof(struct sinfo, member)
#define TEXT(member) .set = option_set_text, .offset = offsetof(struct sinfo, member)
#define CONSTANT(member, value)                                                                    \
    .set = option_set_constant, .offset = offsetof(struct sinfo, member), .constant = (value)
#define NOT_NEEDED(reason) .support = SUPPORT_NOT_NEEDED, .help = (reason)
#define UNSUPPORTED(reason) .support = SUPPORT_UNSUPPORTED, .help = (reason)

static const struct option_def options[] = {
    { "all", 'a', NULL, "SINFO_ALL", CONSTANT(all, true), .help = "Show hidden partitions too." },
    { "clusters", 'M', "NAME", "SLURM_CLUSTERS", cluster_set,
      .help = "Make sure that this is the cluster of that name." },
    { "dead", 'd', FLAG(dead), .help = "Show only nodes that are not responding." },
    { "exact", 'e', FLAG(exact), .help = "Put nodes of different sizes on different lines." },
    { "federation", 0, NULL, "SINFO_FEDERATION", NOT_NEEDED("No cluster is in a federation.") },
    { "format", 'o', "FORMAT", .set = format_set, .constant = TABLE_LETTERS,
      .help = "Show these fields, as in \"%P %.6D %N\". SINFO_FORMAT replaces the default." },
    { "Format", 'O', "FIELDS", .set = format_set, .constant = TABLE_NAMES,
      .help = "Show these fields, as in \"NodeList:12,Memory:.8\"." },
    { "future", 'F', NULL, "SINFO_FUTURE", FLAG(future),
      .help = "Show nodes in the state FUTURE too." },
    { "helpformat", CONSTANT(help, HELP_LETTERS), .help = "List the letters of --format." },
    { "helpFormat", CONSTANT(help, HELP_NAMES), .help = "List the fields of --Format." },
    { "helpstate", CONSTANT(help, HELP_STATES), .help = "List the states of --states." },
    { "hide", CONSTANT(all, false), .help = "Undo --all." },
    { "iterate", 'i', "SECONDS", .set = option_set_count,
      .offset = offsetof(struct sinfo, interval), .constant = 1,
      .help = "Print the report again at this interval." },
    JSON_OPTION(struct sinfo),
    { "list-reasons", 'R', FLAG(reasons), .help = "Show why nodes are down, drained or failing." },
    { "local", 0, NULL, "SINFO_LOCAL", NOT_NEEDED("No cluster is in a federation.") },
    { "long", 'l', FLAG(is_long), .help = "Show more fields." },
    { "noconvert", NOT_NEEDED("No figure is shown with a unit.") },
    { "Node", 'N', FLAG(by_node), .help = "Show a line for each node in each partition." },
    { "nodes", 'n', "HOSTS", TEXT(nodes), .help = "Show only these nodes." },
    { "noheader", 'h', FLAG(no_header), .help = "Leave out the heading." },
    { "partition", 'p', "NAMES", "SINFO_PARTITION", TEXT(partitions),
      .help = "Show only these partitions." },
    { "reservation", 'T', FLAG(reservations), .help = "Show the reservations instead." },
    { "responding", 'r', FLAG(responding), .help = "Show only nodes that are responding." },
    { "sort", 'S', "KEYS", "SINFO_SORT", TEXT(sort),
      .help = "Sort by these letters of --format, as in \"P,-m\"." },
    { "states", 't', "STATES", TEXT(states),
      .help = "Show only nodes in one of \"idle,mix\", or in all of \"idle&~drain\"." },
    { "summarize", 's', FLAG(summary), .help = "Show one line for each partition." },
    { "verbose", 'v', NOT_NEEDED("Every error comes with its cause.") },
    { "yaml", 0, "[PARSER]", UNSUPPORTED("Use --json.") },
};

static const struct option_table option_table = {
    .command = "sinfo",
    .synopsis = "[OPTION...]",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = EXIT_FAILURE,
};

void sinfo_visit(support_visitor *visit, void *context)
{
    options_visit(&option_table, visit, context);
    fields_visit(&sinfo_fields, visit, context);
}

static const char *format_default(const struct sinfo *sinfo)
{
    if (sinfo->summary)
        return "%#P %.5a %.10l %.16F %N";
    if (sinfo->by_node)
        return sinfo->is_long ? "%#9N %.6D %.#P %.11T %4c %.8z %.6m %.8d %.6w %.8f %20E"
                              : "%#9N %.6D %.#P %6t";
    if (sinfo->reasons)
        return sinfo->is_long ? "%20E %12U %19H %6t %N" : "%20E %9u %19H %N";
    const char *chosen = getenv("SINFO_FORMAT");
    if (chosen && *chosen)
        return chosen;
    return sinfo->is_long ? "%#P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %.11i %N"
                          : "%#P %.5a %.10l %.6D %.6t %N";
}

static bool sinfo_prepare(struct sinfo *sinfo, GError **error)
{
    const char *states = sinfo->states ?: sinfo->reasons ? "down,drain,fail" : "all";
    g_autofree char *keys = g_strconcat(sinfo->sort ?: sinfo->by_node ? "N" : "#P,-t", ",#P", NULL);
    if (!node_state_filter_parse(states, &sinfo->filter, error) ||
        !(sinfo->ordering = ordering_parse(&sinfo_fields, keys, tool_notes(), error)))
        return false;
    if (sinfo->json) { /* The table then serves only to group the nodes into rows. */
        sinfo->language = TABLE_NAMES;
        sinfo->format = "Partition,StateComplete,Features,Gres,GresUsed,Reason,TimeStamp,User,"
                        "Comment,Reservation,CPUs,SocketCoreThread,Memory,Disk,Weight";
    }
    struct table_layout layout = { .style = { .durations = DURATION_SHORT } };
    sinfo->table =
        table_parse(&sinfo_fields, sinfo->language, sinfo->format ?: format_default(sinfo), &layout,
                    tool_notes(), error);
    return sinfo->table != NULL;
}

struct grouping {
    const struct sinfo *sinfo;
    struct arena *arena; /* Holds the rows and their keys. */
    GPtrArray *rows;
    GHashTable *by_key;
    GString *key;
};

static struct sinfo_row *row_new(struct grouping *grouping, const struct sinfo_row *model)
{
    struct sinfo_row *row = arena_alloc(grouping->arena, sizeof(*row));
    *row = (struct sinfo_row){ model->partition, model->partition_index };
    g_ptr_array_add(grouping->rows, row);
    return row;
}

/* Rows are told apart by the text of the fields that their nodes must agree on. */
static struct sinfo_row *row_find(struct grouping *grouping, const struct sinfo_row *single)
{
    const struct sinfo *sinfo = grouping->sinfo;
    unsigned ignored = sinfo->exact ? SINFO_SUMMED : SINFO_SUMMED | SINFO_RANGED;
    GString *key = g_string_truncate(grouping->key, 0);
    for (size_t i = 0; i < table_column_count(sinfo->table); i++) {
        const struct field *field = table_column_field(sinfo->table, i);
        if (!field->get || field->needs & ignored)
            continue;
        struct cell cell = field->get(single);
        if (cell.text)
            text_append(key, cell.text);
        else
            count_format(key, (uint64_t)cell.number);
        g_string_append_c(key, '\n');
    }
    struct sinfo_row *row = g_hash_table_lookup(grouping->by_key, key->str);
    if (!row) {
        row = row_new(grouping, single);
        g_hash_table_insert(grouping->by_key, arena_strdup(grouping->arena, key->str), row);
    }
    return row;
}

static void node_add(struct grouping *grouping, const struct sinfo_row *single)
{
    const NodeInfo *node = single->nodes[0];
    struct sinfo_row *row =
        grouping->sinfo->by_node ? row_new(grouping, single) : row_find(grouping, single);
    if (single->partition_index < row->partition_index) {
        row->partition = single->partition;
        row->partition_index = single->partition_index;
    }
    /* Where partitions share a row, a node that is in several counts once. */
    if (row->count > 0 && row->nodes[row->count - 1] == node)
        return;
    if (row->count == row->room) {
        row->room = 2 * row->room + 1;
        const NodeInfo **nodes = arena_alloc(grouping->arena, row->room * sizeof(*nodes));
        row->nodes = row->count ? memcpy(nodes, row->nodes, row->count * sizeof(*nodes)) : nodes;
    }
    row->nodes[row->count++] = node;
}

static bool node_is_wanted(const struct sinfo *sinfo, const NodeInfo *node)
{
    return !(node->responding ? sinfo->dead : sinfo->responding) &&
           node_state_filter_test(&sinfo->filter, node_state_of(node));
}

enum listing { UNWANTED, WANTED, LISTED };

static enum listing *partitions_choose(const struct sinfo *sinfo, const ClusterInfo *info)
{
    enum listing *listings = g_new0(enum listing, info->n_partitions);
    g_auto(GStrv) names = g_strsplit(sinfo->partitions ?: "", ",", -1);
    for (size_t i = 0; i < info->n_partitions; i++) {
        const PartitionInfo *partition = info->partitions[i];
        if (sinfo->partitions ? g_strv_contains((const char *const *)names, partition->name)
                              : partition_is_shown(partition, sinfo->all))
            listings[i] = WANTED;
    }
    for (char **name = names; *name; name++)
        partition_suggest(info, *name);
    return listings;
}

/* The rows are in `arena`, and the caller frees the array. */
static GPtrArray *rows_gather(const struct sinfo *sinfo, const ClusterInfo *info,
                              struct arena *arena)
{
    g_autoptr(GHashTable) by_key = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) key = g_string_new(NULL);
    struct grouping grouping = { sinfo, arena, g_ptr_array_new(), by_key, key };
    g_autofree enum listing *listings = partitions_choose(sinfo, info);
    for (size_t i = 0; i < info->n_nodes; i++) {
        const NodeInfo *node = info->nodes[i];
        if (!node_is_wanted(sinfo, node))
            continue;
        for (size_t j = 0; j < node->n_partitions; j++) {
            size_t index = node->partitions[j];
            if (listings[index] == UNWANTED)
                continue;
            listings[index] = LISTED;
            node_add(&grouping, &(struct sinfo_row){ info->partitions[index], index, &node, 1 });
        }
    }
    if (!sinfo->by_node && table_needs(sinfo->table) & SINFO_PARTITION)
        for (size_t i = 0; i < info->n_partitions; i++)
            if (listings[i] == WANTED)
                row_new(&grouping, &(struct sinfo_row){ info->partitions[i], i });
    return grouping.rows;
}

static void heading_append(const struct sinfo *sinfo, const Reply *reply, GString *out)
{
    banner_append(out, sinfo->is_long || sinfo->interval,
                  sinfo->names_cluster ? reply->cluster : NULL);
    table_append_heading(sinfo->table, out);
}

static void json_print(const struct sinfo *sinfo, const ClusterInfo *info, struct arena *arena)
{
    g_autoptr(GString) out = g_string_new(NULL);
    json_document_begin(sinfo->reservations ? "reservations" : "sinfo");
    if (sinfo->reservations) {
        for (size_t i = 0; i < info->n_reservations; i++)
            json_record_append(out, reservation_members, info->reservations[i]);
    } else {
        g_autoptr(GPtrArray) rows = rows_gather(sinfo, info, arena);
        ordering_sort(sinfo->ordering, rows);
        for (size_t i = 0; i < rows->len; i++) {
            json_record_append(out, sinfo_members, rows->pdata[i]);
            output_flush_if_full(out);
        }
    }
    output_flush(out);
    json_document_end(NULL);
}

static bool report_print(const struct sinfo *sinfo)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    const Reply *reply =
        sinfo->reservations
            ? cluster_info_fetch_part(tool_client(), CLUSTER_RESERVATIONS, arena, &error)
            : cluster_info_fetch_nodes(tool_client(), sinfo->nodes, sinfo->future, arena, &error);
    if (!reply) {
        tool_fault("slurm_load_partitions: ", error);
        return false;
    }
    if (sinfo->json) {
        json_print(sinfo, reply->cluster_info, arena);
        return true;
    }
    g_autoptr(GString) out = g_string_new(NULL);
    if (sinfo->reservations) {
        reservations_append(out, reply->cluster_info, !sinfo->no_header);
    } else {
        g_autoptr(GPtrArray) rows = rows_gather(sinfo, reply->cluster_info, arena);
        ordering_sort(sinfo->ordering, rows);
        for (size_t i = 0; i < rows->len; i++)
            table_fit(sinfo->table, rows->pdata[i]);
        if (!sinfo->no_header)
            heading_append(sinfo, reply, out);
        for (size_t i = 0; i < rows->len; i++) {
            table_append_row(sinfo->table, out, rows->pdata[i]);
            output_flush_if_full(out);
        }
    }
    output_flush(g_string_append(out, sinfo->interval ? "\n" : ""));
    return true;
}

static void help_print(enum help help)
{
    g_autoptr(GString) out = g_string_new(NULL);
    if (help == HELP_STATES)
        node_state_names_format(out);
    for (size_t i = 0; i < sinfo_fields.count; i++) {
        const struct field *field = &sinfo_fields.fields[i];
        if (help == HELP_NAMES)
            g_string_append_printf(out, "%s\n", field->name);
        else if (help == HELP_LETTERS && field->letter)
            g_string_append_printf(out, "%%%c %s\n", field->letter, field->name);
    }
    output_flush(out);
}

int sinfo_main(int argc, char **argv)
{
    struct sinfo sinfo = { .language = TABLE_LETTERS };
    if (options_parse(&option_table, argc, argv, &sinfo) < argc)
        tool_note("sinfo takes only options: name nodes with -n, and partitions with -p");
    if (sinfo.help != HELP_NONE) {
        help_print(sinfo.help);
        return EXIT_SUCCESS;
    }

    g_autoptr(GError) error = NULL;
    bool good = sinfo_prepare(&sinfo, &error);
    if (!good)
        tool_error("%s", error->message);
    while (good && (good = report_print(&sinfo)) && sinfo.interval)
        sleep(sinfo.interval);
    g_clear_pointer(&sinfo.table, table_free);
    g_clear_pointer(&sinfo.ordering, ordering_free);
    return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
