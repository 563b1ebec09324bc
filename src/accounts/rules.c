/* Who may make a change, and what must hold after it. */
#include "accounts/private.h"
#include "model/tres.h"

enum { MAX_DEPTH = 64 };

/* One change, as it is judged. */
struct request {
    struct registry *registry;
    const struct requester *requester;
    const Entity *me;
    const Entity *before;
    const Entity *after;
    GError **error;
};

bool entity_is_visible(const struct registry *registry, const struct requester *requester,
                       const Entity *entity)
{
    if (requester->level || entity->kind == ENTITY__KIND__QOS)
        return true;
    const Entity *me = registry_user(registry, requester->uid);
    if (registry_coordinated_account(registry, me, entity_account(entity)))
        return true;
    if (entity->kind == ENTITY__KIND__ACCOUNT)
        return !requester->hides_accounts;
    if (me && g_str_equal(me->name, entity->name))
        return true;
    return !requester->hides_users &&
           (entity->kind == ENTITY__KIND__USER || !requester->hides_accounts);
}

/* For what is hidden, the refusal is the same whatever exists. */
static bool deny(const struct request *request, const char *why)
{
    const Entity *entity = request->after ?: request->before;
    bool is_new_in_domain =
        !request->before &&
        registry_coordinated_account(request->registry, request->me, entity->account);
    if (!is_new_in_domain && !entity_is_visible(request->registry, request->requester, entity))
        return fault_set(request->error, FAULT__CODE__ACCESS_DENIED,
                         "this takes an operator, or a coordinator of the account");
    g_autofree char *label = entity_label(entity);
    return fault_set(request->error, FAULT__CODE__ACCESS_DENIED, "%s: %s", label, why);
}

bool default_account_refuse(const Entity *user, GError **error)
{
    return fault_set(error, FAULT__CODE__INVALID_ACCOUNT,
                     "user %s would not be in the default account, %.80s", user->name,
                     user->account);
}

static bool limit_exceeds(const Limit *limit, const Limit *ceiling)
{
    for (size_t i = 0; limit->tres && i < limit->tres->n_items; i++) {
        const Tres__Item *most = tres_find(ceiling->tres, limit->tres->items[i]->name);
        if (most && limit->tres->items[i]->count > most->count)
            return true;
    }
    return limit->count > ceiling->count;
}

static bool limit_is_raised(const Limit *limit, const Entity *before, const Entity *domain)
{
    const Limit none = LIMIT__INIT;
    const Limit *ceiling = entity_limit(domain, limit->kind);
    const Limit *earlier = before ? entity_limit(before, limit->kind) : NULL;
    if (limit->kind == LIMIT__KIND__PRIORITY && !ceiling)
        ceiling = &none;
    if (!ceiling || !limit_exceeds(limit, ceiling))
        return false;
    /* What an operator granted may stay as it is. */
    return !earlier || !messages_are_equal(earlier, limit);
}

/* A coordinator hands out no more than the coordinated account has. */
static bool grant_check(const struct request *request, const Entity *domain)
{
    const Entity *before = request->before, *after = request->after;
    domain = registry_effective(request->registry, domain);
    for (size_t i = 0; i < after->n_limits; i++)
        if (limit_is_raised(after->limits[i], before, domain))
            return deny(request, "a coordinator cannot set a limit above the account's own");
    g_auto(GStrv) names = g_strsplit(after->qos, ",", -1);
    for (char **name = names; *name; name++)
        if (**name != '-' && !names_contain(domain->qos, *name + (**name == '+')) &&
            !(before && names_contain(before->qos, *name)))
            return deny(request, "a coordinator cannot grant a QOS that the account lacks");
    return true;
}

/* Whether it modifies nothing but the text at this offset of the entity. */
static bool changes_only(const struct request *request, size_t member)
{
    if (!request->before || !request->after)
        return false;
    Entity rest = *request->after;
    G_STRUCT_MEMBER(char *, &rest, member) = G_STRUCT_MEMBER(char *, request->before, member);
    return messages_are_equal(request->before, &rest);
}

/* A default counts as granted, so it too must be one that the user has. */
static bool wckeys_are_granted(const Entity *before, const Entity *after)
{
    const char *wckeys = before ? before->wckeys : "";
    const char *chosen = after->default_wckey;
    return g_str_equal(after->wckeys, wckeys) &&
           (!*chosen || names_contain(wckeys, chosen) ||
            (before && g_str_equal(chosen, before->default_wckey)));
}

static bool user_right_check(const struct request *request)
{
    const Entity *before = request->before, *after = request->after, *me = request->me;
    const Entity *user = after ?: before;
    Entity__Level level = request->requester->level;
    Entity__Level was = before ? before->level : ENTITY__LEVEL__None;
    if (user->level != was || !after)
        return (level >= MAX(was, user->level) && level) ||
               deny(request, "nobody may grant or take away a level above their own");
    if (level)
        return true;
    bool coordinates =
        registry_coordinated_account(request->registry, me, after->account) &&
        (!before || registry_coordinated_account(request->registry, me, before->account));
    if (!coordinates && !(before && before == me))
        return deny(request, "this takes an operator, or a coordinator of the default account");
    if (!wckeys_are_granted(before, after))
        return deny(request, "only an operator may grant or take away a WCKey");
    /* So that an account that is hidden and one that is missing look alike. */
    return registry_parent(request->registry, after) ||
           default_account_refuse(after, request->error);
}

