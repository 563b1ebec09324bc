/* The endpoint of PMI-1 and PMI-2: a pair of sockets for each rank. */
#include <sys/socket.h>

#include "link/descriptors.h"
#include "model/fault.h"
#include "model/fd.h"
#include "model/mpi_kind.h"
#include "node/launch.h"
#include "shepherd/loop.h"
#include "shepherd/mpi_endpoint.h"

struct sockets {
    const struct mpi_plan *plan;
    void (*used)(void *context);
    void *context;
    uint32_t count;
    struct pair {
        struct sockets *sockets;
        int rank_end;   /* -1 once the rank has it. */
        int server_end; /* -1 once the server has it. */
        struct watch spoken;
    } pairs[];
};

/* It also wakes when a task ends without having said anything. */
static void rank_spoke(void *context)
{
    const struct pair *pair = context;
    if (recv(pair->server_end, &(char){ 0 }, 1, MSG_PEEK | MSG_DONTWAIT) > 0)
        pair->sockets->used(pair->sockets->context);
}

static void sockets_stop(void *endpoint)
{
    struct sockets *sockets = endpoint;
    for (uint32_t i = 0; i < sockets->count; i++)
        watch_cancel(&sockets->pairs[i].spoken);
}

static void sockets_close(void *endpoint)
{
    struct sockets *sockets = endpoint;
    sockets_stop(sockets);
    for (uint32_t i = 0; i < sockets->count; i++) {
        fd_close(&sockets->pairs[i].rank_end);
        fd_close(&sockets->pairs[i].server_end);
    }
    g_free(sockets);
}

static void *sockets_open(const struct mpi_plan *plan, void (*used)(void *context), void *context,
                          GError **error)
{
    uint32_t count = plan->tasks->task_count;
    struct sockets *sockets = g_malloc(sizeof(*sockets) + count * sizeof(struct pair));
    *sockets = (struct sockets){ plan, used, context };
    for (int ends[2]; sockets->count < count; sockets->count++) {
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
            fault_set_errno(error, "cannot make sockets for %u MPI ranks", count);
            sockets_close(sockets);
            return NULL;
        }
        struct pair *pair = &sockets->pairs[sockets->count];
        *pair = (struct pair){ sockets, ends[0], ends[1], { rank_spoke, pair } };
        watch_input(&pair->spoken, pair->server_end, NEVER);
    }
    return sockets;
}

static void sockets_variables_add(const void *endpoint, uint32_t rank, GString *packed)
{
    const struct sockets *sockets = endpoint;
    const struct step_plan *tasks = sockets->plan->tasks;
    g_auto(GStrv) variables =
        pmi_variables_make(tasks->step, rank, tasks->layout->task_count, LAUNCH_EXTRA_FD);
    for (char **variable = variables; *variable; variable++)
        g_string_append_c(g_string_append(packed, *variable), '\0');
}

static int sockets_rank_fd_take(void *endpoint, uint32_t local_rank)
{
    struct sockets *sockets = endpoint;
    return fd_take(&sockets->pairs[local_rank].rank_end);
}

/* Returns another socket, in which the server's ends wait for it. */
static int sockets_server_prepare(void *endpoint, MpiSetup *setup, GError **error)
{
    struct sockets *sockets = endpoint;
    g_autofree int *server_ends = g_new(int, sockets->count);
    for (uint32_t i = 0; i < sockets->count; i++)
        server_ends[i] = sockets->pairs[i].server_end;
    int ends[2] = { -1, -1 };
    bool made = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0;
    AUTO_FD int sender = ends[0];
    AUTO_FD int parcel = ends[1];
    if (!made || !descriptors_send(sender, server_ends, sockets->count)) {
        fault_set_errno(error, "cannot pass on the sockets of %u MPI ranks", sockets->count);
        return -1;
    }
    sockets_stop(sockets);
    for (uint32_t i = 0; i < sockets->count; i++)
        fd_close(&sockets->pairs[i].server_end);
    return fd_take(&parcel);
}

const struct mpi_endpoint_type mpi_sockets_type = {
    .open = sockets_open,
    .variables_add = sockets_variables_add,
    .rank_fd_take = sockets_rank_fd_take,
    .server_prepare = sockets_server_prepare,
    .stop = sockets_stop,
    .close = sockets_close,
};
