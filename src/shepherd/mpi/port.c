/*
 * The endpoints that are TCP ports on loopback. Any local user can connect to one, and neither
 * protocol proves who a client is. So the shepherd accepts each connection, and passes only those
 * of the step's user on to the server, which has no port of its own.
 */
#include <netinet/in.h>
#include <sys/socket.h>

#include "base/fault.h"
#include "base/fd.h"
#include "ipc/fd_passing.h"
#include "model/job_environment.h"
#include "model/mpi_kind.h"
#include "node/scratch.h"
#include "node/tcp_owner.h"
#include "process/loop.h"
#include "shepherd/mpi/endpoint.h"

struct port {
    const struct step_host *host;
    void (*used)(void *context);
    void *context;
    int listener;
    uint16_t number;
    char *directory; /* Only PMIx has one. */
    int directory_lock;
    int to_server;  /* -1 until there is one. */
    int connection; /* Admitted and not yet passed on, or -1. */
    struct watch watch;
    bool server_is_ready; /* Until then it knows no rank, and would turn them away. */
    bool is_stopped;
    bool has_refused;
};

static const User *user_of(const struct port *port)
{
    return port->host->plan->allocation->assignment->user;
}

static bool connection_admit(struct port *port, int connection)
{
    uid_t owner;
    bool is_known = tcp_peer_owner(connection, &owner);
    if (is_known && owner == user_of(port)->uid)
        return true;
    if (is_known && !port->has_refused) {
        port->has_refused = true;
        g_warning("%s: refused a connection from uid %u to an MPI server of step %u",
                  attempt_name(port->host->plan->allocation->assignment->id).text, owner,
                  port->host->plan->step->id);
    }
    if (!is_known && !tcp_owners_are_known(port->listener)) {
        g_autoptr(GError) cause = NULL;
        fault_set_errno(&cause,
                        "cannot ask the kernel's tcp_diag who is connecting to the MPI server");
        port->host->fail(port->host->step, cause->message);
    }
    return false;
}

/* Returns false if the shepherd is out of descriptors or memory. */
static bool connection_accept(struct port *port)
{
    AUTO_FD int connection = accept4(port->listener, NULL, NULL, SOCK_CLOEXEC);
    if (connection < 0)
        return errno == EAGAIN || errno == ECONNABORTED;
    if (connection_admit(port, connection)) {
        port->connection = fd_take(&connection);
        port->used(port->context);
    }
    return true;
}

/* One connection in each turn of the loop, so that a flood of them holds up nothing else. */
static void port_advance(void *context)
{
    struct port *port = context;
    if (port->connection < 0 && !connection_accept(port)) {
        watch_until(&port->watch, seconds_from_now(1));
        return;
    }
    if (port->is_stopped || (port->connection >= 0 && !port->server_is_ready))
        return;
    if (port->connection >= 0 && !descriptors_send(port->to_server, &port->connection, 1) &&
        errno == EAGAIN) {
        watch_output(&port->watch, port->to_server, NEVER);
        return;
    }
    fd_close(&port->connection);
    watch_input(&port->watch, port->listener, NEVER);
}

static void port_server_ready(void *endpoint)
{
    struct port *port = endpoint;
    port->server_is_ready = true;
    watch_soon(&port->watch);
}

static void port_stop(void *endpoint)
{
    struct port *port = endpoint;
    port->is_stopped = true;
    watch_cancel(&port->watch);
}

static void port_close(void *endpoint)
{
    struct port *port = endpoint;
    port_stop(port);
    fd_close(&port->listener);
    fd_close(&port->to_server);
    fd_close(&port->connection);
    if (port->directory && !scratch_remove(port->directory, user_of(port)->uid))
        g_warning("cannot remove %s: %s", port->directory, g_strerror(errno));
    fd_close(&port->directory_lock);
    g_free(port->directory);
    g_free(port);
}

static bool port_listen(struct port *port, GError **error)
{
    struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    socklen_t size = sizeof(address);
    port->listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (port->listener < 0 || bind(port->listener, (struct sockaddr *)&address, size) < 0 ||
        listen(port->listener, SOMAXCONN) < 0 ||
        getsockname(port->listener, (struct sockaddr *)&address, &size) < 0)
        return fault_set_errno(error, "cannot listen on loopback for MPI ranks");
    port->number = ntohs(address.sin_port);
    watch_input(&port->watch, port->listener, NEVER);
    return true;
}

