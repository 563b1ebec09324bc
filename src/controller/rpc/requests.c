#include "controller/rpc/requests.h"

#include "base/fault.h"
#include "controller/agents/agents.h"
#include "controller/calls/callers.h"
#include "controller/rpc/feed.h"
#include "controller/rpc/name_cache.h"
#include "controller/rpc/reconfigure.h"
#include "controller/rpc/transactions.h"
#include "controller/rpc/waits.h"
#include "controller/state/diagnostics.h"
#include "controller/state/recovery.h"
#include "ipc/request_table.h"

/* How long a request waits for its caller's name, before it goes on without. */
enum { QUERY_LOOKUP_SECONDS = 2, CHANGE_LOOKUP_SECONDS = 8 };

static void cluster_query_serve(struct call *call)
{
    g_autoptr(GError) error = NULL;
    if (!cluster_query_check(call, &error)) {
        call_fail(call, error);
        return;
    }
    /* Do not show nodes as not responding just after the controller itself disconnected them. */
    if (agents_are_reconnecting(call->controller->agents)) {
        call_after_pause(call, 1, cluster_query_serve);
        return;
    }
    const ClusterQuery *query = call->request->cluster_query;
    const struct cluster *cluster = rounds_core(call->controller);
    AUTO_MESSAGE ClusterInfo *info = cluster_describe(cluster, query);
    cluster_info_restrict(call, info);

    g_autoptr(Arena) arena = arena_new();
    ClusterInfo with_nodes = *info;
    if (!query->without_nodes)
        cluster_nodes_list(cluster, &call->actor, query, &with_nodes, arena, &error);
    call_answer(call, REPLY_OF(CLUSTER_INFO, .cluster_info = &with_nodes), error);
}

static void config_query_serve(struct call *call)
{
    AUTO_MESSAGE Settings *settings = config_describe(rounds_config(call->controller));
    call_reply(call, REPLY_OF(CONFIG, .config = settings));
}

static void diagnostics_query_serve(struct call *call)
{
    const struct cluster *cluster = rounds_core(call->controller);
    Diagnostics figures = diagnostics_describe(call->controller->diagnostics);
    figures.open_calls = calls_count(call->controller->calls);
    cluster_job_counts_fill(cluster, &figures);
    if (call_is_restricted(call, PRIVATE_JOBS | PRIVATE_USERS))
        figures.n_by_user = 0;
    call_reply(call, REPLY_OF(DIAGNOSTICS, .diagnostics = &figures));
    g_free(figures.by_type);
    g_free(figures.by_user);
}

static void diagnostics_reset_serve(struct call *call)
{
    diagnostics_reset(call->controller->diagnostics);
    call_reply(call, NULL);
}

static call_step *const handlers[] = {
    [REQUEST__BODY_PING] = ping_serve,
    [REQUEST__BODY_ACCOUNT_CHANGE] = account_change_serve,
    [REQUEST__BODY_ACCOUNT_QUERY] = account_query_serve,
    [REQUEST__BODY_STANDING_QUERY] = standing_query_serve,
    [REQUEST__BODY_PRIORITY_QUERY] = priority_query_serve,
    [REQUEST__BODY_SUBMIT] = submit_serve,
    [REQUEST__BODY_JOB_ACTION] = job_action_serve,
    [REQUEST__BODY_QUEUE_QUERY] = queue_query_serve,
    [REQUEST__BODY_HISTORY_QUERY] = history_query_serve,
    [REQUEST__BODY_JOB_WAIT] = job_wait_serve,
    [REQUEST__BODY_SCRIPT_QUERY] = script_query_serve,
    [REQUEST__BODY_CLUSTER_QUERY] = cluster_query_serve,
    [REQUEST__BODY_OUTAGE_QUERY] = outage_query_serve,
    [REQUEST__BODY_MAINTENANCE_QUERY] = outage_query_serve,
    [REQUEST__BODY_RESIZE_QUERY] = resize_query_serve,
    [REQUEST__BODY_TRANSACTION_QUERY] = transaction_query_serve,
    [REQUEST__BODY_NODE_UPDATE] = node_update_serve,
    [REQUEST__BODY_PARTITION_UPDATE] = partition_update_serve,
    [REQUEST__BODY_RESERVATION_UPDATE] = reservation_update_serve,
    [REQUEST__BODY_CONFIG_QUERY] = config_query_serve,
    [REQUEST__BODY_RECONFIGURE] = reconfigure_serve,
    [REQUEST__BODY_RECOVER] = recover_serve,
    [REQUEST__BODY_BACKUP] = backup_serve,
    [REQUEST__BODY_TAKEOVER] = takeover_serve,
    [REQUEST__BODY_DIAGNOSTICS_QUERY] = diagnostics_query_serve,
    [REQUEST__BODY_DIAGNOSTICS_RESET] = diagnostics_reset_serve,
    [REQUEST__BODY_NODES_WAIT] = nodes_wait_serve,
    [REQUEST__BODY_SUBSCRIBE] = subscribe_serve,
    [REQUEST__BODY_ATTEND] = session_open_serve,
    [REQUEST__BODY_JOB_FINISH] = job_finish_serve,
    [REQUEST__BODY_STEP_CREATE] = step_create_serve,
};

static bool request_check(const struct call *call, GError **error)
{
    const Request *request = call->request;
    if (!request)
        return fault_set(error, FAULT__CODE__BAD_MESSAGE,
                         "the request is not a valid message, or has too many parts");
    if (!request_rules_find(request->body_case) ||
        (size_t)request->body_case >= G_N_ELEMENTS(handlers) || !handlers[request->body_case])
        return fault_set(error, FAULT__CODE__UNSUPPORTED,
                         "the controller, Drover " DROVER_VERSION ", does not know this request");

    const char *cluster = rounds_config(call->controller)->cluster_name;
    if (*request->cluster && g_ascii_strcasecmp(request->cluster, cluster) != 0)
        return fault_set(error, FAULT__CODE__INVALID_CLUSTER,
                         "this cluster is \"%s\", not \"%.80s\"", cluster, request->cluster);
    return true;
}

static void request_admit(struct call *call)
{
    const struct request_rules *rules = request_rules_find(call->request->body_case);
    call_step *serve = handlers[call->request->body_case];
    bool is_change = rules->flags & REQUEST_CHANGES;
    if (is_change && !call_names_resolve(call, request_admit))
        return;
    call->change_us = is_change ? g_get_monotonic_time() : 0;
    if (rules->role == ROLE_ADMIN && !call->actor.is_admin)
        call_refuse(call, FAULT__CODE__INVALID_USER,
                    "only root, SlurmUser and administrators may %s, and uid %u is none of them",
                    rules->admin_action, call->actor.caller->uid);
    else if (is_change)
        call_after_input(call, serve);
    else
        serve(call);
}

void request_dispatch(struct call *call)
{
    struct controller *controller = call->controller;
    g_autoptr(GError) error = NULL;
    if (!request_check(call, &error) ||
        !recovery_request_check(controller, call->request, &error)) {
        call_fail(call, error);
        return;
    }
    if (recovery_request_must_wait(controller, call->request,
                                   agents_node_count(controller->agents))) {
        call_after_pause(call, 1, request_dispatch);
        return;
    }
    bool is_change = request_rules_find(call->request->body_case)->flags & REQUEST_CHANGES;
    caller_identify(call, is_change ? CHANGE_LOOKUP_SECONDS : QUERY_LOOKUP_SECONDS, request_admit);
}
