/* Counts and picks the generic resources of one node or allocation. */
#include "sched/gres_pool.h"

#include "config/config.h"

static struct gres_pool *gres_pool_new(size_t room)
{
    return room ? g_malloc0(sizeof(struct gres_pool) + room * sizeof(struct gres_pool_item)) : NULL;
}

static bool item_is_of(const struct gres_pool_item *item, const char *name, const char *type)
{
    return g_str_equal(item->name, name) && g_str_equal(item->type, type);
}

/* Each name and type is a resource of its own, but for those that must share the last. */
static enum resource resource_choose(const struct gres_pool *gres_pool, const char *name,
                                     const char *type)
{
    enum resource next = RESOURCE_GRES;
    for (size_t i = 0; i < gres_pool->count; i++) {
        if (item_is_of(&gres_pool->items[i], name, type))
            return gres_pool->items[i].resource;
        next = MAX(next, gres_pool->items[i].resource + 1);
    }
    return MIN(next, RESOURCE_LAST_GRES);
}

static struct gres_pool_item *item_add(struct gres_pool *gres_pool, const char *name,
                                       const char *type, uint32_t index)
{
    for (size_t i = 0; i < gres_pool->count && index == NO_INDEX; i++)
        if (gres_pool->items[i].index == NO_INDEX && item_is_of(&gres_pool->items[i], name, type))
            return &gres_pool->items[i];
    gres_pool->items[gres_pool->count] = (struct gres_pool_item){
        .name = g_intern_string(name),
        .type = g_intern_string(type),
        .index = index,
        .is_shards = gres_is_shard(name),
        .resource = resource_choose(gres_pool, name, type),
        .socket = NO_INDEX,
    };
    return &gres_pool->items[gres_pool->count++];
}

/* Cores that the node does not have are passed over. */
static void item_locate(struct gres_pool_item *item, const char *list, struct cpu_layout layout)
{
    g_autoptr(Bitmap) cores = *list ? bitmap_parse(list, MAX_NODE_CORES, NULL) : NULL;
    g_autoptr(Bitmap) cpus = bitmap_new(layout.cpus);
    for (uint32_t cpu = 0; cores && cpu < layout.cpus; cpu++)
        if (bitmap_test(cores, cpu / layout.core_cpus))
            bitmap_set(cpus, cpu);
    size_t count = bitmap_count(cpus);
    if (count == 0 || count == layout.cpus)
        return;
    item->socket = (uint32_t)bitmap_next(cpus, 0) / MAX(layout.cpus / layout.sockets, 1);
    item->near_cpus = g_steal_pointer(&cpus);
}

static void sibling_find(struct gres_pool *gres_pool, struct gres_pool_item *shards)
{
    for (struct gres_pool_item *gpu = gres_pool->items; gpu < shards; gpu++) {
        if (gpu->index != shards->index || !g_str_equal(gpu->name, GRES_GPU))
            continue;
        gpu->sibling = shards;
        shards->sibling = gpu;
        shards->near_cpus = gpu->near_cpus ? bitmap_copy(gpu->near_cpus) : NULL;
    }
}

struct gres_pool *gres_pool_of_devices(const GPtrArray *devices, struct cpu_layout layout)
{
    struct gres_pool *gres_pool = gres_pool_new(devices ? devices->len : 0);
    for (guint i = 0; gres_pool && i < devices->len; i++) {
        const Device *device = devices->pdata[i];
        bool is_counted = device->flags & DEVICE__FLAG__COUNTED;
        struct gres_pool_item *item =
            item_add(gres_pool, device->name, device->type, is_counted ? NO_INDEX : device->index);
        item->count += device->count;
        item->no_consume = device->flags & DEVICE__FLAG__NO_CONSUME;
        if (item->is_shards)
            sibling_find(gres_pool, item);
        else if (!is_counted)
            item_locate(item, device->cores, layout);
        gres_pool->knows_cpus |= item->near_cpus != NULL;
    }
    return gres_pool;
}

/* What is not consumed is granted with a count of 0. */
struct gres_pool *shelf_of_alloc(const NodeAlloc *alloc)
{
    size_t room = 0;
    for (size_t i = 0; i < alloc->n_gres; i++)
        room += MAX(alloc->gres[i]->n_devices, 1);
    struct gres_pool *gres_pool = gres_pool_new(room);
    for (size_t i = 0; i < alloc->n_gres; i++) {
        const Grant *grant = alloc->gres[i];
        for (size_t k = 0; k < MAX(grant->n_devices, 1); k++) {
            struct gres_pool_item *item = item_add(gres_pool, grant->name, grant->type,
                                                   grant->n_devices ? grant->devices[k] : NO_INDEX);
            item->count = grant->n_devices && !item->is_shards ? 1 : grant->count ?: MAX_GRES_COUNT;
            item->no_consume = grant->count == 0;
        }
    }
    return gres_pool;
}

