/*
 * Dumps, in Slurm's format. Each line is "Kind - 'name':Key=value:...", and a Parent line names the
 * account that the following accounts and users are in.
 */
#include <stdio.h>

#include "base/fault.h"
#include "base/names.h"
#include "base/text.h"
#include "cli/tool.h"
#include "cmd/sacctmgr/sacctmgr.h"

enum { EDITS_PER_CALL = 200 };

static void keys_append(GString *out, const Entity *entity, unsigned kinds)
{
    g_autoptr(GString) value = g_string_new(NULL);
    for (const struct entity_key *key = entity_keys; key->name; key++) {
        entity_key_format(g_string_truncate(value, 0), key, entity, true);
        if (value->len && key->kinds & kinds)
            g_string_append_printf(out, ":%s=%s", key->name, value->str);
    }
}

static void association_append(GString *out, const AccountRow *row, const char *cluster)
{
    const Entity *association = row->association;
    bool is_user = association->kind == ENTITY__KIND__ASSOCIATION;
    bool is_root = !*association->account;
    g_string_append_printf(out, "%s - '%s'",
                           is_user   ? "User"
                           : is_root ? "Cluster"
                                     : "Account",
                           is_root ? cluster : association->name);
    if (*association->partition)
        g_string_append_printf(out, ":Partition='%s'", association->partition);
    if (is_user)
        keys_append(out, row->entity, OF_USER);
    if (is_user && *row->coordination)
        g_string_append_printf(out, ":Coordinator='%s'", row->coordination);
    keys_append(out, association, is_root ? OF_ASSOCIATION : OF_TREE);
    g_string_append_c(out, '\n');
}

static const Reply *everything_fetch(Selector__Subject subject, const char *cluster, GError **error)
{
    client_cluster_set(tool_client(), cluster ?: "all");
    Selector selector = SELECTOR__INIT;
    selector.subject = subject;
    AccountQuery query = ACCOUNT_QUERY__INIT;
    query.selector = &selector;
    query.as_set = query.with_coordinators = true;
    return accounts_fetch(&query, error);
}

bool accounts_dump(const char *cluster, const char *path, GError **error)
{
    const Reply *qos = everything_fetch(SELECTOR__SUBJECT__QOS, cluster, error);
    const Reply *tree =
        qos ? everything_fetch(SELECTOR__SUBJECT__ASSOCIATION, cluster, error) : NULL;
    if (!tree)
        return false;
    g_autoptr(GString) out = g_string_new(NULL);
    for (size_t i = 0; i < qos->accounts->n_rows; i++) {
        g_string_append_printf(out, "QOS - '%s'", qos->accounts->rows[i]->entity->name);
        keys_append(out, qos->accounts->rows[i]->entity, OF_QOS);
        g_string_append_c(out, '\n');
    }
    const char *parent = "";
    for (size_t i = 0; i < tree->accounts->n_rows; i++) {
        const AccountRow *row = tree->accounts->rows[i];
        if (!g_str_equal(parent, row->association->account))
            g_string_append_printf(out, "Parent - '%s'\n", row->association->account);
        parent = row->association->account;
        association_append(out, row, tree->cluster);
    }
    g_autofree char *usual = g_strdup_printf("./%s.cfg", tree->cluster);
    return output_file_write(path ?: usual, out->str, out->len, error);
}

/* A colon also stands within quotes, times and names such as gres/gpu:a100. */
static bool colon_ends_piece(const GString *piece, const char *rest)
{
    const char *item = strrchr(piece->str, '/');
    return rest[strcspn(rest, ":=")] == '=' && !(item && !strpbrk(item, "='\""));
}

static GPtrArray *pieces_split(const char *text)
{
    GPtrArray *pieces = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) piece = g_string_new(NULL);
    for (char quote = 0; *text; text++) {
        if (*text == ':' && !quote && colon_ends_piece(piece, text + 1)) {
            g_ptr_array_add(pieces, g_strdup(piece->str));
            g_string_truncate(piece, 0);
            continue;
        }
        if (quote ? *text == quote : *text == '\'' || *text == '"')
            quote = quote ? 0 : *text;
        g_string_append_c(piece, *text);
    }
    g_ptr_array_add(pieces, g_strdup(piece->str));
    return pieces;
}

