/*
 * A stand-in for libnvidia-ml.so.1, which answers from files in the directory $LD_LIBRARY_PATH:
 *
 *   gpus    MINOR CPU_MASK NAME, for each GPU. The mask is hexadecimal.
 *   buses   MINOR BUS, for a GPU whose place on the PCI bus is not its place in `gpus`.
 *   mig     MINOR, for each GPU in MIG mode.
 *   uses    MINOR PID PERCENT MIB, for each process on each GPU.
 *   faults  A directory. Each start of the library takes one file from it, and does as its name
 * begins.
 */
#include <dirent.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SUCCESS,
    NOT_SUPPORTED = 3,
    NOT_FOUND = 6,
    DRIVER_NOT_LOADED = 9,
    MAX_LINES = 16,
    LINE_BYTES = 128
};

/* Written out again, so that a slip in Drover's own declarations shows. */
struct process {
    unsigned pid;
    unsigned long long bytes;
    unsigned instances[2];
};
struct pci {
    char old_address[16];
    unsigned domain, bus, device, ids[2];
    char address[32];
};
struct activity {
    unsigned pid;
    unsigned long long time;
    unsigned compute, others[3];
};

static struct gpu {
    unsigned minor, bus, mig;
    unsigned long cpus;
    char name[LINE_BYTES];
} gpus[MAX_LINES];
static struct use {
    unsigned minor, pid, percent, mib;
} uses[MAX_LINES];
static unsigned gpu_count, use_count;

/* The C library's own heap, even under a sanitizer. */
void *__libc_malloc(size_t size);
void __libc_free(void *block);

static void heap_corrupt(void)
{
    enum { SIZE = 4096 };
    volatile char *block = __libc_malloc(SIZE);
    for (size_t i = 0; i < 2 * SIZE; i++)
        block[i] = 'A';
    __libc_free((void *)block);
}

static int fault_stage(const char *name)
{
    signal(SIGSEGV, SIG_DFL);
    if (strstr(name, "crash") == name)
        raise(SIGSEGV);
    if (strstr(name, "corrupt") == name)
        heap_corrupt();
    while (strstr(name, "hang") == name)
        pause();
    return DRIVER_NOT_LOADED;
}

static int fault_take(void)
{
    int result = SUCCESS;
    DIR *faults = opendir("faults");
    for (struct dirent *entry; faults && !result && (entry = readdir(faults));)
        if (unlinkat(dirfd(faults), entry->d_name, 0) == 0)
            result = fault_stage(entry->d_name);
    if (faults)
        closedir(faults);
    return result;
}

static void gpu_read(char *line)
{
    struct gpu *gpu = &gpus[gpu_count++];
    gpu->bus = gpu_count;
    gpu->minor = strtoul(line, &line, 10);
    gpu->cpus = strtoul(line, &line, 16);
    snprintf(gpu->name, sizeof(gpu->name), "%.*s", (int)strcspn(line + 1, "\n"), line + 1);
}

static struct gpu *gpu_named(char **line)
{
    unsigned minor = strtoul(*line, line, 10);
    struct gpu *gpu = gpus;
    while (gpu + 1 < gpus + gpu_count && gpu->minor != minor)
        gpu++;
    return gpu;
}

static void bus_read(char *line)
{
    struct gpu *gpu = gpu_named(&line);
    gpu->bus = strtoul(line, NULL, 10);
}

static void mig_read(char *line)
{
    gpu_named(&line)->mig = 1;
}

static void use_read(char *line)
{
    struct use *use = &uses[use_count++];
    use->minor = strtoul(line, &line, 10);
    use->pid = strtoul(line, &line, 10);
    use->percent = strtoul(line, &line, 10);
    use->mib = strtoul(line, &line, 10);
}

static void lines_read(const char *path, void (*take)(char *line))
{
    FILE *file = fopen(path, "r");
    if (!file)
        return;
    char line[LINE_BYTES];
    for (int i = 0; i < MAX_LINES && fgets(line, sizeof(line), file); i++)
        take(line);
    fclose(file);
}

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

int nvmlInit_v2(void)
{
    const char *folder = getenv("LD_LIBRARY_PATH");
    if (!folder || chdir(folder) < 0)
        return DRIVER_NOT_LOADED;
    puts("The stand-in for NVML starts, and says so where it should not.");
    fflush(stdout);
    lines_read("gpus", gpu_read);
    lines_read("buses", bus_read);
    lines_read("mig", mig_read);
    lines_read("uses", use_read);
    return fault_take();
}

const char *nvmlErrorString(int result)
{
    return result == DRIVER_NOT_LOADED ? "Driver Not Loaded" : "Unknown Error";
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = gpu_count;
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct gpu **gpu)
{
    *gpu = &gpus[index];
    return SUCCESS;
}

int nvmlDeviceGetName(const struct gpu *gpu, char *name, unsigned size)
{
    snprintf(name, size, "%s", gpu->name);
    return SUCCESS;
}

int nvmlDeviceGetMinorNumber(const struct gpu *gpu, unsigned *minor)
{
    *minor = gpu->minor;
    return SUCCESS;
}

int nvmlDeviceGetPciInfo_v3(const struct gpu *gpu, struct pci *pci)
{
    *pci = (struct pci){ .bus = gpu->bus };
    return SUCCESS;
}

int nvmlDeviceGetUUID(const struct gpu *gpu, char *uuid, unsigned size)
{
    snprintf(uuid, size, "GPU-%u", gpu->minor);
    return SUCCESS;
}

int nvmlDeviceGetMigMode(const struct gpu *gpu, unsigned *current, unsigned *pending)
{
    if (!strstr(gpu->name, "A100"))
        return NOT_SUPPORTED;
    *current = *pending = gpu->mig;
    return SUCCESS;
}

int nvmlDeviceGetCpuAffinity(const struct gpu *gpu, unsigned words, unsigned long *cpus)
{
    cpus[0] = gpu->cpus;
    return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v2(const struct gpu *gpu, unsigned *count,
                                            struct process *all)
{
    *count = 0;
    for (const struct use *use = uses; use < uses + use_count; use++)
        if (use->minor == gpu->minor)
            all[(*count)++] = (struct process){ use->pid, (unsigned long long)use->mib << 20 };
    return SUCCESS;
}

int nvmlDeviceGetProcessUtilization(const struct gpu *gpu, struct activity *all, unsigned *count,
                                    unsigned long long since)
{
    *count = 0;
    for (const struct use *use = uses; use < uses + use_count; use++)
        if (use->minor == gpu->minor && use->percent)
            all[(*count)++] = (struct activity){ use->pid, since + 1, use->percent };
    return *count ? SUCCESS : NOT_FOUND;
}
