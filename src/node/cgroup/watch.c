/* One descriptor for all that can happen to a cgroup, with a timer for what has no event. */
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "base/fault.h"
#include "base/fd.h"
#include "node/cgroup/private.h"

#define SAMPLE_US G_USEC_PER_SEC
#define OOM_SETTLE_US (100 * G_TIME_SPAN_MILLISECOND)
#define FIRST_SWEEP_US (2 * G_TIME_SPAN_MILLISECOND)
#define SLOWEST_SWEEP_US G_USEC_PER_SEC

enum source { SOURCE_TIMER, SOURCE_POPULATED, SOURCE_MEMORY, SOURCE_V1_OOM, SOURCE_COUNT };

struct cgroup_watch {
    int epoll;
    int sources[SOURCE_COUNT];
    bool sampling;
    int64_t oom_time; /* v1 announces that memory has run out before it picks a victim. */
};

void cgroup_watch_free(struct cgroup_watch *watch)
{
    fd_close(&watch->epoll);
    for (size_t i = 0; i < SOURCE_COUNT; i++)
        fd_close(&watch->sources[i]);
    g_free(watch);
}

/* Takes the descriptor. Sources are edge-triggered, so that none has to be read. */
static bool source_add(struct cgroup_watch *watch, enum source source, int fd, uint32_t events)
{
    struct epoll_event event = { .events = events | EPOLLET, .data.u32 = source };
    watch->sources[source] = fd;
    return fd >= 0 && epoll_ctl(watch->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
}

static bool file_add(struct cgroup_watch *watch, enum source source, const struct cgroup_dir *dir,
                     const char *file)
{
    return source_add(watch, source, openat(dir->fd, file, O_RDONLY | O_CLOEXEC), EPOLLPRI);
}

static bool v1_oom_add(struct cgroup_watch *watch, const struct cgroup_dir *dir)
{
    AUTO_FD int control = openat(dir->fd, "memory.oom_control", O_RDONLY | O_CLOEXEC);
    if (control < 0 || !source_add(watch, SOURCE_V1_OOM, eventfd(0, EFD_CLOEXEC), EPOLLIN))
        return false;
    g_autofree char *request = g_strdup_printf("%d %d", watch->sources[SOURCE_V1_OOM], control);
    /* Real-time kernels have no such event. The kill is then found when the job ends. */
    return cgroup_dir_write(dir, "cgroup.event_control", request, NULL) || errno == EOPNOTSUPP;
}

static bool sources_add(struct cgroup_watch *watch, const struct cgroup *cgroup)
{
    const struct cgroup_dir *track = cgroup_dir_for(cgroup, ROLE(TRACK));
    const struct cgroup_dir *memory = cgroup_dir_for(cgroup, ROLE(MEMORY));
    if (!source_add(watch, SOURCE_TIMER, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), EPOLLIN))
        return false;
    if (track && track->unified && !file_add(watch, SOURCE_POPULATED, track, "cgroup.events"))
        return false;
    if (!memory)
        return true;
    return memory->unified ? file_add(watch, SOURCE_MEMORY, memory, "memory.events")
                           : v1_oom_add(watch, memory);
}

int cgroup_watch(struct cgroup *cgroup, GError **error)
{
    if (cgroup->watch)
        return cgroup->watch->epoll;
    struct cgroup_watch *watch = g_new0(struct cgroup_watch, 1);
    for (size_t i = 0; i < SOURCE_COUNT; i++)
        watch->sources[i] = -1;
    watch->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (watch->epoll < 0 || !sources_add(watch, cgroup)) {
        fault_set_errno(error, "cannot watch the cgroup %s", cgroup->name);
        cgroup_watch_free(watch);
        return -1;
    }
    watch->sampling = cgroup_memory_sample(cgroup);
    cgroup->watch = watch;
    cgroup_watch_schedule(cgroup);
    return watch->epoll;
}

void cgroup_watch_schedule(struct cgroup *cgroup)
{
    const struct cgroup_watch *watch = cgroup->watch;
    if (!watch)
        return;
    int64_t now = g_get_monotonic_time();
    int64_t wait;
    if (cgroup->sweep_time) /* Ever less often, since a process may be unkillable for hours. */
        wait = CLAMP((now - cgroup->sweep_time) / 2, FIRST_SWEEP_US, SLOWEST_SWEEP_US);
    else if (watch->oom_time && now - watch->oom_time < G_USEC_PER_SEC)
        wait = OOM_SETTLE_US;
    else if (watch->sampling)
        wait = SAMPLE_US;
    else
        return;
    struct itimerspec timer = {
        .it_value = { .tv_sec = wait / G_USEC_PER_SEC, .tv_nsec = wait % G_USEC_PER_SEC * 1000 },
    };
    timerfd_settime(watch->sources[SOURCE_TIMER], 0, &timer, NULL);
}

void cgroup_watch_refresh(struct cgroup *cgroup)
{
    struct cgroup_watch *watch = cgroup->watch;
    if (!watch)
        return;
    struct epoll_event events[SOURCE_COUNT];
    int count = epoll_wait(watch->epoll, events, SOURCE_COUNT, 0);
    for (int i = 0; i < count; i++)
        if (events[i].data.u32 == SOURCE_V1_OOM)
            watch->oom_time = g_get_monotonic_time();
    if (watch->sampling)
        cgroup_memory_sample(cgroup);
    cgroup_watch_schedule(cgroup);
}
