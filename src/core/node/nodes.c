/* The size and state of each node, and whether it may be given work. */
#include <inttypes.h>

#include "core/node/orphans.h"
#include "core/node/overrides.h"
#include "core/node/private.h"
#include "core/reservation/reservation.h"

enum { DEFAULT_RESERVE_PERCENT = 5, MAX_DEFAULT_RESERVE_MIB = 16 << 10 };

struct node_timers *node_timers_new(void)
{
    return g_new0(struct node_timers, 1);
}

void node_timers_reset(struct node_timers *timers)
{
    timers->silence_check_us = timers->outage_check_us = 0;
}

struct node *node_new(struct cluster *cluster, const char *name)
{
    struct node *node = g_new(struct node, 1);
    *node = (struct node){
        .record = message_new(&node_record__descriptor),
        .jobs = g_hash_table_new(NULL, NULL),
        .stale = g_array_new(false, false, sizeof(AttemptId)),
        .heard_us = cluster->clock.steady_us,
        .reboot_issue_us = cluster->clock.steady_us,
        .last_busy_time = cluster->now,
    };
    message_text_set(&node->record->name, name);
    return node;
}

void node_free(void *data)
{
    struct node *node = data;
    if (!node)
        return;
    message_free(node->record);
    message_free(node->agent);
    g_hash_table_unref(node->jobs);
    g_array_unref(node->stale);
    g_free(node->duplicate_agent_note);
    g_free(node);
}

static bool claims_are_trusted(const struct cluster *cluster, const struct node *node)
{
    return node->record->emulated || cluster->config->trust_node_sizes;
}

static bool found_value_wins(uint64_t configured, uint64_t found, bool trusted)
{
    return configured == 0 || (!trusted && found && found < configured);
}

static Hardware size_of(const struct cluster *cluster, const struct node *node)
{
    Hardware size = node_config(cluster, node)->size;
    const Hardware *found = node->record->found;
    bool trusted = claims_are_trusted(cluster, node);
    size.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&hardware__descriptor);
    if (!found)
        return size;
    if (found_value_wins(size.cpus, found->cpus, trusted)) {
        size.sockets = found->sockets;
        size.cores_per_socket = found->cores_per_socket;
        size.threads_per_core = found->threads_per_core;
        size.cpus = found->cpus;
    }
    if (found_value_wins(size.memory_mib, found->memory_mib, trusted))
        size.memory_mib = found->memory_mib;
    if (size.tmp_disk_mib && found_value_wins(size.tmp_disk_mib, found->tmp_disk_mib, trusted))
        size.tmp_disk_mib = found->tmp_disk_mib;
    return size;
}

/* Whoever writes RealMemory has chosen what to leave for the system. Otherwise Drover does. */
static void reserve_settle(struct node_config *config, const Hardware *size)
{
    if (config->size.memory_mib || (config->reserved_memory_mib && !config->reserve_is_default))
        return;
    config->reserve_is_default = true;
    config->reserved_memory_mib =
        MIN(size->memory_mib / 100 * DEFAULT_RESERVE_PERCENT, MAX_DEFAULT_RESERVE_MIB);
}

void node_refresh(struct cluster *cluster, struct node *node)
{
    const NodeRecord *record = node->record;
    node->size = size_of(cluster, node);
    reserve_settle(node_config(cluster, node), &node->size);
    inventory_node_set(cluster->inventory, node->index, &node->size, node_weight(cluster, node),
                       node_features(cluster, node));
    g_autoptr(Bitmap) lost =
        record->lost_cpus.len ? bitmap_unpack(record->lost_cpus, node->size.cpus) : NULL;
    inventory_node_cpus_lose(cluster->inventory, node->index, lost);
    node_devices_refresh(cluster, node);
    bool is_equipped = !node_awaits_detection(cluster, node);
    inventory_node_open(cluster->inventory, node->index,
                        is_equipped && node->connected && !node->silent && !node->stale->len &&
                            node_is_in_service(record) && !reboot_closes_node(record->reboot));
    if (node->agent && node->agent->single_user)
        bitmap_set(cluster->single_user, node->index);
    else
        bitmap_clear(cluster->single_user, node->index);
    schedule_want(cluster);
}

void node_touch(struct cluster *cluster, struct node *node)
{
    effect_node_save(cluster, node);
    node_refresh(cluster, node);
    calendar_review_want(cluster->calendar); /* A reservation may have to replace it. */
}

void node_reason_set(struct cluster *cluster, struct node *node, const char *reason, uint32_t uid)
{
    message_text_set(&node->record->reason, reason);
    node->record->reason_uid = uid;
    node->record->reason_time = *node->record->reason ? cluster->now : 0;
}

void node_reason_clear(struct cluster *cluster, struct node *node)
{
    if (node_is_in_service(node->record))
        node_reason_set(cluster, node, NULL, 0);
}

void node_down_mark(NodeRecord *record)
{
    if (!record->down)
        record->set_by_admin = false;
    record->down = true;
}

