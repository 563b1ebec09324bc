/* Where a step's tasks go within its job, and which CPUs they get. */
#include "base/fault.h"
#include "harness/sim.h"
#include "proto/message.h"
#include "sched/step_demand.h"

enum { NODES = 3, CORE_CPUS = 2, MEMORY_MIB = 800, GPUS = 3, EVENTS = 10000 };

/* A job with 8, 8 and 4 CPUs, in cores of two, and GPUs 0, 2 and 4 on each node. */
struct fixture {
    Run *run;
    struct step_pool *pool;
};

struct placed {
    Step *step;
    GArray *places;
};

static void fixture_set_up(struct fixture *fixture, const void *unused)
{
    static const char *const cpus[NODES] = { "0-7", "0-7", "4-7" };
    Run *run = fixture->run = message_new(&run__descriptor);
    message_text_set(&run->nodes, "n[1-3]");
    run->allocs = g_new(NodeAlloc *, run->n_allocs = NODES);
    for (size_t i = 0; i < NODES; i++) {
        g_autoptr(Bitmap) ids = bitmap_parse(cpus[i], 8, NULL);
        NodeAlloc *alloc = run->allocs[i] = message_new(&node_alloc__descriptor);
        alloc->cpus = (uint32_t)bitmap_count(ids);
        alloc->cpu_ids = bitmap_pack(ids);
        alloc->memory_mib = MEMORY_MIB;
        Grant *gpus = alloc_grant_add(alloc, "gpu", "a100", GPUS);
        gpus->devices = g_new(uint32_t, gpus->n_devices = GPUS);
        for (uint32_t k = 0; k < GPUS; k++)
            gpus->devices[k] = 2 * k;
    }
    fixture->pool = step_pool_new(run);
    for (size_t i = 0; i < NODES; i++)
        fixture->pool->pool_nodes[i].core_cpus = CORE_CPUS;
}

static void fixture_tear_down(struct fixture *fixture, const void *unused)
{
    step_pool_free(fixture->pool);
    message_free(fixture->run);
}

/* Claims what it places. It has no step if it is refused or must wait. */
static struct placed place(struct step_pool *pool, const char *words, GError **error)
{
    AUTO_MESSAGE StepCreate *create = message_new(&step_create__descriptor);
    g_autofree char *all_words = g_strconcat("shape.gres_per_node=none ", words, NULL);
    g_ptr_array_unref(sim_words_read(all_words, create, create));
    g_autoptr(StepDemand) demand = step_demand_new(pool, create, error);
    struct placed placed = { .places = g_array_new(false, false, sizeof(uint32_t)) };
    if (demand && (placed.step = step_demand_place(pool, demand, placed.places))) {
        message_text_set(&placed.step->distribution, create->distribution);
        step_pool_claim(pool, placed.step, placed.places);
    }
    return placed;
}

static void placed_release(struct step_pool *pool, struct placed placed)
{
    if (placed.step)
        step_pool_release(pool, placed.step, placed.places);
    message_free(placed.step);
    g_array_unref(placed.places);
}

/* Each rank's node, then each node's CPUs, as in "112 ff ff". Or the fault's name, or "waits". */
static void assert_layout(struct step_pool *pool, const char *words, const char *expected)
{
    g_autoptr(GError) error = NULL;
    struct placed placed = place(pool, words, &error);
    g_autoptr(GString) text = g_string_new(NULL);
    if (!placed.step)
        g_string_assign(text,
                        error ? message_enum_name(&fault__code__descriptor, error->code) : "waits");
    g_autoptr(TaskLayout) layout = placed.step ? task_layout_new(placed.step, NULL) : NULL;
    for (uint32_t rank = 0; layout && rank < layout->task_count; rank++) {
        uint32_t node = layout->nodes[rank];
        g_assert_cmpuint(task_layout_ranks(layout, node)[layout->local_ranks[rank]], ==, rank);
        g_string_append_printf(text, "%u", g_array_index(placed.places, uint32_t, node) + 1);
    }
    for (uint32_t node = 0; layout && node < layout->node_count; node++)
        g_string_append_printf(text, " %02x", placed.step->allocs[node]->cpu_ids.data[0]);
    g_test_message("%s", words);
    g_assert_cmpstr(text->str, ==, expected);
    placed_release(pool, placed);
}