/*
 * Usage moves with its account, so a coordinator cannot move one out of the tree that they
 * coordinate.
 */
static bool domain_check(const struct request *request)
{
    const Entity *entity = request->after ?: request->before;
    const Entity *domain =
        registry_coordinated_account(request->registry, request->me, entity->account);
    if (!domain)
        return deny(request, "this takes an operator, or a coordinator of an account above");
    const struct registry *past = registry_with_deleted(request->registry);
    const Entity *earlier = request->before ?: registry_find_same(past, entity);
    if (earlier && !g_str_equal(earlier->account, entity->account) &&
        !registry_is_within(request->before ? request->registry : past, earlier->account,
                            domain->name))
        return deny(request, "only an operator may bring an account from another part of the tree");
    return !request->after || grant_check(request, domain);
}

bool right_check(struct registry *registry, const struct requester *requester, const Entity *before,
                 const Entity *after, GError **error)
{
    const Entity *entity = after ?: before, *me = registry_user(registry, requester->uid);
    const struct request request = { registry, requester, me, before, after, error };
    if (entity->kind == ENTITY__KIND__USER)
        return user_right_check(&request);
    if (requester->level == ENTITY__LEVEL__Administrator)
        return true;
    if (entity->kind == ENTITY__KIND__QOS)
        return deny(&request, "only an administrator may change a QOS");
    if (requester->level)
        return true;
    if (after && after->usage_resets != (before ? before->usage_resets : 0))
        return deny(&request, "only an operator may reset usage");
    if (entity->kind == ENTITY__KIND__ACCOUNT &&
        registry_coordinated_account(registry, me, entity->name) &&
        changes_only(&request, offsetof(Entity, coordinators)))
        return true;
    if (entity->kind == ENTITY__KIND__ASSOCIATION && me && g_str_equal(me->name, entity->name) &&
        changes_only(&request, offsetof(Entity, default_qos)))
        return true;
    return domain_check(&request);
}

static bool qos_names_check(const struct registry *registry, const char *list, GError **error)
{
    g_auto(GStrv) names = g_strsplit(list, ",", -1);
    for (char **item = names; *item; item++) {
        const char *name = *item + (**item == '+' || **item == '-');
        if (!registry_find(registry, ENTITY__KIND__QOS, name))
            return fault_set(error, FAULT__CODE__INVALID_QOS, "there is no QOS \"%.80s\"", name) ||
                   registry_suggest(registry, ENTITY__KIND__QOS, name, error);
    }
    return true;
}

static bool ancestry_check(const struct registry *registry, const Entity *entity, GError **error)
{
    if (entity->kind == ENTITY__KIND__ACCOUNT && g_str_equal(entity->name, ROOT_ACCOUNT))
        return !*entity->account ||
               fault_set(error, FAULT__CODE__BAD_INPUT, "the root account has no parent");
    const Entity *above = registry_parent(registry, entity);
    if (!above)
        return fault_set(error, FAULT__CODE__INVALID_ACCOUNT, "there is no account \"%.80s\"",
                         entity->account);
    for (int depth = 1; above; above = registry_parent(registry, above))
        if (above == entity || ++depth > MAX_DEPTH)
            return fault_set(error, FAULT__CODE__BAD_INPUT,
                             "%s would be beneath itself, or over %d deep", entity->name,
                             MAX_DEPTH);
    return true;
}

/* Whether `target` is among those that the QOS preempts, directly or through others. */
static bool preemption_reaches(const struct registry *registry, const Entity *qos,
                               const Entity *target, GHashTable *seen)
{
    g_auto(GStrv) names = g_strsplit(qos->preempt, ",", -1);
    for (char **name = names; *name; name++) {
        const Entity *next = registry_find(registry, ENTITY__KIND__QOS, *name);
        if (next && next != qos &&
            (next == target || (g_hash_table_add(seen, (void *)next) &&
                                preemption_reaches(registry, next, target, seen))))
            return true;
    }
    return false;
}

static bool preemption_check(const struct registry *registry, const Entity *qos, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    return qos_names_check(registry, qos->preempt, error) &&
           (!preemption_reaches(registry, qos, qos, seen) ||
            fault_set(error, FAULT__CODE__BAD_INPUT, "QOS %s would be part of a preemption loop",
                      qos->name));
}

bool entity_validate(struct registry *registry, const Entity *entity, GError **error)
{
    if (!name_is_plain(entity->name, "") ||
        (*entity->partition && !name_is_plain(entity->partition, "")))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "\"%.80s%s%.80s\" is not a name of up to 128 letters, digits and _-.@$",
                         entity->name, *entity->partition ? "/" : "", entity->partition);
    if (entity->kind == ENTITY__KIND__QOS)
        return preemption_check(registry, entity, error);
    if (!ancestry_check(registry, entity, error))
        return false;
    if (entity->kind == ENTITY__KIND__USER)
        return true;
    if (!qos_names_check(registry, entity->qos, error))
        return false;
    const char *granted = *entity->default_qos ? registry_effective(registry, entity)->qos : NULL;
    return !granted || names_contain(granted, entity->default_qos) ||
           fault_set(error, FAULT__CODE__INVALID_QOS,
                     "the default QOS of %s, \"%.80s\", is not among those it has: %s",
                     entity->name, entity->default_qos, granted);
}
