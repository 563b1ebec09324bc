/* Chooses a step's nodes among its job's, deals its tasks out over them, and picks its CPUs. */
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/input_limits.h"
#include "base/order.h"
#include "proto/message.h"
#include "sched/distribute.h"
#include "sched/gres_pool.h"
#include "sched/node_resources.h"
#include "sched/step_demand.h"

struct search {
    const struct step_pool *pool;
    const struct step_demand *demand;
    bool ignores_others;
};

/* What one node could give the step. */
struct room {
    uint32_t place;
    uint32_t fitting_tasks; /* Without overcommitting. */
    uint32_t most_tasks;
    uint32_t gpus;  /* The most that it has of gres_demand.spread_gpus. */
    uint64_t score; /* The highest is taken first. */
};

static const struct bitmap *cpus_open(const struct search *search,
                                      const struct pool_node *pool_node)
{
    return search->ignores_others ? pool_node->cpus : pool_node->free_cpus;
}

static uint64_t memory_open(const struct search *search, const struct pool_node *pool_node)
{
    if (!pool_node->alloc->memory_mib)
        return UINT64_MAX; /* Memory is not scheduled. */
    return pool_node->alloc->memory_mib - (search->ignores_others ? 0 : pool_node->held_memory_mib);
}

/* Counts up to `wanted` usable CPUs. With `taken`, marks them and the threads that they idle. */
static uint64_t cpus_gather(const struct search *search, const struct pool_node *pool_node,
                            uint64_t wanted, struct bitmap *taken)
{
    const struct bitmap *open = cpus_open(search, pool_node);
    uint32_t usable = search->demand->core_cpus;
    uint64_t count = 0;
    size_t core = SIZE_MAX, in_core = 0;
    BITMAP_FOREACH(cpu, open) {
        in_core = cpu / pool_node->core_cpus == core ? in_core + 1 : 0;
        core = cpu / pool_node->core_cpus;
        if (count == wanted && (in_core == 0 || usable >= pool_node->core_cpus))
            break;
        count += in_core < usable && count < wanted;
        if (taken)
            bitmap_set(taken, cpu);
    }
    return count;
}

static uint32_t least_node_tasks(const struct step_demand *demand, size_t place)
{
    if (demand->place_tasks)
        return demand->place_tasks[place];
    return demand->tasks ? 1 : demand->node_tasks;
}

static struct gres_view gres_view_of(const struct search *search, const struct pool_node *pool_node)
{
    return (struct gres_view){ pool_node->gres_pool, .as_if_empty = search->ignores_others };
}

static bool gres_fit(const struct search *search, struct room *room, uint64_t cpus, uint64_t memory)
{
    const struct step_demand *demand = search->demand;
    struct gres_view gres_view = gres_view_of(search, &search->pool->pool_nodes[room->place]);
    if (demand->inherits_gres)
        return gres_view_is_all_free(&gres_view);
    struct node_counts least =
        gres_least_node_counts(&demand->gres, least_node_tasks(demand, room->place));
    struct node_counts most;
    if (!gres_offer(&demand->gres, &gres_view, least, gres_gpus_within(&demand->gres, cpus, memory),
                    &most))
        return false;
    room->fitting_tasks = MIN(room->fitting_tasks, most.tasks);
    room->most_tasks = MIN(room->most_tasks, most.tasks);
    room->gpus = most.gpus;
    return true;
}

static bool room_measure(const struct search *search, size_t place, struct room *room)
{
    const struct step_demand *demand = search->demand;
    const struct pool_node *pool_node = &search->pool->pool_nodes[place];
    uint64_t memory = memory_open(search, pool_node);
    if (pool_node->lost || demand->node_memory_mib > memory ||
        (pool_node->holders && !demand->exact && !search->ignores_others))
        return false;
    uint64_t cpus = cpus_gather(search, pool_node, UINT64_MAX, NULL);
    if (demand->cpu_memory_mib)
        cpus = MIN(cpus, memory / demand->cpu_memory_mib);
    uint32_t least = least_node_tasks(demand, place);
    uint32_t most = demand->place_tasks ? least : demand->node_tasks ?: MAX_STEP_TASKS;
    uint32_t fitting = MIN(cpus / demand->cpus_per_task, most);
    *room = (struct room){ place, fitting, demand->overcommits && cpus ? most : fitting };
    return gres_fit(search, room, cpus, memory) && room->most_tasks >= least;
}

