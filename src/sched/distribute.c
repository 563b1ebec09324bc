/* Distributes tasks over nodes, in blocks or cyclically. */
#include "sched/distribute.h"

#include <glib.h>

/* Raises each node to `level` tasks, in order, for as long as there are tasks left. */
static void node_tasks_raise(struct node_tasks *node_tasks, size_t count, uint32_t total,
                             uint32_t level)
{
    uint64_t dealt = 0;
    for (size_t i = 0; i < count; i++)
        dealt += node_tasks[i].tasks;
    for (size_t i = 0; i < count && dealt < total; i++) {
        uint32_t goal = MIN(level, node_tasks[i].most);
        uint32_t more =
            goal > node_tasks[i].tasks ? MIN(goal - node_tasks[i].tasks, total - dealt) : 0;
        node_tasks[i].tasks += more;
        dealt += more;
    }
}

/* The highest level to which every node can be raised. */
static uint32_t even_level(const struct node_tasks *node_tasks, size_t count, uint32_t total)
{
    uint32_t low = 0;
    for (uint32_t high = total; low < high;) {
        uint32_t level = high - (high - low) / 2;
        uint64_t needed = 0;
        for (size_t i = 0; i < count; i++)
            needed += MAX(node_tasks[i].tasks, MIN(level, node_tasks[i].most));
        if (needed <= total)
            low = level;
        else
            high = level - 1;
    }
    return low;
}

void tasks_distribute(struct node_tasks *node_tasks, size_t count, uint32_t total, uint32_t turn)
{
    uint32_t level = turn ? even_level(node_tasks, count, total) / turn * turn : total;
    node_tasks_raise(node_tasks, count, total, level);
    if (level < total)
        node_tasks_raise(node_tasks, count, total, level + MIN(turn, total - level));
}
