/* Descriptors that close with their scope. */
#pragma once

#include <errno.h>
#include <unistd.h>

#define AUTO_FD __attribute__((cleanup(fd_close), unused))

/* Accepts -1, leaves -1 behind, and keeps errno. */
static inline void fd_close(int *fd)
{
    int number = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = number;
}

static inline int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}
