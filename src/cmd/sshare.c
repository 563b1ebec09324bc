/* sshare: the shares of each account and user, beside what they have used. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/json_document.h"
#include "cli/tool.h"
#include "cmd/commands.h"
#include "format/table.h"
#include "model/entity.h"
#include "model/tres.h"
#include "views/job_listing.h"

struct sshare {
    const char *accounts;
    const char *users;
    const char *format;
    bool all_users;
    bool only_users;
    bool is_long;
    bool with_partition;
    bool no_header;
    bool lists_fields;
    bool json;
    struct table_layout layout;

    const char *cluster;
    bool is_fair_tree;
};

struct line {
    const struct sshare *sshare;
    const AssocUsage *row;
    int indent;
};

static bool is_user(const AssocUsage *row)
{
    return row->entity->kind == ENTITY__KIND__ASSOCIATION;
}

static const char *account_of(const AssocUsage *row)
{
    return is_user(row) ? row->entity->account : row->entity->name;
}

static struct cell real_cell(bool is_shown, double value)
{
    return is_shown ? cell_printf("%f", value) : cell_absent();
}

static struct cell shares_cell(const AssocUsage *row)
{
    if (row->entity->shares == SHARES_OF_PARENT)
        return cell_text("parent");
    return row->depth ? cell_count(row->entity->shares) : cell_absent();
}

static struct cell minutes_limit_cell(const Entity *entity)
{
    const Limit *limit = entity_limit(entity, LIMIT__KIND__GRP_TRES_MINS);
    GString *text = cell_buffer();
    for (size_t i = 0; limit && i < limit->tres->n_items; i++)
        g_string_append_printf(text, "%s%s=%" PRIu64, i ? "," : "", limit->tres->items[i]->name,
                               limit->tres->items[i]->count);
    return cell_text(text->str);
}

/* Slurm lists its built-in resources always, and scripts cut the list by position. */
static struct cell minutes_cell(const Tres *tres)
{
    static const char *const built_in[] = { "cpu",     "mem",     "energy", "node",
                                            "billing", "fs/disk", "vmem",   "pages" };
    GString *text = cell_buffer();
    for (size_t i = 0; i < G_N_ELEMENTS(built_in); i++)
        g_string_append_printf(text, "%s%s=%" PRIu64, i ? "," : "", built_in[i],
                               tres_count(tres, built_in[i]));
    for (size_t i = 0; tres && i < tres->n_items; i++)
        if (tres_type(tres->items[i]->name) >= TRES_GRES)
            g_string_append_printf(text, ",%s=%" PRIu64, tres->items[i]->name,
                                   tres->items[i]->count);
    return cell_text(text->str);
}

#define GETTER(name, value)                                                                        \
    static struct cell name(const void *any)                                                       \
    {                                                                                              \
        const struct line *line = any;                                                             \
        G_GNUC_UNUSED const AssocUsage *row = line->row;                                           \
        return value;                                                                              \
    }

GETTER(get_account, cell_printf("%*s%s", line->indent, "", account_of(row)))
GETTER(get_cluster, cell_text(line->sshare->cluster))
GETTER(get_effective_usage, real_cell(true, row->effective_usage))
GETTER(get_fair_share, real_cell(is_user(row) || !line->sshare->is_fair_tree, row->fair_share))
GETTER(get_minutes_limit, minutes_limit_cell(row->entity))
GETTER(get_minutes, minutes_cell(row->minutes))
GETTER(get_id, cell_count(row->entity->id))
GETTER(get_level, real_cell(row->depth && line->sshare->is_fair_tree, row->level_fair_share))
GETTER(get_norm_shares, real_cell(true, row->norm_shares))
GETTER(get_norm_usage, real_cell(row->depth, row->norm_usage))
GETTER(get_partition, cell_free_text(row->entity->partition, NULL))
GETTER(get_shares, shares_cell(row))
GETTER(get_usage, cell_count((int64_t)(row->raw_usage + 0.5)))
GETTER(get_run_minutes, minutes_cell(row->run_minutes))
GETTER(get_user, cell_text(is_user(row) ? row->entity->name : ""))

static const struct field fields[] = {
    { "Account", .get = get_account, .width = -20 },
    { "Cluster", .get = get_cluster, .width = 10 },
    { "EffectvUsage", .get = get_effective_usage, .width = 13 },
    { "FairShare", .get = get_fair_share, .width = 10 },
    { "GrpTRESMins", .get = get_minutes_limit, .width = 30 },
    { "GrpTRESRaw", .get = get_minutes, .width = 30 },
    { "ID", .get = get_id, .width = 6 },
    { "LevelFS", .get = get_level, .width = 10 },
    { "NormShares", .get = get_norm_shares, .width = 11 },
    { "NormUsage", .get = get_norm_usage, .width = 11 },
    { "Partition", .get = get_partition, .width = 12 },
    { "RawShares", .get = get_shares, .width = 10 },
    { "RawUsage", .get = get_usage, .width = 11 },
    { "TRESRunMins", .get = get_run_minutes, .width = 30 },
    { "User", .get = get_user, .width = 10 },
};
static const struct field_set field_set = { "sshare fields", fields, G_N_ELEMENTS(fields) };

/* Defines the writer of a fraction in an AssocUsage. */
#define FRACTION(name, figure)                                                                     \
    static void name(GString *out, const struct json_member *member, const void *line)             \
    {                                                                                              \
        json_real_limit_append(out, member->key, ((const struct line *)line)->row->figure);        \
    }

FRACTION(norm_shares_write, norm_shares)
FRACTION(norm_usage_write, norm_usage)
FRACTION(effective_usage_write, effective_usage)
FRACTION(fair_share_write, fair_share)
FRACTION(level_write, level_fair_share)
GETTER(get_name, cell_text(row->entity->name))
GETTER(get_parent, cell_text(row->entity->account))
GETTER(get_type, cell_text(is_user(row) ? "USER" : "ASSOCIATION"))

