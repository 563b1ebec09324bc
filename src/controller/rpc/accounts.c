/* The requests of sacctmgr, sshare and sprio. */
#include "controller/rpc/name_cache.h"
#include "controller/rpc/requests.h"

enum { MANY_ROWS = 2000 }; /* More than this are packed and freed on a thread. */

struct answer {
    struct requester requester;
    char *cluster;
    struct assoc_usages_cursor *cursor;
    AssocUsages *assoc_usages;
    GBytes *packed;
};

static void answer_free(void *data)
{
    struct answer *answer = data;
    g_free(answer->cluster);
    message_free(answer->assoc_usages);
    g_clear_pointer(&answer->packed, g_bytes_unref);
    g_free(answer);
}

static struct answer *answer_begin(struct call *call)
{
    struct answer *answer = call->state = g_new0(struct answer, 1);
    call->state_free = answer_free;
    answer->cluster = g_strdup(rounds_config(call->controller)->cluster_name);
    return answer;
}

static void answer_pack(struct answer *answer, Reply *reply)
{
    reply->cluster = answer->cluster;
    answer->packed = message_pack(reply);
}

static void answer_send(struct call *call)
{
    call_reply_packed(call, ((struct answer *)call->state)->packed, NULL);
}

static void entity_restore(void *registry, const Entity *entity)
{
    registry_restore(registry, entity);
}

/* Runs on a worker thread, so it loads a private copy of the registry from the store. */
static bool stored_rows_list(void *data, struct store *store, GError **error)
{
    const struct call *call = data;
    struct answer *answer = call->state;
    g_autoptr(Registry) registry = registry_new();
    const struct store_visitor visitor = { .entity = entity_restore, .context = registry };
    if (!store_entities_read(store, &visitor, error))
        return false;
    if (!call->actor.name)
        registry_uid_invalidate(registry, answer->requester.uid);
    AUTO_MESSAGE AccountRows *rows =
        registry_list(registry, &answer->requester, call->request->account_query, error);
    if (rows)
        answer_pack(answer, REPLY_OF(ACCOUNTS, .accounts = rows));
    return rows;
}

static void stored_rows_fetch(struct call *call)
{
    call_after_work(call, call->controller->readers, stored_rows_list, answer_send);
}

void account_query_serve(struct call *call)
{
    struct cluster *cluster = rounds_core(call->controller);
    struct registry *registry = cluster_registry(cluster);
    struct requester requester = cluster_requester(cluster, &call->actor);
    if (registry_size(registry) > MANY_ROWS && !rounds_outage(call->controller)) {
        struct answer *answer = answer_begin(call);
        answer->requester = requester;
        answer->requester.cluster = answer->cluster;
        call_after_commit(call, stored_rows_fetch);
        return;
    }
    g_autoptr(GError) error = NULL;
    AUTO_MESSAGE AccountRows *rows =
        registry_list(registry, &requester, call->request->account_query, &error);
    call_answer(call, REPLY_OF(ACCOUNTS, .accounts = rows), error);
}

void account_change_serve(struct call *call)
{
    g_autoptr(GError) error = NULL;
    AUTO_MESSAGE AccountRows *rows = NULL;
    if (store_check(call, &error))
        rows = cluster_accounts_change(rounds_core(call->controller), &call->actor,
                                       call->request->account_change, &error);
    if (rows)
        call_uids_register(call);
    call_answer(call, REPLY_OF(ACCOUNTS, .accounts = rows), error);
}

static bool assoc_usages_pack(void *call, struct store *unused, GError **error)
{
    struct answer *answer = ((struct call *)call)->state;
    AUTO_MESSAGE AssocUsages *assoc_usages = g_steal_pointer(&answer->assoc_usages);
    answer_pack(answer, REPLY_OF(ASSOC_USAGES, .assoc_usages = assoc_usages));
    return true;
}

static void assoc_usages_gather(struct call *call)
{
    struct answer *answer = call->state;
    rounds_core(call->controller); /* The cursor reads the core's time. */
    answer->assoc_usages = assoc_usages_cursor_step(answer->cursor);
    if (!answer->assoc_usages)
        call_after_pause(call, 0, assoc_usages_gather);
    else if (answer->assoc_usages->n_rows > MANY_ROWS && !rounds_outage(call->controller))
        call_after_work(call, call->controller->readers, assoc_usages_pack, answer_send);
    else
        call_reply(call, REPLY_OF(ASSOC_USAGES, .assoc_usages = answer->assoc_usages));
}

static void cursor_close(struct call *call)
{
    g_clear_pointer(&((struct answer *)call->state)->cursor, assoc_usages_cursor_free);
}

void standing_query_serve(struct call *call)
{
    answer_begin(call)->cursor = assoc_usages_cursor_new(
        rounds_core(call->controller), &call->actor, call->request->standing_query);
    call->on_end = cursor_close;
    assoc_usages_gather(call);
}

void priority_query_serve(struct call *call)
{
    g_autoptr(GError) error = NULL;
    AUTO_MESSAGE PriorityPage *page = cluster_priorities_list(
        rounds_core(call->controller), &call->actor, call->request->priority_query, &error);
    call_answer(call, REPLY_OF(PRIORITIES, .priorities = page), error);
}
