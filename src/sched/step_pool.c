#include "sched/step_pool.h"

#include "model/fault.h"
#include "model/hostlist.h"
#include "sched/shelf.h"

struct step_pool *step_pool_new(const Run *run)
{
    g_autoptr(GPtrArray) names = hostlist_parse(run->nodes, NULL);
    if (!names || names->len != run->n_shares)
        return NULL;
    struct step_pool *pool = g_malloc0(sizeof(*pool) + run->n_shares * sizeof(struct allotment));
    pool->names = g_steal_pointer(&names);
    pool->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    pool->count = run->n_shares;
    for (size_t i = 0; i < pool->count; i++) {
        const Share *share = run->shares[i];
        struct allotment *allotment = &pool->allotments[i];
        *allotment = (struct allotment){ g_ptr_array_index(pool->names, i), share, .core_cpus = 1 };
        allotment->cpus = bitmap_unpack(share->cpu_ids, 8 * share->cpu_ids.len);
        allotment->free_cpus = bitmap_copy(allotment->cpus);
        allotment->shelf = shelf_of_share(share);
        pool->free_cpus += bitmap_count(allotment->cpus);
        g_hash_table_insert(pool->by_name, (char *)allotment->name, allotment);
    }
    return pool;
}

void step_pool_free(struct step_pool *pool)
{
    if (!pool)
        return;
    for (size_t i = 0; i < pool->count; i++) {
        g_free(pool->allotments[i].cpus);
        g_free(pool->allotments[i].free_cpus);
        shelf_free(pool->allotments[i].shelf);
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
    const struct allotment *allotment = g_hash_table_lookup(search->pool->by_name, name);
    if (!allotment)
        return fault_set(&search->failure, FAULT__CODE__NODE_CONFIG,
                         "%s is not one of the job's nodes", name);
    uint32_t place = (uint32_t)(allotment - search->pool->allotments);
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
    for (size_t i = 0; i < step->n_shares && !step->overlaps; i++) {
        struct allotment *allotment = &pool->allotments[g_array_index(places, uint32_t, i)];
        g_autoptr(Bitmap) cpus = bitmap_unpack(step->shares[i]->cpu_ids, allotment->cpus->size);
        (sign > 0 ? bitmap_remove : bitmap_add)(allotment->free_cpus, cpus);
        pool->free_cpus -= sign * (int64_t)bitmap_count(cpus);
        allotment->held_memory_mib += sign * (int64_t)step->shares[i]->memory_mib;
        shelf_claim(allotment->shelf, step->shares[i], sign);
        allotment->holders += sign;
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
