#include "shepherd/mpi/server.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "base/fd.h"
#include "base/input_limits.h"
#include "base/text.h"
#include "ipc/frame.h"
#include "ipc/local.h"
#include "node/launch.h"
#include "process/loop.h"

#define MAX_BACKLOG_BYTES (2 * MAX_FRAME_BYTES)

enum { START_SECONDS = 20, TAIL_BYTES = 400 };

struct mpi_server {
    const struct mpi_server_events *events;
    void *context;
    char *arguments[2];
    struct launch *launch;
    int socket; /* -1 once it is stopped. */
    int log;    /* A file in memory that has its standard output and error. */
    GString *received;
    GString *unsent;
    size_t sent; /* Of `unsent`. */
    struct watch process;
    struct watch overdue;
    struct watch readable;
    struct watch writable;
};

void mpi_server_stop(struct mpi_server *server)
{
    if (watch_child_lives(&server->process))
        kill(launch_pid(server->launch), SIGKILL);
    watch_cancel(&server->process);
    watch_cancel(&server->overdue);
    watch_cancel(&server->readable);
    watch_cancel(&server->writable);
    fd_close(&server->socket);
}

static void log_tail_append(const struct mpi_server *server, GString *out)
{
    char words[TAIL_BYTES + 1] = "";
    struct stat log;
    if (fstat(server->log, &log) == 0 &&
        pread(server->log, words, TAIL_BYTES, MAX(log.st_size - TAIL_BYTES, 0)) > 0)
        text_append_safe(g_string_append(out, ": "), g_strstrip(words));
}

G_GNUC_PRINTF(2, 3) static void server_lose(struct mpi_server *server, const char *format, ...)
{
    g_autoptr(GString) what = g_string_new(NULL);
    va_list values;
    va_start(values, format);
    g_string_append_vprintf(what, format, values);
    va_end(values);
    log_tail_append(server, what);

    g_autofree char *name = g_path_get_basename(server->arguments[0]);
    g_autoptr(GError) cause = NULL;
    fault_set(&cause, FAULT__CODE__SYSTEM, "the MPI server %s %s", name, what->str);
    mpi_server_stop(server);
    server->events->lost(server->context, cause);
}

static void server_overdue(void *context)
{
    server_lose(context, "was not ready within %d s", START_SECONDS);
}

static void server_ended(void *context)
{
    struct mpi_server *server = context;
    int status = server->process.wait_status;
    g_autoptr(GError) failure = NULL;
    launch_outcome(server->launch, &failure);
    if (failure)
        server_lose(server, "did not start: %s", failure->message);
    else if (WIFSIGNALED(status))
        server_lose(server, "died: %s", g_strsignal(WTERMSIG(status)));
    else
        server_lose(server, "exited with %d", WEXITSTATUS(status));
}

/* Returns false once no whole report is left. An event may call mpi_server_poll(). */
static bool report_deliver(struct mpi_server *server)
{
    const uint8_t *frame = (uint8_t *)server->received->str;
    if (server->socket < 0 || server->received->len < FRAME_HEADER_BYTES)
        return false;
    size_t size;
    AUTO_MESSAGE MpiReport *report = NULL;
    if (frame_header_read(frame, &size, NULL)) {
        if (server->received->len < FRAME_HEADER_BYTES + size)
            return false;
        report = message_unpack(&mpi_report__descriptor, frame + FRAME_HEADER_BYTES, size, NULL);
        g_string_erase(server->received, 0, (gssize)(FRAME_HEADER_BYTES + size));
    }
    if (report && report->body_case == MPI_REPORT__BODY_READY)
        watch_cancel(&server->overdue);
    if (!report || !server->events->reported(server->context, report))
        server_lose(server, "sent a message that makes no sense");
    return true;
}

/* Takes no more than is there now, so that no server holds up the loop. False at the end. */
static bool bytes_receive(struct mpi_server *server)
{
    int waiting = 0;
    ioctl(server->socket, FIONREAD, &waiting);
    size_t room = (size_t)MAX(waiting, 1);
    size_t held = server->received->len;
    ssize_t got = recv(server->socket, text_extend(server->received, room), room, MSG_DONTWAIT);
    g_string_truncate(server->received, held + (size_t)MAX(got, 0));
    return got > 0 || (got < 0 && errno == EAGAIN);
}

