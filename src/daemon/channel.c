/*
 * The channel moves its own bytes instead of using a bufferevent, which reads 4 KiB at a time and
 * waits a turn of the loop, and two calls to epoll_ctl, before each write.
 */
#include "daemon/channel.h"

#include <event2/buffer.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/fault.h"
#include "daemon/awake_clock.h"
#include "daemon/fair_queue.h"
#include "daemon/tls.h"
#include "ipc/frame.h"

enum {
    READ_BYTES = 64 << 10,
    TURN_BYTES = 256 << 10, /* The most that one channel reads before the others have a turn. */
    TLS_RECORD_BYTES = 16 << 10,
    BEHIND_BYTES = 64 << 10,
    HANDSHAKE_SECONDS = 15,
    TIMER_SLACK_US = 500000, /* libevent counts from the start of its turn, by a coarse clock. */
    TCP_CLOCK_GRAIN_US = 10000,
};

enum progress { MOVED, WANTS_READ, WANTS_WRITE, ENDED };

struct held_message {
    struct fair_queue_entry entry;
    uint8_t packed[];
};

struct channel {
    int socket;
    SSL *tls;
    bool handshaking;
    bool paused;
    bool busy; /* A handler may be running, so freeing is put off. */
    bool freed;
    bool write_stalled;
    unsigned silence_seconds;
    int64_t silent_since_us; /* By awake_now_us(). */
    struct event *readable;
    struct event *writable;
    struct evbuffer *input;
    struct evbuffer *output;
    struct fair_queue backlog;
    GError *failure; /* Why it ENDED, unless the peer simply hung up. */
    const struct channel_handler *handler;
    void *context;
};

static enum progress socket_failure(struct channel *channel, enum progress if_blocked)
{
    if (errno == EAGAIN || errno == EINTR)
        return if_blocked;
    fault_set(&channel->failure, FAULT__CODE__UNREACHABLE, "%s", g_strerror(errno));
    return ENDED;
}

static enum progress tls_failure(struct channel *channel, int result)
{
    int kind = SSL_get_error(channel->tls, result);
    unsigned long detail = ERR_get_error();
    /* OpenSSL reads this thread's queue of errors to judge the next call, on any connection. */
    ERR_clear_error();
    if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE)
        return kind == SSL_ERROR_WANT_READ ? WANTS_READ : WANTS_WRITE;
    if (kind == SSL_ERROR_SYSCALL && errno)
        return socket_failure(channel, WANTS_READ);

    const char *reason = ERR_reason_error_string(detail) ?: "the other end hung up";
    if (channel->handshaking)
        fault_set(&channel->failure, FAULT__CODE__ACCESS_DENIED,
                  "the TLS handshake failed (%s): do both hosts have the same cluster key?",
                  reason);
    else if (kind == SSL_ERROR_SSL)
        fault_set(&channel->failure, FAULT__CODE__UNREACHABLE, "TLS: %s", reason);
    return ENDED;
}

static enum progress handshake_continue(struct channel *channel)
{
    errno = 0;
    int result = SSL_do_handshake(channel->tls);
    if (result != 1)
        return tls_failure(channel, result);
    if (!tls_session_used_key(channel->tls)) {
        fault_set(&channel->failure, FAULT__CODE__ACCESS_DENIED,
                  "the other end did not use the cluster key");
        return ENDED;
    }
    channel->handshaking = false;
    return MOVED;
}

/* Sets *was_full if the read took all that it could, so that more is likely to wait. */
static enum progress input_fill(struct channel *channel, size_t *taken, bool *was_full)
{
    uint8_t bytes[READ_BYTES];
    ssize_t got;
    if (channel->tls && !tls_session_key_is_held(channel->tls)) {
        fault_set(&channel->failure, FAULT__CODE__UNREACHABLE, "the link's key was retired");
        return ENDED;
    }
    if (channel->tls) {
        /* One call returns one whole record, so OpenSSL keeps nothing that epoll cannot see. */
        errno = 0;
        got = SSL_read(channel->tls, bytes, sizeof(bytes));
        if (got <= 0)
            return tls_failure(channel, (int)got);
    } else {
        got = recv(channel->socket, bytes, sizeof(bytes), 0);
        if (got <= 0)
            return got == 0 ? ENDED : socket_failure(channel, WANTS_READ);
    }
    evbuffer_add(channel->input, bytes, (size_t)got);
    *taken += (size_t)got;
    *was_full = got == (channel->tls ? TLS_RECORD_BYTES : READ_BYTES);
    return MOVED;
}

