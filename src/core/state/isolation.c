/*
 * A controller that is cut off from every node cannot tell that from the death of them all. Ending
 * their jobs would gain nothing, since there is nowhere else to run them. So its deadlines stand
 * still until it hears a node again, and the others then have the rest of their time.
 */
#include "core/state/private.h"

/* One node alone may well have died. */
static bool several_nodes_are_missed(const struct cluster *cluster)
{
    int missed = 0;
    for (guint i = 0; i < cluster->nodes->len && missed < 2; i++) {
        const struct node *node = cluster_node(cluster, i);
        const NodeRecord *record = node->record;
        missed += record->found && !node->silent && !record->down && !record->future;
    }
    return missed == 2;
}

int64_t isolation_clock_adjust(struct cluster *cluster, int64_t steady_us)
{
    struct isolation *isolation = &cluster->isolation;
    int64_t heartbeat_us = cluster->config->node_settings->heartbeat_seconds * G_TIME_SPAN_SECOND;
    int64_t onset_us = MAX(isolation->contact_us + heartbeat_us * 3 / 2, cluster->clock.steady_us);
    int64_t excess_us = steady_us - isolation->lost_us - onset_us;
    isolation->lasts = excess_us > 0 && several_nodes_are_missed(cluster);
    if (isolation->lasts)
        isolation->lost_us += excess_us;
    return steady_us - isolation->lost_us;
}

void isolation_end(struct cluster *cluster)
{
    cluster->isolation.contact_us = cluster->clock.steady_us;
    cluster->isolation.lasts = false;
}

bool cluster_is_isolated(const struct cluster *cluster)
{
    return cluster->isolation.lasts;
}
