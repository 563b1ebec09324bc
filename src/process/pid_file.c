#include "process/pid_file.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/fault.h"
#include "base/fd.h"

enum { LOCK_TRIES = 20, LOCK_PAUSE_US = 50000 };

/* A record lock, unlike flock(), names its holder and stays behind at a fork. */
static const struct flock whole_file = { .l_type = F_WRLCK, .l_whence = SEEK_SET };

static pid_t lock_holder(int fd)
{
    struct flock lock = whole_file;
    return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : 0;
}

/* A daemon that was killed looks dead a moment before its last thread lets go of its files. */
static bool lock_take(int fd)
{
    for (int tries = 1; fcntl(fd, F_SETLK, &whole_file) < 0; tries++) {
        if (tries == LOCK_TRIES || (errno != EAGAIN && errno != EACCES))
            return false;
        g_usleep(LOCK_PAUSE_US);
    }
    return true;
}

bool pid_file_claim(const char *dir, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(dir, name, NULL);
    /* Private, since any reader could take a shared lock and keep the daemon from starting. */
    AUTO_FD int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0)
        return fault_set_errno(error, "cannot open %s", path);
    /* The directory may be another user's, and the file is about to be emptied. */
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_nlink != 1)
        return fault_set(error, FAULT__CODE__ACCESS_DENIED,
                         "%s is a hard link or no plain file: remove it", path);
    if (!lock_take(fd)) {
        if (errno != EAGAIN && errno != EACCES)
            return fault_set_errno(error, "cannot lock %s", path);
        return fault_set(error, FAULT__CODE__SYSTEM, "process %d already runs here: it holds %s",
                         lock_holder(fd), path);
    }
    /* The number is for people. A full disk must not keep the daemon from starting. */
    if (ftruncate(fd, 0) == 0)
        dprintf(fd, "%d\n", getpid());
    fd_take(&fd);
    return true;
}

pid_t pid_file_holder(const char *dir, const char *name)
{
    g_autofree char *path = g_build_filename(dir, name, NULL);
    AUTO_FD int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? 0 : lock_holder(fd);
}

static void wait_interrupt(int signal_number)
{
}

bool pid_file_await(const char *dir, const char *name, unsigned seconds)
{
    g_autofree char *path = g_build_filename(dir, name, NULL);
    AUTO_FD int fd = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = wait_interrupt }, NULL);
    alarm(seconds);
    bool released = fd < 0 || fcntl(fd, F_SETLKW, &whole_file) == 0;
    alarm(0);
    return released;
}
