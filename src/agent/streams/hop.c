#include "agent/streams/hop.h"

#include "daemon/channel.h"
#include "proto/message.h"

enum { CONGESTED_BYTES = 512 << 10, LINGER_SECONDS = 60 };

struct socket_hop {
    struct hop hop;
    struct channel *channel;
    struct claim claim;
    size_t incoming;          /* The size of a frame that has partly come. */
    struct event *over_quota; /* Made when the user's quota is exceeded. */
    struct event_base *loop;
    bool closing;
};

static void socket_hop_free(struct socket_hop *hop)
{
    if (hop->claim.quota)
        claim_release(&hop->claim);
    g_clear_pointer(&hop->over_quota, event_free);
    channel_free(hop->channel);
    g_free(hop);
}

static void socket_hop_break(struct socket_hop *hop, const char *cause)
{
    channel_free(g_steal_pointer(&hop->channel));
    if (hop->closing)
        socket_hop_free(hop);
    else
        hop->hop.handler->broken(hop->hop.context, cause);
}

static void over_quota_disconnect(evutil_socket_t unused, short what, void *hop)
{
    socket_hop_break(hop, "the user's commands hold too much memory");
}

/* A command that is hung up on attaches again, and loses nothing. */
static void socket_hop_charge(struct socket_hop *hop)
{
    size_t bytes = channel_unsent(hop->channel) + hop->incoming;
    if (!hop->claim.quota || claim_resize(&hop->claim, bytes, NULL) || bytes == 0 ||
        hop->over_quota)
        return;
    hop->over_quota = evtimer_new(hop->loop, over_quota_disconnect, hop);
    event_active(hop->over_quota, EV_TIMEOUT, 0);
}

static void frame_announced(void *context, size_t size)
{
    struct socket_hop *hop = context;
    hop->incoming = size;
    if (size > MAX_STREAM_FRAME_BYTES)
        socket_hop_break(hop, "it sent a frame that is too long");
    else
        socket_hop_charge(hop);
}

static void frame_take(void *context, const uint8_t *bytes, size_t size)
{
    struct socket_hop *hop = context;
    hop->incoming = 0;
    AUTO_MESSAGE StreamFrame *frame =
        size > MAX_STREAM_FRAME_BYTES
            ? NULL
            : message_unpack(&stream_frame__descriptor, bytes, size, NULL);
    if (!frame)
        socket_hop_break(hop, "it sent a malformed frame");
    else if (!hop->closing)
        hop->hop.handler->received(hop->hop.context, frame);
}

static void socket_drained(void *context)
{
    struct socket_hop *hop = context;
    socket_hop_charge(hop);
    if (hop->closing)
        socket_hop_free(hop);
    else
        hop->hop.handler->uncongested(hop->hop.context);
}

static void socket_closed(void *hop, const GError *error)
{
    socket_hop_break(hop, error ? error->message : "it hung up");
}

static void socket_hop_send(struct hop *base, const StreamFrame *frame)
{
    struct socket_hop *hop = (struct socket_hop *)base;
    channel_send(hop->channel, frame);
    socket_hop_charge(hop);
}

static bool socket_hop_is_congested(const struct hop *base)
{
    return channel_unsent(((const struct socket_hop *)base)->channel) >= CONGESTED_BYTES;
}

static void socket_hop_pause(struct hop *base, bool paused)
{
    channel_pause(((struct socket_hop *)base)->channel, paused);
}

static void socket_hop_close(struct hop *base)
{
    struct socket_hop *hop = (struct socket_hop *)base;
    if (!hop->channel || channel_unsent(hop->channel) == 0) {
        socket_hop_free(hop);
        return;
    }
    hop->closing = true;
    channel_pause(hop->channel, false);
    channel_silence_limit(hop->channel, LINGER_SECONDS);
}

struct hop *hop_on_socket(struct event_base *loop, int socket, const struct claim *claim)
{
    static const struct hop_kind kind = { socket_hop_send, socket_hop_is_congested,
                                          socket_hop_pause, socket_hop_close };
    static const struct channel_handler handler = { frame_take, socket_drained, socket_closed,
                                                    frame_announced };
    struct socket_hop *hop = g_new(struct socket_hop, 1);
    *hop = (struct socket_hop){
        .hop.kind = &kind,
        .channel = channel_new(loop, socket, &handler, hop),
        .claim = claim ? *claim : (struct claim){ 0 },
        .loop = loop,
    };
    return &hop->hop;
}
