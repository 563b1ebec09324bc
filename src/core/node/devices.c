/* Each node's generic resources, as configured and as found. */
#include "core/node/private.h"
#include "model/gres.h"

static guint gpus_count(const GPtrArray *devices)
{
    guint count = 0;
    for (guint i = 0; i < devices->len; i++)
        count += device_is_gpu(devices->pdata[i]);
    return count;
}

static bool gpu_is_in_mig_mode(const Device *gpu)
{
    return gpu->flags & DEVICE__FLAG__MIG_MODE;
}

/* As in Slurm, a configured type need only be a part of the detected one. */
static Device *gpu_match(GPtrArray *wanted, const Device *found)
{
    Device *best = NULL;
    for (guint i = 0; i < wanted->len; i++) {
        Device *gpu = wanted->pdata[i];
        if (strcasestr(found->type, gpu->type) &&
            (!*gpu->file || g_str_equal(gpu->file, found->file)) &&
            (!best || strlen(gpu->type) > strlen(best->type)))
            best = gpu;
    }
    g_ptr_array_remove(wanted, best);
    return best;
}

/* The configured GPUs that were found, in the order of detection, and then the others. */
static GPtrArray *gpus_order(const GPtrArray *configured, const DeviceReport *report,
                             guint *matched)
{
    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    for (guint i = 0; i < configured->len; i++)
        if (device_is_gpu(configured->pdata[i]))
            g_ptr_array_add(wanted, configured->pdata[i]);
    GPtrArray *gpus = g_ptr_array_new();
    for (size_t i = 0; i < MIN(report->n_detected, MAX_NODE_DEVICES); i++) {
        const Device *found = report->detected[i];
        const Device *match = gpu_is_in_mig_mode(found) ? NULL : gpu_match(wanted, found);
        if (!match)
            continue;
        Device *gpu = message_copy(match);
        message_text_set(&gpu->file, found->file);
        message_text_set(&gpu->uuid, found->uuid);
        if (!*gpu->cores)
            message_text_set(&gpu->cores, found->cores);
        g_ptr_array_add(gpus, gpu);
    }
    *matched = gpus->len;
    for (guint i = 0; i < wanted->len; i++)
        g_ptr_array_add(gpus, message_copy(wanted->pdata[i]));
    return gpus;
}

static const DeviceReport *report_of(const struct node *node)
{
    return node->agent ? node->agent->devices : NULL;
}

/* The node's devices as they are scheduled. `found` is how many of its GPUs are there. */
static GPtrArray *devices_of(const struct node_gres *node_gres, const struct node *node,
                             guint *found)
{
    const GPtrArray *configured = node_gres->devices;
    *found = gpus_count(configured);
    if (!node_gres->detects_gpus || !report_of(node))
        return g_ptr_array_ref(node_gres->devices);
    g_autoptr(GPtrArray) gpus = gpus_order(configured, report_of(node), found);
    GPtrArray *devices = g_ptr_array_new_with_free_func(message_free);
    /* Shards come after all GPUs, and follow theirs to its new index. */
    g_autofree uint32_t *new_indexes = g_new(uint32_t, gpus->len);
    for (guint i = 0, next = 0; i < configured->len; i++) {
        const Device *device = configured->pdata[i];
        Device *settled = device_is_gpu(device) ? gpus->pdata[next++] : message_copy(device);
        if (device_is_gpu(device))
            new_indexes[settled->index] = device->index;
        settled->index = gres_is_shard(device->name) ? new_indexes[device->index] : device->index;
        g_ptr_array_add(devices, settled);
    }
    return devices;
}

void node_devices_refresh(struct cluster *cluster, const struct node *node)
{
    const struct node_gres *node_gres = node_config(cluster, node)->node_gres;
    if (!node_gres)
        return;
    guint found;
    g_autoptr(GPtrArray) devices = devices_of(node_gres, node, &found);
    inventory_node_gres_set(cluster->inventory, node->index, devices);
}

static const Device *detected_find(const DeviceReport *report, const Device *listed)
{
    for (size_t i = 0; i < MIN(report->n_detected, MAX_NODE_DEVICES); i++)
        if (device_has_file(listed, report->detected[i]->file))
            return report->detected[i];
    return NULL;
}

/* MultipleFiles can describe one, by the files that give access to it. */
static bool gpu_is_mig_instance(const Device *listed)
{
    return strstr(listed->file, NVIDIA_FILE_STEM "-caps/");
}

