#include "agent/streams/streams.h"

#include <malloc.h>

#include "agent/streams/tree.h"
#include "base/fault.h"
#include "base/fd.h"
#include "base/hostlist.h"
#include "daemon/address.h"
#include "daemon/daemon.h"
#include "ipc/flow.h"
#include "ipc/local.h"

struct streams {
    struct tree_context tree_context;
    struct uplink *uplink;
    struct listener *listener;
    struct quotas *quotas;
    GHashTable *pending_attaches; /* By ticket. */
    uint64_t last_ticket;
    char *chosen_host; /* From --listen, or NULL. */
    uint16_t port;
};

/* A command, until the controller has said whether it may attach. */
struct pending_attach {
    struct streams *streams;
    uint64_t ticket;
    struct hop *hop;
    Caller *caller;
    Attach *attach; /* NULL until it has asked. */
};

static void pending_attach_free(void *data)
{
    struct pending_attach *pending_attach = data;
    g_clear_pointer(&pending_attach->hop, hop_close);
    message_free(pending_attach->caller);
    message_free(pending_attach->attach);
    g_free(pending_attach);
}

static void pending_attach_drop(struct pending_attach *pending_attach)
{
    g_hash_table_remove(pending_attach->streams->pending_attaches, &pending_attach->ticket);
}

static void pending_attach_refuse(struct pending_attach *pending_attach, const GError *error)
{
    Fault refusal = fault_from(error);
    hop_send(pending_attach->hop, &STREAM_FRAME(REFUSAL, refusal, &refusal));
    pending_attach_drop(pending_attach);
}

static bool route_ask(struct pending_attach *pending_attach, const StreamFrame *frame,
                      GError **error)
{
    if (frame->body_case != STREAM_FRAME__BODY_ATTACH || frame->attach->n_nodes)
        return fault_set(error, FAULT__CODE__BAD_MESSAGE,
                         "a stream begins with an Attach that names no nodes");
    if (!uplink_room_check(pending_attach->streams->uplink, error))
        return false;
    pending_attach->attach = message_copy(frame->attach);
    RouteQuery query = ROUTE_QUERY__INIT;
    query.ticket = pending_attach->ticket;
    query.caller = pending_attach->caller;
    query.attach = pending_attach->attach;
    uplink_send(pending_attach->streams->uplink, FROM_AGENT_OF(ROUTE_QUERY, .route_query = &query));
    hop_pause(pending_attach->hop, true);
    return true;
}

static void pending_attach_received(void *pending_attach, StreamFrame *frame)
{
    g_autoptr(GError) error = NULL;
    if (!route_ask(pending_attach, frame, &error))
        pending_attach_refuse(pending_attach, error);
}

static void pending_attach_broken(void *pending_attach, const char *cause)
{
    pending_attach_drop(pending_attach);
}

static void pending_attach_accept(void *context, int accepted)
{
    static const struct hop_handler handler = { .received = pending_attach_received,
                                                .broken = pending_attach_broken };
    struct streams *streams = context;
    AUTO_FD int socket = accepted;
    g_autoptr(GError) error = NULL;
    Caller *caller = local_peer(socket, &error);
    if (!caller) {
        g_warning("%s", error->message);
        return;
    }
    struct claim claim;
    if (claim_open(&claim, streams->quotas, caller->uid, &error))
        claim_kind_set(&claim, CLAIM_RUNNING, &error);
    struct pending_attach *pending_attach = g_new(struct pending_attach, 1);
    *pending_attach = (struct pending_attach){
        .streams = streams,
        .ticket = ++streams->last_ticket,
        .hop = hop_on_socket(streams->tree_context.loop, fd_take(&socket), &claim),
        .caller = caller,
    };
    hop_handler_set(pending_attach->hop, &handler, pending_attach);
    g_hash_table_insert(streams->pending_attaches, &pending_attach->ticket, pending_attach);
    if (error)
        pending_attach_refuse(pending_attach, error);
}

static bool route_follow(struct pending_attach *pending_attach, const Route *route, GError **error)
{
    if (route->refusal)
        return fault_set_from(error, route->refusal);
    g_autoptr(GPtrArray) nodes = hostlist_parse(route->nodes, error);
    if (!nodes)
        return false;
    Attach attach = *pending_attach->attach;
    attach.first_node = 0;
    attach.nodes = (char **)nodes->pdata;
    attach.n_nodes = nodes->len;
    attach.width = route->width;
    tree_start(&pending_attach->streams->tree_context, g_steal_pointer(&pending_attach->hop),
               &attach);
    return true;
}

