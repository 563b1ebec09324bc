/* SlurmdTimeout: a node that stays silent is marked down, and loses its jobs. */
#include "core/node/private.h"

void node_silence_timer_start(struct cluster *cluster, struct node *node)
{
    node->silent = false;
    node->heard_us = cluster->clock.steady_us;
    cluster->node_timers->silence_check_us =
        MIN(cluster->node_timers->silence_check_us,
            node->heard_us + G_USEC_PER_SEC * (int64_t)cluster->config->node_timeout_seconds);
}

void node_mark_responding(struct cluster *cluster, struct node *node, bool first_time)
{
    NodeRecord *record = node->record;
    node_silence_timer_start(cluster, node);
    if (first_time && record->down && !record->set_by_admin) {
        record->down = false;
        node_reason_clear(cluster, node);
    } else if (record->down) {
        node_return(cluster, node);
    }
    node_refresh(cluster, node);
}

static void node_mark_not_responding(struct cluster *cluster, struct node *node)
{
    NodeRecord *record = node->record;
    node->silent = true;
    bool was_damped = record->return_time && !record->drain && !record->fail;
    node_outage_note(cluster, node, "stopped responding");
    if (node_is_in_service(record) || was_damped)
        node_reason_set(cluster, node, "Not responding", 0);
    node_down_mark(record);
    g_autofree char *why = g_strdup_printf("was silent for SlurmdTimeout, %u s",
                                           cluster->config->node_timeout_seconds);
    node_evacuate(cluster, node, why);
    node_touch(cluster, node);
}

static int64_t node_silence_check(struct cluster *cluster, struct node *node)
{
    int64_t timeout = G_USEC_PER_SEC * (int64_t)cluster->config->node_timeout_seconds;
    if (node->record->future && g_hash_table_size(node->jobs) == 0)
        return NEVER;
    if (timeout == 0)
        return stranded_jobs_check(cluster, node);
    if (!node->silent && node->heard_us + timeout <= cluster->clock.steady_us)
        node_mark_not_responding(cluster, node);
    return node->silent ? NEVER : node->heard_us + timeout;
}

int64_t nodes_silence_check(struct cluster *cluster)
{
    if (cluster->node_timers->silence_check_us > cluster->clock.steady_us)
        return cluster->node_timers->silence_check_us;
    cluster->node_timers->silence_check_us = NEVER;
    for (guint i = 0; i < cluster->nodes->len; i++) {
        int64_t due = node_silence_check(cluster, cluster_node(cluster, i));
        cluster->node_timers->silence_check_us = MIN(cluster->node_timers->silence_check_us, due);
    }
    return cluster->node_timers->silence_check_us;
}
