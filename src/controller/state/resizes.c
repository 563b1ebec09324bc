#include "controller/state/resizes.h"

#include <time.h>

#include "controller/state/rounds.h"
#include "store/resizes.h"

static void size_add(GHashTable *sizes, const char *node, const Hardware *size, const char *others)
{
    NodeResize *entry = message_new(&node_resize__descriptor);
    entry->node = g_strdup(node);
    entry->cpus = size ? size->cpus : 0;
    entry->memory_mib = size ? size->memory_mib : 0;
    message_text_set(&entry->others, others);
    g_hash_table_insert(sizes, entry->node, entry);
}

GHashTable *node_sizes_snapshot(struct controller *controller)
{
    struct cluster *cluster = rounds_core(controller);
    ClusterQuery query = CLUSTER_QUERY__INIT;
    query.with_licenses = true;
    AUTO_MESSAGE ClusterInfo *info = cluster_describe(cluster, &query);
    g_autoptr(GString) licenses = g_string_new(NULL);
    for (size_t i = 0; i < info->n_licenses; i++)
        g_string_append_printf(licenses, "%slicense/%s=%u", i ? "," : "", info->licenses[i]->name,
                               info->licenses[i]->total);
    GHashTable *sizes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, message_free);
    size_add(sizes, "", NULL, licenses->str);

    g_autoptr(Arena) arena = arena_new();
    ClusterInfo listed = CLUSTER_INFO__INIT;
    const struct actor root = { &(Caller)CALLER__INIT, true };
    cluster_nodes_list(cluster, &root, &query, &listed, arena, NULL);
    for (size_t i = 0; i < listed.n_nodes; i++)
        size_add(sizes, listed.nodes[i]->record->name, listed.nodes[i]->size,
                 listed.nodes[i]->gres_tres);
    return sizes;
}

static bool sizes_differ(const NodeResize *was, const NodeResize *is)
{
    return !is || was->cpus != is->cpus || was->memory_mib != is->memory_mib ||
           !g_str_equal(was->others, is->others);
}

void resizes_save(struct controller *controller, GHashTable *earlier)
{
    g_autoptr(GHashTable) present = node_sizes_snapshot(controller);
    GHashTableIter each;
    g_hash_table_iter_init(&each, present);
    for (void *node; g_hash_table_iter_next(&each, &node, NULL);)
        if (!g_hash_table_contains(earlier, node))
            size_add(earlier, node, NULL, NULL);

    int64_t now = time(NULL);
    g_hash_table_iter_init(&each, earlier);
    for (NodeResize *was; g_hash_table_iter_next(&each, NULL, (void **)&was);) {
        was->time = now;
        if (sizes_differ(was, g_hash_table_lookup(present, was->node)))
            batch_resize_put(rounds_batch(controller), was);
    }
}
