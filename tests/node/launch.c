/* Each stage of a launch, what its failure says, and the login environment. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/fault.h"
#include "harness/node_fixture.h"
#include "node/login_shell.h"

#define STRANGER 4101

static void job_open(struct fixture *fixture)
{
    job_create(fixture, (struct cgroup_limits){ 0 });
}

static char *script_write(const struct fixture *fixture, const char *name, const char *text)
{
    char *path = g_build_filename(fixture->dir, name, NULL);
    g_assert_true(g_file_set_contents(path, text, -1, NULL));
    g_assert_cmpint(g_chmod(path, 0755), ==, 0);
    return path;
}

static void output_expect(const struct fixture *fixture, struct launch_plan plan, const char *text)
{
    g_assert_cmpint(plan_run(plan), ==, 0);
    file_expect(fixture, "out", text);
}

static void failure_expect(struct launch_plan plan, enum launch_outcome blame, const char *cause)
{
    g_autoptr(LaunchHandle) launch = launch_start(&plan, NULL);
    int code = plan.search_path && g_str_has_prefix(cause, "cannot run") ? ENOENT : 1;
    g_assert_cmpint(status_await(launch_pid(launch)), ==, W_EXITCODE(code, 0));
    g_autoptr(GError) error = NULL;
    g_assert_cmpint(launch_outcome(launch, &error), ==, blame);
    g_assert_cmpstr(error->message, ==, cause);
}

static void test_clean_start(struct fixture *fixture)
{
    job_open(fixture);
    AUTO_FD int stray = fcntl(STDERR_FILENO, F_DUPFD, 50);
    g_assert_cmpint(stray, >=, 50);
    output_expect(fixture, SHELL_PLAN(fixture, "ls /proc/$$/fd; :"), "0\n1\n2\n");

    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGHUP, SIG_IGN);
    char *signals[] = { "grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status", NULL };
    output_expect(fixture, plan_for(fixture, signals),
                  "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
    signal(SIGHUP, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &blocked, NULL);

    struct launch_plan plan = SHELL_PLAN(
        fixture, "set -- $(cat /proc/$$/stat); echo $(($6 - $$)) $((SLURM_TASK_PID - $$))");
    plan.environment = (char *[]){ "SLURM_TASK_PID=1", NULL };
    plan.set_task_pid = true;
    output_expect(fixture, plan, "0 0\n");
}

static void test_streams(struct fixture *fixture)
{
    job_open(fixture);
    g_free(script_write(fixture, "in", "input\n"));
    struct launch_plan plan = SHELL_PLAN(fixture, "cat; echo error >&2; echo end");
    plan.streams[STDIN_FILENO].path = "in";
    output_expect(fixture, plan, "input\nerror\nend\n");
    plan.streams[STDERR_FILENO].path = "./out";
    output_expect(fixture, plan, "input\nerror\nend\n");
    plan.streams[STDERR_FILENO].path = "new/folders/err";
    plan.append = true;
    output_expect(fixture, plan, "input\nerror\nend\ninput\nend\n");
    file_expect(fixture, "new/folders/err", "error\n");
}

static void test_limits(struct fixture *fixture)
{
    job_open(fixture);
    ResourceLimit stack = RESOURCE_LIMIT__INIT;
    stack.resource = RLIMIT_STACK;
    stack.soft = 3000 * 1024;
    ResourceLimit files = RESOURCE_LIMIT__INIT;
    files.resource = RLIMIT_NOFILE;
    files.soft = UINT64_MAX;
    ResourceLimit cpu = RESOURCE_LIMIT__INIT;
    cpu.resource = RLIMIT_CPU;
    cpu.soft = 777;
    ResourceLimit unknown = RESOURCE_LIMIT__INIT;
    unknown.resource = 4000;
    unknown.requested = true;
    Invocation invocation = INVOCATION__INIT;
    invocation.umask = 027;
    invocation.limits = (ResourceLimit *[]){ &stack, &files, &cpu, &unknown };
    invocation.n_limits = 4;

    struct launch_plan plan = SHELL_PLAN(
        fixture, "umask; [ $(ulimit -s) != 3000 ] || echo stack;"
                 "[ $(ulimit -t) != 777 ] || echo cpu; [ $(ulimit -n) = $(ulimit -Hn) ]");
    plan.invocation = &invocation;
    plan.propagated_limits = 1U << RLIMIT_STACK | 1U << RLIMIT_NOFILE;
    output_expect(fixture, plan, "0027\nstack\n");
    invocation.only_requested_limits = cpu.requested = files.requested = true;
    output_expect(fixture, plan, "0027\ncpu\n");
}

static void test_identity(struct fixture *fixture)
{
    if (lacks(getuid() != 0, "needs root"))
        return;
    job_open(fixture);
    User stranger = USER__INIT;
    stranger.uid = STRANGER;
    stranger.gid = 4200;
    stranger.groups = (uint32_t[]){ 4201, 4202 };
    stranger.n_groups = 2;
    struct launch_plan plan = SHELL_PLAN(
        fixture, "echo $(grep -E '^(Uid|Gid|Groups|CapPrm)' /proc/self/status); stat -c %u out");
    plan.user = &stranger;
    output_expect(fixture, plan,
                  "Uid: 4101 4101 4101 4101 Gid: 4200 4200 4200 4200 Groups: 4201 4202 "
                  "CapPrm: 0000000000000000\n4101\n");

    g_free(script_write(fixture, "roots", "kept"));
    plan.streams[STDOUT_FILENO].path = "roots";
    failure_expect(plan, LAUNCH_JOB_FAULT, "cannot open the output file roots: Permission denied");
    file_expect(fixture, "roots", "kept");
    stranger.uid = UINT32_MAX;
    failure_expect(plan, LAUNCH_JOB_FAULT, "cannot become the user: Invalid argument");
}

static void test_path_failures(struct fixture *fixture)
{
    job_open(fixture);
    const struct launch_plan sound = SHELL_PLAN(fixture, ":");
    struct launch_plan plan = sound;
    plan.work_dir = "/no/such\nfolder";
    failure_expect(plan, LAUNCH_JOB_FAULT,
                   "cannot enter the working folder /no/such\\nfolder: No such file or directory");
    plan = sound;
    plan.streams[STDOUT_FILENO].path = "/proc/x";
    failure_expect(plan, LAUNCH_JOB_FAULT,
                   "cannot open the output file /proc/x: No such file or directory");
    plan = sound;
    plan.streams[STDERR_FILENO].path = "/dev/null/err";
    failure_expect(plan, LAUNCH_JOB_FAULT,
                   "cannot open the error file /dev/null/err: Not a directory");
    plan = sound;
    plan.streams[STDIN_FILENO].path = "in";
    failure_expect(plan, LAUNCH_JOB_FAULT,
                   "cannot open the input file in: No such file or directory");
}

static void test_exec_failures(struct fixture *fixture)
{
    job_open(fixture);
    struct launch_plan plan = plan_for(fixture, (char *[]){ "no-such-program", NULL });
    failure_expect(plan, LAUNCH_JOB_FAULT, "cannot run no-such-program: No such file or directory");
    g_autofree char *missing = script_write(fixture, "missing", "#! /no/such/shell -e\n");
    g_autofree char *unrunnable = script_write(fixture, "unrunnable", "#!/etc/passwd\n");
    plan.search_path = false;
    plan.program = missing;
    failure_expect(
        plan, LAUNCH_JOB_FAULT,
        "cannot run the #! line's interpreter /no/such/shell: No such file or directory");
    plan.program = unrunnable;
    failure_expect(plan, LAUNCH_JOB_FAULT,
                   "cannot run the #! line's interpreter /etc/passwd: Permission denied");
    plan.program = "/etc/passwd";
    failure_expect(plan, LAUNCH_NODE_FAULT,
                   "cannot run the node's file /etc/passwd: Permission denied");
}

static void test_stuck_path(struct fixture *fixture)
{
    job_open(fixture);
    g_autofree char *fifo = g_build_filename(fixture->dir, "out", NULL);
    g_assert_cmpint(mkfifo(fifo, 0600), ==, 0);
    int ends[2];
    g_assert_cmpint(pipe2(ends, O_CLOEXEC), ==, 0);
    AUTO_FD int reader = ends[0];
    struct launch_plan plan = SHELL_PLAN(fixture, ":");
    g_autoptr(LaunchHandle) launch = launch_start(&plan, NULL);
    close(ends[1]);
    readable_await(reader); /* The stuck process holds none of the caller's descriptors. */
    g_assert_cmpint(launch_outcome(launch, NULL), ==, LAUNCH_UNDER_WAY);
    cgroup_signal(fixture->job, SIGTERM);
    g_assert_cmpint(status_await(launch_pid(launch)), ==, SIGTERM);
    g_assert_cmpint(launch_outcome(launch, NULL), ==, LAUNCH_DONE);
}

