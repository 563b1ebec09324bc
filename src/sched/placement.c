/* Sizes the allocations on the chosen nodes, and lays the job's tasks out over them. */
#include "sched/placement.h"

#include "proto/message.h"
#include "sched/distribute.h"
#include "sched/node_resources.h"
#include "sched/switches.h"

/* Spreads --gpus evenly. In the result, `tasks` is each node's number of GPUs. Caller frees. */
static struct node_tasks *gpus_distribute(const struct demand *demand, const struct offer *offers,
                                          size_t count)
{
    if (!demand->gres.spread_gpus)
        return NULL;
    struct node_tasks *node_gpus = g_new(struct node_tasks, count);
    for (size_t i = 0; i < count; i++)
        node_gpus[i] = (struct node_tasks){ 1, offers[i].gpus };
    tasks_distribute(node_gpus, count, demand->gres.spread_gpus, 1);
    return node_gpus;
}

/*
 * As in Slurm, CPUs are taken by filling one node after another, and the tasks are then spread over
 * the CPUs so taken. The two differ when a job holds more CPUs than it needs, as with --exclusive.
 */
static struct placement *placement_new(const struct view *view, const GArray *chosen)
{
    const struct demand *demand = view->demand;
    const struct offer *offers = &g_array_index(chosen, struct offer, 0);
    size_t count = chosen->len;
    g_autofree struct node_tasks *node_tasks = g_new(struct node_tasks, count);
    for (size_t i = 0; i < count; i++) {
        node_tasks[i].tasks = demand->gres.follows_tasks
                                  ? demand->least_node_tasks
                                  : offer_tasks_in(view, &offers[i], offers[i].least_units);
        node_tasks[i].most = offers[i].tasks;
    }
    tasks_distribute(node_tasks, count, demand->tasks,
                     demand->shape->spread * MAX(demand->gres.tasks_per_gpu, 1));
    g_autofree struct node_tasks *node_gpus = gpus_distribute(demand, offers, count);

    struct placement *placement = g_new0(struct placement, 1);
    placement->count = count;
    placement->nodes = g_new(uint32_t, count);
    placement->allocs = g_new(NodeAlloc *, count);
    for (size_t i = 0; i < count; i++) {
        struct node_counts counts = { node_tasks[i].tasks, node_gpus ? node_gpus[i].tasks : 0 };
        NodeAlloc *alloc = offer_alloc_new(view, &offers[i], counts);
        placement->nodes[i] = offers[i].node;
        placement->allocs[i] = alloc;
        placement->cpus += alloc->cpus;
        placement->memory_mib += alloc->memory_mib;
        uint32_t room = offer_tasks_in(view, &offers[i], alloc->cpus / offers[i].unit_cpus);
        node_tasks[i] = (struct node_tasks){ 1, demand->gres.follows_tasks ? counts.tasks : room };
    }

    bool packed = view->inventory->config->pack_nodes && !demand->shape->overcommit;
    tasks_distribute(node_tasks, count, demand->tasks, !packed || demand->shape->spread);
    for (size_t i = 0; i < count; i++)
        placement->allocs[i]->tasks = demand->tasks ? node_tasks[i].tasks : node_tasks[i].most;
    return placement;
}

struct placement *placement_choose(const struct view *view, const struct bitmap *pool)
{
    const struct demand *demand = view->demand;
    if (demand->verdict != VERDICT_FITS)
        return NULL;
    g_autoptr(GArray) chosen = NULL;
    if (demand->preference)
        chosen = selection_find_close(view, pool, demand->preference);
    if (!chosen)
        chosen = selection_find_close(view, pool, demand->constraint);
    return chosen ? placement_new(view, chosen) : NULL;
}

/* A job that shares CPUs takes the least crowded that will do. */
static struct placement *placement_choose_sparsest(struct view view, const struct bitmap *pool)
{
    uint32_t least = 0, enough = MAX(view.demand->cpu_sharers, 1) - 1;
    view.max_other_holders = enough;
    struct placement *best = placement_choose(&view, pool);
    while (best && least < enough) {
        view.max_other_holders = (least + enough) / 2;
        struct placement *sparser = placement_choose(&view, pool);
        if (sparser) {
            placement_free(best);
            best = sparser;
            enough = view.max_other_holders;
        } else {
            least = view.max_other_holders + 1;
        }
    }
    return best;
}

struct placement *placement_find(const struct inventory *inventory, const struct demand *demand,
                                 uint32_t uid, const struct bitmap *allowed)
{
    return placement_find_within(inventory, demand, uid, allowed, NULL);
}

struct placement *placement_find_within(const struct inventory *inventory,
                                        const struct demand *demand, uint32_t uid,
                                        const struct bitmap *allowed,
                                        const struct plan_bounds *bounds)
{
    struct view view = { .inventory = inventory, .demand = demand, .uid = uid };
    if (bounds) {
        memcpy(view.plans, bounds->plans, sizeof(view.plans));
        view.period = bounds->period;
    }
    if (!allowed)
        return placement_choose_sparsest(view, inventory->vacant);
    g_autoptr(Bitmap) pool = bitmap_copy(allowed);
    bitmap_and(pool, inventory->vacant);
    return placement_choose_sparsest(view, pool);
}

void placement_free(struct placement *placement)
{
    if (!placement)
        return;
    for (size_t i = 0; placement->allocs && i < placement->count; i++)
        message_free(placement->allocs[i]);
    message_free(placement->entitlements);
    g_free(placement->allocs);
    g_free(placement->nodes);
    g_free(placement);
}
