#include "client/cluster_info.h"

#include "base/fault.h"
#include "base/hostlist.h"
#include "model/tres.h"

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

static Reply *query_call(struct client *client, ClusterQuery query, struct arena *arena,
                         GError **error)
{
    Request request = REQUEST(CLUSTER_QUERY, cluster_query, &query);

    Reply *reply = client_call(client, &request, arena, error);
    if (!reply)
        return NULL;
    if (reply->body_case == REPLY__BODY_CLUSTER_INFO && info_is_whole(reply->cluster_info))
        return reply;
    fault_set(error, FAULT__CODE__BAD_MESSAGE, "the controller's list of nodes is incomplete");
    return NULL;
}

static Reply *query_send(struct client *client, const char *nodes, bool with_future,
                         struct arena *arena, GError **error)
{
    ClusterQuery query = CLUSTER_QUERY__INIT;
    query.nodes = (char *)nodes;
    query.with_future_nodes = with_future;
    return query_call(client, query, arena, error);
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

Reply *cluster_info_fetch_nodes(struct client *client, const char *nodes, bool with_future,
                                struct arena *arena, GError **error)
{
    g_autoptr(GError) failure = NULL;
    Reply *reply = query_send(client, nodes ?: "", with_future, arena, &failure);
    if (reply)
        return reply;
    if (!nodes || fault_code(failure) != FAULT__CODE__INVALID_NODE) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    /* The controller refuses a whole list for one name that it does not know. */
    g_autoptr(GPtrArray) names = hostlist_parse(nodes, error);
    reply = names ? query_send(client, "", with_future, arena, error) : NULL;
    if (reply)
        nodes_keep(reply->cluster_info, names);
    return reply;
}

Reply *cluster_info_fetch(struct client *client, const char *nodes, struct arena *arena,
                          GError **error)
{
    return cluster_info_fetch_nodes(client, nodes, false, arena, error);
}

Reply *cluster_info_fetch_partitions(struct client *client, struct arena *arena, GError **error)
{
    ClusterQuery query = CLUSTER_QUERY__INIT;
    query.without_nodes = true;
    return query_call(client, query, arena, error);
}

Reply *cluster_info_fetch_part(struct client *client, enum cluster_part part, struct arena *arena,
                               GError **error)
{
    ClusterQuery query = CLUSTER_QUERY__INIT;
    query.without_nodes = true;
    query.with_reservations = part == CLUSTER_RESERVATIONS;
    query.with_licenses = part == CLUSTER_LICENSES;
    query.with_switches = part == CLUSTER_SWITCHES;
    return query_call(client, query, arena, error);
}

const Settings *cluster_settings_fetch(struct client *client, struct arena *arena, GError **error)
{
    static const Settings none = SETTINGS__INIT;
    Nothing nothing = NOTHING__INIT;
    const Reply *reply =
        client_call(client, &REQUEST(CONFIG_QUERY, config_query, &nothing), arena, error);
    if (!reply)
        return NULL;
    return reply->body_case == REPLY__BODY_CONFIG ? reply->config : &none;
}

const char *cluster_setting_fetch(struct client *client, const char *key, struct arena *arena,
                                  GError **error)
{
    const Settings *config = cluster_settings_fetch(client, arena, error);
    for (size_t i = 0; config && i < config->n_settings; i++) {
        const Setting *setting = config->settings[i];
        if (g_str_equal(setting->key, key) && !g_str_equal(setting->value, "(null)"))
            return setting->value;
    }
    return config ? "" : NULL;
}

GPtrArray *tracked_tres_fetch(struct client *client, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    const char *configured = cluster_setting_fetch(client, "AccountingStorageTRES", arena, error);
    if (!configured)
        return NULL;
    g_autofree char *lower = g_ascii_strdown(configured, -1);
    g_autofree char *list = g_strconcat("cpu,mem,node,billing,", lower, NULL);
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (char *rest = list, *name; (name = strsep(&rest, ","));)
        if (tres_type(name) >= 0 &&
            !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
            g_ptr_array_add(names, g_strdup(name));
    return names;
}