void node_drain(struct cluster *cluster, struct node *node, const char *reason)
{
    node_drain_until(cluster, node, reason, NODE_RECORD__UNDRAIN__BY_REBOOT);
}

/* The agent's cpuset is the node, unless the configuration describes more of the machine. */
bool node_spans_machine(const struct cluster *cluster, const struct node *node)
{
    const Hardware *wanted = &node_config(cluster, node)->size;
    uint64_t threads =
        (uint64_t)wanted->sockets * wanted->cores_per_socket * wanted->threads_per_core;
    const Registration *agent = node->agent;
    return agent && agent->machine && !agent->emulated && threads > agent->hardware->cpus;
}

static void hardware_note(struct cluster *cluster, struct node *node)
{
    NodeRecord *record = node->record;
    Hardware found =
        *(node_spans_machine(cluster, node) ? node->agent->machine : node->agent->hardware);
    if (record->found)
        found.tmp_disk_mib = record->found->tmp_disk_mib; /* That comes in a NodeCondition. */
    message_free(record->found);
    record->found = message_copy(&found);
}

void node_hardware_check(struct cluster *cluster, struct node *node)
{
    if (node->agent)
        hardware_note(cluster, node);
    const Hardware *wanted = &node_config(cluster, node)->size, *found = node->record->found;
    g_autofree char *lack = node_devices_fault(cluster, node);
    if (lack)
        node_drain(cluster, node, lack);
    if (!found || claims_are_trusted(cluster, node))
        return;
    g_autofree char *loss = NULL;
    if (found->cpus < wanted->cpus)
        loss = g_strdup_printf("Low CPUs: it has %u, and %u are configured", found->cpus,
                               wanted->cpus);
    else if (found->memory_mib <
             wanted->memory_mib -
                 wanted->memory_mib / 100 * (100 - cluster->config->least_memory_percent))
        loss = g_strdup_printf("Low RealMemory: it has %" PRIu64 " MiB, and %" PRIu64
                               " are configured",
                               found->memory_mib, wanted->memory_mib);
    if (loss)
        node_drain(cluster, node, loss);
}

/* Ends the attempts on a node that has gone down. Where it cannot confirm that, they go stale. */
void node_evacuate(struct cluster *cluster, struct node *node, const char *why)
{
    bool gone = !node->connected || node->silent;
    g_autofree char *cause = g_strdup_printf("node %s %s", node->record->name, why);
    g_autoptr(GPtrArray) jobs = node_jobs(node);
    for (guint i = 0; i < jobs->len; i++) {
        struct job *job = g_ptr_array_index(jobs, i);
        AttemptId id = attempt_id_of(job);
        alloc_lose(cluster, job, node, gone, cause);
        if (gone)
            stale_attempt_add(cluster, node, &id);
    }
}

void node_future_end(struct cluster *cluster, struct node *node)
{
    if (!node->record->future)
        return;
    node->record->future = false;
    node->record->set_by_admin &= !node_is_in_service(node->record);
    node_silence_timer_start(cluster, node);
    effect_node_save(cluster, node);
}

void node_state_set(struct cluster *cluster, struct node *node, NodeUpdate__State state,
                    const char *reason, uint32_t uid)
{
    NodeRecord *record = node->record;
    /* An administrator who drains a silent node has not asked for it to stay down. */
    if ((!record->down && state != NODE_UPDATE__STATE__UNCHANGED) ||
        state == NODE_UPDATE__STATE__DOWN)
        record->set_by_admin = true;
    switch (state) {
    case NODE_UPDATE__STATE__DRAIN:
    case NODE_UPDATE__STATE__FAIL:
        record->drain = state == NODE_UPDATE__STATE__DRAIN;
        record->fail = !record->drain;
        record->undrain = NODE_RECORD__UNDRAIN__BY_RESUME;
        break;
    case NODE_UPDATE__STATE__DOWN:
        record->down = true;
        record->return_time = 0;
        node_evacuate(cluster, node, "was set down");
        orphans_end(cluster, node);
        break;
    case NODE_UPDATE__STATE__FUTURE:
        record->future = true;
        break;
    case NODE_UPDATE__STATE__UNDRAIN:
        record->drain = false;
        break;
    case NODE_UPDATE__STATE__RESUME:
    case NODE_UPDATE__STATE__IDLE:
        node_future_end(cluster, node);
        record->down = record->drain = record->fail = false;
        record->outages = 0;
        record->return_time = 0;
        if (reboot_closes_node(record->reboot))
            g_clear_pointer(&record->reboot, message_free);
        if (node->silent && !node->connected)
            node_silence_timer_start(cluster, node);
        break;
    default:
        break;
    }
    if (node_is_in_service(record)) {
        record->set_by_admin = false;
        node_reason_set(cluster, node, NULL, 0);
    } else if (reason && *reason) {
        node_reason_set(cluster, node, reason, uid);
    }
    node_touch(cluster, node);
}