static void test_user_lookup(void)
{
    AUTO_MESSAGE User *root = user_lookup(0, 77, NULL);
    g_assert_cmpstr(root->name, ==, "root");
    g_assert_cmpuint(root->gid, ==, 77);
    g_assert_cmpuint(root->groups[0], ==, 0);
    g_autoptr(GError) error = NULL;
    g_assert_null(user_lookup(2000000123, 0, &error));
    g_assert_error(error, FAULT_DOMAIN, FAULT__CODE__INVALID_USER);
}

static struct login *profile_start(struct fixture *fixture, const char *profile)
{
    g_free(script_write(fixture, ".profile", profile));
    message_text_set(&fixture->user->home, fixture->dir);
    message_text_set(&fixture->user->shell, "/bin/sh");
    return login_start(fixture->job, fixture->user, 5, NULL);
}

static void test_login(struct fixture *fixture)
{
    job_open(fixture);
    g_autoptr(Login) login =
        profile_start(fixture, "printf NOISE=1; export LINES_OF='a\nb'; sleep 600 &\n");
    status_await(login_pid(login));
    g_autoptr(GBytes) variables = login_finish(login, NULL);
    ProtobufCBinaryData text = binary_borrow(variables);
    g_assert_nonnull(memmem(text.data, text.len, "LINES_OF=a\nb", sizeof("LINES_OF=a\nb")));
    g_assert_null(memmem(text.data, text.len, "NOISE", strlen("NOISE")));
    g_assert_false(cgroup_is_empty(fixture->job));
}

