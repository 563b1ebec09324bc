/* Resolves a Shape against a partition: defaults, candidate nodes and least counts. */
#include "sched/demand.h"

#include "base/fault.h"
#include "base/names.h"
#include "proto/message.h"
#include "sched/node_resources.h"
#include "sched/offer.h"
#include "sched/verdict.h"

static void memory_default(Shape *shape, const PartitionInfo *info)
{
    bool per_cpu = shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_CPU;
    if (per_cpu && shape->memory_mib == 0)
        shape->memory_scope = SHAPE__MEMORY_SCOPE__PER_NODE;
    if (per_cpu || shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_NODE)
        return;
    const struct {
        uint64_t mib;
        Shape__MemoryScope scope;
    } defaults[] = {
        { info->default_memory_per_cpu, SHAPE__MEMORY_SCOPE__PER_CPU },
        { info->default_memory_per_node, SHAPE__MEMORY_SCOPE__PER_NODE },
        { info->max_memory_per_cpu, SHAPE__MEMORY_SCOPE__PER_CPU },
        { info->max_memory_per_node, SHAPE__MEMORY_SCOPE__PER_NODE },
        { 0, SHAPE__MEMORY_SCOPE__UNSET },
    };
    size_t first = 0;
    while (first + 1 < G_N_ELEMENTS(defaults) && defaults[first].mib == 0)
        first++;
    shape->memory_mib = defaults[first].mib;
    shape->memory_scope = defaults[first].scope;
}

/* A job that asks for more than MaxMemPerCPU is given the CPUs that go with its memory. */
static void cpus_raise(Shape *shape, uint64_t most_per_cpu)
{
    if (most_per_cpu == 0 || shape->memory_mib <= most_per_cpu)
        return;
    uint64_t factor = divide_up(shape->memory_mib, most_per_cpu);
    if (shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_CPU) {
        shape->cpus_per_task = count_capped(multiply_capped(shape->cpus_per_task ?: 1, factor));
        shape->memory_mib = divide_up(shape->memory_mib, factor);
    } else {
        shape->min_cpus_per_node = MAX(shape->min_cpus_per_node, count_capped(factor));
    }
}

static bool gres_names_check(const GArray *asks, const char *known, GError **error)
{
    for (guint i = 0; i < asks->len; i++) {
        const char *name = g_array_index(asks, struct gres_request, i).what.name;
        if (!names_contain(known, name))
            return fault_set(error, FAULT__CODE__INVALID_GRES,
                             "there is no generic resource \"%s\"; this cluster has %s", name,
                             *known ? known : "none");
    }
    return true;
}

static bool gres_read(struct demand *demand, const struct config *config, const PartitionInfo *info)
{
    Shape *shape = demand->shape;
    struct gres_demand *gres = &demand->gres;
    if (shape_names_gres(shape)) {
        g_autoptr(GArray) asks = gres_requests_read(shape, &demand->fault);
        if (!asks || !gres_names_check(asks, config->gres_types, &demand->fault))
            return false;
        *gres = gres_demand_of(g_steal_pointer(&asks), shape);
    }
    if (!gres->has_gpus)
        return (!shape->cpus_per_gpu && shape->memory_scope != SHAPE__MEMORY_SCOPE__PER_GPU) ||
               fault_set(&demand->fault, FAULT__CODE__INVALID_GRES,
                         "--cpus-per-gpu and --mem-per-gpu are for a job that asks for GPUs");
    if (!shape->cpus_per_task && !shape->cpus_per_gpu)
        gres->cpus_per_gpu = info->default_cpus_per_gpu;
    if (shape->memory_scope == SHAPE__MEMORY_SCOPE__UNSET)
        gres->memory_per_gpu_mib = info->default_memory_per_gpu;
    if (shape->gres_binding == SHAPE__GRES_BINDING__PREFER_NEAR && config->gres_only_near)
        shape->gres_binding = SHAPE__GRES_BINDING__ONLY_NEAR;
    return true;
}

