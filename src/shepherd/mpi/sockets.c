/* The endpoint of a PMI server that starts before the tasks: each inherits a socket to it. */
#include <sys/socket.h>

#include "base/fault.h"
#include "base/fd.h"
#include "ipc/fd_passing.h"
#include "shepherd/mpi/endpoint.h"

struct sockets {
    uint32_t count;
    int rank_ends[]; /* Each is -1 once its rank has it. */
};

static void *sockets_open(const struct step_host *host, void (*used)(void *context), void *context,
                          GError **error)
{
    uint32_t count = host->plan->task_count;
    struct sockets *sockets = g_malloc(sizeof(*sockets) + count * sizeof(int));
    sockets->count = count;
    for (uint32_t i = 0; i < count; i++)
        sockets->rank_ends[i] = -1;
    return sockets;
}

/* Makes each rank's socket. Returns another, in which their far ends wait for the server. */
static int sockets_server_prepare(void *endpoint, MpiSetup *setup, GError **error)
{
    struct sockets *sockets = endpoint;
    int ends[2] = { -1, -1 };
    bool made = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0;
    AUTO_FD int sender = ends[0];
    AUTO_FD int receiver = ends[1];
    g_autofree int *far_ends = g_new(int, sockets->count);
    size_t count = 0;
    while (made && count < sockets->count &&
           (made = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0)) {
        sockets->rank_ends[count] = ends[0];
        far_ends[count++] = ends[1];
    }
    made = made && descriptors_send(sender, far_ends, count);
    while (count > 0)
        fd_close(&far_ends[--count]);
    if (made)
        return fd_take(&receiver);
    fault_set_errno(error, "cannot make sockets for %u MPI ranks", sockets->count);
    return -1;
}

static int sockets_rank_fd_take(void *endpoint, uint32_t local_rank)
{
    struct sockets *sockets = endpoint;
    return fd_take(&sockets->rank_ends[local_rank]);
}

static void sockets_close(void *endpoint)
{
    struct sockets *sockets = endpoint;
    for (uint32_t i = 0; i < sockets->count; i++)
        fd_close(&sockets->rank_ends[i]);
    g_free(sockets);
}

const struct mpi_endpoint_type mpi_pmi_sockets = {
    .open = sockets_open,
    .server_prepare = sockets_server_prepare,
    .close = sockets_close,
    .rank_fd_take = sockets_rank_fd_take,
};
