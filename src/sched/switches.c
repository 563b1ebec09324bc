/*
 * A job goes under the lowest switch that can hold it, and of those the one with least to spare.
 * There it takes as few leaves as it can: the largest first, and last the smallest that will do.
 */
#include "sched/switches.h"

#include "base/order.h"
#include "sched/node_resources.h"
#include "sched/selection.h"

struct room {
    uint64_t nodes;
    uint64_t tasks;
    uint64_t gpus;
};

struct branch {
    const struct switch_config *config;
    struct room room;
};

struct search {
    const struct view *view;
    const struct constraint *constraint;
    const struct bitmap *pool;
    const struct branch *branches; /* As config->switches. */
    struct room need;
};

static struct room room_sum(struct room first, struct room second)
{
    return (struct room){ first.nodes + second.nodes, first.tasks + second.tasks,
                          first.gpus + second.gpus };
}

static bool room_holds(struct room room, struct room need)
{
    return room.nodes >= need.nodes && room.tasks >= need.tasks && room.gpus >= need.gpus;
}

/* By whatever the job is shortest of. */
static double room_fraction(struct room room, struct room need)
{
    double fraction = (double)room.nodes / (double)need.nodes;
    if (need.tasks)
        fraction = MIN(fraction, (double)room.tasks / (double)need.tasks);
    return need.gpus ? MIN(fraction, (double)room.gpus / (double)need.gpus) : fraction;
}

static struct branch *branches_measure(const struct view *view, const struct bitmap *pool)
{
    const struct config *config = view->inventory->config;
    struct branch *branches = g_new0(struct branch, config->switches->len);
    for (guint i = 0; i < config->switches->len; i++) {
        branches[i].config = config_switch(config, i);
        if (branches[i].config->level > 0)
            continue;
        struct offer offer;
        BITMAP_FOREACH(node, branches[i].config->nodes)
            if (bitmap_test(pool, node) && offer_make(view, node, &offer))
                branches[i].room =
                    room_sum(branches[i].room, (struct room){ 1, offer.tasks, offer.gpus });
    }
    for (guint i = 0; i < config->switches->len; i++)
        if (branches[i].config->level > 0)
            BITMAP_FOREACH(leaf, branches[i].config->leaves)
                branches[i].room = room_sum(branches[i].room, branches[leaf].room);
    return branches;
}

static size_t leaf_choose(const struct search *search, const struct bitmap *leaves,
                          struct room taken)
{
    const struct bitmap *required = search->view->demand->required;
    const struct config *config = search->view->inventory->config;
    size_t best = leaves->size;
    double best_fraction = 0;
    BITMAP_FOREACH(leaf, leaves) {
        const struct branch *branch = &search->branches[leaf];
        if (required && bitmap_intersects(required, config_switch(config, leaf)->nodes))
            return leaf;
        double fraction = room_fraction(room_sum(taken, branch->room), search->need);
        bool is_better = best_fraction < 1 ? fraction > best_fraction
                                           : fraction >= 1 && fraction < best_fraction;
        if (branch->room.nodes && is_better) {
            best = leaf;
            best_fraction = fraction;
        }
    }
    return best;
}

static GArray *branch_search(const struct search *search, const struct branch *branch)
{
    enum { MAX_TRIES = 3 }; /* Leaves may add up and not suit, as with counted features. */
    const struct bitmap *required = search->view->demand->required;
    g_autoptr(Bitmap) leaves = bitmap_copy(branch->config->leaves);
    g_autoptr(Bitmap) nodes = bitmap_new(search->pool->size);
    struct room taken = { 0 };
    size_t tries = 0;
    for (size_t leaf;
         tries < MAX_TRIES && (leaf = leaf_choose(search, leaves, taken)) < leaves->size;) {
        bitmap_clear(leaves, leaf);
        taken = room_sum(taken, search->branches[leaf].room);
        bitmap_or(nodes, config_switch(search->view->inventory->config, leaf)->nodes);
        if (!room_holds(taken, search->need) || (required && !bitmap_contains(nodes, required)))
            continue;
        bitmap_and(nodes, search->pool);
        GArray *chosen = selection_find(search->view, nodes, search->constraint);
        if (chosen)
            return chosen;
        tries++;
    }
    if (tries < MAX_TRIES)
        return NULL;
    bitmap_or(nodes, branch->config->nodes);
    bitmap_and(nodes, search->pool);
    return selection_find(search->view, nodes, search->constraint);
}

static int by_level_then_room(const void *first, const void *second)
{
    const struct branch *a = *(struct branch *const *)first, *b = *(struct branch *const *)second;
    return ORDER_OF(a->config->level, b->config->level) ?: ORDER_OF(a->room.tasks, b->room.tasks);
}

static GArray *tree_search(const struct search *search)
{
    const struct bitmap *required = search->view->demand->required;
    g_autoptr(GPtrArray) roomy = g_ptr_array_new();
    for (guint i = 0; i < search->view->inventory->config->switches->len; i++) {
        const struct branch *branch = &search->branches[i];
        if (room_holds(branch->room, search->need) &&
            (!required || bitmap_contains(branch->config->nodes, required)))
            g_ptr_array_add(roomy, (void *)branch);
    }
    g_ptr_array_sort(roomy, by_level_then_room);
    GArray *chosen = NULL;
    for (guint i = 0; i < roomy->len && !chosen; i++)
        chosen = branch_search(search, roomy->pdata[i]);
    return chosen;
}

GArray *selection_find_close(const struct view *view, const struct bitmap *pool,
                             const struct constraint *constraint)
{
    const struct demand *demand = view->demand;
    g_autoptr(GArray) anywhere = selection_find(view, pool, constraint);
    const struct config *config = view->inventory->config;
    if (!config->switches || !anywhere || anywhere->len == 1 ||
        (config->tree_is_optional && !demand->shape->switches))
        return g_steal_pointer(&anywhere);

    g_autoptr(Bitmap) usable = bitmap_copy(pool);
    bitmap_and(usable, demand->candidates);
    if (constraint)
        bitmap_and(usable, constraint->nodes);
    g_autofree struct branch *branches = branches_measure(view, usable);
    struct room need = { MIN(demand->wanted_nodes, anywhere->len), demand->tasks,
                         demand->gres.spread_gpus };
    struct search search = { view, constraint, usable, branches, need };
    GArray *chosen = tree_search(&search);
    if (chosen || need.nodes == demand->least_nodes)
        return chosen;
    /* The tree is in parts, and none has all that a range of nodes would like. */
    search.need.nodes = demand->least_nodes;
    return tree_search(&search);
}

uint32_t placement_leaves(const struct inventory *inventory, const struct placement *placement)
{
    const struct config *config = inventory->config;
    g_autoptr(Bitmap) nodes = bitmap_new(inventory->count);
    for (size_t i = 0; i < placement->count; i++)
        bitmap_set(nodes, placement->nodes[i]);
    uint32_t count = 0;
    for (guint i = 0; config->switches && i < config->switches->len; i++) {
        const struct switch_config *leaf = config_switch(config, i);
        if (leaf->level == 0 && bitmap_intersects(nodes, leaf->nodes)) {
            bitmap_and_not(nodes, leaf->nodes);
            count++;
        }
    }
    return count;
}
