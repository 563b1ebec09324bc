#include "client/stream_client.h"

#include "base/fault.h"
#include "base/hostlist.h"
#include "ipc/wire.h"
#include "proto/message.h"

#define NEVER INT64_MAX

enum {
    ALL_WINDOWS_BYTES = 32 << 20, /* What a wide step's nodes share. */
    FIRST_PAUSE_US = 2000,
    LONGEST_PAUSE_US = 200000,
    OUTAGE_GRACE_US = 500000, /* A shorter outage of the local agent is not reported. */
    STRAGGLER_US = 50000,     /* How long nodes that have joined wait for the others. */
    CLOSE_TIMEOUT_MS = 1000,
};

struct node {
    struct receiver receiver;
    Ack acknowledged; /* By the node. */
    uint64_t serial;  /* 0 until it first joins. */
    char *over;       /* Why it will send no more. */
    bool joined;      /* On the present connection. */
    bool reported;    /* As unreachable, in this outage. */
    bool done;        /* It delivers no more, but its packets are still acknowledged. */
    bool given_up;
};

struct stream_client {
    struct client *client;
    const struct stream_client_handler *handler;
    void *context;
    Attach attach;
    GPtrArray *names;
    struct node *nodes;
    uint32_t turn; /* The node that is next to deliver data. */
    struct sender sender;
    struct arena *arena;
    bool held;
    bool work_due; /* Something may be deliverable without any new input. */
    bool refused;
    bool lacks_agent;

    struct wire *wire;
    GError *refusal;   /* From this connection. */
    bool broadcasting; /* Some node has joined on this connection, and been waited for. */
    int64_t resend_at;
    int64_t connect_at;
    int64_t away_since;
    int pause_us;
};

static bool node_is_wanted(const struct node *node)
{
    return !node->done && !node->over;
}

static void node_report(struct stream_client *stream, uint32_t index, const char *cause)
{
    struct node *node = &stream->nodes[index];
    node->joined = false;
    if (!node_is_wanted(node) || node->reported)
        return;
    node->reported = true;
    stream->handler->unreachable(stream->context, index, stream->names->pdata[index], cause,
                                 node->serial != 0);
}

static void give_up_put(struct stream_client *stream, uint32_t index)
{
    StreamFrame frame = STREAM_FRAME(GIVE_UP, give_up, &(Nothing)NOTHING__INIT);
    frame.node = index;
    if (stream->wire)
        wire_put(stream->wire, &frame);
}

static void node_join(struct stream_client *stream, struct node *node, uint64_t serial)
{
    if (node->serial != serial)
        receiver_clear(&node->receiver);
    else
        node->receiver.owes_ack = true;
    node->serial = serial;
    node->joined = true;
    node->reported = false;
    stream->resend_at = MIN(stream->resend_at, g_get_monotonic_time() + STRAGGLER_US);
}

static void node_frame_handle(struct stream_client *stream, struct node *node, StreamFrame *frame)
{
    switch (frame->body_case) {
    case STREAM_FRAME__BODY_PACKET:
        receiver_take(&node->receiver, frame->packet);
        break;
    case STREAM_FRAME__BODY_ACK:
        node->acknowledged.urgent = MAX(node->acknowledged.urgent, frame->ack->urgent);
        node->acknowledged.data = MAX(node->acknowledged.data, frame->ack->data);
        break;
    case STREAM_FRAME__BODY_JOINED:
        node_join(stream, node, frame->joined);
        break;
    case STREAM_FRAME__BODY_TROUBLE:
        node_report(stream, frame->node, frame->trouble);
        break;
    case STREAM_FRAME__BODY_OVER:
        node->over = node->over ?: g_strdup(frame->over);
        break;
    default:
        break;
    }
}

static void frame_take(void *context, StreamFrame *frame)
{
    struct stream_client *stream = context;
    if (stream->refusal || frame->node >= stream->names->len)
        return;
    if (frame->body_case == STREAM_FRAME__BODY_REFUSAL) {
        fault_set_from(&stream->refusal, frame->refusal);
        return;
    }
    stream->away_since = 0;
    stream->pause_us = FIRST_PAUSE_US;
    struct node *node = &stream->nodes[frame->node];
    if (!node->given_up)
        node_frame_handle(stream, node, frame);
    else if (frame->body_case == STREAM_FRAME__BODY_JOINED ||
             frame->body_case == STREAM_FRAME__BODY_TROUBLE)
        give_up_put(stream, frame->node);
}

