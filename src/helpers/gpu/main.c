/*
 * drover-gpu: the one program that loads NVML. It answers one question and exits, so whatever the
 * library does to it costs one answer.
 *
 *   drover-gpu detect                  prints a DeviceReport, with the kernel's CPUs as cores
 *   drover-gpu detect-listed           the same, but a host with no trace of the driver has no GPU
 *   drover-gpu detect-amd              the same for AMD's GPUs, without NVML
 *   drover-gpu sample SECONDS FILE...  prints a GpuSample of those GPUs' last SECONDS
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/bitmap.h"
#include "base/fault.h"
#include "base/order.h"
#include "base/units.h"
#include "helpers/gpu/amdgpu.h"
#include "helpers/gpu/nvml.h"
#include "model/gres.h"
#include "node/topology.h"
#include "proto/message.h"

enum { EXIT_USAGE = 2, MAX_PROCESSES = 4096, WORD_BITS = 8 * sizeof(unsigned long) };

/* Sets the GPU's file. */
static struct nvml_gpu *gpu_open(const struct nvml *nvml, unsigned index, char **file,
                                 GError **error)
{
    struct nvml_gpu *gpu;
    unsigned minor;
    g_autofree char *what = g_strdup_printf("reach GPU %u", index);
    if (!nvml_check(nvml, nvml->gpu_get(index, &gpu), what, error) ||
        !nvml_check(nvml, nvml->minor(gpu, &minor), what, error))
        return NULL;
    *file = g_strdup_printf(NVIDIA_FILE_STEM "%u", minor);
    return gpu;
}

static bool gpus_count(struct nvml *nvml, unsigned *count, GError **error)
{
    if (!nvml_load(nvml, error) || !nvml_check(nvml, nvml->gpu_count(count), "count GPUs", error))
        return false;
    *count = MIN(*count, MAX_NODE_DEVICES);
    return true;
}

/* "NVIDIA A100-SXM4" is "nvidia_a100-sxm4", as in Slurm. */
static void type_read(const struct nvml *nvml, struct nvml_gpu *gpu, Device *device)
{
    char name[NVML_NAME_BYTES + 1] = "";
    nvml->name(gpu, name, NVML_NAME_BYTES);
    g_autofree char *type = g_ascii_strdown(name, -1);
    message_text_set(&device->type, g_strcanon(type, G_CSET_a_2_z G_CSET_DIGITS "-.", '_'));
}

static void near_cpus_read(const struct nvml *nvml, struct nvml_gpu *gpu, Device *device)
{
    unsigned long words[MAX_KERNEL_CPUS / WORD_BITS] = { 0 };
    if (nvml->near_cpus(gpu, G_N_ELEMENTS(words), words) != NVML_SUCCESS)
        return;
    g_autoptr(Bitmap) cpus = bitmap_new(MAX_KERNEL_CPUS);
    for (size_t cpu = 0; cpu < cpus->size; cpu++)
        if (words[cpu / WORD_BITS] >> cpu % WORD_BITS & 1)
            bitmap_set(cpus, cpu);
    g_autoptr(GString) text = g_string_new(NULL);
    bitmap_format(text, cpus);
    message_text_set(&device->cores, text->str);
}

static void uuid_read(const struct nvml *nvml, struct nvml_gpu *gpu, Device *device)
{
    char uuid[NVML_UUID_BYTES + 1] = "";
    if (nvml->uuid && nvml->uuid(gpu, uuid, NVML_UUID_BYTES) == NVML_SUCCESS)
        message_text_set(&device->uuid, uuid);
}

static bool mode_read(const struct nvml *nvml, struct nvml_gpu *gpu, Device *device, GError **error)
{
    unsigned current = 0, pending = 0;
    enum nvml_result result =
        nvml->mig_mode ? nvml->mig_mode(gpu, &current, &pending) : NVML_NOT_SUPPORTED;
    if (result == NVML_SUCCESS && current == NVML_MIG_ENABLED)
        device->flags |= DEVICE__FLAG__MIG_MODE;
    return result == NVML_NOT_SUPPORTED || nvml_check(nvml, result, "read a GPU's MIG mode", error);
}

struct found_gpu {
    uint64_t pci_address;
    Device *device;
};

static bool gpu_detect(const struct nvml *nvml, unsigned index, GArray *found, GError **error)
{
    g_autofree char *file = NULL;
    struct nvml_gpu *gpu = gpu_open(nvml, index, &file, error);
    AUTO_MESSAGE Device *device = message_new(&device__descriptor);
    struct nvml_pci pci = { 0 };
    if (!gpu || !mode_read(nvml, gpu, device, error) ||
        (nvml->pci && !nvml_check(nvml, nvml->pci(gpu, &pci), "read a GPU's PCI address", error)))
        return false;
    message_text_set(&device->name, GRES_GPU);
    message_text_set(&device->file, file);
    type_read(nvml, gpu, device);
    uuid_read(nvml, gpu, device);
    near_cpus_read(nvml, gpu, device);
    struct found_gpu entry = { (uint64_t)pci.domain << 32 | pci.bus << 8 | pci.device,
                               g_steal_pointer(&device) };
    g_array_append_val(found, entry);
    return true;
}

static int pci_compare(const void *first, const void *second)
{
    const struct found_gpu *one = first, *other = second;
    return ORDER_OF(one->pci_address, other->pci_address);
}

/*
 * In the order of the PCI bus, which CUDA can be told to count in. Neither NVML's indexes nor the
 * files' numbers need follow it. A GPU that has fallen off the bus does not hide the others.
 */
