/*
 * A merge of three versions of each partition: what the running files say, what commands have made
 * of that, and what the new files say.
 */
#include "config/private.h"
#include "config/source.h"
#include "proto/members.h"
#include "proto/message.h"

/* Fields that one key sets together, and that make sense only together. */
static const char *const coupled_fields[][4] = {
    { "default_memory_per_cpu", "default_memory_per_node" },
    { "max_memory_per_cpu", "max_memory_per_node" },
    { "exclusive", "forces_sharing", "cpu_sharers" },
};

static bool field_differs(const ProtobufCFieldDescriptor *field, const PartitionInfo *first,
                          const PartitionInfo *second)
{
    const void *a = (const char *)first + field->offset, *b = (const char *)second + field->offset;
    if (field->type == PROTOBUF_C_TYPE_STRING)
        return !g_str_equal(*(char *const *)a ?: "", *(char *const *)b ?: "");
    return memcmp(a, b, field_item_size(field)) != 0;
}

static bool key_differs(const ProtobufCFieldDescriptor *field, const PartitionInfo *first,
                        const PartitionInfo *second)
{
    bool differs = field_differs(field, first, second);
    for (size_t i = 0; i < G_N_ELEMENTS(coupled_fields); i++) {
        if (!g_strv_contains(coupled_fields[i], field->name))
            continue;
        for (const char *const *name = coupled_fields[i]; *name; name++)
            differs |= field_differs(
                protobuf_c_message_descriptor_get_field_by_name(&partition_info__descriptor, *name),
                first, second);
    }
    return differs;
}

static bool any_key_differs(const PartitionInfo *first, const PartitionInfo *second)
{
    for (unsigned i = 0; i < partition_info__descriptor.n_fields; i++)
        if (field_differs(&partition_info__descriptor.fields[i], first, second))
            return true;
    return false;
}

static const PartitionInfo *written_find(const struct config *config, const char *name)
{
    return g_hash_table_lookup(config->private->written_partitions, name);
}

/* The partition as the files have it, or with only the defaults if they do not. */
static PartitionInfo written_or_blank(const struct config *config, const char *name)
{
    const PartitionInfo *written = written_find(config, name);
    return written ? *written : config_partition_blank(config, name);
}

/* The host list of a command's choice of nodes, less those that have gone. NULL without one. */
static char *chosen_nodes(const struct config *config, const struct config *running,
                          const struct partition_config *live, const char *written)
{
    g_autoptr(Bitmap) by_file = config_nodes_select(running, written, NULL);
    g_autoptr(GString) list = g_string_new(NULL);
    config_nodes_format(list, running, by_file);
    if (g_str_equal(list->str, live->info->nodes))
        return NULL;

    g_autoptr(Bitmap) kept = bitmap_new(config->nodes->len);
    BITMAP_FOREACH(old, live->nodes) {
        const char *name = config_node(running, old)->name;
        int index = config_node_find(config, name);
        if (index >= 0)
            bitmap_set(kept, (size_t)index);
    }
    config_nodes_format(g_string_truncate(list, 0), config, kept);
    return g_strdup(list->str);
}

static bool partition_merge(struct config *config, const struct config *running,
                            const struct partition_config *live, bool default_has_moved,
                            GError **error)
{
    const char *name = live->info->name;
    const PartitionInfo before = written_or_blank(running, name);
    const PartitionInfo after = written_or_blank(config, name);
    PartitionInfo draft = after;
    for (unsigned i = 0; i < partition_info__descriptor.n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &partition_info__descriptor.fields[i];
        if (!key_differs(field, &before, &after))
            memcpy((char *)&draft + field->offset, (const char *)live->info + field->offset,
                   field_item_size(field));
    }
    g_autofree char *nodes = g_str_equal(before.nodes, after.nodes)
                                 ? chosen_nodes(config, running, live, before.nodes)
                                 : NULL;
    draft.nodes = nodes ?: after.nodes;
    if (default_has_moved)
        draft.is_default = after.is_default;

    int index = config_partition_find(config, name);
    if (config_partition_store(config, index < 0 ? config->partitions->len : (guint)index, draft,
                               error))
        return true;
    g_prefix_error(error, "with what scontrol has changed in partition %s: ", name);
    return false;
}

static bool default_moves(const struct config *config, const struct config *running)
{
    int index = config_partition_default(config);
    if (index < 0)
        return false;
    const char *name = config_partition(config, (size_t)index)->info->name;
    return !written_or_blank(running, name).is_default;
}

static void deletions_repeat(struct config *config, const struct config *running)
{
    for (guint i = config->partitions->len; i-- > 0;) {
        const char *name = config_partition(config, i)->info->name;
        const PartitionInfo *before = written_find(running, name);
        if (before && config_partition_find(running, name) < 0 &&
            !any_key_differs(before, written_find(config, name)))
            g_array_remove_index(config->partitions, i);
    }
}

bool config_has_written_partitions(const struct config *config)
{
    return g_hash_table_size(config->private->written_partitions) > 0;
}

const char *config_closed_partition_dropped(const struct config *config,
                                            const struct config *running)
{
    for (guint i = 0; i < running->partitions->len; i++) {
        const PartitionInfo *live = config_partition(running, i)->info;
        const PartitionInfo *written = written_find(running, live->name);
        if (written && written->state != live->state && live->state != PARTITION_INFO__STATE__UP &&
            !written_find(config, live->name))
            return live->name;
    }
    return NULL;
}

bool config_partitions_merge(struct config *config, const struct config *running, GError **error)
{
    bool default_has_moved = default_moves(config, running);
    deletions_repeat(config, running);
    for (guint i = 0; i < running->partitions->len; i++) {
        const struct partition_config *live = config_partition(running, i);
        const char *name = live->info->name;
        bool has_left_files = written_find(running, name) && !written_find(config, name);
        if (!has_left_files && !partition_merge(config, running, live, default_has_moved, error))
            return false;
    }
    return true;
}