static void connection_lose(struct stream_client *stream, const char *cause)
{
    int64_t now = g_get_monotonic_time();
    wire_free(g_steal_pointer(&stream->wire));
    stream->broadcasting = false;
    stream->resend_at = NEVER;
    stream->connect_at = now + stream->pause_us;
    stream->pause_us = MIN(2 * stream->pause_us, LONGEST_PAUSE_US);
    stream->away_since = stream->away_since ?: now;
    for (uint32_t i = 0; i < stream->names->len; i++) {
        stream->nodes[i].joined = false;
        if (now - stream->away_since >= OUTAGE_GRACE_US)
            node_report(stream, i, cause);
    }
}

static void connection_open(struct stream_client *stream)
{
    g_autoptr(GError) error = NULL;
    int socket = client_stream_connect(stream->client, &error);
    stream->lacks_agent = error && fault_code(error) == FAULT__CODE__UNSUPPORTED;
    if (error) {
        connection_lose(stream, error->message);
        return;
    }
    stream->wire = wire_new(socket);
    stream->connect_at = NEVER;
    wire_put(stream->wire, &STREAM_FRAME(ATTACH, attach, &stream->attach));
}

/* Returns a refusal that is final. Caller frees. */
static GError *connection_read(struct stream_client *stream)
{
    bool is_open = wire_read(stream->wire, frame_take, stream);
    g_autoptr(GError) refusal = g_steal_pointer(&stream->refusal);
    if (refusal && !fault_is_outage(refusal)) {
        wire_free(g_steal_pointer(&stream->wire));
        return g_steal_pointer(&refusal);
    }
    if (refusal || !is_open)
        connection_lose(stream, refusal ? refusal->message : "this host's agent hung up");
    return NULL;
}

static void message_deliver(struct stream_client *stream, uint32_t index, const Upward *message)
{
    struct node *node = &stream->nodes[index];
    if (node->done)
        return;
    node->done = message->body_case == UPWARD__BODY_DONE;
    stream->handler->received(stream->context, index, message);
}

static bool lane_deliver(struct stream_client *stream, uint32_t index, Packet__Lane lane)
{
    struct receiver *receiver = &stream->nodes[index].receiver;
    GBytes *packed = receiver_peek(receiver, lane);
    if (!packed)
        return false;
    const Upward *message = message_unpack_bytes(&upward__descriptor, packed, stream->arena);
    receiver_consume(receiver, lane);
    if (message)
        message_deliver(stream, index, message);
    arena_reset(stream->arena);
    return true;
}

/* A node whose stream ends without a `done` is given one. */
static void data_deliver(struct stream_client *stream, uint32_t index)
{
    while (!stream->held && lane_deliver(stream, index, PACKET__LANE__DATA))
        continue;
    const struct node *node = &stream->nodes[index];
    if (stream->held || !node->over)
        return;
    Upward done = UPWARD__INIT;
    done.body_case = UPWARD__BODY_DONE;
    done.done = stream->attach.observer ? "" : node->over;
    message_deliver(stream, index, &done);
}

static void messages_deliver(struct stream_client *stream)
{
    uint32_t count = stream->names->len;
    for (uint32_t i = 0; i < count; i++)
        while (lane_deliver(stream, i, PACKET__LANE__URGENT))
            continue;
    for (uint32_t i = 0; i < count && !stream->held; i++) {
        data_deliver(stream, stream->turn);
        stream->turn = (stream->turn + 1) % count;
    }
}

/* A broadcast is kept until every node has it, and resent once for nodes that join together. */
static void broadcast_update(struct stream_client *stream)
{
    Ack least = ACK__INIT;
    least.urgent = least.data = UINT64_MAX;
    bool awaits_a_node = false;
    for (uint32_t i = 0; i < stream->names->len; i++) {
        const struct node *node = &stream->nodes[i];
        if (!node_is_wanted(node))
            continue;
        least.urgent = MIN(least.urgent, node->acknowledged.urgent);
        least.data = MIN(least.data, node->acknowledged.data);
        awaits_a_node |= !node->joined && !node->reported;
    }
    sender_acknowledge(&stream->sender, &least);
    if (stream->resend_at == NEVER || (awaits_a_node && g_get_monotonic_time() < stream->resend_at))
        return;
    sender_rewind(&stream->sender);
    stream->broadcasting = true;
    stream->resend_at = NEVER;
}

static void acks_put(struct stream_client *stream)
{
    for (uint32_t i = 0; i < stream->names->len; i++) {
        struct node *node = &stream->nodes[i];
        if (node->receiver.owes_ack && node->joined)
            wire_put_ack(stream->wire, i, &node->receiver);
    }
}

/* Returns false while the socket is full. Acknowledgements then wait, and so cannot pile up. */
static bool connection_write(struct stream_client *stream)
{
    if (!wire_flush(stream->wire, NULL))
        return false;
    acks_put(stream);
    return wire_flush(stream->wire, stream->broadcasting ? &stream->sender : NULL);
}

