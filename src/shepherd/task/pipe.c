#include "shepherd/task/pipe.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/fault.h"
#include "base/fd.h"

bool task_pipe_open(struct task_pipe *pipe, const User *user, bool they_read, GError **error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fault_set_errno(error, "cannot make a pipe");
    AUTO_FD int ours = ends[they_read];
    AUTO_FD int theirs = ends[!they_read];
    if (fcntl(ours, F_SETFL, O_NONBLOCK) < 0 || fchown(theirs, user->uid, (gid_t)-1) < 0)
        return fault_set_errno(error, "cannot hand a pipe to %s", user->name);
    *pipe = (struct task_pipe){ fd_take(&ours), fd_take(&theirs) };
    return true;
}

void task_terminal_resize(int terminal, const WindowSize *size)
{
    const struct winsize window = { .ws_row = (unsigned short)size->rows,
                                    .ws_col = (unsigned short)size->columns };
    ioctl(terminal, TIOCSWINSZ, &window);
}

static bool modes_set(int terminal, const TaskSetup *setup)
{
    struct termios modes;
    if (tcgetattr(terminal, &modes) < 0)
        return false;
    if (!setup)
        cfmakeraw(&modes);
    else if (setup->terminal_modes.len == sizeof(modes))
        memcpy(&modes, setup->terminal_modes.data, sizeof(modes));
    if (setup)
        task_terminal_resize(terminal, setup->terminal);
    return tcsetattr(terminal, TCSANOW, &modes) == 0;
}

bool task_terminal_open(struct task_pipe *pipe, const User *user, const TaskSetup *setup,
                        GError **error)
{
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    AUTO_FD int ours = posix_openpt(flags | O_NONBLOCK);
    AUTO_FD int theirs = ours >= 0 && unlockpt(ours) == 0 ? ioctl(ours, TIOCGPTPEER, flags) : -1;
    if (theirs < 0 || fchown(theirs, user->uid, (gid_t)-1) < 0 || !modes_set(theirs, setup))
        return fault_set_errno(error, "cannot make a terminal for %s", user->name);
    *pipe = (struct task_pipe){ fd_take(&ours), fd_take(&theirs) };
    return true;
}
