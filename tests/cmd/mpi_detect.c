#include "cmd/srun/mpi_detect.h"

#include <glib.h>
#include <stdio.h>
#include <sys/stat.h>

static char *folder;

/* Runs commands in the test's folder, where `lib FILE FLAG...` links an empty library. */
static void shell(const char *commands)
{
    g_autofree char *script =
        g_strconcat("lib() { cc -shared -nostdlib -Wl,--no-as-needed,-soname,${1##*/} -o \"$@\" "
                    "-xc /dev/null; };",
                    commands, NULL);
    char *arguments[] = { "/bin/sh", "-ec", script, NULL };
    int status = -1;
    g_spawn_sync(folder, arguments, NULL, 0, NULL, NULL, NULL, NULL, &status, NULL);
    g_assert_cmpint(status, ==, 0);
}

static const char *detect(const char *program, const char *variable)
{
    return mpi_detect(program, folder, (char *[]){ (char *)variable, NULL });
}

static void test_direct(void)
{
    g_assert_cmpstr(detect("./open", NULL), ==, "pmix");
    g_assert_cmpstr(detect("bin/intel", NULL), ==, "pmi2");
    g_assert_null(detect("echo", NULL));
}

static void test_search(void)
{
    g_assert_null(detect("open", NULL));
    g_assert_cmpstr(detect("open", "PATH=/nowhere:"), ==, "pmix");
    g_assert_cmpstr(detect("open", "PATH="), ==, "pmix");
    shell("touch intel");
    g_assert_cmpstr(detect("intel", "PATH=.:bin"), ==, "pmi2");
}

static void test_through_libraries(void)
{
    shell("lib lib/libsolver.so lib/libmpi.so.40; lib bin/plain lib/libsolver.so;"
          "lib bin/origin lib/libsolver.so -Wl,-rpath,'$ORIGIN/../lib'; ln -s bin/origin link");
    g_assert_null(detect("bin/plain", NULL));
    g_assert_cmpstr(detect("bin/plain", "LD_LIBRARY_PATH=/nowhere:lib"), ==, "pmix");
    g_assert_cmpstr(detect("./link", NULL), ==, "pmix");
}

static void test_odd_files(void)
{
    shell("mkfifo -m 777 pipe; echo 'touch ran' >script; chmod +x script;"
          "lib libloop.so; lib loop libloop.so; cp loop libloop.so");
    static const char *const files[] = { "./pipe", "./script", "./loop", "./bin", "", "./absent" };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        g_assert_null(detect(files[i], "LD_LIBRARY_PATH=."));
    shell("test ! -e ran");
}

static void test_damaged_files(void)
{
    g_autofree char *sound = g_build_filename(folder, "open", NULL);
    g_autofree char *path = g_build_filename(folder, "damaged", NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int round = 0; round < 300; round++) {
        g_autofree char *bytes = NULL;
        gsize size;
        g_assert_true(g_file_get_contents(sound, &bytes, &size, NULL));
        /* The headers are at the start, and the dynamic section is near the end. */
        for (int i = 0; i < 100; i++)
            bytes[g_rand_int_range(random, 0, i < 5 ? 512 : (int)size)] = (char)g_rand_int(random);
        remove(path);
        g_assert_true(g_file_set_contents(path, bytes, (gssize)size >> round % 2, NULL));
        chmod(path, 0700);
        g_assert_cmpstr(detect(path, NULL) ?: "pmix", ==, "pmix");
    }
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    folder = g_dir_make_tmp("drover-detect.XXXXXX", NULL);
    shell("mkdir bin lib; lib lib/libmpi.so.40; lib lib/libmpi.so.12;"
          "lib open lib/libmpi.so.40; lib bin/intel lib/libmpi.so.12");
    g_test_add_func("/mpi-detect/direct", test_direct);
    g_test_add_func("/mpi-detect/search", test_search);
    g_test_add_func("/mpi-detect/through-libraries", test_through_libraries);
    g_test_add_func("/mpi-detect/odd-files", test_odd_files);
    g_test_add_func("/mpi-detect/damaged-files", test_damaged_files);
    int status = g_test_run();
    shell("rm -r \"$PWD\"");
    return status;
}
