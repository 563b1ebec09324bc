/* The tables of accounts, users, associations and QOS, with commit and rollback. */
#include "accounts/private.h"
#include "base/text.h"

/* One step of a change. Either may be NULL. */
struct swap {
    Entity *before;
    Entity *after;
};

struct last_ids {
    uint32_t qos;
    uint32_t association;
};

struct registry {
    GHashTable *entities;     /* A set, by what identifies each. */
    GHashTable *users;        /* By uid. */
    GHashTable *invalid_uids; /* A set of uids. */
    GHashTable *effective;    /* An entity to its copy with all that it inherits. */
    GHashTable *unsaved;      /* A set of entities that have only what identifies them. */
    GArray *swaps;            /* Since the last commit. */
    uint64_t revision;
    struct last_ids last_ids;
    struct last_ids committed_ids;
    struct registry *with_deleted; /* NULL in that registry itself. */
};

enum { BUILT_IN_ENTITIES = 4 };

static guint entity_hash(const void *key)
{
    const Entity *entity = key;
    guint hash = g_str_hash(entity->name) + entity->kind;
    if (entity->kind == ENTITY__KIND__ASSOCIATION)
        hash = 31 * hash + 7 * g_str_hash(entity->account) + g_str_hash(entity->partition);
    return hash;
}

/* For one kind. An association for one partition comes ahead of the one for all. */
static int entities_compare(const void *first, const void *second)
{
    const Entity *a = *(Entity *const *)first, *b = *(Entity *const *)second;
    int order = strcmp(a->name, b->name);
    if (order || a->kind != ENTITY__KIND__ASSOCIATION)
        return order;
    return strcmp(a->account, b->account)       ?:
           !*a->partition - !*b->partition ?: strcmp(a->partition, b->partition);
}

static gboolean entity_equal(const void *first, const void *second)
{
    return ((const Entity *)first)->kind == ((const Entity *)second)->kind &&
           entities_compare(&first, &second) == 0;
}

static void swap_make(struct registry *registry, Entity *out, Entity *in)
{
    if (out) {
        g_hash_table_steal(registry->entities, out);
        if (out->has_uid)
            g_hash_table_remove(registry->users, GUINT_TO_POINTER(out->uid));
    }
    if (in) {
        g_hash_table_add(registry->entities, in);
        if (in->has_uid)
            g_hash_table_insert(registry->users, GUINT_TO_POINTER(in->uid), in);
    }
    g_hash_table_remove_all(registry->effective);
    registry->revision++;
}

static void id_assign(struct registry *registry, Entity *entity)
{
    uint32_t *last = entity->kind == ENTITY__KIND__QOS ? &registry->last_ids.qos
                                                       : &registry->last_ids.association;
    if (!entity->id && entity->kind != ENTITY__KIND__USER)
        entity->id = *last + 1;
    *last = MAX(*last, entity->id);
}

/* Takes the entity. It cannot be rolled back. */
static void entity_install(struct registry *registry, Entity *entity)
{
    AUTO_MESSAGE Entity *before = g_hash_table_lookup(registry->entities, entity);
    swap_make(registry, before, entity);
}

void registry_put(struct registry *registry, Entity *entity)
{
    struct swap swap = { g_hash_table_lookup(registry->entities, entity), entity };
    /* A name that comes back is the same record, with its id and what it consumed. */
    const Entity *deleted = swap.before ? NULL : registry_find_same(registry->with_deleted, entity);
    if (deleted) {
        entity->id = deleted->id;
        entity->usage_resets += deleted->usage_resets;
    }
    id_assign(registry, entity);
    swap_make(registry, swap.before, swap.after);
    g_array_append_val(registry->swaps, swap);
}

void registry_drop(struct registry *registry, const Entity *entity)
{
    struct swap swap = { g_hash_table_lookup(registry->entities, entity), NULL };
    swap_make(registry, swap.before, NULL);
    g_array_append_val(registry->swaps, swap);
}

void registry_edits_visit(const struct registry *registry, edit_visitor *visit, void *context)
{
    for (guint i = 0; i < registry->swaps->len; i++) {
        const struct swap *swap = &g_array_index(registry->swaps, struct swap, i);
        if (!swap->before || !swap->after || !messages_are_equal(swap->before, swap->after))
            visit(context, swap->before, swap->after);
    }
}

