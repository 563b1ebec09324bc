/* sacctmgr show problem, and show runawayjobs. */
#include <pwd.h>
#include <stdio.h>

#include "cli/tool.h"
#include "cmd/sacctmgr/sacctmgr.h"

struct problem {
    const char *cluster, *account, *user, *text;
};

static struct cell member_cell(const struct field *field, const void *row)
{
    return cell_text(G_STRUCT_MEMBER(const char *, row, GPOINTER_TO_SIZE(field->key)));
}

#define MEMBER(name) .get_keyed = member_cell, .key = (const void *)offsetof(struct problem, name)

static const struct field fields[] = {
    { "Cluster", MEMBER(cluster), .width = 10 },
    { "Account", MEMBER(account), .width = 10 },
    { "User", MEMBER(user), .width = 10 },
    { "Problem", MEMBER(text), .width = 40 },
};

static const Reply *all_fetch(Selector__Subject subject, GError **error)
{
    AUTO_MESSAGE AccountEdit *about = edit_new(0, subject);
    AccountQuery query = ACCOUNT_QUERY__INIT;
    query.selector = about->selector;
    return accounts_fetch(&query, error);
}

/* In a tree, whatever is beneath a row follows it at once. */
static void empty_accounts_append(Table *table, GString *out, const Reply *reply)
{
    const AccountRows *tree = reply->accounts;
    for (size_t i = 0; i < tree->n_rows; i++) {
        const Entity *node = tree->rows[i]->association;
        bool is_leaf = i + 1 == tree->n_rows || tree->rows[i + 1]->depth <= tree->rows[i]->depth;
        if (is_leaf && node->kind == ENTITY__KIND__ACCOUNT)
            table_append_row(
                table, out,
                &(struct problem){ reply->cluster, node->name, "", "Account has no users" });
    }
}

static void unknown_users_append(Table *table, GString *out, const AccountRows *users)
{
    for (size_t i = 0; i < users->n_rows; i++) {
        const char *name = users->rows[i]->entity->name;
        if (!getpwnam(name))
            table_append_row(table, out,
                             &(struct problem){ "", "", name, "User does not have a uid" });
    }
}

bool problems_show(const struct sacctmgr_options *chosen, const char *format, GError **error)
{
    g_autoptr(Table) table =
        table_parse(&(struct field_set){ NULL, fields, G_N_ELEMENTS(fields) }, TABLE_ACCOUNTING,
                    format ?: "all", &chosen->layout, tool_notes(), error);
    const Reply *reply = table ? all_fetch(SELECTOR__SUBJECT__ASSOCIATION, error) : NULL;
    if (!reply)
        return false;
    g_autoptr(GString) out = g_string_new(NULL);
    if (!chosen->no_header)
        table_append_heading(table, out);
    empty_accounts_append(table, out, reply);
    reply = all_fetch(SELECTOR__SUBJECT__USER, error);
    if (!reply)
        return false;
    unknown_users_append(table, out, reply->accounts);
    output_flush(out);
    return true;
}

/* A runaway is a job that the history thinks is running, and the queue has lost. Here the two are
 * one store, so there can be none. */
bool runaways_show(GError **error)
{
    const Reply *reply = all_fetch(SELECTOR__SUBJECT__CLUSTER, error);
    if (reply)
        printf("Runaway Jobs: No runaway jobs found on cluster %s\n", reply->cluster);
    return reply;
}
