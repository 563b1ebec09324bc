/*
 * drover-pmi: serves PMI-1 and PMI-2 to one step's ranks on one node, each on its own socket. The
 * shepherd sends those all at once, or else passes on each connection that it accepts.
 */
#include <poll.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "helpers/pmi/greeting.h"
#include "helpers/pmi/server.h"
#include "ipc/fd_passing.h"
#include "node/launch.h"
#include "proto/message.h"

enum { READ_BYTES = 4096 };

static const struct mpi_host *host;
static struct pmi_server *server;
static uint32_t rank_count;
/* Each a struct pollfd: the ranks', the shepherd's two, and then one for each of `greetings`. */
static GArray *polls;
static GArray *greetings; /* Of the connections that have yet to name their rank. */

enum { FENCES_SLOT, CONNECTIONS_SLOT, FIRST_GREETING_SLOT }; /* After the ranks'. */

static struct pollfd *poll_at(uint32_t index)
{
    return &g_array_index(polls, struct pollfd, index);
}

static void poll_add(int fd)
{
    g_array_append_vals(polls, &(struct pollfd){ .fd = fd, .events = POLLIN }, 1);
}

/* A rank awaits each answer, so one that has let its socket fill is cut off. */
static void message_send(int fd, const GString *message)
{
    if (send(fd, message->str, message->len, MSG_DONTWAIT | MSG_NOSIGNAL) != (ssize_t)message->len)
        shutdown(fd, SHUT_RDWR);
}

static void reply_send(void *context, uint32_t local_rank, const GString *message)
{
    message_send(poll_at(local_rank)->fd, message);
}

static void report_send(void *context, const MpiReport *report)
{
    mpi_host_report(report);
}

static char **variables_make(uint32_t rank)
{
    g_autofree char *lines =
        g_strdup_printf("PMI_FD=%d\nPMI_RANK=%u\nPMI_SIZE=%u\nPMI_JOBID=%s", LAUNCH_EXTRA_FD, rank,
                        host->layout->task_count, host->name);
    return g_strsplit(lines, "\n", -1);
}

static void polls_make(void)
{
    bool is_passed = host->setup->passes_connections;
    g_autofree int *fds = g_new(int, rank_count);
    if (!is_passed && !descriptors_receive(LAUNCH_EXTRA_FD, fds, rank_count))
        mpi_host_fail("cannot receive the sockets of %u ranks", rank_count);
    polls = g_array_new(false, false, sizeof(struct pollfd));
    for (uint32_t i = 0; i < rank_count; i++)
        poll_add(is_passed ? -1 : fds[i]);
    poll_add(SHEPHERD_FD);
    poll_add(is_passed ? LAUNCH_EXTRA_FD : -1);
}

/* Returns how many bytes there were. Closes the socket at its end. */
static size_t bytes_receive(int *fd, char bytes[READ_BYTES])
{
    ssize_t size = recv(*fd, bytes, READ_BYTES, MSG_DONTWAIT);
    if (size == 0 || (size < 0 && errno != EAGAIN))
        fd_close(fd);
    return (size_t)MAX(size, 0);
}

static void rank_receive(uint32_t local_rank)
{
    char bytes[READ_BYTES];
    size_t size = bytes_receive(&poll_at(local_rank)->fd, bytes);
    pmi_server_receive(server, local_rank, bytes, size);
}

/* A task may run one MPI program after another. A second at the same time is hung up on. */
static void rank_connect(const struct pmi_greeting *greeting, int *fd)
{
    const struct task_layout *layout = host->layout;
    if (greeting->rank >= layout->task_count || layout->nodes[greeting->rank] != host->setup->node)
        return;
    uint32_t local_rank = layout->local_ranks[greeting->rank];
    rank_receive(local_rank); /* The last one may have just ended. */
    if (poll_at(local_rank)->fd >= 0 && !pmi_server_has_finalized(server, local_rank))
        return;
    fd_close(&poll_at(local_rank)->fd);
    poll_at(local_rank)->fd = fd_take(fd);
    pmi_server_session_begin(server, local_rank, greeting->version);
    pmi_server_receive(server, local_rank, greeting->unread->str, greeting->unread->len);
}

static void greeting_receive(guint index)
{
    guint slot = rank_count + FIRST_GREETING_SLOT + index;
    struct pmi_greeting *greeting = &g_array_index(greetings, struct pmi_greeting, index);
    int *fd = &poll_at(slot)->fd;
    char bytes[READ_BYTES];
    g_string_append_len(greeting->unread, bytes, (gssize)bytes_receive(fd, bytes));
    g_autoptr(GString) reply = g_string_new(NULL);
    enum pmi_greeting_state state = *fd < 0 ? GREETING_BAD : pmi_greeting_read(greeting, reply);
    if (reply->len)
        message_send(*fd, reply);
    if (state == GREETING_PARTIAL)
        return;
    if (state == GREETING_WHOLE)
        rank_connect(greeting, fd);
    fd_close(fd);
    g_string_free(greeting->unread, true);
    g_array_remove_index_fast(greetings, index);
    g_array_remove_index_fast(polls, slot);
}

static void connection_take(void)
{
    int fd;
    if (!descriptors_receive(LAUNCH_EXTRA_FD, &fd, 1))
        mpi_host_fail("cannot receive a rank's connection");
    poll_add(fd);
    g_array_append_vals(greetings, &(struct pmi_greeting){ PMI_1, g_string_new(NULL) }, 1);
}

static void events_serve(void)
{
    for (uint32_t i = 0; i < rank_count; i++)
        if (poll_at(i)->revents)
            rank_receive(i);
    if (poll_at(rank_count + FENCES_SLOT)->revents) {
        AUTO_MESSAGE Fence *whole = mpi_host_fence_await();
        pmi_server_fence_take(server, whole);
    }
    for (guint i = greetings->len; i-- > 0;)
        if (poll_at(rank_count + FIRST_GREETING_SLOT + i)->revents)
            greeting_receive(i);
    if (poll_at(rank_count + CONNECTIONS_SLOT)->revents)
        connection_take();
}

int main(int word_count, char **words)
{
    host = mpi_host_open(word_count, words);
    rank_count = task_layout_count(host->layout, host->setup->node);
    polls_make();
    greetings = g_array_new(false, false, sizeof(struct pmi_greeting));
    server = pmi_server_new(host, (struct pmi_handler){ reply_send, report_send });
    mpi_host_ready(variables_make);
    while (TEMP_FAILURE_RETRY(poll(poll_at(0), polls->len, -1)) > 0)
        events_serve();
    mpi_host_fail("cannot wait for the ranks: %s", g_strerror(errno));
}
