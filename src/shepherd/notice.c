#include "shepherd/notice.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/input_limits.h"
#include "base/text.h"
#include "base/units.h"
#include "node/kill_report.h"
#include "node/launch.h"
#include "process/kernel.h"

static const char *const stop_causes[] = {
    [TERMINATE__WHY__CANCELLED] = "",
    [TERMINATE__WHY__REQUEUED] = " DUE TO JOB REQUEUE",
    [TERMINATE__WHY__NODE_FAILURE] = " DUE TO NODE FAILURE",
    [TERMINATE__WHY__TIME_LIMIT] = " DUE TO TIME LIMIT",
    [TERMINATE__WHY__PREEMPTED] = " DUE TO PREEMPTION",
};

char *notice_of_stop(const struct allocation *allocation, uint32_t step, Terminate__Why why)
{
    if ((size_t)why >= G_N_ELEMENTS(stop_causes) || !stop_causes[why])
        return NULL;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "*** %s %" PRIu64, step == STEP_BATCH ? "JOB" : "STEP",
                    allocation->facts.job->id);
    if (step == STEP_INTERACTIVE)
        g_string_append(text, ".interactive");
    else if (step != STEP_BATCH)
        g_string_append_printf(text, ".%u", step);
    g_string_append_printf(text, " ON %s CANCELLED AT ", allocation->facts.node);
    date_format(text, time(NULL));
    g_string_append_printf(text, "%s ***", stop_causes[why]);
    return g_string_free(text, FALSE);
}

char *notice_of_oom(const char *subject, uint64_t limit_mib, struct cgroup *cgroup)
{
    uint64_t kills = cgroup_oom_kills(cgroup);
    if (!kills)
        return NULL;
    GString *text = g_string_new(subject);
    /* Tools look for "exceeded ... memory limit" and "oom_kill". */
    if (!limit_mib)
        g_string_append(text, " was hit when its node ran out of memory,");
    else if (cgroup_limit_was_reached(cgroup))
        memory_format(g_string_append(text, " exceeded its memory limit of "), limit_mib);
    else
        memory_format(g_string_append(text, " was hit when its node ran out of memory, while "
                                            "within its own limit of "),
                      limit_mib);
    g_string_append_printf(text, " with a peak of %" PRIu64 "M: %" PRIu64 " oom_kill event%s",
                           cgroup_memory_peak(cgroup) >> 20, kills, kills == 1 ? "" : "s");
    g_autofree char *victim = oom_victim_describe(cgroup);
    if (victim)
        g_string_append_printf(text, ", %s %s", kills == 1 ? "of" : "the last of", victim);
    return g_string_free(text, FALSE);
}

static bool line_append(const char *path, const GString *line, bool create)
{
    int flags = O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | (create ? O_CREAT : 0);
    int file = open(path, flags, 0666);
    return file >= 0 && write(file, line->str, line->len) >= 0;
}

pid_t notice_write(const struct allocation *allocation, const char *text, bool create)
{
    g_autofree char *path = allocation_stream_path(allocation, STREAM_ERROR);
    g_autoptr(GString) line = g_string_new("drover: error: ");
    text_append_safe(line, text);
    g_string_append_c(line, '\n');

    pid_t writer = fork(); /* It has no program to run, and only drops privilege and writes. */
    if (writer != 0)
        return writer;
    /* The path could otherwise name one of the shepherd's own files, through /proc/self/fd. */
    if (!kernel_close_from(0, true) || !launch_user_become(allocation->assignment->user))
        _exit(1);
    umask(allocation->invocation->umask);
    _exit(line_append(path, line, create) ? 0 : 1);
}