void streams_route_take(struct streams *streams, const Route *route)
{
    struct pending_attach *pending_attach =
        g_hash_table_lookup(streams->pending_attaches, &route->ticket);
    if (!pending_attach || !pending_attach->attach)
        return;
    g_autoptr(GError) error = NULL;
    if (route_follow(pending_attach, route, &error))
        pending_attach_drop(pending_attach);
    else
        pending_attach_refuse(pending_attach, error);
}

void streams_location_take(struct streams *streams, const Location *location)
{
    peers_location_take(streams->tree_context.peers, location);
}

static gboolean pending_attach_has_asked(void *ticket, void *pending_attach, void *unused)
{
    return ((const struct pending_attach *)pending_attach)->attach != NULL;
}

/* A command that is hung up on asks again. */
void streams_uplink_lose(struct streams *streams)
{
    g_hash_table_foreach_remove(streams->pending_attaches, pending_attach_has_asked, NULL);
    peers_uplink_lose(streams->tree_context.peers);
}

/* The address may by now be another agent's, which must not stand in for the one that was meant. */
static void circuit_admit(void *context, struct hop *hop, const Attach *attach)
{
    const struct streams *streams = context;
    if (attach->n_nodes == 0 || g_strcmp0(attach->nodes[0], streams->tree_context.node) != 0) {
        StreamFrame frame =
            STREAM_FRAME(TROUBLE, trouble, "the agent at its address is not its own");
        frame.node = attach->first_node;
        hop_send(hop, &frame);
        hop_close(hop);
        return;
    }
    hop_send(hop, &STREAM_FRAME(ACCEPTED, accepted, 0));
    tree_start(&streams->tree_context, hop, attach);
}

void streams_attempt_notice(struct streams *streams, const AttemptId *id)
{
    if (streams->tree_context.connectors)
        connectors_wake(streams->tree_context.connectors, id);
}

void streams_registration_fill(const struct streams *streams, Registration *registration)
{
    if (!streams->chosen_host)
        return;
    registration->port = streams->port;
    if (strcmp(streams->chosen_host, "0.0.0.0") != 0 && strcmp(streams->chosen_host, "::") != 0)
        registration->address = streams->chosen_host;
}

/* Batch jobs need no port, so a node without one still runs them. */
void streams_welcome_take(struct streams *streams, const Welcome *welcome)
{
    if (!streams->tree_context.connectors)
        return;
    g_free(streams->tree_context.node);
    streams->tree_context.node = g_strdup(welcome->settings->node);
    uint16_t port = (uint16_t)welcome->settings->port;
    if (streams->chosen_host || port == streams->port)
        return;
    g_autoptr(GError) error = NULL;
    if (peers_listen(streams->tree_context.peers, "", port, &error))
        streams->port = port;
    else
        g_warning("no other host can reach this node's steps: %s", error->message);
}

static bool port_open(struct streams *streams, const char *listen, GError **error)
{
    uint16_t port;
    if (!address_split(listen, 0, &streams->chosen_host, &port, error))
        return false;
    streams->port = peers_listen(streams->tree_context.peers, streams->chosen_host, port, error);
    return streams->port != 0;
}

bool streams_start(struct streams *streams, const char *run_dir, const char *listen,
                   const struct shepherds *shepherds, GError **error)
{
    struct tree_context *tree_context = &streams->tree_context;
    if (shepherds) {
        tree_context->connectors = connectors_new(tree_context->loop, shepherds, error);
        if (!tree_context->connectors || (listen && !port_open(streams, listen, error)))
            return false;
    }
    int socket = local_listen(run_dir, STREAM_SOCKET, error);
    if (socket >= 0)
        streams->listener =
            listener_new(tree_context->loop, socket, pending_attach_accept, streams);
    return socket >= 0;
}

/*
 * A stream frees and takes its buffers a window at a time. Left alone, malloc would hand them back
 * to the kernel each time, and faulting them in again costs more than carrying the bytes.
 */
static void malloc_tune(void)
{
    mallopt(M_TRIM_THRESHOLD, 16 * MAX_WINDOW_BYTES);
    mallopt(M_MMAP_THRESHOLD, MAX_WINDOW_BYTES);
}

struct streams *streams_new(struct event_base *loop, struct uplink *uplink, struct quotas *quotas)
{
    malloc_tune();
    struct streams *streams = g_new(struct streams, 1);
    *streams = (struct streams){
        .tree_context = { loop, peers_new(loop, uplink, circuit_admit, streams) },
        .uplink = uplink,
        .quotas = quotas,
        .pending_attaches =
            g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, pending_attach_free),
    };
    return streams;
}
