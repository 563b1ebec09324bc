/* Why a node is out of service, what brings it back, and what is odd about it. */
#include <stdio.h>
#include <string.h>

#include "base/fault.h"
#include "cli/tool.h"
#include "client/cluster_info.h"
#include "cmd/why/why.h"
#include "views/node_state.h"

const char *why_node_state(const NodeInfo *node)
{
    g_autoptr(GString) text = g_string_new(NULL);
    node_state_format(text, node_state_of(node), NODE_STATE_LONG);
    /* The marks after the name are spelt out in other lines. */
    return why_text("%.*s", (int)strcspn(text->str, "*@^"), text->str);
}

const char *why_node_summary(const NodeInfo *node)
{
    const char *reason = *node->record->reason ? node->record->reason
                         : node->responding    ? ""
                                               : "its agent is not answering";
    return why_text("%s%s%s", why_node_state(node), *reason ? ": " : "", reason);
}

const char *why_node_return(const NodeInfo *node)
{
    const NodeRecord *record = node->record;
    const char *resume =
        why_text("an administrator runs: scontrol update NodeName=%s State=RESUME", record->name);
    if (record->future)
        return why_text("once its line in slurm.conf is changed, or %s", resume);
    if (record->reboot && !record->set_by_admin &&
        record->reboot->next_state != REBOOT__NEXT_STATE__DOWN)
        return record->reboot->issue_time ? "by itself, once it has rebooted"
                                          : "by itself, once its jobs are over and it has rebooted";
    if (record->drain && record->undrain == NODE_RECORD__UNDRAIN__BY_TRIAL)
        return "by itself, once the fault is mended and its agent restarted";
    if (record->drain && record->undrain == NODE_RECORD__UNDRAIN__BY_REBOOT)
        return why_text("once it has rebooted without the fault, or %s", resume);
    if (record->return_time && !record->drain && !record->fail)
        return why_text("by itself at %s, if it stays up", why_date(record->return_time));
    if (record->drain || record->fail ||
        (record->down && (record->set_by_admin || node->responding)))
        return why_text("only when %s", resume);
    if (record->down)
        return "by itself when its agent is heard again, unless ReturnToService is 0";
    return node->responding ? NULL : "by itself, when its agent is heard";
}

static void events_print(const NodeInfo *node)
{
    const NodeRecord *record = node->record;
    g_autoptr(GArray) timeline = why_timeline_new();
    why_event_add(timeline, node->boot_time, 0, "booted");
    why_event_add(timeline, node->agent_start_time, 0, "its agent started");
    why_event_add(timeline, record->outage_time, 0, why_text("it %s", record->last_outage));
    why_event_add(timeline, record->memory_error_time, 0, "EDAC counted an uncorrected error");
    why_event_add(timeline, record->reason_time, 0, why_text("marked: %s", record->reason));
    if (record->reboot) {
        why_event_add(timeline, record->reboot->request_time, 0,
                      why_text("%s asked for a reboot", user_name(record->reboot->uid)));
        why_event_add(timeline, record->reboot->issue_time, 0, "told to reboot");
    }
    why_timeline_print(timeline);
}

static void node_print(const NodeInfo *node)
{
    const NodeRecord *record = node->record;
    why_line(NULL, "Node %s is %s.", record->name, why_node_state(node));
    if (*record->reason && record->set_by_admin)
        why_line("Why", "%s took it out of service: %s", user_name(record->reason_uid),
                 record->reason);
    else if (*record->reason)
        why_line("Why", "%s", record->reason);
    if (!node->responding)
        why_line("Agent", "%s; run drover doctor on %s",
                 record->found ? "it is not answering" : "it has never registered",
                 node->host_name);
    const char *returns = why_node_return(node);
    if (returns)
        why_line("Returns", "%s", returns);
    why_line("In use", "%u of %s, and %" PRIu64 " of %" PRIu64 " MiB", node->allocated_cpus,
             why_count(node->usable_cpus, "CPU"), node->allocated_memory_mib,
             node->size->memory_mib - MIN(node->reserved_memory_mib, node->size->memory_mib));
    why_node_gres_print(node);
    why_holders_print("Jobs", (struct job_selection){ .nodes = record->name }, NULL);
    for (size_t i = 0; i < node->n_notes; i++)
        why_line("Note", "%s", node->notes[i]);
    for (size_t i = 0; i < node->n_unenforced; i++)
        why_line("Note", "Not enforced: %s", node->unenforced[i]);
    events_print(node);
}

bool why_nodes(const char *nodes, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    const Reply *reply =
        *nodes ? cluster_info_fetch_nodes(tool_client(), nodes, true, arena, error) : NULL;
    if (*nodes && !reply)
        return false;
    if (!reply || reply->cluster_info->n_nodes == 0)
        return fault_set(error, FAULT__CODE__INVALID_NODE, "\"%s\" is neither a job nor a node",
                         nodes);
    for (size_t i = 0; i < reply->cluster_info->n_nodes; i++) {
        if (i > 0)
            putchar('\n');
        node_print(reply->cluster_info->nodes[i]);
    }
    return true;
}

void why_nodes_summarise(const char *label, const char *nodes)
{
    g_autoptr(Arena) arena = arena_new();
    const Reply *reply = cluster_info_fetch_nodes(tool_client(), nodes, true, arena, NULL);
    size_t count = reply ? reply->cluster_info->n_nodes : 0; /* PrivateData may hide them. */
    for (size_t i = 0; i < MIN(count, WHY_MAX_LISTED); i++) {
        const NodeInfo *node = reply->cluster_info->nodes[i];
        why_line(i ? "" : label, "node %s is %s", node->record->name, why_node_summary(node));
    }
    if (count > WHY_MAX_LISTED)
        why_line("", "and %s", why_count(count - WHY_MAX_LISTED, "other node"));
}
