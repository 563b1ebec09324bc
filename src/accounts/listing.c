/* The rows of sacctmgr's listings, without what PrivateData hides. */
#include "accounts/private.h"
#include "base/order.h"

struct lister {
    struct registry *registry;
    const struct requester *requester;
    const AccountQuery *query;
    const struct choice *where;
    GPtrArray *accounts;
    GHashTable *beneath; /* An account to its associations, and then the accounts beneath it. */
    AccountRows *rows;
};

AccountRow *rows_add(AccountRows *rows, const Entity *entity)
{
    /* The array doubles whenever its length is a power of two. */
    if ((rows->n_rows & (rows->n_rows - 1)) == 0)
        rows->rows = g_renew(AccountRow *, rows->rows, MAX(2 * rows->n_rows, 1));
    AccountRow *row = rows->rows[rows->n_rows++] = message_new(&account_row__descriptor);
    row->entity = entity ? message_copy(entity) : NULL;
    return row;
}

static bool is_visible(const struct lister *lister, const Entity *entity)
{
    return entity_is_visible(lister->registry, lister->requester, entity);
}

static bool is_listed(const struct lister *lister, const Entity *entity)
{
    return choice_holds(lister->where, lister->registry, entity) && is_visible(lister, entity);
}

static void coordination_fill(const struct lister *lister, AccountRow *row, const Entity *entity)
{
    if (entity->kind == ENTITY__KIND__ACCOUNT)
        for (; entity; entity = registry_parent(lister->registry, entity))
            names_add(&row->coordination, entity->coordinators);
    for (guint i = 0; entity && i < lister->accounts->len; i++) {
        const Entity *account = lister->accounts->pdata[i];
        if (lister->query->as_set
                ? names_contain(account->coordinators, entity->name)
                : !!registry_coordinated_account(lister->registry, entity, account->name))
            names_add(&row->coordination, account->name);
    }
}

static void row_add(const struct lister *lister, const Entity *entity, const Entity *association)
{
    struct registry *registry = lister->registry;
    AccountRow *row = rows_add(lister->rows, entity);
    if (entity && lister->query->with_coordinators)
        coordination_fill(lister, row, entity);
    if (!association)
        return;
    row->association = message_copy(
        lister->query->as_set ? association : registry_effective(registry, association));
    if (association->kind == ENTITY__KIND__ASSOCIATION)
        row->is_default =
            g_str_equal(registry_find(registry, ENTITY__KIND__USER, association->name)->account,
                        association->account);
    while ((association = registry_parent(registry, association)))
        row->depth++;
}

static void children_index(const struct lister *lister, const GPtrArray *children)
{
    for (guint i = 0; i < children->len; i++) {
        const Entity *parent = registry_parent(lister->registry, children->pdata[i]);
        GPtrArray *known = g_hash_table_lookup(lister->beneath, parent);
        if (!known)
            g_hash_table_insert(lister->beneath, (void *)parent, known = g_ptr_array_new());
        g_ptr_array_add(known, children->pdata[i]);
    }
}

static void tree_list(const struct lister *lister, const Entity *node)
{
    if (is_listed(lister, node))
        row_add(lister,
                node->kind == ENTITY__KIND__ACCOUNT
                    ? node
                    : registry_find(lister->registry, ENTITY__KIND__USER, node->name),
                node);
    const GPtrArray *children = g_hash_table_lookup(lister->beneath, node);
    for (guint i = 0; children && i < children->len; i++)
        tree_list(lister, children->pdata[i]);
}

static void accounts_list(const struct lister *lister)
{
    bool joined = lister->query->with_associations;
    for (guint i = 0; i < lister->accounts->len; i++) {
        const Entity *account = lister->accounts->pdata[i];
        if (is_listed(lister, account))
            row_add(lister, account, joined ? account : NULL);
        const GPtrArray *children = g_hash_table_lookup(lister->beneath, account);
        for (guint j = 0; joined && children && j < children->len; j++) {
            const Entity *child = children->pdata[j];
            if (child->kind == ENTITY__KIND__ASSOCIATION && is_listed(lister, child))
                row_add(lister, account, child);
        }
    }
}

static void users_list(const struct lister *lister, const GPtrArray *associations)
{
    const Entity *last = NULL;
    for (guint i = 0; i < associations->len; i++) {
        const Entity *association = associations->pdata[i];
        const Entity *user = registry_find(lister->registry, ENTITY__KIND__USER, association->name);
        bool joined = lister->query->with_associations;
        if ((user == last && !joined) ||
            !choice_holds(lister->where, lister->registry, association) ||
            !(is_visible(lister, association) || (!joined && is_visible(lister, user))))
            continue;
        row_add(lister, user, joined ? association : NULL);
        last = user;
    }
}

static int ids_compare(const void *first, const void *second)
{
    const Entity *a = *(Entity *const *)first, *b = *(Entity *const *)second;
    return ORDER_OF(a->id, b->id);
}

static void rows_fill(struct lister *lister)
{
    const Entity *root = registry_find(lister->registry, ENTITY__KIND__ACCOUNT, ROOT_ACCOUNT);
    g_autoptr(GPtrArray) associations = registry_all(lister->registry, ENTITY__KIND__ASSOCIATION);
    g_autoptr(GPtrArray) qos_list = NULL;
    children_index(lister, associations);
    children_index(lister, lister->accounts);
    switch (lister->where->subject) {
    case SELECTOR__SUBJECT__USER:
        users_list(lister, associations);
        break;
    case SELECTOR__SUBJECT__ASSOCIATION:
        tree_list(lister, root);
        break;
    case SELECTOR__SUBJECT__CLUSTER:
        row_add(lister, root, root);
        break;
    case SELECTOR__SUBJECT__QOS:
        qos_list = choice_entities(lister->where, lister->registry, ENTITY__KIND__QOS);
        g_ptr_array_sort(qos_list, ids_compare);
        for (guint i = 0; i < qos_list->len; i++)
            rows_add(lister->rows, qos_list->pdata[i]);
        break;
    default:
        accounts_list(lister);
    }
}

AccountRows *registry_list(struct registry *registry, const struct requester *requester,
                           const AccountQuery *query, GError **error)
{
    g_autoptr(Choice) where = choice_select(query->selector, error);
    if (!where)
        return NULL;
    where->with_subaccounts = query->with_subaccounts;
    if (query->with_deleted)
        registry = registry_with_deleted(registry);
    g_autoptr(GPtrArray) accounts = registry_all(registry, ENTITY__KIND__ACCOUNT);
    g_autoptr(GHashTable) beneath =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    struct lister lister = {
        registry, requester, query, where, accounts, beneath, message_new(&account_rows__descriptor)
    };
    if (!where->names[BY_CLUSTER] || names_contain(where->names[BY_CLUSTER], requester->cluster))
        rows_fill(&lister);
    return lister.rows;
}
