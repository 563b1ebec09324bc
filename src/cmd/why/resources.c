/* What a job asks for and holds, and which of those its nodes are short of. */
#include "base/order.h"
#include "cli/tool.h"
#include "client/cluster_info.h"
#include "cmd/why/why.h"
#include "model/gres.h"
#include "model/job.h"

static const char *memory_text(uint64_t mib)
{
    g_autoptr(GString) text = g_string_new(NULL);
    memory_format(text, mib);
    return g_intern_string(text->str);
}

static const char *grants_text(const NodeAlloc *sum)
{
    g_autoptr(GString) text = g_string_new(NULL);
    grants_format(text, sum->gres, sum->n_gres, false);
    return g_intern_string(text->str);
}

static const char *amounts_text(const NodeAlloc *sum)
{
    return why_text("%s%s%s%s%s", why_count(sum->cpus, "CPU"), sum->memory_mib ? ", " : "",
                    sum->memory_mib ? memory_text(sum->memory_mib) : "", sum->n_gres ? ", " : "",
                    grants_text(sum));
}

static uint64_t ask_total(const struct gres_request *ask, const Job *job, const Shape *shape)
{
    uint64_t tasks = MAX(shape->tasks, MAX(shape->tasks_per_node, 1) * (uint64_t)job->node_count);
    if (ask->tasks_per_unit)
        return MAX(tasks / ask->tasks_per_unit, 1);
    return MAX(ask->per_job, MAX(ask->per_node * job->node_count, ask->per_task * tasks));
}

/* Over all of its nodes. Caller frees. */
static NodeAlloc *needs_sum(const Job *job, const Shape *shape)
{
    NodeAlloc *sum = message_new(&node_alloc__descriptor);
    sum->cpus = job->cpu_count;
    sum->memory_mib = job->requested_memory_mib;
    Shape implied = *shape;
    g_autoptr(GArray) asks = gres_requests_read(&implied, NULL);
    for (guint i = 0; asks && i < asks->len; i++) {
        const struct gres_request *ask = &g_array_index(asks, struct gres_request, i);
        alloc_grant_add(sum, ask->what.name, ask->what.type, ask_total(ask, job, &implied));
    }
    return sum;
}

const char *why_needs_text(const Job *job, const Shape *shape)
{
    AUTO_MESSAGE NodeAlloc *sum = needs_sum(job, shape);
    return why_text("%s%s%s", amounts_text(sum), *shape->licenses ? ", licences " : "",
                    shape->licenses);
}

const char *why_allocation_text(const Job *job)
{
    AUTO_MESSAGE NodeAlloc *sum = message_new(&node_alloc__descriptor);
    sum->cpus = job->cpu_count;
    sum->memory_mib = job->run->memory_mib;
    for (size_t i = 0; i < job->run->n_allocs; i++)
        for (size_t g = 0; g < job->run->allocs[i]->n_gres; g++) {
            const Grant *grant = job->run->allocs[i]->gres[g];
            alloc_grant_add(sum, grant->name, grant->type, grant->count);
        }
    return amounts_text(sum);
}

bool why_job_holds(const Job *job, const char *gres)
{
    for (size_t i = 0; i < job->run->n_allocs; i++)
        for (size_t g = 0; g < job->run->allocs[i]->n_gres; g++) {
            const char *name = job->run->allocs[i]->gres[g]->name;
            /* A GPU and its shards exclude each other. */
            if (g_str_equal(name, gres) || (gres_is_shard(name) && g_str_equal(gres, GRES_GPU)) ||
                (gres_is_shard(gres) && g_str_equal(name, GRES_GPU)))
                return true;
        }
    return false;
}

/* Reads a node's list, such as "gpu:a100:2(IDX:0,1),fpga:1". Caller frees. */
static GArray *node_gres_parse(const char *list)
{
    g_autoptr(GString) bare = g_string_new(NULL);
    for (bool is_remark = false; *list; list++) {
        is_remark |= *list == '(';
        if (!is_remark)
            g_string_append_c(bare, *list);
        is_remark &= *list != ')';
    }
    return bare->len ? gres_list_parse(bare->str, NULL, NULL) : NULL;
}

static uint64_t node_gres_count(const char *list, const Grant *kind)
{
    g_autoptr(GArray) items = node_gres_parse(list);
    uint64_t count = 0;
    for (guint i = 0; items && i < items->len; i++) {
        const struct gres_item *item = &g_array_index(items, struct gres_item, i);
        if (g_str_equal(item->name, kind->name) &&
            (!*kind->type || g_str_equal(item->type, kind->type)))
            count += item->count;
    }
    return count;
}

