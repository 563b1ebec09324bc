/*
 * Accounts, users, associations and qualities of service. It has no clock, file or name service:
 * whoever drives it says which uid a user's name stands for.
 *
 * Entities are borrowed, and last until the registry's revision changes.
 */
#pragma once

#include "base/names.h"
#include "model/entity.h"

struct registry;
typedef struct registry Registry;

struct registry *registry_new(void); /* With the account and user root, and the QOS normal. */
void registry_free(struct registry *registry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Registry, registry_free)
void registry_restore(struct registry *registry, const Entity *entity);
uint64_t registry_revision(const struct registry *registry);
size_t registry_size(const struct registry *registry);     /* Its entities, deleted or not. */
bool registry_is_default(const struct registry *registry); /* It has only what it began with. */
/* Only for reading: the registry as of its last commit, with all that it has ever deleted. */
struct registry *registry_with_deleted(const struct registry *registry);

/* Each returns NULL if there is none. */
const Entity *registry_find(const struct registry *registry, Entity__Kind kind, const char *name);
const Entity *registry_find_same(const struct registry *registry, const Entity *like);
const Entity *registry_user(const struct registry *registry, uint32_t uid);
/* Even if invalidated. */
const Entity *registry_user_unverified(const struct registry *registry, uint32_t uid);
/* The one for that partition, or else the one for every partition. */
const Entity *registry_association(const struct registry *registry, const char *user,
                                   const char *account, const char *partition);
const Entity *registry_parent(const struct registry *registry, const Entity *entity);

/* An account or association with all that it inherits. */
const Entity *registry_effective(struct registry *registry, const Entity *entity);
GPtrArray *registry_all(const struct registry *registry, Entity__Kind kind); /* Sorted. */
/* Adds the nearest name of that kind to an error that is set. Returns false. */
bool registry_suggest(const struct registry *registry, Entity__Kind kind, const char *typed,
                      GError **error);
/* Whether the account, or one above it, is in the list. */
bool registry_is_within(const struct registry *registry, const char *account, const char *list);
/* The highest account, from this one upwards, that the user coordinates. Accepts a NULL user. */
const Entity *registry_coordinated_account(const struct registry *registry, const Entity *user,
                                           const char *account);

/* From now on the uid is this user's and no other's. With NULL or an unknown name it is nobody's.
 */
void registry_uid_set(struct registry *registry, const char *name, uint32_t uid);
/* Until it is set again, the uid is no user's. Returns whether it was one's. */
bool registry_uid_invalidate(struct registry *registry, uint32_t uid);

/* Each accepts NULL. */
static inline uint32_t entity_priority(const Entity *entity)
{
    const Limit *priority = entity ? entity_limit(entity, LIMIT__KIND__PRIORITY) : NULL;
    return priority ? (uint32_t)priority->count : 0;
}

static inline bool qos_has_flag(const Entity *qos, const char *flag)
{
    return qos && names_contain(qos->flags, flag);
}

/* Who asks for a change or a listing. */
struct requester {
    uint32_t uid;
    Entity__Level level;
    const char *cluster;
    bool hides_users; /* These two are from PrivateData. */
    bool hides_accounts;
};

/*
 * Makes an edit, as far as it gets, and appends a row for each entity that it touches. Edits stand
 * only after registry_commit(), and registry_rollback() undoes them.
 */
bool registry_edit(struct registry *registry, const struct requester *requester,
                   const AccountEdit *edit, AccountRows *touched, GError **error);
void registry_commit(struct registry *registry);
void registry_rollback(struct registry *registry);

/* Each change since the last commit. An addition has no `before`, and a deletion no `after`. */
typedef void edit_visitor(void *context, const Entity *before, const Entity *after);
void registry_edits_visit(const struct registry *registry, edit_visitor *visit, void *context);

/* Hands over, once, each entity that commits have changed or deleted. */
typedef void entity_saver(void *context, const Entity *entity);
void registry_changes_take(struct registry *registry, entity_saver *save, void *context);

AccountRows *registry_list(struct registry *registry, const struct requester *requester,
                           const AccountQuery *query, GError **error); /* Caller frees. */

/* The user names that an edit may add, for look-up. Appends copies. */
void edit_users_list(const AccountEdit *edit, GPtrArray *names);
