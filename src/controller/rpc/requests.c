#include "controller/rpc/requests.h"

#include "base/fault.h"
#include "controller/agents/agents.h"
#include "controller/outages.h"
#include "controller/reconfigure.h"
#include "controller/recovery.h"
#include "controller/resizes.h"
#include "controller/rpc/callers.h"
#include "controller/rpc/diagnostics.h"
#include "controller/rpc/feed.h"
#include "controller/rpc/name_cache.h"
#include "controller/rpc/transactions.h"
#include "controller/rpc/waits.h"

/* How long a request waits for its caller's name, before it goes on without. */
enum { QUERY_LOOKUP_SECONDS = 2, CHANGE_LOOKUP_SECONDS = 8 };

/* Rights over one job or account are checked where it is found. */
enum role { ROLE_NOBODY, ROLE_ADMIN, ROLE_ANYONE };

struct request_def {
    enum role allow;
    call_step *serve;
    const char *action; /* For a refusal. */
    bool is_change; /* Dropped if its command has hung up, so that it is never applied unseen. */
};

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

static const struct request_def requests[] = {
    [REQUEST__BODY_PING] = { ROLE_ANYONE, ping_serve },
    [REQUEST__BODY_ACCOUNT_CHANGE] = { ROLE_ANYONE, account_change_serve, .is_change = true },
    [REQUEST__BODY_ACCOUNT_QUERY] = { ROLE_ANYONE, account_query_serve },
    [REQUEST__BODY_STANDING_QUERY] = { ROLE_ANYONE, standing_query_serve },
    [REQUEST__BODY_PRIORITY_QUERY] = { ROLE_ANYONE, priority_query_serve },
    [REQUEST__BODY_SUBMIT] = { ROLE_ANYONE, submit_serve, .is_change = true },
    [REQUEST__BODY_JOB_ACTION] = { ROLE_ANYONE, job_action_serve, .is_change = true },
    [REQUEST__BODY_QUEUE_QUERY] = { ROLE_ANYONE, queue_query_serve },
    [REQUEST__BODY_HISTORY_QUERY] = { ROLE_ANYONE, history_query_serve },
    [REQUEST__BODY_JOB_WAIT] = { ROLE_ANYONE, job_wait_serve },
    [REQUEST__BODY_SCRIPT_QUERY] = { ROLE_ANYONE, script_query_serve },
    [REQUEST__BODY_CLUSTER_QUERY] = { ROLE_ANYONE, cluster_query_serve },
    [REQUEST__BODY_OUTAGE_QUERY] = { ROLE_ANYONE, outage_query_serve },
    [REQUEST__BODY_MAINTENANCE_QUERY] = { ROLE_ANYONE, outage_query_serve },
    [REQUEST__BODY_RESIZE_QUERY] = { ROLE_ANYONE, resize_query_serve },
    [REQUEST__BODY_TRANSACTION_QUERY] = { ROLE_ANYONE, transaction_query_serve },
    [REQUEST__BODY_NODE_UPDATE] = { ROLE_ADMIN, node_update_serve, "change a node", true },
    [REQUEST__BODY_PARTITION_UPDATE] = { ROLE_ADMIN, partition_update_serve, "change a partition",
                                         true },
    [REQUEST__BODY_RESERVATION_UPDATE] = { ROLE_ANYONE, reservation_update_serve,
                                           .is_change = true },
    [REQUEST__BODY_CONFIG_QUERY] = { ROLE_ANYONE, config_query_serve },
    [REQUEST__BODY_RECONFIGURE] = { ROLE_ADMIN, reconfigure_serve, "reconfigure", true },
    [REQUEST__BODY_RECOVER] = { ROLE_ADMIN, recover_serve, "recover the store", true },
    [REQUEST__BODY_BACKUP] = { ROLE_ADMIN, backup_serve, "back up the store" },
    [REQUEST__BODY_TAKEOVER] = { ROLE_ADMIN, takeover_serve, "order a takeover", true },
    [REQUEST__BODY_DIAGNOSTICS_QUERY] = { ROLE_ANYONE, diagnostics_query_serve },
    [REQUEST__BODY_DIAGNOSTICS_RESET] = { ROLE_ADMIN, diagnostics_reset_serve, "reset the figures",
                                          true },
    [REQUEST__BODY_NODES_WAIT] = { ROLE_ANYONE, nodes_wait_serve },
    [REQUEST__BODY_SUBSCRIBE] = { ROLE_ANYONE, subscribe_serve },
    [REQUEST__BODY_ATTEND] = { ROLE_ANYONE, session_open_serve },
    [REQUEST__BODY_JOB_FINISH] = { ROLE_ANYONE, job_finish_serve },
    [REQUEST__BODY_STEP_CREATE] = { ROLE_ANYONE, step_create_serve, .is_change = true },
};

static bool request_check(const struct call *call, GError **error)
{
    const Request *request = call->request;
    if (!request)
        return fault_set(error, FAULT__CODE__BAD_MESSAGE,
                         "the request is not a valid message, or has too many parts");
    if ((size_t)request->body_case >= G_N_ELEMENTS(requests) ||
        requests[request->body_case].allow == ROLE_NOBODY)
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
    const struct request_def *def = &requests[call->request->body_case];
    if (def->is_change && !call_names_resolve(call, request_admit))
        return;
    call->change_us = def->is_change ? g_get_monotonic_time() : 0;
    if (def->allow == ROLE_ADMIN && !call->actor.is_admin)
        call_refuse(call, FAULT__CODE__INVALID_USER,
                    "only root, SlurmUser and administrators may %s, and uid %u is none of them",
                    def->action, call->actor.caller->uid);
    else if (def->is_change)
        call_after_input(call, def->serve);
    else
        def->serve(call);
}

void request_dispatch(struct call *call)
{
    g_autoptr(GError) error = NULL;
    if (!request_check(call, &error) || !recovery_call_check(call, &error)) {
        call_fail(call, error);
        return;
    }
    if (recovery_call_must_wait(call)) {
        call_after_pause(call, 1, request_dispatch);
        return;
    }
    bool is_change = requests[call->request->body_case].is_change;
    caller_identify(call, is_change ? CHANGE_LOOKUP_SECONDS : QUERY_LOOKUP_SECONDS, request_admit);
}
