/* Tracks what a job's steps hold of its allocation on each node. */
#include "sched/step_pool.h"

#include "base/fault.h"
#include "base/hostlist.h"
#include "sched/gres_pool.h"

struct step_pool *step_pool_new(const Run *run)
{
    g_autoptr(GPtrArray) names = hostlist_parse(run->nodes, NULL);
    if (!names || names->len != run->n_allocs)
        return NULL;
    struct step_pool *pool = g_malloc0(sizeof(*pool) + run->n_allocs * sizeof(struct pool_node));
    pool->names = g_steal_pointer(&names);
    pool->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    pool->count = run->n_allocs;
    for (size_t i = 0; i < pool->count; i++) {
        const NodeAlloc *alloc = run->allocs[i];
        struct pool_node *pool_node = &pool->pool_nodes[i];
        *pool_node = (struct pool_node){ g_ptr_array_index(pool->names, i), alloc, .core_cpus = 1 };
        pool_node->cpus = bitmap_unpack(alloc->cpu_ids, 8 * alloc->cpu_ids.len);
        pool_node->free_cpus = bitmap_copy(pool_node->cpus);
        pool_node->gres_pool = shelf_of_alloc(alloc);
        pool->free_cpus += bitmap_count(pool_node->cpus);
        g_hash_table_insert(pool->by_name, (char *)pool_node->name, pool_node);
    }
    return pool;
}

void step_pool_free(struct step_pool *pool)
{
    if (!pool)
        return;
    for (size_t i = 0; i < pool->count; i++) {
        g_free(pool->pool_nodes[i].cpus);
        g_free(pool->pool_nodes[i].free_cpus);
        gres_pool_free(pool->pool_nodes[i].gres_pool);
    }
    g_hash_table_unref(pool->by_name);
    g_ptr_array_unref(pool->names);
    g_free(pool);
}

struct place_search {
    const struct step_pool *pool;
    GArray *places;
    GError *failure;
};

static bool place_add(const char *name, void *context)
{
    struct place_search *search = context;
    const struct pool_node *pool_node = g_hash_table_lookup(search->pool->by_name, name);
    if (!pool_node)
        return fault_set(&search->failure, FAULT__CODE__NODE_CONFIG,
                         "%s is not one of the job's nodes", name);
    uint32_t place = (uint32_t)(pool_node - search->pool->pool_nodes);
    return g_array_append_val(search->places, place);
}

GArray *step_pool_places(const struct step_pool *pool, const char *nodes, GError **error)
{
    g_autoptr(GArray) places = g_array_new(false, false, sizeof(uint32_t));
    struct place_search search = { pool, places };
    if (hostlist_visit(nodes, place_add, &search, &search.failure) && !search.failure)
        return g_steal_pointer(&places);
    g_propagate_error(error, search.failure);
    return NULL;
}

static void holdings_change(struct step_pool *pool, const Step *step, const GArray *places,
                            int sign)
{
    for (size_t i = 0; i < step->n_allocs && !step->overlaps; i++) {
        struct pool_node *pool_node = &pool->pool_nodes[g_array_index(places, uint32_t, i)];
        g_autoptr(Bitmap) cpus = bitmap_unpack(step->allocs[i]->cpu_ids, pool_node->cpus->size);
        (sign > 0 ? bitmap_and_not : bitmap_or)(pool_node->free_cpus, cpus);
        pool->free_cpus -= sign * (int64_t)bitmap_count(cpus);
        pool_node->held_memory_mib += sign * (int64_t)step->allocs[i]->memory_mib;
        gres_pool_claim(pool_node->gres_pool, step->allocs[i], sign);
        pool_node->holders += sign;
    }
}

void step_pool_claim(struct step_pool *pool, const Step *step, const GArray *places)
{
    holdings_change(pool, step, places, 1);
}

void step_pool_release(struct step_pool *pool, const Step *step, const GArray *places)
{
    holdings_change(pool, step, places, -1);
}
