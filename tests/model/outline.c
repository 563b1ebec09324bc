#include "model/outline.h"

#include "base/input_limits.h"

enum { NODES = 1000 };

static void test_counts_survive(void)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    NodeAlloc *allocs[NODES];
    size_t changes = 0;
    for (size_t i = 0; i < NODES; i++) {
        node_alloc__init(allocs[i] = arena_alloc(arena, sizeof(NodeAlloc)));
        allocs[i]->cpus = g_rand_int_range(random, 4, 6);
        allocs[i]->tasks = g_rand_int_range(random, 0, 2);
        changes += i && (allocs[i]->cpus != allocs[i - 1]->cpus ||
                         allocs[i]->tasks != allocs[i - 1]->tasks);
    }
    const Outline *outline = outline_of(allocs, NODES, arena);
    g_assert_cmpuint(outline->n_stretches, ==, changes + 1);

    NodeAlloc **expanded = NULL;
    size_t count = 0;
    g_assert_true(outline_expand(outline, &expanded, &count, arena));
    g_assert_cmpuint(count, ==, NODES);
    for (size_t i = 0; i < NODES; i++)
        g_assert_true(expanded[i]->cpus == allocs[i]->cpus &&
                      expanded[i]->tasks == allocs[i]->tasks);

    outline->stretches[0]->nodes = MAX_HOSTS;
    g_assert_false(outline_expand(outline, &expanded, &count, arena));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/outline/counts-survive", test_counts_survive);
    return g_test_run();
}
