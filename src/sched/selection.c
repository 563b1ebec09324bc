/*
 * Lighter nodes come first. Within one weight the choice is Slurm's best fit: the smallest run of
 * neighbouring nodes that holds the rest of the job, or else the largest; and for a job's last
 * node, the fullest one that will do.
 */
#include "sched/selection.h"

#include "base/order.h"
#include "sched/node_resources.h"

/* A job that one node can hold looks no further once it has this many to choose from. */
#define ENOUGH_OFFERS 32

struct search {
    const struct demand *demand;
    const GArray *quotas; /* Or NULL. */
    struct offer *begin;
    struct offer *end;
    size_t wanted_nodes;
    size_t nodes; /* These three are what has been chosen. */
    uint64_t tasks;
    uint64_t gpus;
};

/* Offers from consecutive nodes. The counts leave out those already chosen. */
struct run {
    struct offer *begin;
    struct offer *end;
    size_t nodes;
    uint64_t tasks;
};

static int by_node(const void *first, const void *second)
{
    const struct offer *one = first, *other = second;
    return ORDER_OF(one->node, other->node);
}

static int by_load(const void *first, const void *second)
{
    const struct offer *one = first, *other = second;
    return ORDER_OF(one->weight, other->weight) ?: ORDER_OF(one->load, other->load)
                                                       ?: by_node(one, other);
}

static int by_most_tasks(const void *first, const void *second)
{
    const struct offer *one = first, *other = second;
    return ORDER_OF(other->tasks, one->tasks) ?: by_load(one, other);
}

static int by_most_gpus(const void *first, const void *second)
{
    const struct offer *one = first, *other = second;
    return ORDER_OF(other->gpus, one->gpus) ?: by_most_tasks(one, other);
}

static int by_weight_then_gpus(const void *first, const void *second)
{
    const struct offer *one = first, *other = second;
    return ORDER_OF(one->weight, other->weight) ?: by_most_gpus(one, other);
}

static int by_largest_run(const void *first, const void *second)
{
    const struct run *one = first, *other = second;
    return ORDER_OF(other->tasks, one->tasks) ?: by_node(one->begin, other->begin);
}

static void offers_sort(struct search *search, GCompareFunc compare)
{
    qsort(search->begin, search->end - search->begin, sizeof(struct offer), compare);
}

/* In order of weight, then of node. */
static GArray *offers_gather(const struct view *view, const struct bitmap *pool, bool has_quotas)
{
    const struct demand *demand = view->demand;
    const GArray *tiers = view->inventory->tiers;
    bool one_may_do = demand->wanted_nodes == 1 && !demand->required && !has_quotas;
    GArray *offers = g_array_sized_new(false, false, sizeof(struct offer), ENOUGH_OFFERS);
    size_t sufficient = 0;
    size_t unloaded = 0;
    for (size_t i = 0; i < tiers->len && !(one_may_do && sufficient > 0); i++) {
        const struct tier *tier = &g_array_index(tiers, struct tier, i);
        for (size_t node = bitmap_next(pool, tier->first); node < tier->end;
             node = bitmap_next(pool, node + 1)) {
            struct offer offer;
            if (view->inventory->resources[node].weight != tier->weight ||
                !offer_make(view, node, &offer))
                continue;
            g_array_append_val(offers, offer);
            bool suffices = offer.tasks >= demand->tasks && offer.gpus >= demand->gres.spread_gpus;
            sufficient += suffices;
            unloaded += suffices && offer.load == 0;
            if (one_may_do && unloaded == ENOUGH_OFFERS)
                break;
        }
    }
    return offers;
}

