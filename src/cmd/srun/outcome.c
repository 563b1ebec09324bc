/* The tasks' exits: reporting failures, ending the other tasks, and choosing srun's exit status. */
#include <stdlib.h>
#include <sys/wait.h>

#include "base/order.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/tool.h"
#include "cmd/srun/loop.h"
#include "model/mpi_kind.h"
#include "model/tasks/set.h"
#include "submit/allocation.h"

/* How long a task's failure is held back, so that one line can name several tasks. */
#define REPORT_DELAY_US (100 * G_TIME_SPAN_MILLISECOND)

void tasks_signal(struct step_run *run, int number)
{
    Downward message = DOWNWARD__INIT;
    message.body_case = DOWNWARD__BODY_SIGNAL;
    message.signal = (uint32_t)number;
    stream_client_send(run->stream, &message);
}

void tasks_terminate(struct step_run *run)
{
    if (run->ending)
        return;
    run->ending = true;
    Downward message = DOWNWARD__INIT;
    message.body_case = DOWNWARD__BODY_TERMINATE;
    message.terminate = true;
    stream_client_send(run->stream, &message);
}

void tasks_kill(struct step_run *run)
{
    run->ending = true;
    tasks_signal(run, SIGKILL);
}

static const char *node_of(const struct step_run *run, uint32_t rank)
{
    return run->node_names->pdata[run->layout->nodes[rank]];
}

static char *outcome_describe(uint32_t wait_status, bool out_of_memory)
{
    if (out_of_memory)
        return g_strdup("Out Of Memory");
    if (WIFSIGNALED(wait_status))
        return g_strconcat(strsignal(WTERMSIG(wait_status)),
                           WCOREDUMP(wait_status) ? " (core dumped)" : "", NULL);
    return g_strdup_printf("Exited with exit code %d", WEXITSTATUS(wait_status));
}

static char *ranks_describe(const struct task_set *ranks)
{
    GString *text = g_string_new(task_set_count(ranks) == 1 ? "task " : "tasks ");
    uint32_t first;
    for (uint32_t from = 0; task_set_next(ranks, from, &first); from++) {
        g_string_append_printf(text, "%s%u", from ? "," : "", first);
        for (from = first; task_set_contains(ranks, from + 1);)
            from++;
        if (from > first)
            g_string_append_printf(text, "-%u", from);
    }
    return g_string_free(text, false);
}

/* Orders ranks so that those that one line can name are neighbours. */
static int outcome_compare(const void *first, const void *second, void *context)
{
    const struct step_run *run = context;
    int64_t keys[2];
    for (size_t i = 0; i < 2; i++) {
        uint32_t rank = *(const uint32_t *)(i ? second : first);
        keys[i] = (int64_t)run->layout->nodes[rank] << 33 |
                  (int64_t)run->tasks[rank].out_of_memory << 32 | run->tasks[rank].wait_status;
    }
    return ORDER_OF(keys[0], keys[1]);
}

void outcome_failures_report(struct step_run *run)
{
    g_array_sort_with_data(run->unreported, outcome_compare, run);
    const uint32_t *unreported = (const uint32_t *)run->unreported->data;
    for (guint first = 0, next = 0; first < run->unreported->len; first = next) {
        g_autoptr(TaskSet) ranks = task_set_new();
        while (next < run->unreported->len &&
               outcome_compare(&unreported[first], &unreported[next], run) == 0)
            task_set_add(ranks, unreported[next++]);
        const struct task_state *task = &run->tasks[unreported[first]];
        g_autofree char *who = ranks_describe(ranks);
        g_autofree char *outcome = outcome_describe(task->wait_status, task->out_of_memory);
        task_output_say(run->output, "srun: error: %s: %s: %s", node_of(run, unreported[first]),
                        who, outcome);
    }
    g_array_set_size(run->unreported, 0);
    run->report_time = 0;
}

void outcome_tasks_list(struct step_run *run)
{
    static const char *const states[] = { "running", "exited", "exited abnormally" };
    for (size_t state = 0; state < G_N_ELEMENTS(states); state++) {
        g_autoptr(TaskSet) ranks = task_set_new();
        for (uint32_t rank = 0; rank < run->layout->task_count; rank++)
            if ((size_t)run->tasks[rank].ended + (run->tasks[rank].wait_status != 0) == state)
                task_set_add(ranks, rank);
        g_autofree char *who = ranks_describe(ranks);
        if (task_set_count(ranks))
            task_output_say(run->output, "srun: StepId=%s %s: %s", run->name, who, states[state]);
    }
}

static bool rank_is_on(const struct step_run *run, uint32_t rank, uint32_t node)
{
    return rank < run->layout->task_count && run->layout->nodes[rank] == node;
}

