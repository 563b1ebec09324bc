/*
 * drover-hook: keeps one hook. Its standard input is a socket, which brings a HookOrder and takes a
 * HookReport. The end of that input, or a signal to stop, cancels the hook.
 *
 * The keeper is a subreaper, so that nothing which a hook starts can hide from it.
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

#include "helpers/hook_programs.h"
#include "link/frame.h"
#include "model/fault.h"
#include "model/fd.h"
#include "node/descendants.h"
#include "node/kernel.h"

enum {
    LAST_WORDS_BYTES = 2048,
    MAX_COMMAND_BYTES = 1 << 20,
    SWEEP_MS = 10,
    MAX_SWEEPS = 200, /* What outlives these is stuck in the kernel, and dies when it comes out. */
    MAX_FINAL_READS = 64,
    EXIT_USAGE = 2,
};

struct keeper {
    const HookOrder *order;
    struct hook_news *news;
    pid_t runner; /* It leads the hook's process group. */
    int signals;
    int output;
    GString *text;
    bool overflowed;
    uint32_t seconds_left;
};

/* It counts ticks. Those of a pause merge into one, so a frozen machine times out no hook. */
static void countdown_start(struct keeper *keeper)
{
    const struct timeval tick = { .tv_sec = keeper->order->seconds > 0 };
    keeper->seconds_left = keeper->order->seconds;
    setitimer(ITIMER_REAL, &(struct itimerval){ tick, tick }, NULL);
}

static bool streams_arrange(const HookOrder *order, int output)
{
    int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return null >= 0 && dup2(null, STDIN_FILENO) >= 0 &&
           (order->output == HOOK_ORDER__OUTPUT__SHOWN || dup2(output, STDOUT_FILENO) >= 0) &&
           (order->output != HOOK_ORDER__OUTPUT__LAST_WORDS || dup2(output, STDERR_FILENO) >= 0);
}