void mpi_server_poll(struct mpi_server *server)
{
    /* When the server has gone, the end of its process says why. */
    if (server->socket >= 0 && bytes_receive(server))
        watch_input(&server->readable, server->socket, NEVER);
    while (report_deliver(server))
        continue;
}

static void server_readable(void *context)
{
    mpi_server_poll(context);
}

static void server_writable(void *context)
{
    struct mpi_server *server = context;
    ssize_t size = send(server->socket, server->unsent->str + server->sent,
                        server->unsent->len - server->sent, MSG_DONTWAIT | MSG_NOSIGNAL);
    bool broken = size < 0 && errno != EAGAIN;
    server->sent += (size_t)MAX(size, 0);
    if (!broken && server->sent < server->unsent->len) {
        watch_output(&server->writable, server->socket, NEVER);
        return;
    }
    g_string_free(server->unsent, true);
    server->unsent = g_string_new(NULL);
    server->sent = 0;
}

void mpi_server_send(struct mpi_server *server, const void *message)
{
    if (server->socket < 0)
        return;
    size_t size = protobuf_c_message_get_packed_size(message);
    uint8_t *frame = (uint8_t *)text_extend(server->unsent, FRAME_HEADER_BYTES + size);
    frame_header_write(frame, size);
    protobuf_c_message_pack(message, frame + FRAME_HEADER_BYTES);
    if (server->unsent->len - server->sent > MAX_BACKLOG_BYTES)
        server_lose(server, "has left over %u bytes unread", MAX_BACKLOG_BYTES);
    else if (!watch_is_set(&server->writable))
        server_writable(server);
}

static bool process_start(struct mpi_server *server, const struct step_host *host, int extra_fd,
                          GError **error)
{
    static char *const environment[] = { "PATH=" DEFAULT_PATH, NULL };
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fault_set_errno(error, "cannot make a socket");
    server->socket = ends[0];
    AUTO_FD int far_end = ends[1];
    server->log = memfd_create("mpi-log", MFD_CLOEXEC);
    if (server->log < 0)
        return fault_set_errno(error, "cannot make a file in memory");
    const struct launch_plan launch = {
        .cgroup = host->plan->cgroup,
        .user = host->plan->allocation->assignment->user,
        .work_dir = "/",
        .streams = { { .fd = far_end }, { .fd = server->log }, { .fd = server->log } },
        .extra_fd = extra_fd,
        .program = server->arguments[0],
        .arguments = server->arguments,
        .environment = environment,
    };
    server->launch = launch_start(&launch, error);
    return server->launch != NULL;
}

struct mpi_server *mpi_server_start(const struct step_host *host, const char *program, int extra_fd,
                                    const struct mpi_server_events *events, void *context,
                                    GError **error)
{
    struct mpi_server *server = g_new(struct mpi_server, 1);
    *server = (struct mpi_server){
        .events = events,
        .context = context,
        .arguments = { local_program_path(program) },
        .socket = -1,
        .log = -1,
        .received = g_string_new(NULL),
        .unsent = g_string_new(NULL),
        .process = { server_ended, server },
        .overdue = { server_overdue, server },
        .readable = { server_readable, server },
        .writable = { server_writable, server },
    };
    if (!process_start(server, host, extra_fd, error)) {
        mpi_server_free(server);
        return NULL;
    }
    watch_child(&server->process, launch_pid(server->launch));
    watch_until(&server->overdue, seconds_from_now(START_SECONDS));
    watch_input(&server->readable, server->socket, NEVER);
    return server;
}

void mpi_server_free(struct mpi_server *server)
{
    mpi_server_stop(server);
    launch_free(server->launch);
    fd_close(&server->log);
    g_string_free(server->received, true);
    g_string_free(server->unsent, true);
    g_free(server->arguments[0]);
    g_free(server);
}
