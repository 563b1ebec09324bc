/*
 * Jobs that pass through without end. The controller keeps an ended job for minutes, and its token
 * for longer, so its clocks are moved on as jobs end, to make the soak last hours.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "scale.h"

enum { JOBS = 500000, NODES = 100, WAVES = 500, WAVE_SECONDS = 15, WARMING_WAVES = 200 };

/* See fast_clock.c. */
static int64_t *lead_share(struct rig *rig)
{
    g_autofree char *path = g_build_filename(rig->dir, "lead", NULL);
    AUTO_FD int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    int64_t *lead = fd < 0 || ftruncate(fd, sizeof(*lead)) < 0
                        ? MAP_FAILED
                        : mmap(NULL, sizeof(*lead), PROT_WRITE, MAP_SHARED, fd, 0);
    if (lead == MAP_FAILED)
        fail("cannot share %s: %s", path, g_strerror(errno));
    rig->environment = g_environ_setenv(rig->environment, "CLOCK_LEAD_FILE", path, true);
    rig->environment = g_environ_setenv(rig->environment, "LD_PRELOAD", FAST_CLOCK_PATH, true);
    return lead;
}

/* A second at a time, since the controller would take a longer leap for a pause of its own. */
static void clocks_advance(int64_t *lead, const struct fleet *fleet)
{
    for (int second = 0; second < WAVE_SECONDS; second++) {
        __atomic_add_fetch(lead, 1, __ATOMIC_RELAXED);
        fleet_heartbeats_send(fleet);
        loop_run(0.002);
    }
}

void soak_measure(void)
{
    unsigned wave_jobs = scaled(JOBS) / WAVES;
    printf("%u jobs run, in what the controller takes for two hours\n", wave_jobs * WAVES);
    g_autoptr(Rig) rig = rig_new("soak", NODES);
    int64_t *lead = lead_share(rig);
    rig_start(rig);
    g_autoptr(Fleet) fleet = fleet_new(rig);
    g_autoptr(Crowd) crowd = crowd_new(rig);
    fleet->ends_jobs = true;

    double start = seconds_now(), warm = 0;
    for (unsigned wave = 1; wave <= WAVES; wave++) {
        crowd_submit(crowd, wave_jobs);
        loop_until(&fleet->forgotten, crowd->submitted, "jobs have ended");
        clocks_advance(lead, fleet);
        if (wave == WARMING_WAVES)
            warm = rig_mib(rig, "VmHWM");
    }
    figure("running them", seconds_now() - start, "s", NO_TARGET);
    figure("the controller's peak memory after two fifths", warm, "MiB", NO_TARGET);
    figure("its growth over the rest", 100 * (rig_mib(rig, "VmHWM") / warm - 1), "%", 5);
    munmap(lead, sizeof(*lead));
}
