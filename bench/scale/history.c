/* A year of finished jobs, written as the controller writes them, and sacct's search of it. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/statvfs.h>

#include "base/fd.h"
#include "base/input_limits.h"
#include "base/units.h"
#include "scale.h"
#include "store/store.h"

enum {
    JOBS = 10000000,
    DAYS = 365,
    DAY_SECONDS = 24 * 3600,
    WAIT_SECONDS = 60,
    RUN_SECONDS = 1200,
    JOBS_PER_COMMIT = 20000,
    DISK_BYTES_PER_JOB = 600,
    SAMPLES = 20,
};

struct year {
    unsigned jobs;
    int64_t start;
};

static int64_t submit_time(const struct year *year, unsigned number)
{
    return year->start + (int64_t)number * DAYS * DAY_SECONDS / year->jobs;
}

static void job_put(struct batch *batch, const struct year *year, unsigned number)
{
    struct sample sample;
    sample_fill(&sample, number);
    sample.shape.partitions = "main";
    uint32_t cpus = sample.shape.cpus_per_task;
    uint8_t cpu_ids[NODE_CPUS / 8] = { (uint8_t)((1 << cpus) - 1) };
    NodeAlloc alloc = NODE_ALLOC__INIT;
    alloc.cpus = cpus;
    alloc.tasks = 1;
    alloc.cpu_ids = (ProtobufCBinaryData){ sizeof(cpu_ids), cpu_ids };
    alloc.node_incarnation = 1;
    alloc.released = true;
    Usage usage = USAGE__INIT;
    usage.user_cpu_us = (uint64_t)cpus * RUN_SECONDS * G_USEC_PER_SEC;
    usage.peak_memory_bytes = 1 << 30;
    Step script = STEP__INIT;
    script.id = STEP_BATCH;
    script.state = JOB__STATE__COMPLETED;
    script.usage = &usage;
    Run run = RUN__INIT;
    run.nodes = "n1";
    run.partition = "main";
    run.allocs = &(NodeAlloc *){ &alloc };
    run.n_allocs = 1;
    run.batch = &script;
    Job job = JOB__INIT;
    job.id = number + 1;
    job.uid = job.gid = sample.uid;
    job.state = JOB__STATE__COMPLETED;
    job.terms = &sample.terms;
    job.partitions = "main";
    job.node_count = job.requested_nodes = 1;
    job.cpu_count = job.requested_cpus = cpus;
    job.submit_time = job.eligible_time = submit_time(year, number);
    run.start_time = job.submit_time + WAIT_SECONDS;
    job.end_time = run.start_time + RUN_SECONDS;
    job.run = &run;
    g_autoptr(GBytes) shape = message_pack(&sample.shape);
    g_autoptr(GBytes) details = message_pack(&sample.details);
    batch_job_put(batch, &(struct job_record){ &job, shape, details });
}

static void room_check(const char *dir, unsigned jobs)
{
    struct statvfs disk;
    uint64_t needed = (uint64_t)jobs * DISK_BYTES_PER_JOB;
    if (statvfs(dir, &disk) == 0 && disk.f_bavail * disk.f_frsize < needed)
        fail("%s needs %u MiB free: choose another with --dir", dir, (unsigned)(needed >> 20));
}

static void batch_commit(void *batch, void *store)
{
    g_autoptr(GError) error = NULL;
    store_commit(store, batch, &error);
    error_check(error);
    batch_free(batch);
}

/* Each batch is made while the last is committed. */
static void store_fill(const char *dir, const struct year *year)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Store) store = store_open(dir, STORE_WRITE, &error);
    error_check(error);
    GThreadPool *writer = NULL;
    for (unsigned number = 0; number < year->jobs;) {
        struct batch *batch = batch_new();
        for (unsigned end = MIN(number + JOBS_PER_COMMIT, year->jobs); number < end; number++)
            job_put(batch, year, number);
        batch_identity_put(batch, 0, number);
        if (writer)
            g_thread_pool_free(writer, false, true);
        writer = g_thread_pool_new(batch_commit, store, 1, false, NULL);
        g_thread_pool_push(writer, batch, NULL);
    }
    g_thread_pool_free(writer, false, true);
}

static double one_job_time(const struct rig *rig, const struct year *year, unsigned number)
{
    return rig_command(rig, 2, "sacct -n -j %u", number + 1); /* The job and its batch step. */
}

/* That job's user, for a day from its submission. */
static double one_day_time(const struct rig *rig, const struct year *year, unsigned number)
{
    uint32_t uid = sample_uid(number);
    int64_t since = submit_time(year, number), until = since + DAY_SECONDS;
    while (number > 0 && submit_time(year, number - 1) + WAIT_SECONDS + RUN_SECONDS >= since)
        number--;
    unsigned found = 0;
    for (; number < year->jobs && submit_time(year, number) <= until; number++)
        found += sample_uid(number) == uid;
    g_autoptr(GString) window = g_string_new("-S ");
    date_format(window, since);
    date_format(g_string_append(window, " -E "), until);
    return rig_command(rig, 2 * found, "sacct -n -u %u %s", uid, window->str);
}

typedef double search_time(const struct rig *rig, const struct year *year, unsigned number);

static double searches_time(const struct rig *rig, const struct year *year, search_time *search,
                            unsigned percent)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1); /* The same jobs each time. */
    double samples[SAMPLES];
    for (unsigned i = 0; i < SAMPLES; i++)
        samples[i] = search(rig, year, (unsigned)g_rand_int_range(random, 0, (int)year->jobs));
    return percentile(samples, SAMPLES, percent);
}

/* Returns its size in MiB. */
static double store_evict(const char *dir)
{
    g_autofree char *path = g_build_filename(dir, STORE_FILE, NULL);
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) != 0)
        fail("cannot drop %s from the kernel's cache", path);
    return (double)lseek(fd, 0, SEEK_END) / (1 << 20);
}

void history_measure(void)
{
    struct year year = { scaled(JOBS), time(NULL) - (DAYS + 2) * DAY_SECONDS };
    printf("%u finished jobs\n", year.jobs);
    g_autoptr(Rig) rig = rig_new("history", 1);
    /* In which no hour comes twice. */
    g_setenv("TZ", "UTC", true);
    rig->environment = g_environ_setenv(rig->environment, "TZ", "UTC", true);
    room_check(rig->state_dir, year.jobs);
    double start = seconds_now();
    store_fill(rig->state_dir, &year);
    figure("writing them", seconds_now() - start, "s", NO_TARGET);
    figure("the store's size", store_evict(rig->state_dir), "MiB", NO_TARGET);

    rig_start(rig);
    figure("sacct for one job, from disk: median", searches_time(rig, &year, one_job_time, 50),
           "ms", NO_TARGET);
    figure("sacct for one user's day, from disk: median",
           searches_time(rig, &year, one_day_time, 50), "ms", NO_TARGET);
    figure("sacct for one job, cached: slowest", searches_time(rig, &year, one_job_time, 100), "ms",
           50);
    figure("sacct for one user's day, cached: slowest",
           searches_time(rig, &year, one_day_time, 100), "ms", 50);
}