static void shape_resolve(struct demand *demand, const PartitionInfo *info)
{
    Shape *shape = demand->shape;
    if (shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_GPU && shape->memory_mib == 0)
        shape->memory_scope = SHAPE__MEMORY_SCOPE__PER_NODE;
    if (!demand->gres.memory_per_gpu_mib) {
        memory_default(shape, info);
        cpus_raise(shape, info->max_memory_per_cpu);
    } else if (info->max_memory_per_cpu) {
        uint64_t cpus = divide_up(demand->gres.memory_per_gpu_mib, info->max_memory_per_cpu);
        demand->gres.cpus_per_gpu = MAX(demand->gres.cpus_per_gpu, count_capped(cpus));
    }
    demand->excludes_other_users =
        info->exclusive_user || shape->sharing == SHAPE__SHARING__EXCLUSIVE_USER;
    if (info->exclusive)
        shape->sharing = SHAPE__SHARING__EXCLUSIVE;
    else if (info->forces_sharing || shape->sharing == SHAPE__SHARING__OVERSUBSCRIBE)
        demand->cpu_sharers = info->cpu_sharers > 1 ? info->cpu_sharers : 0;

    demand->tasks = shape->tasks;
    demand->cpus_per_task = shape->cpus_per_task ?: 1;
    demand->most_node_cpus = info->max_cpus_per_node;
    demand->most_cpu_memory_mib = info->max_memory_per_cpu;
    demand->most_node_memory_mib = info->max_memory_per_node;

    /* Beside --ntasks, --ntasks-per-node is only a ceiling, though its CPUs are still taken. */
    uint32_t node_tasks = MIN(shape->tasks_per_node ?: 1, shape->tasks ?: UINT32_MAX);
    demand->least_node_tasks = shape->tasks ? 1 : node_tasks;
    if (shape->max_nodes == 1)
        node_tasks = demand->least_node_tasks = shape->tasks ?: node_tasks;
    demand->least_node_tasks = MAX(demand->least_node_tasks, demand->gres.tasks_per_gpu);
    node_tasks = MAX(node_tasks, demand->least_node_tasks);
    uint64_t cpus = (uint64_t)demand->cpus_per_task * (shape->overcommit ? 1 : node_tasks);
    uint64_t gpus = gres_gpus(&demand->gres, demand_least_node_counts(demand));
    cpus = MAX(cpus, multiply_capped(gpus, demand->gres.cpus_per_gpu));
    demand->least_node_cpus = MAX(shape->min_cpus_per_node, count_capped(cpus));
}

static bool features_read(const struct inventory *inventory, const char *option, const char *text,
                          struct constraint **constraint, GError **error)
{
    if (!*text)
        return true;
    *constraint = inventory_constraint_parse(inventory, text, error);
    if (!*constraint)
        g_prefix_error(error, "%s: ", option);
    return *constraint != NULL;
}

static bool preference_read(struct demand *demand, const struct inventory *inventory)
{
    bool is_lenient = inventory->config->ignores_unknown_preference;
    return features_read(inventory, "--prefer", demand->shape->prefer, &demand->preference,
                         is_lenient ? NULL : &demand->fault) ||
           is_lenient;
}

/* Narrows `nodes` by --exclude and --nodelist. */
static bool lists_read(struct demand *demand, const struct config *config, struct bitmap *nodes,
                       GError **error)
{
    const Shape *shape = demand->shape;
    if (*shape->required_nodes) {
        demand->required = config_nodes_select(config, shape->required_nodes, error);
        if (!demand->required)
            return false;
    }
    if (*shape->excluded_nodes) {
        g_autoptr(Bitmap) excluded = config_nodes_select(config, shape->excluded_nodes, error);
        if (!excluded)
            return false;
        if (demand->required && bitmap_intersects(demand->required, excluded))
            return fault_set(error, FAULT__CODE__INVALID_NODE,
                             "--nodelist=%.100s and --exclude=%.100s have a node in common",
                             shape->required_nodes, shape->excluded_nodes);
        bitmap_and_not(nodes, excluded);
    }
    /* A list of more nodes than the job can use is one to choose from. */
    uint32_t most = MIN(shape->max_nodes ?: UINT32_MAX, shape->tasks ?: UINT32_MAX);
    if (demand->required && bitmap_count(demand->required) > MAX(most, shape->min_nodes)) {
        bitmap_and(nodes, demand->required);
        g_clear_pointer(&demand->required, g_free);
    }
    return true;
}