/* Each is of AccountEdit, and they are sent in this order, since a line may name a later one. */
struct plan {
    GPtrArray *qos_names;
    GPtrArray *lines;
    GPtrArray *coordinators;
    char *parent;
};

static AccountEdit *edit_plan(GPtrArray *edits, Selector__Subject subject, const char *name)
{
    AccountEdit *edit = edit_new(ACCOUNT_EDIT__VERB__LOAD, subject);
    if (subject != SELECTOR__SUBJECT__CLUSTER)
        where_add(edit, "Name", name);
    g_ptr_array_add(edits, edit);
    return edit;
}

static bool line_plan(struct plan *plan, char *line, GError **error)
{
    const char *kind = g_strstrip(strsep(&line, "-"));
    if (!line || !names_contain("Cluster,Parent,Account,User,QOS", kind))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "it does not begin with Cluster, Parent, Account, User or QOS and a dash");
    g_autoptr(GPtrArray) pieces = pieces_split(g_strstrip(line));
    const char *name = pieces->pdata[0];
    char letter = g_ascii_toupper(*kind);
    if (letter == 'P') {
        g_free(plan->parent);
        plan->parent = g_strdup(name);
        return true;
    }
    if (letter == 'Q')
        edit_plan(plan->qos_names, SELECTOR__SUBJECT__QOS, name);
    AccountEdit *edit = edit_plan(plan->lines,
                                  letter == 'Q'   ? SELECTOR__SUBJECT__QOS
                                  : letter == 'C' ? SELECTOR__SUBJECT__CLUSTER
                                  : letter == 'A' ? SELECTOR__SUBJECT__ACCOUNT
                                                  : SELECTOR__SUBJECT__USER,
                                  name);
    if (letter == 'A' || letter == 'U')
        where_add(edit, letter == 'A' ? "Parent" : "Account", plan->parent ?: ROOT_ACCOUNT);
    for (guint i = 1; i < pieces->len; i++) {
        const char *piece = pieces->pdata[i];
        if (letter == 'U' && text_has_prefix(piece, "Coord"))
            where_add(edit_plan(plan->coordinators, SELECTOR__SUBJECT__COORDINATOR, name),
                      "Account", strchr(piece, '=') + 1);
        else
            where_add_word(edit, piece);
    }
    return true;
}

static bool edits_deliver(const GPtrArray *edits, GError **error)
{
    for (guint i = 0; i < edits->len; i += EDITS_PER_CALL)
        if (!edits_send((AccountEdit **)edits->pdata + i, MIN(edits->len - i, EDITS_PER_CALL),
                        false, error))
            return false;
    return true;
}

bool accounts_load(const struct sacctmgr_options *chosen, const char *path, GError **error)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, error))
        return false;
    g_autoptr(GPtrArray) qos_names = g_ptr_array_new_with_free_func(message_free);
    g_autoptr(GPtrArray) edits = g_ptr_array_new_with_free_func(message_free);
    g_autoptr(GPtrArray) coordinators = g_ptr_array_new_with_free_func(message_free);
    struct plan plan = { qos_names, edits, coordinators };
    unsigned number = 0;
    bool is_valid = true;
    for (char *rest = text; rest && is_valid; number++) {
        char *line = g_strstrip(strsep(&rest, "\n"));
        is_valid = !*line || *line == '#' || line_plan(&plan, line, error);
    }
    g_free(plan.parent);
    if (!is_valid) {
        g_prefix_error(error, "%s:%u: ", path, number);
        return false;
    }
    if (!chosen->quiet)
        printf(" Adding or updating %u records\n", edits->len);
    return !commit_confirm(chosen) ||
           (edits_deliver(qos_names, error) && edits_deliver(edits, error) &&
            edits_deliver(coordinators, error));
}
