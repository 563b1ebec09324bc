#include "tools/fence_hub.h"

#include <string.h>

#include "model/bounds.h"
#include "model/fault.h"
#include "proto/message.h"

struct fence_hub {
    uint32_t node_count;
    void (*complete)(void *context, const Fence *whole);
    void *context;
    GHashTable *gatherings; /* By what gathering_key() makes. */
    bool *has_left;         /* By node. */
    int64_t absentee;
};

/* A fence that some of its nodes have reached. */
struct gathering {
    size_t missing;
    size_t size; /* Of the parts so far. */
    size_t count;
    struct member {
        uint32_t node;
        GBytes *part;
    } members[];
};

static void gathering_free(void *pointer)
{
    struct gathering *gathering = pointer;
    for (size_t i = 0; i < gathering->count; i++)
        g_bytes_unref(gathering->members[i].part);
    g_free(gathering);
}

struct fence_hub *fence_hub_new(uint32_t node_count,
                                void (*complete)(void *context, const Fence *whole), void *context)
{
    struct fence_hub *hub = g_new(struct fence_hub, 1);
    *hub = (struct fence_hub){
        .node_count = node_count,
        .complete = complete,
        .context = context,
        .gatherings = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
                                            (GDestroyNotify)g_bytes_unref, gathering_free),
        .has_left = g_new0(bool, node_count),
        .absentee = -1,
    };
    return hub;
}

static GBytes *gathering_key(const Fence *part)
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

static void absentee_seek(struct fence_hub *hub, const struct gathering *gathering)
{
    for (size_t i = 0; i < gathering->count && hub->absentee < 0; i++)
        if (!gathering->members[i].part && hub->has_left[gathering->members[i].node])
            hub->absentee = gathering->members[i].node;
}

static struct gathering *gathering_get(struct fence_hub *hub, GBytes *key, const Fence *part)
{
    struct gathering *gathering = g_hash_table_lookup(hub->gatherings, key);
    if (gathering)
        return gathering;
    size_t count = part->n_nodes ?: hub->node_count;
    gathering = g_malloc0(sizeof(*gathering) + count * sizeof(struct member));
    gathering->count = gathering->missing = count;
    for (uint32_t i = 0; i < count; i++)
        gathering->members[i].node = part->n_nodes ? part->nodes[i] : i;
    g_hash_table_insert(hub->gatherings, g_bytes_ref(key), gathering);
    absentee_seek(hub, gathering);
    return gathering;
}

static GByteArray *parts_join(const struct gathering *gathering)
{
    GByteArray *joined = g_byte_array_sized_new((guint)gathering->size);
    for (size_t i = 0; i < gathering->count; i++) {
        ProtobufCBinaryData part = binary_borrow(gathering->members[i].part);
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
    g_autoptr(GBytes) key = gathering_key(part);
    struct gathering *gathering = gathering_get(hub, key, part);
    if (gathering->members[place].part)
        return fault_set(error, FAULT__CODE__BAD_MESSAGE,
                         "the step's node %u entered one MPI fence twice", node);
    if (gathering->size + part->data.len > MAX_FENCE_BYTES)
        return fault_set(error, FAULT__CODE__TOO_LARGE,
                         "the MPI ranks exchange more than the limit of %u bytes in one fence",
                         MAX_FENCE_BYTES);
    gathering->members[place].part = g_bytes_new(part->data.data, part->data.len);
    gathering->size += part->data.len;
    if (--gathering->missing > 0)
        return true;

    g_autoptr(GByteArray) joined = parts_join(gathering);
    g_hash_table_remove(hub->gatherings, key);
    Fence whole = *part;
    whole.data = (ProtobufCBinaryData){ joined->len, joined->data };
    hub->complete(hub->context, &whole);
    return true;
}

void fence_hub_node_leave(struct fence_hub *hub, uint32_t node)
{
    hub->has_left[node] = true;
    GHashTableIter waiting;
    g_hash_table_iter_init(&waiting, hub->gatherings);
    for (void *gathering; g_hash_table_iter_next(&waiting, NULL, &gathering);)
        absentee_seek(hub, gathering);
}

int64_t fence_hub_absentee(const struct fence_hub *hub)
{
    return hub->absentee;
}

int64_t fence_hub_laggard(const struct fence_hub *hub)
{
    GHashTableIter waiting;
    g_hash_table_iter_init(&waiting, hub->gatherings);
    for (void *value; g_hash_table_iter_next(&waiting, NULL, &value);) {
        const struct gathering *gathering = value;
        for (size_t i = 0; i < gathering->count; i++)
            if (!gathering->members[i].part)
                return gathering->members[i].node;
    }
    return -1;
}

void fence_hub_free(struct fence_hub *hub)
{
    if (!hub)
        return;
    g_hash_table_unref(hub->gatherings);
    g_free(hub->has_left);
    g_free(hub);
}
