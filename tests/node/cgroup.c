/* Real cgroups and processes: on this kernel, with every fallback forced, and with no cgroups. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/fault.h"
#include "harness/node_fixture.h"
#include "node/cgroup/private.h"
#include "node/topology.h"

#define FILL(size) "dd if=/dev/zero of=/dev/null count=1 iflag=fullblock bs=" size

static const struct cgroup_limits unlimited;

/* Starts a script whose output is the returned pipe. */
static int talker_start(const struct fixture *fixture, char *script, pid_t *pid)
{
    int ends[2];
    g_assert_cmpint(pipe2(ends, O_CLOEXEC), ==, 0);
    struct launch_plan plan = SHELL_PLAN(fixture, script);
    plan.streams[STDOUT_FILENO] = (struct launch_stream){ .fd = ends[1] };
    *pid = plan_start(plan);
    close(ends[1]);
    return ends[0];
}

static char byte_await(int fd)
{
    char byte = '\0';
    readable_await(fd);
    g_assert_cmpint(read(fd, &byte, 1), >=, 0);
    return byte;
}

static void test_escaped_child(struct fixture *fixture)
{
    job_create(fixture, unlimited);
    g_assert_true(cgroup_is_empty(fixture->job));
    pid_t script;
    AUTO_FD int output = talker_start(fixture, "(setsid sleep 600 &)", &script);
    g_assert_cmpint(status_await(script), ==, 0);
    g_autoptr(GArray) left = cgroup_processes(fixture->job);
    g_assert_cmpuint(left->len, ==, 1);
    g_assert_false(cgroup_is_empty(fixture->job));
    job_kill(fixture->job);
    g_assert_cmpint(byte_await(output), ==, '\0');
}

static void test_kill_while_forking(struct fixture *fixture)
{
    job_create(fixture, unlimited);
    pid_t script;
    AUTO_FD int output = talker_start(
        fixture, "for i in $(seq 200); do sleep 600 & [ $i != 5 ] || printf r; done; wait",
        &script);
    g_assert_cmpint(byte_await(output), ==, 'r');
    job_kill(fixture->job);
    g_assert_cmpint(byte_await(output), ==, '\0');
}

static void test_kill_at_once(struct fixture *fixture)
{
    job_create(fixture, unlimited);
    struct launch_plan plan = SHELL_PLAN(fixture, "sleep 600");
    g_autoptr(LaunchHandle) launch = launch_start(&plan, NULL);
    cgroup_kill(fixture->job);
    g_assert_cmpint(status_await(launch_pid(launch)), ==, SIGKILL);
}

static void test_signal(struct fixture *fixture)
{
    job_create(fixture, unlimited);
    pid_t script;
    AUTO_FD int output = talker_start(
        fixture,
        "trap 'wait $!; exit $?' USR1; setsid sh -c 'printf r; exec sleep 600' & wait; exit $?",
        &script);
    g_assert_cmpint(byte_await(output), ==, 'r');
    cgroup_signal(fixture->job, SIGUSR1);
    g_assert_true(WIFEXITED(status_await(script)));
    g_assert_cmpint(byte_await(output), ==, '\0');
}

static bool falls_silent(int fd)
{
    struct pollfd ready = { .fd = fd, .events = POLLIN };
    char bytes[4096];
    for (int reads = 0; reads < 10000; reads++)
        if (poll(&ready, 1, 100) == 0 || read(fd, bytes, sizeof(bytes)) <= 0)
            return ready.revents == 0;
    return false;
}

static void test_freeze(struct fixture *fixture)
{
    job_create(fixture, unlimited);
    pid_t script;
    AUTO_FD int output = talker_start(fixture, "while :; do printf r; done", &script);
    g_assert_cmpint(byte_await(output), ==, 'r');
    g_assert_true(cgroup_freeze(fixture->job, true, NULL));
    g_assert_true(falls_silent(output));
    g_assert_true(cgroup_freeze(fixture->job, false, NULL));
    g_assert_cmpint(byte_await(output), ==, 'r');
    g_assert_true(cgroup_freeze(fixture->job, true, NULL));
    cgroup_kill(fixture->job);
    g_assert_cmpint(status_await(script), ==, SIGKILL);
}

