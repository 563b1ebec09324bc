#include "agent/survey.h"

#include <sys/stat.h>

#include "agent/background.h"
#include "link/local.h"
#include "model/fault.h"
#include "model/gres.h"
#include "node/probe.h"
#include "node/topology.h"

enum { DETECTION_SECONDS = 60, DETECTION_TRIES = 3, MODE_CHECK_SECONDS = 300 };

/* What drover-gpu can be asked. GPUs that File= lists are looked for too, to learn their order. */
static const struct question {
    const char *word;
    bool is_nvidia;
    bool may_find_none;
} detect_nvidia = { "detect", .is_nvidia = true }, detect_amd = { "detect-amd" },
  listed_nvidia = { "detect-listed", .is_nvidia = true },
  listed_amd = { "detect-amd", .may_find_none = true };

struct survey {
    const struct site *site;
    struct uplink *uplink;
    struct event *timer;
    const struct question *question; /* The last that was asked. */
    bool detecting;
    bool is_recheck;
    DeviceReport
        *detection;        /* Its answer. Once it has worked, only a change of mode replaces it. */
    DeviceReport *outcome; /* The background thread's, until it is done. */
    DeviceReport *report;
};

/* NULL if the node has no GPU that a driver could tell of. */
static const struct question *question_for(const NodeSettings *settings)
{
    if (settings->detect_gpus)
        return settings->gpus_are_amd ? &detect_amd : &detect_nvidia;
    if (gpus_have_file(settings->devices, settings->n_devices, NVIDIA_FILE_STEM))
        return &listed_nvidia;
    return gpus_have_file(settings->devices, settings->n_devices, RENDER_FILE_STEM) ? &listed_amd
                                                                                    : NULL;
}

DeviceReport *survey_report(const struct survey *survey)
{
    return survey->report;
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

static void cores_translate(const struct site *site, Device *gpu)
{
    g_autoptr(Bitmap) cpus = bitmap_parse(gpu->cores, MAX_KERNEL_CPUS, NULL);
    g_autofree char *cores =
        cpus ? topology_cpus_cores(site->topology, site->settings->size, cpus) : NULL;
    message_text_set(&gpu->cores, cores);
}

static void report_send(struct survey *survey)
{
    const struct site *site = survey->site;
    DeviceReport *report = question_for(site->settings) && survey->detection
                               ? message_copy(survey->detection)
                               : message_new(&device_report__descriptor);
    for (size_t i = 0; i < report->n_detected; i++)
        cores_translate(site, report->detected[i]);
    g_autoptr(GError) error = NULL;
    if (!*report->failure && !files_check(site->settings, &error))
        message_text_set(&report->failure, error->message);
    report->unconfined =
        site->settings->constrain_devices && !cgroup_confines_devices(site->cgroups);
    message_free(survey->report);
    survey->report = report;

    uplink_send(survey->uplink, FROM_AGENT_OF(DEVICES, .devices = report));
}

static DeviceReport *failure_report(const GError *error)
{
    DeviceReport *report = message_new(&device_report__descriptor);
    message_text_set(&report->failure, error->message);
    return report;
}

static DeviceReport *helper_ask(const struct question *question)
{
    g_autofree char *program = local_program_path("drover-gpu");
    g_autoptr(GByteArray) output = g_byte_array_new();
    g_autoptr(GError) error = NULL;
    if (probe_run((char *[]){ program, (char *)question->word, NULL }, DETECTION_SECONDS, output,
                  &error)) {
        DeviceReport *report =
            message_unpack(&device_report__descriptor, output->data, output->len, NULL);
        if (report && question->may_find_none)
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
    struct survey *survey = context;
    for (int tries = 0; tries < DETECTION_TRIES; tries++) {
        message_free(survey->outcome);
        survey->outcome = helper_ask(survey->question);
        if (!*survey->outcome->failure || survey->is_recheck)
            return;
        g_warning("detecting GPUs: %s", survey->outcome->failure);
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
static bool recheck_matters(const struct survey *survey)
{
    DeviceReport *now = survey->outcome;
    const Device *changed =
        mig_gain_find(now, survey->detection) ?: mig_gain_find(survey->detection, now);
    if (*now->failure || !changed)
        return false;
    g_autofree char *news =
        g_strdup_printf("the MIG mode of %s has changed since it was detected", changed->file);
    message_text_set(&now->failure, survey->site->settings->detect_gpus ? news : NULL);
    return true;
}

static void detection_ran(void *context)
{
    struct survey *survey = context;
    survey->detecting = false;
    bool is_news = !survey->is_recheck || recheck_matters(survey);
    if (is_news) {
        message_free(survey->detection);
        survey->detection = g_steal_pointer(&survey->outcome);
    }
    if (survey->question != question_for(survey->site->settings))
        survey_begin(survey);
    else if (is_news)
        report_send(survey);
}

static void detection_start(struct survey *survey, const struct question *question, bool is_recheck)
{
    survey->detecting = true;
    survey->question = question;
    survey->is_recheck = is_recheck;
    g_clear_pointer(&survey->outcome, message_free);
    g_autoptr(GError) error = NULL;
    if (!background_run(survey->site->loop, detection_run, detection_ran, survey, &error)) {
        survey->outcome = failure_report(error);
        detection_ran(survey);
    }
}

static bool detection_stands(const struct survey *survey)
{
    return survey->detection && !*survey->detection->failure &&
           survey->question == question_for(survey->site->settings);
}

/* A GPU can be put in MIG mode, or taken out of it, without a reboot. */
static void modes_check(evutil_socket_t unused, short events, void *context)
{
    struct survey *survey = context;
    if (!survey->detecting && detection_stands(survey) && survey->question->is_nvidia &&
        survey->detection->n_detected)
        detection_start(survey, survey->question, true);
}

void survey_begin(struct survey *survey)
{
    const NodeSettings *settings = survey->site->settings;
    const struct question *question = question_for(settings);
    if (!settings->n_devices && !question)
        return;
    if (!question || detection_stands(survey)) {
        report_send(survey);
        modes_check(-1, 0, survey);
    } else if (!survey->detecting) {
        g_clear_pointer(&survey->detection, message_free);
        detection_start(survey, question, false);
    }
    if (question && !evtimer_pending(survey->timer, NULL))
        event_add(survey->timer, &(struct timeval){ .tv_sec = MODE_CHECK_SECONDS });
}

struct survey *survey_new(const struct site *site, struct uplink *uplink)
{
    struct survey *survey = g_new(struct survey, 1);
    *survey =
        (struct survey){ site, uplink, event_new(site->loop, -1, EV_PERSIST, modes_check, survey) };
    return survey;
}