static const struct json_member members[] = {
    { "id", json_count, get_id },
    { "cluster", json_as_text, get_cluster },
    { "name", json_as_text, get_name },
    { "parent", json_as_text, get_parent },
    { "partition", json_as_text, get_partition },
    { "shares_normalized", norm_shares_write },
    { "shares", json_as_limit, get_shares },
    { "effective_usage", effective_usage_write },
    { "usage_normalized", norm_usage_write },
    { "usage", json_count, get_usage },
    JSON_OBJECT("fairshare", { "factor", fair_share_write }, { "level", level_write }),
    { "type", json_as_words, get_type },
    { 0 },
};

#define FLAG(member) NULL, NULL, option_set_flag, offsetof(struct sshare, member)
#define LIST(member) "LIST", NULL, option_extend_list, offsetof(struct sshare, member)
#define LAYOUT(kind) NULL, NULL, option_set_constant, offsetof(struct sshare, layout.parsable), kind

static const struct option_def options[] = {
    { "accounts", 'A', LIST(accounts), .help = "Only these accounts." },
    { "all", 'a', FLAG(all_users), .help = "Show every user." },
    { "clusters", 'M', "NAME", NULL, option_set_cluster, .help = "This cluster's name, or all." },
    { "format", 'o', LIST(format), .help = "The fields to show." },
    { "helpformat", 'e', FLAG(lists_fields), .help = "List the fields." },
    JSON_OPTION(struct sshare),
    { "long", 'l', FLAG(is_long), .help = "Show more fields." },
    { "noheader", 'n', FLAG(no_header), .help = "Leave out the headings." },
    { "parsable", 'p', LAYOUT(TABLE_TERMINATED), .help = "Put | after each field." },
    { "parsable2", 'P', LAYOUT(TABLE_SEPARATED), .help = "Put | between fields." },
    { "partition", 'm', FLAG(with_partition), .help = "Show each association's partition." },
    { "users", 'u', LIST(users), .help = "Show these users instead of yourself." },
    { "Users", 'U', FLAG(only_users), .help = "Leave out the accounts' own lines." },
    { "verbose", 'v', .support = SUPPORT_NOT_NEEDED, .help = "There is nothing more to tell." },
    { "yaml", 0, "[VERSION]", .support = SUPPORT_UNSUPPORTED, .help = "Use --json." },
};

static const struct option_table option_table = {
    .command = "sshare",
    .synopsis = "[OPTION...]",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = EXIT_FAILURE,
    .has_short_help = true,
};

void sshare_visit(support_visitor *visit, void *context)
{
    options_visit(&option_table, visit, context);
    fields_visit(&field_set, visit, context);
}

static char *default_format(const struct sshare *sshare)
{
    bool is_long = sshare->is_long;
    return g_strconcat("Account,User,", sshare->with_partition ? "Partition," : "",
                       "RawShares,NormShares,RawUsage,", is_long ? "NormUsage," : "",
                       "EffectvUsage,FairShare", is_long && sshare->is_fair_tree ? ",LevelFS" : "",
                       is_long ? ",GrpTRESMins,TRESRunMins" : "", NULL);
}

static bool assoc_usages_print(struct sshare *sshare, GError **error)
{
    AssocUsageQuery query = ASSOC_USAGE_QUERY__INIT;
    query.accounts = (char *)sshare->accounts;
    query.users = sshare->all_users ? NULL : (char *)(sshare->users ?: user_name(getuid()));
    query.only_users = sshare->only_users;
    const Reply *reply = tool_call(&REQUEST(STANDING_QUERY, standing_query, &query), error);
    if (!reply)
        return false;
    sshare->cluster = reply->cluster;
    sshare->is_fair_tree = reply->assoc_usages->is_fair_tree;
    g_autofree char *format = g_strdup(sshare->format) ?: default_format(sshare);
    g_autoptr(Table) table =
        table_parse(&field_set, TABLE_ACCOUNTING, format, &sshare->layout, tool_notes(), error);
    if (!table)
        return false;
    g_autoptr(GString) out = g_string_new(NULL);
    if (sshare->json)
        json_document_begin("shares.shares");
    else if (!sshare->no_header)
        table_append_heading(table, out);
    /* A line is indented only beneath an account that is shown. */
    g_autoptr(GHashTable) indents = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < reply->assoc_usages->n_rows; i++) {
        const AssocUsage *row = reply->assoc_usages->rows[i];
        int indent = GPOINTER_TO_INT(g_hash_table_lookup(indents, row->entity->account));
        if (!is_user(row))
            g_hash_table_insert(indents, row->entity->name, GINT_TO_POINTER(indent + 1));
        struct line line = { sshare, row, indent };
        if (sshare->json)
            json_record_append(out, members, &line);
        else
            table_append_row(table, out, &line);
        output_flush_if_full(out);
    }
    output_flush(out);
    if (sshare->json)
        json_document_end(NULL);
    return true;
}

int sshare_main(int argc, char **argv)
{
    struct sshare sshare = { 0 };
    options_parse_all(&option_table, argc, argv, &sshare);
    for (size_t i = 0; sshare.lists_fields && i < G_N_ELEMENTS(fields); i++)
        printf(i % 4 == 3 || i + 1 == G_N_ELEMENTS(fields) ? "%-17s\n" : "%-18s", fields[i].name);
    GError *error = NULL;
    bool is_done = sshare.lists_fields || assoc_usages_print(&sshare, &error);
    return is_done || tool_failure(error) ? EXIT_SUCCESS : EXIT_FAILURE;
}
