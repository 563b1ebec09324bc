#include "shepherd/meters/gpu.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "base/fd.h"
#include "ipc/local.h"
#include "model/gres.h"
#include "process/kernel.h"
#include "process/loop.h"

enum { LEAST_DEADLINE_SECONDS = 3, MAX_ANSWER_BYTES = 1 << 20, EXIT_NOT_RUN = 127 };

struct meter {
    const struct allocation *allocation;
    GPtrArray *command;
    GHashTable *usages; /* From a cgroup to its Usage. */
    uint32_t pause_seconds;
    struct watch timer; /* For the next sample, or for the deadline of this one. */
    struct watch helper;
    int answer; /* A file in memory, while a sample is being taken. */
    char failure[256];
};

static struct meter *meter; /* A shepherd has one job. */

static uint32_t interval_seconds(void)
{
    return meter->allocation->assignment->settings->gpu_sample_seconds;
}

static uint32_t deadline_seconds(void)
{
    return MAX(interval_seconds(), LEAST_DEADLINE_SECONDS);
}

struct load {
    uint32_t percent;
    uint64_t bytes;
};

static void load_add(struct load *load, const GpuSample__Use *use)
{
    load->percent += use->percent;
    load->bytes += use->memory_bytes;
}

/* Each task leads a session, which its children share. */
static struct load *task_load_of(GHashTable *tasks, uint32_t pid)
{
    void *session = GINT_TO_POINTER(getsid((pid_t)pid));
    if (!g_hash_table_contains(tasks, session))
        g_hash_table_insert(tasks, session, g_new0(struct load, 1));
    return g_hash_table_lookup(tasks, session);
}

/* Takes the uses of the cgroup's processes out of the sample. */
static void usage_take(const struct cgroup *cgroup, Usage *usage, GpuSample *sample)
{
    g_autoptr(GArray) pids = cgroup_processes(cgroup);
    g_autoptr(GHashTable) members = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < pids->len; i++)
        g_hash_table_add(members, GINT_TO_POINTER(g_array_index(pids, pid_t, i)));
    g_autoptr(GHashTable) tasks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct load all = { 0 };
    for (size_t i = 0; i < sample->n_uses; i++) {
        GpuSample__Use *use = sample->uses[i];
        if (!use->pid || !g_hash_table_contains(members, GUINT_TO_POINTER(use->pid)))
            continue;
        struct load *task = task_load_of(tasks, use->pid);
        load_add(task, use);
        load_add(&all, use);
        usage->task_gpu_percent = MAX(usage->task_gpu_percent, task->percent);
        usage->task_gpu_memory_bytes = MAX(usage->task_gpu_memory_bytes, task->bytes);
        use->pid = 0;
    }
    usage->gpu_percent = MAX(usage->gpu_percent, all.percent);
    usage->gpu_memory_bytes = MAX(usage->gpu_memory_bytes, all.bytes);
    usage->gpu_samples++;
}

static void step_usage_take(void *cgroup, void *usage, void *sample)
{
    if (cgroup != meter->allocation->cgroup)
        usage_take(cgroup, usage, sample);
}

static Usage *job_usage(void)
{
    return g_hash_table_lookup(meter->usages, meter->allocation->cgroup);
}

/* The pause starts at a second and doubles, so that short jobs have figures too. */
static void sample_schedule(void)
{
    fd_close(&meter->answer);
    meter->pause_seconds =
        (uint32_t)CLAMP(2 * (uint64_t)meter->pause_seconds, 1, interval_seconds());
    watch_until(&meter->timer, seconds_from_now(meter->pause_seconds));
}

static void sample_lose(const char *cause)
{
    if (!job_usage()->lost_gpu_samples++)
        g_warning("%s: a GPU sample was lost: %s",
                  attempt_name(meter->allocation->assignment->id).text, cause);
    g_strlcpy(meter->failure, cause, sizeof(meter->failure));
    sample_schedule();
}

static GpuSample *answer_read(GError **error)
{
    int status = meter->helper.wait_status;
    if (WIFSIGNALED(status)) {
        fault_set(error, FAULT__CODE__SYSTEM, "drover-gpu died in NVML: %s",
                  g_strsignal(WTERMSIG(status)));
        return NULL;
    }
    g_autofree char *packed = g_malloc(MAX_ANSWER_BYTES);
    ssize_t size = status == 0 ? pread(meter->answer, packed, MAX_ANSWER_BYTES, 0) : -1;
    AUTO_MESSAGE GpuSample *sample =
        size >= 0 ? message_unpack(&gpu_sample__descriptor, packed, (size_t)size, NULL) : NULL;
    if (sample && !*sample->failure)
        return g_steal_pointer(&sample);
    if (sample)
        fault_set(error, FAULT__CODE__SYSTEM, "%s", sample->failure);
    else
        fault_set(error, FAULT__CODE__SYSTEM, "%s exited with %d and no usable sample",
                  (char *)meter->command->pdata[0], WEXITSTATUS(status));
    return NULL;
}

