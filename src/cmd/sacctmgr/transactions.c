/* sacctmgr show transactions. */
#include <time.h>

#include "base/fault.h"
#include "base/names.h"
#include "cli/tool.h"
#include "cmd/sacctmgr/sacctmgr.h"
#include "model/transaction.h"
#include "views/job_listing.h"

#define DEFAULT_FIELDS "Time,Action,Actor,Where,Info"

/* What is wanted. Each text is a borrowed list, or NULL for anything. */
struct search {
    TransactionQuery query;
    const char *accounts, *actions, *actors, *ids, *users;
};

#define GETTER(name, value)                                                                        \
    static struct cell name(const void *row)                                                       \
    {                                                                                              \
        G_GNUC_UNUSED const struct transaction_text *text = row;                                   \
        return value;                                                                              \
    }

GETTER(get_account, cell_free_text(text->account, NULL))
GETTER(get_action, cell_text(text->action))
GETTER(get_actor, cell_free_text(text->transaction->actor, NULL))
GETTER(get_cluster, cell_text(client_cluster_name(tool_client())))
GETTER(get_id, cell_count(text->transaction->id))
GETTER(get_info, cell_free_text(text->info, NULL))
GETTER(get_time, cell_date(text->transaction->time, "Unknown"))
GETTER(get_user, cell_free_text(text->users, NULL))
GETTER(get_where, cell_free_text(text->subject, NULL))

static const struct field fields[] = {
    { "Account", .get = get_account, .width = 10 },
    { "Action", .get = get_action, .width = 20 },
    { "Actor", .get = get_actor, .width = 10 },
    { "Cluster", .get = get_cluster, .width = 10 },
    { "ID", .get = get_id, .width = 6 },
    { "Info", .get = get_info, .width = 20 },
    { "TimeStamp", .heading = "Time", .get = get_time, .width = 19 },
    { "User", .get = get_user, .width = 10 },
    { "Where", .get = get_where, .width = 20 },
};

static bool actions_check(const char *actions, GError **error)
{
    g_autofree char *known = transaction_actions_list();
    g_auto(GStrv) typed = g_strsplit(actions, ",", -1);
    for (char **action = typed; *action; action++)
        if (!names_contain(known, *action))
            return fault_set(error, FAULT__CODE__BAD_INPUT, "\"%.80s\" is not an action, only: %s",
                             *action, known);
    return true;
}

static bool clause_read(struct search *search, const Clause *clause, GError **error)
{
    const char *key = clause->key, *value = clause->value;
    bool is_bare = g_str_equal(key, "Name");
    if (clause->sign != CLAUSE__OPERATOR__SET)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "%.80s takes neither += nor -=", key);
    if (matches_abbreviation("Start", key) || matches_abbreviation("End", key))
        return date_parse(
            value, time(NULL), true,
            matches_abbreviation("End", key) ? &search->query.until : &search->query.since, error);
    if (matches_abbreviation("Accounts", key))
        search->accounts = value;
    else if (matches_abbreviation("Actions", key))
        search->actions = value;
    else if (matches_abbreviation("Actors", key))
        search->actors = value;
    else if (matches_abbreviation("Clusters", key))
        client_cluster_set(tool_client(), value);
    else if (matches_abbreviation("Users", key))
        search->users = value;
    else if ((is_bare || matches_abbreviation("IDs", key)) && !value[strspn(value, "0123456789,")])
        search->ids = value;
    else
        return fault_set(
            error, FAULT__CODE__BAD_INPUT,
            "\"%.80s%s%.80s\" is not supported here, only: Accounts=, Action=, Actor=, "
            "Clusters=, End=, Format=, ID=NUMBER, Start=, Users=, WithAssoc",
            is_bare ? "" : key, is_bare ? "" : "=", value);
    return !search->actions || actions_check(search->actions, error);
}

static bool lists_intersect(const char *wanted, const char *names)
{
    g_auto(GStrv) each = g_strsplit(names, ",", -1);
    for (char **name = each; wanted && *name; name++)
        if (names_contain(wanted, *name))
            return true;
    return !wanted;
}

static bool is_wanted(const struct search *search, const struct transaction_text *text)
{
    g_autofree char *id = g_strdup_printf("%" PRIu64, text->transaction->id);
    return names_admit(search->ids, id) && names_admit(search->actions, text->action) &&
           names_admit(search->actors, text->transaction->actor) &&
           lists_intersect(search->accounts, text->account) &&
           lists_intersect(search->users, text->users);
}

struct listing {
    struct search search;
    const struct table *table;
    GString *out;
};

static void page_print(Reply *reply, void *context)
{
    struct listing *listing = context;
    if (reply->body_case != REPLY__BODY_TRANSACTIONS)
        return;
    const TransactionPage *page = reply->transactions;
    for (size_t i = 0; i < page->n_transactions; i++) {
        g_autoptr(TransactionText) text = transaction_text_new(page->transactions[i]);
        if (is_wanted(&listing->search, text))
            table_append_row(listing->table, listing->out, text);
        output_flush_if_full(listing->out);
    }
    listing->search.query.after = page->resume_after;
}

static bool pages_print(struct listing *listing, GError **error)
{
    Request request = REQUEST(TRANSACTION_QUERY, transaction_query, &listing->search.query);
    g_autoptr(Arena) arena = arena_new();
    do {
        arena_reset(arena);
        if (!client_stream(tool_client(), &request, arena, page_print, listing, error))
            return false;
    } while (listing->search.query.after);
    output_flush(listing->out);
    return true;
}

bool transactions_show(const struct sacctmgr_options *chosen, const struct entity_command *command,
                       GError **error)
{
    struct search search = { TRANSACTION_QUERY__INIT };
    const Selector *selector = command->edit->selector;
    for (size_t i = 0; i < selector->n_where; i++)
        if (!clause_read(&search, selector->where[i], error))
            return false;
    const char *usual =
        command->query.with_associations ? DEFAULT_FIELDS ",User,Account,Cluster" : DEFAULT_FIELDS;
    g_autoptr(Table) table =
        table_parse(&(struct field_set){ NULL, fields, G_N_ELEMENTS(fields) }, TABLE_ACCOUNTING,
                    command->format ?: usual, &chosen->layout, tool_notes(), error);
    if (!table)
        return false;
    g_autoptr(GString) out = g_string_new(NULL);
    if (!chosen->no_header)
        table_append_heading(table, out);
    return pages_print(&(struct listing){ search, table, out }, error);
}
