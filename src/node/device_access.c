#include "node/device_access.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/fault.h"
#include "base/units.h"
#include "model/gres.h"
#include "model/job_environment.h"
#include "node/cgroup/device_filter.h"

static bool alloc_holds(const NodeAlloc *alloc, const Device *device)
{
    for (size_t i = 0; i < alloc->n_gres; i++) {
        const Grant *grant = alloc->gres[i];
        const char *name = gres_is_shard(grant->name) ? GRES_GPU : grant->name;
        for (size_t k = 0; k < grant->n_devices; k++)
            if (grant->devices[k] == device->index && g_str_equal(name, device->name))
                return true;
    }
    return false;
}

static bool numbers_have(const GArray *numbers, struct device_number wanted)
{
    for (guint i = 0; numbers && i < numbers->len; i++) {
        const struct device_number *number = &g_array_index(numbers, struct device_number, i);
        if (number->is_block == wanted.is_block && number->major == wanted.major &&
            number->minor == wanted.minor)
            return true;
    }
    return false;
}

/* Adds those of its files that are devices, except the `spared`. Returns whether there was any. */
static bool numbers_add(GArray *numbers, const Device *device, const GArray *allowed)
{
    guint before = numbers->len;
    g_auto(GStrv) files = g_strsplit(device->file, ",", -1);
    for (char **file = files; *file; file++) {
        struct stat status;
        if (stat(*file, &status) < 0 || !(S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)))
            continue;
        struct device_number number = { S_ISBLK(status.st_mode), major(status.st_rdev),
                                        minor(status.st_rdev) };
        if (!numbers_have(allowed, number))
            g_array_append_val(numbers, number);
    }
    return numbers->len > before;
}

bool held_gpus_check(const NodeSettings *settings, const NodeAlloc *alloc, GError **error)
{
    for (size_t i = 0; i < settings->n_devices; i++) {
        const Device *device = settings->devices[i];
        if (!device_is_gpu(device) || !alloc_holds(alloc, device))
            continue;
        if (settings->detect_gpus && !*device->file)
            return fault_set(error, FAULT__CODE__INVALID_GRES,
                             "it was given GPU %u, which NVML has not found", device->index);
        if (device->flags & DEVICE__FLAG__MIG_MODE)
            return fault_set(error, FAULT__CODE__INVALID_GRES,
                             "it was given GPU %u, which is in MIG mode", device->index);
    }
    return true;
}

struct device_access device_access_for(const NodeSettings *settings, const NodeAlloc *alloc,
                                       bool can_confine)
{
    struct device_access access = { 0 };
    for (size_t i = 0; i < alloc->n_gres; i++)
        access.shards += gres_is_shard(alloc->gres[i]->name) ? alloc->gres[i]->count : 0;
    /* Devices with MultipleFiles may have one in common. */
    g_autoptr(GArray) own = NULL;
    if (settings->n_devices && settings->constrain_devices && can_confine) {
        access.denied = g_array_new(false, false, sizeof(struct device_number));
        own = g_array_new(false, false, sizeof(struct device_number));
        for (size_t i = 0; i < settings->n_devices; i++)
            if (alloc_holds(alloc, settings->devices[i]))
                numbers_add(own, settings->devices[i], NULL);
    }
    uint32_t visible = 0;
    for (size_t i = 0; i < settings->n_devices; i++) {
        const Device *device = settings->devices[i];
        bool held = alloc_holds(alloc, device);
        bool is_denied = own && !held && !(device->flags & DEVICE__FLAG__UNLISTED);
        if ((is_denied && numbers_add(access.denied, device, own)) || !device_is_gpu(device))
            continue;
        access.needs_uuids |= device->flags & DEVICE__FLAG__MIG_MODE;
        struct held_gpu gpu = { device, visible++ };
        if (held) {
            access.gpus = access.gpus ?: g_array_new(false, false, sizeof(gpu));
            g_array_append_val(access.gpus, gpu);
        }
    }
    return access;
}

void device_access_clear(struct device_access *access)
{
    g_clear_pointer(&access->denied, g_array_unref);
    g_clear_pointer(&access->gpus, g_array_unref);
}

static void list_extend(GString *list, uint32_t number)
{
    count_format(g_string_append(list, list->len ? "," : ""), number);
}

static void selection_add(GString *packed, const struct device_access *access,
                          const struct bitmap *chosen, const struct gpu_variable *variable)
{
    bool is_cuda = variable->flag == DEVICE__FLAG__CUDA_ENV;
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < access->gpus->len; i++) {
        const struct held_gpu *gpu = &g_array_index(access->gpus, struct held_gpu, i);
        if (!(gpu->device->flags & variable->flag) || (chosen && !bitmap_test(chosen, gpu->number)))
            continue;
        if (is_cuda && access->needs_uuids && *gpu->device->uuid)
            g_string_append_printf(list, "%s%s", list->len ? "," : "", gpu->device->uuid);
        else
            list_extend(list, gpu->number);
    }
    if (list->len)
        environment_add(packed, variable->name, list->str);
    /* CUDA would otherwise count the fastest first, and the numbers would name other GPUs. */
    if (list->len && is_cuda)
        environment_add(packed, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
}

void gpu_visible_variables_add(GString *packed, const struct device_access *access,
                               const struct bitmap *chosen)
{
    for (const struct gpu_variable *variable = gpu_variables; access->gpus && variable->name;
         variable++)
        selection_add(packed, access, chosen, variable);
}

void gpu_alloc_variables_add(GString *packed, const struct device_access *access, const char *name)
{
    if (!access->gpus)
        return;
    g_autoptr(GString) list = g_string_new(NULL);
    g_autoptr(Bitmap) indexes = bitmap_new(MAX_NODE_DEVICES);
    for (guint i = 0; i < access->gpus->len; i++)
        bitmap_set(indexes, g_array_index(access->gpus, struct held_gpu, i).device->index);
    BITMAP_FOREACH(index, indexes)
        list_extend(list, (uint32_t)index);
    environment_add(packed, name, list->str);
    g_string_append(packed, access->shards ? "SLURM_SHARDS_ON_NODE=" : "SLURM_GPUS_ON_NODE=");
    count_format(packed, access->shards ?: access->gpus->len);
    g_string_append_c(packed, '\0');
}
