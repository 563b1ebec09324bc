/* CpuFreqDef and --cpu-freq, on a folder that stands for the kernel's. */
#include "node/cpufreq.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "node/scratch.h"

static char *dir;

static void run_in_new_folder(const void *test)
{
    dir = g_dir_make_tmp("drover-governor.XXXXXX", NULL);
    ((GTestFunc)test)();
    g_assert_true(scratch_tree_remove(AT_FDCWD, dir));
    g_free(dir);
}

static void governor_expect(const char *path, const char *expected)
{
    g_autofree char *name = NULL;
    g_assert_true(g_file_get_contents(path, &name, NULL, NULL));
    g_assert_cmpstr(g_strchomp(name), ==, expected);
}

static void test_only_the_jobs_cpus_change_and_they_change_back(void)
{
    char *paths[2];
    for (size_t cpu = 0; cpu < G_N_ELEMENTS(paths); cpu++) {
        g_autofree char *folder = g_strdup_printf("%s/cpu%zu/cpufreq", dir, cpu);
        g_mkdir_with_parents(folder, 0700);
        paths[cpu] = g_build_filename(folder, "scaling_governor", NULL);
        g_assert_true(g_file_set_contents(paths[cpu], "ondemand\n", -1, NULL));
    }
    g_autoptr(Bitmap) cpus = bitmap_parse("1-2", 3, NULL); /* The last has no governor. */
    GPtrArray *former = governors_set(dir, cpus, "performance");
    governor_expect(paths[0], "ondemand");
    governor_expect(paths[1], "performance");
    governors_restore(former);
    governor_expect(paths[1], "ondemand");
    for (size_t cpu = 0; cpu < G_N_ELEMENTS(paths); cpu++)
        g_free(paths[cpu]);
}

static const char *const policy[][2] = {
    { "scaling_governor", "ondemand" }, { "scaling_min_freq", "1000000" },
    { "scaling_max_freq", "2800000" },  { "cpuinfo_min_freq", "1000000" },
    { "cpuinfo_max_freq", "3000000" },
};

/* Two CPUs with one policy, whose highest frequency an administrator has lowered. */
static void policy_make(void)
{
    g_autofree char *folder = g_build_filename(dir, "cpu0", "cpufreq", NULL);
    g_mkdir_with_parents(folder, 0700);
    for (size_t i = 0; i < G_N_ELEMENTS(policy); i++) {
        g_autofree char *path = g_build_filename(folder, policy[i][0], NULL);
        g_assert_true(g_file_set_contents(path, policy[i][1], -1, NULL));
    }
    g_autofree char *second = g_build_filename(dir, "cpu1", NULL);
    g_assert_cmpint(symlink("cpu0", second), ==, 0);
}

static void policy_expect(const char *governor, const char *least, const char *most)
{
    const char *const expected[] = { governor, least, most };
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        g_autofree char *path = g_build_filename(dir, "cpu0", "cpufreq", policy[i][0], NULL);
        governor_expect(path, expected[i]);
    }
}

static struct frequency_hold *hold_of(const char *list, const char *request, GError **failure)
{
    struct frequency frequency;
    g_assert_true(frequency_parse(request, &frequency, NULL));
    g_autoptr(Bitmap) cpus = bitmap_parse(list, 3, NULL);
    return frequency_hold(dir, cpus, &frequency, failure);
}

static void test_a_step_sets_its_frequency_and_leaves_nothing_behind(void)
{
    static const char *const cases[][4] = {
        { "Performance", "performance", "1000000", "2800000" },
        { "1500000", "ondemand", "1500000", "1500000" },
        { "low:UserSpace", "ondemand", "1000000", "1000000" },
        { "High", "ondemand", "2800000", "2800000" },
        { "5-medium:powersave", "powersave", "1000000", "2000000" },
    };
    policy_make();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) failure = NULL;
        struct frequency_hold *hold = hold_of("0-1", cases[i][0], &failure);
        g_assert_no_error(failure);
        policy_expect(cases[i][1], cases[i][2], cases[i][3]);
        frequency_release(hold);
        policy_expect(policy[0][1], policy[1][1], policy[2][1]);
    }
}

static void test_the_first_step_keeps_a_shared_policy(void)
{
    policy_make();
    g_autoptr(GError) missing = NULL, taken = NULL;
    struct frequency_hold *first = hold_of("0,2", "low", &missing);
    struct frequency_hold *second = hold_of("1", "medium", &taken);
    g_assert_true(g_pattern_match_simple("cannot open */cpu2/cpufreq*", missing->message));
    g_assert_true(g_pattern_match_simple("another step *", taken->message));
    policy_expect("ondemand", "1000000", "1000000");
    frequency_release(first);
    frequency_release(second);
    policy_expect(policy[0][1], policy[1][1], policy[2][1]);
}

static void test_what_a_dead_shepherd_set_is_put_back(void)
{
    policy_make();
    AUTO_FD int spool = open(dir, O_RDONLY | O_DIRECTORY);
    pid_t shepherd = fork();
    if (shepherd == 0) {
        g_autoptr(GError) failure = NULL;
        governors_journal_set(spool, ".");
        governors_set(dir, bitmap_parse("0", 1, NULL), "performance");
        frequency_release(hold_of("0", "high:userspace", &failure));
        hold_of("0", "1200000-1500000:powersave", &failure);
        raise(SIGKILL);
    }
    g_assert_cmpint(waitpid(shepherd, NULL, 0), ==, shepherd);
    policy_expect("powersave", "1200000", "1500000");
    governors_recover(spool, ".");
    policy_expect(policy[0][1], policy[1][1], policy[2][1]);
    g_assert_cmpint(faccessat(spool, "cpufreq", F_OK, 0), <, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/governor/change", test_only_the_jobs_cpus_change_and_they_change_back,
                         run_in_new_folder);
    g_test_add_data_func("/governor/frequency",
                         test_a_step_sets_its_frequency_and_leaves_nothing_behind,
                         run_in_new_folder);
    g_test_add_data_func("/governor/shared", test_the_first_step_keeps_a_shared_policy,
                         run_in_new_folder);
    g_test_add_data_func("/governor/recover", test_what_a_dead_shepherd_set_is_put_back,
                         run_in_new_folder);
    return g_test_run();
}
