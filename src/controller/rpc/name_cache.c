#include "controller/rpc/name_cache.h"
#include "controller/support/nss.h"

enum { FRESH_SECONDS = 60 };

/* A cache key is one of these letters followed by a name. */
enum key_kind { UID_OF_USER = 'u', GID_OF_GROUP = 'g' };

struct entry {
    char *key;
    char *name; /* NULL if there is no such user or group. */
    uint32_t id;
    int64_t time_us;
};

struct lookup {
    GPtrArray *entries;
    call_step *again;
};

static void entry_free(void *data)
{
    struct entry *entry = data;
    if (!entry)
        return;
    g_free(entry->key);
    g_free(entry->name);
    g_free(entry);
}

static void lookup_free(void *data)
{
    struct lookup *lookup = data;
    g_ptr_array_unref(lookup->entries);
    g_free(lookup);
}

static void entry_resolve(struct entry *entry)
{
    const char *subject = entry->key + 1;
    entry->name = *entry->key == GID_OF_GROUP ? group_find(subject, &entry->id)
                                              : user_find(subject, &entry->id);
}

static bool entries_resolve(void *data, struct store *unused, GError **error)
{
    const struct lookup *lookup = ((struct call *)data)->state;
    for (guint i = 0; i < lookup->entries->len; i++)
        entry_resolve(lookup->entries->pdata[i]);
    return true;
}

/* An entry may be a minute old, so it never moves a uid between users. Only callers.c does that. */
static void entry_apply(struct controller *controller, const struct entry *entry)
{
    if (!entry || !entry->name)
        return;
    struct cluster *cluster = rounds_core(controller);
    struct registry *registry = cluster_registry(cluster);
    const char *subject = entry->key + 1;
    const Entity *user = registry_find(registry, ENTITY__KIND__USER, subject);
    if (*entry->key == GID_OF_GROUP)
        cluster_group_set(cluster, entry->name, entry->id);
    else if (user && !user->has_uid && !registry_user_unverified(registry, entry->id))
        registry_uid_set(registry, subject, entry->id);
}

static void entries_cache(struct call *call)
{
    struct lookup *lookup = g_steal_pointer(&call->state);
    call_step *again = lookup->again;
    for (guint i = 0; i < lookup->entries->len; i++) {
        struct entry *entry = g_steal_pointer(&lookup->entries->pdata[i]);
        entry->time_us = g_get_monotonic_time();
        g_hash_table_replace(call->controller->names, entry->key, entry);
    }
    lookup_free(lookup);
    call->state_free = NULL;
    again(call);
}

static void keys_add(GPtrArray *keys, enum key_kind kind, GPtrArray *subjects)
{
    for (guint i = 0; i < subjects->len; i++)
        g_ptr_array_add(keys, g_strdup_printf("%c%s", kind, (char *)subjects->pdata[i]));
    g_ptr_array_set_size(subjects, 0);
}

static GPtrArray *keys_of(const struct call *call)
{
    struct cluster *cluster = rounds_core(call->controller);
    const struct registry *registry = cluster_registry(cluster);
    const Request *request = call->request;
    GPtrArray *keys = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) subjects = g_ptr_array_new_with_free_func(g_free);
    if (!call->actor.is_admin)
        cluster_groups_list(cluster, subjects);
    keys_add(keys, GID_OF_GROUP, subjects);
    /* A caller who is not in the registry cannot add users, so look none up. */
    if (request->body_case == REQUEST__BODY_ACCOUNT_CHANGE &&
        (call->actor.is_admin || registry_user(registry, call->actor.caller->uid)))
        for (size_t i = 0; i < request->account_change->n_edits; i++)
            edit_users_list(request->account_change->edits[i], subjects);
    keys_add(keys, UID_OF_USER, subjects);
    return keys;
}

bool call_names_resolve(struct call *call, call_step *again)
{
    struct controller *controller = call->controller;
    if (!controller->names)
        controller->names = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, entry_free);
    g_autoptr(GPtrArray) keys = keys_of(call);
    g_autoptr(GPtrArray) wanted = g_ptr_array_new_with_free_func(entry_free);
    for (guint i = 0; i < keys->len; i++) {
        struct entry *entry = g_hash_table_lookup(controller->names, keys->pdata[i]);
        if (entry && g_get_monotonic_time() - entry->time_us < FRESH_SECONDS * G_TIME_SPAN_SECOND) {
            entry_apply(controller, entry);
            continue;
        }
        entry = g_new0(struct entry, 1);
        entry->key = g_strdup(keys->pdata[i]);
        g_ptr_array_add(wanted, entry);
    }
    if (!wanted->len)
        return true;
    struct lookup *lookup = call->state = g_new(struct lookup, 1);
    *lookup = (struct lookup){ g_steal_pointer(&wanted), again };
    call->state_free = lookup_free;
    call_after_work(call, controller->name_resolvers, entries_resolve, entries_cache);
    return false;
}

void call_uids_register(struct call *call)
{
    g_autoptr(GPtrArray) keys = keys_of(call);
    for (guint i = 0; i < keys->len; i++)
        entry_apply(call->controller, g_hash_table_lookup(call->controller->names, keys->pdata[i]));
}
