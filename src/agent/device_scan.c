#include "agent/device_scan.h"

#include <sys/stat.h>

#include "agent/net/background.h"
#include "base/fault.h"
#include "ipc/local.h"
#include "model/gres.h"
#include "node/topology.h"
#include "process/probe.h"

enum { DETECTION_SECONDS = 60, DETECTION_TRIES = 3, MODE_CHECK_SECONDS = 300 };

/* drover-gpu's detect commands. GPUs listed by File= are detected too, to learn their order. */
static const struct detect_command {
    const char *word;
    bool is_nvidia;
    bool may_find_none;
} detect_nvidia = { "detect", .is_nvidia = true }, detect_amd = { "detect-amd" },
  listed_nvidia = { "detect-listed", .is_nvidia = true },
  listed_amd = { "detect-amd", .may_find_none = true };

struct device_scan {
    const struct runtime *runtime;
    struct uplink *uplink;
    struct event *timer;
    const struct detect_command *detect_command; /* The last that was asked. */
    bool detecting;
    bool is_recheck;
    DeviceReport
        *detection;        /* Its answer. Once it has worked, only a change of mode replaces it. */
    DeviceReport *outcome; /* The background thread's, until it is done. */
    DeviceReport *report;
};

/* NULL if the node has no GPU that a driver could detect. */
static const struct detect_command *detect_command_for(const NodeSettings *settings)
{
    if (settings->detect_gpus)
        return settings->gpus_are_amd ? &detect_amd : &detect_nvidia;
    if (gpus_have_file(settings->devices, settings->n_devices, NVIDIA_FILE_STEM))
        return &listed_nvidia;
    return gpus_have_file(settings->devices, settings->n_devices, RENDER_FILE_STEM) ? &listed_amd
                                                                                    : NULL;
}

DeviceReport *device_scan_report(const struct device_scan *device_scan)
{
    return device_scan->report;
}

static bool files_check(const NodeSettings *settings, GError **error)
{
    for (size_t i = 0; i < settings->n_devices; i++) {
        const Device *device = settings->devices[i];
        g_auto(GStrv) files = g_strsplit(device->file, ",", -1);
        for (char **file = files; *file; file++)
            if (stat(*file, &(struct stat){ 0 }) < 0)
                return fault_set_errno(error, GRES_PREFIX "%s has no device file %s", device->name,
                                       *file);
    }
    return true;
}

static void cores_translate(const struct runtime *runtime, Device *gpu)
{
    g_autoptr(Bitmap) cpus = bitmap_parse(gpu->cores, MAX_KERNEL_CPUS, NULL);
    g_autofree char *cores =
        cpus ? topology_cpus_cores(runtime->topology, runtime->settings->size, cpus) : NULL;
    message_text_set(&gpu->cores, cores);
}

static void report_send(struct device_scan *device_scan)
{
    const struct runtime *runtime = device_scan->runtime;
    DeviceReport *report = detect_command_for(runtime->settings) && device_scan->detection
                               ? message_copy(device_scan->detection)
                               : message_new(&device_report__descriptor);
    for (size_t i = 0; i < report->n_detected; i++)
        cores_translate(runtime, report->detected[i]);
    g_autoptr(GError) error = NULL;
    if (!*report->failure && !files_check(runtime->settings, &error))
        message_text_set(&report->failure, error->message);
    report->unconfined =
        runtime->settings->constrain_devices && !cgroup_confines_devices(runtime->cgroups);
    message_free(device_scan->report);
    device_scan->report = report;

    uplink_send(device_scan->uplink, FROM_AGENT_OF(DEVICES, .devices = report));
}

static DeviceReport *failure_report(const GError *error)
{
    DeviceReport *report = message_new(&device_report__descriptor);
    message_text_set(&report->failure, error->message);
    return report;
}

static DeviceReport *helper_run(const struct detect_command *detect_command)
{
    g_autofree char *program = local_program_path("drover-gpu");
    g_autoptr(GByteArray) output = g_byte_array_new();
    g_autoptr(GError) error = NULL;
    if (probe_run((char *[]){ program, (char *)detect_command->word, NULL }, DETECTION_SECONDS,
                  output, &error)) {
        DeviceReport *report =
            message_unpack(&device_report__descriptor, output->data, output->len, NULL);
        if (report && detect_command->may_find_none)
            message_text_set(&report->failure, NULL);
        if (report)
            return report;
        fault_set(&error, FAULT__CODE__BAD_MESSAGE, "%s printed no usable report", program);
    }
    return failure_report(error);
}

