/* Limits on processes. The kernel counts each thread as one. */
#include "base/input_limits.h"
#include "node/cgroup/private.h"

enum {
    BASE_PROCESSES = 16384,
    PROCESSES_PER_CPU = 2048,
    MAX_PIDS = 4 << 20, /* The kernel takes no higher limit. */
};

static uint32_t kernel_setting(const char *path)
{
    g_autofree char *text = NULL;
    uint64_t number =
        g_file_get_contents(path, &text, NULL, NULL) ? cgroup_text_number(text, NULL) : 0;
    return (uint32_t)MIN(number ?: MAX_PIDS, MAX_PIDS);
}

uint32_t node_process_capacity(void)
{
    static uint32_t capacity;
    if (!capacity) {
        uint32_t pids = kernel_setting("/proc/sys/kernel/pid_max");
        uint32_t threads = kernel_setting("/proc/sys/kernel/threads-max");
        capacity = MIN(pids, threads);
    }
    return capacity;
}

void cgroup_limits_processes_set(struct cgroup_limits *limits, const NodeSettings *settings,
                                 uint32_t cpus)
{
    if (settings->max_job_processes == PROCESSES_UNLIMITED)
        return;
    uint64_t half = node_process_capacity() / 2;
    uint64_t usual = MIN(BASE_PROCESSES + (uint64_t)PROCESSES_PER_CPU * cpus, half);
    limits->processes = (uint32_t)MIN(settings->max_job_processes ?: usual, MAX_PIDS);
    /* The user may fill the node with such jobs, and that must fail none of them. */
    uint64_t jobs = settings->size && cpus ? MAX(settings->size->cpus / cpus, 1) : 1;
    limits->user_processes = (uint32_t)MIN(jobs * limits->processes, MAX(half, limits->processes));
}

bool cgroup_processes_limit(struct cgroup *cgroup, const struct cgroup_limits *limits,
                            GError **error)
{
    const struct cgroup_dir *dir = cgroup_dir_for(cgroup, ROLE(PIDS));
    if (cgroup_is_nested(cgroup))
        cgroup->user_processes = cgroup->parent->user_processes;
    else if (!dir)
        cgroup->user_processes = limits->user_processes;
    return !dir || !limits->processes ||
           cgroup_dir_write_number(dir, "pids.max", limits->processes, error);
}

bool cgroup_root_processes_limit(const struct cgroup *root, const NodeSettings *settings,
                                 GError **error)
{
    const struct cgroup_dir *dir = cgroup_dir_for(root, ROLE(PIDS));
    if (!dir)
        return true;
    if (settings->max_job_processes == PROCESSES_UNLIMITED)
        return cgroup_dir_write(dir, "pids.max", "max", error);
    uint32_t capacity = node_process_capacity();
    return cgroup_dir_write_number(dir, "pids.max", capacity - capacity / 8, error);
}

uint32_t cgroup_user_processes(const struct cgroup *cgroup)
{
    return cgroup->user_processes;
}

bool cgroup_forks_were_refused(const struct cgroup *cgroup)
{
    const struct cgroup_dir *dir = cgroup_dir_for(cgroup, ROLE(PIDS));
    return dir && cgroup_dir_number(dir, "pids.events", "max") > 0;
}