static int score_compare(const void *first, const void *second)
{
    const struct room *a = first, *b = second;
    return ORDER_OF(b->score, a->score) ?: ORDER_OF(a->place, b->place);
}

/* Takes idle nodes before busy ones, or else the largest first. Returns how many, or 0. */
static guint rooms_take(const struct search *search, GArray *rooms, bool by_size)
{
    const struct step_demand *demand = search->demand;
    for (guint i = 0; i < rooms->len; i++) {
        struct room *room = &g_array_index(rooms, struct room, i);
        room->score = by_size ? (uint64_t)room->gpus << 32 | room->most_tasks
                              : !search->pool->pool_nodes[room->place].holders;
        if (bitmap_test(demand->required, room->place))
            room->score = UINT64_MAX;
    }
    g_array_sort(rooms, score_compare);
    guint count = 0;
    uint64_t tasks = 0, gpus = 0;
    bool suffices = false;
    while (count < MIN(rooms->len, demand->most_nodes) &&
           (count < demand->wanted_nodes || !suffices)) {
        const struct room *room = &g_array_index(rooms, struct room, count++);
        tasks += room->most_tasks;
        gpus += room->gpus;
        suffices = tasks >= demand->tasks && gpus >= demand->gres.spread_gpus;
    }
    return count >= demand->least_nodes && suffices ? count : 0;
}

/* The rooms that the step would use, in the job's order, or NULL. */
static GArray *rooms_choose(const struct search *search)
{
    const struct step_demand *demand = search->demand;
    if (!bitmap_contains(demand->candidates, demand->required))
        return NULL;
    bool all_named = bitmap_count(demand->required) >= demand->most_nodes;
    const struct bitmap *places = all_named ? demand->required : demand->candidates;
    g_autoptr(GArray) rooms = g_array_new(false, false, sizeof(struct room));
    BITMAP_FOREACH(place, places) {
        struct room room;
        if (room_measure(search, place, &room))
            g_array_append_val(rooms, room);
        else if (bitmap_test(demand->required, place))
            return NULL;
    }
    guint count = rooms_take(search, rooms, false) ?: rooms_take(search, rooms, true);
    if (!count)
        return NULL;
    g_array_set_size(rooms, count);
    for (guint i = 0; i < count; i++)
        g_array_index(rooms, struct room, i).score = 0;
    g_array_sort(rooms, score_compare);
    return g_steal_pointer(&rooms);
}

bool step_demand_is_possible(const struct step_pool *pool, const struct step_demand *demand)
{
    g_autoptr(GArray) rooms = rooms_choose(&(struct search){ pool, demand, true });
    return rooms;
}

/* Every CPU has a task before any has two. */
static struct node_tasks *step_tasks_distribute(const struct step_demand *demand,
                                                const GArray *rooms)
{
    const struct room *room = &g_array_index(rooms, struct room, 0);
    struct node_tasks *node_tasks = g_new(struct node_tasks, rooms->len);
    for (guint i = 0; i < rooms->len; i++)
        node_tasks[i] =
            (struct node_tasks){ least_node_tasks(demand, room[i].place), room[i].fitting_tasks };
    tasks_distribute(node_tasks, rooms->len, demand->tasks, demand->turn);
    for (guint i = 0; i < rooms->len; i++)
        node_tasks[i].most = room[i].most_tasks;
    tasks_distribute(node_tasks, rooms->len, demand->tasks, MAX(demand->turn, 1));
    return node_tasks;
}

/* In the result, `tasks` is each node's part of --gpus. */
static struct node_tasks *gpus_distribute(const struct step_demand *demand, const GArray *rooms)
{
    struct node_tasks *node_tasks = g_new(struct node_tasks, rooms->len);
    for (guint i = 0; i < rooms->len; i++)
        node_tasks[i] = (struct node_tasks){ demand->gres.spread_gpus > 0,
                                             g_array_index(rooms, struct room, i).gpus };
    tasks_distribute(node_tasks, rooms->len, demand->gres.spread_gpus, 1);
    return node_tasks;
}