/* One crash should not drain the node. */
static void detection_run(void *context)
{
    struct device_scan *device_scan = context;
    for (int tries = 0; tries < DETECTION_TRIES; tries++) {
        message_free(device_scan->outcome);
        device_scan->outcome = helper_run(device_scan->detect_command);
        if (!*device_scan->outcome->failure || device_scan->is_recheck)
            return;
        g_warning("detecting GPUs: %s", device_scan->outcome->failure);
    }
}

/* A GPU in MIG mode that is in the other report without it, or NULL. */
static const Device *mig_gain_find(const DeviceReport *report, const DeviceReport *other)
{
    for (size_t i = 0; i < report->n_detected; i++)
        for (size_t k = 0; k < other->n_detected; k++)
            if (g_str_equal(report->detected[i]->file, other->detected[k]->file) &&
                report->detected[i]->flags & ~other->detected[k]->flags & DEVICE__FLAG__MIG_MODE)
                return report->detected[i];
    return NULL;
}

/*
 * Running jobs know their GPUs by index, which a new detection may shift. So it is taken only for a
 * change of mode, and then with a failure, which drains the node until an administrator has looked.
 */
static bool recheck_matters(const struct device_scan *device_scan)
{
    DeviceReport *now = device_scan->outcome;
    const Device *changed =
        mig_gain_find(now, device_scan->detection) ?: mig_gain_find(device_scan->detection, now);
    if (*now->failure || !changed)
        return false;
    g_autofree char *text =
        g_strdup_printf("the MIG mode of %s has changed since it was detected", changed->file);
    message_text_set(&now->failure, device_scan->runtime->settings->detect_gpus ? text : NULL);
    return true;
}

static void detection_ran(void *context)
{
    struct device_scan *device_scan = context;
    device_scan->detecting = false;
    bool has_changed = !device_scan->is_recheck || recheck_matters(device_scan);
    if (has_changed) {
        message_free(device_scan->detection);
        device_scan->detection = g_steal_pointer(&device_scan->outcome);
    }
    if (device_scan->detect_command != detect_command_for(device_scan->runtime->settings))
        device_scan_begin(device_scan);
    else if (has_changed)
        report_send(device_scan);
}

static void detection_start(struct device_scan *device_scan,
                            const struct detect_command *detect_command, bool is_recheck)
{
    device_scan->detecting = true;
    device_scan->detect_command = detect_command;
    device_scan->is_recheck = is_recheck;
    g_clear_pointer(&device_scan->outcome, message_free);
    g_autoptr(GError) error = NULL;
    if (!background_run(device_scan->runtime->loop, detection_run, detection_ran, device_scan,
                        &error)) {
        device_scan->outcome = failure_report(error);
        detection_ran(device_scan);
    }
}

static bool detection_is_current(const struct device_scan *device_scan)
{
    return device_scan->detection && !*device_scan->detection->failure &&
           device_scan->detect_command == detect_command_for(device_scan->runtime->settings);
}

/* A GPU can be put in MIG mode, or taken out of it, without a reboot. */
static void modes_check(evutil_socket_t unused, short events, void *context)
{
    struct device_scan *device_scan = context;
    if (!device_scan->detecting && detection_is_current(device_scan) &&
        device_scan->detect_command->is_nvidia && device_scan->detection->n_detected)
        detection_start(device_scan, device_scan->detect_command, true);
}

void device_scan_begin(struct device_scan *device_scan)
{
    const NodeSettings *settings = device_scan->runtime->settings;
    const struct detect_command *detect_command = detect_command_for(settings);
    if (!settings->n_devices && !detect_command)
        return;
    if (!detect_command || detection_is_current(device_scan)) {
        report_send(device_scan);
        modes_check(-1, 0, device_scan);
    } else if (!device_scan->detecting) {
        g_clear_pointer(&device_scan->detection, message_free);
        detection_start(device_scan, detect_command, false);
    }
    if (detect_command && !evtimer_pending(device_scan->timer, NULL))
        event_add(device_scan->timer, &(struct timeval){ .tv_sec = MODE_CHECK_SECONDS });
}

struct device_scan *device_scan_new(const struct runtime *runtime, struct uplink *uplink)
{
    struct device_scan *device_scan = g_new(struct device_scan, 1);
    *device_scan =
        (struct device_scan){ runtime, uplink,
                              event_new(runtime->loop, -1, EV_PERSIST, modes_check, device_scan) };
    return device_scan;
}