static enum progress output_flush(struct channel *channel)
{
    for (size_t left; (left = evbuffer_get_length(channel->output)) > 0;) {
        if (!channel->tls) {
            if (evbuffer_write(channel->output, channel->socket) >= 0)
                continue;
            if (errno != EPIPE || channel->paused)
                return socket_failure(channel, WANTS_WRITE);
            /* What the peer said before it hung up is still to be read. */
            evbuffer_drain(channel->output, left);
            return WANTS_READ;
        }
        int size = (int)MIN(left, TLS_RECORD_BYTES);
        const void *record = evbuffer_pullup(channel->output, size);
        errno = 0;
        int sent = SSL_write(channel->tls, record, size);
        if (sent <= 0)
            return tls_failure(channel, sent);
        evbuffer_drain(channel->output, (size_t)sent);
    }
    return MOVED;
}

static enum progress frames_deliver(struct channel *channel)
{
    uint8_t header[FRAME_HEADER_BYTES];
    while (!channel->paused && !channel->freed &&
           evbuffer_copyout(channel->input, header, sizeof(header)) == sizeof(header)) {
        size_t size;
        if (!frame_header_read(header, &size, &channel->failure))
            return ENDED;
        size_t whole = sizeof(header) + size;
        if (evbuffer_get_length(channel->input) < whole) {
            if (channel->handler->announced)
                channel->handler->announced(channel->context, size);
            break;
        }
        const uint8_t *frame = evbuffer_pullup(channel->input, (ssize_t)whole);
        channel->handler->received(channel->context, frame + sizeof(header), size);
        evbuffer_drain(channel->input, whole);
    }
    return MOVED;
}

static unsigned silence_limit(const struct channel *channel)
{
    return channel->handshaking ? HANDSHAKE_SECONDS : channel->silence_seconds;
}

static void reading_arm(struct channel *channel)
{
    struct timeval limit = { .tv_sec = silence_limit(channel) };
    channel->silent_since_us = awake_now_us();
    if (channel->paused && !channel->handshaking)
        event_del(channel->readable);
    else if (limit.tv_sec)
        event_add(channel->readable, &limit);
    else if (event_add(channel->readable, NULL) == 0)
        event_remove_timer(channel->readable);
}

static void flush_schedule(struct channel *channel)
{
    if (!channel->write_stalled && !channel->handshaking)
        event_active(channel->writable, EV_WRITE, 0);
}

static enum progress handshake_serve(struct channel *channel)
{
    enum progress progress = handshake_continue(channel);
    if (progress == MOVED) {
        channel->write_stalled = false;
        reading_arm(channel);
        if (channel_unsent(channel))
            flush_schedule(channel);
        if (channel->handler->secured)
            channel->handler->secured(channel->context);
    }
    return progress;
}

static enum progress reading_serve(struct channel *channel)
{
    /* Frames kept through a pause go first, since the read may find the end of the stream. */
    enum progress progress = frames_deliver(channel);
    bool has_more = true;
    for (size_t taken = 0; progress == MOVED && has_more && taken < TURN_BYTES;) {
        if (channel->paused || channel->freed)
            break;
        progress = input_fill(channel, &taken, &has_more);
        if (progress == MOVED)
            progress = frames_deliver(channel);
        else if (progress == ENDED && !channel->failure && evbuffer_get_length(channel->input))
            fault_set(&channel->failure, FAULT__CODE__BAD_MESSAGE,
                      "the stream ended within a message");
    }
    return progress;
}