static void test_idle_job(struct fixture *fixture, const void *unused)
{
    static const char *const cases[][2] = {
        { "", "123 ff ff f0" },
        { "shape.tasks=2", "12 ff ff" },
        { "shape.tasks=7", "1112233 ff ff f0" },
        { "shape.tasks=15", "111111222223333 ff ff f0" },
        { "shape.tasks=7 distribution=cyclic:block", "1231231 ff ff f0" },
        { "shape.tasks=8 distribution=plane=2", "11223311 ff ff f0" },
        { "shape.tasks=9 distribution=block,Pack", "111111112 ff ff" },
        { "distribution=arbitrary shape.required_nodes=n3,n1,n3", "313 ff f0" },
        { "shape.tasks_per_node=2 exact=1", "112233 03 03 30" },
        { "shape.tasks=5 shape.tasks_per_node=3", "11122 ff ff" },
        { "shape.tasks=6 shape.min_nodes=1 shape.max_nodes=2", "111222 ff ff" },
        { "shape.tasks=2 shape.cpus_per_task=3 shape.max_nodes=1 exact=1", "11 3f" },
        { "shape.tasks=2 shape.threads_per_core=1 shape.max_nodes=1 exact=1", "11 0f" },
        { "shape.min_nodes=2 shape.required_nodes=n3", "13 ff f0" },
        { "shape.max_nodes=1 shape.required_nodes=n[2-3]", "2 ff" },
        { "shape.excluded_nodes=n1,elsewhere", "23 ff f0" },
        { "has_relative=1 relative=1 shape.min_nodes=1", "2 ff" },
        { "shape.tasks=6 shape.required_nodes=n3 shape.max_nodes=1 shape.overcommit=1",
          "333333 f0" },
        { "kind=EXTERNAL_LAUNCHER shape.tasks=8 shape.min_nodes=2 shape.max_nodes=2 exact=1",
          "12 ff ff" },
        { "kind=INTERACTIVE", "1 ff" },
        { "shape.tasks=21", "TOO_MANY_CPUS" },
        { "shape.tasks=1 shape.cpus_per_task=9", "TOO_MANY_CPUS" },
        { "shape.tasks=-1 shape.overcommit=1", "TOO_MANY_CPUS" },
        { "shape.min_nodes=4", "INVALID_NODE_COUNT" },
        { "shape.required_nodes=n4", "NODE_CONFIG" },
        { "has_relative=1 relative=2 shape.min_nodes=2", "INVALID_NODE_COUNT" },
        { "shape.memory_scope=PER_NODE shape.memory_mib=801", "INVALID_MEMORY" },
        { "shape.tasks=4 shape.memory_scope=PER_CPU shape.memory_mib=500", "INVALID_MEMORY" },
        { "shape.tasks=3 distribution=arbitrary shape.required_nodes=n1", "BAD_INPUT" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_layout(fixture->pool, cases[i][0], cases[i][1]);
}

static void test_beside_another(struct fixture *fixture, const void *unused)
{
    struct step_pool *pool = fixture->pool;
    struct placed holder =
        place(pool, "shape.tasks=1 exact=1 shape.memory_scope=PER_NODE shape.memory_mib=500", NULL);
    assert_layout(pool, "", "waits");
    assert_layout(pool, "overlap=1", "123 ff ff f0");
    assert_layout(pool, "shape.tasks=1 exact=1", "2 01");
    assert_layout(pool, "exact=1", "123 02 01 10");
    assert_layout(pool, "exact=1 shape.memory_scope=PER_NODE shape.memory_mib=301", "waits");
    assert_layout(pool, "shape.tasks=15 shape.max_nodes=2 exact=1", "111111122222222 fe ff");
    placed_release(pool, holder);
}

static char *any_request(GRand *random)
{
    static const char *const extras[] = {
        "",
        "overlap=1",
        "shape.overcommit=1",
        "shape.threads_per_core=1",
        "shape.max_nodes=1",
        "shape.tasks_per_node=2",
        "shape.required_nodes=n2",
        "distribution=plane=3",
        "shape.gres_per_node=",
        "shape.gres_per_node=gpu:2",
        "shape.gres_per_job=gpu:4",
        "shape.gres_per_task=gpu:a100:1",
        "shape.gres_per_job=gpu:2 shape.tasks_per_gpu=2",
        "shape.memory_scope=PER_CPU shape.memory_mib=150",
        "shape.memory_scope=PER_NODE shape.memory_mib=300",
    };
    int tasks = g_rand_int_range(random, 0, 7), cpus = g_rand_int_range(random, 0, 3);
    bool exact = g_rand_int_range(random, 0, 5);
    return g_strdup_printf("shape.tasks=%d shape.cpus_per_task=%d exact=%d %s", tasks, cpus, exact,
                           extras[g_rand_int_range(random, 0, G_N_ELEMENTS(extras))]);
}

static void assert_nothing_is_shared(const Run *run, const GArray *running)
{
    uint8_t cpus[NODES] = { 0 }, gpus[NODES] = { 0 };
    uint64_t memory[NODES] = { 0 };
    for (guint i = 0; i < running->len; i++) {
        const struct placed *placed = &g_array_index(running, struct placed, i);
        for (guint j = 0; j < placed->places->len && !placed->step->overlaps; j++) {
            uint32_t node = g_array_index(placed->places, uint32_t, j);
            const NodeAlloc *alloc = placed->step->allocs[j];
            g_assert_true(alloc->tasks && alloc->cpus);
            g_assert_cmphex(alloc->cpu_ids.data[0] & ~run->allocs[node]->cpu_ids.data[0], ==, 0);
            g_assert_cmphex(alloc->cpu_ids.data[0] & cpus[node], ==, 0);
            cpus[node] |= alloc->cpu_ids.data[0];
            for (size_t k = 0; alloc->n_gres && k < alloc->gres[0]->n_devices; k++) {
                uint8_t gpu = 1 << alloc->gres[0]->devices[k];
                g_assert_cmphex(gpu & (gpus[node] | ~0x15), ==, 0);
                gpus[node] |= gpu;
            }
            memory[node] += alloc->memory_mib;
            g_assert_cmpuint(memory[node], <=, MEMORY_MIB);
        }
    }
}

static void test_property(struct fixture *fixture, const void *unused)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GArray) running = g_array_new(false, false, sizeof(struct placed));
    for (int event = 0; event < EVENTS || running->len; event++) {
        if (running->len && (event >= EVENTS || g_rand_boolean(random))) {
            guint index = g_rand_int_range(random, 0, (int)running->len);
            placed_release(fixture->pool, g_array_index(running, struct placed, index));
            g_array_remove_index_fast(running, index);
            continue;
        }
        g_autofree char *words = any_request(random);
        g_autoptr(GError) error = NULL;
        struct placed placed = place(fixture->pool, words, &error);
        g_assert_true(placed.step || error || running->len); /* Nothing waits in an idle job. */
        g_array_append_val(running, placed);
        assert_nothing_is_shared(fixture->run, running);
    }
    g_assert_cmpuint(fixture->pool->free_cpus, ==, 20);
}

static void test_inconsistent_step(struct fixture *fixture, const void *unused)
{
    struct placed placed =
        place(fixture->pool, "distribution=arbitrary shape.required_nodes=n1,n2", NULL);
    g_assert(placed.step);
    for (uint32_t node = 0; node <= 2; node += 2) {
        placed.step->task_nodes[1] = node;
        g_assert_null(task_layout_new(placed.step, NULL));
    }
    placed_release(fixture->pool, placed);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
#define ADD(path, test)                                                                            \
    g_test_add(path, struct fixture, NULL, fixture_set_up, test, fixture_tear_down)
    ADD("/step-layout/idle-job", test_idle_job);
    ADD("/step-layout/beside-another", test_beside_another);
    ADD("/step-layout/property", test_property);
    ADD("/step-layout/inconsistent-step", test_inconsistent_step);
    return g_test_run();
}
