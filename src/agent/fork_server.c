#include "agent/fork_server.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "base/fd.h"
#include "node/cgroup/base.h"
#include "process/spawn.h"

struct fork_server {
    struct event_base *loop;
    const char *program;
    const char *spool_dir;
    pid_t pid; /* 0 while there is none. */
    int64_t started;
    int socket;
    struct event *died;
    struct event *writable;
    GQueue requests; /* Those that the socket has had no room for. */
};

static bool server_start(struct fork_server *server, GError **error);

static void request_drop(struct fork_server *server)
{
    g_autofree struct fork_request *request = g_queue_pop_head(&server->requests);
    fork_request_close(request);
}

static void requests_send(evutil_socket_t socket, short what, void *context)
{
    struct fork_server *server = context;
    while (!g_queue_is_empty(&server->requests)) {
        if (!fork_request_send(socket, g_queue_peek_head(&server->requests))) {
            if (errno == EAGAIN)
                event_add(server->writable, NULL);
            /* A server that has died leaves the queue to the next. */
            if (errno == EAGAIN || errno == EPIPE || errno == ECONNRESET)
                return;
            g_warning("cannot ask for a shepherd: %s", g_strerror(errno));
        }
        request_drop(server);
    }
}

static void server_died(evutil_socket_t socket, short what, void *context)
{
    struct fork_server *server = context;
    g_warning("the fork server, process %d, has died", server->pid);
    fork_server_stop(server);
    /* One that dies at once is not tried again until it is needed. */
    if (g_queue_is_empty(&server->requests) &&
        g_get_monotonic_time() - server->started < G_USEC_PER_SEC)
        return;

    g_autoptr(GError) error = NULL;
    if (server_start(server, &error)) {
        requests_send(server->socket, EV_WRITE, server);
        return;
    }
    g_warning("%s", error->message);
    while (!g_queue_is_empty(&server->requests))
        request_drop(server);
}

static bool server_start(struct fork_server *server, GError **error)
{
    char *const arguments[] = { (char *)server->program, (char *)server->spool_dir, NULL };
    pid_t pid =
        spawn_connected((struct spawn){ arguments }, SOCK_SEQPACKET, &server->socket, error);
    if (pid < 0)
        return false;
    server->pid = pid;
    server->started = g_get_monotonic_time();
    /* The server never writes, so only its end makes the socket readable. */
    server->died = event_new(server->loop, server->socket, EV_READ, server_died, server);
    server->writable = event_new(server->loop, server->socket, EV_WRITE, requests_send, server);
    event_add(server->died, NULL);
    if (cgroup_base_attach(pid, error))
        return true;
    fork_server_stop(server);
    return false;
}

struct fork_server *fork_server_new(struct event_base *loop, const char *program,
                                    const char *spool_dir, GError **error)
{
    g_autofree struct fork_server *server = g_new(struct fork_server, 1);
    *server = (struct fork_server){ .loop = loop, .program = program, .spool_dir = spool_dir };
    return server_start(server, error) ? g_steal_pointer(&server) : NULL;
}

bool fork_server_ask(struct fork_server *server, struct fork_request request, GError **error)
{
    if (!server->pid && !server_start(server, error)) {
        fork_request_close(&request);
        return false;
    }
    struct fork_request *queued = g_new(struct fork_request, 1);
    *queued = request;
    g_queue_push_tail(&server->requests, queued);
    if (server->requests.length == 1)
        requests_send(server->socket, EV_WRITE, server);
    return true;
}

void fork_server_kill(const struct fork_server *server)
{
    if (server->pid)
        kill(server->pid, SIGKILL);
}

void fork_server_stop(struct fork_server *server)
{
    if (!server->pid)
        return;
    event_free(server->died);
    event_free(server->writable);
    kill(server->pid, SIGKILL);
    fd_close(&server->socket);
    TEMP_FAILURE_RETRY(waitpid(server->pid, NULL, 0));
    server->pid = 0;
}
