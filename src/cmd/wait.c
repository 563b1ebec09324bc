/* drover wait: returns when jobs have ended. The controller notifies it, so it does not poll. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fault.h"
#include "cli/options.h"
#include "cli/tool.h"
#include "client/job_call.h"
#include "cmd/commands.h"
#include "model/job.h"
#include "model/tasks/set.h"
#include "views/job_listing.h"

enum { BAR_WIDTH = 30, REDRAW_PAUSE_US = 100000 };

struct wait_options {
    bool until_started;
};

static const struct option_def options[] = {
    { "started", .set = option_set_flag, .offset = offsetof(struct wait_options, until_started),
      .help = "Return as soon as each job has started. Exit 1 if one ends without starting." },
};

static const struct option_table table = {
    .command = "drover wait",
    .synopsis =
        "[OPTION...] JOB...\n\nA JOB is as in 7, 8_3 or 8_[1-4],9. Exits 0 if every job completed, "
        "and 1\notherwise. On a terminal, a bar shows how many tasks of an array have ended.",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = 2,
    .has_short_help = true,
};

static void bar_draw(uint64_t id, const JobWaited *progress)
{
    uint64_t filled = (uint64_t)progress->tasks_over * BAR_WIDTH / progress->tasks;
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "\r%" PRIu64 " [", id);
    for (uint64_t i = 0; i < BAR_WIDTH; i++)
        g_string_append_c(line, i < filled ? '#' : '.');
    g_string_append_printf(line, "] %u/%u", progress->tasks_over, progress->tasks);
    if (progress->tasks_failed)
        g_string_append_printf(line, ", %u failed", progress->tasks_failed);
    fprintf(stderr, "%s\033[K", line->str);
}

/* Each call is answered when more tasks have ended. The pause lets a rush of them share one. */
static const JobWaited *progress_follow(JobWait wait, GError **error)
{
    wait.wants_progress = true;
    wait.known_over = -1;
    const JobWaited *answer;
    while ((answer = job_wait_send(tool_client(), &wait, tool_arena(), error)) && answer->tasks) {
        bar_draw(wait.job_id, answer);
        wait.known_over = answer->tasks_over;
        g_usleep(REDRAW_PAUSE_US);
    }
    if (wait.known_over >= 0)
        fputs("\r\033[K", stderr);
    return answer;
}

struct attempts {
    size_t recorded;
    size_t started;
};

static void attempt_count(const struct job_row *row, Job *job, void *context)
{
    struct attempts *attempts = context;
    attempts->recorded++;
    attempts->started += job->run != NULL;
}

/* A state such as CANCELLED does not tell, so history is asked. */
static bool job_never_started(const char *id, Job__State state)
{
    if (!job_state_is_final(state) || state == JOB__STATE__COMPLETED)
        return false;
    AUTO_MESSAGE JobFilter *filter =
        job_selection_parse(&(struct job_selection){ .jobs = id }, NULL);
    HistoryQuery history = HISTORY_QUERY__INIT;
    history.filter = filter;
    history.every_attempt = true;
    struct attempts attempts = { 0 };
    struct job_listing listing = { 0, NULL, attempt_count, &attempts };
    g_autoptr(GError) error = NULL;
    return filter && job_history_list(tool_client(), &history, &listing, &error) &&
           attempts.recorded && !attempts.started;
}

static bool job_await(JobWait *wait)
{
    g_autoptr(GError) error = NULL;
    bool shows_bar = !wait->until_started && !wait->has_task && isatty(STDERR_FILENO);
    const JobWaited *end = shows_bar ? progress_follow(*wait, &error)
                                     : job_wait_send(tool_client(), wait, tool_arena(), &error);
    g_autofree char *id = wait->has_task
                              ? g_strdup_printf("%" PRIu64 "_%u", wait->job_id, wait->task)
                              : g_strdup_printf("%" PRIu64, wait->job_id);
    if (!end) {
        tool_error("job %s: %s", id, error->message);
        return false;
    }
    Job__State state = end->state; /* The next call takes the answer away. */
    if (wait->until_started ? !job_never_started(id, state) : state == JOB__STATE__COMPLETED)
        return true;
    tool_error("job %s ended %s%s", id, job_state_name(state),
               wait->until_started ? " before it started" : "");
    return false;
}

static bool ref_await(const JobRef *ref, bool until_started)
{
    JobWait wait = JOB_WAIT__INIT;
    wait.job_id = ref->id;
    wait.until_started = until_started;
    g_autoptr(TaskSet) tasks = *ref->tasks ? task_set_parse(ref->tasks, NULL, NULL) : NULL;
    if (!tasks)
        return job_await(&wait);
    wait.has_task = true;
    bool all_ok = true;
    for (; task_set_next(tasks, 0, &wait.task); task_set_remove(tasks, wait.task))
        all_ok &= job_await(&wait);
    return all_ok;
}

/* All are parsed first, so that a typo is reported at once and not after hours. */
static bool refs_parse(char **words, GPtrArray *refs, GError **error)
{
    for (; *words; words++)
        if (!job_refs_parse(*words, refs, error))
            return false;
    for (guint i = 0; i < refs->len; i++)
        if (((const JobRef *)refs->pdata[i])->has_step)
            return fault_set(error, FAULT__CODE__BAD_INPUT, "name jobs, and not their steps");
    return refs->len || fault_set(error, FAULT__CODE__BAD_INPUT, "name at least one job");
}

int wait_main(int argc, char **argv)
{
    struct wait_options chosen = { 0 };
    int first = options_parse(&table, argc, argv, &chosen);
    g_autoptr(GPtrArray) refs = messages_new();
    g_autoptr(GError) error = NULL;
    if (!refs_parse(argv + first, refs, &error)) {
        tool_error("%s", error->message);
        return table.usage_status;
    }
    bool all_ok = true;
    for (guint i = 0; i < refs->len; i++)
        all_ok &= ref_await(refs->pdata[i], chosen.until_started);
    return all_ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
