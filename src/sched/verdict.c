/* Decides whether a demand can ever be met, and words the reason if not. */
#include "sched/verdict.h"

#include "base/fault.h"
#include "base/units.h"
#include "proto/message.h"
#include "sched/gres_pool.h"
#include "sched/node_resources.h"
#include "sched/switches.h"

/* The part of a cause that lists nodes is cut after this many bytes. */
#define MAX_LISTED_BYTES 200

struct check {
    struct demand *demand;
    const Shape *shape;
    const struct inventory *inventory;
    const struct partition_config *partition;
    const char *name; /* The partition's. */
    const struct bitmap *eligible;
    struct view view;
};

/* The largest figures among some nodes whose size is known, and the sum of their CPUs. */
struct extent {
    size_t nodes;
    size_t unknown_nodes;
    uint64_t total_cpus; /* With those that no job can have, as sinfo counts them. */
    uint32_t cpus;
    uint32_t sockets;
    uint32_t cores_per_socket;
    uint32_t threads_per_core;
    uint64_t memory_mib;
    uint64_t tmp_disk_mib;
};

static struct extent extent_measure(const struct inventory *inventory, const struct bitmap *nodes)
{
    struct extent extent = { 0 };
    BITMAP_FOREACH(node, nodes) {
        const struct node_resources *resources = &inventory->resources[node];
        extent.nodes++;
        extent.unknown_nodes += !resources->is_known;
        if (!resources->is_known)
            continue;
        extent.total_cpus += resources->cpus;
        extent.cpus = MAX(extent.cpus, resources->usable_cpus);
        extent.sockets = MAX(extent.sockets, resources->sockets);
        extent.cores_per_socket =
            MAX(extent.cores_per_socket, node_resources_socket_cores(resources));
        extent.threads_per_core = MAX(extent.threads_per_core, resources->threads_per_core);
        extent.memory_mib = MAX(extent.memory_mib, resources->memory_mib);
        extent.tmp_disk_mib = MAX(extent.tmp_disk_mib, resources->tmp_disk_mib);
    }
    return extent;
}

static char *nodes_text(const struct inventory *inventory, const struct bitmap *nodes)
{
    /* A verdict is shared by all who ask for the same, whatever their rights. */
    if (inventory->config->private_data & (PRIVATE_NODES | PRIVATE_PARTITIONS))
        return g_strdup("hidden by PrivateData");
    GString *text = g_string_new(NULL);
    config_nodes_format(text, inventory->config, nodes);
    if (text->len > MAX_LISTED_BYTES)
        g_string_append(g_string_truncate(text, MAX_LISTED_BYTES), "...");
    return g_string_free(text, false);
}

static char *memory_text(uint64_t mib)
{
    GString *text = g_string_new(NULL);
    memory_format(text, mib);
    return g_string_free(text, false);
}

/* Returns false, so that a check can end with it. */
G_GNUC_PRINTF(5, 6)
static bool verdict_set(struct demand *demand, enum verdict verdict, Job__Reason reason,
                        Fault__Code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    demand->fault = g_error_new_valist(FAULT_DOMAIN, (int)code, format, arguments);
    va_end(arguments);
    demand->verdict = verdict;
    demand->reason = reason;
    return false;
}

#define NEVER(check, ...)                                                                          \
    verdict_set((check)->demand, VERDICT_NEVER, JOB__REASON__BadConstraints,                       \
                FAULT__CODE__NODE_CONFIG, __VA_ARGS__)
#define OVER_LIMIT(check, reason, code, ...)                                                       \
    verdict_set((check)->demand, VERDICT_OVER_LIMIT, JOB__REASON__##reason, FAULT__CODE__##code,   \
                __VA_ARGS__)

/* The least memory that the job takes on a node, or 0 if the node decides. */
static uint64_t least_node_memory(const struct demand *demand)
{
    if (demand->gres.memory_per_gpu_mib)
        return multiply_capped(demand->gres.memory_per_gpu_mib,
                               gres_gpus(&demand->gres, demand_least_node_counts(demand)));
    bool per_cpu = demand->shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_CPU;
    return multiply_capped(demand->shape->memory_mib, per_cpu ? demand->least_node_cpus : 1);
}

