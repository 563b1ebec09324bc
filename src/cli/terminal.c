#include "cli/terminal.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

static struct termios original;
static volatile sig_atomic_t is_raw;

bool terminal_size_get(WindowSize *size)
{
    struct winsize window;
    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &window) < 0)
        return false;
    window_size__init(size);
    size->rows = window.ws_row;
    size->columns = window.ws_col;
    return true;
}

ProtobufCBinaryData terminal_modes_get(void)
{
    static struct termios modes;
    size_t size = tcgetattr(STDIN_FILENO, &modes) == 0 ? sizeof(modes) : 0;
    return (ProtobufCBinaryData){ size, (uint8_t *)&modes };
}

/* Job control applies only to the controlling terminal, and tcgetpgrp() fails for any other. */
static bool terminal_is_foreground(void)
{
    pid_t group = tcgetpgrp(STDIN_FILENO);
    return group <= 0 || group == getpgrp();
}

void terminal_restore(void)
{
    if (is_raw && terminal_is_foreground())
        tcsetattr(STDIN_FILENO, TCSANOW, &original);
    is_raw = false;
}

/* Lets the signal do what it would have done. Only a stop comes back. */
static void signal_pass(int number)
{
    int saved_errno = errno;
    terminal_restore();
    struct sigaction own;
    sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, &own);
    raise(number);
    sigaction(number, &own, NULL);
    errno = saved_errno;
}

static void signals_guard(void)
{
    const struct sigaction guard = { .sa_handler = signal_pass,
                                     .sa_flags = SA_NODEFER | SA_RESTART };
    for (int number = 1; number < NSIG; number++) {
        bool is_harmless =
            number == SIGCHLD || number == SIGCONT || number == SIGURG || number == SIGWINCH;
        struct sigaction now;
        if (!is_harmless && sigaction(number, NULL, &now) == 0 && now.sa_handler == SIG_DFL)
            sigaction(number, &guard, NULL);
    }
}

bool terminal_make_raw(void)
{
    if (is_raw || !terminal_is_foreground() || tcgetattr(STDIN_FILENO, &original) < 0)
        return is_raw;
    signals_guard();
    struct termios raw = original;
    cfmakeraw(&raw);
    is_raw = true;
    return tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
}
