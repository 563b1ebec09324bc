/* Outages and reboots, and how a node comes back from them. */
#include "core/node/private.h"

/* A node that keeps failing would take and lose one job after another. */
enum {
    OUTAGES_BEFORE_DAMPING = 3,
    FLAP_WINDOW_SECONDS = 2 * 3600,
    FIRST_DAMPING_SECONDS = 60,
    MAX_DAMPING_DOUBLINGS = 6,
};

static void outage_check_want(struct cluster *cluster, int64_t steady_us)
{
    cluster->node_timers->outage_check_us = MIN(cluster->node_timers->outage_check_us, steady_us);
}

static void return_check_want(struct cluster *cluster, const NodeRecord *record)
{
    int64_t left_us = record->return_time * G_USEC_PER_SEC - cluster->clock.wall_us;
    outage_check_want(cluster, cluster->clock.steady_us + left_us);
}

static bool reboot_is_issued(const NodeRecord *record)
{
    return record->reboot && record->reboot->issue_time;
}

void node_outage_note(struct cluster *cluster, struct node *node, const char *what)
{
    NodeRecord *record = node->record;
    record->return_time = 0;
    if (!record->found || reboot_is_issued(record))
        return;
    if (cluster->now - record->outage_time > FLAP_WINDOW_SECONDS)
        record->outages = 0;
    record->outages += !record->down; /* Silence and the reboot that ends it are one outage. */
    record->outage_time = cluster->now;
    message_text_set(&record->last_outage, what);
}

static void service_resume(struct cluster *cluster, struct node *node)
{
    node->record->down = false;
    node->record->return_time = 0;
    node_reason_clear(cluster, node);
    node_touch(cluster, node);
}

static void return_delay(struct cluster *cluster, struct node *node)
{
    NodeRecord *record = node->record;
    int seconds = FIRST_DAMPING_SECONDS
                  << MIN(record->outages - OUTAGES_BEFORE_DAMPING - 1, MAX_DAMPING_DOUBLINGS);
    g_autofree char *reason = g_strdup_printf(
        "Unstable: %u outages in a row, so it returns once it has stayed up for %d s",
        record->outages, seconds);
    if (!record->drain && !record->fail)
        node_reason_set(cluster, node, reason, 0);
    node_down_mark(record);
    record->return_time = cluster->now + seconds;
    return_check_want(cluster, record);
    node_touch(cluster, node);
}

void node_return(struct cluster *cluster, struct node *node)
{
    const NodeRecord *record = node->record;
    if (record->return_time)
        return_check_want(cluster, record);
    else if ((record->down && record->set_by_admin) || !cluster->config->return_to_service)
        return;
    else if (record->outages > OUTAGES_BEFORE_DAMPING)
        return_delay(cluster, node);
    else
        service_resume(cluster, node);
}

static void reboot_finish(struct cluster *cluster, struct node *node)
{
    NodeRecord *record = node->record;
    AUTO_MESSAGE Reboot *reboot = g_steal_pointer(&record->reboot);
    record->outages = 0;
    if (!record->set_by_admin)
        service_resume(cluster, node);
    if (reboot->next_state == REBOOT__NEXT_STATE__RESUME)
        node_state_set(cluster, node, NODE_UPDATE__STATE__RESUME, NULL, reboot->uid);
    else if (reboot->next_state == REBOOT__NEXT_STATE__DOWN)
        node_state_set(cluster, node, NODE_UPDATE__STATE__DOWN,
                       *reboot->reason ? reboot->reason : "Rebooted, with nextstate=DOWN",
                       reboot->uid);
}

/*
 * Lifts a drain that a reboot or a trial launch ends. A fault that remains drains the node again
 * before it gets a job.
 */
static void node_undrain_check(struct cluster *cluster, struct node *node, bool rebooted)
{
    NodeRecord *record = node->record;
    if (record->undrain != NODE_RECORD__UNDRAIN__BY_TRIAL &&
        (record->undrain != NODE_RECORD__UNDRAIN__BY_REBOOT || !rebooted))
        return;
    record->drain = false;
    record->undrain = NODE_RECORD__UNDRAIN__BY_RESUME;
    node_reason_clear(cluster, node);
}

const char *node_registration_apply(struct cluster *cluster, struct node *node)
{
    NodeRecord *record = node->record;
    const Registration *agent = node->agent;
    bool is_new = record->found && record->incarnation != agent->incarnation;
    bool same_boot = *agent->boot_id && g_str_equal(agent->boot_id, record->boot_id);
    const char *loss = same_boot ? "has lost its spool" : "was rebooted";
    record->incarnation = agent->incarnation;
    message_text_set(&record->boot_id, agent->boot_id);

    node_undrain_check(cluster, node, is_new);
    if (is_new && record->reboot) {
        reboot_finish(cluster, node);
    } else if (is_new) {
        node_outage_note(cluster, node, loss);
        node_return(cluster, node);
    }
    if (*agent->trial_failure) {
        g_autofree char *reason =
            g_strdup_printf("Its trial launch failed: %s", agent->trial_failure);
        node_drain_until(cluster, node, reason, NODE_RECORD__UNDRAIN__BY_TRIAL);
    }
    return loss;
}

