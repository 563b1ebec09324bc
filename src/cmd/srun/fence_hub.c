#include "cmd/srun/fence_hub.h"

#include <string.h>

#include "base/fault.h"
#include "base/input_limits.h"
#include "proto/message.h"

struct fence_hub {
    uint32_t node_count;
    void (*complete)(void *context, const Fence *whole);
    void *context;
    GHashTable *fences; /* By what fence_key() makes. */
    bool *has_left;     /* By node. */
    int64_t missing_node;
};

/* A fence that some of its nodes have reached. */
struct pending_fence {
    size_t missing;
    size_t size; /* Of the parts so far. */
    size_t count;
    struct member {
        uint32_t node;
        GBytes *part;
    } members[];
};

static void fence_free(void *pointer)
{
    struct pending_fence *fence = pointer;
    for (size_t i = 0; i < fence->count; i++)
        g_bytes_unref(fence->members[i].part);
    g_free(fence);
}

struct fence_hub *fence_hub_new(uint32_t node_count,
                                void (*complete)(void *context, const Fence *whole), void *context)
{
    struct fence_hub *hub = g_new(struct fence_hub, 1);
    *hub = (struct fence_hub){
        .node_count = node_count,
        .complete = complete,
        .context = context,
        .fences = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
                                        fence_free),
        .has_left = g_new0(bool, node_count),
        .missing_node = -1,
    };
    return hub;
}

static GBytes *fence_key(const Fence *part)
{
    Fence bare = *part;
    bare.data = (ProtobufCBinaryData){ 0 };
    return message_pack(&bare);
}

/* Where the node comes among those of the fence, or -1. They must be in rising order. */
static ssize_t place_find(const struct fence_hub *hub, uint32_t node, const Fence *part)
{
    ssize_t place = part->n_nodes == 0 && node < hub->node_count ? (ssize_t)node : -1;
    for (size_t i = 0; i < part->n_nodes; i++) {
        if (part->nodes[i] >= hub->node_count || (i > 0 && part->nodes[i] <= part->nodes[i - 1]))
            return -1;
        if (part->nodes[i] == node)
            place = (ssize_t)i;
    }
    return place;
}

static void missing_node_find(struct fence_hub *hub, const struct pending_fence *fence)
{
    for (size_t i = 0; i < fence->count && hub->missing_node < 0; i++)
        if (!fence->members[i].part && hub->has_left[fence->members[i].node])
            hub->missing_node = fence->members[i].node;
}

static struct pending_fence *fence_get(struct fence_hub *hub, GBytes *key, const Fence *part)
{
    struct pending_fence *fence = g_hash_table_lookup(hub->fences, key);
    if (fence)
        return fence;
    size_t count = part->n_nodes ?: hub->node_count;
    fence = g_malloc0(sizeof(*fence) + count * sizeof(struct member));
    fence->count = fence->missing = count;
    for (uint32_t i = 0; i < count; i++)
        fence->members[i].node = part->n_nodes ? part->nodes[i] : i;
    g_hash_table_insert(hub->fences, g_bytes_ref(key), fence);
    missing_node_find(hub, fence);
    return fence;
}

static GByteArray *parts_join(const struct pending_fence *fence)
{
    GByteArray *joined = g_byte_array_sized_new((guint)fence->size);
    for (size_t i = 0; i < fence->count; i++) {
        ProtobufCBinaryData part = binary_borrow(fence->members[i].part);
        g_byte_array_append(joined, part.data, (guint)part.len);
    }
    return joined;
}

bool fence_hub_add(struct fence_hub *hub, uint32_t node, const Fence *part, GError **error)
{
    ssize_t place = place_find(hub, node, part);
    if (place < 0)
        return fault_set(error, FAULT__CODE__BAD_MESSAGE,
                         "the step's node %u sent an MPI fence with a wrong list of nodes", node);
    g_autoptr(GBytes) key = fence_key(part);
    struct pending_fence *fence = fence_get(hub, key, part);
    if (fence->members[place].part)
        return fault_set(error, FAULT__CODE__BAD_MESSAGE,
                         "the step's node %u entered one MPI fence twice", node);
    if (fence->size + part->data.len > MAX_FENCE_BYTES)
        return fault_set(error, FAULT__CODE__TOO_LARGE,
                         "the MPI ranks exchange more than the limit of %u bytes in one fence",
                         MAX_FENCE_BYTES);
    fence->members[place].part = g_bytes_new(part->data.data, part->data.len);
    fence->size += part->data.len;
    if (--fence->missing > 0)
        return true;

    g_autoptr(GByteArray) joined = parts_join(fence);
    g_hash_table_remove(hub->fences, key);
    Fence whole = *part;
    whole.data = (ProtobufCBinaryData){ joined->len, joined->data };
    hub->complete(hub->context, &whole);
    return true;
}

void fence_hub_node_leave(struct fence_hub *hub, uint32_t node)
{
    hub->has_left[node] = true;
    GHashTableIter waiting;
    g_hash_table_iter_init(&waiting, hub->fences);
    for (void *fence; g_hash_table_iter_next(&waiting, NULL, &fence);)
        missing_node_find(hub, fence);
}

int64_t fence_hub_missing_node(const struct fence_hub *hub)
{
    return hub->missing_node;
}

int64_t fence_hub_laggard(const struct fence_hub *hub)
{
    GHashTableIter waiting;
    g_hash_table_iter_init(&waiting, hub->fences);
    for (void *value; g_hash_table_iter_next(&waiting, NULL, &value);) {
        const struct pending_fence *fence = value;
        for (size_t i = 0; i < fence->count; i++)
            if (!fence->members[i].part)
                return fence->members[i].node;
    }
    return -1;
}

void fence_hub_free(struct fence_hub *hub)
{
    if (!hub)
        return;
    g_hash_table_unref(hub->fences);
    g_free(hub->has_left);
    g_free(hub);
}
