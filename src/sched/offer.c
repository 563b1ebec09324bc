/* Works out what one node could give one demand, and picks its CPUs and devices. */
#include "sched/offer.h"

#include "proto/message.h"
#include "sched/gres_pool.h"
#include "sched/node_resources.h"

static const struct node_resources *node_resources_of(const struct view *view,
                                                      const struct offer *offer)
{
    return &view->inventory->resources[offer->node];
}

static bool memory_is_scheduled(const struct view *view)
{
    return view->inventory->config->node_settings->memory_is_scheduled;
}

static bool takes_whole_node(const struct view *view)
{
    return view->inventory->config->select_unit == SELECT_NODE ||
           view->demand->shape->sharing == SHAPE__SHARING__EXCLUSIVE;
}

/* No unit may be barred in part, so a node with barred CPUs has small ones. */
static void unit_size(const struct view *view, struct offer *offer)
{
    const struct config *config = view->inventory->config;
    const struct node_resources *resources = node_resources_of(view, offer);
    const Shape *shape = view->demand->shape;

    uint32_t threads = resources->core_cpus;
    if (shape->threads_per_core)
        threads = MIN(threads, shape->threads_per_core);
    uint64_t core_tasks = shape->tasks_per_core ?: config->one_task_per_core;
    if (core_tasks)
        threads = MIN(threads, core_tasks * view->demand->cpus_per_task);

    bool is_intact = !resources->splits_core && resources->usable_cpus == resources->cpus;
    if (takes_whole_node(view) && is_intact)
        offer->unit_cpus = resources->cpus;
    else if (config->select_unit == SELECT_SOCKET && is_intact)
        offer->unit_cpus = resources->cpus / resources->sockets;
    else if (resources->splits_core ||
             (config->select_unit == SELECT_CPU && threads == resources->core_cpus))
        offer->unit_cpus = 1;
    else
        offer->unit_cpus = resources->core_cpus;
    offer->unit_threads = MAX((uint64_t)offer->unit_cpus * threads / resources->core_cpus, 1);
}

static bool unit_is_free(const struct view *view, const struct offer *offer, uint32_t unit)
{
    const uint32_t *claims = inventory_cpu_claims(view->inventory, offer->node);
    claims += (size_t)unit * offer->unit_cpus;
    if (view->as_if_empty)
        return *claims < CPU_BARRED;
    for (uint32_t cpu = 0; cpu < offer->unit_cpus; cpu++)
        if (claims[cpu] &&
            !cpu_has_room(claims[cpu], view->demand->cpu_sharers, view->max_other_holders))
            return false;
    return true;
}

static uint32_t units_free_among(const struct view *view, const struct offer *offer, uint32_t first,
                                 uint32_t count)
{
    uint32_t found = 0;
    for (uint32_t unit = first; unit < first + count; unit++)
        found += unit_is_free(view, offer, unit);
    return found;
}

static uint32_t units_free(const struct view *view, const struct offer *offer)
{
    const struct node_resources *resources = node_resources_of(view, offer);
    uint32_t units = resources->usable_cpus / offer->unit_cpus;
    if (view->as_if_empty || resources->cpus_used == 0)
        return units;
    if (view->max_other_holders)
        return units_free_among(view, offer, 0, resources->cpus / offer->unit_cpus);
    if (offer->unit_cpus == 1)
        return units - resources->cpus_used;
    if (offer->unit_cpus == resources->core_cpus)
        return units - resources->cores_used;
    return units_free_among(view, offer, 0, units);
}

static uint32_t units_within_partition(const struct view *view, const struct offer *offer)
{
    const struct demand *demand = view->demand;
    if (!demand->most_node_cpus)
        return UINT32_MAX;
    uint32_t used = view->as_if_empty ? 0
                                      : *inventory_partition_cpus(view->inventory,
                                                                  demand->partition, offer->node);
    return (demand->most_node_cpus - MIN(used, demand->most_node_cpus)) / offer->unit_cpus;
}

