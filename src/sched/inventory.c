/* Counts the CPUs, memory and devices that each node has, and those in use. */
#include "sched/gres_pool.h"
#include "sched/node_resources.h"

/* Far above any machine. It bounds what a false announcement can make the controller allocate. */
#define MAX_NODE_CPUS 65536U

struct inventory *inventory_new(const struct config *config)
{
    size_t count = config->nodes->len;
    struct inventory *inventory = g_new(struct inventory, 1);
    *inventory = (struct inventory){
        .config = config,
        .count = count,
        .tiers = g_array_new(false, false, sizeof(struct tier)),
        .features = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .feature_lists = g_new0(char *, count + 1),
        .open = bitmap_new(count),
        .lost_cpus = g_ptr_array_new_with_free_func(g_free),
        .gres_pools = g_ptr_array_new_with_free_func((GDestroyNotify)gres_pool_free),
        .resources = g_new0(struct node_resources, count),
        .cpu_claims = g_array_sized_new(false, true, sizeof(uint32_t), 1),
        .partition_cpus = g_new0(uint32_t, count * config->partitions->len),
        .vacant = bitmap_new(count),
    };
    g_ptr_array_set_size(inventory->lost_cpus, (int)count);
    g_ptr_array_set_size(inventory->gres_pools, (int)count);
    for (size_t node = 0; node < count; node++) {
        const struct node_config *line = config_node(config, node);
        inventory_node_set(inventory, node, &line->size, line->weight, line->features);
        if (line->node_gres)
            inventory_node_gres_set(inventory, node, line->node_gres->devices);
    }
    return inventory;
}

void inventory_free(struct inventory *inventory)
{
    if (!inventory)
        return;
    g_array_unref(inventory->tiers);
    g_hash_table_unref(inventory->features);
    g_strfreev(inventory->feature_lists);
    g_free(inventory->open);
    g_ptr_array_unref(inventory->lost_cpus);
    g_ptr_array_unref(inventory->gres_pools);
    g_free(inventory->resources);
    g_array_unref(inventory->cpu_claims);
    g_free(inventory->partition_cpus);
    g_free(inventory->vacant);
    g_free(inventory);
}

static bool has_cpu_to_share(const struct node_resources *resources, const uint32_t *claims)
{
    for (uint32_t cpu = 0; cpu < resources->cpus; cpu++) {
        uint32_t holders = cpu_holders(claims[cpu]);
        if (claims[cpu] < CPU_BARRED && claims[cpu] >> CPU_HOLDER_BITS > holders * holders)
            return true;
    }
    return false;
}

static void use_recount(struct inventory *inventory, size_t node)
{
    struct node_resources *resources = &inventory->resources[node];
    const uint32_t *claims = inventory_cpu_claims(inventory, node);
    resources->cpus_used = 0;
    resources->cores_used = 0;
    for (uint32_t core = 0; core < resources->cpus; core += resources->core_cpus) {
        uint32_t used = 0;
        for (uint32_t thread = 0; thread < resources->core_cpus; thread++)
            used += claims[core + thread] > 0 && claims[core + thread] < CPU_BARRED;
        resources->cpus_used += used;
        resources->cores_used += used > 0;
    }
    if (bitmap_test(inventory->open, node) && resources->is_known &&
        (resources->cpus_used < resources->usable_cpus || has_cpu_to_share(resources, claims)))
        bitmap_set(inventory->vacant, node);
    else
        bitmap_clear(inventory->vacant, node);
}

/* Moves a node's counts to the end of the array when they need more room. */
static void claims_reserve(struct inventory *inventory, size_t node, uint32_t cpus)
{
    struct node_resources *resources = &inventory->resources[node];
    if (cpus <= resources->claim_room)
        return;
    size_t first = inventory->cpu_claims->len;
    g_array_set_size(inventory->cpu_claims, first + cpus);
    memcpy(&g_array_index(inventory->cpu_claims, uint32_t, first),
           inventory_cpu_claims(inventory, node), resources->claim_room * sizeof(uint32_t));
    resources->first_claim = first;
    resources->claim_room = cpus;
}

static void tier_join(GArray *tiers, size_t node, uint32_t weight)
{
    size_t place = tiers->len;
    while (place > 0 && g_array_index(tiers, struct tier, place - 1).weight >= weight)
        place--;
    if (place == tiers->len || g_array_index(tiers, struct tier, place).weight != weight) {
        struct tier tier = { .weight = weight, .first = node };
        g_array_insert_val(tiers, place, tier);
    }
    struct tier *tier = &g_array_index(tiers, struct tier, place);
    tier->first = MIN(tier->first, node);
    tier->end = MAX(tier->end, node + 1);
}

