/* Four GPUs on a machine of two sockets, each with two cores of two threads. */
#include "node/gpu_binding.h"

static Hardware hardware = {
    .sockets = 2, .cores_per_socket = 2, .threads_per_core = 2, .cpus = 8
};
static const Topology topology = {
    .hardware = &hardware,
    .n_cpus = 8,
    .cpus = (uint32_t[]){ 0, 4, 1, 5, 2, 6, 3, 7 },
};
static const Device gpus[] = {
    { .cores = "0-1" },
    { .cores = "0-1" },
    { .cores = "2-3" },
    { .cores = "2-3" },
};

static const struct example {
    const char *name;
    const char *gpu_bind;
    uint32_t gpus;
    const char *cpus; /* Each task's. */
    const char *expected;
} examples[] = {
    { "closest", "closest", 4, "6 0,4 1-2", "2-3 0-1 0-3" },
    { "closest-with-none-near", "closest", 2, "7", "0-1" },
    { "one-each", "per_task:1", 4, "0 2 1 3", "0 2 1 3" },
    { "two-each", "per_task:2", 4, "3 0", "2-3 0-1" },
    { "far-before-shared", "per_task:1", 3, "0 1 4", "0 1 2" },
    { "more-than-there-are", "per_task:9", 2, "0 1", "0-1 0-1" },
    { "single", "single:2", 4, "0 2 1 3 4 6", "0 2 0 2 1 3" },
};

static void test_example(const void *data)
{
    const struct example *example = data;
    struct device_access access = { .gpus = g_array_new(false, false, sizeof(struct held_gpu)) };
    for (uint32_t i = 0; i < example->gpus; i++)
        g_array_append_vals(access.gpus, &(struct held_gpu){ &gpus[i], i }, 1);
    g_autoptr(GArray) bindings = g_array_new(false, false, sizeof(struct task_binding));
    g_auto(GStrv) lists = g_strsplit(example->cpus, " ", -1);
    for (char **list = lists; *list; list++)
        g_array_append_vals(
            bindings, &(struct task_binding){ bitmap_parse(*list, MAX_KERNEL_CPUS, NULL) }, 1);

    g_autoptr(Binding) wish = gpu_binding_parse(example->gpu_bind, NULL);
    g_assert_true(gpu_bindings_make(&(struct binding_request){ &topology, &hardware }, wish,
                                    &access, bindings, NULL));
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < bindings->len; i++) {
        struct task_binding *binding = &g_array_index(bindings, struct task_binding, i);
        bitmap_format(g_string_append(text, i ? " " : ""), binding->gpus);
        g_free(binding->cpus);
        g_free(binding->gpus);
    }
    g_assert_cmpstr(text->str, ==, example->expected);
    device_access_clear(&access);
}

static void cores_expect(const Hardware *size, const char *cpu_list, const char *expected)
{
    g_autoptr(Bitmap) cpus = bitmap_parse(cpu_list, MAX_KERNEL_CPUS, NULL);
    g_autofree char *cores = topology_cpus_cores(&topology, size, cpus);
    g_assert_cmpstr(cores, ==, expected);
}

static void test_detected_cpus_become_cores(void)
{
    Hardware by_cores = hardware;
    by_cores.cpus = 4;
    cores_expect(&hardware, "2-3,6-7", "2-3");
    cores_expect(&by_cores, "2-3,6-7", "2-3");
    cores_expect(&hardware, "5", "1");
    cores_expect(&hardware, "0-7", NULL);
    cores_expect(&hardware, "64-71", NULL);
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(examples); i++) {
        g_autofree char *path = g_strconcat("/gpu-binding/", examples[i].name, NULL);
        g_test_add_data_func(path, &examples[i], test_example);
    }
    g_test_add_func("/gpu-binding/detected-cpus-become-cores", test_detected_cpus_become_cores);
    return g_test_run();
}
