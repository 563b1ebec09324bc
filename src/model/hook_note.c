#include "model/hook_note.h"

#include <inttypes.h>

#include "base/text.h"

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