bool node_reboot_check(const struct cluster *cluster, const NodeUpdate *update, GError **error)
{
    if (!update->reboot)
        return true;
    if (!message_enum_is_known(&reboot__next_state__descriptor, (int)update->reboot->next_state))
        return fault_set(error, FAULT__CODE__INVALID_NODE_STATE,
                         "this controller has no such state to follow a reboot");
    return *cluster->config->node_settings->reboot_program ||
           fault_set(error, FAULT__CODE__DISABLED, "slurm.conf names no RebootProgram");
}

static int64_t reboot_deadline_us(const struct cluster *cluster, const struct node *node)
{
    return node->reboot_issue_us +
           cluster->config->node_settings->reboot_seconds * G_TIME_SPAN_SECOND;
}

void node_reboot_consider(struct cluster *cluster, struct node *node)
{
    Reboot *reboot = node->record->reboot;
    if (!reboot || reboot->issue_time || !node->connected || g_hash_table_size(node->jobs))
        return;
    reboot->issue_time = cluster->now;
    node->reboot_issue_us = cluster->clock.steady_us;
    outage_check_want(cluster, reboot_deadline_us(cluster, node));
    order_reboot(cluster, node);
    node_touch(cluster, node);
}

void node_reboot_request(struct cluster *cluster, struct node *node, const Reboot *request,
                         uint32_t uid)
{
    Reboot reboot = *request;
    reboot.uid = uid;
    reboot.request_time = cluster->now;
    reboot.issue_time = node->record->reboot ? node->record->reboot->issue_time : 0;
    message_free(node->record->reboot);
    node->record->reboot = message_copy(&reboot);
    node_reboot_consider(cluster, node);
}

bool node_reboot_cancel(struct node *node)
{
    if (!node->record->reboot || reboot_is_issued(node->record))
        return false;
    g_clear_pointer(&node->record->reboot, message_free);
    return true;
}

/* A reboot leaves the stored state alone, so that the node comes back as it was. */
void node_reboot_show(NodeRecord *listed)
{
    const Reboot *reboot = listed->reboot;
    if (!reboot)
        return;
    listed->drain |= reboot->asap;
    listed->down |= reboot->issue_time != 0;
    if (*listed->reason && (listed->set_by_admin || !reboot->issue_time))
        return;
    const char *stage = reboot->issue_time ? "Reboot issued"
                        : reboot->asap     ? "Reboot ASAP"
                                           : "Reboot requested";
    listed->reason = *reboot->reason ? reboot->reason : (char *)stage;
    listed->reason_uid = reboot->uid;
    listed->reason_time = reboot->issue_time ?: reboot->request_time;
}

/* It is down as after silence, so it returns unaided should it come back after all. */
static void reboot_time_out(struct cluster *cluster, struct node *node)
{
    NodeRecord *record = node->record;
    AUTO_MESSAGE Reboot *reboot = g_steal_pointer(&record->reboot);
    g_autofree char *reason =
        g_strdup_printf("Reboot timed out: it was not back within ResumeTimeout, %u s%s%s",
                        cluster->config->node_settings->reboot_seconds, *reboot->reason ? ": " : "",
                        reboot->reason);
    if (!record->set_by_admin)
        node_reason_set(cluster, node, reason, reboot->uid);
    node_down_mark(record);
    record->set_by_admin |= reboot->next_state == REBOOT__NEXT_STATE__DOWN;
    node_touch(cluster, node);
}

int64_t node_outages_check(struct cluster *cluster)
{
    if (cluster->node_timers->outage_check_us > cluster->clock.steady_us)
        return cluster->node_timers->outage_check_us;
    cluster->node_timers->outage_check_us = NEVER;
    for (guint i = 0; i < cluster->nodes->len; i++) {
        struct node *node = cluster_node(cluster, i);
        const NodeRecord *record = node->record;
        if (reboot_is_issued(record) &&
            reboot_deadline_us(cluster, node) <= cluster->clock.steady_us)
            reboot_time_out(cluster, node);
        else if (reboot_is_issued(record))
            outage_check_want(cluster, reboot_deadline_us(cluster, node));
        if (record->return_time > cluster->now)
            return_check_want(cluster, record);
        else if (record->return_time && node->connected)
            service_resume(cluster, node);
    }
    return cluster->node_timers->outage_check_us;
}

void node_outages_dates_move(struct cluster *cluster, int64_t seconds)
{
    for (guint i = 0; i < cluster->nodes->len; i++) {
        struct node *node = cluster_node(cluster, i);
        if (!node->record->outages && !node->record->return_time)
            continue;
        date_move(&node->record->outage_time, seconds);
        date_move(&node->record->return_time, seconds);
        effect_node_save(cluster, node);
    }
    cluster->node_timers->outage_check_us = 0;
}
