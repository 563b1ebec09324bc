#include "agent/streams.h"

#include <malloc.h>

#include "agent/tree.h"
#include "link/address.h"
#include "link/daemon.h"
#include "link/local.h"
#include "link/session.h"
#include "model/fault.h"
#include "model/fd.h"
#include "model/hostlist.h"

struct streams {
    struct forest forest;
    struct uplink *uplink;
    struct listener *listener;
    struct quotas *quotas;
    GHashTable *applicants; /* By ticket. */
    uint64_t last_ticket;
    char *chosen_host; /* From --listen, or NULL. */
    uint16_t port;
};

/* A command, until the controller has said whether it may attach. */
struct applicant {
    struct streams *streams;
    uint64_t ticket;
    struct hop *hop;
    Caller *caller;
    Attach *attach; /* NULL until it has asked. */
};

static void applicant_free(void *data)
{
    struct applicant *applicant = data;
    g_clear_pointer(&applicant->hop, hop_close);
    message_free(applicant->caller);
    message_free(applicant->attach);
    g_free(applicant);
}

static void applicant_drop(struct applicant *applicant)
{
    g_hash_table_remove(applicant->streams->applicants, &applicant->ticket);
}

static void applicant_refuse(struct applicant *applicant, const GError *error)
{
    Fault refusal = fault_from(error);
    hop_send(applicant->hop, &STREAM_FRAME(REFUSAL, refusal, &refusal));
    applicant_drop(applicant);
}

static bool route_ask(struct applicant *applicant, const StreamFrame *frame, GError **error)
{
    if (frame->body_case != STREAM_FRAME__BODY_ATTACH || frame->attach->n_nodes)
        return fault_set(error, FAULT__CODE__BAD_MESSAGE,
                         "a stream begins with an Attach that names no nodes");
    if (!uplink_room_check(applicant->streams->uplink, error))
        return false;
    applicant->attach = message_copy(frame->attach);
    RouteQuery query = ROUTE_QUERY__INIT;
    query.ticket = applicant->ticket;
    query.caller = applicant->caller;
    query.attach = applicant->attach;
    uplink_send(applicant->streams->uplink, FROM_AGENT_OF(ROUTE_QUERY, .route_query = &query));
    hop_pause(applicant->hop, true);
    return true;
}

static void applicant_received(void *applicant, StreamFrame *frame)
{
    g_autoptr(GError) error = NULL;
    if (!route_ask(applicant, frame, &error))
        applicant_refuse(applicant, error);
}

static void applicant_broken(void *applicant, const char *cause)
{
    applicant_drop(applicant);
}

static void applicant_accept(void *context, int accepted)
{
    static const struct hop_handler handler = { .received = applicant_received,
                                                .broken = applicant_broken };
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
    struct applicant *applicant = g_new(struct applicant, 1);
    *applicant = (struct applicant){
        .streams = streams,
        .ticket = ++streams->last_ticket,
        .hop = hop_on_socket(streams->forest.loop, fd_take(&socket), &claim),
        .caller = caller,
    };
    hop_handler_set(applicant->hop, &handler, applicant);
    g_hash_table_insert(streams->applicants, &applicant->ticket, applicant);
    if (error)
        applicant_refuse(applicant, error);
}

static bool route_follow(struct applicant *applicant, const Route *route, GError **error)
{
    if (route->refusal)
        return fault_set_from(error, route->refusal);
    g_autoptr(GPtrArray) nodes = hostlist_parse(route->nodes, error);
    if (!nodes)
        return false;
    Attach attach = *applicant->attach;
    attach.first_node = 0;
    attach.nodes = (char **)nodes->pdata;
    attach.n_nodes = nodes->len;
    attach.width = route->width;
    tree_grow(&applicant->streams->forest, g_steal_pointer(&applicant->hop), &attach);
    return true;
}

