/* What the files of this directory share. */
#pragma once

#include "accounts/registry.h"
#include "base/fault.h"
#include "base/names.h"
#include "proto/message.h"

/* registry.c. Both can be rolled back, and what they replace lasts until then. */
void registry_put(struct registry *registry, Entity *entity); /* Takes it. */
void registry_drop(struct registry *registry, const Entity *entity);

/* selector.c: which entities some clauses speak of. */
enum naming { BY_ACCOUNT, BY_USER, BY_QOS, BY_PARTITION, BY_PARENT, BY_CLUSTER, NAMING_COUNT };

struct choice {
    Selector__Subject subject;
    char *names[NAMING_COUNT]; /* Each a list, or NULL if it was not given. */
    GPtrArray *others;         /* The clauses that name nothing. Borrowed. */
    bool with_subaccounts;
};
typedef struct choice Choice;

struct choice *choice_new(Selector__Subject subject, Clause *const *clauses, size_t count);
void choice_free(struct choice *choice);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Choice, choice_free)
struct choice *choice_select(const Selector *selector, GError **error);
bool choice_keys_check(const struct choice *choice, GError **error);
bool choice_is_empty(const struct choice *choice);
bool choice_has_key_of(const struct choice *choice, Entity__Kind kind);
bool choice_narrows_associations(const struct choice *choice);
bool choice_holds(const struct choice *choice, struct registry *registry, const Entity *entity);
GPtrArray *choice_entities(const struct choice *choice, struct registry *registry,
                           Entity__Kind kind);
/* Applies the clauses whose keys are of the entity's kind. */
bool choice_apply(const struct choice *choice, Entity *entity, GError **error);

/* rules.c. `before` is NULL for an addition, and `after` for a deletion. */
bool right_check(struct registry *registry, const struct requester *requester, const Entity *before,
                 const Entity *after, GError **error);
bool entity_validate(struct registry *registry, const Entity *entity, GError **error);
bool entity_is_visible(const struct registry *registry, const struct requester *requester,
                       const Entity *entity); /* Under PrivateData. */
bool default_account_refuse(const Entity *user, GError **error);

/* listing.c */
AccountRow *rows_add(AccountRows *rows, const Entity *entity);

static inline const char *entity_account(const Entity *entity)
{
    return entity->kind == ENTITY__KIND__ACCOUNT ? entity->name : entity->account;
}
