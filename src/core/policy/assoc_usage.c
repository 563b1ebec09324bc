/* The usage of each account, association and QOS, for sshare and scontrol show assoc_mgr. */
#include "core/policy/private.h"
#include "model/tres.h"

enum {
    TALLIES_PER_STEP = 500,
    MAX_RESTARTS = 3, /* After that, it gets to the end before the accounts can change again. */
};

static void gauges_describe(AssocUsage *row, const struct tally *tally)
{
    row->held = message_new(&tres__descriptor);
    row->minutes = message_new(&tres__descriptor);
    row->run_minutes = message_new(&tres__descriptor);
    GHashTableIter each;
    g_hash_table_iter_init(&each, tally->gauges);
    for (void *name, *value; g_hash_table_iter_next(&each, &name, &value);) {
        const struct gauge *gauge = value;
        if (g_str_equal(name, GAUGE_JOBS)) {
            row->running = (uint64_t)gauge->held;
            row->wall_minutes = gauge->consumed / 60;
        } else if (!g_str_equal(name, GAUGE_USAGE)) {
            bool is_counted_once = tally->tenants && g_str_equal(name, "node");
            tres_set(row->held, name,
                     is_counted_once ? g_hash_table_size(tally->tenants) : (uint64_t)gauge->held);
            tres_set(row->minutes, name, (uint64_t)(gauge->consumed / 60));
            tres_set(row->run_minutes, name, (uint64_t)(MAX(gauge->promised, 0) / 60));
        }
    }
}

static AssocUsage *assoc_usage_new(const struct cluster *cluster, const struct tally *tally,
                                   uint32_t depth)
{
    double total = ledger_root(cluster->ledger)->usage;
    AssocUsage *row = message_new(&assoc_usage__descriptor);
    const Entity *entity = tally->entity;
    bool is_qos = entity->kind == ENTITY__KIND__QOS;
    row->entity = message_copy(is_qos ? entity : registry_effective(cluster->registry, entity));
    const Entity *user = entity->kind == ENTITY__KIND__ASSOCIATION
                             ? registry_find(cluster->registry, ENTITY__KIND__USER, entity->name)
                             : NULL;
    row->is_default = user && g_str_equal(user->account, entity->account);
    if (user) { /* It spares the command a lookup for each row. */
        row->entity->has_uid = user->has_uid;
        row->entity->uid = user->uid;
    }
    row->depth = depth;
    row->norm_shares = tally->norm_shares;
    row->raw_usage = tally->usage;
    row->norm_usage = total > 0 ? tally->usage / total : 0;
    row->effective_usage = tally->effective_usage;
    row->fair_share = tally->fair_share;
    row->level_fair_share = tally->level_fair_share;
    row->submitted = (uint64_t)tally->submitted;
    row->accruing = (uint64_t)tally->accruing;
    gauges_describe(row, tally);
    return row;
}

static bool usage_is_open(const struct cluster *cluster, const struct actor *actor)
{
    return !(cluster->config->private_data & PRIVATE_USAGE) || actor_is_operator(actor);
}

/* Under PrivateData=usage: one's own associations, and the accounts that one coordinates. */
static bool is_visible(const struct cluster *cluster, const struct actor *actor,
                       const Entity *entity)
{
    if (usage_is_open(cluster, actor))
        return true;
    const Entity *me = registry_user(cluster->registry, actor->caller->uid);
    bool is_account = entity->kind == ENTITY__KIND__ACCOUNT;
    return (me && !is_account && g_str_equal(me->name, entity->name)) ||
           registry_coordinated_account(cluster->registry, me,
                                        is_account ? entity->name : entity->account);
}

/* The names of a list in lower case, or NULL for an empty one. The list may be long. */
static GHashTable *name_set_new(const char *list)
{
    if (!*list)
        return NULL;
    GHashTable *set = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *names = g_strdup(list);
    for (char *rest = names, *name; (name = strsep(&rest, ","));)
        g_hash_table_add(set, g_ascii_strdown(name, -1));
    return set;
}

static bool name_set_admits(GHashTable *set, const char *name)
{
    g_autofree char *lower = set ? g_ascii_strdown(name, -1) : NULL;
    return !set || g_hash_table_contains(set, lower);
}

struct wanted {
    GHashTable *accounts;
    GHashTable *users;
    bool only_users;
};

static bool is_wanted(const struct wanted *wanted, const Entity *entity)
{
    if (entity->kind != ENTITY__KIND__ASSOCIATION)
        return !wanted->only_users && name_set_admits(wanted->accounts, entity->name);
    return name_set_admits(wanted->accounts, entity->account) &&
           name_set_admits(wanted->users, entity->name);
}

