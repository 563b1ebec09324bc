#include "controller/calls/callers.h"

#include "controller/support/nss.h"

enum {
    /* A result is cached this long, unless /etc/passwd changes, so a burst costs one lookup. */
    FRESH_US = 1000000,
    /* A stream is opened just after a request, and cannot itself wait for a look-up. */
    RECENT_US = 30000000,
};

/* Each name is interned, or NULL. */
struct lookup_result {
    const char *name;
    const char *user; /* The registry's name for it. */
    struct passwd_version version;
};

/* One uid. Only `found` and `claimant` are the worker's, and only during a look-up. */
struct identity {
    struct controller *controller;
    uint32_t uid;
    struct lookup_result lookup_result;
    int64_t answered_us;
    int64_t asked_us; /* 0 unless a look-up is under way. */
    GQueue waiters;

    const char *claimant; /* Whom the registry knew by this uid. */
    struct lookup_result found;
};

struct waiter {
    GList link; /* To its call. */
    struct identity *identity;
    call_step *next;
};

static struct identity *identity_lookup(const struct controller *controller, uint32_t uid)
{
    GHashTable *identities = controller->identities;
    return identities ? g_hash_table_lookup(identities, GUINT_TO_POINTER(uid)) : NULL;
}

static struct identity *identity_obtain(struct controller *controller, uint32_t uid)
{
    struct identity *identity = identity_lookup(controller, uid);
    if (identity)
        return identity;
    identity = g_new(struct identity, 1);
    *identity = (struct identity){ controller, uid };
    controller->identities = controller->identities ?: g_hash_table_new(NULL, NULL);
    g_hash_table_insert(controller->identities, GUINT_TO_POINTER(uid), identity);
    return identity;
}

static bool identity_is_younger(const struct identity *identity, int64_t age_us)
{
    if (!identity->answered_us || g_get_monotonic_time() - identity->answered_us >= age_us)
        return false;
    return passwd_version_is_current(identity->lookup_result.version);
}

/*
 * A uid with several names keeps the one that the registry knows. The registry's names are in lower
 * case, and "Ada" is "ada" only if nobody else is.
 */
static bool identity_resolve(void *data, struct store *unused, GError **error)
{
    struct identity *identity = data;
    struct lookup_result *found = &identity->found;
    *found = (struct lookup_result){ .version = passwd_version_read() };
    g_autofree char *name = user_name_find(identity->uid);
    if (!name)
        return true;
    g_autofree char *lower = g_ascii_strdown(name, -1);
    const char *claimant = identity->claimant;
    if (claimant && !g_str_equal(claimant, lower) && name_is_of(claimant, identity->uid, false)) {
        found->name = found->user = claimant;
        return true;
    }
    found->name = g_intern_string(name);
    if (g_str_equal(lower, name) || name_is_of(lower, identity->uid, true))
        found->user = g_intern_string(lower);
    return true;
}

static bool is_slurm_user(const struct controller *controller, const char *name)
{
    return name && g_strcmp0(name, rounds_config(controller)->slurm_user) == 0;
}

static bool uid_is_admin(const struct controller *controller, uint32_t uid)
{
    return uid == 0 || uid == controller->own_uid;
}

void caller_rank(struct call *call)
{
    struct actor *actor = &call->actor;
    actor->is_admin = uid_is_admin(call->controller, actor->caller->uid) ||
                      is_slurm_user(call->controller, actor->name);
    cluster_actor_rank(rounds_core(call->controller), actor);
}

static void actor_fill(struct call *call, const struct lookup_result *lookup_result)
{
    struct registry *registry = cluster_registry(rounds_core(call->controller));
    struct actor *actor = &call->actor;
    uint32_t uid = actor->caller->uid;
    if (lookup_result->name)
        registry_uid_set(registry, lookup_result->user, uid);
    else if (registry_uid_invalidate(registry, uid))
        g_ptr_array_add(call->notes,
                        g_strdup_printf("the controller's host cannot look up uid %u, so for now "
                                        "it has no account and no rank",
                                        uid));
    actor->name = lookup_result->name;
    caller_rank(call);
}

static void waiter_leave(struct call *call)
{
    g_autofree struct waiter *waiter = g_steal_pointer(&call->state);
    g_queue_unlink(&waiter->identity->waiters, &waiter->link);
    call->on_end = NULL;
}

static void wait_end(struct call *call)
{
    const struct waiter *waiter = call->state;
    const struct identity *identity = waiter->identity;
    call_step *next = waiter->next;
    /* The look-up that it awaited may have ended, and another have begun. */
    bool is_answered = identity->answered_us >= call->arrival_us;
    waiter_leave(call);
    actor_fill(call, is_answered ? &identity->lookup_result : &(struct lookup_result){ 0 });
    next(call);
}

static void identity_resolved(void *data, const GError *error)
{
    struct identity *identity = data;
    identity->lookup_result = identity->found;
    identity->answered_us = g_get_monotonic_time();
    identity->asked_us = 0;
    for (GList *link = identity->waiters.head; link; link = link->next)
        call_after_pause(link->data, 0, wait_end);
}

static void identity_resolve_start(struct identity *identity)
{
    struct controller *controller = identity->controller;
    const Entity *known =
        registry_user_unverified(cluster_registry(rounds_core(controller)), identity->uid);
    identity->claimant = known ? g_intern_string(known->name) : NULL;
    identity->asked_us = g_get_monotonic_time();
    workers_run_for(controller->name_resolvers, identity->uid, identity_resolve, identity_resolved,
                    identity);
}

void caller_identify(struct call *call, unsigned timeout_seconds, call_step *next)
{
    static const struct lookup_result root = { "root", "root" };
    uint32_t uid = call->actor.caller->uid;
    struct identity *identity = identity_obtain(call->controller, uid);
    if (uid == 0 || identity_is_younger(identity, FRESH_US)) {
        actor_fill(call, uid == 0 ? &root : &identity->lookup_result);
        next(call);
        return;
    }
    if (!identity->asked_us)
        identity_resolve_start(identity);
    struct waiter *waiter = call->state = g_new(struct waiter, 1);
    *waiter = (struct waiter){ { .data = call }, identity, next };
    g_queue_push_tail_link(&identity->waiters, &waiter->link);
    call->on_end = waiter_leave;
    /*
     * The timeout counts from the start of the lookup, so a hung name service delays only the first
     * requests.
     */
    int64_t waited = (g_get_monotonic_time() - identity->asked_us) / G_USEC_PER_SEC;
    call_after_pause(call, (unsigned)MAX((int64_t)timeout_seconds - waited, 0), wait_end);
}

const char *caller_recent_name(const struct controller *controller, const Caller *caller)
{
    const struct identity *identity = identity_lookup(controller, caller->uid);
    return identity && identity_is_younger(identity, RECENT_US) ? identity->lookup_result.name
                                                                : NULL;
}

bool caller_is_admin(const struct controller *controller, const Caller *caller)
{
    return uid_is_admin(controller, caller->uid) ||
           is_slurm_user(controller, caller_recent_name(controller, caller));
}