struct stream_client *stream_client_new(struct client *client, const Step *step,
                                        enum stream_role role,
                                        const struct stream_client_handler *handler, void *context,
                                        GError **error)
{
    uint8_t token[CLIENT_TOKEN_BYTES];
    g_autoptr(GPtrArray) names = hostlist_parse(step->nodes, error);
    if (!names || !client_token_make(token, error))
        return NULL;
    Attach attach = ATTACH__INIT;
    attach.job_id = step->job_id;
    attach.attempt = step->attempt;
    attach.step = step->id;
    attach.observer = role == STREAM_OBSERVER;
    attach.window = ALL_WINDOWS_BYTES / MAX(names->len, 1);
    memcpy(&attach.command, token, sizeof(attach.command));

    struct stream_client *stream = g_new(struct stream_client, 1);
    *stream = (struct stream_client){
        .client = client,
        .handler = handler,
        .context = context,
        .attach = attach,
        .nodes = g_new0(struct node, names->len),
        .sender.window = MAX_WINDOW_BYTES,
        .arena = arena_new(),
        .resend_at = NEVER,
        .pause_us = FIRST_PAUSE_US,
    };
    stream->names = g_steal_pointer(&names);
    /* A first failure is within the grace, so this calls no handler. */
    connection_open(stream);
    return stream;
}

static void final_acks_send(struct stream_client *stream)
{
    stream->broadcasting = false;
    if (stream->attach.observer)
        wire_put(stream->wire, &STREAM_FRAME(LEAVE, leave, &(Nothing)NOTHING__INIT));
    struct pollfd room = { .fd = wire_socket(stream->wire), .events = POLLOUT };
    while (!connection_write(stream) && poll(&room, 1, CLOSE_TIMEOUT_MS) > 0)
        continue;
}

void stream_client_free(struct stream_client *stream)
{
    if (!stream)
        return;
    if (stream->wire)
        final_acks_send(stream);
    wire_free(stream->wire);
    for (uint32_t i = 0; i < stream->names->len; i++) {
        receiver_clear(&stream->nodes[i].receiver);
        g_free(stream->nodes[i].over);
    }
    sender_clear(&stream->sender);
    arena_free(stream->arena);
    g_ptr_array_unref(stream->names);
    g_free(stream->nodes);
    g_free(stream);
}

int64_t stream_client_prepare(struct stream_client *stream, struct pollfd *poll)
{
    *poll = (struct pollfd){ .fd = -1 };
    if (stream->refused)
        return 0;
    if (stream->wire) {
        poll->fd = wire_socket(stream->wire);
        poll->events = connection_write(stream) ? POLLIN : POLLIN | POLLOUT;
    }
    int64_t deadline = stream->work_due ? 1 : MIN(stream->connect_at, stream->resend_at);
    return deadline == NEVER ? 0 : deadline;
}

static bool nodes_are_done(const struct stream_client *stream)
{
    for (uint32_t i = 0; i < stream->names->len; i++)
        if (!stream->nodes[i].done)
            return false;
    return true;
}

void stream_client_serve(struct stream_client *stream, short revents)
{
    if (stream->refused)
        return;
    g_autoptr(GError) refusal = NULL;
    if (stream->wire && revents & ~POLLOUT)
        refusal = connection_read(stream);
    else if (!stream->wire && g_get_monotonic_time() >= stream->connect_at)
        connection_open(stream);
    stream->work_due = false;
    /* After a refusal this is the last chance to deliver, so ignore any hold. */
    stream->held &= !refusal;
    messages_deliver(stream);
    broadcast_update(stream);
    stream->refused = refusal != NULL;
    if (refusal && !nodes_are_done(stream))
        stream->handler->refused(stream->context, refusal);
}

void stream_client_hold(struct stream_client *stream, bool held)
{
    stream->work_due |= stream->held && !held;
    stream->held = held;
}

void stream_client_send(struct stream_client *stream, const Downward *message)
{
    g_autoptr(GBytes) packed = message_pack(message);
    bool is_input = message->body_case == DOWNWARD__BODY_INPUT;
    sender_push(&stream->sender, is_input ? PACKET__LANE__DATA : PACKET__LANE__URGENT, packed);
}

bool stream_client_has_room(const struct stream_client *stream)
{
    return sender_has_room(&stream->sender);
}

bool stream_client_node_is_reached(const struct stream_client *stream, uint32_t index)
{
    return stream->nodes[index].joined;
}

bool stream_client_lacks_agent(const struct stream_client *stream)
{
    return stream->lacks_agent;
}

void stream_client_node_give_up(struct stream_client *stream, uint32_t index)
{
    struct node *node = &stream->nodes[index];
    /* A node that is done still needs its last packets acknowledged. */
    if (node->done)
        return;
    node->done = node->given_up = true;
    stream->work_due = true;
    receiver_clear(&node->receiver);
    give_up_put(stream, index);
}