static void helper_ended(void *unused)
{
    if (meter->answer < 0) /* It was given up at its deadline. */
        return;
    g_autoptr(GError) error = NULL;
    AUTO_MESSAGE GpuSample *sample = answer_read(&error);
    if (!sample) {
        sample_lose(error->message);
        return;
    }
    g_hash_table_foreach(meter->usages, step_usage_take, sample);
    usage_take(meter->allocation->cgroup, job_usage(), sample);
    sample_schedule();
}

/* Forked, since a spawn cannot make it die with the shepherd. */
static bool sampler_start(GError **error)
{
    meter->answer = memfd_create("gpu-sample", MFD_CLOEXEC);
    pid_t pid = meter->answer >= 0 ? fork() : -1;
    if (pid < 0)
        return fault_set_errno(error, "cannot start drover-gpu");
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(meter->answer, STDOUT_FILENO);
        kernel_close_from(STDERR_FILENO + 1, true);
        execv(meter->command->pdata[0], (char **)meter->command->pdata);
        _exit(EXIT_NOT_RUN);
    }
    watch_child(&meter->helper, pid);
    watch_until(&meter->timer, seconds_from_now(deadline_seconds()));
    return true;
}

/* One that is stuck in the driver may outlive SIGKILL, and no other is started while it does. */
static void timer_expired(void *unused)
{
    g_autoptr(GError) error = NULL;
    if (watch_child_lives(&meter->helper)) {
        kill(meter->helper.child, SIGKILL);
        fault_set(&error, FAULT__CODE__TIMED_OUT, "drover-gpu hung in NVML for %u s",
                  deadline_seconds());
    } else if (meter->answer < 0) { /* Otherwise it has just ended, and helper_ended() is due. */
        sampler_start(&error);
    }
    if (error)
        sample_lose(error->message);
}

/* NULL if none of the GPUs is NVIDIA's. */
static GPtrArray *command_make(const GArray *gpus, uint32_t seconds)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(words, local_program_path("drover-gpu"));
    g_ptr_array_add(words, g_strdup("sample"));
    g_ptr_array_add(words, g_strdup_printf("%u", seconds));
    guint fixed = words->len;
    for (guint i = 0; i < gpus->len; i++) {
        const Device *gpu = g_array_index(gpus, struct held_gpu, i).device;
        char *file = device_file_find(gpu, NVIDIA_FILE_STEM);
        if (file)
            g_ptr_array_add(words, file);
    }
    if (words->len == fixed)
        return NULL;
    g_ptr_array_add(words, NULL);
    return g_steal_pointer(&words);
}

void gpu_meter_start(const struct allocation *allocation)
{
    uint32_t seconds = allocation->assignment->settings->gpu_sample_seconds;
    const GArray *gpus = allocation->devices.gpus;
    GPtrArray *command = gpus && seconds ? command_make(gpus, seconds) : NULL;
    if (!command)
        return;
    meter = g_new(struct meter, 1);
    *meter = (struct meter){
        .allocation = allocation,
        .command = command,
        .usages = g_hash_table_new_full(NULL, NULL, NULL, message_free),
        .timer.wake = timer_expired,
        .helper.wake = helper_ended,
        .answer = -1,
    };
    gpu_meter_step_add(allocation->cgroup);
    sample_schedule();
}

void gpu_meter_stop(void)
{
    if (!meter)
        return;
    if (watch_child_lives(&meter->helper))
        kill(meter->helper.child, SIGKILL);
    watch_cancel(&meter->helper);
    watch_cancel(&meter->timer);
    fd_close(&meter->answer);
}

void gpu_meter_step_add(const struct cgroup *cgroup)
{
    if (meter)
        g_hash_table_insert(meter->usages, (void *)cgroup, message_new(&usage__descriptor));
}

void gpu_meter_step_remove(const struct cgroup *cgroup)
{
    if (meter)
        g_hash_table_remove(meter->usages, cgroup);
}

void gpu_meter_read(const struct cgroup *cgroup, Usage *usage)
{
    const Usage *metered = meter ? g_hash_table_lookup(meter->usages, cgroup) : NULL;
    if (!metered)
        return;
    usage->gpu_percent = metered->gpu_percent;
    usage->gpu_memory_bytes = metered->gpu_memory_bytes;
    usage->task_gpu_percent = metered->task_gpu_percent;
    usage->task_gpu_memory_bytes = metered->task_gpu_memory_bytes;
    usage->gpu_samples = metered->gpu_samples;
    usage->lost_gpu_samples = metered->lost_gpu_samples;
    if (metered->lost_gpu_samples)
        usage->gpu_sample_failure = meter->failure;
}