/* Says what there is, if none of these nodes has the generic resources that the job needs. */
static bool gres_check(const struct check *check, const struct bitmap *nodes, const char *where)
{
    const struct gres_demand *gres = &check->demand->gres;
    struct node_counts least = demand_least_node_counts(check->demand), most;
    g_autoptr(GString) kinds = g_string_new(NULL);
    BITMAP_FOREACH(node, nodes) {
        struct gres_view gres_view = { check->inventory->gres_pools->pdata[node],
                                       .as_if_empty = true };
        if (gres_offer(gres, &gres_view, least, UINT64_MAX, &most))
            return true;
        AUTO_MESSAGE NodeAlloc *all = message_new(&node_alloc__descriptor);
        g_autoptr(GString) kind = g_string_new(NULL);
        gres_pool_list(gres_view.gres_pool, false, all);
        grants_format(kind, all->gres, all->n_gres, false);
        if (kinds->len < MAX_LISTED_BYTES && !strstr(kinds->str, kind->str))
            g_string_append_printf(kinds, "%s%s", kinds->len ? " or " : "", kind->str);
    }
    g_autoptr(GString) asked = g_string_new(NULL);
    gres_node_counts_format(asked, gres, least);
    return NEVER(check, "asks for %s on a node; what there is %s is %s", asked->str, where,
                 kinds->len ? kinds->str : "no generic resource");
}

/* Explains why none of these nodes can take the least that the job needs on each. */
static bool size_refuse(const struct check *check, const struct bitmap *nodes, const char *where)
{
    const struct demand *demand = check->demand;
    const Shape *shape = check->shape;
    struct extent most = extent_measure(check->inventory, nodes);
    uint64_t memory = least_node_memory(demand);
    g_autofree char *asked_memory = memory_text(memory);
    g_autofree char *most_memory = memory_text(most.memory_mib);
    g_autofree char *asked_disk = memory_text(shape->tmp_disk_mib);
    g_autofree char *most_disk = memory_text(most.tmp_disk_mib);
    bool whole = shape->sharing == SHAPE__SHARING__EXCLUSIVE;

    if (!gres_check(check, nodes, where))
        return false;
    if (demand->least_node_cpus > most.cpus)
        return NEVER(check, "asks for %u CPUs on a node; the most %s is %u",
                     demand->least_node_cpus, where, most.cpus);
    if (memory > most.memory_mib)
        return NEVER(check, "asks for %s of memory on a node; the most %s is %s", asked_memory,
                     where, most_memory);
    if (shape->tmp_disk_mib > most.tmp_disk_mib)
        return NEVER(check, "asks for %s of temporary disk; the most %s is %s", asked_disk, where,
                     most_disk);
    if (shape->sockets_per_node > most.sockets || shape->cores_per_socket > most.cores_per_socket ||
        shape->threads_per_core > most.threads_per_core)
        return NEVER(check, "asks for sockets:cores:threads of %u:%u:%u; the most %s is %u:%u:%u",
                     shape->sockets_per_node ?: 1, shape->cores_per_socket ?: 1,
                     shape->threads_per_core ?: 1, where, most.sockets, most.cores_per_socket,
                     most.threads_per_core);
    uint32_t cpus = whole ? most.cpus : demand->least_node_cpus;
    if (demand->most_node_cpus && cpus > demand->most_node_cpus)
        return NEVER(check, "asks for %u CPUs on a node; MaxCPUsPerNode of partition %s is %u",
                     cpus, check->name, demand->most_node_cpus);
    if (memory == 0 && demand->most_cpu_memory_mib)
        return NEVER(
            check,
            "asks for all of a node's memory, but MaxMemPerCPU of partition %s allows %" PRIu64
            "M for each CPU that it can have",
            check->name, demand->most_cpu_memory_mib);
    if (whole && shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_CPU &&
        multiply_capped(shape->memory_mib, most.cpus) > most.memory_mib)
        return NEVER(check,
                     "asks for %" PRIu64 "M for each CPU of a whole node; the most %s is %" PRIu64
                     "M for %u CPUs",
                     shape->memory_mib, where, most.memory_mib, most.cpus);
    if (shape->gres_binding == SHAPE__GRES_BINDING__ONLY_NEAR && demand->gres.asks)
        return NEVER(check,
                     "asks for %u CPUs near its devices, which no node %s has: try without "
                     "--gres-flags=enforce-binding",
                     demand->least_node_cpus, where);
    return NEVER(check,
                 "asks for %u CPUs and %s of memory on a node, which do not fit with its limits "
                 "on threads and tasks; the most %s is %u CPUs, %u to a core, and %s",
                 demand->least_node_cpus, asked_memory, where, most.cpus, most.threads_per_core,
                 most_memory);
}

