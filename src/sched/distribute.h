/* Distributes tasks over nodes. Private to this directory. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The tasks on one node, and the most that it can take. */
struct node_tasks {
    uint32_t tasks;
    uint32_t most;
};

/*
 * Adds tasks until there are `total`, `turn` to a node at a time. With 0, fills one node after
 * another.
 */
void tasks_distribute(struct node_tasks *node_tasks, size_t count, uint32_t total, uint32_t turn);