static void *port_open(const struct step_host *host, void (*used)(void *context), void *context,
                       GError **error)
{
    struct port *port = g_new(struct port, 1);
    *port = (struct port){
        .host = host,
        .used = used,
        .context = context,
        .listener = -1,
        .directory_lock = -1,
        .to_server = -1,
        .connection = -1,
        .watch = { port_advance, port },
    };
    if (port_listen(port, error))
        return port;
    port_close(port);
    return NULL;
}

static int port_server_prepare(void *endpoint, MpiSetup *setup, GError **error)
{
    struct port *port = endpoint;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
        fault_set_errno(error, "cannot make a socket");
        return -1;
    }
    port->to_server = ends[0];
    setup->passes_connections = true;
    return ends[1];
}

/* Without PMI_RANK and PMI_SIZE, from which some programs conclude that they should use MPI. */
static void pmi_variables_add(const void *endpoint, uint32_t rank, GString *packed)
{
    const struct port *port = endpoint;
    g_string_append_printf(packed, "PMI_PORT=127.0.0.1:%u%c", port->number, '\0');
    g_string_append_printf(packed, "PMI_ID=%u%c", rank, '\0');
}

const struct mpi_endpoint_type mpi_pmi_port = {
    .open = port_open,
    .server_prepare = port_server_prepare,
    .close = port_close,
    .variables_add = pmi_variables_add,
    .server_ready = port_server_ready,
    .stop = port_stop,
};

static bool directory_make(struct port *port, GError **error)
{
    if (!port->directory)
        port->directory =
            scratch_create(user_of(port)->uid, user_of(port)->gid, &port->directory_lock, error);
    return port->directory != NULL;
}

static void *pmix_open(const struct step_host *host, void (*used)(void *context), void *context,
                       GError **error)
{
    struct port *port = port_open(host, used, context, error);
    if (port)
        directory_make(port, NULL); /* A full /dev/shm must fail only a step that uses PMIx. */
    return port;
}

/* What OpenPMIx itself would give a rank, in the forms that every version of its client reads. */
static void pmix_variables_add(const void *endpoint, uint32_t rank, GString *packed)
{
    static const char *const uri_names[] = {
        "PMIX_SERVER_URI2", "PMIX_SERVER_URI21", "PMIX_SERVER_URI3",
        "PMIX_SERVER_URI4", "PMIX_SERVER_URI41",
    };
    const struct port *port = endpoint;
    const struct step_plan *tasks = port->host->plan;
    g_autofree char *name = mpi_step_name(tasks->step);
    g_autofree char *uri = g_strdup_printf("%s" MPI_SERVERS_SUFFIX ".%u;tcp4://127.0.0.1:%u", name,
                                           tasks->node_index, port->number);
    for (size_t i = 0; i < G_N_ELEMENTS(uri_names); i++)
        environment_add(packed, uri_names[i], uri);
    g_string_append_printf(packed, "PMIX_RANK=%u%c", rank, '\0');
    environment_add(packed, "PMIX_NAMESPACE", name);
    environment_add(packed, "PMIX_HOSTNAME", tasks->allocation->facts.node);
    /* "native" compares the uid that a rank claims, which is wrong in a rootless container. */
    environment_add(packed, "PMIX_SECURITY_MODE", "native,none");
    environment_add(packed, "PMIX_MCA_psec", "none");
    environment_add(packed, "PMIX_GDS_MODULE", "hash"); /* The others need a running server. */
    if (!port->directory)
        return;
    environment_add(packed, "PMIX_SERVER_TMPDIR", port->directory);
    environment_add(packed, "PMIX_SYSTEM_TMPDIR", port->directory);
    /* Open MPI names these files by host, which emulated nodes share, and a crash leaves them. */
    environment_add(packed, "OMPI_MCA_btl_vader_backing_directory", port->directory);
}

static int pmix_server_prepare(void *endpoint, MpiSetup *setup, GError **error)
{
    struct port *port = endpoint;
    if (!directory_make(port, error))
        return -1;
    setup->dir = port->directory;
    return port_server_prepare(port, setup, error);
}

const struct mpi_endpoint_type mpi_pmix_port = {
    .open = pmix_open,
    .server_prepare = pmix_server_prepare,
    .close = port_close,
    .variables_add = pmix_variables_add,
    .server_ready = port_server_ready,
    .stop = port_stop,
};
