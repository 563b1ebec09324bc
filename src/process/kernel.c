#include "process/kernel.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/fd.h"
#include "base/units.h"

/* Older headers lack these, which are the same on every architecture that clusters use. */
enum {
    CALL_PIDFD_SEND_SIGNAL = 424,
    CALL_PIDFD_OPEN = 434,
    CALL_CLONE3 = 435,
    CALL_CLOSE_RANGE = 436,
};
#define FLAG_CLONE_INTO_CGROUP (UINT64_C(1) << 33)
struct clone_arguments {
    uint64_t flags, pidfd, child_tid, parent_tid, exit_signal, stack, stack_size, tls;
    uint64_t set_tid, set_tid_size, cgroup;
};

bool kernel_may_use(const char *feature)
{
    const char *without = getenv(KERNEL_WITHOUT_VARIABLE);
    return !without || !strstr(without, feature);
}

/*
 * Sharing memory, as vfork() does, would save about 0.15 ms. But the parent would then hang with a
 * child that opens a dead mount, or else die with one that the OOM killer picks.
 */
pid_t kernel_fork_into(int cgroup_dir)
{
    struct clone_arguments arguments = {
        .flags = FLAG_CLONE_INTO_CGROUP,
        .exit_signal = SIGCHLD,
        .cgroup = (uint64_t)cgroup_dir,
    };
    if (!kernel_may_use("clone-into-cgroup"))
        return -1;
    return (pid_t)syscall(CALL_CLONE3, &arguments, sizeof(arguments));
}

int kernel_pidfd_open(pid_t pid)
{
    return kernel_may_use("pidfd") ? (int)syscall(CALL_PIDFD_OPEN, pid, 0) : -1;
}

int kernel_pidfd_signal(int pidfd, int number)
{
    return (int)syscall(CALL_PIDFD_SEND_SIGNAL, pidfd, number, NULL, 0);
}

/* opendir() would allocate. */
static bool listed_descriptors_close(int first)
{
    AUTO_FD int dir = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0)
        return false;
    _Alignas(struct dirent64) char entries[2048];
    long size;
    while ((size = syscall(SYS_getdents64, dir, entries, sizeof(entries))) > 0) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            const char *name = entry->d_name;
            uint64_t fd;
            if (digits_read(&name, &fd) && (int)fd >= first && (int)fd != dir)
                close((int)fd);
            at += entry->d_reclen;
        }
    }
    return size == 0;
}

bool kernel_close_from(int first, bool try_close_range)
{
    if (try_close_range && syscall(CALL_CLOSE_RANGE, first, ~0U, 0) == 0)
        return true;
    return listed_descriptors_close(first);
}

void kernel_signal_reset(int number)
{
    /* All zeroes mean SIG_DFL, in the kernel's layout as in the larger one of glibc. */
    static const struct sigaction standard;
    syscall(SYS_rt_sigaction, number, &standard, NULL, (NSIG - 1) / CHAR_BIT);
}
