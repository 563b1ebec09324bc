/* Reads a step's request against what its job has, and says why when it can never be met. */
#include "sched/step_demand.h"

#include <inttypes.h>

#include "base/fault.h"
#include "base/hostlist.h"
#include "base/input_limits.h"
#include "sched/node_resources.h"

/* The steps that are not a user's tasks have one task on each node, and hold nothing. */
static Shape shape_of(const StepCreate *create)
{
    Shape shape = SHAPE__INIT;
    const Shape *asked = create->shape ?: &shape;
    if (create->kind == STEP__KIND__TASKS)
        return *asked;
    if (create->kind == STEP__KIND__INTERACTIVE) {
        shape.min_nodes = shape.max_nodes = 1;
        return shape;
    }
    shape.min_nodes = asked->min_nodes;
    shape.max_nodes = asked->max_nodes ?: asked->tasks;
    shape.required_nodes = asked->required_nodes;
    shape.excluded_nodes = asked->excluded_nodes;
    return shape;
}

static bool gres_read(struct step_demand *demand, const StepCreate *create, Shape *shape,
                      GError **error)
{
    demand->inherits_gres = !shape_names_gres(shape) && create->kind != STEP__KIND__COPY;
    GArray *asks = NULL;
    if (shape_names_gres(shape) && !(asks = gres_step_requests_read(shape, error)))
        return false;
    demand->gres = gres_demand_of(asks, shape);
    /* Then each task can be bound to the CPUs of its own GPUs. */
    uint64_t task_gpus = gres_gpus(&demand->gres, (struct node_counts){ .tasks = 1 });
    if (*shape->gres_per_task && !*shape->gres_per_node && !shape->cpus_per_task)
        shape->cpus_per_task = count_capped(multiply_capped(task_gpus, shape->cpus_per_gpu));
    return true;
}

static void sizes_read(struct step_demand *demand, const struct step_pool *pool,
                       const StepCreate *create, const Shape *shape)
{
    bool is_tasks = create->kind == STEP__KIND__TASKS;
    demand->tasks = shape->tasks;
    demand->node_tasks = shape->tasks_per_node ?: !shape->tasks;
    demand->cpus_per_task = shape->cpus_per_task ?: 1;
    demand->core_cpus = count_capped((uint64_t)shape->tasks_per_core * demand->cpus_per_task);
    demand->core_cpus = MIN(demand->core_cpus ?: UINT32_MAX, shape->threads_per_core ?: UINT32_MAX);
    demand->exact = is_tasks && create->exact;
    demand->overlaps = !is_tasks || create->overlap;
    demand->overcommits = shape->overcommit || pool->overcommits;
    if (shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_CPU)
        demand->cpu_memory_mib = shape->memory_mib;
    else if (shape->memory_scope != SHAPE__MEMORY_SCOPE__PER_GPU)
        demand->node_memory_mib = shape->memory_mib;

    const char *option = strrchr(create->distribution, ',');
    bool packs = option ? g_ascii_strcasecmp(option, ",Pack") == 0 : pool->packs_nodes;
    struct spread spread = spread_parse(create->distribution);
    demand->turn = spread.plane_size ?: !packs;
}

static bool exclusions_read(struct step_demand *demand, const struct step_pool *pool,
                            const Shape *shape, GError **error)
{
    g_autoptr(HostSet) excluded = host_set_new(shape->excluded_nodes, error);
    for (size_t place = 0; excluded && place < pool->count; place++)
        if (!pool->pool_nodes[place].lost &&
            !host_set_contains(excluded, pool->pool_nodes[place].name))
            bitmap_set(demand->candidates, place);
    return excluded;
}

static bool ranks_pin(struct step_demand *demand, const struct step_pool *pool, GArray *places,
                      GError **error)
{
    if (places->len < MAX(demand->tasks, 1))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "the arbitrary distribution needs a node for each of %u tasks, and the "
                         "list has %u",
                         MAX(demand->tasks, 1), places->len);
    demand->tasks = demand->tasks ?: places->len;
    demand->node_tasks = 0;
    demand->rank_places = g_array_set_size(g_array_ref(places), demand->tasks);
    demand->place_tasks = g_new0(uint32_t, pool->count);
    for (guint rank = 0; rank < places->len; rank++)
        demand->place_tasks[g_array_index(places, uint32_t, rank)]++;
    return true;
}