static void features_mark(struct inventory *inventory, size_t node,
                          void (*mark)(struct bitmap *, size_t))
{
    g_auto(GStrv) names = g_strsplit(inventory->feature_lists[node], ",", -1);
    for (char **name = names; *name; name++) {
        struct bitmap *nodes = g_hash_table_lookup(inventory->features, *name);
        if (!nodes) {
            nodes = bitmap_new(inventory->count);
            g_hash_table_insert(inventory->features, g_strdup(*name), nodes);
        }
        mark(nodes, node);
    }
}

static bool features_set(struct inventory *inventory, size_t node, const char *features)
{
    char **list = &inventory->feature_lists[node];
    if (g_strcmp0(*list, features) == 0)
        return false;
    if (*list)
        features_mark(inventory, node, bitmap_clear);
    g_free(*list);
    *list = g_strdup(features);
    features_mark(inventory, node, bitmap_set);
    return true;
}

static void node_resources_size_set(struct node_resources *resources, const Hardware *size,
                                    uint64_t reserved_mib)
{
    uint64_t cores = (uint64_t)size->sockets * size->cores_per_socket;
    resources->cpus = MIN(size->cpus, MAX_NODE_CPUS);
    bool is_regular = cores > 0 && resources->cpus > 0 && resources->cpus % cores == 0;
    resources->sockets = is_regular ? size->sockets : 1;
    resources->core_cpus = is_regular ? resources->cpus / cores : 1;
    resources->threads_per_core = MAX(size->threads_per_core, resources->core_cpus);
    resources->memory_mib = size->memory_mib - MIN(reserved_mib, size->memory_mib);
    resources->tmp_disk_mib = size->tmp_disk_mib;
    resources->is_known = size->cpus > 0 && size->memory_mib > 0;
}

static bool node_resources_are_alike(const struct node_resources *first,
                                     const struct node_resources *second)
{
    return first->cpus == second->cpus && first->sockets == second->sockets &&
           first->core_cpus == second->core_cpus &&
           first->threads_per_core == second->threads_per_core && first->weight == second->weight &&
           first->memory_mib == second->memory_mib && first->tmp_disk_mib == second->tmp_disk_mib &&
           first->is_known == second->is_known;
}

static bool cpu_is_among(const struct bitmap *cpus, uint32_t cpu)
{
    return cpus && cpu < cpus->size && bitmap_test(cpus, cpu);
}

static void barred_cpus_mark(struct inventory *inventory, size_t node)
{
    struct node_resources *resources = &inventory->resources[node];
    Hardware size = { .cpus = resources->cpus,
                      .sockets = resources->sockets,
                      .cores_per_socket = node_resources_socket_cores(resources) };
    g_autoptr(Bitmap) reserved = config_reserved_cpus(config_node(inventory->config, node), &size);
    uint32_t *claims = inventory_cpu_claims(inventory, node);
    bool changed = false;
    inventory->cpus -= resources->usable_cpus;
    resources->usable_cpus = 0;
    resources->splits_core = false;
    for (uint32_t cpu = 0; cpu < resources->cpus; cpu++) {
        bool barred =
            cpu_is_among(reserved, cpu) || cpu_is_among(inventory->lost_cpus->pdata[node], cpu);
        changed |= barred != (claims[cpu] >= CPU_BARRED);
        claims[cpu] = barred ? claims[cpu] | CPU_BARRED : claims[cpu] & ~CPU_BARRED;
        resources->usable_cpus += !barred;
        resources->splits_core |=
            cpu % resources->core_cpus && barred != (claims[cpu - 1] >= CPU_BARRED);
    }
    inventory->cpus += resources->usable_cpus;
    inventory->revision += changed;
    use_recount(inventory, node);
}

void inventory_node_cpus_lose(struct inventory *inventory, size_t node, const struct bitmap *lost)
{
    g_free(inventory->lost_cpus->pdata[node]);
    inventory->lost_cpus->pdata[node] = lost ? bitmap_copy(lost) : NULL;
    barred_cpus_mark(inventory, node);
}

void inventory_node_set(struct inventory *inventory, size_t node, const Hardware *size,
                        uint32_t weight, const char *features)
{
    const struct node_config *line = config_node(inventory->config, node);
    struct node_resources *resources = &inventory->resources[node];
    struct node_resources before = *resources;
    node_resources_size_set(resources, size, line->reserved_memory_mib);
    resources->weight = weight;
    tier_join(inventory->tiers, node, weight);
    claims_reserve(inventory, node, resources->cpus);
    barred_cpus_mark(inventory, node);
    if (features_set(inventory, node, features ? features : "") ||
        !node_resources_are_alike(resources, &before))
        inventory->revision++;
}