static uint64_t memory_for(const struct view *view, const struct offer *offer, uint32_t units)
{
    const struct node_resources *resources = node_resources_of(view, offer);
    const Shape *shape = view->demand->shape;
    if (shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_CPU) {
        /* Threads that --threads-per-core leaves idle are held, but bring no memory. */
        uint64_t cpus = (uint64_t)units * offer->unit_cpus;
        if (shape->threads_per_core && shape->threads_per_core < resources->core_cpus)
            cpus = cpus / resources->core_cpus * shape->threads_per_core;
        return multiply_capped(shape->memory_mib, cpus);
    }
    if (shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_NODE)
        return shape->memory_mib ?: resources->memory_mib;
    return memory_is_scheduled(view) ? resources->memory_mib : 0;
}

static uint64_t memory_left(const struct view *view, const struct node_resources *resources,
                            uint64_t planned_mib)
{
    if (!memory_is_scheduled(view))
        return resources->memory_mib;
    uint64_t used = MAX(view->as_if_empty ? 0 : resources->memory_used_mib, planned_mib);
    return resources->memory_mib - MIN(used, resources->memory_mib);
}

static uint32_t units_within_memory(const struct view *view, const struct offer *offer,
                                    uint64_t planned_mib)
{
    const struct node_resources *resources = node_resources_of(view, offer);
    const Shape *shape = view->demand->shape;
    bool per_cpu = shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_CPU;
    if (view->demand->gres.memory_per_gpu_mib)
        return UINT32_MAX;
    if (!memory_is_scheduled(view))
        return shape->memory_mib <= resources->memory_mib ? UINT32_MAX : 0;
    uint64_t left = memory_left(view, resources, planned_mib);
    uint64_t first = memory_for(view, offer, 1);
    if (first > left)
        return 0;
    if (!per_cpu || first == 0)
        return UINT32_MAX;
    /* A job whose least allocation is over MaxMemPerNode is left for the verdict to explain. */
    uint64_t allowed = (view->demand->most_node_memory_mib ?: left) / first;
    return count_capped(MIN(left / first, MAX(allowed, offer->least_units)));
}

static uint32_t least_units(const struct view *view, const struct offer *offer)
{
    const struct demand *demand = view->demand;
    uint64_t units = divide_up(demand->least_node_cpus, offer->unit_threads);
    if (takes_whole_node(view))
        units = MAX(units, node_resources_of(view, offer)->usable_cpus / offer->unit_cpus);
    /* With --mem=0, only the node says how many CPUs MaxMemPerCPU calls for. */
    if (demand->most_cpu_memory_mib && !demand->shape->memory_mib &&
        !demand->gres.memory_per_gpu_mib) {
        uint64_t cpus = divide_up(memory_for(view, offer, 1), demand->most_cpu_memory_mib);
        units = MAX(units, divide_up(cpus, offer->unit_cpus));
    }
    return count_capped(units);
}

static uint32_t socket_units(const struct view *view, const struct offer *offer)
{
    const struct node_resources *resources = node_resources_of(view, offer);
    return resources->cpus / resources->sockets / offer->unit_cpus; /* 0 if the unit is the node. */
}

/* How many tasks lie wholly within a socket with this many free units. */
static uint32_t socket_tasks(const struct view *view, const struct offer *offer, uint32_t units)
{
    uint32_t tasks = units * offer->unit_threads / view->demand->cpus_per_task;
    return MIN(tasks, view->demand->shape->tasks_per_socket ?: UINT32_MAX);
}

static uint32_t tasks_within_sockets(const struct view *view, const struct offer *offer)
{
    const Shape *shape = view->demand->shape;
    if (!shape->tasks_per_socket)
        return UINT32_MAX;
    uint32_t sockets = node_resources_of(view, offer)->sockets;
    uint32_t each = socket_units(view, offer);
    if (shape->overcommit || socket_tasks(view, offer, each) == 0)
        return count_capped((uint64_t)shape->tasks_per_socket * sockets);
    uint32_t tasks = 0;
    for (uint32_t socket = 0; socket < sockets; socket++)
        tasks += socket_tasks(view, offer, units_free_among(view, offer, socket * each, each));
    return tasks;
}

