#include "client/stream_client.h"

#include "base/fault.h"
#include "base/hostlist.h"
#include "client/client.h"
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

static void node_report(struct stream_client *client, uint32_t index, const char *cause)
{
    struct node *node = &client->nodes[index];
    node->joined = false;
    if (!node_is_wanted(node) || node->reported)
        return;
    node->reported = true;
    client->handler->unreachable(client->context, index, client->names->pdata[index], cause,
                                 node->serial != 0);
}

static void give_up_put(struct stream_client *client, uint32_t index)
{
    StreamFrame frame = STREAM_FRAME(GIVE_UP, give_up, &(Nothing)NOTHING__INIT);
    frame.node = index;
    if (client->wire)
        wire_put(client->wire, &frame);
}

static void node_join(struct stream_client *client, struct node *node, uint64_t serial)
{
    if (node->serial != serial)
        receiver_clear(&node->receiver);
    else
        node->receiver.owes_ack = true;
    node->serial = serial;
    node->joined = true;
    node->reported = false;
    client->resend_at = MIN(client->resend_at, g_get_monotonic_time() + STRAGGLER_US);
}

static void node_frame_handle(struct stream_client *client, struct node *node, StreamFrame *frame)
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
        node_join(client, node, frame->joined);
        break;
    case STREAM_FRAME__BODY_TROUBLE:
        node_report(client, frame->node, frame->trouble);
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
    struct stream_client *client = context;
    if (client->refusal || frame->node >= client->names->len)
        return;
    if (frame->body_case == STREAM_FRAME__BODY_REFUSAL) {
        fault_set_from(&client->refusal, frame->refusal);
        return;
    }
    client->away_since = 0;
    client->pause_us = FIRST_PAUSE_US;
    struct node *node = &client->nodes[frame->node];
    if (!node->given_up)
        node_frame_handle(client, node, frame);
    else if (frame->body_case == STREAM_FRAME__BODY_JOINED ||
             frame->body_case == STREAM_FRAME__BODY_TROUBLE)
        give_up_put(client, frame->node);
}

static void connection_lose(struct stream_client *client, const char *cause)
{
    int64_t now = g_get_monotonic_time();
    wire_free(g_steal_pointer(&client->wire));
    client->broadcasting = false;
    client->resend_at = NEVER;
    client->connect_at = now + client->pause_us;
    client->pause_us = MIN(2 * client->pause_us, LONGEST_PAUSE_US);
    client->away_since = client->away_since ?: now;
    for (uint32_t i = 0; i < client->names->len; i++) {
        client->nodes[i].joined = false;
        if (now - client->away_since >= OUTAGE_GRACE_US)
            node_report(client, i, cause);
    }
}

static void connection_open(struct stream_client *client)
{
    g_autoptr(GError) error = NULL;
    int socket = client_stream_connect(&error);
    client->lacks_agent = error && fault_code(error) == FAULT__CODE__UNSUPPORTED;
    if (socket < 0) {
        connection_lose(client, error->message);
        return;
    }
    client->wire = wire_new(socket);
    client->connect_at = NEVER;
    wire_put(client->wire, &STREAM_FRAME(ATTACH, attach, &client->attach));
}

/* Returns a refusal that is final. Caller frees. */
static GError *connection_read(struct stream_client *client)
{
    bool is_open = wire_read(client->wire, frame_take, client);
    g_autoptr(GError) refusal = g_steal_pointer(&client->refusal);
    if (refusal && !fault_is_outage(refusal)) {
        wire_free(g_steal_pointer(&client->wire));
        return g_steal_pointer(&refusal);
    }
    if (refusal || !is_open)
        connection_lose(client, refusal ? refusal->message : "this host's agent hung up");
    return NULL;
}

static void message_deliver(struct stream_client *client, uint32_t index, const Upward *message)
{
    struct node *node = &client->nodes[index];
    if (node->done)
        return;
    node->done = message->body_case == UPWARD__BODY_DONE;
    client->handler->received(client->context, index, message);
}

static bool lane_deliver(struct stream_client *client, uint32_t index, Packet__Lane lane)
{
    struct receiver *receiver = &client->nodes[index].receiver;
    GBytes *packed = receiver_peek(receiver, lane);
    if (!packed)
        return false;
    const Upward *message = message_unpack_bytes(&upward__descriptor, packed, client->arena);
    receiver_consume(receiver, lane);
    if (message)
        message_deliver(client, index, message);
    arena_reset(client->arena);
    return true;
}

/* A node whose stream ends without a `done` is given one. */
static void data_deliver(struct stream_client *client, uint32_t index)
{
    while (!client->held && lane_deliver(client, index, PACKET__LANE__DATA))
        continue;
    const struct node *node = &client->nodes[index];
    if (client->held || !node->over)
        return;
    Upward done = UPWARD__INIT;
    done.body_case = UPWARD__BODY_DONE;
    done.done = client->attach.observer ? "" : node->over;
    message_deliver(client, index, &done);
}

static void messages_deliver(struct stream_client *client)
{
    uint32_t count = client->names->len;
    for (uint32_t i = 0; i < count; i++)
        while (lane_deliver(client, i, PACKET__LANE__URGENT))
            continue;
    for (uint32_t i = 0; i < count && !client->held; i++) {
        data_deliver(client, client->turn);
        client->turn = (client->turn + 1) % count;
    }
}