static void test_login_failures(struct fixture *fixture)
{
    job_open(fixture);
    g_autoptr(GError) error = NULL;
    g_autoptr(Login) stuck = profile_start(fixture, "sleep 600\n");
    g_assert_null(login_finish(stuck, &error));
    g_assert_error(error, FAULT_DOMAIN, FAULT__CODE__TIMED_OUT);
    g_assert_cmpint(status_await(login_pid(stuck)), ==, SIGKILL);

    g_clear_error(&error);
    g_autoptr(Login) leaving = profile_start(fixture, "exit\n");
    status_await(login_pid(leaving));
    g_assert_null(login_finish(leaving, &error));
    g_assert_nonnull(strstr(error->message, "/bin/sh, ended without printing its environment"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/user-lookup", test_user_lookup);
    fixture_add("host", HOST_AS_IT_IS, "clean-start", test_clean_start);
    fixture_add("host", HOST_AS_IT_IS, "streams", test_streams);
    fixture_add("host", HOST_AS_IT_IS, "limits", test_limits);
    fixture_add("host", HOST_AS_IT_IS, "identity", test_identity);
    fixture_add("host", HOST_AS_IT_IS, "path-failures", test_path_failures);
    fixture_add("host", HOST_AS_IT_IS, "exec-failures", test_exec_failures);
    fixture_add("host", HOST_AS_IT_IS, "stuck-path", test_stuck_path);
    fixture_add("host", HOST_AS_IT_IS, "login", test_login);
    fixture_add("host", HOST_AS_IT_IS, "login-failures", test_login_failures);
    fixture_add("oldest", HOST_OLDEST, "clean-start", test_clean_start);
    fixture_add("oldest", HOST_OLDEST, "stuck-path", test_stuck_path);
    return g_test_run();
}
