/* Binding on a machine of two sockets, each a NUMA node with two cores of two threads. */
#include "node/task_binding.h"

struct example {
    const char *name;
    const char *expected; /* Each task's CPUs, with any NUMA nodes after a slash. */
    uint32_t tasks;
    const char *cpu_bind;
    const char *mem_bind;
    uint32_t cpus_per_task;
    uint32_t threads_per_core;
    const char *distribution;
    const char *cpus;
    uint32_t scheduled_cpus;
    bool default_dist_block;
};

static const struct example examples[] = {
    { "auto-threads", "0 2 4 6 1 3 5 7", 8 },
    { "auto-cores", "0,4 2,6 1,5 3,7", 4 },
    { "auto-sockets", "0-1,4-5 2-3,6-7", 2 },
    { "auto-no-match", "- - -", 3 },
    { "auto-several-cpus", "0-1,4-5 2-3,6-7", 2, .cpus_per_task = 4 },
    { "auto-part-of-node", "2,6 3,7", 2, .cpus = "2-3,6-7" },
    { "auto-oversubscribed", "- - - -", 4, .scheduled_cpus = 32 },
    { "none", "- - - -", 4, "none" },
    { "block", "0,4 1,5 2,6", 3, "cores", .distribution = "block:block" },
    { "site-block", "0,4 1,5 2,6", 3, "cores", .default_dist_block = true },
    { "site-block-overruled", "0,4 2,6 1,5", 3, "cores", .distribution = "block:cyclic",
      .default_dist_block = true },
    { "fcyclic", "0,2,4,6 1,3,5,7", 2, "cores", .cpus_per_task = 2, .distribution = "*:fcyclic" },
    { "overcommitted", "0,4 0,4 0,4", 3, "cores", .cpus = "0,4" },
    { "one-thread", "0 2 1 3", 4, .threads_per_core = 1 },
    { "one-thread-two-cpus", "0-1 2-3", 2, .cpus_per_task = 2, .threads_per_core = 1 },
    { "cpus-are-cores", "0,4 2,6", 2, "threads", .scheduled_cpus = 4 },
    { "sockets-within-step", "0,4 2,6", 2, "sockets", .cpus = "0,2,4,6" },
    { "ldoms", "0-1,4-5 2-3,6-7 0-1,4-5", 3, "ldoms" },
    { "rank", "0 4 1", 3, "rank" },
    { "rank-ldom", "0-1,4-5 2-3,6-7", 2, "rank_ldom" },
    { "map-cpu", "3 3 7 3", 4, "v,map_cpu:3*2,0x7" },
    { "map-cpu-wraps", "4", 1, "map_cpu:9", .scheduled_cpus = 32 },
    { "mask-cpu", "0-1 6-7", 2, "mask_cpu:0x3,c0,quiet" },
    { "map-ldom", "2-3,6-7 0-1,4-5", 2, "map_ldom:1,0" },
    { "mask-ldom", "0-7", 1, "mask_ldom:3" },
    { "memory-local", "0,4/0 2,6/1", 2, "cores", "local" },
    { "memory-local-unbound", "-/0-1", 1, "none", "local" },
    { "memory-rank", "-/0 -/1 -/0", 3, "none", "rank" },
    { "memory-lists", "-/1 -/0-1", 2, "none", "prefer,mask_mem:2,3" },
    { "outside",
      "CPU binding outside of job step allocation: map_cpu:0,2 leaves local task 1 none of the "
      "step's CPUs, which are 0,4",
      2, "map_cpu:0,2", .cpus = "0,4" },
};

static char *bindings_describe(const GArray *bindings)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < bindings->len; i++) {
        const struct task_binding *binding = &g_array_index(bindings, struct task_binding, i);
        g_string_append(text, i ? " " : "");
        if (binding->cpus)
            bitmap_format(text, binding->cpus);
        else
            g_string_append_c(text, '-');
        if (binding->memory_nodes)
            bitmap_format(g_string_append_c(text, '/'), binding->memory_nodes);
    }
    return g_string_free(text, false);
}

static void test_example(const void *data)
{
    const struct example *example = data;
    Hardware hardware = HARDWARE__INIT;
    hardware.sockets = hardware.cores_per_socket = hardware.threads_per_core = 2;
    hardware.cpus = 8;
    Hardware size = hardware;
    size.cpus = example->scheduled_cpus ?: hardware.cpus;
    Topology topology = TOPOLOGY__INIT;
    topology.hardware = &hardware;
    topology.cpus = (uint32_t[]){ 0, 4, 1, 5, 2, 6, 3, 7 };
    topology.domains = (uint32_t[]){ 0, 0, 0, 0, 1, 1, 1, 1 };
    topology.n_cpus = topology.n_domains = hardware.cpus;

    g_autoptr(Bitmap) cpus = bitmap_parse(example->cpus ?: "0-7", MAX_KERNEL_CPUS, NULL);
    g_autoptr(Binding) cpu = cpu_binding_parse(example->cpu_bind ?: "", NULL);
    g_autoptr(Binding) memory = memory_binding_parse(example->mem_bind ?: "", NULL);
    const struct binding_request request = {
        .topology = &topology,
        .size = &size,
        .cpus = cpus,
        .tasks = example->tasks,
        .cpus_per_task = example->cpus_per_task,
        .threads_per_core = example->threads_per_core,
        .distribution = example->distribution ?: "",
        .default_dist_block = example->default_dist_block,
        .cpu = cpu,
        .memory = memory,
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) bindings = task_bindings_make(&request, &error);
    g_autofree char *actual = bindings ? bindings_describe(bindings) : g_strdup(error->message);
    g_assert_cmpstr(actual, ==, example->expected);
}

static void test_bad_values(void)
{
    static const char *const values[] = { "corse",        "local",         "map_cpu:",
                                          "map_cpu:1,,2", "map_cpu:-1",    "map_cpu:1*0",
                                          "mask_cpu:0",   "mask_cpu:0xfg", "cores,3" };
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(cpu_binding_parse(values[i], &error));
        g_assert_true(g_str_has_prefix(error->message, "--cpu-bind: \""));
    }
    g_assert_null(memory_binding_parse("cores", NULL));
}

static void test_wide_mask(void)
{
    g_autoptr(Bitmap) cpus = bitmap_parse("1,3,68", MAX_KERNEL_CPUS, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    binding_mask_format(text, cpus);
    g_assert_cmpstr(text->str, ==, "0x10000000000000000A");
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(examples); i++) {
        g_autofree char *path = g_strconcat("/binding/", examples[i].name, NULL);
        g_test_add_data_func(path, &examples[i], test_example);
    }
    g_test_add_func("/binding/bad-values", test_bad_values);
    g_test_add_func("/binding/wide-mask", test_wide_mask);
    return g_test_run();
}