static bool node_resources_suits(const struct node_resources *resources, const Shape *shape)
{
    return resources->is_known && resources->tmp_disk_mib >= shape->tmp_disk_mib &&
           resources->sockets >= shape->sockets_per_node &&
           node_resources_socket_cores(resources) >= shape->cores_per_socket &&
           resources->threads_per_core >= shape->threads_per_core;
}

static bool node_resources_admits(const struct node_resources *resources, const struct view *view)
{
    bool is_private = resources->excluding_tenants > 0 || view->demand->excludes_other_users;
    return view->as_if_empty || !is_private || node_resources_serves_only(resources, view->uid);
}

/* NULL where it does not matter which CPUs go with the node's devices. Caller frees. */
static struct bitmap *free_cpus_list(const struct view *view, const struct offer *offer)
{
    const struct gres_pool *gres_pool = view->inventory->gres_pools->pdata[offer->node];
    if (!view->demand->gres.asks || !gres_pool || !gres_pool->knows_cpus ||
        takes_whole_node(view) ||
        view->demand->shape->gres_binding == SHAPE__GRES_BINDING__ANYWHERE)
        return NULL;
    struct bitmap *cpus = bitmap_new(node_resources_of(view, offer)->cpus);
    for (uint32_t cpu = 0; cpu < cpus->size; cpu++)
        if (unit_is_free(view, offer, cpu / offer->unit_cpus))
            bitmap_set(cpus, cpu);
    return cpus;
}

static struct gres_view gres_view_of(const struct view *view, const struct offer *offer,
                                     const struct amounts *planned, const struct bitmap *free_cpus)
{
    bool only_near = view->demand->shape->gres_binding == SHAPE__GRES_BINDING__ONLY_NEAR;
    return (struct gres_view){ view->inventory->gres_pools->pdata[offer->node], view->as_if_empty,
                               planned, free_cpus, only_near && free_cpus };
}

/* The most units that lie near any devices that the job could have here. */
static uint32_t units_near(const struct view *view, const struct offer *offer,
                           const struct gres_view *gres_view)
{
    const struct demand *demand = view->demand;
    struct node_counts most;
    if (!gres_offer(&demand->gres, gres_view, demand_least_node_counts(demand), UINT64_MAX, &most))
        return 0;
    most.tasks = MIN(most.tasks, demand->tasks ?: demand->least_node_tasks);
    g_autoptr(Bitmap) near = bitmap_new(gres_view->free_cpus->size);
    AUTO_MESSAGE NodeAlloc *trial = message_new(&node_alloc__descriptor);
    gres_take(&demand->gres, gres_view, most, UINT64_MAX, near, trial);
    return bitmap_count(near) ? (uint32_t)bitmap_count(near) / offer->unit_cpus : UINT32_MAX;
}

/* Narrows an offer of `units` to what the node's generic resources allow. */
static bool gres_fit(const struct view *view, struct offer *offer, const struct amounts *planned,
                     uint32_t units)
{
    const struct demand *demand = view->demand;
    bool only_near = demand->shape->gres_binding == SHAPE__GRES_BINDING__ONLY_NEAR;
    g_autoptr(Bitmap) free_cpus = only_near ? free_cpus_list(view, offer) : NULL;
    struct gres_view gres_view = gres_view_of(view, offer, planned, free_cpus);
    uint32_t near = gres_view.only_near ? units_near(view, offer, &gres_view) : units;
    units = MIN(units, near);
    uint64_t memory =
        memory_left(view, node_resources_of(view, offer), planned->of[RESOURCE_MEMORY]);
    uint64_t gpus = gres_gpus_within(&demand->gres, (uint64_t)units * offer->unit_threads, memory);
    struct node_counts most;
    if (units < offer->least_units ||
        !gres_offer(&demand->gres, &gres_view, demand_least_node_counts(demand), gpus, &most))
        return false;
    offer->gpus = most.gpus;
    offer->tasks = MIN(offer_tasks_in(view, offer, units), most.tasks);
    if (demand->gres.tasks_per_gpu)
        offer->tasks -= offer->tasks % demand->gres.tasks_per_gpu;
    return true;
}

