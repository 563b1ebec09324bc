/* Descriptors that close with their scope, and writes that finish. */
#pragma once

#include <errno.h>
#include <stdbool.h>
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

/* For a blocking descriptor. Sets errno if it fails. Async-signal-safe. */
static inline bool fd_write(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
        if (written < 0)
            return false;
        done += (size_t)written;
    }
    return true;
}
