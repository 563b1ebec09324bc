/* drover-pmi: serves PMI-1 and PMI-2 to one step's ranks on one node, each on its own socket. */
#include <poll.h>
#include <sys/socket.h>

#include "helpers/pmi_server.h"
#include "link/descriptors.h"
#include "model/fd.h"
#include "model/mpi_kind.h"
#include "node/launch.h"
#include "proto/message.h"

static const struct mpi_host *host;

/* A rank awaits each answer, so one that has let its socket fill is cut off. */
static void reply_send(void *context, uint32_t local_rank, const GString *message)
{
    const struct pollfd *polls = context;
    int fd = polls[local_rank].fd;
    if (send(fd, message->str, message->len, MSG_DONTWAIT | MSG_NOSIGNAL) != (ssize_t)message->len)
        shutdown(fd, SHUT_RDWR);
}

static void report_send(void *context, const MpiReport *report)
{
    mpi_host_report(report);
}

static char **variables_make(uint32_t rank)
{
    return pmi_variables_make(host->setup->step, rank, host->layout->task_count, LAUNCH_EXTRA_FD);
}

/* One for each rank, and then the shepherd's. */
static struct pollfd *polls_make(uint32_t count)
{
    g_autofree int *fds = g_new(int, count + 1);
    if (!descriptors_receive(LAUNCH_EXTRA_FD, fds, count))
        mpi_host_fail("cannot receive the sockets of %u ranks", count);
    fds[count] = SHEPHERD_FD;
    struct pollfd *polls = g_new(struct pollfd, count + 1);
    for (uint32_t i = 0; i <= count; i++)
        polls[i] = (struct pollfd){ .fd = fds[i], .events = POLLIN };
    return polls;
}

static void rank_hear(struct pmi_server *server, uint32_t local_rank, int *fd)
{
    char bytes[4096];
    ssize_t size = recv(*fd, bytes, sizeof(bytes), MSG_DONTWAIT);
    if (size > 0)
        pmi_server_receive(server, local_rank, bytes, (size_t)size);
    else if (size == 0 || errno != EAGAIN)
        fd_close(fd);
}

int main(int word_count, char **words)
{
    host = mpi_host_open(word_count, words);
    uint32_t count = task_layout_count(host->layout, host->setup->node);
    struct pollfd *polls = polls_make(count);
    struct pmi_server *server =
        pmi_server_new(host, (struct pmi_outlet){ reply_send, report_send, polls });
    mpi_host_ready(variables_make);

    while (TEMP_FAILURE_RETRY(poll(polls, count + 1, -1)) > 0) {
        for (uint32_t i = 0; i < count; i++)
            if (polls[i].revents)
                rank_hear(server, i, &polls[i].fd);
        if (polls[count].revents) {
            AUTO_MESSAGE Fence *whole = mpi_host_fence_await();
            pmi_server_fence_take(server, whole);
        }
    }
    mpi_host_fail("cannot wait for the ranks: %s", g_strerror(errno));
}