void gres_pool_free(struct gres_pool *gres_pool)
{
    for (size_t i = 0; gres_pool && i < gres_pool->count; i++)
        g_free(gres_pool->items[i].near_cpus);
    g_free(gres_pool);
}

static bool items_are_alike(const struct gres_pool_item *first, const struct gres_pool_item *second)
{
    const struct bitmap *one = first->near_cpus, *other = second->near_cpus;
    if (first->name != second->name || first->type != second->type || first->count != second->count)
        return false;
    if (!one || !other)
        return one == other;
    return one->size == other->size && bitmap_contains(one, other) && bitmap_contains(other, one);
}

bool gres_pools_are_alike(const struct gres_pool *first, const struct gres_pool *second)
{
    if (!first || !second)
        return first == second;
    bool alike = first->count == second->count;
    for (size_t i = 0; alike && i < first->count; i++)
        alike = items_are_alike(&first->items[i], &second->items[i]);
    return alike;
}

/* A device is known by its index alone, since detection may change its type. */
static uint64_t item_held_by(const struct gres_pool_item *item, const NodeAlloc *alloc)
{
    for (size_t i = 0; i < alloc->n_gres && !item->no_consume; i++) {
        const Grant *grant = alloc->gres[i];
        if (item->index == NO_INDEX && item_is_of(item, grant->name, grant->type))
            return grant->count - MIN(grant->n_devices, grant->count);
        for (size_t k = 0; k < grant->n_devices; k++)
            if (grant->devices[k] == item->index && g_str_equal(grant->name, item->name))
                return item->is_shards ? grant->count : 1;
    }
    return 0;
}

void gres_pool_claim(struct gres_pool *gres_pool, const NodeAlloc *alloc, int sign)
{
    for (size_t i = 0; gres_pool && i < gres_pool->count; i++)
        gres_pool->items[i].used += sign * item_held_by(&gres_pool->items[i], alloc);
}

/* Plans count a GPU as all of its shards too, so neither kind of job takes the other's turn. */
static void amounts_add(struct amounts *amounts, const struct gres_pool_item *item, int64_t count)
{
    amounts->of[item->resource] += count;
    if (item->sibling && !item->is_shards)
        amounts->of[item->sibling->resource] += count * (int64_t)item->sibling->count;
}

void gres_pool_amounts_add(const struct gres_pool *gres_pool, const NodeAlloc *alloc,
                           struct amounts *amounts)
{
    for (size_t i = 0; gres_pool && i < gres_pool->count; i++)
        amounts_add(amounts, &gres_pool->items[i],
                    (int64_t)item_held_by(&gres_pool->items[i], alloc));
}

static void item_grant(const struct gres_pool_item *item, uint64_t count, bool counted,
                       NodeAlloc *alloc)
{
    Grant *grant = alloc_grant_add(alloc, item->name, item->type, counted ? count : 0);
    if (item->index == NO_INDEX || count == 0)
        return;
    size_t place = grant->n_devices++;
    grant->devices = g_renew(uint32_t, grant->devices, grant->n_devices);
    for (; place > 0 && grant->devices[place - 1] > item->index; place--)
        grant->devices[place] = grant->devices[place - 1];
    grant->devices[place] = item->index;
}

void gres_pool_list(const struct gres_pool *gres_pool, bool used, NodeAlloc *alloc)
{
    for (size_t i = 0; gres_pool && i < gres_pool->count; i++) {
        const struct gres_pool_item *item = &gres_pool->items[i];
        item_grant(item, used ? MIN(item->used, item->count) : item->count, true, alloc);
    }
}

static bool item_matches(const struct gres_pool_item *item, const struct gres_request *ask)
{
    if (!ask) /* Whoever has a GPU has no need of its shards. */
        return !(item->is_shards && item->sibling);
    return g_str_equal(item->name, ask->what.name) &&
           (!*ask->what.type || g_ascii_strcasecmp(item->type, ask->what.type) == 0);
}

/* The taking of items for one ask. */
struct picking {
    const struct gres_view *gres_view;
    const struct gres_request *ask;
    struct amounts unplanned;
    bool taken[MAX_NODE_DEVICES];
};

static size_t picking_begin(struct picking *picking, const struct gres_view *gres_view,
                            const struct gres_request *ask)
{
    size_t count = gres_view->gres_pool ? MIN(gres_view->gres_pool->count, MAX_NODE_DEVICES) : 0;
    picking->gres_view = gres_view;
    picking->ask = ask;
    for (int kind = 0; kind < RESOURCE_COUNT; kind++)
        picking->unplanned.of[kind] = gres_view->planned ? -gres_view->planned->of[kind] : 0;
    for (size_t i = 0; i < count; i++) {
        const struct gres_pool_item *item = &gres_view->gres_pool->items[i];
        picking->unplanned.of[item->resource] += item->no_consume ? 0 : (int64_t)item->count;
        picking->taken[i] = false;
    }
    return count;
}