static void backlog_release(struct channel *channel)
{
    do {
        g_autofree struct held_message *held = fair_queue_pop(&channel->backlog);
        if (!held)
            return;
        channel_send_packed(channel, held->packed, held->entry.bytes);
    } while (channel_unsent(channel) < BEHIND_BYTES);
}

static void cork_set(const struct channel *channel, int corked)
{
    setsockopt(channel->socket, IPPROTO_TCP, TCP_CORK, &corked, sizeof(corked));
}

static enum progress writing_serve(struct channel *channel)
{
    channel->write_stalled = false;
    /* Each record is a write of its own, and would otherwise wake the peer. */
    bool corks = channel->tls && channel_unsent(channel) > TLS_RECORD_BYTES;
    if (corks)
        cork_set(channel, true);
    enum progress progress = output_flush(channel);
    if (corks)
        cork_set(channel, false);
    if (progress == MOVED && channel->handler->drained)
        channel->handler->drained(channel->context);
    if (progress == MOVED && !channel->freed)
        backlog_release(channel);
    return progress;
}

/* libevent's timer also runs while this process does not, and the peer is not to blame for that. */
static enum progress silence_check(struct channel *channel)
{
    int64_t silent_us = awake_now_us() - channel->silent_since_us;
    if (silent_us + TIMER_SLACK_US < silence_limit(channel) * G_TIME_SPAN_SECOND) {
        reading_arm(channel);
        return WANTS_READ;
    }
    fault_set(&channel->failure, FAULT__CODE__TIMED_OUT, "nothing was heard for %u s",
              silence_limit(channel));
    return ENDED;
}

static void channel_serve(evutil_socket_t socket, short what, void *context)
{
    struct channel *channel = context;
    channel->busy = true;
    if (what & EV_READ)
        channel->silent_since_us = awake_now_us();
    enum progress progress = what == EV_TIMEOUT     ? silence_check(channel)
                             : channel->handshaking ? handshake_serve(channel)
                             : what & EV_READ       ? reading_serve(channel)
                                                    : writing_serve(channel);
    if (progress == WANTS_WRITE) {
        channel->write_stalled = true;
        event_add(channel->writable, NULL);
    } else if (progress == ENDED && !channel->freed) {
        event_del(channel->readable);
        event_del(channel->writable);
        channel->write_stalled = channel->paused = true;
        channel->handler->closed(channel->context, channel->failure);
    }
    channel->busy = false;
    if (channel->freed)
        channel_free(channel);
}

static struct channel *channel_open(struct event_base *loop, int socket, SSL *tls,
                                    const struct channel_handler *handler, void *context)
{
    struct channel *channel = g_new(struct channel, 1);
    *channel = (struct channel){
        .socket = socket,
        .tls = tls,
        .handshaking = tls != NULL,
        .readable = event_new(loop, socket, EV_READ | EV_PERSIST, channel_serve, channel),
        .writable = event_new(loop, socket, EV_WRITE, channel_serve, channel),
        .input = evbuffer_new(),
        .output = evbuffer_new(),
        .handler = handler,
        .context = context,
    };
    if (tls) {
        int on = 1;
        setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
        SSL_set_fd(tls, socket);
    }
    reading_arm(channel);
    return channel;
}

struct channel *channel_new(struct event_base *loop, int socket,
                            const struct channel_handler *handler, void *context)
{
    evutil_make_socket_nonblocking(socket);
    return channel_open(loop, socket, NULL, handler, context);
}

struct channel *channel_accept_tls(struct event_base *loop, int socket, struct tls_context *tls,
                                   const struct channel_handler *handler, void *context)
{
    SSL *session = tls_session_new(tls);
    SSL_set_accept_state(session);
    return channel_open(loop, socket, session, handler, context);
}

