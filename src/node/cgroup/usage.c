/* What a cgroup has used. Where the kernel keeps no count, that of reaped children stands in. */
#include <sys/resource.h>

#include "node/cgroup/private.h"
#include "process/kernel.h"

static void oom_kills_visit(const struct cgroup_dir *dir, void *sum)
{
    *(uint64_t *)sum += cgroup_dir_number(dir, "memory.oom_control", "oom_kill");
}

uint64_t cgroup_oom_kills(struct cgroup *cgroup)
{
    const struct cgroup_dir *dir = cgroup_dir_for(cgroup, ROLE(MEMORY));
    uint64_t kills = 0;
    if (dir && dir->unified)
        kills = cgroup_dir_number(dir, "memory.events", "oom_kill");
    else if (dir)
        cgroup_dir_walk(dir, oom_kills_visit, &kills);
    return kills;
}

static bool dir_limit_was_reached(const struct cgroup_dir *dir)
{
    if (dir->unified)
        return cgroup_dir_number(dir, "memory.events", "oom") > 0;
    /* v1 has no count of the times that reclaim failed, and not every kernel keeps failcnt. */
    const uint64_t slack = 2 << 20; /* The charge that failed may have been for a huge page. */
    return cgroup_dir_number(dir, "memory.max_usage_in_bytes", NULL) + slack >=
           cgroup_dir_number(dir, "memory.limit_in_bytes", NULL);
}

bool cgroup_limit_was_reached(const struct cgroup *cgroup)
{
    for (; cgroup->parent; cgroup = cgroup->parent) {
        const struct cgroup_dir *dir = cgroup_dir_for(cgroup, ROLE(MEMORY));
        if (dir && dir_limit_was_reached(dir))
            return true;
    }
    return false;
}

const char *cgroup_memory_path(const struct cgroup *cgroup)
{
    const struct cgroup_dir *dir = cgroup_dir_for(cgroup, ROLE(MEMORY));
    const struct cgroup *root = cgroup;
    while (root->parent)
        root = root->parent;
    if (!dir)
        return NULL;
    const char *root_path = cgroup_dir_for(root, ROLE(MEMORY))->path;
    return dir->path + (strrchr(root_path, '/') - root_path);
}

bool cgroup_resident_read(const struct cgroup *cgroup, struct resident *resident)
{
    const struct cgroup_dir *dir = cgroup_dir_for(cgroup, ROLE(MEMORY));
    g_autofree char *text = dir ? cgroup_dir_read(dir, "memory.stat", NULL) : NULL;
    if (!text)
        return false;
    *resident = (struct resident){
        .anonymous = cgroup_text_number(text, dir->unified ? "anon" : "total_rss"),
        .shared = cgroup_text_number(text, dir->unified ? "shmem" : "total_shmem"),
    };
    return true;
}

bool cgroup_memory_sample(struct cgroup *cgroup)
{
    const struct cgroup_dir *dir = cgroup_dir_for(cgroup, ROLE(MEMORY));
    if (!dir ||
        (kernel_may_use("memory-peak") && (!dir->unified || cgroup_dir_has(dir, "memory.peak"))))
        return false;
    const char *file = dir->unified ? "memory.current" : "memory.usage_in_bytes";
    uint64_t bytes = cgroup_dir_number(dir, file, NULL);
    cgroup->highest_memory_seen = MAX(cgroup->highest_memory_seen, bytes);
    return true;
}

static void cpu_time_read(const struct cgroup_dir *dir, Usage *usage)
{
    if (dir->unified) {
        g_autofree char *text = cgroup_dir_read(dir, "cpu.stat", NULL);
        usage->user_cpu_us = cgroup_text_number(text, "user_usec");
        usage->system_cpu_us = cgroup_text_number(text, "system_usec");
        return;
    }
    /* Only the total is exact. The split is counted in clock ticks. */
    uint64_t total = cgroup_dir_number(dir, "cpuacct.usage", NULL) / 1000;
    g_autofree char *text = cgroup_dir_read(dir, "cpuacct.stat", NULL);
    double user = (double)cgroup_text_number(text, "user");
    double system = (double)cgroup_text_number(text, "system");
    usage->system_cpu_us = system > 0 ? (uint64_t)((double)total * (system / (user + system))) : 0;
    usage->user_cpu_us = total - usage->system_cpu_us;
}

static uint64_t microseconds(struct timeval time)
{
    return (uint64_t)time.tv_sec * G_USEC_PER_SEC + (uint64_t)time.tv_usec;
}

static void rusage_add(Usage *sum, const struct rusage *usage)
{
    sum->user_cpu_us += microseconds(usage->ru_utime);
    sum->system_cpu_us += microseconds(usage->ru_stime);
    sum->peak_memory_bytes = MAX(sum->peak_memory_bytes, (uint64_t)usage->ru_maxrss * 1024);
}

void cgroup_reaped_add(struct cgroup *cgroup, const struct rusage *usage)
{
    rusage_add(&cgroup->reaped, usage);
}

/* A job's processes are all children of the process that created its cgroup. */
static Usage reaped_usage(const struct cgroup *cgroup)
{
    Usage reaped = cgroup->reaped;
    struct rusage all;
    if (cgroup->created_here && !cgroup_is_nested(cgroup) && getrusage(RUSAGE_CHILDREN, &all) == 0)
        rusage_add(&reaped, &all);
    return reaped;
}

uint64_t cgroup_memory_peak(const struct cgroup *cgroup)
{
    const struct cgroup_dir *dir = cgroup_dir_for(cgroup, ROLE(MEMORY));
    const char *file = dir && dir->unified ? "memory.peak" : "memory.max_usage_in_bytes";
    uint64_t kept = dir && kernel_may_use("memory-peak") ? cgroup_dir_number(dir, file, NULL) : 0;
    return kept ?: MAX(cgroup->highest_memory_seen, reaped_usage(cgroup).peak_memory_bytes);
}

Usage cgroup_usage(struct cgroup *cgroup)
{
    Usage usage = USAGE__INIT;
    const struct cgroup_dir *cpu = cgroup_dir_for(cgroup, ROLE(CPU_TIME));
    if (cpu) {
        cpu_time_read(cpu, &usage);
    } else {
        Usage reaped = reaped_usage(cgroup);
        usage.user_cpu_us = reaped.user_cpu_us;
        usage.system_cpu_us = reaped.system_cpu_us;
    }
    return usage;
}