/* Returns the most that any candidate holds. */
static struct node_counts candidates_find(struct demand *demand, const struct inventory *inventory,
                                          const struct bitmap *nodes)
{
    struct view view = { .inventory = inventory, .demand = demand, .as_if_empty = true };
    struct node_counts most = { 0 };
    BITMAP_FOREACH(node, nodes) {
        struct offer offer = { .tasks = demand->shape->tasks_per_node ?: UINT32_MAX,
                               .gpus = demand->gres.spread_gpus };
        if (inventory->resources[node].is_known && !offer_make(&view, node, &offer))
            continue;
        bitmap_set(demand->candidates, node);
        most = (struct node_counts){ MAX(most.tasks, offer.tasks), MAX(most.gpus, offer.gpus) };
    }
    return most;
}

static uint64_t quota_nodes(const struct constraint *constraint)
{
    uint64_t count = 0;
    for (size_t i = 0; constraint && i < constraint->quotas->len; i++)
        count += g_array_index(constraint->quotas, struct constraint_quota, i).count;
    return count;
}

static void nodes_count(struct demand *demand, const PartitionInfo *info,
                        struct node_counts largest)
{
    const Shape *shape = demand->shape;
    uint32_t asked_most = shape->max_nodes ? MAX(shape->max_nodes, shape->min_nodes) : UINT32_MAX;
    /* Every node has a GPU, and a task to use it. */
    if (demand->gres.spread_gpus)
        asked_most = MIN(asked_most, MIN(demand->gres.spread_gpus, shape->tasks ?: UINT32_MAX));
    if (demand->gres.tasks_per_gpu && shape->tasks)
        asked_most = MIN(asked_most, divide_up(shape->tasks, demand->gres.tasks_per_gpu));
    uint64_t least = MAX(shape->min_nodes, 1);
    uint64_t needs[] = {
        info->min_nodes,
        demand->required ? bitmap_count(demand->required) : 0,
        quota_nodes(demand->constraint),
        largest.tasks ? divide_up(shape->tasks, largest.tasks) : 0,
        largest.gpus ? divide_up(demand->gres.spread_gpus, largest.gpus) : 0,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(needs); i++)
        least = MAX(least, MIN(needs[i], asked_most));
    demand->least_nodes = least;

    /* Every node has a task. */
    if (shape->tasks)
        demand->tasks = MAX(shape->tasks, least);
    uint32_t most = MIN(asked_most, demand->tasks ?: UINT32_MAX);
    demand->most_nodes = MAX(least, MIN(most, info->max_nodes ?: UINT32_MAX));
    bool is_greedy = shape->spread ? shape->max_nodes || shape->tasks
                                   : shape->max_nodes && !shape->use_min_nodes;
    demand->wanted_nodes = is_greedy ? demand->most_nodes : least;
}

static uint64_t gres_least(const struct demand *demand, const struct gres_request *ask)
{
    uint64_t tasks = demand->tasks ?: (uint64_t)demand->least_nodes * demand->least_node_tasks;
    return gres_total(&demand->gres, ask, count_capped(tasks), demand->least_nodes);
}

static void totals_count(struct demand *demand, const struct inventory *inventory)
{
    const Shape *shape = demand->shape;
    uint64_t cpus = (uint64_t)demand->least_nodes * demand->least_node_cpus;
    if (!shape->overcommit)
        cpus = MAX(cpus, (uint64_t)demand->tasks * demand->cpus_per_task);
    uint64_t gpus = gres_least(demand, NULL);
    cpus = MAX(cpus, multiply_capped(gpus, demand->gres.cpus_per_gpu));
    demand->least_cpus = count_capped(cpus);
    if (demand->gres.memory_per_gpu_mib) {
        demand->least_memory_mib = multiply_capped(gpus, demand->gres.memory_per_gpu_mib);
        return;
    }

    uint64_t each = shape->memory_mib;
    if (each == 0 && (shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_NODE ||
                      inventory->config->node_settings->memory_is_scheduled))
        BITMAP_FOREACH(node, demand->candidates)
            each = MIN(each ?: UINT64_MAX, inventory->resources[node].memory_mib);
    bool per_cpu = shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_CPU;
    demand->least_memory_mib = multiply_capped(each, per_cpu ? cpus : demand->least_nodes);
}