static struct amounts planned_peak(const struct view *view, size_t node)
{
    struct amounts planned = { 0 };
    for (size_t i = 0; i < PLAN_BOUNDS_PLANS && view->plans[i]; i++) {
        /* Where nothing is booked, the inventory knows the present better than a plan does. */
        if (!view->as_if_empty && !plan_has_changed(view->plans[i], node))
            continue;
        struct peak peak = plan_peak(view->plans[i], node, view->period);
        for (int kind = 0; kind < RESOURCE_COUNT; kind++)
            planned.of[kind] = MAX(planned.of[kind], peak.used.of[kind]);
    }
    return planned;
}

bool offer_make(const struct view *view, size_t node, struct offer *offer)
{
    struct amounts planned = planned_peak(view, node);
    return offer_make_beside(view, node, &planned, offer);
}

bool offer_make_beside(const struct view *view, size_t node, const struct amounts *planned,
                       struct offer *offer)
{
    const struct node_resources *resources = &view->inventory->resources[node];
    int64_t planned_cpus = planned->of[RESOURCE_CPUS];
    if (planned_cpus >= resources->usable_cpus ||
        (planned_cpus && view->demand->excludes_other_users))
        return false;
    if (!node_resources_suits(resources, view->demand->shape) ||
        !node_resources_admits(resources, view))
        return false;
    *offer = (struct offer){ .node = node, .weight = resources->weight, .tasks = UINT32_MAX };
    unit_size(view, offer);
    offer->least_units = least_units(view, offer);

    uint32_t units = units_free(view, offer);
    if (planned_cpus)
        units = MIN(units, (uint32_t)(resources->usable_cpus - planned_cpus) / offer->unit_cpus);
    uint32_t by_partition = units_within_partition(view, offer);
    uint32_t by_memory = units_within_memory(view, offer, planned->of[RESOURCE_MEMORY]);
    units = MIN(units, MIN(by_partition, by_memory));
    if (units < offer->least_units)
        return false;

    offer->tasks = tasks_within_sockets(view, offer);
    offer->tasks = offer_tasks_in(view, offer, units);
    if (view->demand->gres.asks && !gres_fit(view, offer, planned, units))
        return false;
    if (view->demand->least_loaded && !view->as_if_empty)
        offer->load = ((uint64_t)resources->cpus_used << 16) / resources->cpus;
    return offer->tasks >= view->demand->least_node_tasks;
}

static uint32_t offer_units_for(const struct view *view, const struct offer *offer,
                                struct node_counts counts)
{
    const struct demand *demand = view->demand;
    uint64_t cpus = demand->shape->overcommit ? 0 : (uint64_t)counts.tasks * demand->cpus_per_task;
    cpus = MAX(cpus, multiply_capped(gres_gpus(&demand->gres, counts), demand->gres.cpus_per_gpu));
    return MAX(offer->least_units, count_capped(divide_up(cpus, offer->unit_threads)));
}

uint32_t offer_tasks_in(const struct view *view, const struct offer *offer, uint32_t units)
{
    const struct demand *demand = view->demand;
    uint32_t most = MIN(offer->tasks, demand->shape->tasks_per_node ?: UINT32_MAX);
    if (demand->shape->overcommit && (demand->tasks || demand->shape->tasks_per_node))
        return most;
    return MIN(most, units * offer->unit_threads / demand->cpus_per_task);
}

struct socket_plan {
    uint32_t free;
    uint32_t tasks;
    uint32_t taken;
};

/* Deals tasks round the sockets, as Slurm does, and keeps each on one socket while that can be. */
static void sockets_plan(const struct view *view, const struct offer *offer,
                         struct socket_plan *plans, uint32_t units)
{
    uint32_t sockets = node_resources_of(view, offer)->sockets;
    for (bool dealt = true; dealt && units > 0;) {
        dealt = false;
        for (struct socket_plan *plan = plans; plan < plans + sockets; plan++) {
            if (plan->tasks == socket_tasks(view, offer, plan->free))
                continue;
            uint64_t cpus = (uint64_t)++plan->tasks * view->demand->cpus_per_task;
            uint32_t more = MIN(units, divide_up(cpus, offer->unit_threads) - plan->taken);
            plan->taken += more;
            units -= more;
            dealt = true;
        }
    }
    for (struct socket_plan *plan = plans; plan < plans + sockets; plan++) {
        uint32_t more = MIN(units, plan->free - plan->taken);
        plan->taken += more;
        units -= more;
    }
}