/* For pack_serial_at_end: one offer, or none. */
static GArray *last_offer_find(const struct view *view, const struct bitmap *pool)
{
    const GArray *tiers = view->inventory->tiers;
    GArray *offers = g_array_new(false, false, sizeof(struct offer));
    for (size_t i = 0; i < tiers->len && offers->len == 0; i++) {
        const struct tier *tier = &g_array_index(tiers, struct tier, i);
        for (size_t node = tier->end; node-- > tier->first && offers->len == 0;) {
            struct offer offer;
            if (bitmap_test(pool, node) &&
                view->inventory->resources[node].weight == tier->weight &&
                offer_make(view, node, &offer) && offer.gpus >= view->demand->gres.spread_gpus &&
                offer.tasks >= view->demand->tasks)
                g_array_append_val(offers, offer);
        }
    }
    return offers;
}

static bool goes_at_end(const struct view *view)
{
    const struct demand *demand = view->demand;
    return view->inventory->config->packs_serial_at_end && demand->least_cpus == 1 &&
           demand->wanted_nodes == 1 && demand->gres.spread_gpus <= 1 && !demand->least_loaded;
}

static bool would_meet(const struct search *search, size_t more_nodes, uint64_t more_tasks)
{
    return search->nodes + more_nodes >= search->wanted_nodes &&
           search->tasks + more_tasks >= search->demand->tasks;
}

static bool is_met(const struct search *search)
{
    return would_meet(search, 0, 0) && search->gpus >= search->demand->gres.spread_gpus;
}

static void offer_take(struct search *search, struct offer *offer)
{
    if (offer->chosen)
        return;
    offer->chosen = true;
    search->nodes++;
    search->tasks += offer->tasks;
    search->gpus += offer->gpus;
}

static void offers_take_until_met(struct search *search, struct offer *begin, struct offer *end)
{
    for (struct offer *offer = begin; offer < end && !is_met(search); offer++)
        offer_take(search, offer);
}

static bool quota_take(struct search *search, const struct constraint_quota *quota)
{
    size_t count = 0;
    for (const struct offer *offer = search->begin; offer < search->end; offer++)
        count += offer->chosen && bitmap_test(quota->nodes, offer->node);
    for (struct offer *offer = search->begin; offer < search->end && count < quota->count; offer++)
        if (!offer->chosen && bitmap_test(quota->nodes, offer->node)) {
            offer_take(search, offer);
            count++;
        }
    return count >= quota->count;
}

/* Starts the choice afresh, with the nodes that it has to include. */
static bool required_nodes_take(struct search *search)
{
    const struct bitmap *required = search->demand->required;
    search->nodes = 0;
    search->tasks = 0;
    search->gpus = 0;
    for (struct offer *offer = search->begin; offer < search->end; offer++) {
        offer->chosen = false;
        if (required && bitmap_test(required, offer->node))
            offer_take(search, offer);
    }
    if (required && search->nodes < bitmap_count(required))
        return false;
    for (size_t i = 0; search->quotas && i < search->quotas->len; i++)
        if (!quota_take(search, &g_array_index(search->quotas, struct constraint_quota, i)))
            return false;
    return true;
}

static struct run run_read(struct offer *begin, const struct offer *limit)
{
    struct run run = { .begin = begin, .end = begin };
    do {
        run.nodes += !run.end->chosen;
        run.tasks += run.end->chosen ? 0 : run.end->tasks;
        run.end++;
    } while (run.end < limit && run.end->node == run.end[-1].node + 1);
    return run;
}

/* Adds the neighbours of a node that is already chosen: first those above, then those below. */
static void run_extend(struct search *search, const struct run *run)
{
    struct offer *anchor = run->begin;
    while (!anchor->chosen)
        anchor++;
    offers_take_until_met(search, anchor, run->end);
    while (anchor > run->begin && !is_met(search))
        offer_take(search, --anchor);
}

static void run_take(struct search *search, const struct run *run)
{
    struct offer *fullest = NULL;
    for (struct offer *offer = run->begin; offer < run->end; offer++)
        if (would_meet(search, 1, offer->tasks) && (!fullest || offer->tasks < fullest->tasks))
            fullest = offer;
    if (fullest)
        offer_take(search, fullest);
    offers_take_until_met(search, run->begin, run->end);
}