static struct bitmap *open_candidates_find(const struct demand *demand,
                                           const struct inventory *inventory)
{
    struct bitmap *open = bitmap_copy(demand->candidates);
    bitmap_and(open, inventory->open);
    return open;
}

struct demand *demand_new(const struct inventory *inventory,
                          const struct partition_config *partition, const Shape *shape)
{
    const struct config *config = inventory->config;
    struct demand *demand = g_new(struct demand, 1);
    *demand = (struct demand){
        .revision = inventory->revision,
        .open_changes = inventory->open_changes,
        .shape = message_copy(shape),
        .candidates = bitmap_new(inventory->count),
        .partition = config_partition_find(config, partition->info->name),
        .least_loaded = config->least_loaded || partition->info->least_loaded,
    };
    bool has_sound_gres = gres_read(demand, config, partition->info);
    shape_resolve(demand, partition->info);

    g_autoptr(Bitmap) listed = bitmap_copy(partition->nodes);
    bool readable = has_sound_gres && lists_read(demand, config, listed, &demand->fault) &&
                    features_read(inventory, "--constraint", shape->constraint, &demand->constraint,
                                  &demand->fault) &&
                    preference_read(demand, inventory);

    g_autoptr(Bitmap) eligible = bitmap_copy(listed);
    if (demand->constraint)
        bitmap_and(eligible, demand->constraint->nodes);
    /* --prefer stands in for the constraint when it can be met, as in Slurm. */
    if (demand->preference) {
        bitmap_and(listed, demand->preference->nodes);
        candidates_find(demand, inventory, listed);
    }
    nodes_count(demand, partition->info, candidates_find(demand, inventory, eligible));
    totals_count(demand, inventory);

    demand->open_candidates = open_candidates_find(demand, inventory);
    if (readable) {
        verdict_decide(demand, inventory, partition, eligible);
    } else {
        demand->verdict = VERDICT_NEVER;
        demand->reason = JOB__REASON__BadConstraints;
    }
    return demand;
}

/* On a large cluster nodes close and open all day, and each time every demand is asked for. */
bool demand_renew(struct demand *demand, const struct inventory *inventory)
{
    if (demand->revision == inventory->revision)
        return true;
    if (inventory->revision - demand->revision != inventory->open_changes - demand->open_changes)
        return false;
    g_autoptr(Bitmap) before = demand->open_candidates;
    demand->open_candidates = open_candidates_find(demand, inventory);
    demand->revision = inventory->revision;
    demand->open_changes = inventory->open_changes;
    return bitmap_equals(before, demand->open_candidates) ||
           (demand->verdict == VERDICT_FITS && verdict_fits_open_nodes(demand, inventory));
}

struct node_counts demand_least_node_counts(const struct demand *demand)
{
    struct node_counts least = gres_least_node_counts(&demand->gres, demand->least_node_tasks);
    if (demand->shape->max_nodes == 1)
        least.gpus = demand->gres.spread_gpus;
    return least;
}

void demand_gres_list(const struct demand *demand, NodeAlloc *alloc)
{
    const GArray *asks = demand->gres.asks;
    for (guint i = 0; asks && i < asks->len; i++) {
        const struct gres_request *ask = &g_array_index(asks, struct gres_request, i);
        alloc_grant_add(alloc, ask->what.name, ask->what.type, gres_least(demand, ask));
    }
}

bool demand_nodes_suffice(const struct demand *demand, const struct bitmap *nodes)
{
    return bitmap_count(nodes) >= demand->least_nodes &&
           (!demand->required || bitmap_contains(nodes, demand->required));
}

const struct bitmap *demand_claim(const struct demand *demand)
{
    bool all_named = demand->required && bitmap_count(demand->required) >= demand->least_nodes;
    return all_named ? demand->required : demand->candidates;
}

void demand_free(struct demand *demand)
{
    if (!demand)
        return;
    g_clear_error(&demand->fault);
    g_free(demand->unavailable);
    gres_demand_clear(&demand->gres);
    message_free(demand->shape);
    g_free(demand->candidates);
    g_free(demand->open_candidates);
    g_free(demand->required);
    constraint_free(demand->constraint);
    constraint_free(demand->preference);
    g_free(demand);
}
