#include "agent/streams/peer_link.h"

#include "daemon/channel.h"
#include "proto/message.h"

enum {
    /* More than a window in each lane, so that ends which keep to theirs are seldom paused. */
    CIRCUIT_BYTES = 3 * MAX_WINDOW_BYTES,
    CREDIT_BYTES = CIRCUIT_BYTES / 8,
    /* Credit bounds each open circuit. This bounds what closed ones leave queued. */
    MAX_UNSENT_BYTES = 512 << 20,
    HEARTBEAT_SECONDS = 3,
    SILENCE_SECONDS = 10,
    IDLE_HEARTBEATS = 20,
};

struct peer_link {
    struct event_base *loop;
    const struct peer_link_handler *handler;
    void *context;
    struct channel *channel;
    char *address_name;
    GHashTable *circuits; /* By id. */
    uint64_t last_circuit;
    struct event *heartbeat;
    unsigned idle_heartbeats;
};

struct circuit {
    struct hop hop;
    struct peer_link *link;
    uint64_t id;
    Attach *attach;             /* Kept until the link has a connection. */
    size_t sent_uncredited;     /* Sent, and not yet credited. */
    size_t received_uncredited; /* Received, and not yet credited. */
    bool paused;
    bool is_broken;
};

static size_t circuit_put(struct circuit *circuit, PeerFrame *frame)
{
    frame->circuit = circuit->id;
    if (circuit->link->channel)
        channel_send(circuit->link->channel, frame);
    return peer_frame__get_packed_size(frame);
}

static void circuit_send(struct hop *hop, const StreamFrame *carried)
{
    struct circuit *circuit = (struct circuit *)hop;
    PeerFrame frame = PEER_FRAME__INIT;
    frame.body_case = PEER_FRAME__BODY_FRAME;
    frame.frame = (StreamFrame *)carried;
    circuit->sent_uncredited += circuit_put(circuit, &frame);
}

static bool circuit_is_congested(const struct hop *hop)
{
    return ((const struct circuit *)hop)->sent_uncredited >= CIRCUIT_BYTES;
}

static void circuit_pause(struct hop *hop, bool paused)
{
    struct circuit *circuit = (struct circuit *)hop;
    circuit->paused = paused;
    if (paused || circuit->received_uncredited < CREDIT_BYTES)
        return;
    PeerFrame frame = PEER_FRAME__INIT;
    frame.body_case = PEER_FRAME__BODY_CREDIT;
    frame.credit = circuit->received_uncredited;
    circuit->received_uncredited = 0;
    circuit_put(circuit, &frame);
}

static void circuit_close(struct hop *hop)
{
    struct circuit *circuit = (struct circuit *)hop;
    PeerFrame frame = PEER_FRAME__INIT;
    frame.body_case = PEER_FRAME__BODY_CLOSE;
    frame.close = "its agent closed the stream";
    if (!circuit->is_broken)
        circuit_put(circuit, &frame);
    g_hash_table_remove(circuit->link->circuits, &circuit->id);
    message_free(circuit->attach);
    g_free(circuit);
}

static struct circuit *circuit_new(struct peer_link *link, uint64_t id)
{
    static const struct hop_kind kind = { circuit_send, circuit_is_congested, circuit_pause,
                                          circuit_close };
    struct circuit *circuit = g_new(struct circuit, 1);
    *circuit = (struct circuit){ .hop.kind = &kind, .link = link, .id = id };
    g_hash_table_insert(link->circuits, &circuit->id, circuit);
    link->idle_heartbeats = 0;
    return circuit;
}

static void circuit_break(struct circuit *circuit, const char *cause)
{
    circuit->is_broken = true;
    circuit->hop.handler->broken(circuit->hop.context, cause);
}

static void circuit_receive(struct circuit *circuit, PeerFrame *frame, size_t size)
{
    struct hop *hop = &circuit->hop;
    if (frame->body_case == PEER_FRAME__BODY_FRAME) {
        circuit->received_uncredited += size;
        circuit_pause(hop, circuit->paused);
        hop->handler->received(hop->context, frame->frame);
    } else if (frame->body_case == PEER_FRAME__BODY_CREDIT) {
        circuit->sent_uncredited -= MIN(frame->credit, circuit->sent_uncredited);
        hop->handler->uncongested(hop->context);
    } else if (frame->body_case == PEER_FRAME__BODY_CLOSE) {
        circuit_break(circuit, frame->close);
    }
}