/* The other ranks would wait for this one for ever, and their deaths must not hide its status. */
static void mpi_end(struct step_run *run, uint32_t rank, uint32_t wait_status, const char *what)
{
    if (run->ending)
        return;
    task_output_say(run->output, "srun: error: rank %u on %s %s, so step %s is ending", rank,
                    node_of(run, rank), what, run->name);
    run->worst_status = wait_status;
    run->status_is_final = true;
    /* SIGTERM has most likely reached the others too, who may be saving their work. */
    if (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGTERM)
        tasks_terminate(run);
    else
        tasks_kill(run);
}

void outcome_abort_add(struct step_run *run, uint32_t node, const MpiAbort *abort)
{
    if (!rank_is_on(run, abort->task, node))
        return;
    g_autoptr(GString) what = g_string_new(NULL);
    g_string_printf(what, "aborted with code %d", abort->code);
    if (*abort->message) {
        text_append_safe(g_string_append(what, " ("), abort->message);
        g_string_append_c(what, ')');
    }
    mpi_end(run, abort->task, W_EXITCODE(mpi_abort_exit_code(abort->code), 0), what->str);
}

void outcome_early_exit_handle(struct step_run *run, uint32_t node, const TaskExit *exit)
{
    if (!rank_is_on(run, exit->task, node) || run->ending)
        return;
    if (run->choices->wait_seconds && !run->wait_deadline)
        run->wait_deadline =
            g_get_monotonic_time() + run->choices->wait_seconds * G_TIME_SPAN_SECOND;
    if (!exit->wait_status || run->layout->task_count == 1)
        return;

    bool is_mpi = mpi_is_wanted(run->step->mpi);
    if (exit->left_mpi_unfinished || (is_mpi && (WIFSIGNALED(exit->wait_status) || *exit->cause))) {
        g_autofree char *outcome = outcome_describe(exit->wait_status, exit->out_of_memory);
        g_autofree char *what = g_strdup_printf("ended before MPI_Finalize (%s)", outcome);
        mpi_end(run, exit->task, exit->wait_status, what);
    } else if (run->choices->kill_on_bad_exit == TERMS__CHOICE__YES) {
        task_output_say(run->output, "srun: Terminating StepId=%s, since task %u failed", run->name,
                        exit->task);
        tasks_terminate(run);
    }
}

/* Any signal outranks any exit code. */
static uint32_t severity(uint32_t wait_status)
{
    return WIFSIGNALED(wait_status) ? 256U + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

static void cause_report(struct step_run *run, uint32_t node, const char *cause)
{
    char **last = &run->nodes[node].last_cause;
    if (!*cause || g_strcmp0(*last, cause) == 0)
        return;
    g_free(*last);
    *last = g_strdup(cause);
    task_output_say(run->output, "srun: error: %s: %s", (char *)run->node_names->pdata[node],
                    cause);
}

void outcome_exit_add(struct step_run *run, uint32_t node, const TaskExit *exit)
{
    if (!rank_is_on(run, exit->task, node) || run->tasks[exit->task].ended)
        return;
    run->tasks[exit->task] = (struct task_state){ exit->wait_status, true, exit->out_of_memory };
    run->ended_tasks++;
    outcome_early_exit_handle(run, node, exit);
    if (!exit->wait_status && !exit->out_of_memory)
        return;

    /* As in Slurm, running out of memory counts as exit code 1. */
    uint32_t status = exit->out_of_memory ? W_EXITCODE(EXIT_FAILURE, 0) : exit->wait_status;
    if (!run->status_is_final && severity(status) > severity(run->worst_status))
        run->worst_status = status;
    if (run->reader_gone && WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE)
        return;
    cause_report(run, node, exit->cause);
    g_array_append_val(run->unreported, exit->task);
    run->report_time = run->report_time ?: g_get_monotonic_time() + REPORT_DELAY_US;
}

static bool wait_is_timed(const struct step_run *run)
{
    return run->wait_deadline && !run->ending && run->ended_tasks < run->layout->task_count;
}

void outcome_prepare(const struct step_run *run, struct client_poll *wait)
{
    client_poll_limit(wait, run->report_time);
    if (wait_is_timed(run))
        client_poll_limit(wait, run->wait_deadline);
}

void outcome_advance(struct step_run *run)
{
    int64_t now = g_get_monotonic_time();
    if (run->report_time && now >= run->report_time)
        outcome_failures_report(run);
    if (wait_is_timed(run) && now >= run->wait_deadline) {
        task_output_say(run->output, "srun: First task exited %us ago", run->choices->wait_seconds);
        outcome_tasks_list(run);
        tasks_kill(run);
    }
}

uint32_t outcome_wait_status(const struct step_run *run)
{
    if (run->worst_status || run->status_is_final)
        return run->worst_status;
    if (run->ended_tasks == run->layout->task_count && !run->failed)
        return 0;
    return run->forced_by ? W_EXITCODE(0, run->forced_by) : W_EXITCODE(failure_status(), 0);
}
