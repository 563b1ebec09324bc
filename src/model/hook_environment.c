#include "model/hook_environment.h"

#include <sys/wait.h>

#include "model/bounds.h"
#include "model/file_pattern.h"

static void streams_add(GString *packed, const struct job_facts *facts)
{
    static const char *const names[] = { [STREAM_INPUT] = "SLURM_JOB_STDIN",
                                         [STREAM_OUTPUT] = "SLURM_JOB_STDOUT",
                                         [STREAM_ERROR] = "SLURM_JOB_STDERR" };
    const struct pattern_values values = {
        .job = facts->job, .user = facts->user, .node = facts->node, .step = STEP_BATCH
    };
    for (enum job_stream stream = STREAM_INPUT; stream <= STREAM_ERROR; stream++) {
        g_autofree char *path = batch_stream_path(facts->details, stream, &values);
        environment_add(packed, names[stream], path);
    }
}

static const char *sharing_name(Shape__Sharing sharing)
{
    switch (sharing) {
    case SHAPE__SHARING__EXCLUSIVE:
        return "NO";
    case SHAPE__SHARING__EXCLUSIVE_USER:
        return "USER";
    case SHAPE__SHARING__OVERSUBSCRIBE:
        return "YES";
    default:
        return "OK";
    }
}

void hook_environment_add(GString *packed, const struct job_facts *facts, const char *context)
{
    const Job *job = facts->job;
    job_environment_add(packed, facts);
    const char *const texts[][2] = {
        { "SLURM_SCRIPT_CONTEXT", context },
        { "SLURMD_NODENAME", facts->node },
        { "SLURM_JOB_WORK_DIR", facts->details->work_dir },
        { "SLURM_JOB_COMMENT", facts->details->comment },
        { "SLURM_JOB_EXTRA", facts->details->extra },
        { "SLURM_WCKEY", facts->details->wckey },
        { "SLURM_JOB_CONSTRAINTS", facts->shape->constraint },
        { "SLURM_JOB_OVERSUBSCRIBE", sharing_name(facts->shape->sharing) },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (texts[i][1] && *texts[i][1])
            environment_add(packed, texts[i][0], texts[i][1]);
    g_string_append_printf(packed, "SLURM_UID=%u%c", job->uid, '\0');
    g_string_append_printf(packed, "SLURM_JOB_RESTART_COUNT=%u%c", job->attempt, '\0');
    if (job->kind == JOB__KIND__BATCH)
        streams_add(packed, facts);
}

void hook_outcome_add(GString *packed, uint32_t wait_status, uint32_t derived_wait_status)
{
    g_string_append_printf(packed, "SLURM_JOB_EXIT_CODE=%u%c", wait_status, '\0');
    g_string_append_printf(packed, "SLURM_JOB_EXIT_CODE2=%u:%u%c", WEXITSTATUS(wait_status),
                           WTERMSIG(wait_status), '\0');
    g_string_append_printf(packed, "SLURM_JOB_DERIVED_EC=%u%c", derived_wait_status, '\0');
}

#include "model/hook_note.h"

#include <inttypes.h>

#include "model/text.h"

#define FOR_JOB "For job "
#define AFTER_FAILURE "; it"
#define PRINTED " printed: "

/* The others run as the job's owner. */
static const char *const privileged_hooks[] = {
    "Prolog ",
    "Epilog ",
    "PrologSlurmctld ",
    "EpilogSlurmctld ",
    "HealthCheckProgram ",
    "UnkillableStepProgram ",
};

char *hook_note_make(const HookReport *report, const char *host, const char *between)
{
    if (!*report->failure && !*report->output)
        return NULL;
    g_autoptr(GString) text = g_string_new(report->name);
    if (host)
        g_string_append_printf(text, " on %s", host);
    if (*report->failure)
        g_string_append_printf(text, " failed: %s", report->failure);
    if (*report->output)
        g_string_append_printf(text, "%s" PRINTED "%s", *report->failure ? AFTER_FAILURE : "",
                               report->output);
    GString *safe = g_string_new(NULL);
    g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);
    for (char **line = lines; *line; line++)
        text_append_safe(g_string_append(safe, line == lines ? "" : between), *line);
    return g_string_free(safe, false);
}

char *hook_note_for_job(uint64_t job_id, const char *note)
{
    return g_strdup_printf(FOR_JOB "%" PRIu64 ", %s", job_id, note);
}

static bool note_is_privileged(const char *note)
{
    if (g_str_has_prefix(note, FOR_JOB))
        note += strlen(FOR_JOB) + strspn(note + strlen(FOR_JOB), "0123456789, ");
    for (size_t i = 0; i < G_N_ELEMENTS(privileged_hooks); i++)
        if (g_str_has_prefix(note, privileged_hooks[i]))
            return true;
    return false;
}

size_t hook_note_public_length(const char *note)
{
    const char *printed = note_is_privileged(note) ? strstr(note, PRINTED) : NULL;
    if (!printed)
        return strlen(note);
    const char *end = printed - strlen(AFTER_FAILURE); /* Each name is longer than that. */
    return g_str_has_prefix(end, AFTER_FAILURE) ? (size_t)(end - note) : 0;
}
