#include "shepherd/trial.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "base/fd.h"
#include "node/cgroup/root.h"
#include "node/launch.h"

#define TRIAL "trial"
enum { TRIAL_MEMORY_BYTES = 256 << 20 };

static bool script_write(const char *path, GError **error)
{
    static const char text[] = "#!/bin/sh\n";
    AUTO_FD int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0700);
    return (file >= 0 && write(file, text, strlen(text)) >= 0) ||
           fault_set_errno(error, "cannot write %s", path);
}

static bool script_run(struct cgroup *cgroup, char *path, GError **error)
{
    User user = USER__INIT;
    user.uid = geteuid();
    user.gid = getegid();
    const struct launch_plan plan = {
        .cgroup = cgroup,
        .user = &user,
        .work_dir = "/",
        .streams = { { "/dev/null" }, { "/dev/null" }, { "/dev/null" } },
        .program = path,
        .arguments = (char *[]){ path, NULL },
        .environment = (char *[]){ USUAL_TMPDIR, NULL },
    };
    g_autoptr(LaunchHandle) launch = launch_start(&plan, error);
    if (!launch)
        return false;
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(launch_pid(launch), &status, 0));
    if (launch_outcome(launch, error) > LAUNCH_DONE)
        return false;
    return status == 0 || fault_set(error, FAULT__CODE__SYSTEM,
                                    "an empty script ended with wait status %d", status);
}

static bool script_confine(struct cgroup *root, char *path, GError **error)
{
    g_autoptr(Bitmap) cpus = cgroup_effective_cpus(root, NULL);
    /* With all of the root's CPUs, it would need no cpuset of its own. */
    if (cpus && bitmap_count(cpus) > 1)
        bitmap_clear(cpus, bitmap_next(cpus, 0));
    const struct cgroup_limits limits = { cpus, TRIAL_MEMORY_BYTES, .limit_swap = true };
    g_autoptr(Cgroup) cgroup = cgroup_create(root, TRIAL, &limits, error);
    if (!cgroup)
        return false;
    bool ran = script_run(cgroup, path, error);
    return cgroup_remove(cgroup, ran ? error : NULL) && ran;
}

bool trial_run(const char *spool_dir, GError **error)
{
    g_autofree char *path = g_build_filename(spool_dir, TRIAL, NULL);
    g_autoptr(Cgroup) root = cgroup_root_open(spool_dir, error);
    bool ran = root && script_write(path, error) && script_confine(root, path, error);
    unlink(path);
    return ran;
}