void peer_link_fail(struct peer_link *link, const char *cause)
{
    g_autofree char *message =
        link->address_name ? g_strdup_printf("%s: %s", link->address_name, cause) : NULL;
    link->handler->ended(link->context);
    channel_free(g_steal_pointer(&link->channel));
    /* Breaking one circuit may close others. */
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GList) keys = g_hash_table_get_keys(link->circuits);
    for (const GList *key = keys; key; key = key->next)
        g_array_append_vals(ids, key->data, 1);
    for (guint i = 0; i < ids->len; i++) {
        struct circuit *circuit =
            g_hash_table_lookup(link->circuits, &g_array_index(ids, uint64_t, i));
        if (circuit)
            circuit_break(circuit, message ?: cause);
    }
    g_hash_table_unref(link->circuits);
    event_free(link->heartbeat);
    g_free(link->address_name);
    g_free(link);
}

static void frame_take(void *context, const uint8_t *bytes, size_t size)
{
    struct peer_link *link = context;
    AUTO_MESSAGE PeerFrame *frame = message_unpack(&peer_frame__descriptor, bytes, size, NULL);
    if (!frame || channel_unsent(link->channel) > MAX_UNSENT_BYTES) {
        peer_link_fail(link, frame ? "the link is congested" : "it sent a malformed message");
        return;
    }
    struct circuit *circuit = g_hash_table_lookup(link->circuits, &frame->circuit);
    if (circuit) {
        circuit_receive(circuit, frame, size);
    } else if (link->handler->opened && frame->body_case == PEER_FRAME__BODY_FRAME &&
               frame->frame->body_case == STREAM_FRAME__BODY_ATTACH) {
        circuit = circuit_new(link, frame->circuit);
        circuit->received_uncredited = size;
        link->handler->opened(link->context, &circuit->hop, frame->frame->attach);
    }
}

static void link_closed(void *link, const GError *error)
{
    peer_link_fail(link, error ? error->message : "its agent hung up");
}

static const struct channel_handler link_handler = { .received = frame_take,
                                                     .closed = link_closed };

/* Only the agent that made a link closes it for idleness, or that could race a new circuit. */
static void heartbeat_send(evutil_socket_t unused, short what, void *context)
{
    struct peer_link *link = context;
    if (g_hash_table_size(link->circuits) == 0 && !link->handler->opened &&
        ++link->idle_heartbeats > IDLE_HEARTBEATS)
        peer_link_fail(link, "it was idle");
    else
        channel_send(link->channel, &(PeerFrame)PEER_FRAME__INIT);
}

struct peer_link *peer_link_new(struct event_base *loop, const struct peer_link_handler *handler,
                                void *context)
{
    struct peer_link *link = g_new(struct peer_link, 1);
    *link = (struct peer_link){
        .loop = loop,
        .handler = handler,
        .context = context,
        .circuits = g_hash_table_new(g_int64_hash, g_int64_equal),
        .heartbeat = event_new(loop, -1, EV_PERSIST, heartbeat_send, link),
    };
    return link;
}

static void link_begin(struct peer_link *link, struct channel *channel)
{
    link->channel = channel;
    channel_silence_limit(channel, SILENCE_SECONDS);
    event_add(link->heartbeat, &(struct timeval){ .tv_sec = HEARTBEAT_SECONDS });
}

void peer_link_accept(struct peer_link *link, int socket, struct tls_context *tls)
{
    link_begin(link, channel_accept_tls(link->loop, socket, tls, &link_handler, link));
}

static void attach_send(void *id, void *data, void *unused)
{
    struct circuit *circuit = data;
    AUTO_MESSAGE Attach *attach = g_steal_pointer(&circuit->attach);
    circuit_send(&circuit->hop, &STREAM_FRAME(ATTACH, attach, attach));
}

void peer_link_connect(struct peer_link *link, const struct sockaddr *address, socklen_t size,
                       const char *address_name, struct tls_context *tls)
{
    g_autoptr(GError) error = NULL;
    link->address_name = g_strdup(address_name);
    struct channel *channel =
        channel_connect_tls(link->loop, address, size, tls, &link_handler, link, &error);
    if (!channel) {
        peer_link_fail(link, error->message);
        return;
    }
    link_begin(link, channel);
    g_hash_table_foreach(link->circuits, attach_send, NULL);
}

struct hop *peer_link_open(struct peer_link *link, const Attach *attach)
{
    struct circuit *circuit = circuit_new(link, ++link->last_circuit);
    if (link->channel)
        circuit_send(&circuit->hop, &STREAM_FRAME(ATTACH, attach, (Attach *)attach));
    else
        circuit->attach = message_copy(attach);
    return &circuit->hop;
}
