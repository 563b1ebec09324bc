/* When each node is told to run HealthCheckProgram. Its agent also does so as it starts. */
#include "core/node/private.h"

static enum health_state health_state_of(const struct cluster *cluster, const struct node *node)
{
    if (g_hash_table_size(node->jobs) == 0)
        return node->record->drain ? HEALTH_IDLE : HEALTH_IDLE | HEALTH_UNDRAINED_IDLE;
    bool is_full = inventory_cpus_used(cluster->inventory, node->index) >=
                   inventory_cpus_usable(cluster->inventory, node->index);
    return is_full ? HEALTH_ALLOCATED : HEALTH_MIXED;
}

/* With CYCLE, the nodes' turns are spread over the round. Otherwise all come at its end. */
static int64_t turn_us(const struct cluster *cluster, int64_t interval_us)
{
    if (!(cluster->config->health_check_states & HEALTH_CYCLE))
        return cluster->node_timers->health_round_us + interval_us;
    return cluster->node_timers->health_round_us +
           interval_us / cluster->nodes->len * (int64_t)(cluster->node_timers->health_next + 1);
}

int64_t health_checks_order(struct cluster *cluster)
{
    const struct config *config = cluster->config;
    int64_t now = cluster->clock.steady_us;
    int64_t interval_us = (int64_t)config->health_check_interval * G_USEC_PER_SEC;
    if (!interval_us || !*config->hooks->health_check || cluster->nodes->len == 0 ||
        config->health_check_states & HEALTH_START_ONLY)
        return NEVER;
    if (!cluster->node_timers->health_round_us)
        cluster->node_timers->health_round_us = now;
    while (cluster->node_timers->health_next < cluster->nodes->len &&
           turn_us(cluster, interval_us) <= now) {
        const struct node *node = cluster_node(cluster, cluster->node_timers->health_next++);
        if (health_state_of(cluster, node) & config->health_check_states)
            order_health_check(cluster, node);
    }
    if (cluster->node_timers->health_next >= cluster->nodes->len) {
        cluster->node_timers->health_next = 0;
        cluster->node_timers->health_round_us = now;
    }
    return turn_us(cluster, interval_us);
}
