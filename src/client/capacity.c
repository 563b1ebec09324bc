#include "client/capacity.h"

#include "base/fault.h"
#include "client/cluster_info.h"

struct walk {
    struct client *client;
    struct arena *arena;
    int64_t since, until;
    capacity_visitor *visit;
    void *context;
    GHashTable *latest; /* By node: the last NodeResize that has been passed. */
};

/* The node had that size from its previous change until this time. */
static void span_visit(const struct walk *walk, const NodeResize *size, int64_t until)
{
    const NodeResize *previous = g_hash_table_lookup(walk->latest, size->node);
    int64_t since = previous ? previous->time : walk->since;
    until = MIN(until, walk->until);
    if (since < until)
        walk->visit(size, since, until, walk->context);
}

static bool resizes_visit(const struct walk *walk, GError **error)
{
    ResizeQuery query = RESIZE_QUERY__INIT;
    query.since = walk->since;
    Request request = REQUEST(RESIZE_QUERY, resize_query, &query);
    do {
        g_autoptr(GError) failure = NULL;
        const Reply *reply = client_call(walk->client, &request, walk->arena, &failure);
        if (!reply && fault_code(failure) == FAULT__CODE__UNSUPPORTED)
            return true; /* Drover 0.1.0 kept none. */
        if (!reply) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        if (reply->body_case != REPLY__BODY_RESIZES)
            return fault_set(error, FAULT__CODE__BAD_MESSAGE, "the controller sent no past sizes");
        for (size_t i = 0; i < reply->resizes->n_resizes; i++) {
            NodeResize *resize = reply->resizes->resizes[i];
            span_visit(walk, resize, resize->time);
            g_hash_table_replace(walk->latest, resize->node, resize);
        }
        query.after = reply->resizes->resume_after;
    } while (query.after);
    return true;
}

static bool nodes_visit(const struct walk *walk, GError **error)
{
    const Reply *reply = cluster_info_fetch(walk->client, NULL, walk->arena, error);
    for (size_t i = 0; reply && i < reply->cluster_info->n_nodes; i++) {
        const NodeInfo *node = reply->cluster_info->nodes[i];
        NodeResize size = NODE_RESIZE__INIT;
        size.node = node->record->name;
        size.cpus = node->size->cpus;
        size.memory_mib = node->size->memory_mib;
        size.others = node->gres_tres;
        span_visit(walk, &size, walk->until);
    }
    return reply;
}

static bool licenses_visit(const struct walk *walk, GError **error)
{
    const Reply *reply =
        cluster_info_fetch_part(walk->client, CLUSTER_LICENSES, walk->arena, error);
    for (size_t i = 0; reply && i < reply->cluster_info->n_licenses; i++) {
        const LicenseInfo *license = reply->cluster_info->licenses[i];
        g_autofree char *text = g_strdup_printf("license/%s=%u", license->name, license->total);
        NodeResize size = NODE_RESIZE__INIT;
        size.others = text;
        span_visit(walk, &size, walk->until);
    }
    return reply;
}

bool capacity_visit(struct client *client, int64_t since, int64_t until, capacity_visitor *visit,
                    void *context, GError **error)
{
    g_autoptr(GHashTable) latest = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(Arena) arena = arena_new();
    const struct walk walk = { client, arena, since, until, visit, context, latest };
    return resizes_visit(&walk, error) && nodes_visit(&walk, error) && licenses_visit(&walk, error);
}
