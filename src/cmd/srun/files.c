/* What --input, --output and --error mean: who gets each stream, and who opens its file. */
#include <fcntl.h>
#include <unistd.h>

#include "base/fault.h"
#include "base/units.h"
#include "cli/tool.h"
#include "cmd/srun/loop.h"
#include "model/file_pattern.h"

/* With %t, %n or %N there is a file for each task or node, and the nodes open them. */
static bool pattern_is_for_nodes(const char *pattern)
{
    if (strchr(pattern, '\\'))
        return false;
    for (const char *next = pattern; (next = strchr(next, '%')); next++) {
        next += 1 + strspn(next + 1, "0123456789");
        if (!*next)
            return false;
        if (strchr("tnN", *next))
            return true;
    }
    return false;
}

static void stdio_route_choose(struct stdio_stream *stdio_stream, const char *mode,
                               uint32_t task_count)
{
    uint64_t task;
    if (!mode || !*mode || g_ascii_strcasecmp(mode, "all") == 0 || strcmp(mode, "-") == 0)
        return;
    if (g_ascii_strcasecmp(mode, "none") == 0 || strcmp(mode, "/dev/null") == 0) {
        stdio_stream->route.mode = TASK_STREAM__MODE__NOWHERE;
    } else if (count_parse(mode, 0, task_count - 1, &task, NULL)) {
        stdio_stream->route.mode = TASK_STREAM__MODE__ONE_TASK;
        stdio_stream->route.task = (uint32_t)task;
    } else if (pattern_is_for_nodes(mode)) {
        stdio_stream->route.mode = TASK_STREAM__MODE__FILE;
        stdio_stream->route.pattern = (char *)mode;
    } else {
        stdio_stream->pattern = mode;
    }
}

void srun_stdio_plan(struct srun *srun, uint32_t task_count)
{
    const struct step_options *step = &srun->request->step;
    const char *modes[STANDARD_STREAMS] = { step->input, step->output,
                                            step->error ?: step->output };
    for (int stream = 0; stream < STANDARD_STREAMS; stream++) {
        struct stdio_stream *stdio_stream = &srun->stdio[stream];
        *stdio_stream = (struct stdio_stream){ .route = TASK_STREAM__INIT, .fd = stream };
        stdio_route_choose(stdio_stream, modes[stream] ?: step->pty ? "0" : NULL, task_count);
    }
}

static int open_flags(const struct srun *srun, enum job_stream stream)
{
    if (stream == STREAM_INPUT)
        return O_RDONLY;
    bool appends = srun->request->details.open_mode == DETAILS__OPEN_MODE__APPEND;
    return O_WRONLY | O_CREAT | O_APPEND | (appends ? 0 : O_TRUNC);
}

static bool file_refuse(enum job_stream stream, const char *path, GError **error)
{
    static const char *const names[STANDARD_STREAMS] = { "stdin", "stdout", "stderr" };
    return fault_set_errno(error, "Could not open %s file %s", names[stream], path);
}

static bool file_is_usable(const char *path, enum job_stream stream)
{
    if (access(path, stream == STREAM_INPUT ? R_OK : W_OK) == 0)
        return true;
    if (stream == STREAM_INPUT || errno != ENOENT)
        return false;
    g_autofree char *dir = g_path_get_dirname(path);
    return access(dir, W_OK) == 0;
}

bool srun_stdio_check(const struct srun *srun, GError **error)
{
    for (int stream = 0; stream < STANDARD_STREAMS; stream++) {
        const char *path = srun->stdio[stream].pattern;
        if (path && !strpbrk(path, "%\\") && !file_is_usable(path, stream))
            return file_refuse(stream, path, error);
    }
    return true;
}

bool srun_stdio_open(struct step_run *run, GError **error)
{
    struct srun *srun = run->srun;
    const Job *job = srun->created->job;
    for (int stream = 0; stream < STANDARD_STREAMS; stream++) {
        struct stdio_stream *stdio_stream = &srun->stdio[stream];
        if (!stdio_stream->pattern)
            continue;
        struct pattern_values values = { job, user_name(job->uid),
                                         .step = srun->created->step->id };
        g_autofree char *path = file_pattern_expand(stdio_stream->pattern, &values);
        if (!srun_file_open(run, path, open_flags(srun, stream) | O_CLOEXEC | O_NOCTTY,
                            &stdio_stream->fd, error))
            return false;
        if (stdio_stream->fd < 0)
            return file_refuse(stream, path, error);
    }
    return true;
}