static void units_take(const struct view *view, const struct offer *offer, uint32_t unit,
                       uint32_t count, struct bitmap *cpus)
{
    for (; count > 0; unit++) {
        if (!unit_is_free(view, offer, unit))
            continue;
        for (uint32_t cpu = 0; cpu < offer->unit_cpus; cpu++)
            bitmap_set(cpus, unit * offer->unit_cpus + cpu);
        count--;
    }
}

static ProtobufCBinaryData cpus_pick(const struct view *view, const struct offer *offer,
                                     uint32_t units)
{
    const struct node_resources *resources = node_resources_of(view, offer);
    g_autoptr(Bitmap) cpus = bitmap_new(resources->cpus);
    uint32_t each = socket_units(view, offer);
    if (each == 0 || resources->sockets == 1) {
        units_take(view, offer, 0, units, cpus);
        return bitmap_pack(cpus);
    }
    g_autofree struct socket_plan *plans = g_new0(struct socket_plan, resources->sockets);
    for (uint32_t socket = 0; socket < resources->sockets; socket++)
        plans[socket].free = units_free_among(view, offer, socket * each, each);
    sockets_plan(view, offer, plans, units);
    for (uint32_t socket = 0; socket < resources->sockets; socket++)
        units_take(view, offer, socket * each, plans[socket].taken, cpus);
    return bitmap_pack(cpus);
}

/* Takes the free units that begin in `near` first. */
static ProtobufCBinaryData near_cpus_pick(const struct view *view, const struct offer *offer,
                                          uint32_t units, const struct bitmap *near)
{
    g_autoptr(Bitmap) cpus = bitmap_new(near->size);
    for (int far = 0; far <= 1; far++)
        for (uint32_t unit = 0; unit < near->size / offer->unit_cpus && units > 0; unit++)
            if (bitmap_test(near, (size_t)unit * offer->unit_cpus) != far &&
                unit_is_free(view, offer, unit)) {
                units_take(view, offer, unit, 1, cpus);
                units--;
            }
    return bitmap_pack(cpus);
}

/*
 * A job with the whole node has all of its devices, unless its steps will look for shards. Returns
 * the CPUs to prefer, or NULL.
 */
static struct bitmap *gres_pick(const struct view *view, const struct offer *offer,
                                struct node_counts counts, NodeAlloc *alloc)
{
    struct amounts planned = planned_peak(view, offer->node);
    g_autoptr(Bitmap) free_cpus = free_cpus_list(view, offer);
    struct bitmap *near = free_cpus ? bitmap_new(free_cpus->size) : NULL;
    struct gres_view gres_view = gres_view_of(view, offer, &planned, free_cpus);
    if (takes_whole_node(view) && !view->demand->gres.has_shards)
        gres_view_take(&gres_view, NULL, UINT64_MAX, 0, NULL, alloc);
    else
        gres_take(&view->demand->gres, &gres_view, counts, alloc->cpus, near, alloc);
    return near;
}

NodeAlloc *offer_alloc_new(const struct view *view, const struct offer *offer,
                           struct node_counts counts)
{
    const struct gres_demand *gres = &view->demand->gres;
    uint32_t units = offer_units_for(view, offer, counts);
    NodeAlloc *alloc = message_new(&node_alloc__descriptor);
    alloc->cpus = units * offer->unit_cpus;
    alloc->memory_mib = multiply_capped(gres_gpus(gres, counts), gres->memory_per_gpu_mib)
                            ?: memory_for(view, offer, units);
    bool has_gres = view->inventory->gres_pools->pdata[offer->node];
    g_autoptr(Bitmap) near = has_gres ? gres_pick(view, offer, counts, alloc) : NULL;
    alloc->cpu_ids =
        near ? near_cpus_pick(view, offer, units, near) : cpus_pick(view, offer, units);
    return alloc;
}
