#include "helpers/gpu/nvml.h"

#include <dlfcn.h>

#include "base/fault.h"

#define LIBRARY "libnvidia-ml.so.1"

/* A suffix fixes the layout of a call's structures. */
static const struct {
    const char *name;
    size_t offset;
    bool is_optional;
} symbols[] = {
    { "nvmlInit_v2", offsetof(struct nvml, init) },
    { "nvmlErrorString", offsetof(struct nvml, result_text) },
    { "nvmlDeviceGetCount_v2", offsetof(struct nvml, gpu_count) },
    { "nvmlDeviceGetHandleByIndex_v2", offsetof(struct nvml, gpu_get) },
    { "nvmlDeviceGetName", offsetof(struct nvml, name) },
    { "nvmlDeviceGetMinorNumber", offsetof(struct nvml, minor) },
    { "nvmlDeviceGetCpuAffinity", offsetof(struct nvml, near_cpus) },
    { "nvmlDeviceGetComputeRunningProcesses_v2", offsetof(struct nvml, processes) },
    { "nvmlDeviceGetProcessUtilization", offsetof(struct nvml, activities) },
    { "nvmlDeviceGetPciInfo_v3", offsetof(struct nvml, pci), .is_optional = true },
    { "nvmlDeviceGetUUID", offsetof(struct nvml, uuid), .is_optional = true },
    { "nvmlDeviceGetMigMode", offsetof(struct nvml, mig_mode), .is_optional = true },
};

bool nvml_check(const struct nvml *nvml, enum nvml_result result, const char *what, GError **error)
{
    return result == NVML_SUCCESS || fault_set(error, FAULT__CODE__SYSTEM, "NVML cannot %s: %.200s",
                                               what, nvml->result_text(result));
}

bool nvml_is_expected(void)
{
    return g_file_test("/proc/driver/nvidia", G_FILE_TEST_EXISTS) || dlopen(LIBRARY, RTLD_NOW);
}

bool nvml_load(struct nvml *nvml, GError **error)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
    if (!library)
        return fault_set(error, FAULT__CODE__SYSTEM, "cannot load NVML: %s", dlerror());
    for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address && !symbols[i].is_optional)
            return fault_set(error, FAULT__CODE__SYSTEM, "the driver's " LIBRARY " has no %s",
                             symbols[i].name);
        G_STRUCT_MEMBER(void *, nvml, symbols[i].offset) = address;
    }
    return nvml_check(nvml, nvml->init(), "start", error);
}