static bool required_check(const struct check *check)
{
    const struct demand *demand = check->demand;
    if (!demand->required)
        return true;
    BITMAP_FOREACH(node, demand->required) {
        const char *name = config_node(check->inventory->config, node)->name;
        if (!bitmap_test(check->partition->nodes, node))
            return NEVER(check, "asks for node %s, which is not in partition %s", name,
                         check->name);
        if (!bitmap_test(check->eligible, node))
            return NEVER(check, "asks for node %s, which does not meet the constraint '%.100s'",
                         name, check->shape->constraint);
        if (bitmap_test(demand->candidates, node))
            continue;
        g_autoptr(Bitmap) alone = bitmap_new(demand->required->size);
        g_autofree char *where = g_strconcat("on ", name, NULL);
        bitmap_set(alone, node);
        return size_refuse(check, alone, where);
    }
    return true;
}

static bool candidates_check(const struct check *check)
{
    const Shape *shape = check->shape;
    if (bitmap_intersects(check->demand->candidates, check->eligible))
        return true;
    size_t eligible = bitmap_count(check->eligible);
    size_t total = bitmap_count(check->partition->nodes);
    if (total == 0)
        return OVER_LIMIT(check, PartitionConfig, PARTITION_CONFIG, "partition %s has no nodes",
                          check->name);
    if (eligible == 0 && *shape->constraint)
        return NEVER(check, "no node that it may use in partition %s meets the constraint '%.100s'",
                     check->name, shape->constraint);
    if (eligible == 0)
        return NEVER(check, "its node lists leave no node of partition %s", check->name);
    g_autofree char *where =
        g_strconcat(eligible < total ? "that it may use " : "", "in partition ", check->name, NULL);
    return size_refuse(check, check->eligible, where);
}

static bool node_limits_check(const struct check *check, const struct extent *whole)
{
    const PartitionInfo *info = check->partition->info;
    const Shape *shape = check->shape;
    if (shape->min_nodes > whole->nodes)
        return OVER_LIMIT(check, PartitionNodeLimit, INVALID_NODE_COUNT,
                          "asks for %u nodes; partition %s has %zu", shape->min_nodes, info->name,
                          whole->nodes);
    if (shape->max_nodes && shape->max_nodes < info->min_nodes)
        return OVER_LIMIT(check, PartitionNodeLimit, INVALID_NODE_COUNT,
                          "asks for at most %u nodes; MinNodes of partition %s is %u",
                          shape->max_nodes, info->name, info->min_nodes);
    if (whole->unknown_nodes == 0 && check->demand->least_cpus > whole->total_cpus)
        return OVER_LIMIT(check, PartitionConfig, TOO_MANY_CPUS,
                          "asks for %u CPUs; partition %s has %" PRIu64, check->demand->least_cpus,
                          info->name, whole->total_cpus);
    if (info->max_nodes && check->demand->least_nodes > info->max_nodes)
        return OVER_LIMIT(check, PartitionNodeLimit, INVALID_NODE_COUNT,
                          "needs %u nodes; MaxNodes of partition %s is %u",
                          check->demand->least_nodes, info->name, info->max_nodes);
    return true;
}

static bool limits_check(const struct check *check)
{
    struct extent whole = extent_measure(check->inventory, check->partition->nodes);
    if (!node_limits_check(check, &whole))
        return false;
    uint64_t limit = check->partition->info->max_memory_per_node;
    if (!limit)
        return true;
    uint64_t memory = least_node_memory(check->demand)
                          ?: extent_measure(check->inventory, check->eligible).memory_mib;
    if (memory <= limit)
        return true;
    g_autofree char *asked = memory_text(memory);
    g_autofree char *allowed = memory_text(limit);
    return OVER_LIMIT(check, MaxMemPerLimit, INVALID_MEMORY,
                      "asks for %s of memory on a node; MaxMemPerNode of partition %s is %s", asked,
                      check->name, allowed);
}

static bool fits_in(const struct view *view, const struct bitmap *pool)
{
    g_autoptr(GArray) chosen = selection_find_close(view, pool, view->demand->constraint);
    return chosen != NULL;
}

bool verdict_fits_open_nodes(const struct demand *demand, const struct inventory *inventory)
{
    struct view view = { .inventory = inventory, .demand = demand, .as_if_empty = true };
    return fits_in(&view, inventory->open);
}