static bool requirements_read(struct step_demand *demand, const struct step_pool *pool,
                              const StepCreate *create, const Shape *shape, GError **error)
{
    g_autoptr(GArray) places = step_pool_places(pool, shape->required_nodes, error);
    if (!places)
        return false;
    if (create->kind == STEP__KIND__TASKS &&
        spread_parse(create->distribution).kind == SPREAD_ARBITRARY &&
        !ranks_pin(demand, pool, places, error))
        return false;
    for (guint i = 0; i < places->len; i++) {
        uint32_t place = g_array_index(places, uint32_t, i);
        const struct pool_node *pool_node = &pool->pool_nodes[place];
        if (!bitmap_test(demand->candidates, place))
            return fault_set(error, FAULT__CODE__NODE_CONFIG, "the step needs %s, which %s",
                             pool_node->name,
                             pool_node->lost ? "the job has lost" : "it also excludes");
        bitmap_set(demand->required, place);
    }
    return true;
}

static uint32_t nodes_left(const struct step_pool *pool)
{
    uint32_t left = 0;
    for (size_t place = 0; place < pool->count; place++)
        left += !pool->pool_nodes[place].lost;
    return left;
}

static void nodes_count(struct step_demand *demand, const Shape *shape)
{
    uint32_t named = (uint32_t)bitmap_count(demand->required);
    if (demand->rank_places) {
        demand->least_nodes = demand->wanted_nodes = demand->most_nodes = named;
        return;
    }
    uint32_t most = shape->max_nodes ? MAX(shape->max_nodes, shape->min_nodes) : UINT32_MAX;
    most = MIN(MIN(most, demand->tasks ?: UINT32_MAX), demand->gres.spread_gpus ?: UINT32_MAX);
    /* A list of more nodes than the step can use is one to choose from. */
    if (named > most) {
        bitmap_and(demand->candidates, demand->required);
        bitmap_and_not(demand->required, demand->candidates);
    }
    uint32_t least = MAX(shape->min_nodes, named);
    if (!least && demand->tasks && demand->node_tasks)
        least = divide_up(demand->tasks, demand->node_tasks);
    if (!least && (demand->turn || !demand->tasks))
        least = (uint32_t)bitmap_count(demand->candidates);
    demand->least_nodes = CLAMP(least, 1, most);
    demand->most_nodes = most;
    demand->wanted_nodes = shape->max_nodes && !shape->use_min_nodes ? most : demand->least_nodes;
}

/* The step runs on the nodes from this one on, whatever others are free. */
static bool relative_read(struct step_demand *demand, const struct step_pool *pool, uint32_t first,
                          GError **error)
{
    for (size_t place = 0; place < MIN(first, pool->count); place++)
        bitmap_clear(demand->candidates, place);
    return first < pool->count ||
           fault_set(error, FAULT__CODE__NODE_CONFIG,
                     "--relative=%u is past the last of the job's %zu nodes", first, pool->count);
}

static void first_nodes_require(struct step_demand *demand)
{
    size_t required = bitmap_count(demand->required);
    BITMAP_FOREACH(place, demand->candidates) {
        if (required < demand->least_nodes && !bitmap_test(demand->required, place)) {
            bitmap_set(demand->required, place);
            required++;
        }
    }
}

/* It stays at one task on each node if anything but CPUs is short. */
static void tasks_fill(struct step_demand *demand, const struct step_pool *pool)
{
    struct step_demand full = *demand;
    size_t named = bitmap_count(demand->required);
    size_t others = demand->wanted_nodes - MIN(named, demand->wanted_nodes);
    BITMAP_FOREACH(place, demand->candidates) {
        bool is_named = bitmap_test(demand->required, place);
        if (!is_named && !others)
            continue;
        others -= !is_named;
        full.tasks += MAX(pool->pool_nodes[place].alloc->cpus / demand->cpus_per_task, 1);
    }
    full.node_tasks = 0;
    if (full.tasks >= full.least_nodes && step_demand_is_possible(pool, &full))
        *demand = full;
}

/* Returns false, with the cause, if the step would fit without its generic resources. */
static bool gres_shortage_check(const struct step_pool *pool, const struct step_demand *demand,
                                uint64_t tasks, GError **error)
{
    struct step_demand modest = *demand;
    modest.gres = (struct gres_demand){ 0 };
    if (!step_demand_is_possible(pool, &modest))
        return true;
    const struct pool_node *first = &pool->pool_nodes[bitmap_next(demand->candidates, 0)];
    g_autoptr(GString) asked = g_string_new(NULL);
    g_autoptr(GString) held = g_string_new(NULL);
    gres_node_counts_format(asked, &demand->gres,
                            (struct node_counts){ count_capped(tasks), demand->gres.spread_gpus });
    grants_format(held, first->alloc->gres, first->alloc->n_gres, false);
    bool scales = demand->gres.cpus_per_gpu || demand->gres.memory_per_gpu_mib;
    return fault_set(error, FAULT__CODE__INVALID_GRES,
                     "the step asks for %s%s, and on %s the job has %s", asked->str,
                     scales ? " with CPUs or memory for each" : "", first->name,
                     held->len ? held->str : "no generic resource");
}

