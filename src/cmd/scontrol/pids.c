/* scontrol listpids and pidinfo: the processes of jobs on this host, by their cgroups. */
#include <stdio.h>
#include <time.h>

#include "base/units.h"
#include "cli/tool.h"
#include "cmd/scontrol/scontrol.h"
#include "process/process_file.h"
#include "views/job_listing.h"

struct process {
    uint64_t pid;
    char job[24];
    char step[24];
};

static GRegex *cgroup_pattern_new(void)
{
    return g_regex_new("/drover-[0-9a-f]+/job([0-9]+)\\.[0-9]+(?:/step([0-9]+))?", G_REGEX_RAW, 0,
                       NULL);
}

/* False if it is in no job. With v1 hierarchies, only some name the step. */
static bool process_locate(struct process *process, const GRegex *pattern)
{
    g_autofree char *cgroups = process_file_read((int64_t)process->pid, "cgroup", NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!cgroups || !g_regex_match(pattern, cgroups, 0, &match))
        return false;
    g_strlcpy(process->step, "batch", sizeof(process->step));
    do {
        g_autofree char *job = g_match_info_fetch(match, 1), *step = g_match_info_fetch(match, 2);
        g_strlcpy(process->job, job, sizeof(process->job));
        if (step && *step)
            g_strlcpy(process->step, step, sizeof(process->step));
    } while (g_match_info_next(match, NULL));
    return true;
}

static const char *variable_find(const char *environment, size_t size, const char *prefix)
{
    for (const char *each = environment; each && each < environment + size;
         each += strlen(each) + 1)
        if (g_str_has_prefix(each, prefix))
            return each + strlen(prefix);
    return "";
}

/* The rank comes from the process's environment, which its owner controls. */
static const char *rank_shown(const char *rank)
{
    return count_parse(rank, 0, UINT32_MAX, &(uint64_t){ 0 }, NULL) ? rank : "-";
}

/* A task's children inherit its variables, but only the task has its own id among them. */
static void process_print(const struct process *process)
{
    size_t size = 0;
    g_autofree char *environment = process_file_read((int64_t)process->pid, "environ", &size);
    const char *task = variable_find(environment, size, "SLURM_TASK_PID=");
    if (g_ascii_strtoull(task, NULL, 10) != process->pid)
        size = 0;
    printf("%-8" PRIu64 " %-8s %-8s %-7s %-8s\n", process->pid, process->job, process->step,
           rank_shown(variable_find(environment, size, "SLURM_LOCALID=")),
           rank_shown(variable_find(environment, size, "SLURM_PROCID=")));
}

static bool process_is_wanted(const struct process *process, const char *wanted)
{
    g_autofree char *step = g_strconcat(process->job, ".", process->step, NULL);
    return !wanted || g_str_equal(wanted, "*") || g_str_equal(wanted, process->job) ||
           g_str_equal(wanted, step);
}

bool scontrol_pids_list(const struct scontrol *scontrol, char **words)
{
    if (words[0] && words[1])
        return scontrol_error("listpids takes no node: it lists the processes of this host");
    g_autoptr(GRegex) pattern = cgroup_pattern_new();
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
    size_t count = 0;
    for (const char *name; processes && (name = g_dir_read_name(processes));) {
        struct process process;
        if (!count_parse(name, 1, INT32_MAX, &process.pid, NULL) ||
            !process_locate(&process, pattern) || !process_is_wanted(&process, words[0]))
            continue;
        if (count++ == 0)
            puts("PID      JOBID    STEPID   LOCALID GLOBALID");
        process_print(&process);
    }
    if (count || !words[0])
        return count || scontrol_error("No job steps exist on this node.");
    return scontrol_error("There are no steps for job %s", words[0]);
}

/* As in Slurm, a job with no limit is said to have a year. */
static void end_print(const struct job_row *row, Job *job, void *context)
{
    enum { YEAR_SECONDS = 365 * 24 * 3600 };
    if (job->id != *(const uint64_t *)context)
        return;
    time_t end = job_cell_end_time(row).number;
    if (end <= 0 || end == INT64_MAX)
        end = (job->run ? job->run->start_time : row->view->now) + YEAR_SECONDS;
    char text[64] = "";
    struct tm parts;
    if (localtime_r(&end, &parts))
        strftime(text, sizeof(text), "%a %b %d %H:%M:%S %Y", &parts);
    printf("Slurm JobId=%" PRIu64 " ends at %s\nJob remaining time is %" PRId64 " seconds\n",
           job->id, text, (int64_t)MAX(end - row->view->now, 0));
}

bool scontrol_pid_show(const struct scontrol *scontrol, char **words)
{
    g_autoptr(GRegex) pattern = cgroup_pattern_new();
    struct process process;
    if (!count_parse(words[0], 1, INT32_MAX, &process.pid, NULL) ||
        !process_locate(&process, pattern))
        return scontrol_error("Failed to locate job for requested pid");
    uint64_t id =
        g_ascii_strtoull(process.job, NULL, 10); /* An array's own id names all of its tasks. */
    g_autoptr(GError) error = NULL;
    AUTO_MESSAGE JobFilter *filter =
        job_selection_parse(&(struct job_selection){ .jobs = process.job }, &error);
    if (filter && queue_query_run(tool_client(), filter, NULL, end_print, &id, &error))
        return true;
    tool_fault("slurm_get_end_time error: ", error);
    return false;
}
