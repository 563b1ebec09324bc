/* Compares nodes, partitions and settings before and after a change, for the audit log. */
#include "core/config_audit.h"

#include "base/hostlist.h"
#include "base/units.h"
#include "core/audit.h"
#include "core/node/overrides.h"

enum { STATE, REASON, COMMENT, REBOOT, WEIGHT, FEATURES, CPUS, MEMORY, GRES, NODE_KEY_COUNT };

static const char *const node_keys[NODE_KEY_COUNT] = {
    "State", "Reason", "Comment", "Reboot", "Weight", "Features", "CPUs", "RealMemory", "Gres",
};

struct node_values {
    const char *of[NODE_KEY_COUNT];
};

/* A member is NULL if it is not audited. */
struct config_audit {
    char *hosts;
    GHashTable *nodes;      /* By name: struct node_values, in the arena. */
    GHashTable *partitions; /* By name: Settings. */
    Settings *settings;
    struct arena *arena;
};

static const char *state_name(const NodeRecord *record)
{
    if (record->future)
        return "FUTURE";
    if (record->down)
        return record->drain ? "DOWN+DRAIN" : record->fail ? "DOWN+FAIL" : "DOWN";
    return record->drain ? "DRAIN" : record->fail ? "FAIL" : "UP";
}

static struct node_values *node_values_note(const struct cluster *cluster, const struct node *node,
                                            struct arena *arena, GString *scratch)
{
    const struct node_config *config = node_config(cluster, node);
    const NodeRecord *record = node->record;
    struct node_values *values = arena_alloc(arena, sizeof(*values));
    *values = (struct node_values){ {
        [STATE] = state_name(record),
        [REASON] = arena_strdup(arena, record->reason),
        [COMMENT] = arena_strdup(arena, record->comment),
        [REBOOT] = record->reboot ? "YES" : NULL,
        [FEATURES] = arena_strdup(arena, node_features(cluster, node) ?: ""),
        [GRES] = arena_strdup(arena, config->gres ?: ""),
    } };
    const uint64_t counts[][2] = { { WEIGHT, node_weight(cluster, node) },
                                   { CPUS, config->size.cpus },
                                   { MEMORY, config->size.memory_mib } };
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        count_format(g_string_truncate(scratch, 0), counts[i][1]);
        values->of[counts[i][0]] = arena_strdup(arena, scratch->str);
    }
    return values;
}

static GHashTable *nodes_note(const struct cluster *cluster, const char *hosts, struct arena *arena)
{
    GHashTable *nodes = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(Bitmap) chosen = config_nodes_select(cluster->config, hosts, NULL);
    if (!chosen)
        return nodes;
    g_autoptr(GString) scratch = g_string_new(NULL);
    BITMAP_FOREACH(index, chosen) {
        const struct node *node = cluster_node(cluster, index);
        g_hash_table_insert(nodes, arena_strdup(arena, node->record->name),
                            node_values_note(cluster, node, arena, scratch));
    }
    return nodes;
}

static GHashTable *partitions_note(const struct config *config)
{
    GHashTable *partitions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, message_free);
    for (guint i = 0; i < config->partitions->len; i++) {
        const PartitionInfo *info = config_partition(config, i)->info;
        g_hash_table_insert(partitions, g_strdup(info->name), config_partition_describe(info));
    }
    return partitions;
}

static struct config_audit *audit_new(const struct cluster *cluster, const char *hosts,
                                      bool of_partitions, bool of_settings)
{
    struct config_audit *audit = g_new(struct config_audit, 1);
    struct arena *arena = arena_new();
    *audit = (struct config_audit){
        .hosts = g_strdup(hosts),
        .nodes = hosts ? nodes_note(cluster, hosts, arena) : NULL,
        .partitions = of_partitions ? partitions_note(cluster->config) : NULL,
        .settings = of_settings ? config_describe(cluster->config) : NULL,
        .arena = arena,
    };
    return audit;
}

struct config_audit *config_audit_of_nodes(const struct cluster *cluster, const char *hosts)
{
    return audit_new(cluster, hosts, false, false);
}