/* Why a GPU that File= lists cannot be given to jobs, or NULL. */
static char *listed_gpu_fault(const Device *gpu, const DeviceReport *report, bool is_emulated)
{
    const Device *found = detected_find(report, gpu);
    if (found && gpu_is_in_mig_mode(found) && !gpu_is_mig_instance(gpu))
        return g_strdup_printf(
            "gres/gpu %.80s is in MIG mode, so no job can use it whole: turn MIG "
            "off, or leave it out of gres.conf and Gres=",
            found->file);
    g_autofree char *file = device_file_find(gpu, NVIDIA_FILE_STEM);
    if (!found && file && report->n_detected && !*report->failure && !is_emulated)
        return g_strdup_printf("gres/gpu %.80s is not among the %zu GPUs that NVML finds", file,
                               report->n_detected);
    return NULL;
}

static char *listed_gpus_fault(const GPtrArray *devices, const struct node *node)
{
    char *fault = NULL;
    for (guint i = 0; i < devices->len && !fault; i++)
        if (device_is_gpu(devices->pdata[i]))
            fault = listed_gpu_fault(devices->pdata[i], report_of(node), node->record->emulated);
    return fault;
}

/* Appends "/dev/nvidia1 is in MIG mode" and the like. Returns whether there is any such GPU. */
static bool mig_gpus_describe(GString *out, const DeviceReport *report)
{
    unsigned count = 0;
    for (size_t i = 0; i < MIN(report->n_detected, MAX_NODE_DEVICES); i++)
        if (gpu_is_in_mig_mode(report->detected[i]) && count++ == 0)
            g_string_append_printf(out, "%.80s", report->detected[i]->file);
    if (count > 1)
        g_string_append_printf(out, " and %u more", count - 1);
    if (count)
        g_string_append_printf(out, " %s in MIG mode, and no job is given such a GPU",
                               count > 1 ? "are" : "is");
    return count > 0;
}

static char *detected_gpus_fault(const struct node_config *config, const struct node *node)
{
    const DeviceReport *report = report_of(node);
    guint found, wanted = gpus_count(config->node_gres->devices);
    g_ptr_array_unref(devices_of(config->node_gres, node, &found));
    if (found >= wanted)
        return NULL;
    GString *fault = g_string_new(NULL);
    g_string_printf(fault, "gres/gpu count reported lower than configured (%u < %u): ", found,
                    wanted);
    if (mig_gpus_describe(fault, report))
        return g_string_free(fault, false);
    if (*report->failure)
        g_string_append_printf(fault, "%.500s", report->failure);
    else
        g_string_append_printf(fault, "Gres=%s, and %s finds %zu", config->gres,
                               config->node_gres->gpus_are_amd ? "amdgpu" : "NVML",
                               report->n_detected);
    if (report->n_detected > found)
        g_string_append_printf(fault, ", such as %.80s", report->detected[0]->type);
    return g_string_free(fault, false);
}

char *node_devices_fault(const struct cluster *cluster, const struct node *node)
{
    const struct node_config *config = node_config(cluster, node);
    const struct node_gres *node_gres = config->node_gres;
    const DeviceReport *report = report_of(node);
    if (!node_gres || node_gres->shortfall || !report)
        return node_gres ? g_strdup(node_gres->shortfall) : NULL;
    char *fault = node_gres->detects_gpus ? detected_gpus_fault(config, node)
                                          : listed_gpus_fault(node_gres->devices, node);
    if (fault)
        return fault;
    return *report->failure && !node->record->emulated ? g_strndup(report->failure, 500) : NULL;
}

char *node_mig_fault(const struct cluster *cluster, const struct node *node)
{
    g_autoptr(GString) unused = g_string_new(NULL);
    return report_of(node) && mig_gpus_describe(unused, report_of(node))
               ? node_devices_fault(cluster, node)
               : NULL;
}

bool cluster_node_devices_report(struct cluster *cluster, const char *name,
                                 const DeviceReport *report)
{
    struct node *node = node_find(cluster, name);
    if (!node || !node->connected)
        return false;
    if (report_of(node) && messages_are_equal(report_of(node), report))
        return false;
    bool held_launches = node_awaits_detection(cluster, node);
    message_free(node->agent->devices);
    node->agent->devices = message_copy(report);
    node_hardware_check(cluster, node);
    node_refresh(cluster, node);
    if (held_launches)
        node_launches_resend(cluster, node);
    return node_gres_needs_report(node_config(cluster, node)->node_gres);
}

static Device *spare_gpu_make(const Device *found)
{
    Device *spare = message_copy(found);
    spare->index = UINT32_MAX;
    return spare;
}