/* `runs` are the largest first. */
static const struct run *smallest_sufficient(const struct search *search, const struct run *runs,
                                             size_t count)
{
    const struct run *best = NULL;
    for (const struct run *run = runs; run < runs + count; run++) {
        if (!would_meet(search, search->wanted_nodes, run->tasks) ||
            search->nodes + run->tasks < search->wanted_nodes)
            break;
        if (would_meet(search, run->nodes, run->tasks) && (!best || run->tasks < best->tasks))
            best = run;
    }
    return best;
}

static void tier_fit(struct search *search, struct offer *begin, const struct offer *end)
{
    g_autofree struct run *runs = g_new(struct run, end - begin);
    size_t count = 0;
    while (begin < end) {
        struct run run = run_read(begin, end);
        if (run.nodes < (size_t)(run.end - run.begin))
            run_extend(search, &run);
        else
            runs[count++] = run;
        begin = run.end;
    }
    qsort(runs, count, sizeof(*runs), by_largest_run);
    for (size_t i = 0; i < count && !is_met(search); i++)
        run_take(search, smallest_sufficient(search, runs + i, count - i) ?: runs + i);
}

static void best_fit(struct search *search)
{
    for (struct offer *begin = search->begin, *end = begin; end < search->end && !is_met(search);
         begin = end) {
        while (end < search->end && end->weight == begin->weight)
            end++;
        tier_fit(search, begin, end);
    }
}

/* --gpus takes as few nodes as it can: those with the most, and last the fullest that will do. */
static void gpus_fit(struct search *search)
{
    for (struct offer *offer = search->begin; offer < search->end && !is_met(search); offer++) {
        uint64_t lacking =
            search->demand->gres.spread_gpus - MIN(search->gpus, search->demand->gres.spread_gpus);
        struct offer *last = NULL;
        for (struct offer *other = offer;
             other < search->end && other->weight == offer->weight && other->gpus >= lacking &&
             would_meet(search, 1, UINT32_MAX);
             other++)
            if (!other->chosen && would_meet(search, 1, other->tasks) &&
                (!last || other->tasks < last->tasks))
                last = other;
        offer_take(search, last ?: offer);
    }
}

static bool largest_choose(struct search *search, GCompareFunc order)
{
    offers_sort(search, order);
    required_nodes_take(search);
    offers_take_until_met(search, search->begin, search->end);
    return search->nodes <= search->demand->most_nodes;
}

static bool scattered_choose(struct search *search)
{
    const struct demand *demand = search->demand;
    bool in_order = demand->least_loaded || demand->shape->spread;
    if (demand->least_loaded)
        offers_sort(search, by_load);
    else if (demand->gres.spread_gpus && !in_order)
        offers_sort(search, by_weight_then_gpus);
    if (!required_nodes_take(search))
        return false;
    if (in_order)
        offers_take_until_met(search, search->begin, search->end);
    else if (demand->gres.spread_gpus)
        gpus_fit(search);
    else
        best_fit(search);
    if (!is_met(search))
        return false;
    if (search->nodes <= demand->most_nodes)
        return true;

    /* That took too many small nodes. If any choice is few enough, the largest nodes are. */
    return largest_choose(search, by_most_tasks) ||
           (demand->gres.spread_gpus && largest_choose(search, by_most_gpus));
}

/* Chooses just these offers, if they meet the demand. */
static bool window_take(struct search *search, struct offer *begin, struct offer *end)
{
    struct search window = *search;
    window.begin = begin;
    window.end = end;
    bool good = required_nodes_take(&window);
    for (struct offer *offer = begin; offer < end; offer++)
        offer->chosen = good;
    return good;
}