/* The parts of a QOS whose holders are of this kind. */
static AssocUsage **parts_list(const struct cluster *cluster, const struct tally *qos,
                               const char *kind, size_t *count)
{
    AssocUsage **rows = g_new(AssocUsage *, qos->children->len);
    for (guint i = 0; i < qos->children->len; i++) {
        struct tally *part = qos->children->pdata[i];
        g_auto(GStrv) words = g_strsplit(part->label, " ", 3);
        if (!g_str_equal(words[0], kind))
            continue;
        tally_update(cluster->ledger, part);
        AssocUsage *row = rows[(*count)++] = assoc_usage_new(cluster, part, 1);
        message_text_set(&row->holder, words[1]);
    }
    return rows;
}

static void qos_list(const struct cluster *cluster, GPtrArray *rows)
{
    g_autoptr(GPtrArray) all = registry_all(cluster->registry, ENTITY__KIND__QOS);
    for (guint i = 0; i < all->len; i++) {
        struct tally *tally = ledger_tally(cluster->ledger, all->pdata[i]);
        tally_update(cluster->ledger, tally);
        tally->usage = tally_gauge(tally, GAUGE_USAGE)->consumed;
        AssocUsage *row = assoc_usage_new(cluster, tally, 0);
        row->accounts = parts_list(cluster, tally, "account", &row->n_accounts);
        row->users = parts_list(cluster, tally, "uid", &row->n_users);
        g_ptr_array_add(rows, row);
    }
}

/* A tally whose children are being gone through. */
struct branch {
    const struct tally *tally;
    guint next_child;
};

struct assoc_usages_cursor {
    struct cluster *cluster;
    const struct actor *actor;
    bool with_qos;
    struct wanted wanted;
    unsigned starts;
    uint64_t ledger_openings; /* The tallies last until this changes. */
    GArray *path;             /* struct branch, from the root. */
    GPtrArray *rows;
};

struct assoc_usages_cursor *assoc_usages_cursor_new(struct cluster *cluster,
                                                    const struct actor *actor,
                                                    const AssocUsageQuery *query)
{
    struct assoc_usages_cursor *cursor = g_new(struct assoc_usages_cursor, 1);
    *cursor = (struct assoc_usages_cursor){
        .cluster = cluster,
        .actor = actor,
        .with_qos = query->with_qos,
        .wanted = { name_set_new(query->accounts), name_set_new(query->users), query->only_users },
        .path = g_array_new(false, false, sizeof(struct branch)),
        .rows = g_ptr_array_new_with_free_func(message_free),
    };
    return cursor;
}

void assoc_usages_cursor_free(struct assoc_usages_cursor *cursor)
{
    g_clear_pointer(&cursor->wanted.accounts, g_hash_table_unref);
    g_clear_pointer(&cursor->wanted.users, g_hash_table_unref);
    g_array_unref(cursor->path);
    g_clear_pointer(&cursor->rows, g_ptr_array_unref);
    g_free(cursor);
}

static void tally_enter(struct assoc_usages_cursor *cursor, const struct tally *tally)
{
    if (is_wanted(&cursor->wanted, tally->entity) &&
        is_visible(cursor->cluster, cursor->actor, tally->entity))
        g_ptr_array_add(cursor->rows, assoc_usage_new(cursor->cluster, tally, cursor->path->len));
    g_array_append_val(cursor->path, ((struct branch){ tally }));
}

static void walk_start(struct assoc_usages_cursor *cursor, struct ledger *ledger)
{
    cursor->starts++;
    cursor->ledger_openings = ledger_openings(ledger);
    g_array_set_size(cursor->path, 0);
    g_ptr_array_set_size(cursor->rows, 0);
    ledger_fair_share_compute(ledger, &cursor->cluster->config->priority);
    tally_enter(cursor, ledger_root(ledger));
}

static void walk_advance(struct assoc_usages_cursor *cursor)
{
    struct branch *last = &g_array_index(cursor->path, struct branch, cursor->path->len - 1);
    if (last->next_child < last->tally->children->len)
        tally_enter(cursor, last->tally->children->pdata[last->next_child++]);
    else
        g_array_set_size(cursor->path, cursor->path->len - 1);
}

AssocUsages *assoc_usages_cursor_step(struct assoc_usages_cursor *cursor)
{
    struct cluster *cluster = cursor->cluster;
    policy_refresh(cluster);
    struct ledger *ledger = cluster->ledger;
    if (!cursor->starts || cursor->ledger_openings != ledger_openings(ledger))
        walk_start(cursor, ledger);
    for (int moves = 0; cursor->path->len; moves++) {
        if (moves == 2 * TALLIES_PER_STEP && cursor->starts <= MAX_RESTARTS)
            return NULL;
        walk_advance(cursor);
    }
    if (cursor->with_qos && usage_is_open(cluster, cursor->actor))
        qos_list(cluster, cursor->rows);
    AssocUsages *assoc_usages = message_new(&assoc_usages__descriptor);
    assoc_usages->is_fair_tree = !(cluster->config->priority.flags & PRIORITY_NO_FAIR_TREE);
    assoc_usages->n_rows = cursor->rows->len;
    assoc_usages->rows = (AssocUsage **)g_ptr_array_free(g_steal_pointer(&cursor->rows), false);
    return assoc_usages;
}
