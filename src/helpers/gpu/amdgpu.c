#include "helpers/gpu/amdgpu.h"

#include <inttypes.h>

#include "model/gres.h"
#include "proto/message.h"

/* A directory for each GPU and each NUMA node of CPUs, numbered from 0. */
#define TOPOLOGY "/sys/class/kfd/kfd/topology/nodes"

/* Empty if it cannot be read. Caller frees. */
static char *text_read(const char *dir, const char *file)
{
    g_autofree char *path = g_build_filename(dir, file, NULL);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : g_strdup("");
}

/* From lines of "NAME NUMBER". 0 if there is none. */
static uint64_t property_find(char **lines, const char *name)
{
    for (; *lines; lines++)
        if (g_str_has_prefix(*lines, name) && (*lines)[strlen(name)] == ' ')
            return g_ascii_strtoull(*lines + strlen(name), NULL, 10);
    return 0;
}

/* Sites name a type after the product, the chip, its instruction set or the PCI id. */
static void type_read(const char *node, const char *card, char **properties, Device *gpu)
{
    g_autofree char *product = text_read(card, "product_name");
    g_autofree char *chip = text_read(node, "name"); /* Such as "aldebaran". */
    g_autoptr(GString) names = g_string_new(NULL);
    g_string_printf(names, "%s%s%s", product, *product ? "_" : "", chip);
    /* Two decimal digits each for the minor version and the step: 90010 is gfx90a. */
    unsigned target = (unsigned)property_find(properties, "gfx_target_version");
    if (target)
        g_string_append_printf(names, "_gfx%u%x%x", target / 10000, target / 100 % 100,
                               target % 100);
    g_string_append_printf(names, "_0x%04" PRIx64, property_find(properties, "device_id"));
    g_autofree char *type = g_ascii_strdown(names->str, -1);
    message_text_set(&gpu->type, g_strcanon(type, G_CSET_a_2_z G_CSET_DIGITS "-.", '_'));
}

/* NULL for a node of CPUs, or a GPU that the agent's own cgroup hides. */
static Device *gpu_read(const char *node)
{
    g_autofree char *text = text_read(node, "properties");
    g_auto(GStrv) properties = g_strsplit(text, "\n", -1);
    uint64_t minor = property_find(properties, "drm_render_minor");
    if (!property_find(properties, "simd_count") || !minor)
        return NULL;
    g_autofree char *file = g_strdup_printf(RENDER_FILE_STEM "%" PRIu64, minor);
    g_autofree char *card = g_strdup_printf("/sys/class/drm/renderD%" PRIu64 "/device", minor);
    g_autofree char *near_cpus = text_read(card, "local_cpulist");
    Device *gpu = message_new(&device__descriptor);
    message_text_set(&gpu->name, GRES_GPU);
    message_text_set(&gpu->file, file);
    message_text_set(&gpu->cores, near_cpus);
    type_read(node, card, properties, gpu);
    return gpu;
}

DeviceReport *amdgpu_detect(void)
{
    DeviceReport *report = message_new(&device_report__descriptor);
    report->detected = g_new(Device *, MAX_NODE_DEVICES);
    for (unsigned number = 0; number < MAX_NODE_DEVICES; number++) {
        g_autofree char *node = g_strdup_printf(TOPOLOGY "/%u", number);
        Device *gpu = gpu_read(node);
        if (gpu)
            report->detected[report->n_detected++] = gpu;
    }
    if (report->n_detected == 0)
        message_text_set(&report->failure, "the amdgpu driver lists no GPU in " TOPOLOGY);
    return report;
}