/* Slides along a run, for the first stretch that will do. */
static bool window_find(struct search *search, const struct run *run, uint32_t last_required)
{
    const struct demand *demand = search->demand;
    size_t wanted = MAX(demand->least_nodes, MIN(demand->wanted_nodes, run->nodes));
    struct offer *end = run->begin;
    uint64_t tasks = 0, gpus = 0;
    for (struct offer *begin = run->begin; begin < run->end; begin++) {
        while ((size_t)(end - begin) < wanted || tasks < demand->tasks ||
               gpus < demand->gres.spread_gpus || end[-1].node < last_required) {
            if (end == run->end)
                return false;
            gpus += end->gpus;
            tasks += end++->tasks;
        }
        if ((size_t)(end - begin) <= demand->most_nodes && window_take(search, begin, end))
            return true;
        tasks -= begin->tasks;
        gpus -= begin->gpus;
    }
    return false;
}

static bool contiguous_choose(struct search *search)
{
    uint32_t last_required = 0;
    if (search->demand->required)
        BITMAP_FOREACH(node, search->demand->required)
            last_required = node;
    offers_sort(search, by_node);
    for (struct run run = { .end = search->begin }; run.end < search->end;) {
        run = run_read(run.end, search->end);
        if (window_find(search, &run, last_required))
            return true;
    }
    return false;
}

static GArray *pool_search(const struct view *view, const struct bitmap *pool, const GArray *quotas)
{
    const struct demand *demand = view->demand;
    bool has_quotas = quotas && quotas->len > 0;
    g_autoptr(GArray) offers = goes_at_end(view) && !has_quotas && !demand->required
                                   ? last_offer_find(view, pool)
                                   : offers_gather(view, pool, has_quotas);
    if (offers->len < demand->least_nodes)
        return NULL;
    struct search search = {
        .demand = demand,
        .quotas = quotas,
        .begin = &g_array_index(offers, struct offer, 0),
        .end = &g_array_index(offers, struct offer, offers->len),
        .wanted_nodes = MIN(demand->wanted_nodes, offers->len),
    };
    bool contiguous = demand->shape->contiguous && demand->most_nodes > 1;
    if (!(contiguous ? contiguous_choose(&search) : scattered_choose(&search)))
        return NULL;

    size_t kept = 0;
    for (const struct offer *offer = search.begin; offer < search.end; offer++)
        if (offer->chosen)
            search.begin[kept++] = *offer;
    g_array_set_size(offers, kept);
    g_array_sort(offers, by_node);
    return g_steal_pointer(&offers);
}

static GArray *nodes_search(const struct view *view, const struct bitmap *pool,
                            const struct bitmap *within, const GArray *quotas)
{
    const struct demand *demand = view->demand;
    g_autoptr(Bitmap) usable = bitmap_copy(pool);
    bitmap_and(usable, demand->candidates);
    if (within)
        bitmap_and(usable, within);
    if (!demand->required)
        return pool_search(view, usable, quotas);
    if (!bitmap_contains(usable, demand->required))
        return NULL;
    /* The named nodes are usually the whole answer, and then no other need be looked at. */
    GArray *chosen = NULL;
    if (bitmap_count(demand->required) >= demand->wanted_nodes)
        chosen = pool_search(view, demand->required, quotas);
    return chosen ?: pool_search(view, usable, quotas);
}

GArray *selection_find(const struct view *view, const struct bitmap *pool,
                       const struct constraint *constraint)
{
    if (!constraint)
        return nodes_search(view, pool, NULL, NULL);
    if (constraint->alternatives->len == 0)
        return nodes_search(view, pool, constraint->nodes, constraint->quotas);
    GArray *chosen = NULL;
    for (size_t i = 0; i < constraint->alternatives->len && !chosen; i++) {
        g_autoptr(Bitmap) within = bitmap_copy(constraint->alternatives->pdata[i]);
        bitmap_and(within, constraint->nodes);
        chosen = nodes_search(view, pool, within, constraint->quotas);
    }
    return chosen;
}