/* What is kept of an entity that is deleted. It holds no right. */
static Entity *deleted_record_new(const Entity *entity)
{
    Entity *record = message_copy(entity);
    record->is_deleted = true;
    record->has_uid = false;
    record->level = ENTITY__LEVEL__None;
    message_text_set(&record->coordinators, NULL);
    if (record->kind == ENTITY__KIND__USER)
        message_text_set(&record->account, NULL);
    return record;
}

void registry_commit(struct registry *registry)
{
    for (guint i = 0; i < registry->swaps->len; i++) {
        const struct swap *swap = &g_array_index(registry->swaps, struct swap, i);
        Entity *entity = swap->after ? message_copy(swap->after) : deleted_record_new(swap->before);
        entity_install(registry->with_deleted, entity);
        g_hash_table_add(registry->unsaved, entity_new(entity->kind, entity->name, entity->account,
                                                       entity->partition));
        message_free(swap->before);
    }
    g_array_set_size(registry->swaps, 0);
    registry->committed_ids = registry->last_ids;
}

void registry_rollback(struct registry *registry)
{
    for (guint i = registry->swaps->len; i-- > 0;) {
        const struct swap *swap = &g_array_index(registry->swaps, struct swap, i);
        swap_make(registry, swap->after, swap->before);
        message_free(swap->after);
    }
    g_array_set_size(registry->swaps, 0);
    registry->last_ids = registry->committed_ids;
}

void registry_changes_take(struct registry *registry, entity_saver *save, void *context)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, registry->unsaved);
    for (void *key; g_hash_table_iter_next(&each, &key, NULL); g_hash_table_iter_remove(&each))
        save(context, registry_find_same(registry->with_deleted, key));
}

/* Takes the entity. */
static void entity_restore(struct registry *registry, Entity *entity)
{
    id_assign(registry, entity);
    registry->committed_ids = registry->last_ids;
    if (!entity->is_deleted)
        entity_install(registry, message_copy(entity));
    entity_install(registry->with_deleted, entity);
}

void registry_restore(struct registry *registry, const Entity *entity)
{
    entity_restore(registry, message_copy(entity));
}

static struct registry *empty_registry_new(void)
{
    struct registry *registry = g_new(struct registry, 1);
    *registry = (struct registry){
        .entities = g_hash_table_new_full(entity_hash, entity_equal, message_free, NULL),
        .users = g_hash_table_new(NULL, NULL),
        .invalid_uids = g_hash_table_new(NULL, NULL),
        .effective = g_hash_table_new_full(NULL, NULL, NULL, message_free),
        .unsaved = g_hash_table_new_full(entity_hash, entity_equal, message_free, NULL),
        .swaps = g_array_new(false, false, sizeof(struct swap)),
    };
    return registry;
}

struct registry *registry_new(void)
{
    struct registry *registry = empty_registry_new();
    registry->with_deleted = empty_registry_new();
    g_hash_table_unref(registry->with_deleted->invalid_uids);
    registry->with_deleted->invalid_uids = g_hash_table_ref(registry->invalid_uids);
    Entity *account = entity_new(ENTITY__KIND__ACCOUNT, ROOT_ACCOUNT, NULL, NULL);
    message_text_set(&account->description, "default root account");
    message_text_set(&account->organization, ROOT_ACCOUNT);
    message_text_set(&account->qos, NORMAL_QOS);
    entity_restore(registry, account);
    Entity *user = entity_new(ENTITY__KIND__USER, "root", ROOT_ACCOUNT, NULL);
    user->level = ENTITY__LEVEL__Administrator;
    user->has_uid = true;
    entity_restore(registry, user);
    entity_restore(registry, entity_new(ENTITY__KIND__ASSOCIATION, "root", ROOT_ACCOUNT, NULL));
    Entity *qos = entity_new(ENTITY__KIND__QOS, NORMAL_QOS, NULL, NULL);
    message_text_set(&qos->description, "Normal QOS default");
    entity_restore(registry, qos);
    return registry;
}

void registry_free(struct registry *registry)
{
    registry_rollback(registry);
    g_clear_pointer(&registry->with_deleted, registry_free);
    g_array_unref(registry->swaps);
    g_hash_table_unref(registry->unsaved);
    g_hash_table_unref(registry->effective);
    g_hash_table_unref(registry->users);
    g_hash_table_unref(registry->invalid_uids);
    g_hash_table_unref(registry->entities);
    g_free(registry);
}

struct registry *registry_with_deleted(const struct registry *registry)
{
    return registry->with_deleted;
}

uint64_t registry_revision(const struct registry *registry)
{
    return registry->revision;
}

size_t registry_size(const struct registry *registry)
{
    return g_hash_table_size(registry->with_deleted->entities);
}