void streams_route_take(struct streams *streams, const Route *route)
{
    struct applicant *applicant = g_hash_table_lookup(streams->applicants, &route->ticket);
    if (!applicant || !applicant->attach)
        return;
    g_autoptr(GError) error = NULL;
    if (route_follow(applicant, route, &error))
        applicant_drop(applicant);
    else
        applicant_refuse(applicant, error);
}

void streams_location_take(struct streams *streams, const Location *location)
{
    peers_location_take(streams->forest.peers, location);
}

static gboolean applicant_has_asked(void *ticket, void *applicant, void *unused)
{
    return ((const struct applicant *)applicant)->attach != NULL;
}

/* A command that is hung up on asks again. */
void streams_uplink_lose(struct streams *streams)
{
    g_hash_table_foreach_remove(streams->applicants, applicant_has_asked, NULL);
    peers_uplink_lose(streams->forest.peers);
}

/* The address may by now be another agent's, which must not stand in for the one that was meant. */
static void circuit_admit(void *context, struct hop *hop, const Attach *attach)
{
    const struct streams *streams = context;
    if (attach->n_nodes == 0 || g_strcmp0(attach->nodes[0], streams->forest.node) != 0) {
        StreamFrame frame =
            STREAM_FRAME(TROUBLE, trouble, "the agent at its address is not its own");
        frame.node = attach->first_node;
        hop_send(hop, &frame);
        hop_close(hop);
        return;
    }
    hop_send(hop, &STREAM_FRAME(ACCEPTED, accepted, 0));
    tree_grow(&streams->forest, hop, attach);
}

void streams_attempt_notice(struct streams *streams, const AttemptId *id)
{
    if (streams->forest.summonses)
        summonses_wake(streams->forest.summonses, id);
}

void streams_introduce(const struct streams *streams, Registration *registration)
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
    if (!streams->forest.summonses)
        return;
    g_free(streams->forest.node);
    streams->forest.node = g_strdup(welcome->settings->node);
    uint16_t port = (uint16_t)welcome->settings->port;
    if (streams->chosen_host || port == streams->port)
        return;
    g_autoptr(GError) error = NULL;
    if (peers_listen(streams->forest.peers, "", port, &error))
        streams->port = port;
    else
        g_warning("no other host can reach this node's steps: %s", error->message);
}

static bool port_open(struct streams *streams, const char *listen, GError **error)
{
    uint16_t port;
    if (!address_split(listen, 0, &streams->chosen_host, &port, error))
        return false;
    streams->port = peers_listen(streams->forest.peers, streams->chosen_host, port, error);
    return streams->port != 0;
}

bool streams_start(struct streams *streams, const char *run_dir, const char *listen,
                   struct worker *worker, GError **error)
{
    struct forest *forest = &streams->forest;
    if (worker) {
        forest->summonses = summonses_new(forest->loop, worker, error);
        if (!forest->summonses || (listen && !port_open(streams, listen, error)))
            return false;
    }
    int socket = local_listen(run_dir, STREAM_SOCKET, error);
    if (socket >= 0)
        streams->listener = listener_new(forest->loop, socket, applicant_accept, streams);
    return socket >= 0;
}

/*
 * A stream frees and takes its buffers a window at a time. Left alone, malloc would hand them back
 * to the kernel each time, and faulting them in again costs more than carrying the bytes.
 */
static void heap_steady(void)
{
    mallopt(M_TRIM_THRESHOLD, 16 * MAX_WINDOW_BYTES);
    mallopt(M_MMAP_THRESHOLD, MAX_WINDOW_BYTES);
}

struct streams *streams_new(struct event_base *loop, struct uplink *uplink, struct quotas *quotas)
{
    heap_steady();
    struct streams *streams = g_new(struct streams, 1);
    *streams = (struct streams){
        .forest = { loop, peers_new(loop, uplink, circuit_admit, streams) },
        .uplink = uplink,
        .quotas = quotas,
        .applicants = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, applicant_free),
    };
    return streams;
}
