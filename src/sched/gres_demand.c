/* How many of each generic resource a request needs on a node. */
#include "sched/gres_demand.h"

#include <inttypes.h>

#include "sched/gres_pool.h"
#include "sched/node_resources.h"

#define ASK_FOREACH(ask, demand)                                                                   \
    for (const struct gres_request *(ask) = (demand)->asks ? (void *)(demand)->asks->data : NULL;  \
         (ask) &&                                                                                  \
         (ask) < &g_array_index((demand)->asks, struct gres_request, (demand)->asks->len);         \
         (ask)++)

struct gres_demand gres_demand_of(GArray *asks, const Shape *shape)
{
    struct gres_demand demand = { .asks = asks, .cpus_per_gpu = shape->cpus_per_gpu };
    if (shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_GPU)
        demand.memory_per_gpu_mib = shape->memory_mib;
    ASK_FOREACH(ask, &demand) {
        demand.spread_gpus = MAX(demand.spread_gpus, count_capped(ask->per_job));
        demand.tasks_per_gpu = MAX(demand.tasks_per_gpu, ask->tasks_per_unit);
        demand.has_gpus |= ask->is_gpu;
        demand.has_shards |= gres_is_shard(ask->what.name);
        demand.follows_tasks |= ask->per_task || ask->tasks_per_unit;
    }
    if (asks && asks->len == 0)
        gres_demand_clear(&demand);
    return demand;
}

void gres_demand_clear(struct gres_demand *demand)
{
    g_clear_pointer(&demand->asks, g_array_unref);
}

struct node_counts gres_least_node_counts(const struct gres_demand *demand, uint32_t tasks)
{
    return (struct node_counts){ tasks, demand->spread_gpus > 0 };
}

static uint64_t gres_ask_count(const struct gres_request *ask, struct node_counts counts)
{
    if (ask->per_job)
        return counts.gpus;
    uint64_t by_tasks = ask->tasks_per_unit ? divide_up(counts.tasks, ask->tasks_per_unit)
                                            : multiply_capped(ask->per_task, counts.tasks);
    return MIN(MAX(ask->per_node, by_tasks), MAX_GRES_COUNT);
}

uint64_t gres_gpus(const struct gres_demand *demand, struct node_counts counts)
{
    uint64_t gpus = 0;
    ASK_FOREACH(ask, demand)
        gpus += ask->is_gpu ? gres_ask_count(ask, counts) : 0;
    return gpus;
}

uint64_t gres_total(const struct gres_demand *demand, const struct gres_request *one,
                    uint32_t tasks, uint32_t nodes)
{
    uint64_t total = 0;
    ASK_FOREACH(ask, demand) {
        uint64_t by_nodes = MIN(multiply_capped(ask->per_node, nodes), MAX_GRES_COUNT);
        if (one ? ask == one : ask->is_gpu)
            total += MAX(by_nodes,
                         gres_ask_count(ask, (struct node_counts){ tasks, demand->spread_gpus }));
    }
    return total;
}

uint64_t gres_gpus_within(const struct gres_demand *demand, uint64_t cpus, uint64_t memory_mib)
{
    uint64_t gpus = demand->cpus_per_gpu ? cpus / demand->cpus_per_gpu : UINT64_MAX;
    return demand->memory_per_gpu_mib ? MIN(gpus, memory_mib / demand->memory_per_gpu_mib) : gpus;
}

bool gres_offer(const struct gres_demand *demand, const struct gres_view *gres_view,
                struct node_counts least, uint64_t most_gpus, struct node_counts *most)
{
    *most = (struct node_counts){ .tasks = UINT32_MAX };
    uint64_t least_gpus = gres_gpus(demand, least);
    if (least_gpus > most_gpus)
        return false;
    uint64_t spare_gpus = most_gpus - least_gpus;
    ASK_FOREACH(ask, demand) {
        uint64_t needed = gres_ask_count(ask, least);
        uint64_t count = MIN(gres_view_count(gres_view, ask), ask->per_node ?: ask->per_job ?: UINT64_MAX);
        if (count < needed)
            return false;
        if (ask->is_gpu) {
            count = needed + MIN(count - needed, spare_gpus);
            spare_gpus -= count - needed;
        }
        if (ask->per_job)
            most->gpus = count_capped(count);
        if (ask->per_task)
            most->tasks = MIN(most->tasks, count / ask->per_task);
        if (ask->tasks_per_unit)
            most->tasks = MIN(most->tasks, multiply_capped(count, ask->tasks_per_unit));
    }
    return true;
}

void gres_take(const struct gres_demand *demand, const struct gres_view *gres_view,
               struct node_counts counts, uint64_t cpus, struct bitmap *near, NodeAlloc *alloc)
{
    ASK_FOREACH(ask, demand)
        gres_view_take(gres_view, ask, gres_ask_count(ask, counts), cpus, near, alloc);
}

void gres_node_counts_format(GString *out, const struct gres_demand *demand,
                             struct node_counts counts)
{
    size_t start = out->len;
    ASK_FOREACH(ask, demand)
        g_string_append_printf(out, "%s%s:%s%s%" PRIu64, out->len > start ? "," : "",
                               ask->what.name, ask->what.type, *ask->what.type ? ":" : "",
                               gres_ask_count(ask, counts));
}
