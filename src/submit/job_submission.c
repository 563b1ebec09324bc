#include "submit/job_submission.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fault.h"
#include "base/input_limits.h"
#include "base/units.h"
#include "cli/tool.h"
#include "client/job_call.h"

enum { MAX_SUBMIT_LINE_BYTES = 64 << 10 };

static char *path_resolve(const struct job_request *request, char *path)
{
    if (*path == '/')
        return path;
    while (g_str_has_prefix(path, "./"))
        path += strspn(path + 1, "/") + 1;
    g_autofree char *absolute =
        g_build_filename(request->details.submit_dir, strcmp(path, ".") ? path : "", NULL);
    return arena_strdup(request->arena, absolute);
}

bool job_origin_record(struct job_request *request, char **argv, GError **error)
{
    Details *details = &request->details;
    char text[PATH_MAX];
    if (!getcwd(text, sizeof(text)))
        return fault_set_errno(error, "cannot find the current directory");
    details->submit_dir = arena_strdup(request->arena, text);
    details->work_dir = path_resolve(request, details->work_dir);
    if (*details->command)
        details->command = path_resolve(request, details->command);
    if (gethostname(text, sizeof(text)) == 0)
        details->submit_host = arena_strdup(request->arena, text);

    g_autofree char *line = g_strjoinv(" ", argv);
    line[strnlen(line, MAX_SUBMIT_LINE_BYTES)] = '\0';
    details->submit_line = arena_strdup(request->arena, line);

    size_t size = job_spec__get_packed_size(&request->spec);
    return size <= MAX_SPEC_BYTES ||
           fault_set(error, FAULT__CODE__TOO_LARGE,
                     "the job's options have %zu bytes, and the limit is %u", size, MAX_SPEC_BYTES);
}

const Reply *job_submit(struct job_request *request, Job__Kind kind, Payload *payload,
                        GError **error)
{
    /* The reply's notes join the command's own, which must not move while they are sent. */
    g_autofree char **notes = g_new(char *, tool_notes()->len);
    for (guint i = 0; i < tool_notes()->len; i++)
        notes[i] = tool_notes()->pdata[i];

    Submit submit = SUBMIT__INIT;
    submit.spec = &request->spec;
    submit.payload = payload;
    submit.kind = kind;
    submit.array = (char *)(request->array ?: "");
    submit.mpi = (char *)(request->step.mpi ?: "");
    submit.detected_mpi = (char *)(request->step.detected_mpi ?: "");
    submit.test_only = request->test_only;
    submit.immediate = request->immediate_seconds == 1 && !request->test_only;
    submit.notes = notes;
    submit.n_notes = tool_notes()->len;
    return job_submit_call(tool_client(), submit, tool_arena(), error);
}

void job_test_only_print(const Submitted *result)
{
    g_autoptr(GString) start = g_string_new(NULL);
    date_format(start, result->start_time);
    fprintf(stderr,
            "%s: Job %" PRIu64 " to start at %s using %u processors on nodes %s in partition %s\n",
            tool_name(), result->job_id, start->str, result->cpus, result->nodes,
            result->partition);
}