void inventory_node_gres_set(struct inventory *inventory, size_t node, const GPtrArray *devices)
{
    const struct node_resources *resources = &inventory->resources[node];
    struct gres_pool *before = inventory->gres_pools->pdata[node];
    struct gres_pool *gres_pool = gres_pool_of_devices(
        devices, (struct cpu_layout){ resources->cpus, resources->core_cpus, resources->sockets });
    for (size_t i = 0; before && gres_pool && i < MIN(before->count, gres_pool->count); i++)
        gres_pool->items[i].used = before->items[i].used;
    inventory->revision += !gres_pools_are_alike(before, gres_pool);
    inventory->gres_pools->pdata[node] = gres_pool;
    gres_pool_free(before);
}

void inventory_gres_list(const struct inventory *inventory, size_t node, bool used,
                         NodeAlloc *alloc)
{
    gres_pool_list(inventory->gres_pools->pdata[node], used, alloc);
}

void inventory_node_open(struct inventory *inventory, size_t node, bool open)
{
    if (bitmap_test(inventory->open, node) == open)
        return;
    (open ? bitmap_set : bitmap_clear)(inventory->open, node);
    use_recount(inventory, node);
    inventory->revision++;
    inventory->open_changes++;
}

uint64_t inventory_revision(const struct inventory *inventory)
{
    return inventory->revision;
}

/* `change` is 1 or -1. The counts are unsigned, so adding it wraps to the right value. */
static void cpus_count(struct inventory *inventory, size_t node, const NodeAlloc *alloc,
                       struct tenant tenant, int change)
{
    /* A restored job can hold CPUs of a node whose size is not yet known. */
    uint32_t end = MIN(alloc->cpu_ids.len, MAX_NODE_CPUS / 8) * 8;
    for (uint32_t cpu = end; cpu-- > 0;) {
        if (!(alloc->cpu_ids.data[cpu / 8] >> (cpu % 8) & 1))
            continue;
        claims_reserve(inventory, node, cpu + 1);
        inventory_cpu_claims(inventory, node)[cpu] += change * cpu_claim_of(tenant.cpu_sharers);
    }
    if (tenant.partition < inventory->config->partitions->len)
        *inventory_partition_cpus(inventory, tenant.partition, node) += change * alloc->cpus;
    use_recount(inventory, node);
}

static void claim_count(struct inventory *inventory, size_t node, const NodeAlloc *alloc,
                        struct tenant tenant, enum claim_parts parts, int change)
{
    if (parts & CLAIM_CPUS)
        cpus_count(inventory, node, alloc, tenant, change);
    if (!(parts & CLAIM_REST))
        return;
    struct node_resources *resources = &inventory->resources[node];
    resources->memory_used_mib += change * alloc->memory_mib;
    gres_pool_claim(inventory->gres_pools->pdata[node], alloc, change);
    resources->tenants += change;
    resources->excluding_tenants += change * tenant.excludes_other_users;
    inventory->excluding_tenants += change * (size_t)tenant.excludes_other_users;
    resources->uid_sum += change * (uint64_t)tenant.uid;
    resources->uid_square_sum += change * (unsigned __int128)tenant.uid * tenant.uid;
}

void inventory_claim(struct inventory *inventory, size_t node, const NodeAlloc *alloc,
                     struct tenant tenant, enum claim_parts parts)
{
    claim_count(inventory, node, alloc, tenant, parts, 1);
}

void inventory_release(struct inventory *inventory, size_t node, const NodeAlloc *alloc,
                       struct tenant tenant, enum claim_parts parts)
{
    claim_count(inventory, node, alloc, tenant, parts, -1);
}

/* The uids all equal this one just when it is their mean and their variance is zero. */
bool node_resources_serves_only(const struct node_resources *resources, uint32_t uid)
{
    uint64_t sum = (uint64_t)resources->tenants * uid;
    return resources->uid_sum == sum && resources->uid_square_sum == (unsigned __int128)sum * uid;
}

struct constraint *inventory_constraint_parse(const struct inventory *inventory, const char *text,
                                              GError **error)
{
    return constraint_parse(text, inventory->features, inventory->count, error);
}

uint32_t inventory_cpus_usable(const struct inventory *inventory, size_t node)
{
    return inventory->resources[node].usable_cpus;
}

uint32_t inventory_cpus_used(const struct inventory *inventory, size_t node)
{
    return inventory->resources[node].cpus_used;
}

uint64_t inventory_memory_used(const struct inventory *inventory, size_t node)
{
    return inventory->resources[node].memory_used_mib;
}

const struct bitmap *inventory_vacant(const struct inventory *inventory)
{
    return inventory->vacant;
}

uint64_t inventory_cpus(const struct inventory *inventory)
{
    return inventory->cpus;
}

bool inventory_has_private_nodes(const struct inventory *inventory)
{
    return inventory->excluding_tenants > 0;
}
