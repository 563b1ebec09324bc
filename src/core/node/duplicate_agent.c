/* Refuses a second agent that claims a node's name: see duplicate_agent.h. */
#include "core/node/duplicate_agent.h"
#include "core/state/state.h"

enum {
    RESTART_SECONDS = 10, /* What an agent that has just gone is given to come back. */
    NOTE_SECONDS = 60,    /* A duplicate agent calls about once a second. */
};

const char *cluster_node_claimed(const struct cluster *cluster, const Registration *registration)
{
    const struct node *node = node_of_agent(cluster, registration->node);
    return node ? node->record->name : NULL;
}

/* Older agents and stores do not give these. */
static bool both_known_and_unequal(const char *first, const char *second)
{
    return *first && *second && !g_str_equal(first, second);
}

/* A node that has rebooted has a new incarnation too, but is where it was. */
static bool agent_is_elsewhere(const NodeRecord *record, const Registration *agent,
                               const char *address)
{
    return agent->incarnation != record->incarnation &&
           (both_known_and_unequal(address, record->agent_address) ||
            both_known_and_unequal(agent->spool_dir, record->spool_dir));
}

/* A replacement starts once the old agent has been seen to go. */
static bool agent_is_replacement(const struct cluster *cluster, const struct node *node,
                                 const Registration *agent)
{
    int64_t alive_us = MAX(node->heard_us, node->contested_us);
    uint64_t silent_seconds = (uint64_t)(cluster->clock.steady_us - alive_us) / G_USEC_PER_SEC;
    return node->agent && agent->agent_uptime_seconds >= RESTART_SECONDS &&
           agent->agent_uptime_seconds <= silent_seconds;
}

static bool duplicate_agent_refuse(struct cluster *cluster, struct node *node,
                                   const Registration *duplicate_agent, const char *address,
                                   const char *obstacle, GError **error)
{
    g_free(node->duplicate_agent_note);
    node->duplicate_agent_note = g_strdup_printf(
        "A second agent claims its name, and is refused: stop or rename the one at %s%s%.255s",
        address, *duplicate_agent->spool_dir ? " with the spool " : "", duplicate_agent->spool_dir);
    node->duplicate_agent_us = cluster->clock.steady_us;
    return fault_set(error, FAULT__CODE__DISABLED, "another agent, at %s, is already node %s, %s",
                     node->record->agent_address, node->record->name, obstacle);
}

bool cluster_node_claim_check(struct cluster *cluster, const Registration *registration,
                              const char *address, enum old_link old_link, GError **error)
{
    struct node *node = node_of_agent(cluster, registration->node);
    if (!node)
        return true;
    if (old_link == OLD_LINK_IN_DOUBT)
        return fault_set(error, FAULT__CODE__UNREACHABLE,
                         "node %s still has a link from %s, which is being tested",
                         node->record->name, node->record->agent_address);
    if (old_link == OLD_LINK_ALIVE) {
        node->contested_us = cluster->clock.steady_us;
        return duplicate_agent_refuse(cluster, node, registration, address,
                                      "and is alive: give each host its own name, or --node",
                                      error);
    }
    /* A node that is given up loses its jobs, so this wait ends with SlurmdTimeout. */
    return g_hash_table_size(node->jobs) == 0 ||
           !agent_is_elsewhere(node->record, registration, address) ||
           agent_is_replacement(cluster, node, registration) ||
           duplicate_agent_refuse(
               cluster, node, registration, address,
               "and may still run its jobs: if it has gone for good, set the node DOWN "
               "and then RESUME it",
               error);
}

void cluster_node_claim_grant(struct cluster *cluster, const Registration *registration,
                              const char *address)
{
    struct node *node = node_of_agent(cluster, registration->node);
    /* A duplicate agent that is still there soon calls again. */
    g_clear_pointer(&node->duplicate_agent_note, g_free);
    message_text_set(&node->record->agent_address, address);
    message_text_set(&node->record->spool_dir, registration->spool_dir);
    effect_node_save(cluster, node);
}

const char *node_duplicate_agent_note(const struct cluster *cluster, const struct node *node)
{
    bool is_fresh =
        (cluster->clock.steady_us - node->duplicate_agent_us) / G_USEC_PER_SEC < NOTE_SECONDS;
    return is_fresh ? node->duplicate_agent_note : NULL;
}
