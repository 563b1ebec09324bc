#include "client/cluster_info.h"

#include <unistd.h>

#include "base/fault.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/tool.h"
#include "client/client.h"

static void reply_keep(Reply *reply, void *kept)
{
    *(Reply **)kept = reply;
}

static bool info_is_whole(const ClusterInfo *info)
{
    for (size_t i = 0; i < info->n_nodes; i++) {
        const NodeInfo *node = info->nodes[i];
        if (!node->record || !node->size)
            return false;
        for (size_t j = 0; j < node->n_partitions; j++)
            if (node->partitions[j] >= info->n_partitions)
                return false;
    }
    return true;
}

static Reply *query_call(ClusterQuery query, struct arena *arena, GError **error)
{
    Request request = REQUEST__INIT;
    request.body_case = REQUEST__BODY_CLUSTER_QUERY;
    request.cluster_query = &query;

    Reply *reply = NULL;
    if (!client_stream(&request, arena, reply_keep, &reply, error))
        return NULL;
    if (reply->body_case == REPLY__BODY_CLUSTER_INFO && info_is_whole(reply->cluster_info))
        return reply;
    fault_set(error, FAULT__CODE__BAD_MESSAGE, "the controller's list of nodes is incomplete");
    return NULL;
}

static Reply *query_send(const char *nodes, bool with_future, struct arena *arena, GError **error)
{
    ClusterQuery query = CLUSTER_QUERY__INIT;
    query.nodes = (char *)nodes;
    query.with_future_nodes = with_future;
    return query_call(query, arena, error);
}

static void nodes_keep(ClusterInfo *info, const GPtrArray *names)
{
    g_autoptr(GHashTable) wanted = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < names->len; i++)
        g_hash_table_add(wanted, names->pdata[i]);
    size_t kept = 0;
    for (size_t i = 0; i < info->n_nodes; i++)
        if (g_hash_table_contains(wanted, info->nodes[i]->record->name))
            info->nodes[kept++] = info->nodes[i];
    info->n_nodes = kept;
}

Reply *cluster_info_fetch_nodes(const char *nodes, bool with_future, struct arena *arena,
                                GError **error)
{
    g_autoptr(GError) failure = NULL;
    Reply *reply = query_send(nodes ?: "", with_future, arena, &failure);
    if (reply)
        return reply;
    if (!nodes || fault_code(failure) != FAULT__CODE__INVALID_NODE) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    /* The controller refuses a whole list for one name that it does not know. */
    g_autoptr(GPtrArray) names = hostlist_parse(nodes, error);
    reply = names ? query_send("", with_future, arena, error) : NULL;
    if (reply)
        nodes_keep(reply->cluster_info, names);
    return reply;
}

Reply *cluster_info_fetch(const char *nodes, struct arena *arena, GError **error)
{
    return cluster_info_fetch_nodes(nodes, false, arena, error);
}

Reply *cluster_info_fetch_partitions(struct arena *arena, GError **error)
{
    ClusterQuery query = CLUSTER_QUERY__INIT;
    query.without_nodes = true;
    return query_call(query, arena, error);
}

Reply *cluster_info_fetch_part(enum cluster_part part, struct arena *arena, GError **error)
{
    ClusterQuery query = CLUSTER_QUERY__INIT;
    query.without_nodes = true;
    query.with_reservations = part == CLUSTER_RESERVATIONS;
    query.with_licenses = part == CLUSTER_LICENSES;
    query.with_switches = part == CLUSTER_SWITCHES;
    return query_call(query, arena, error);
}

bool partition_is_shown(const PartitionInfo *partition, bool all)
{
    return !partition->hidden || all || geteuid() == 0;
}

GString *load_format(GString *out, uint32_t hundredths)
{
    count_format(out, hundredths / 100);
    count_format(text_append(out, hundredths % 100 < 10 ? ".0" : "."), hundredths % 100);
    return out;
}

void not_found_append(GString *out, const char *kind, const char *name)
{
    text_append_safe(g_string_append_c(g_string_append(out, kind), ' '), name);
    g_string_append(out, " not found\n");
}

void partition_suggest(const ClusterInfo *info, const char *typed)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < info->n_partitions; i++) {
        if (g_str_equal(info->partitions[i]->name, typed))
            return;
        if (partition_is_shown(info->partitions[i], false))
            g_ptr_array_add(names, info->partitions[i]->name);
    }
    tool_suggest(typed, names);
}

/* Only a person at a terminal would see the note, so no script pays for the call. */
void partitions_suggest(const JobFilter *filter)
{
    if (filter->n_partitions == 0 || !isatty(STDERR_FILENO))
        return;
    g_autoptr(Arena) arena = arena_new();
    const Reply *reply = cluster_info_fetch_partitions(arena, NULL);
    for (size_t i = 0; reply && i < filter->n_partitions; i++)
        partition_suggest(reply->cluster_info, filter->partitions[i]);
}

const Settings *cluster_settings_fetch(GError **error)
{
    static const Settings none = SETTINGS__INIT;
    Nothing nothing = NOTHING__INIT;
    Request request = REQUEST__INIT;
    request.body_case = REQUEST__BODY_CONFIG_QUERY;
    request.config_query = &nothing;
    const Reply *reply = client_call(&request, error);
    if (!reply)
        return NULL;
    return reply->body_case == REPLY__BODY_CONFIG ? reply->config : &none;
}

const char *cluster_setting_fetch(const char *key, GError **error)
{
    const Settings *config = cluster_settings_fetch(error);
    for (size_t i = 0; config && i < config->n_settings; i++) {
        const Setting *setting = config->settings[i];
        if (g_str_equal(setting->key, key) && !g_str_equal(setting->value, "(null)"))
            return setting->value;
    }
    return config ? "" : NULL;
}