struct config_audit *config_audit_of_partitions(const struct cluster *cluster)
{
    return audit_new(cluster, NULL, true, false);
}

struct config_audit *config_audit_of_all(const struct cluster *cluster)
{
    return audit_new(cluster, "ALL", true, true);
}

void config_audit_free(struct config_audit *audit)
{
    g_free(audit->hosts);
    g_clear_pointer(&audit->nodes, g_hash_table_unref);
    g_clear_pointer(&audit->partitions, g_hash_table_unref);
    message_free(audit->settings);
    arena_free(audit->arena);
    g_free(audit);
}

/* Either may be NULL, for something that has been added or removed. */
typedef void change_describer(GString *info, const void *before, const void *after);

static void node_change_describe(GString *info, const void *before, const void *after)
{
    const struct node_values *was = before, *is = after;
    for (size_t key = 0; key < NODE_KEY_COUNT; key++)
        transaction_info_append(info, node_keys[key], was ? was->of[key] : NULL,
                                is ? is->of[key] : NULL);
}

static void partition_change_describe(GString *info, const void *before, const void *after)
{
    audit_settings_append(info, before, after);
}

struct comparison {
    struct cluster *cluster;
    const struct actor *actor;
    Transaction__Topic topic;
    change_describer *describe;
    GHashTable *before;
    GHashTable *after;
};

/* From each distinct description to the names that it is true of. */
static GHashTable *changes_group(const struct comparison *comparison, Transaction__Verb verb)
{
    GHashTable *groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GString) info = g_string_new(NULL);
    GHashTableIter each;
    void *name;
    g_hash_table_iter_init(&each, verb == TRANSACTION__VERB__REMOVE ? comparison->before
                                                                    : comparison->after);
    while (g_hash_table_iter_next(&each, &name, NULL)) {
        const void *before = g_hash_table_lookup(comparison->before, name);
        const void *after = g_hash_table_lookup(comparison->after, name);
        if ((before && after) != (verb == TRANSACTION__VERB__MODIFY))
            continue;
        comparison->describe(g_string_truncate(info, 0), before, after);
        if (info->len == 0)
            continue;
        if (!g_hash_table_contains(groups, info->str))
            g_hash_table_insert(groups, g_strdup(info->str), g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(groups, info->str), name);
    }
    return groups;
}

static void changes_record(const struct comparison *comparison)
{
    for (Transaction__Verb verb = TRANSACTION__VERB__ADD; verb <= TRANSACTION__VERB__REMOVE;
         verb++) {
        g_autoptr(GHashTable) groups = changes_group(comparison, verb);
        GHashTableIter each;
        void *info, *group;
        g_hash_table_iter_init(&each, groups);
        while (g_hash_table_iter_next(&each, &info, &group)) {
            GPtrArray *names = group;
            g_autoptr(GString) subject = g_string_new(NULL);
            hostlist_sort(names);
            hostlist_format(subject, (const char *const *)names->pdata, names->len);
            audit_record(comparison->cluster, comparison->actor,
                         transaction_make(verb, comparison->topic, subject->str, info));
        }
    }
}

void config_audit_record(const struct config_audit *audit, struct cluster *cluster,
                         const struct actor *actor)
{
    g_autoptr(ConfigAudit) now =
        audit_new(cluster, audit->hosts, audit->partitions != NULL, audit->settings != NULL);
    if (audit->settings) {
        g_autoptr(GString) info = g_string_new(NULL);
        audit_settings_append(info, audit->settings, now->settings);
        audit_record(cluster, actor,
                     TRANSACTION_OF(MODIFY, CONFIGURATION, "slurm.conf", info->str));
    }
    if (audit->nodes)
        changes_record(&(struct comparison){ cluster, actor, TRANSACTION__TOPIC__NODES,
                                             node_change_describe, audit->nodes, now->nodes });
    if (audit->partitions)
        changes_record(&(struct comparison){ cluster, actor, TRANSACTION__TOPIC__PARTITIONS,
                                             partition_change_describe, audit->partitions,
                                             now->partitions });
}
