#include "process/signal_queue.h"

#include <sys/signalfd.h>

#include "base/fault.h"
#include "base/fd.h"

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

struct signal_queue signal_queue_open(const int *signals, GError **error)
{
    sigset_t set;
    sigemptyset(&set);
    for (; *signals; signals++)
        if (*signals != SIGHUP || !is_ignored(SIGHUP))
            sigaddset(&set, *signals);
    struct signal_queue queue = { .fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK) };
    if (queue.fd < 0)
        fault_set_errno(error, "cannot make a signalfd");
    else
        pthread_sigmask(SIG_BLOCK, &set, &queue.mask_before);
    return queue;
}

void signal_queue_close(struct signal_queue *queue)
{
    if (queue->fd < 0)
        return;
    while (signal_queue_take(queue))
        continue;
    fd_close(&queue->fd);
    pthread_sigmask(SIG_SETMASK, &queue->mask_before, NULL);
}

int signal_queue_take(const struct signal_queue *queue)
{
    struct signalfd_siginfo info;
    return read(queue->fd, &info, sizeof(info)) == sizeof(info) ? (int)info.ssi_signo : 0;
}