bool registry_is_default(const struct registry *registry)
{
    return g_hash_table_size(registry->entities) == BUILT_IN_ENTITIES;
}

const Entity *registry_find_same(const struct registry *registry, const Entity *like)
{
    return g_hash_table_lookup(registry->entities, like);
}

const Entity *registry_find(const struct registry *registry, Entity__Kind kind, const char *name)
{
    return registry_find_same(registry, &(Entity){ .kind = kind, .name = (char *)name });
}

const Entity *registry_user_unverified(const struct registry *registry, uint32_t uid)
{
    return g_hash_table_lookup(registry->users, GUINT_TO_POINTER(uid));
}

const Entity *registry_user(const struct registry *registry, uint32_t uid)
{
    bool is_invalid = g_hash_table_contains(registry->invalid_uids, GUINT_TO_POINTER(uid));
    return is_invalid ? NULL : registry_user_unverified(registry, uid);
}

const Entity *registry_association(const struct registry *registry, const char *user,
                                   const char *account, const char *partition)
{
    Entity like = { .kind = ENTITY__KIND__ASSOCIATION,
                    .name = (char *)user,
                    .account = (char *)account,
                    .partition = (char *)partition };
    const Entity *special = registry_find_same(registry, &like);
    like.partition = "";
    return special ?: registry_find_same(registry, &like);
}

const Entity *registry_parent(const struct registry *registry, const Entity *entity)
{
    return registry_find(registry, ENTITY__KIND__ACCOUNT, entity->account);
}

const Entity *registry_effective(struct registry *registry, const Entity *entity)
{
    Entity *effective = g_hash_table_lookup(registry->effective, entity);
    if (effective)
        return effective;
    const Entity *parent = registry_parent(registry, entity);
    const Entity above_root = ENTITY__INIT;
    effective = message_copy(entity);
    entity_inherit(effective, parent ? registry_effective(registry, parent) : &above_root);
    g_hash_table_insert(registry->effective, (void *)entity, effective);
    return effective;
}

GPtrArray *registry_all(const struct registry *registry, Entity__Kind kind)
{
    GPtrArray *all = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, registry->entities);
    for (void *entity; g_hash_table_iter_next(&each, &entity, NULL);)
        if (((Entity *)entity)->kind == kind)
            g_ptr_array_add(all, entity);
    g_ptr_array_sort(all, entities_compare);
    return all;
}

bool registry_is_within(const struct registry *registry, const char *account, const char *list)
{
    const Entity *each = registry_find(registry, ENTITY__KIND__ACCOUNT, account);
    while (each && !names_contain(list, each->name))
        each = registry_parent(registry, each);
    return each || names_contain(list, account);
}

const Entity *registry_coordinated_account(const struct registry *registry, const Entity *user,
                                           const char *account)
{
    const Entity *highest = NULL;
    for (const Entity *each = registry_find(registry, ENTITY__KIND__ACCOUNT, account); user && each;
         each = registry_parent(registry, each))
        if (names_contain(each->coordinators, user->name))
            highest = each;
    return highest;
}

static void uid_set(struct registry *registry, const Entity *user, bool has_uid, uint32_t uid)
{
    Entity *changed = message_copy(user);
    changed->has_uid = has_uid;
    changed->uid = uid;
    registry_put(registry, changed);
}

void registry_uid_set(struct registry *registry, const char *name, uint32_t uid)
{
    const Entity *owner = name ? registry_find(registry, ENTITY__KIND__USER, name) : NULL;
    const Entity *former = registry_user_unverified(registry, uid);
    g_hash_table_remove(registry->invalid_uids, GUINT_TO_POINTER(uid));
    /* Root is uid 0, whatever a name service says. */
    if (owner == former || uid == 0 || g_strcmp0(name, "root") == 0)
        return;
    if (former)
        uid_set(registry, former, false, 0);
    if (owner)
        uid_set(registry, owner, true, uid);
    registry_commit(registry);
}

bool registry_uid_invalidate(struct registry *registry, uint32_t uid)
{
    if (!registry_user_unverified(registry, uid))
        return false;
    g_hash_table_add(registry->invalid_uids, GUINT_TO_POINTER(uid));
    return true;
}

bool registry_suggest(const struct registry *registry, Entity__Kind kind, const char *typed,
                      GError **error)
{
    if (!error)
        return false;
    g_autoptr(GPtrArray) all = registry_all(registry, kind);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++)
        g_ptr_array_add(names, ((const Entity *)all->pdata[i])->name);
    return fault_suggest(error, typed, names);
}
