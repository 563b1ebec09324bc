#include "model/outline.h"

#include "base/input_limits.h"

Outline *outline_of(NodeAlloc *const *allocs, size_t count, struct arena *arena)
{
    Outline *outline = arena_alloc(arena, sizeof(*outline));
    outline__init(outline);
    outline->stretches = arena_alloc(arena, count * sizeof(Outline__Stretch *));
    Outline__Stretch *last = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!last || last->cpus != allocs[i]->cpus || last->tasks != allocs[i]->tasks) {
            last = outline->stretches[outline->n_stretches++] = arena_alloc(arena, sizeof(*last));
            outline__stretch__init(last);
            last->cpus = allocs[i]->cpus;
            last->tasks = allocs[i]->tasks;
        }
        last->nodes++;
    }
    return outline;
}

bool outline_expand(const Outline *outline, NodeAlloc ***allocs, size_t *count, struct arena *arena)
{
    if (!outline)
        return true;
    uint64_t nodes = 0;
    for (size_t i = 0; i < outline->n_stretches; i++)
        nodes += outline->stretches[i]->nodes;
    if (nodes > MAX_HOSTS)
        return false;

    *allocs = arena_alloc(arena, nodes * sizeof(NodeAlloc *));
    *count = 0;
    for (size_t i = 0; i < outline->n_stretches; i++) {
        const Outline__Stretch *stretch = outline->stretches[i];
        NodeAlloc *alloc = arena_alloc(arena, sizeof(*alloc));
        node_alloc__init(alloc);
        alloc->cpus = stretch->cpus;
        alloc->tasks = stretch->tasks;
        for (uint32_t node = 0; node < stretch->nodes; node++)
            (*allocs)[(*count)++] = alloc;
    }
    return true;
}