static DeviceReport *detect(bool driver_is_optional)
{
    DeviceReport *report = message_new(&device_report__descriptor);
    if (driver_is_optional && !nvml_is_expected())
        return report;
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct found_gpu));
    struct nvml nvml;
    unsigned count = 0;
    if (gpus_count(&nvml, &count, &error))
        for (unsigned i = 0; i < count; i++)
            gpu_detect(&nvml, i, found, error ? NULL : &error);
    g_array_sort(found, pci_compare);
    report->detected = g_new(Device *, found->len);
    for (guint i = 0; i < found->len; i++)
        report->detected[report->n_detected++] = g_array_index(found, struct found_gpu, i).device;
    message_text_set(&report->failure, error ? error->message : NULL);
    return report;
}

static GpuSample__Use *use_add(GpuSample *sample, unsigned pid)
{
    GpuSample__Use *use = message_new(&gpu_sample__use__descriptor);
    use->pid = pid;
    sample->uses = g_renew(GpuSample__Use *, sample->uses, sample->n_uses + 1);
    return sample->uses[sample->n_uses++] = use;
}

static bool memory_sample(const struct nvml *nvml, struct nvml_gpu *gpu, GpuSample *sample,
                          GError **error)
{
    static struct nvml_process processes[MAX_PROCESSES];
    unsigned count = MAX_PROCESSES;
    if (!nvml_check(nvml, nvml->processes(gpu, &count, processes), "list processes", error))
        return false;
    for (unsigned i = 0; i < MIN(count, MAX_PROCESSES); i++)
        if (processes[i].memory_bytes != NVML_UNKNOWN_BYTES)
            use_add(sample, processes[i].pid)->memory_bytes = processes[i].memory_bytes;
    return true;
}

static bool activity_sample(const struct nvml *nvml, struct nvml_gpu *gpu, uint64_t since_us,
                            GpuSample *sample, GError **error)
{
    static struct nvml_activity activities[MAX_PROCESSES];
    unsigned count = MAX_PROCESSES;
    enum nvml_result result = nvml->activities(gpu, activities, &count, since_us);
    /* The first is an idle GPU. The second is one that cannot tell, whose memory still counts. */
    if (result == NVML_NOT_FOUND || result == NVML_NOT_SUPPORTED)
        return true;
    if (!nvml_check(nvml, result, "measure processes", error))
        return false;
    /* A process that has several entries counts once, with the highest. */
    g_autoptr(GHashTable) uses = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < MIN(count, MAX_PROCESSES); i++) {
        void *key = GUINT_TO_POINTER(activities[i].pid);
        GpuSample__Use *use = g_hash_table_lookup(uses, key) ?: use_add(sample, activities[i].pid);
        g_hash_table_insert(uses, key, use);
        if (activities[i].compute_percent <= 100)
            use->percent = MAX(use->percent, activities[i].compute_percent);
    }
    return true;
}

static bool sample_fill(GpuSample *sample, uint64_t seconds, char **files, GError **error)
{
    struct nvml nvml;
    unsigned count, found = 0;
    if (!gpus_count(&nvml, &count, error))
        return false;
    uint64_t since_us = (uint64_t)g_get_real_time() - seconds * G_USEC_PER_SEC;
    for (unsigned i = 0; i < count; i++) {
        g_autofree char *file = NULL;
        struct nvml_gpu *gpu = gpu_open(&nvml, i, &file, NULL);
        if (!gpu || !g_strv_contains((const char *const *)files, file))
            continue;
        found++;
        if (!memory_sample(&nvml, gpu, sample, error) ||
            !activity_sample(&nvml, gpu, since_us, sample, error))
            return false;
    }
    return found == g_strv_length(files) ||
           fault_set(error, FAULT__CODE__SYSTEM, "NVML reaches %u of the job's %u GPUs", found,
                     g_strv_length(files));
}

static GpuSample *sample_take(uint64_t seconds, char **files)
{
    GpuSample *sample = message_new(&gpu_sample__descriptor);
    g_autoptr(GError) error = NULL;
    if (!sample_fill(sample, seconds, files, &error))
        message_text_set(&sample->failure, error->message);
    return sample;
}

int main(int count, char **words)
{
    uint64_t seconds = 0;
    bool is_amd = count == 2 && g_str_equal(words[1], "detect-amd");
    bool is_listed = count == 2 && g_str_equal(words[1], "detect-listed");
    bool detects = is_amd || is_listed || (count == 2 && g_str_equal(words[1], "detect"));
    if (!detects && !(count > 3 && g_str_equal(words[1], "sample") &&
                      count_parse(words[2], 1, UINT32_MAX, &seconds, NULL))) {
        fputs(
            "drover-gpu asks NVML about this node's GPUs, for drover-agent and drover-shepherd.\n",
            stderr);
        return EXIT_USAGE;
    }
    /* A library that crashes must not fill the disk, nor one that prints spoil the answer. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
    FILE *out = fdopen(dup(STDOUT_FILENO), "w");
    if (!out || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return EXIT_FAILURE;

    void *answer = is_amd    ? amdgpu_detect()
                   : detects ? (void *)detect(is_listed)
                             : sample_take(seconds, words + 3);
    ProtobufCBinaryData packed = binary_borrow(message_pack(answer));
    bool written = (!packed.len || fwrite(packed.data, packed.len, 1, out)) && fflush(out) == 0;
    _exit(written ? EXIT_SUCCESS : EXIT_FAILURE); /* Skips the library's exit handlers. */
}