static bool socket_is_full(const struct picking *picking, uint32_t socket)
{
    const struct gres_pool *gres_pool = picking->gres_view->gres_pool;
    if (!picking->ask || !picking->ask->per_socket || socket == NO_INDEX)
        return false;
    uint64_t taken = 0;
    for (size_t i = 0; i < MIN(gres_pool->count, MAX_NODE_DEVICES); i++)
        taken += picking->taken[i] && gres_pool->items[i].socket == socket;
    return taken >= picking->ask->per_socket;
}

static bool sibling_is_in_the_way(const struct picking *picking, const struct gres_pool_item *item)
{
    const struct gres_pool_item *sibling = item->sibling;
    return (sibling->used && !picking->gres_view->as_if_empty) ||
           (sibling->is_shards &&
            picking->unplanned.of[sibling->resource] < (int64_t)sibling->count);
}

static uint64_t item_offer(const struct picking *picking, size_t index)
{
    const struct gres_view *gres_view = picking->gres_view;
    const struct gres_pool_item *item = &gres_view->gres_pool->items[index];
    if (picking->taken[index] || !item_matches(item, picking->ask) ||
        socket_is_full(picking, item->socket) ||
        (item->sibling && sibling_is_in_the_way(picking, item)) ||
        (gres_view->only_near && item->near_cpus &&
         !bitmap_intersects(item->near_cpus, gres_view->free_cpus)))
        return 0;
    if (item->no_consume)
        return item->count;
    uint64_t left = item->count - (gres_view->as_if_empty ? 0 : MIN(item->used, item->count));
    return MIN(left, (uint64_t)MAX(picking->unplanned.of[item->resource], 0));
}

static uint64_t item_take(struct picking *picking, size_t index, uint64_t most)
{
    const struct gres_pool_item *item = &picking->gres_view->gres_pool->items[index];
    uint64_t count = MIN(item_offer(picking, index), most);
    picking->taken[index] = count > 0;
    amounts_add(&picking->unplanned, item, item->no_consume ? 0 : -(int64_t)count);
    return count;
}

uint64_t gres_view_count(const struct gres_view *gres_view, const struct gres_request *ask)
{
    struct picking picking;
    uint64_t count = 0;
    for (size_t i = 0, items = picking_begin(&picking, gres_view, ask); i < items; i++) {
        if (gres_view->gres_pool->items[i].is_shards)
            count = MAX(count, item_offer(&picking, i));
        else
            count += item_take(&picking, i, UINT64_MAX);
    }
    return count;
}

static void near_cpus_add(const struct gres_view *gres_view, size_t index, struct bitmap *near)
{
    const struct gres_pool_item *item = &gres_view->gres_pool->items[index];
    if (item->index == NO_INDEX)
        return;
    bitmap_or(near, item->near_cpus ?: gres_view->free_cpus);
    bitmap_and(near, gres_view->free_cpus);
}

/* The first item that brings the free CPUs near the job's devices closest to `cpus`. */
static size_t item_choose(const struct picking *picking, size_t items, uint64_t cpus,
                          const struct bitmap *near)
{
    size_t best = items;
    uint64_t best_cpus = 0;
    for (size_t i = 0; i < items && (best == items || best_cpus < cpus); i++) {
        if (!item_offer(picking, i))
            continue;
        if (!picking->gres_view->free_cpus)
            return i;
        g_autoptr(Bitmap) wider = bitmap_copy(near);
        near_cpus_add(picking->gres_view, i, wider);
        if (best == items || bitmap_count(wider) > best_cpus) {
            best = i;
            best_cpus = bitmap_count(wider);
        }
    }
    return best;
}

/* Shards come from one GPU: the fullest that has enough, which keeps the others whole. */
static void shards_narrow(struct picking *picking, size_t items, uint64_t count)
{
    size_t best = items;
    for (size_t i = 0; i < items; i++)
        if (item_offer(picking, i) >= count &&
            (best == items || item_offer(picking, i) < item_offer(picking, best)))
            best = i;
    for (size_t i = 0; i < items; i++)
        picking->taken[i] = i != best;
}

void gres_view_take(const struct gres_view *gres_view, const struct gres_request *ask,
                    uint64_t count, uint64_t cpus, struct bitmap *near, NodeAlloc *alloc)
{
    struct picking picking;
    size_t items = picking_begin(&picking, gres_view, ask);
    if (ask && gres_is_shard(ask->what.name))
        shards_narrow(&picking, items, count);
    for (size_t i; count > 0 && (i = item_choose(&picking, items, cpus, near)) < items;) {
        const struct gres_pool_item *item = &gres_view->gres_pool->items[i];
        uint64_t taken = item_take(&picking, i, count);
        item_grant(item, taken, !item->no_consume, alloc);
        count -= taken;
        if (gres_view->free_cpus)
            near_cpus_add(gres_view, i, near);
    }
}

bool gres_view_is_all_free(const struct gres_view *gres_view)
{
    for (size_t i = 0;
         gres_view->gres_pool && i < gres_view->gres_pool->count && !gres_view->as_if_empty; i++)
        if (gres_view->gres_pool->items[i].used)
            return false;
    return true;
}