/* A GPU that Gres= leaves out goes where it was found, to be denied to all and counted past. */
static void spare_gpus_add(GPtrArray *devices, const DeviceReport *report)
{
    guint place = 0;
    for (size_t i = 0; i < MIN(report->n_detected, MAX_NODE_DEVICES); i++) {
        while (place < devices->len && !device_is_gpu(devices->pdata[place]))
            place++;
        const Device *next = place < devices->len ? devices->pdata[place] : NULL;
        if (!next || !g_str_equal(next->file, report->detected[i]->file))
            g_ptr_array_insert(devices, (int)place, spare_gpu_make(report->detected[i]));
        place++;
    }
}

/* Adds the listed GPUs that have the found one's file, or else a spare for it. */
static void found_gpu_add(GPtrArray *ordered, const GPtrArray *listed, const Device *found)
{
    guint before = ordered->len;
    for (guint i = 0; i < listed->len; i++) {
        if (!device_is_gpu(listed->pdata[i]) || !device_has_file(listed->pdata[i], found->file))
            continue;
        Device *gpu = message_copy(listed->pdata[i]);
        if (!gpu_is_mig_instance(gpu)) {
            message_text_set(&gpu->uuid, found->uuid);
            gpu->flags |= found->flags & DEVICE__FLAG__MIG_MODE;
        }
        /* AMD's runtime would apply the other variables on top of its own. */
        if (g_str_has_prefix(found->file, RENDER_FILE_STEM) && gpu->flags & DEVICE__FLAG__ROCR_ENV)
            gpu->flags &= ~(uint32_t)(DEVICE__FLAG__CUDA_ENV | DEVICE__FLAG__OPENCL_ENV);
        g_ptr_array_add(ordered, gpu);
    }
    if (ordered->len > before)
        return;
    Device *spare = spare_gpu_make(found);
    spare->flags |= gpu_is_in_mig_mode(found) ? 0 : DEVICE__FLAG__UNLISTED;
    g_ptr_array_add(ordered, spare);
}

/* Puts GPUs that File= lists in the order in which their runtime counts. Each keeps its index. */
static GPtrArray *listed_gpus_order(const GPtrArray *listed, const DeviceReport *report)
{
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (guint i = 0; i < listed->len; i++)
        if (!device_is_gpu(listed->pdata[i]) || !detected_find(report, listed->pdata[i]))
            g_ptr_array_add(others, listed->pdata[i]);
    GPtrArray *ordered = g_ptr_array_new_with_free_func(message_free);
    /* If the driver has none of them, its GPUs are another vendor's and take up no number. */
    size_t count = others->len < listed->len ? MIN(report->n_detected, MAX_NODE_DEVICES) : 0;
    for (size_t i = 0; i < count; i++)
        found_gpu_add(ordered, listed, report->detected[i]);
    for (guint i = 0; i < others->len; i++)
        g_ptr_array_add(ordered, message_copy(others->pdata[i]));
    return ordered;
}

void node_devices_settings_fill(const struct cluster *cluster, const struct node *node,
                                NodeSettings *settings)
{
    const struct node_gres *node_gres = node_config(cluster, node)->node_gres;
    if (!node_gres)
        return;
    guint found;
    g_autoptr(GPtrArray) devices = !node_gres->detects_gpus && report_of(node)
                                       ? listed_gpus_order(node_gres->devices, report_of(node))
                                       : devices_of(node_gres, node, &found);
    if (node_gres->detects_gpus && report_of(node))
        spare_gpus_add(devices, report_of(node));
    settings->detect_gpus = node_gres->detects_gpus;
    settings->gpus_are_amd = node_gres->gpus_are_amd;
    settings->n_devices = devices->len;
    settings->devices = g_new(Device *, devices->len);
    for (guint i = 0; i < devices->len; i++)
        settings->devices[i] = message_copy(devices->pdata[i]);
}

void node_devices_notes_add(const struct cluster *cluster, const struct node *node,
                            GPtrArray *notes)
{
    if (node->connected && node_awaits_detection(cluster, node))
        note_add(notes, "It starts no job until it has detected its GPUs");
    g_autoptr(GString) mig = g_string_new(NULL);
    if (report_of(node) && mig_gpus_describe(mig, report_of(node)))
        note_add(notes, "%s", mig->str);
    if (report_of(node) && report_of(node)->unconfined)
        note_add(notes, "Its jobs can open one another's devices, since its agent "
                        "may use neither BPF nor the devices controller");
}

void job_gpu_samples_note(struct cluster *cluster, const struct job *job, const struct node *node,
                          const Usage *usage)
{
    if (usage && usage->lost_gpu_samples)
        timeline_add(cluster, job,
                     "%s lost %u of %u samples of GPU use, which did the job no harm: %.256s",
                     node->record->name, usage->lost_gpu_samples,
                     usage->lost_gpu_samples + usage->gpu_samples, usage->gpu_sample_failure);
}
