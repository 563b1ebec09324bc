#include "model/file_pattern.h"

#include <glib.h>
#include <stdbool.h>

#include "base/input_limits.h"
#include "base/units.h"
#include "model/job.h"

enum { WIDEST_PADDING = 10 };
/* What Slurm writes for %a when there is no task. */
#define NO_ARRAY_TASK (UINT32_MAX - 1)

static bool number_append(GString *out, uint64_t number, int width)
{
    g_string_append_printf(out, "%0*" PRIu64, width, number);
    return true;
}

/* Replaces "/", "." and "..", so that the name stays one path component. */
static bool name_append(GString *out, const char *name)
{
    if (!name)
        return false;
    bool only_dots = strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
    for (; *name; name++)
        g_string_append_c(out, *name == '/' || g_ascii_iscntrl(*name) || only_dots ? '_' : *name);
    return true;
}

static bool letter_append(GString *out, char letter, int width, const struct pattern_values *values)
{
    const Job *job = values->job;
    uint32_t array_task = job->array && !*job->array->tasks ? job->array->task : NO_ARRAY_TASK;
    switch (letter) {
    case 'A':
        return number_append(out, job_submission_id(job), width);
    case 'a':
        return number_append(out, array_task, width);
    case 'b':
        return number_append(out, array_task % 10, width);
    case 'J':
        number_append(out, job->id, width);
        return values->step == STEP_BATCH ||
               number_append(g_string_append_c(out, '.'), values->step, 0);
    case 'j':
        return number_append(out, job->id, width);
    case 'N':
        return name_append(out, values->node);
    case 'n':
        return number_append(out, values->node_index, width);
    case 'r':
        return number_append(out, job->attempt, width);
    case 's':
        return values->step == STEP_BATCH ? name_append(out, "batch")
                                          : number_append(out, values->step, width);
    case 't':
        return number_append(out, values->task, width);
    case 'u':
        return name_append(out, values->user);
    case 'x':
        return name_append(out, job->terms->name);
    default:
        return false;
    }
}

/* In a pattern with a backslash, nothing is expanded, and each backslash quotes what follows. */
static void quoted_append(GString *out, const char *pattern)
{
    for (; *pattern; pattern++)
        if (*pattern != '\\' || pattern[1])
            g_string_append_c(out, *pattern == '\\' ? *++pattern : *pattern);
}

char *file_pattern_expand(const char *pattern, const struct pattern_values *values)
{
    GString *out = g_string_new(NULL);
    if (strchr(pattern, '\\')) {
        quoted_append(out, pattern);
        return g_string_free(out, false);
    }
    for (; *pattern; pattern++) {
        const char *letter = pattern + 1;
        uint64_t width = 0;
        if (*pattern == '%' && *letter != '%')
            digits_read(&letter, &width);
        if (*pattern == '%' && letter_append(out, *letter, (int)MIN(width, WIDEST_PADDING), values))
            pattern = letter;
        else
            g_string_append_c(out, g_str_has_prefix(pattern, "%%") ? *pattern++ : *pattern);
    }
    return g_string_free(out, false);
}

static const char *stream_pattern(const Details *details, enum job_stream stream, const Job *job)
{
    if (stream == STREAM_INPUT)
        return *details->input ? details->input : "/dev/null";
    if (stream == STREAM_ERROR && *details->error)
        return details->error;
    if (*details->output)
        return details->output;
    return job->array ? "slurm-%A_%a.out" : "slurm-%j.out";
}

char *batch_stream_path(const Details *details, enum job_stream stream,
                        const struct pattern_values *values)
{
    return file_pattern_path(stream_pattern(details, stream, values->job), details->work_dir,
                             values);
}

char *file_pattern_path(const char *pattern, const char *work_dir,
                        const struct pattern_values *values)
{
    if (g_ascii_strcasecmp(pattern, "none") == 0)
        return g_strdup("/dev/null");
    g_autofree char *path = file_pattern_expand(pattern, values);
    if (g_path_is_absolute(pattern))
        return g_steal_pointer(&path);
    return g_build_filename(work_dir, path, NULL);
}
