/*
 * drover-hook: supervises one hook. Its standard input, a socket, brings a HookOrder and takes a
 * HookReport. The end of that input, or a signal to stop, cancels the hook.
 *
 * The supervisor is a subreaper, so that nothing which a hook starts can hide from it.
 */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "base/fd.h"
#include "helpers/hook/programs.h"
#include "ipc/frame.h"
#include "process/descendants.h"
#include "process/kernel.h"

enum {
    TAIL_BYTES = 2048,
    MAX_COMMAND_BYTES = 1 << 20,
    SWEEP_MS = 10,
    MAX_SWEEPS = 200, /* What outlives these is stuck in the kernel, and dies when it comes out. */
    MAX_FINAL_READS = 64,
    EXIT_USAGE = 2,
};

struct supervisor {
    const HookOrder *order;
    struct hook_progress *progress;
    pid_t runner; /* It leads the hook's process group. */
    int signals;
    int output;
    GString *text;
    bool overflowed;
    uint32_t seconds_left;
};

/* Counts timer ticks. Ticks missed in a pause merge, so a frozen machine times out no hook. */
static void countdown_start(struct supervisor *supervisor)
{
    const struct timeval tick = { .tv_sec = supervisor->order->seconds > 0 };
    supervisor->seconds_left = supervisor->order->seconds;
    setitimer(ITIMER_REAL, &(struct itimerval){ tick, tick }, NULL);
}

static bool streams_arrange(const HookOrder *order, int output)
{
    int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return null >= 0 && dup2(null, STDIN_FILENO) >= 0 &&
           (order->output == HOOK_ORDER__OUTPUT__SHOWN || dup2(output, STDOUT_FILENO) >= 0) &&
           (order->output != HOOK_ORDER__OUTPUT__TAIL || dup2(output, STDERR_FILENO) >= 0);
}

G_GNUC_NORETURN static void runner_run(const struct supervisor *supervisor, int output, int lock)
{
    setsid();
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    g_autoptr(GError) error = NULL;
    if (!streams_arrange(supervisor->order, output))
        fault_set_errno(&error, "cannot arrange the descriptors");
    else if (lock >= 0 && (flock(lock, LOCK_EX) < 0 || kill(getppid(), SIGUSR1) < 0))
        fault_set_errno(&error, "cannot lock %s", supervisor->order->lock);
    else if (hook_programs_run(supervisor->order, supervisor->progress, &error))
        _exit(EXIT_SUCCESS);
    g_strlcpy(supervisor->progress->failure, error->message, sizeof(supervisor->progress->failure));
    _exit(EXIT_FAILURE);
}

static int signals_open(void)
{
    static const int heard[] = { SIGCHLD, SIGALRM, SIGUSR1, SIGHUP, SIGINT, SIGQUIT, SIGTERM };
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < G_N_ELEMENTS(heard); i++)
        sigaddset(&signals, heard[i]);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    for (int number = 1; number < NSIG; number++)
        kernel_signal_reset(number);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

static bool runner_start(struct supervisor *supervisor, GError **error)
{
    const HookOrder *order = supervisor->order;
    /* The supervisor's copy holds the lock until the last of the hook is dead. */
    int lock = *order->lock ? open(order->lock, O_RDONLY | O_CLOEXEC) : -1;
    if (*order->lock && lock < 0)
        return fault_set_errno(error, "cannot open %s", order->lock);
    /* The runner is a plain fork. It waits for the lock and the programs, so this need not. */
    int ends[2];
    supervisor->signals = signals_open();
    if (supervisor->signals < 0 || supervisor->progress == MAP_FAILED ||
        pipe2(ends, O_CLOEXEC) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
        (supervisor->runner = fork()) < 0)
        return fault_set_errno(error, "cannot start a process for %s", order->program);
    if (supervisor->runner == 0)
        runner_run(supervisor, ends[1], lock);
    close(ends[1]);
    supervisor->output = ends[0];
    fcntl(supervisor->output, F_SETFL, O_NONBLOCK);
    if (lock < 0)
        countdown_start(supervisor);
    return true;
}

/* Returns whether there may be more to read at once. */
static bool output_read(struct supervisor *supervisor)
{
    char block[1 << 16];
    ssize_t size = supervisor->output < 0 ? 0 : read(supervisor->output, block, sizeof(block));
    if (size == 0)
        fd_close(&supervisor->output);
    if (size <= 0)
        return false;
    GString *text = supervisor->text;
    for (ssize_t i = 0; i < size; i++)
        if (block[i])
            g_string_append_c(text, block[i]);
    size_t limit =
        supervisor->order->output == HOOK_ORDER__OUTPUT__COMMANDS ? MAX_COMMAND_BYTES : TAIL_BYTES;
    if (text->len > limit) {
        g_string_erase(text, 0, (gssize)(text->len - limit));
        supervisor->overflowed = true;
    }
    return true;
}

