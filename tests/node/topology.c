#include "node/topology.h"

#include <glib/gstdio.h>
#include <sched.h>

#include "base/fault.h"
#include "node/cgroup/cgroup.h"
#include "proto/message.h"

static Topology *probed(void)
{
    g_autofree char *program = g_build_filename(g_getenv("DROVER_BIN"), "drover-probe", NULL);
    g_autoptr(GError) error = NULL;
    Topology *topology = topology_probe(program, 60, &error);
    g_assert_no_error(error);
    return topology;
}

static void test_probe(void)
{
    cpu_set_t all;
    g_assert_cmpint(sched_getaffinity(0, sizeof(all), &all), ==, 0);
    AUTO_MESSAGE Topology *whole = probed();
    const Hardware *found = whole->hardware;
    g_assert_cmpuint(whole->n_cpus, ==, CPU_COUNT(&all));
    g_assert_cmpuint(found->cpus, ==, whole->n_cpus);
    g_assert_cmpuint(found->cpus, ==,
                     found->sockets * found->cores_per_socket * found->threads_per_core);
    g_assert_cmpuint(found->memory_mib, >, 0);

    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(whole->cpus[whole->n_cpus - 1], &one);
    g_assert_cmpint(sched_setaffinity(0, sizeof(one), &one), ==, 0);
    AUTO_MESSAGE Topology *part = probed();
    g_assert_cmpint(sched_setaffinity(0, sizeof(all), &all), ==, 0);
    g_assert_cmpuint(part->n_cpus, ==, 1);
    g_assert_cmpuint(part->hardware->sockets, ==, 1);
    g_assert_cmpuint(part->cpus[0], ==, whole->cpus[whole->n_cpus - 1]);
}

static void test_probe_failures(void)
{
    static const char *const cases[][2] = {
        { "exit 3", "exited with 3" },
        { "kill -KILL $$", "died: Killed" },
        { "echo nonsense", "printed no usable topology" },
        { "exec sleep 600", "did not finish within 1 s" },
        { "exec sleep 600 >&-", "did not finish within 1 s" },
    };
    g_autofree char *dir = g_dir_make_tmp("drover-probe.XXXXXX", NULL);
    g_autofree char *program = g_build_filename(dir, "probe", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *script = g_strconcat("#!/bin/sh\n", cases[i][0], NULL);
        g_assert_true(g_file_set_contents(program, script, -1, NULL));
        g_chmod(program, 0700);
        g_autoptr(GError) error = NULL;
        g_assert_null(topology_probe(program, strstr(cases[i][0], "sleep") ? 1 : 60, &error));
        g_assert_cmpstr(error->message + strlen(program) + 1, ==, cases[i][1]);
    }
    g_unlink(program);
    g_rmdir(dir);
}

static void cpus_expect(const struct bitmap *cpus, const char *wanted)
{
    g_autoptr(GString) text = g_string_new(NULL);
    bitmap_format(text, cpus);
    g_assert_cmpstr(text->str, ==, wanted);
}

static void test_alloc_cpus(void)
{
    /* Two sockets of two cores, whose second threads the kernel numbers last. */
    Hardware real = { .sockets = 2, .cores_per_socket = 2, .threads_per_core = 2, .cpus = 8 };
    Topology topology = { .hardware = &real,
                          .n_cpus = 8,
                          .cpus = (uint32_t[]){ 0, 4, 1, 5, 2, 6, 3, 7 } };
    static const struct {
        uint32_t sockets, cores, threads, cpus;
        const char *ids, *kernel;
    } cases[] = {
        { 2, 2, 2, 8, "2-3", "1,5" },     /* As it is. */
        { 2, 2, 2, 4, "2-3", "2-3,6-7" }, /* CPUs are cores. */
        { 8, 1, 1, 8, "1", "4" },         /* Only CPUs= was given. */
        { 2, 16, 1, 32, "7-8", "0,7" },   /* Emulated. */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Hardware size = { .sockets = cases[i].sockets,
                          .cores_per_socket = cases[i].cores,
                          .threads_per_core = cases[i].threads,
                          .cpus = cases[i].cpus };
        g_autoptr(Bitmap) ids = bitmap_parse(cases[i].ids, size.cpus, NULL);
        NodeAlloc alloc = { .cpu_ids = bitmap_pack(ids) };
        g_autoptr(Bitmap) cpus = topology_alloc_cpus(&topology, &size, &alloc);
        cpus_expect(cpus, cases[i].kernel);
        g_free(alloc.cpu_ids.data);
    }
    g_assert_null(topology_alloc_cpus(&topology, &real, &(NodeAlloc){ 0 }));
}

static void test_fit(void)
{
    static const char *const cases[][3] = {
        { "2-3", "2-7", "2-3" },
        { "0-1", "2-7", "6-7" },
        { "1,7", "2-7", "6-7" },
        { "0-3", "5", "5" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Bitmap) wanted = bitmap_parse(cases[i][0], MAX_KERNEL_CPUS, NULL);
        g_autoptr(Bitmap) allowed = bitmap_parse(cases[i][1], MAX_KERNEL_CPUS, NULL);
        g_autoptr(Bitmap) cpus = cgroup_cpus_fit(wanted, allowed);
        cpus_expect(cpus, cases[i][2]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/topology/probe", test_probe);
    g_test_add_func("/topology/probe-failures", test_probe_failures);
    g_test_add_func("/topology/share-cpus", test_alloc_cpus);
    g_test_add_func("/topology/fit", test_fit);
    return g_test_run();
}
