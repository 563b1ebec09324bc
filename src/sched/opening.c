/*
 * The job's period slides forward from one change in some node's offer to the next. Only when the
 * offers add up to the demand is the real, costlier choice of nodes tried.
 */
#include "sched/opening.h"

#include "base/heap.h"
#include "sched/node_resources.h"
#include "sched/offer.h"

enum { PREFETCHED_NODES = 8 };

struct watch {
    int64_t changes_at;
    uint32_t node;
    uint32_t tasks; /* These two are what the node offers until then. */
    uint32_t gpus;
    uint32_t slot;
};

struct slide {
    struct view view;
    const struct plan *plan;
    struct watch *watches; /* By node. */
    struct heap changes;
    struct bitmap *offering;
    size_t nodes; /* These three sum up the offers. */
    uint64_t tasks;
    uint64_t gpus;
    size_t effort;
};

static bool watch_precedes(const void *first, const void *second)
{
    return ((const struct watch *)first)->changes_at < ((const struct watch *)second)->changes_at;
}

static void watch_renew(struct slide *slide, struct watch *watch)
{
    struct peak peak = plan_peak(slide->plan, watch->node, slide->view.period);
    struct offer offer;
    uint32_t tasks =
        offer_make_beside(&slide->view, watch->node, &peak.used, &offer) ? offer.tasks : 0;
    slide->nodes += (size_t)(tasks > 0) - (watch->tasks > 0);
    slide->tasks += (uint64_t)tasks - watch->tasks;
    slide->gpus -= watch->gpus;
    watch->gpus = tasks ? offer.gpus : 0;
    slide->gpus += watch->gpus;
    slide->effort++;
    (tasks ? bitmap_set : bitmap_clear)(slide->offering, watch->node);
    watch->tasks = tasks;
    watch->changes_at = tasks ? MIN(peak.eases_at, peak.grows_at) : peak.eases_at;
    if (watch->changes_at != INT64_MAX)
        heap_add(&slide->changes, watch);
}

static void slide_move(struct slide *slide, int64_t start)
{
    struct interval *period = &slide->view.period;
    *period = (struct interval){ start, start + (period->until - period->from) };
    for (struct watch *watch;
         (watch = heap_first(&slide->changes)) && watch->changes_at <= start;) {
        heap_remove(&slide->changes, watch);
        watch_renew(slide, watch);
        slide->effort += 2;
    }
}

static bool offers_suffice(const struct slide *slide)
{
    const struct demand *demand = slide->view.demand;
    return slide->nodes >= demand->least_nodes && slide->tasks >= demand->tasks &&
           slide->gpus >= demand->gres.spread_gpus &&
           (!demand->required || bitmap_contains(slide->offering, demand->required));
}

/* Takes as few of the nodes that are vacant now as it can, since others could be using those. */
static struct placement *slide_place(struct slide *slide)
{
    const struct demand *demand = slide->view.demand;
    g_autoptr(Bitmap) sparing = bitmap_copy(slide->offering);
    size_t nodes = slide->nodes;
    uint64_t tasks = slide->tasks;
    BITMAP_FOREACH(node, slide->view.inventory->vacant) {
        uint32_t offered = slide->watches[node].tasks;
        if (offered && nodes > demand->wanted_nodes && tasks - offered >= demand->tasks) {
            bitmap_clear(sparing, node);
            nodes--;
            tasks -= offered;
        }
    }
    slide->effort += 2 * slide->nodes;
    struct placement *placement =
        nodes < slide->nodes ? placement_choose(&slide->view, sparing) : NULL;
    return placement ?: placement_choose(&slide->view, slide->offering);
}

struct opening opening_find(const struct inventory *inventory, const struct demand *demand,
                            const struct bitmap *pool, const struct plan *plan,
                            struct interval wanted)
{
    g_autofree struct watch *watches = g_new0(struct watch, inventory->count);
    g_autoptr(Bitmap) offering = bitmap_new(inventory->count);
    struct slide slide = {
        .view = { inventory, demand, .as_if_empty = true, .plans = { plan }, .period = wanted },
        .plan = plan,
        .watches = watches,
        .changes = { watch_precedes, offsetof(struct watch, slot) },
        .offering = offering,
    };
    BITMAP_FOREACH(node, pool) {
        plan_prefetch(plan, node + PREFETCHED_NODES);
        watches[node].node = node;
        if (bitmap_test(inventory->open, node))
            watch_renew(&slide, &watches[node]);
    }

    /* Offers may add up and not suit, as with --contiguous. Growing strides bound those tries. */
    struct placement *placement = NULL;
    for (int64_t stride = 1;;) {
        bool suffices = offers_suffice(&slide);
        const struct watch *next = heap_first(&slide.changes);
        if ((suffices && (placement = slide_place(&slide))) || !next)
            break;
        if (suffices)
            stride = MIN(4 * stride, PLAN_HORIZON);
        slide_move(&slide, MAX(next->changes_at, slide.view.period.from + (suffices ? stride : 0)));
    }
    heap_clear(&slide.changes);
    return (struct opening){ slide.view.period.from, placement, slide.effort };
}
