/* A real cgroup root and one job's cgroup, for the tests of src/node. */
#pragma once

#include <glib/gstdio.h>
#include <poll.h>
#include <string.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "node/cgroup/root.h"
#include "node/launch.h"
#include "node/user.h"
#include "process/kernel.h"
#include "proto/message.h"

#define PATIENCE_MS 60000
#define MIB (UINT64_C(1) << 20)

struct fixture {
    char *dir; /* The spool, and the jobs' working directory. */
    User *user;
    struct cgroup *root;
    struct cgroup *job;
};
typedef void fixture_test(struct fixture *fixture);

/* What DROVER_WITHOUT holds for each kind of host. */
#define HOST_AS_IT_IS ""
#define HOST_OLDEST "clone-into-cgroup,cgroup-kill,memory-peak,pidfd,close-range"
#define HOST_NO_CGROUPS "cgroups"

/* Skips the test and says why, unless in CI, which skips nothing. */
static inline bool lacks(bool missing, const char *what)
{
    if (missing && g_getenv("CI"))
        g_error("%s", what);
    if (missing)
        g_test_skip(what);
    return missing;
}

static inline bool lacks_confinement(const struct fixture *fixture)
{
    g_autoptr(GPtrArray) unenforced = cgroup_root_unenforced(fixture->root);
    return lacks(unenforced->len > 0, "needs root and writable cgroups");
}

static inline void job_create(struct fixture *fixture, struct cgroup_limits limits)
{
    g_autoptr(GError) error = NULL;
    fixture->job = cgroup_create(fixture->root, "job-1.0", &limits, &error);
    g_assert_no_error(error);
}

static inline void readable_await(int fd)
{
    struct pollfd ready = { .fd = fd, .events = POLLIN };
    g_assert_cmpint(poll(&ready, 1, PATIENCE_MS), ==, 1);
}

static inline void job_kill(struct cgroup *job)
{
    cgroup_kill(job);
    int changes = cgroup_watch(job, NULL);
    while (!cgroup_is_empty(job))
        readable_await(changes);
    while (wait(NULL) > 0)
        continue;
}

static inline struct launch_plan plan_for(const struct fixture *fixture, char *const *arguments)
{
    static char *const environment[] = { "PATH=/usr/bin:/bin", NULL };
    return (struct launch_plan){
        .cgroup = fixture->job,
        .user = fixture->user,
        .work_dir = fixture->dir,
        .streams = { { .path = "/dev/null" }, { .path = "out" }, { .path = "out" } },
        .program = arguments[0],
        .search_path = true,
        .arguments = arguments,
        .environment = environment,
    };
}
#define SHELL_PLAN(fixture, script) plan_for(fixture, (char *[]){ "sh", "-c", script, NULL })

static inline int status_await(pid_t pid)
{
    int status;
    g_assert_cmpint(waitpid(pid, &status, 0), ==, pid);
    return status;
}

/* Returns once the program has been started. */
static inline pid_t plan_start(struct launch_plan plan)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(LaunchHandle) launch = launch_start(&plan, &error);
    g_assert_no_error(error);
    readable_await(launch_fd(launch));
    enum launch_outcome outcome = launch_outcome(launch, &error);
    g_assert_no_error(error);
    g_assert_cmpint(outcome, ==, LAUNCH_DONE);
    return launch_pid(launch);
}

static inline int plan_run(struct launch_plan plan)
{
    return status_await(plan_start(plan));
}

static inline char *file_read(const struct fixture *fixture, const char *name)
{
    g_autofree char *path = g_build_filename(fixture->dir, name, NULL);
    char *text = NULL;
    g_assert_true(g_file_get_contents(path, &text, NULL, NULL));
    return text;
}

static inline void file_expect(const struct fixture *fixture, const char *name, const char *wanted)
{
    g_autofree char *text = file_read(fixture, name);
    g_assert_cmpstr(text, ==, wanted);
}

struct fixture_case {
    const char *without;
    fixture_test *test;
};

static inline void fixture_run(const void *data)
{
    const struct fixture_case *row = data;
    g_autoptr(GError) error = NULL;
    g_setenv(KERNEL_WITHOUT_VARIABLE, row->without, true);
    struct fixture fixture = { .dir = g_dir_make_tmp("drover-node.XXXXXX", NULL) };
    g_assert_cmpint(g_chmod(fixture.dir, 01777), ==, 0);
    fixture.user = user_lookup(getuid(), getgid(), &error);
    fixture.root = cgroup_root_prepare(fixture.dir, &error);
    g_assert_no_error(error);

    row->test(&fixture);

    if (fixture.job) {
        job_kill(fixture.job);
        cgroup_remove(fixture.job, &error);
        g_assert_no_error(error);
    }
    cgroup_root_remove(fixture.root, &error);
    g_assert_no_error(error);
    char *remove[] = { "/bin/rm", "-rf", fixture.dir, NULL };
    g_assert_true(g_spawn_sync(NULL, remove, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL));
    cgroup_free(fixture.job);
    cgroup_free(fixture.root);
    message_free(fixture.user);
    g_free(fixture.dir);
}

static inline void fixture_add(const char *host, const char *without, const char *name,
                               fixture_test *test)
{
    struct fixture_case *row = g_new(struct fixture_case, 1);
    *row = (struct fixture_case){ without, test };
    g_autofree char *path = g_strdup_printf("/%s/%s", host, name);
    g_test_add_data_func_full(path, row, fixture_run, g_free);
}