struct channel *channel_connect_tls(struct event_base *loop, const struct sockaddr *address,
                                    socklen_t address_size, struct tls_context *tls,
                                    const struct channel_handler *handler, void *context,
                                    GError **error)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (connect(fd, address, address_size) < 0 && errno != EINPROGRESS)) {
        fault_set(error, FAULT__CODE__UNREACHABLE, "%s", g_strerror(errno));
        if (fd >= 0)
            close(fd);
        return NULL;
    }
    SSL *session = tls_session_new(tls);
    SSL_set_connect_state(session);
    struct channel *channel = channel_open(loop, fd, session, handler, context);
    event_add(channel->writable, NULL);
    return channel;
}

void channel_free(struct channel *channel)
{
    if (!channel)
        return;
    channel->freed = true;
    if (channel->busy)
        return;
    event_free(channel->readable);
    event_free(channel->writable);
    evbuffer_free(channel->input);
    evbuffer_free(channel->output);
    while (!fair_queue_is_empty(&channel->backlog))
        g_free(fair_queue_pop(&channel->backlog));
    SSL_free(channel->tls);
    close(channel->socket);
    g_clear_error(&channel->failure);
    g_free(channel);
}

/* Starts a frame in the output, and returns where its `size` bytes go. */
static uint8_t *frame_begin(struct channel *channel, size_t size, struct evbuffer_iovec *space)
{
    if (evbuffer_reserve_space(channel->output, (ssize_t)(FRAME_HEADER_BYTES + size), space, 1) < 0)
        g_error("out of memory for a message of %zu bytes", size);
    space->iov_len = FRAME_HEADER_BYTES + size;
    frame_header_write(space->iov_base, size);
    return (uint8_t *)space->iov_base + FRAME_HEADER_BYTES;
}

static void frame_end(struct channel *channel, struct evbuffer_iovec *space)
{
    evbuffer_commit_space(channel->output, space, 1);
    flush_schedule(channel);
}

void channel_send(struct channel *channel, const void *message)
{
    struct evbuffer_iovec space;
    size_t size = protobuf_c_message_get_packed_size(message);
    protobuf_c_message_pack(message, frame_begin(channel, size, &space));
    frame_end(channel, &space);
}

void channel_send_packed(struct channel *channel, const void *data, size_t size)
{
    struct evbuffer_iovec space;
    uint8_t *body = frame_begin(channel, size, &space);
    if (size)
        memcpy(body, data, size);
    frame_end(channel, &space);
}

bool channel_is_acknowledged(const struct channel *channel, int64_t within_us)
{
    int socket = channel_socket(channel), queued;
    struct tcp_info state;
    if (ioctl(socket, SIOCOUTQ, &queued) < 0 ||
        getsockopt(socket, IPPROTO_TCP, TCP_INFO, &state, &(socklen_t){ sizeof(state) }) < 0)
        return false;
    return (!queued && !channel_unsent(channel)) ||
           (int64_t)state.tcpi_last_ack_recv * 1000 < within_us - TCP_CLOCK_GRAIN_US;
}

size_t channel_unsent(const struct channel *channel)
{
    return evbuffer_get_length(channel->output);
}

void channel_send_for(struct channel *channel, uint32_t uid, const void *message)
{
    if (fair_queue_is_empty(&channel->backlog) && channel_unsent(channel) < BEHIND_BYTES) {
        channel_send(channel, message);
        return;
    }
    size_t size = protobuf_c_message_get_packed_size(message);
    struct held_message *held = g_malloc(sizeof(*held) + size);
    held->entry.bytes = protobuf_c_message_pack(message, held->packed);
    fair_queue_push(&channel->backlog, uid, &held->entry, held);
}

size_t channel_backlog(const struct channel *channel, uint32_t uid)
{
    return fair_queue_bytes(&channel->backlog, uid);
}

void channel_pause(struct channel *channel, bool paused)
{
    if (channel->paused == paused)
        return;
    channel->paused = paused;
    reading_arm(channel);
    if (!paused && evbuffer_get_length(channel->input))
        event_active(channel->readable, EV_READ, 0);
}

void channel_silence_limit(struct channel *channel, unsigned seconds)
{
    channel->silence_seconds = seconds;
    reading_arm(channel);
}

int channel_socket(const struct channel *channel)
{
    return channel->socket;
}