/* Returns how many of them are GPUs. */
static uint64_t gres_pick(const struct search *search, const struct pool_node *pool_node,
                          struct node_counts counts, NodeAlloc *alloc)
{
    struct gres_view gres_view = gres_view_of(search, pool_node);
    if (search->demand->inherits_gres)
        gres_view_take(&gres_view, NULL, UINT64_MAX, 0, NULL, alloc);
    else
        gres_take(&search->demand->gres, &gres_view, counts, 0, NULL, alloc);
    uint64_t gpus = 0;
    for (size_t i = 0; i < alloc->n_gres; i++)
        gpus += g_str_equal(alloc->gres[i]->name, GRES_GPU) ? alloc->gres[i]->count : 0;
    return gpus;
}

static NodeAlloc *alloc_new(const struct search *search, const struct pool_node *pool_node,
                            struct node_counts counts)
{
    const struct step_demand *demand = search->demand;
    NodeAlloc *alloc = message_new(&node_alloc__descriptor);
    uint64_t gpus = gres_pick(search, pool_node, counts, alloc);
    g_autoptr(Bitmap) cpus = bitmap_new(pool_node->cpus->size);
    uint64_t wanted = MAX((uint64_t)counts.tasks * demand->cpus_per_task,
                          multiply_capped(gpus, demand->gres.cpus_per_gpu));
    cpus_gather(search, pool_node, demand->exact ? wanted : UINT64_MAX, cpus);

    alloc->tasks = counts.tasks;
    alloc->cpus = MIN(bitmap_count(cpus), pool_node->alloc->cpus);
    alloc->cpu_ids = bitmap_pack(cpus);
    uint64_t memory = multiply_capped(demand->gres.memory_per_gpu_mib, gpus)
                          ?: multiply_capped(demand->cpu_memory_mib, alloc->cpus);
    alloc->memory_mib = MIN(demand->node_memory_mib ?: memory, memory_open(search, pool_node));
    return alloc;
}

static void task_nodes_set(Step *step, const struct search *search, const GArray *places)
{
    const GArray *rank_places = search->demand->rank_places;
    g_autofree uint32_t *indexes = g_new(uint32_t, search->pool->count);
    for (guint i = 0; i < places->len; i++)
        indexes[g_array_index(places, uint32_t, i)] = i;
    step->n_task_nodes = rank_places->len;
    step->task_nodes = g_new(uint32_t, rank_places->len);
    for (guint rank = 0; rank < rank_places->len; rank++)
        step->task_nodes[rank] = indexes[g_array_index(rank_places, uint32_t, rank)];
}

Step *step_demand_place(const struct step_pool *pool, const struct step_demand *demand,
                        GArray *places)
{
    const struct search search = { pool, demand, demand->overlaps };
    g_autoptr(GArray) rooms = rooms_choose(&search);
    if (!rooms)
        return NULL;
    g_autofree struct node_tasks *node_tasks = step_tasks_distribute(demand, rooms);
    g_autofree struct node_tasks *node_gpus = gpus_distribute(demand, rooms);
    g_autofree const char **names = g_new(const char *, rooms->len);
    Step *step = message_new(&step__descriptor);
    step->cpus_per_task = demand->cpus_per_task;
    step->overlaps = demand->overlaps;
    step->n_allocs = rooms->len;
    step->allocs = g_new(NodeAlloc *, rooms->len);
    for (guint i = 0; i < rooms->len; i++) {
        uint32_t place = g_array_index(rooms, struct room, i).place;
        g_array_append_val(places, place);
        names[i] = pool->pool_nodes[place].name;
        step->allocs[i] =
            alloc_new(&search, &pool->pool_nodes[place],
                      (struct node_counts){ node_tasks[i].tasks, node_gpus[i].tasks });
    }
    GString *nodes = g_string_new(NULL);
    hostlist_format(nodes, names, rooms->len);
    step->nodes = g_string_free(nodes, false);
    if (demand->rank_places)
        task_nodes_set(step, &search, places);
    return step;
}
