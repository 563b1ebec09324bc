#include "model/task_layout.h"

#include "base/fault.h"
#include "base/input_limits.h"

struct spread spread_parse(const char *distribution)
{
    if (g_str_has_prefix(distribution, "cyclic"))
        return (struct spread){ SPREAD_CYCLIC, 1 };
    if (g_str_has_prefix(distribution, "arbitrary"))
        return (struct spread){ SPREAD_ARBITRARY, 0 };
    if (g_str_has_prefix(distribution, "plane=")) {
        uint64_t size = g_ascii_strtoull(distribution + strlen("plane="), NULL, 10);
        return (struct spread){ SPREAD_PLANE, (uint32_t)CLAMP(size, 1, MAX_STEP_TASKS) };
    }
    return (struct spread){ SPREAD_BLOCK, 0 };
}

/* One allocation, with `starts` filled in. */
static struct task_layout *layout_allocate(const Step *step, uint32_t tasks)
{
    size_t numbers = (3 * (size_t)tasks) + step->n_allocs + 1;
    struct task_layout *layout = g_malloc(sizeof *layout + (numbers * sizeof(uint32_t)));
    layout->task_count = tasks;
    layout->node_count = (uint32_t)step->n_allocs;
    layout->nodes = (uint32_t *)(layout + 1);
    layout->local_ranks = layout->nodes + tasks;
    layout->ranks = layout->local_ranks + tasks;
    layout->starts = layout->ranks + tasks;
    layout->starts[0] = 0;
    for (size_t node = 0; node < step->n_allocs; node++)
        layout->starts[node + 1] = layout->starts[node] + step->allocs[node]->tasks;
    return layout;
}

static void rank_place(struct task_layout *layout, uint32_t rank, uint32_t node, uint32_t local)
{
    layout->nodes[rank] = node;
    layout->local_ranks[rank] = local;
    layout->ranks[layout->starts[node] + local] = rank;
}

/* Round-robin: each node that still lacks ranks gets up to `per_turn` at a time. */
static void ranks_distribute(struct task_layout *layout, uint32_t per_turn)
{
    g_autofree uint32_t *open = g_new(uint32_t, layout->node_count);
    uint32_t open_count = layout->node_count;
    for (uint32_t node = 0; node < open_count; node++)
        open[node] = node;
    for (uint32_t rank = 0, assigned = 0; open_count; assigned += per_turn) {
        uint32_t kept = 0;
        for (uint32_t i = 0; i < open_count; i++) {
            uint32_t count = task_layout_count(layout, open[i]);
            for (uint32_t local = assigned; local < MIN(count, assigned + per_turn); local++)
                rank_place(layout, rank++, open[i], local);
            if (count > assigned + per_turn)
                open[kept++] = open[i];
        }
        open_count = kept;
    }
}

static bool ranks_place_arbitrary(struct task_layout *layout, const Step *step)
{
    if (step->n_task_nodes != layout->task_count)
        return false;
    g_autofree uint32_t *placed = g_new0(uint32_t, layout->node_count);
    for (uint32_t rank = 0; rank < layout->task_count; rank++) {
        uint32_t node = step->task_nodes[rank];
        if (node >= layout->node_count || placed[node] == task_layout_count(layout, node))
            return false;
        rank_place(layout, rank, node, placed[node]++);
    }
    return true;
}

struct task_layout *task_layout_new(const Step *step, GError **error)
{
    uint64_t tasks = 0;
    for (size_t node = 0; node < step->n_allocs; node++)
        tasks += step->allocs[node]->tasks;
    if (!tasks || tasks > MAX_STEP_TASKS) {
        fault_set(error, FAULT__CODE__BAD_MESSAGE,
                  "the step has %" G_GUINT64_FORMAT " tasks, and must have from 1 to %u", tasks,
                  MAX_STEP_TASKS);
        return NULL;
    }
    g_autoptr(TaskLayout) layout = layout_allocate(step, (uint32_t)tasks);
    struct spread spread = spread_parse(step->distribution);
    if (spread.kind != SPREAD_ARBITRARY) {
        ranks_distribute(layout, spread.plane_size ? spread.plane_size : layout->task_count);
    } else if (!ranks_place_arbitrary(layout, step)) {
        fault_set(error, FAULT__CODE__BAD_MESSAGE,
                  "the step's list of each rank's node does not match its task counts");
        return NULL;
    }
    return g_steal_pointer(&layout);
}