G_GNUC_NORETURN static void runner_run(const struct keeper *keeper, int output, int lock)
{
    setsid();
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    g_autoptr(GError) error = NULL;
    if (!streams_arrange(keeper->order, output))
        fault_set_errno(&error, "cannot arrange the descriptors");
    else if (lock >= 0 && (flock(lock, LOCK_EX) < 0 || kill(getppid(), SIGUSR1) < 0))
        fault_set_errno(&error, "cannot lock %s", keeper->order->lock);
    else if (hook_programs_run(keeper->order, keeper->news, &error))
        _exit(EXIT_SUCCESS);
    g_strlcpy(keeper->news->failure, error->message, sizeof(keeper->news->failure));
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

static bool runner_start(struct keeper *keeper, GError **error)
{
    const HookOrder *order = keeper->order;
    /* The keeper's copy holds the lock until the last of the hook is dead. */
    int lock = *order->lock ? open(order->lock, O_RDONLY | O_CLOEXEC) : -1;
    if (*order->lock && lock < 0)
        return fault_set_errno(error, "cannot open %s", order->lock);
    int ends[2];
    keeper->signals = signals_open();
    if (keeper->signals < 0 || keeper->news == MAP_FAILED || pipe2(ends, O_CLOEXEC) < 0 ||
        prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || (keeper->runner = fork()) < 0)
        return fault_set_errno(error, "cannot start a process for %s", order->program);
    if (keeper->runner == 0)
        runner_run(keeper, ends[1], lock);
    close(ends[1]);
    keeper->output = ends[0];
    fcntl(keeper->output, F_SETFL, O_NONBLOCK);
    if (lock < 0)
        countdown_start(keeper);
    return true;
}

/* Returns whether there may be more to read at once. */
static bool output_read(struct keeper *keeper)
{
    char block[1 << 16];
    ssize_t size = keeper->output < 0 ? 0 : read(keeper->output, block, sizeof(block));
    if (size == 0)
        fd_close(&keeper->output);
    if (size <= 0)
        return false;
    GString *text = keeper->text;
    for (ssize_t i = 0; i < size; i++)
        if (block[i])
            g_string_append_c(text, block[i]);
    size_t limit = keeper->order->output == HOOK_ORDER__OUTPUT__COMMANDS ? MAX_COMMAND_BYTES
                                                                         : LAST_WORDS_BYTES;
    if (text->len > limit) {
        g_string_erase(text, 0, (gssize)(text->len - limit));
        keeper->overflowed = true;
    }
    return true;
}

/* Reaps every other child. The runner is left, so that its id still names the group. */
static bool runner_has_ended(const struct keeper *keeper, siginfo_t *ended)
{
    for (;;) {
        ended->si_pid = 0;
        if (waitid(P_ALL, 0, ended, WEXITED | WNOHANG | WNOWAIT) < 0 || ended->si_pid == 0)
            return false;
        if (ended->si_pid == keeper->runner)
            return true;
        waitpid(ended->si_pid, NULL, 0);
    }
}

/* Fails if the hook must be stopped. */
static bool runner_await(struct keeper *keeper, siginfo_t *ended, GError **error)
{
    while (!runner_has_ended(keeper, ended)) {
        struct pollfd ready[] = { { .fd = STDIN_FILENO, .events = POLLIN },
                                  { .fd = keeper->signals, .events = POLLIN },
                                  { .fd = keeper->output, .events = POLLIN } };
        poll(ready, G_N_ELEMENTS(ready), -1);
        if (ready[2].revents)
            output_read(keeper);
        struct signalfd_siginfo heard;
        if (!ready[1].revents || read(keeper->signals, &heard, sizeof(heard)) < 0)
            heard.ssi_signo = SIGCHLD;
        const char *program =
            *keeper->news->program ? keeper->news->program : keeper->order->program;
        if (heard.ssi_signo == SIGALRM && --keeper->seconds_left > 0)
            continue;
        if (heard.ssi_signo == SIGALRM)
            return fault_set(error, FAULT__CODE__TIMED_OUT, "%s was killed after %u s", program,
                             keeper->order->seconds);
        if (ready[0].revents || (heard.ssi_signo != SIGCHLD && heard.ssi_signo != SIGUSR1))
            return fault_set(error, FAULT__CODE__DISABLED, "%s was stopped", program);
        if (heard.ssi_signo == SIGUSR1 && (pid_t)heard.ssi_pid == keeper->runner)
            countdown_start(keeper);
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

static bool hook_keep(struct keeper *keeper, GError **error)
{
    if (!runner_start(keeper, error))
        return false;
    siginfo_t ended;
    bool finished = runner_await(keeper, &ended, error);
    /* A hook that ends by itself may leave a daemon, if that has left its process group. */
    kill(-keeper->runner, SIGKILL);
    if (!finished)
        descendants_kill();
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    for (int reads = 0; reads < MAX_FINAL_READS && output_read(keeper); reads++)
        continue;
    if (!finished)
        return false;
    if (ended.si_status != 0)
        return fault_set(error, FAULT__CODE__SYSTEM, "%s",
                         *keeper->news->failure ? keeper->news->failure : "it was killed");
    return !keeper->overflowed || keeper->order->output != HOOK_ORDER__OUTPUT__COMMANDS ||
           fault_set(error, FAULT__CODE__TOO_LARGE, "%s printed over %d bytes",
                     keeper->order->program, MAX_COMMAND_BYTES);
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
    struct keeper keeper = { .order = order, .output = -1, .text = text };
    keeper.news =
        mmap(NULL, sizeof(*keeper.news), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    g_autoptr(GError) error = NULL;
    HookReport report = HOOK_REPORT__INIT;
    report.name = order->name;
    hook_keep(&keeper, &error);
    if (error)
        report.failure = error->message;
    if (keeper.overflowed)
        g_string_prepend(text, "[...]");
    report.output =
        order->output == HOOK_ORDER__OUTPUT__COMMANDS ? text->str : g_strchomp(text->str);
    return frame_send(STDIN_FILENO, &report, NULL) ? EXIT_SUCCESS : EXIT_FAILURE;
}