static void test_usage(struct fixture *fixture)
{
    job_create(fixture, unlimited);
    Usage before = cgroup_usage(fixture->job);
    struct launch_plan plan = SHELL_PLAN(fixture, FILL("40M"));
    pid_t pid = plan_start(plan);
    struct rusage used;
    g_assert_cmpint(wait4(pid, NULL, 0, &used), ==, pid);
    Usage usage = cgroup_usage(fixture->job);
    g_assert_cmpuint(cgroup_memory_peak(fixture->job), >=, 40 * MIB);
    g_assert_cmpuint(cgroup_memory_peak(fixture->job), <, 100 * MIB);

    uint64_t counted =
        usage.user_cpu_us + usage.system_cpu_us - before.user_cpu_us - before.system_cpu_us;
    uint64_t reaped = (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * G_USEC_PER_SEC +
                      used.ru_utime.tv_usec + used.ru_stime.tv_usec;
    g_assert_cmpuint(counted, >, reaped / 2);
    g_assert_cmpuint(counted, <, reaped * 2);
    g_assert_cmpuint(cgroup_oom_kills(fixture->job), ==, 0);
}

static void oom_kill_expect(struct fixture *fixture)
{
    int changes = cgroup_watch(fixture->job, NULL);
    plan_start(SHELL_PLAN(fixture, FILL("64M") "; exec sleep 600"));
    while (!cgroup_is_empty(fixture->job) && cgroup_oom_kills(fixture->job) == 0)
        readable_await(changes);
    g_assert_cmpuint(cgroup_oom_kills(fixture->job), >, 0);
}

static void test_memory_limit(struct fixture *fixture)
{
    if (lacks_confinement(fixture))
        return;
    job_create(fixture, (struct cgroup_limits){ .memory_bytes = 32 * MIB, .limit_swap = true });
    oom_kill_expect(fixture);
}

static void test_cap_on_all_jobs(struct fixture *fixture)
{
    if (lacks_confinement(fixture))
        return;
    Hardware size = HARDWARE__INIT;
    size.memory_mib = 1032;
    NodeSettings settings = NODE_SETTINGS__INIT;
    settings.size = &size;
    settings.reserved_memory_mib = 1000;
    settings.constrain_memory = settings.constrain_swap = true;
    g_assert_true(cgroup_root_configure(fixture->root, &settings, NULL));
    job_create(fixture, unlimited);
    oom_kill_expect(fixture);

    settings.memory_is_scheduled = true;
    g_assert_true(cgroup_root_configure(fixture->root, &settings, NULL));
    g_assert_cmpint(plan_run(SHELL_PLAN(fixture, FILL("64M"))), ==, 0);
}

static struct bitmap *own_cpus(void)
{
    struct bitmap *cpus = bitmap_new(MAX_KERNEL_CPUS);
    g_assert_cmpint(sched_getaffinity(0, MAX_KERNEL_CPUS / 8, (cpu_set_t *)cpus->words), ==, 0);
    return cpus;
}

#define PRINT_CPUS "sed -n 's/^Cpus_allowed_list:.//p' /proc/self/status"

static void one_cpu_job_run(struct fixture *fixture, size_t cpu, char *script, size_t expected)
{
    g_autoptr(Bitmap) cpus = bitmap_new(MAX_KERNEL_CPUS);
    bitmap_set(cpus, cpu);
    job_create(fixture, (struct cgroup_limits){ .cpus = cpus });
    g_assert_cmpint(plan_run(SHELL_PLAN(fixture, script)), ==, 0);
    g_autofree char *line = g_strdup_printf("%zu\n", expected);
    file_expect(fixture, "out", line);
}

static void test_cpus_given(struct fixture *fixture)
{
    g_autoptr(Bitmap) cpus = own_cpus();
    one_cpu_job_run(fixture, bitmap_next(cpus, 0), PRINT_CPUS, bitmap_next(cpus, 0));
}

static void test_cpus_confined(struct fixture *fixture)
{
    g_autoptr(Bitmap) cpus = own_cpus();
    size_t first = bitmap_next(cpus, 0);
    if (!lacks_confinement(fixture))
        one_cpu_job_run(fixture, first, "taskset -c 0-1023 " PRINT_CPUS, first);
}

static void test_cpuset_shrinks(struct fixture *fixture)
{
    g_autoptr(Bitmap) cpus = own_cpus();
    if (lacks_confinement(fixture) || lacks(bitmap_count(cpus) < 2, "needs two CPUs"))
        return;
    size_t first = bitmap_next(cpus, 0);
    size_t second = bitmap_next(cpus, first + 1);
    const struct cgroup_dir *cpuset = cgroup_dir_for(fixture->root, ROLE(CPUSET));
    g_assert_true(cgroup_dir_write_number(cpuset, "cpuset.cpus", second, NULL));
    g_autoptr(Bitmap) lost = bitmap_new(MAX_KERNEL_CPUS);
    bitmap_set(lost, first);
    g_autoptr(GError) error = NULL;
    g_assert_null(cgroup_create(fixture->root, "lost", &(struct cgroup_limits){ lost }, &error));
    g_assert_cmpint(fault_code(error), ==, FAULT__CODE__CPUS_LOST);
    one_cpu_job_run(fixture, second, PRINT_CPUS, second);
}

static void test_closed_to_users(struct fixture *fixture)
{
    if (lacks(getuid() != 0, "needs root") || lacks_confinement(fixture))
        return;
    job_create(fixture, unlimited);
    fixture->user->uid = fixture->user->gid = 4101;
    fixture->user->n_groups = 0;
    for (size_t i = 0; i < fixture->root->layout->n_hierarchies; i++) {
        char *find[] = { "find",  fixture->root->dirs[i].path, "-writable", "!",
                         "-name", "cgroup.event_control",      NULL };
        g_assert_cmpint(plan_run(plan_for(fixture, find)), ==, 0);
        file_expect(fixture, "out", "");
    }
}

static void test_steps(struct fixture *fixture)
{
    if (lacks_confinement(fixture))
        return;
    job_create(fixture, unlimited);
    g_autoptr(Cgroup) step = cgroup_create(fixture->job, "step-0", &unlimited, NULL);
    struct launch_plan plan = SHELL_PLAN(fixture, "exec sleep 600");
    pid_t script = plan_start(plan);
    plan.cgroup = step;
    pid_t task = plan_start(plan);
    g_autoptr(GArray) in_step = cgroup_processes(step);
    g_assert_cmpmem(in_step->data, in_step->len * sizeof(pid_t), &task, sizeof(task));
    cgroup_signal(fixture->job, SIGTERM);
    g_assert_cmpint(status_await(script), ==, SIGTERM);
    g_assert_cmpint(status_await(task), ==, SIGTERM);
}

static void test_recovery(struct fixture *fixture)
{
    if (lacks_confinement(fixture))
        return;
    job_create(fixture, unlimited);
    plan_start(SHELL_PLAN(fixture, "exec sleep 600"));

    /* Started again where it can make no cgroup, the agent still finds the old ones. */
    g_setenv(KERNEL_WITHOUT_VARIABLE, HOST_NO_CGROUPS, true);
    g_autoptr(Cgroup) root = cgroup_root_prepare(fixture->dir, NULL);
    g_autoptr(GPtrArray) names = cgroup_children(root);
    g_assert_cmpuint(names->len, ==, 1);
    g_assert_cmpstr(names->pdata[0], ==, "job-1.0");
    g_autoptr(Cgroup) job = cgroup_open(root, "job-1.0", NULL);
    g_autoptr(GError) error = NULL;
    g_assert_false(cgroup_remove(job, &error));
    g_assert_nonnull(strstr(error->message, "job-1.0: process "));
    job_kill(job);
    g_assert_true(cgroup_remove(job, NULL));

    g_autoptr(Cgroup) gone = cgroup_open(root, "job-1.0", NULL);
    g_assert_true(cgroup_is_empty(gone));
    g_assert_true(cgroup_remove(gone, NULL));
    g_assert_null(cgroup_open(root, "../job", NULL));
}

static void test_two_spools(struct fixture *fixture)
{
    if (lacks_confinement(fixture))
        return;
    job_create(fixture, unlimited);
    g_autofree char *spool = g_build_filename(fixture->dir, "other", NULL);
    g_assert_cmpint(g_mkdir(spool, 0700), ==, 0);
    g_autoptr(Cgroup) other = cgroup_root_prepare(spool, NULL);
    g_autoptr(GPtrArray) names = cgroup_children(other);
    g_autoptr(GPtrArray) unenforced = cgroup_root_unenforced(other);
    g_assert_cmpuint(names->len, ==, 0);
    g_assert_cmpuint(unenforced->len, ==, 0);
    g_assert_true(cgroup_root_remove(other, NULL));
    for (size_t i = 0; i < other->layout->n_hierarchies; i++) {
        g_assert_false(g_file_test(other->dirs[i].path, G_FILE_TEST_EXISTS));
        g_assert_true(g_file_test(fixture->root->dirs[i].path, G_FILE_TEST_EXISTS));
    }
}

static void test_losses_are_stated(struct fixture *fixture)
{
    g_autoptr(GPtrArray) unenforced = cgroup_root_unenforced(fixture->root);
    g_assert_cmpuint(unenforced->len, ==, 4);
    g_assert_true(g_str_has_prefix(unenforced->pdata[1], "memory and swap are not limited"));
}

static void test_limits_from_settings(void)
{
    NodeSettings settings = NODE_SETTINGS__INIT;
    g_autoptr(Bitmap) cpus = bitmap_new(1);
    struct cgroup_limits limits = cgroup_limits_for(&settings, 100, cpus);
    g_assert_null(limits.cpus);
    g_assert_cmpuint(limits.memory_bytes, ==, 0);

    settings.constrain_cpus = settings.constrain_memory = settings.constrain_swap = true;
    settings.allowed_memory_percent = 110;
    settings.allowed_swap_percent = 20;
    settings.min_memory_mib = 30;
    limits = cgroup_limits_for(&settings, 100, cpus);
    g_assert_true(limits.cpus == cpus);
    g_assert_cmpuint(limits.memory_bytes, ==, 110 * MIB);
    g_assert_cmpuint(limits.swap_bytes, ==, 20 * MIB);
    g_assert_cmpuint(cgroup_limits_for(&settings, 1, cpus).memory_bytes, ==, 30 * MIB);
    g_assert_cmpuint(cgroup_limits_for(&settings, 0, cpus).memory_bytes, ==, 0);
    g_assert_cmpuint(cgroup_limits_for(&settings, UINT64_MAX, cpus).memory_bytes, >, MIB * MIB);

    Hardware size = HARDWARE__INIT;
    size.memory_mib = 1000;
    settings.size = &size;
    settings.max_memory_percent = 40;
    settings.max_swap_percent = 45;
    limits = cgroup_limits_for(&settings, 500, cpus);
    g_assert_cmpuint(limits.memory_bytes, ==, 400 * MIB);
    g_assert_cmpuint(limits.swap_bytes, ==, 50 * MIB);
    g_assert_cmpuint(cgroup_limits_for(&settings, 100, cpus).swap_bytes, ==, 20 * MIB);
    g_assert_cmpuint(cgroup_limits_for(&settings, 0, cpus).memory_bytes, ==, 400 * MIB);
}

static void common_tests_add(const char *host, const char *without)
{
    fixture_add(host, without, "escaped-child", test_escaped_child);
    fixture_add(host, without, "kill-while-forking", test_kill_while_forking);
    fixture_add(host, without, "kill-at-once", test_kill_at_once);
    fixture_add(host, without, "signal", test_signal);
    fixture_add(host, without, "freeze", test_freeze);
    fixture_add(host, without, "usage", test_usage);
    fixture_add(host, without, "cpus-given", test_cpus_given);
}

static void confinement_tests_add(const char *host, const char *without)
{
    common_tests_add(host, without);
    fixture_add(host, without, "memory-limit", test_memory_limit);
    fixture_add(host, without, "cpus-confined", test_cpus_confined);
    fixture_add(host, without, "steps", test_steps);
    fixture_add(host, without, "recovery", test_recovery);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    umask(022);
    g_test_add_func("/limits-from-settings", test_limits_from_settings);
    confinement_tests_add("host", HOST_AS_IT_IS);
    fixture_add("host", HOST_AS_IT_IS, "cap-on-all-jobs", test_cap_on_all_jobs);
    fixture_add("host", HOST_AS_IT_IS, "cpuset-shrinks", test_cpuset_shrinks);
    fixture_add("host", HOST_AS_IT_IS, "closed-to-users", test_closed_to_users);
    fixture_add("host", HOST_AS_IT_IS, "two-spools", test_two_spools);
    confinement_tests_add("oldest", HOST_OLDEST);
    common_tests_add("no-cgroups", HOST_NO_CGROUPS);
    fixture_add("no-cgroups", HOST_NO_CGROUPS, "losses-are-stated", test_losses_are_stated);
    return g_test_run();
}
