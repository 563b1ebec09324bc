/* Applies PrivateData to listings. */
#include "base/fault.h"
#include "controller/rpc/requests.h"

bool call_is_restricted(const struct call *call, uint32_t kinds)
{
    return rounds_config(call->controller)->private_data & kinds &&
           !actor_is_operator(&call->actor);
}

void history_query_restrict(const struct call *call, HistoryQuery *query)
{
    if (!call_is_restricted(call,
                            query->is_for_report ? PRIVATE_JOBS | PRIVATE_USAGE : PRIVATE_JOBS))
        return;
    JobFilter *filter = query->filter = query->filter ?: message_new(&job_filter__descriptor);
    const uint32_t nobody = UINT32_MAX;
    uint32_t uid = filter->n_users ? nobody : call->actor.caller->uid;
    for (size_t i = 0; i < filter->n_users; i++)
        if (filter->users[i] == call->actor.caller->uid)
            uid = filter->users[i];
    filter->users = g_renew(uint32_t, filter->users, 1);
    filter->users[0] = uid;
    filter->n_users = 1;
    while (filter->n_user_names)
        message_text_set(&filter->user_names[--filter->n_user_names], NULL);
}

bool cluster_query_check(const struct call *call, GError **error)
{
    return call->request->cluster_query->without_nodes ||
           !call_is_restricted(call, PRIVATE_NODES) ||
           fault_set(error, FAULT__CODE__ACCESS_DENIED, "PrivateData hides the nodes from users");
}

void cluster_info_restrict(const struct call *call, ClusterInfo *info)
{
    if (call_is_restricted(call, PRIVATE_RESERVATIONS))
        cluster_reservations_confine(rounds_core(call->controller), &call->actor, info);
    if (!call_is_restricted(call, PRIVATE_PARTITIONS))
        return;
    while (info->n_partitions)
        message_free(info->partitions[--info->n_partitions]);
}
