/* What srun does with the signals that it gets. */
#include <unistd.h>

#include "cli/terminal.h"
#include "cmd/srun/loop.h"

const int srun_signals[] = { SIGINT,  SIGQUIT, SIGTERM, SIGHUP,   SIGUSR1,
                             SIGUSR2, SIGALRM, SIGCONT, SIGWINCH, 0 };

static void window_send(struct step_run *run)
{
    WindowSize size;
    Downward message = DOWNWARD__INIT;
    message.body_case = DOWNWARD__BODY_WINDOW;
    message.window = &size;
    if (run->choices->pty && terminal_size_get(&size))
        stream_client_send(run->stream, &message);
}

void pty_raw_mode_update(struct step_run *run)
{
    if (run->choices->pty)
        task_output_raw_set(run->output, terminal_make_raw() && isatty(STDERR_FILENO));
}

/*
 * On a second signal srun exits without waiting, and closing its session still ends the step.
 * timeout(1) sends its signal twice in a row, which counts as one.
 */
static void termination_force(struct step_run *run, int number)
{
    if (run->forced_by) {
        bool is_duplicate = g_get_monotonic_time() - run->interrupt_time < G_TIME_SPAN_SECOND;
        run->abandoned |= number == SIGINT || !is_duplicate;
        return;
    }
    run->forced_by = number;
    run->interrupt_time = g_get_monotonic_time();
    task_output_say(run->output, "srun: forcing job termination");
    if (number == SIGINT)
        tasks_terminate(run);
    else
        tasks_kill(run);
}

static void interrupt_handle(struct step_run *run)
{
    int64_t now = g_get_monotonic_time();
    bool is_second = run->interrupt_time && now - run->interrupt_time < G_TIME_SPAN_SECOND;
    bool ends = is_second || run->choices->quit_on_interrupt;
    if (run->forced_by) {
        termination_force(run, SIGINT);
        return;
    }
    run->interrupt_time = now;
    if (!ends && !run->choices->disable_status) {
        task_output_say(run->output, "srun: interrupt (one more within 1 sec to abort)");
        outcome_tasks_list(run);
        return;
    }
    task_output_say(run->output, "srun: sending Ctrl-C to StepId=%s", run->name);
    tasks_signal(run, SIGINT);
    if (ends)
        termination_force(run, SIGINT);
}

void signal_handle(struct step_run *run, int number)
{
    switch (number) {
    case SIGINT:
        interrupt_handle(run);
        break;
    case SIGQUIT:
    case SIGTERM:
    case SIGHUP:
        termination_force(run, number);
        break;
    case SIGCONT:
    case SIGWINCH:
        pty_raw_mode_update(run);
        window_send(run);
        break;
    default:
        tasks_signal(run, number);
    }
}