/* Explains why nodes that each would do cannot hold the job together. */
static bool count_refuse(const struct check *check, const struct bitmap *suitable)
{
    const struct demand *demand = check->demand;
    size_t count = bitmap_count(suitable);
    uint64_t tasks = 0, gpus = 0;
    uint32_t node_tasks = 0, node_gpus = 0;
    BITMAP_FOREACH(node, suitable) {
        struct offer offer;
        if (offer_make(&check->view, node, &offer)) {
            tasks += offer.tasks;
            node_tasks = MAX(node_tasks, offer.tasks);
            gpus += offer.gpus;
            node_gpus = MAX(node_gpus, offer.gpus);
        }
    }
    g_autofree char *names = nodes_text(check->inventory, suitable);
    if (demand->gres.spread_gpus > MIN(gpus, (uint64_t)demand->most_nodes * node_gpus))
        return NEVER(check,
                     "asks for %u GPUs on at most %u node(s); the nodes that suit it in partition "
                     "%s (%s) can give it %" PRIu64 ", at most %u on a node",
                     demand->gres.spread_gpus, demand->most_nodes, check->name, names, gpus,
                     node_gpus);
    if (demand->tasks > (uint64_t)demand->most_nodes * node_tasks)
        return NEVER(check,
                     "asks for %u tasks on at most %u node(s); a node of partition %s holds at "
                     "most %u of them",
                     demand->tasks, demand->most_nodes, check->name, node_tasks);
    if (demand->tasks > tasks)
        return NEVER(check,
                     "asks for %u tasks; the nodes that suit it in partition %s (%s) hold %" PRIu64,
                     demand->tasks, check->name, names, tasks);
    if (demand->least_nodes > count)
        return NEVER(check, "needs %u nodes; only %zu in partition %s would suit it (%s)",
                     demand->least_nodes, count, check->name, names);
    return NEVER(check,
                 "no choice among the nodes that suit it in partition %s (%s) meets its node "
                 "count%s%s%s",
                 check->name, names, check->shape->contiguous ? " and --contiguous" : "",
                 demand->constraint ? " and --constraint" : "",
                 check->inventory->config->switches ? " under one switch" : "");
}

/* Some tools cancel a job that shows ReqNodeNotAvail, so it is given only where Slurm gives it. */
static Job__Reason absence_reason(const struct check *check)
{
    g_autoptr(Bitmap) up = bitmap_copy(check->partition->nodes);
    bitmap_and(up, check->inventory->open);
    return !check->demand->required && bitmap_count(up) < MAX(check->shape->min_nodes, 1)
               ? JOB__REASON__TooFewNodesUp
               : JOB__REASON__ReqNodeNotAvail;
}

static bool fit_check(const struct check *check)
{
    struct demand *demand = check->demand;
    const struct inventory *inventory = check->inventory;
    if (verdict_fits_open_nodes(demand, inventory))
        return true;
    g_autoptr(Bitmap) suitable = bitmap_copy(demand->candidates);
    bitmap_and(suitable, check->eligible);
    struct extent extent = extent_measure(inventory, suitable);
    bool may_fit = extent.unknown_nodes > 0 && extent.nodes >= demand->least_nodes;
    if (!may_fit && !fits_in(&check->view, suitable))
        return count_refuse(check, suitable);

    BITMAP_FOREACH(node, inventory->open)
        if (inventory->resources[node].is_known)
            bitmap_clear(suitable, node);
    if (demand->required && bitmap_intersects(suitable, demand->required))
        bitmap_and(suitable, demand->required);
    demand->unavailable = nodes_text(inventory, suitable);
    return verdict_set(
        demand, VERDICT_UNAVAILABLE, absence_reason(check), FAULT__CODE__NODES_UNAVAILABLE,
        "needs nodes that are down, drained or not responding: %s", demand->unavailable);
}

void verdict_decide(struct demand *demand, const struct inventory *inventory,
                    const struct partition_config *partition, const struct bitmap *eligible)
{
    struct check check = {
        .demand = demand,
        .shape = demand->shape,
        .inventory = inventory,
        .partition = partition,
        .name = partition->info->name,
        .eligible = eligible,
        .view = { .inventory = inventory, .demand = demand, .as_if_empty = true },
    };
    if (required_check(&check) && candidates_check(&check) && limits_check(&check) &&
        fit_check(&check))
        demand->verdict = VERDICT_FITS;
}
