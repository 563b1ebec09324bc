/* Changes to nodes, partitions and reservations, and `drover recover`. */
#include "controller/rpc/requests.h"
#include "controller/state/configuration.h"
#include "controller/state/recovery.h"
#include "core/config_audit.h"

void node_update_serve(struct call *call)
{
    const NodeUpdate *update = call->request->node_update;
    g_autoptr(GError) error = NULL;
    if (store_check(call, &error)) {
        struct cluster *cluster = rounds_core(call->controller);
        g_autoptr(ConfigAudit) audit = config_audit_of_nodes(cluster, update->nodes);
        /* One that fails for some nodes has still changed the others. */
        cluster_nodes_update(cluster, &call->actor, update, &error);
        config_audit_record(audit, cluster, &call->actor);
    }
    call_answer(call, NULL, error);
}

void partition_update_serve(struct call *call)
{
    struct cluster *cluster = rounds_core(call->controller);
    g_autoptr(ConfigAudit) audit = config_audit_of_partitions(cluster);
    g_autoptr(GError) error = NULL;
    if (store_check(call, &error) &&
        cluster_partition_update(cluster, call->request->partition_update, &error)) {
        config_audit_record(audit, cluster, &call->actor);
        configuration_partitions_mark_dirty(call->controller);
    }
    call_answer(call, NULL, error);
}

void reservation_update_serve(struct call *call)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *name = NULL;
    if (store_check(call, &error))
        name = cluster_reservation_update(rounds_core(call->controller), &call->actor,
                                          call->request->reservation_update, &error);
    call_answer(call, REPLY_OF(RESERVATION_NAME, .reservation_name = name), error);
}

void recover_serve(struct call *call)
{
    const Recover *decision = call->request->recover;
    Recovery facts = recovery_describe(call->controller->recovery);
    g_autoptr(GError) error = NULL;
    if (decision->choice != RECOVER__CHOICE__UNDECIDED)
        recovery_decide(call->controller, &call->actor, decision, &facts, &error);
    call_answer(call, REPLY_OF(RECOVERY, .recovery = &facts), error);
}