/* What a node has free of a resource. Only a generic one has a `kind`. */
typedef uint64_t free_counter(const NodeInfo *node, const Grant *kind);

static uint64_t difference(uint64_t total, uint64_t used)
{
    return total - MIN(used, total);
}

static uint64_t cpus_free(const NodeInfo *node, const Grant *unused)
{
    return difference(node->usable_cpus, node->allocated_cpus);
}

static uint64_t memory_free(const NodeInfo *node, const Grant *unused)
{
    return difference(node->size->memory_mib,
                      node->reserved_memory_mib + node->allocated_memory_mib);
}

static uint64_t gres_free(const NodeInfo *node, const Grant *kind)
{
    return difference(node_gres_count(node->gres, kind), node_gres_count(node->gres_used, kind));
}

static int counts_descend(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return ORDER_OF(b, a);
}

/* The most that is free on so many of the nodes. */
static uint64_t free_sum(const ClusterInfo *info, size_t most_nodes, free_counter *count,
                         const Grant *kind)
{
    g_autofree uint64_t *counts = g_new(uint64_t, info->n_nodes);
    for (size_t i = 0; i < info->n_nodes; i++)
        counts[i] = why_node_return(info->nodes[i]) ? 0 : count(info->nodes[i], kind);
    qsort(counts, info->n_nodes, sizeof(*counts), counts_descend);
    uint64_t sum = 0;
    for (size_t i = 0; i < MIN(most_nodes, info->n_nodes); i++)
        sum += counts[i];
    return sum;
}

static size_t most_nodes_of(const Job *job, const Shape *shape)
{
    if (shape->max_nodes)
        return shape->max_nodes;
    return *shape->gres_per_job ? SIZE_MAX : MAX(shape->tasks, job->node_count);
}

static void shortage_print(unsigned *shortages, const char *what, const char *needed,
                           const char *found)
{
    why_line((*shortages)++ ? "" : "Lacks", "%s: it needs %s, and can have %s now", what, needed,
             found);
}

static const char *number_text(uint64_t number)
{
    return why_text("%" PRIu64, number);
}

const char *why_shortages_print(const Job *job, const Shape *shape, const char *nodes)
{
    g_autoptr(Arena) arena = arena_new();
    const Reply *reply = cluster_info_fetch_nodes(tool_client(), nodes, true, arena, NULL);
    if (!reply || !reply->cluster_info->n_nodes) /* PrivateData may hide them. */
        return NULL;
    const ClusterInfo *info = reply->cluster_info;
    AUTO_MESSAGE NodeAlloc *needs = needs_sum(job, shape);
    size_t most = most_nodes_of(job, shape);
    unsigned shortages = 0;
    const char *gres = NULL;
    for (size_t i = 0; i < needs->n_gres; i++) {
        const Grant *kind = needs->gres[i];
        uint64_t found = free_sum(info, most, gres_free, kind);
        if (found >= kind->count)
            continue;
        gres = g_intern_string(kind->name);
        shortage_print(&shortages,
                       why_text("%s%s%s", g_str_equal(gres, GRES_GPU) ? "GPUs" : gres,
                                *kind->type ? " of type " : "", kind->type),
                       number_text(kind->count), number_text(found));
    }
    uint64_t cpus = free_sum(info, most, cpus_free, NULL);
    if (cpus < needs->cpus)
        shortage_print(&shortages, "CPUs", number_text(needs->cpus), number_text(cpus));
    uint64_t mib = free_sum(info, most, memory_free, NULL);
    if (mib < needs->memory_mib)
        shortage_print(&shortages, "memory", memory_text(needs->memory_mib),
                       mib ? memory_text(mib) : "0");
    return shortages == 1 ? gres : NULL;
}

void why_node_gres_print(const NodeInfo *node)
{
    g_autoptr(GArray) items = node_gres_parse(node->gres);
    for (guint i = 0; items && i < items->len; i++) {
        struct gres_item *item = &g_array_index(items, struct gres_item, i);
        Grant kind = { .name = item->name, .type = item->type };
        why_line("", "%" PRIu64 " of %" PRIu64 " %s%s%s", node_gres_count(node->gres_used, &kind),
                 node_gres_count(node->gres, &kind), item->name, *item->type ? ":" : "",
                 item->type);
    }
}
