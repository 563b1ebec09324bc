#include "agent/streams/connector.h"

#include "daemon/daemon.h"

/* A request is repeated: the link to the shepherd may break, or it may be out of descriptors. */
static const struct timeval repeat_pause = { .tv_sec = 5 };

struct connectors {
    struct event_base *loop;
    struct shepherds shepherds;
    struct listener *listener;
    GHashTable *waiting; /* By ticket. */
    uint64_t last_ticket;
};

struct connector {
    struct hop hop;
    struct connectors *connectors;
    uint64_t ticket;
    Attach attach;
    struct event *repeat;
    struct hop *connection; /* NULL while it waits. */
    bool paused;
};

/* A shepherd's connection, until it has shown its ticket. */
struct caller {
    struct connectors *connectors;
    struct hop *hop;
};

static void connector_deliver(struct connector *connector, StreamFrame *frame)
{
    connector->hop.handler->received(connector->hop.context, frame);
}

/* `what` is EV_TIMEOUT only when nothing has happened for a while. */
static void connector_request_send(evutil_socket_t unused, short what, void *context)
{
    struct connector *connector = context;
    ConnectRequest message = CONNECT_REQUEST__INIT;
    message.ticket = connector->ticket;
    message.attach = &connector->attach;
    event_add(connector->repeat, &repeat_pause);
    enum connect_result outcome = connector->connectors->shepherds.connect_request(&message);
    if (outcome == CONNECT_TOO_LATE)
        connector_deliver(connector, &STREAM_FRAME(OVER, over, "the job has ended on this node"));
    else if (outcome == CONNECT_TOO_SOON && what == EV_TIMEOUT)
        connector_deliver(connector,
                          &STREAM_FRAME(TROUBLE, trouble, "its agent does not have the job"));
}

static void connection_received(void *connector, StreamFrame *frame)
{
    connector_deliver(connector, frame);
}

static void connection_uncongested(void *context)
{
    struct connector *connector = context;
    connector->hop.handler->uncongested(connector->hop.context);
}

static void connection_broken(void *context, const char *cause)
{
    struct connector *connector = context;
    connector->hop.handler->broken(connector->hop.context, cause);
}

static void connector_send(struct hop *hop, const StreamFrame *frame)
{
    hop_send(((struct connector *)hop)->connection, frame);
}

static bool connector_is_congested(const struct hop *hop)
{
    const struct connector *connector = (const struct connector *)hop;
    return connector->connection && hop_is_congested(connector->connection);
}

static void connector_pause(struct hop *hop, bool paused)
{
    struct connector *connector = (struct connector *)hop;
    connector->paused = paused;
    if (connector->connection)
        hop_pause(connector->connection, paused);
}

static void connector_close(struct hop *hop)
{
    struct connector *connector = (struct connector *)hop;
    g_hash_table_remove(connector->connectors->waiting, &connector->ticket);
    event_free(connector->repeat);
    g_clear_pointer(&connector->connection, hop_close);
    g_free(connector);
}

struct hop *connector_open(struct connectors *connectors, const Attach *attach)
{
    static const struct hop_kind kind = { connector_send, connector_is_congested, connector_pause,
                                          connector_close };
    struct connector *connector = g_new(struct connector, 1);
    *connector = (struct connector){
        .hop.kind = &kind,
        .connectors = connectors,
        .ticket = ++connectors->last_ticket,
        .attach = *attach,
        .repeat = evtimer_new(connectors->loop, connector_request_send, connector),
    };
    connector->attach.n_nodes = 0;
    g_hash_table_insert(connectors->waiting, &connector->ticket, connector);
    event_active(connector->repeat, EV_READ, 0);
    return &connector->hop;
}

void connectors_wake(struct connectors *connectors, const AttemptId *id)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, connectors->waiting);
    for (struct connector *connector; g_hash_table_iter_next(&each, NULL, (void **)&connector);)
        if (connector->attach.job_id == id->job_id && connector->attach.attempt == id->attempt)
            event_active(connector->repeat, EV_READ, 0);
}

static void caller_broken(void *context, const char *cause)
{
    g_autofree struct caller *caller = context;
    hop_close(caller->hop);
}

static void ticket_take(void *context, StreamFrame *frame)
{
    static const struct hop_handler handler = { connection_received, connection_uncongested,
                                                connection_broken };
    g_autofree struct caller *caller = context;
    GHashTable *waiting = caller->connectors->waiting;
    struct connector *connector = frame->body_case == STREAM_FRAME__BODY_ACCEPTED
                                      ? g_hash_table_lookup(waiting, &frame->accepted)
                                      : NULL;
    if (!connector) {
        hop_close(caller->hop);
        return;
    }
    g_hash_table_remove(waiting, &connector->ticket);
    event_del(connector->repeat);
    connector->connection = caller->hop;
    hop_handler_set(connector->connection, &handler, connector);
    hop_pause(connector->connection, connector->paused);
    connector_deliver(connector, frame);
}

/* The socket's directory admits only the agent's own user. */
static void caller_accept(void *context, int socket)
{
    static const struct hop_handler handler = { .received = ticket_take, .broken = caller_broken };
    struct connectors *connectors = context;
    struct caller *caller = g_new(struct caller, 1);
    *caller = (struct caller){ connectors, hop_on_socket(connectors->loop, socket, NULL) };
    hop_handler_set(caller->hop, &handler, caller);
}

struct connectors *connectors_new(struct event_base *loop, const struct shepherds *shepherds,
                                  GError **error)
{
    int socket = spool_streams_listen(shepherds->spool, error);
    if (socket < 0)
        return NULL;
    struct connectors *connectors = g_new(struct connectors, 1);
    *connectors = (struct connectors){
        .loop = loop,
        .shepherds = *shepherds,
        .listener = listener_new(loop, socket, caller_accept, connectors),
        .waiting = g_hash_table_new(g_int64_hash, g_int64_equal),
        /* A shepherd may still hold an earlier agent's tickets. */
        .last_ticket = (uint64_t)g_random_int() << 32,
    };
    return connectors;
}