/* A broadcast is kept until every node has it, and resent once for nodes that join together. */
static void broadcast_update(struct stream_client *client)
{
    Ack least = ACK__INIT;
    least.urgent = least.data = UINT64_MAX;
    bool awaits_a_node = false;
    for (uint32_t i = 0; i < client->names->len; i++) {
        const struct node *node = &client->nodes[i];
        if (!node_is_wanted(node))
            continue;
        least.urgent = MIN(least.urgent, node->acknowledged.urgent);
        least.data = MIN(least.data, node->acknowledged.data);
        awaits_a_node |= !node->joined && !node->reported;
    }
    sender_acknowledge(&client->sender, &least);
    if (client->resend_at == NEVER || (awaits_a_node && g_get_monotonic_time() < client->resend_at))
        return;
    sender_rewind(&client->sender);
    client->broadcasting = true;
    client->resend_at = NEVER;
}

static void acks_put(struct stream_client *client)
{
    for (uint32_t i = 0; i < client->names->len; i++) {
        struct node *node = &client->nodes[i];
        if (node->receiver.owes_ack && node->joined)
            wire_put_ack(client->wire, i, &node->receiver);
    }
}

/* Returns false while the socket is full. Acknowledgements then wait, and so cannot pile up. */
static bool connection_write(struct stream_client *client)
{
    if (!wire_flush(client->wire, NULL))
        return false;
    acks_put(client);
    return wire_flush(client->wire, client->broadcasting ? &client->sender : NULL);
}

struct stream_client *stream_client_new(const Step *step, enum stream_role role,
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

    struct stream_client *client = g_new(struct stream_client, 1);
    *client = (struct stream_client){
        .handler = handler,
        .context = context,
        .attach = attach,
        .nodes = g_new0(struct node, names->len),
        .sender.window = MAX_WINDOW_BYTES,
        .arena = arena_new(),
        .resend_at = NEVER,
        .pause_us = FIRST_PAUSE_US,
    };
    client->names = g_steal_pointer(&names);
    /* A first failure is within the grace, so this calls no handler. */
    connection_open(client);
    return client;
}

static void final_acks_send(struct stream_client *client)
{
    client->broadcasting = false;
    if (client->attach.observer)
        wire_put(client->wire, &STREAM_FRAME(LEAVE, leave, &(Nothing)NOTHING__INIT));
    struct pollfd room = { .fd = wire_socket(client->wire), .events = POLLOUT };
    while (!connection_write(client) && poll(&room, 1, CLOSE_TIMEOUT_MS) > 0)
        continue;
}

void stream_client_free(struct stream_client *client)
{
    if (!client)
        return;
    if (client->wire)
        final_acks_send(client);
    wire_free(client->wire);
    for (uint32_t i = 0; i < client->names->len; i++) {
        receiver_clear(&client->nodes[i].receiver);
        g_free(client->nodes[i].over);
    }
    sender_clear(&client->sender);
    arena_free(client->arena);
    g_ptr_array_unref(client->names);
    g_free(client->nodes);
    g_free(client);
}

int stream_client_prepare(struct stream_client *client, struct pollfd *poll)
{
    *poll = (struct pollfd){ .fd = -1 };
    if (client->refused)
        return -1;
    if (client->wire) {
        poll->fd = wire_socket(client->wire);
        poll->events = connection_write(client) ? POLLIN : POLLIN | POLLOUT;
    }
    int64_t deadline = client->work_due ? 0 : MIN(client->connect_at, client->resend_at);
    return deadline == NEVER ? -1 : (int)((MAX(deadline - g_get_monotonic_time(), 0) + 999) / 1000);
}

static bool nodes_are_done(const struct stream_client *client)
{
    for (uint32_t i = 0; i < client->names->len; i++)
        if (!client->nodes[i].done)
            return false;
    return true;
}

void stream_client_serve(struct stream_client *client, short revents)
{
    if (client->refused)
        return;
    g_autoptr(GError) refusal = NULL;
    if (client->wire && revents & ~POLLOUT)
        refusal = connection_read(client);
    else if (!client->wire && g_get_monotonic_time() >= client->connect_at)
        connection_open(client);
    client->work_due = false;
    /* After a refusal this is the last chance to deliver, so ignore any hold. */
    client->held &= !refusal;
    messages_deliver(client);
    broadcast_update(client);
    client->refused = refusal != NULL;
    if (refusal && !nodes_are_done(client))
        client->handler->refused(client->context, refusal);
}

void stream_client_hold(struct stream_client *client, bool held)
{
    client->work_due |= client->held && !held;
    client->held = held;
}

void stream_client_send(struct stream_client *client, const Downward *message)
{
    g_autoptr(GBytes) packed = message_pack(message);
    bool is_input = message->body_case == DOWNWARD__BODY_INPUT;
    sender_push(&client->sender, is_input ? PACKET__LANE__DATA : PACKET__LANE__URGENT, packed);
}

bool stream_client_has_room(const struct stream_client *client)
{
    return sender_has_room(&client->sender);
}

bool stream_client_node_is_reached(const struct stream_client *client, uint32_t index)
{
    return client->nodes[index].joined;
}

bool stream_client_lacks_agent(const struct stream_client *client)
{
    return client->lacks_agent;
}

void stream_client_node_give_up(struct stream_client *client, uint32_t index)
{
    struct node *node = &client->nodes[index];
    /* A node that is done still needs its last packets acknowledged. */
    if (node->done)
        return;
    node->done = node->given_up = true;
    client->work_due = true;
    receiver_clear(&node->receiver);
    give_up_put(client, index);
}
