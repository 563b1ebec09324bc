/* What scontrol does to nodes. */
#include "core/node/overrides.h"
#include "core/node/private.h"

static bool node_update_check(const struct actor *actor, const NodeUpdate *update, GError **error)
{
    NodeUpdate__State state = update->state;
    if (!actor->is_admin)
        return fault_set(error, FAULT__CODE__INVALID_USER,
                         "only an administrator may change a node");
    if (!message_enum_is_known(&node_update__state__descriptor, (int)state) ||
        state == NODE_UPDATE__STATE__FUTURE)
        return fault_set(error, FAULT__CODE__INVALID_NODE_STATE,
                         "this controller has no such node state");
    if (!*update->nodes)
        return fault_set(error, FAULT__CODE__INVALID_NODE, "the update names no node");
    bool needs_reason = state == NODE_UPDATE__STATE__DRAIN || state == NODE_UPDATE__STATE__DOWN ||
                        state == NODE_UPDATE__STATE__FAIL;
    return !needs_reason || *update->reason ||
           fault_set(error, FAULT__CODE__BAD_INPUT,
                     "give a Reason when you take a node out of service");
}

/* Jobs would be sent to a GPU that they cannot use, and be turned back there. */
static bool nodes_return_check(struct cluster *cluster, const struct bitmap *nodes,
                               NodeUpdate__State state, GError **error)
{
    if (state != NODE_UPDATE__STATE__RESUME && state != NODE_UPDATE__STATE__UNDRAIN &&
        state != NODE_UPDATE__STATE__IDLE)
        return true;
    BITMAP_FOREACH(index, nodes) {
        const struct node *node = cluster_node(cluster, index);
        g_autofree char *fault = node_mig_fault(cluster, node);
        if (fault)
            return fault_set(error, FAULT__CODE__INVALID_NODE_STATE, "node %s: %s",
                             node->record->name, fault);
    }
    return true;
}

bool cluster_nodes_update(struct cluster *cluster, const struct actor *actor,
                          const NodeUpdate *update, GError **error)
{
    if (!node_update_check(actor, update, error) || !node_reboot_check(cluster, update, error))
        return false;
    g_autoptr(Bitmap) nodes = config_nodes_select(cluster->config, update->nodes, error);
    if (!nodes || !nodes_return_check(cluster, nodes, update->state, error))
        return false;
    const char *unmoved = NULL, *uncancelled = NULL;
    BITMAP_FOREACH(index, nodes) {
        struct node *node = cluster_node(cluster, index);
        if (update->state == NODE_UPDATE__STATE__RESUME && node_is_in_service(node->record) &&
            !reboot_closes_node(node->record->reboot))
            unmoved = node->record->name;
        if (update->cancel_reboot && !node_reboot_cancel(node))
            uncancelled = node->record->name;
        if (update->reboot)
            node_reboot_request(cluster, node, update->reboot, actor->caller->uid);
        if (update->set_comment)
            message_text_set(&node->record->comment, update->comment);
        node_overrides_set(node, update);
        node_state_set(cluster, node, update->state, update->reason, actor->caller->uid);
    }
    if (uncancelled)
        return fault_set(error, FAULT__CODE__INVALID_NODE_STATE,
                         "node %s has no reboot that is yet to be issued", uncancelled);
    return !unmoved || fault_set(error, FAULT__CODE__INVALID_NODE_STATE,
                                 "node %s was not drained or down", unmoved);
}