/* Finds what is lacking by asking again without the memory. */
static bool shortage_explain(const struct step_pool *pool, const struct step_demand *demand,
                             uint64_t tasks, GError **error)
{
    uint64_t cpus = 0, most_cpus = 0, most_memory = 0;
    BITMAP_FOREACH(place, demand->candidates) {
        const NodeAlloc *alloc = pool->pool_nodes[place].alloc;
        cpus += alloc->cpus;
        most_cpus = MAX(most_cpus, alloc->cpus);
        most_memory = MAX(most_memory, alloc->memory_mib);
    }
    struct step_demand modest = *demand;
    modest.node_memory_mib = modest.cpu_memory_mib = 0;
    if (step_demand_is_possible(pool, &modest))
        return fault_set(error, FAULT__CODE__INVALID_MEMORY,
                         "the step asks for %" PRIu64 " MiB for each %s, and the job has at most "
                         "%" PRIu64 " MiB on a node",
                         demand->node_memory_mib ?: demand->cpu_memory_mib,
                         demand->node_memory_mib ? "node" : "CPU", most_memory);
    if (demand->node_tasks && tasks > (uint64_t)demand->node_tasks * demand->most_nodes)
        return fault_set(error, FAULT__CODE__TOO_MANY_CPUS,
                         "%" PRIu64 " tasks do not fit on %u nodes with --ntasks-per-node=%u",
                         tasks, demand->most_nodes, demand->node_tasks);
    size_t nodes = bitmap_count(demand->candidates);
    return fault_set(error, FAULT__CODE__TOO_MANY_CPUS,
                     "the step asks for %" PRIu64 " x %u CPUs on %zu of the job's nodes, and the "
                     "job has %" PRIu64 " CPUs, at most %" PRIu64 " on a node",
                     tasks, demand->cpus_per_task, MIN(demand->most_nodes, nodes), cpus, most_cpus);
}

static bool demand_check(const struct step_pool *pool, const struct step_demand *demand,
                         GError **error)
{
    size_t nodes = bitmap_count(demand->candidates);
    if (demand->least_nodes > nodes)
        return fault_set(error, FAULT__CODE__INVALID_NODE_COUNT,
                         "the step asks for %u nodes, and may use only %zu of the job's %zu",
                         demand->least_nodes, nodes, pool->count);
    uint64_t tasks =
        demand->tasks ?: (uint64_t)demand->node_tasks * MIN(demand->wanted_nodes, nodes);
    if (tasks > MAX_STEP_TASKS)
        return fault_set(error, FAULT__CODE__TOO_MANY_CPUS,
                         "the step has %" PRIu64 " tasks, and the limit is %u", tasks,
                         MAX_STEP_TASKS);
    return step_demand_is_possible(pool, demand) ||
           (gres_shortage_check(pool, demand, tasks, error) &&
            shortage_explain(pool, demand, tasks, error));
}

struct step_demand *step_demand_new(const struct step_pool *pool, const StepCreate *create,
                                    GError **error)
{
    g_autoptr(StepDemand) demand = g_new0(struct step_demand, 1);
    demand->candidates = bitmap_new(pool->count);
    demand->required = bitmap_new(pool->count);
    Shape shape = shape_of(create);
    if (!gres_read(demand, create, &shape, error))
        return NULL;
    sizes_read(demand, pool, create, &shape);
    if (!exclusions_read(demand, pool, &shape, error) ||
        (create->has_relative && !relative_read(demand, pool, create->relative, error)) ||
        !requirements_read(demand, pool, create, &shape, error))
        return NULL;
    if (create->inherits_nodes)
        shape.min_nodes = MIN(shape.min_nodes, nodes_left(pool));
    nodes_count(demand, &shape);
    if (create->has_relative || create->kind == STEP__KIND__INTERACTIVE)
        first_nodes_require(demand);
    if (create->fills_nodes && !demand->tasks && !shape.tasks_per_node)
        tasks_fill(demand, pool);
    return demand_check(pool, demand, error) ? g_steal_pointer(&demand) : NULL;
}

void step_demand_free(struct step_demand *demand)
{
    if (!demand)
        return;
    g_free(demand->candidates);
    g_free(demand->required);
    g_clear_pointer(&demand->rank_places, g_array_unref);
    g_free(demand->place_tasks);
    gres_demand_clear(&demand->gres);
    g_free(demand);
}