/* Reaps every other child. The runner is left, so that its id still names the group. */
static bool runner_has_ended(const struct supervisor *supervisor, siginfo_t *ended)
{
    for (;;) {
        ended->si_pid = 0;
        if (waitid(P_ALL, 0, ended, WEXITED | WNOHANG | WNOWAIT) < 0 || ended->si_pid == 0)
            return false;
        if (ended->si_pid == supervisor->runner)
            return true;
        waitpid(ended->si_pid, NULL, 0);
    }
}

/* Fails if the hook must be stopped. */
static bool runner_await(struct supervisor *supervisor, siginfo_t *ended, GError **error)
{
    while (!runner_has_ended(supervisor, ended)) {
        struct pollfd ready[] = { { .fd = STDIN_FILENO, .events = POLLIN },
                                  { .fd = supervisor->signals, .events = POLLIN },
                                  { .fd = supervisor->output, .events = POLLIN } };
        poll(ready, G_N_ELEMENTS(ready), -1);
        if (ready[2].revents)
            output_read(supervisor);
        struct signalfd_siginfo heard;
        if (!ready[1].revents || read(supervisor->signals, &heard, sizeof(heard)) < 0)
            heard.ssi_signo = SIGCHLD;
        const char *program = *supervisor->progress->program ? supervisor->progress->program
                                                             : supervisor->order->program;
        if (heard.ssi_signo == SIGALRM && --supervisor->seconds_left > 0)
            continue;
        if (heard.ssi_signo == SIGALRM)
            return fault_set(error, FAULT__CODE__TIMED_OUT, "%s was killed after %u s", program,
                             supervisor->order->seconds);
        if (ready[0].revents || (heard.ssi_signo != SIGCHLD && heard.ssi_signo != SIGUSR1))
            return fault_set(error, FAULT__CODE__DISABLED, "%s was stopped", program);
        if (heard.ssi_signo == SIGUSR1 && (pid_t)heard.ssi_pid == supervisor->runner)
            countdown_start(supervisor);
    }
    return true;
}

static void descendants_kill(void)
{
    g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
    for (int sweep = 0; sweep < MAX_SWEEPS; sweep++) {
        descendants_list(g_array_set_size(pids, 0), NULL);
        if (pids->len == 0)
            return;
        for (guint i = 0; i < pids->len; i++)
            kill(g_array_index(pids, pid_t, i), SIGKILL);
        poll(NULL, 0, SWEEP_MS);
    }
}

static bool hook_supervise(struct supervisor *supervisor, GError **error)
{
    if (!runner_start(supervisor, error))
        return false;
    siginfo_t ended;
    bool finished = runner_await(supervisor, &ended, error);
    /* A hook that ends by itself may leave a daemon, if that has left its process group. */
    kill(-supervisor->runner, SIGKILL);
    if (!finished)
        descendants_kill();
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    for (int reads = 0; reads < MAX_FINAL_READS && output_read(supervisor); reads++)
        continue;
    if (!finished)
        return false;
    if (ended.si_status != 0)
        return fault_set(error, FAULT__CODE__SYSTEM, "%s",
                         *supervisor->progress->failure ? supervisor->progress->failure
                                                        : "it was killed");
    return !supervisor->overflowed || supervisor->order->output != HOOK_ORDER__OUTPUT__COMMANDS ||
           fault_set(error, FAULT__CODE__TOO_LARGE, "%s printed over %d bytes",
                     supervisor->order->program, MAX_COMMAND_BYTES);
}

int main(void)
{
    kernel_close_from(STDERR_FILENO + 1, true);
    AUTO_MESSAGE HookOrder *order =
        frame_receive(STDIN_FILENO, &hook_order__descriptor, NULL, NULL);
    if (!order) {
        fputs("drover-hook runs prologs and epilogs, and only Drover starts it.\n", stderr);
        return EXIT_USAGE;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    struct supervisor supervisor = { .order = order, .output = -1, .text = text };
    supervisor.progress = mmap(NULL, sizeof(*supervisor.progress), PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    g_autoptr(GError) error = NULL;
    HookReport report = HOOK_REPORT__INIT;
    report.name = order->name;
    hook_supervise(&supervisor, &error);
    if (error)
        report.failure = error->message;
    if (supervisor.overflowed)
        g_string_prepend(text, "[...]");
    report.output =
        order->output == HOOK_ORDER__OUTPUT__COMMANDS ? text->str : g_strchomp(text->str);
    return frame_send(STDIN_FILENO, &report, NULL) ? EXIT_SUCCESS : EXIT_FAILURE;
}
