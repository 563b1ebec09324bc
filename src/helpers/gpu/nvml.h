/* The few calls of NVIDIA's management library that Drover makes, as its API reference has them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum nvml_result {
    NVML_SUCCESS = 0,
    NVML_NOT_SUPPORTED = 3,
    NVML_NOT_FOUND = 6,
};

#define NVML_UNKNOWN_BYTES UINT64_MAX
enum { NVML_NAME_BYTES = 96, NVML_UUID_BYTES = 96, NVML_MIG_ENABLED = 1 };

struct nvml_gpu;

struct nvml_pci {
    char short_address[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char address[32];
};

struct nvml_process {
    unsigned pid;
    uint64_t memory_bytes;
    unsigned gpu_instance, compute_instance;
};

struct nvml_activity {
    unsigned pid;
    uint64_t time_us;
    unsigned compute_percent, memory_percent, encoder_percent, decoder_percent;
};

/* Each that fills an array takes its room in `count`, and leaves there how many there are. */
struct nvml {
    enum nvml_result (*init)(void);
    const char *(*result_text)(enum nvml_result result);
    enum nvml_result (*gpu_count)(unsigned *count);
    enum nvml_result (*gpu_get)(unsigned index, struct nvml_gpu **gpu);
    enum nvml_result (*name)(struct nvml_gpu *gpu, char *name, unsigned size);
    enum nvml_result (*minor)(struct nvml_gpu *gpu, unsigned *minor);
    enum nvml_result (*near_cpus)(struct nvml_gpu *gpu, unsigned words, unsigned long *cpus);
    enum nvml_result (*processes)(struct nvml_gpu *gpu, unsigned *count, struct nvml_process *all);
    enum nvml_result (*activities)(struct nvml_gpu *gpu, struct nvml_activity *all, unsigned *count,
                                   uint64_t since_us);
    /* These are NULL if the driver is too old for them. */
    enum nvml_result (*pci)(struct nvml_gpu *gpu, struct nvml_pci *pci);
    enum nvml_result (*uuid)(struct nvml_gpu *gpu, char *uuid, unsigned size);
    enum nvml_result (*mig_mode)(struct nvml_gpu *gpu, unsigned *current, unsigned *pending);
};

bool nvml_is_expected(void); /* The kernel has NVIDIA's driver, or the host has its library. */
/* Loads and starts the library, for the rest of the process's life. */
bool nvml_load(struct nvml *nvml, GError **error);

/* Returns whether the result is a success. The error says that NVML cannot do `what`, and why. */
bool nvml_check(const struct nvml *nvml, enum nvml_result result, const char *what, GError **error);
