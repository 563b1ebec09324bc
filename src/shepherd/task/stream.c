#include "shepherd/task/stream.h"

#include <inttypes.h>

#include "base/fault.h"
#include "base/input_limits.h"
#include "ipc/wire.h"
#include "process/loop.h"
#include "proto/message.h"
#include "shepherd/meters/tasks.h"

enum { MAX_OBSERVERS = 64, MAX_EARLY_REQUESTS = 4096, LINGER_SECONDS = 3 };
enum { BACKLOG_BYTES = 4096 };

#define STEP_OVER "the step is over on this node"

/* A command that is attached: the owner (srun) or an observer. It outlasts its connections. */
struct client {
    struct stream *stream; /* NULL for an observer that lingers after it has closed. */
    int64_t linger_end;
    uint64_t command;
    uint64_t serial; /* 0 for an owner that has yet to attach. */
    struct sender sender;
    struct receiver receiver;
    uint64_t missed_bytes; /* Of output, since an observer was last told. */
    bool leaving;
    struct wire *wire;
    struct watch readable;
    struct watch writable;
};

struct stream {
    const struct spool *spool;
    uint32_t step;
    const struct stream_handler *handler;
    void *context;
    struct client *owner; /* NULL when there is none to wait for. */
    GQueue observers;     /* The oldest first. */
    GQueue backlog;       /* The last of the output, packed, for observers that are yet to come. */
    size_t backlog_bytes;
    Downward *input; /* The piece that has been peeked at. */
    bool busy;       /* A handler may be running, so freeing is put off. */
    bool closed;
};

/* A shepherd has one job, so these are that job's. */
static GHashTable *streams;   /* By step. NULL for one that has been closed. */
static GQueue early_requests; /* For steps that have not begun. */
static uint64_t last_serial;

static void client_hang_up(struct client *client)
{
    watch_cancel(&client->readable);
    watch_cancel(&client->writable);
    wire_free(g_steal_pointer(&client->wire));
}

/* Its command gets as much of the rest as the socket has room for. */
static void client_free(struct client *client)
{
    if (!client)
        return;
    if (client->wire && wire_flush(client->wire, &client->sender)) {
        wire_put(client->wire, &STREAM_FRAME(OVER, over, STEP_OVER));
        wire_flush(client->wire, NULL);
    }
    client_hang_up(client);
    sender_clear(&client->sender);
    receiver_clear(&client->receiver);
    g_free(client);
}

static void client_write(void *context)
{
    struct client *client = context;
    if (client->receiver.owes_ack && wire_is_flushed(client->wire))
        wire_put_ack(client->wire, 0, &client->receiver);
    if (!wire_flush(client->wire, &client->sender) || client->receiver.owes_ack)
        watch_output(&client->writable, wire_socket(client->wire), NEVER);
}

/* What is sent in one turn of the loop leaves together. */
static void client_write_soon(struct client *client)
{
    if (client->wire && !watch_is_set(&client->writable))
        watch_soon(&client->writable);
}

static void client_send(struct client *client, Packet__Lane lane, const Upward *message)
{
    g_autoptr(GBytes) packed = message_pack(message);
    sender_push(&client->sender, lane, packed);
    client_write_soon(client);
}

static void frame_take(void *context, StreamFrame *frame)
{
    struct client *client = context;
    bool is_owner = client->stream && client == client->stream->owner;
    if (frame->body_case == STREAM_FRAME__BODY_ACK)
        sender_acknowledge(&client->sender, frame->ack);
    else if (frame->body_case == STREAM_FRAME__BODY_PACKET && is_owner)
        receiver_take(&client->receiver, frame->packet);
    else if (frame->body_case == STREAM_FRAME__BODY_LEAVE)
        client->leaving = true;
}

/* Returns false if there is none, or nobody to have sent one. */
static bool urgent_deliver(struct stream *stream)
{
    struct client *owner = stream->owner;
    GBytes *packed = owner ? receiver_peek(&owner->receiver, PACKET__LANE__URGENT) : NULL;
    if (!packed)
        return false;
    AUTO_MESSAGE Downward *message = message_unpack_bytes(&downward__descriptor, packed, NULL);
    receiver_consume(&owner->receiver, PACKET__LANE__URGENT);
    if (message && message->body_case != DOWNWARD__BODY_INPUT && stream->handler->received)
        stream->handler->received(stream->context, message);
    return true;
}

static void handler_call(struct stream *stream, void (*handler)(void *context))
{
    if (handler && stream->owner)
        handler(stream->context);
}

static void busy_end(struct stream *stream)
{
    stream->busy = false;
    if (stream->closed)
        g_free(stream);
}

/* Any handler may close the stream, which leaves it without an owner. */
static void owner_handlers_call(struct stream *stream, bool had_room, bool was_acked,
                                bool had_input)
{
    stream->busy = true;
    while (urgent_deliver(stream))
        continue;
    if (!had_input && stream_input_peek(stream))
        handler_call(stream, stream->handler->input_arrived);
    if (!had_room && stream_has_room(stream))
        handler_call(stream, stream->handler->room_made);
    if (!was_acked && stream_is_acked(stream))
        handler_call(stream, stream->handler->acked);
    busy_end(stream);
}

static void client_read(void *context)
{
    struct client *client = context;
    struct stream *stream = client->stream;
    bool had_room = stream_has_room(stream);
    bool was_acked = stream_is_acked(stream);
    bool had_input = stream_input_peek(stream) != NULL;
    if (wire_read(client->wire, frame_take, client))
        watch_input(&client->readable, wire_socket(client->wire), NEVER);
    else
        client_hang_up(client);
    client_write_soon(client);

    if (client == stream->owner) {
        owner_handlers_call(stream, had_room, was_acked, had_input);
    } else if (client->leaving) {
        g_queue_remove(&stream->observers, client);
        client_free(client);
    }
}

static void observer_linger(struct client *observer)
{
    if (!observer->wire || observer->leaving || sender_is_all_acked(&observer->sender) ||
        g_get_monotonic_time() >= observer->linger_end) {
        client_free(observer);
        return;
    }
    watch_input(&observer->readable, wire_socket(observer->wire), observer->linger_end);
    client_write_soon(observer);
}

static void lingering_observer_read(void *context)
{
    struct client *observer = context;
    if (!wire_read(observer->wire, frame_take, observer))
        client_hang_up(observer);
    observer_linger(observer);
}

static void observer_release(struct client *observer)
{
    observer->stream = NULL;
    observer->linger_end = seconds_from_now(LINGER_SECONDS);
    observer->readable.wake = lingering_observer_read;
    observer_linger(observer);
}

static struct client *client_new(struct stream *stream)
{
    struct client *client = g_new(struct client, 1);
    *client = (struct client){
        .stream = stream,
        .sender.window = MAX_WINDOW_BYTES,
        .readable = { client_read, client },
        .writable = { client_write, client },
    };
    return client;
}

/* If this fails, the agent repeats its request. */
static struct wire *agent_connect(const struct spool *spool, const ConnectRequest *request)
{
    int socket = spool_streams_connect(spool);
    if (socket < 0)
        return NULL;
    struct wire *wire = wire_new(socket);
    wire_put(wire, &STREAM_FRAME(ACCEPTED, accepted, request->ticket));
    return wire;
}

static void connect_request_decline(const struct spool *spool, const ConnectRequest *request,
                                    const StreamFrame *answer)
{
    struct wire *wire = agent_connect(spool, request);
    if (!wire)
        return;
    wire_put(wire, answer);
    wire_flush(wire, NULL);
    wire_free(wire);
}

static void client_join(struct client *client, const ConnectRequest *request)
{
    client->command = request->attach->command;
    client->serial = client->serial ?: ++last_serial;
    client->sender.window = request->attach->window;
    client_hang_up(client);
    client->wire = agent_connect(client->stream->spool, request);
    if (!client->wire)
        return;
    wire_put(client->wire, &STREAM_FRAME(JOINED, joined, client->serial));
    wire_put_ack(client->wire, 0, &client->receiver);
    sender_rewind(&client->sender);
    client_write_soon(client);
    watch_input(&client->readable, wire_socket(client->wire), NEVER);
}

static bool owner_admit(struct stream *stream, const ConnectRequest *request, GError **error)
{
    struct client *owner = stream->owner;
    if (owner->serial && owner->command != request->attach->command)
        return fault_set(error, FAULT__CODE__ACCESS_DENIED,
                         "another command already has the step's input and output");
    client_join(owner, request);
    return true;
}

/* A dead observer looks like one that will reconnect, so it is dropped only at the limit. */
static bool observer_room_make(struct stream *stream, GError **error)
{
    if (stream->observers.length < MAX_OBSERVERS)
        return true;
    for (GList *link = stream->observers.head; link; link = link->next) {
        struct client *observer = link->data;
        if (!observer->wire) {
            g_queue_delete_link(&stream->observers, link);
            client_free(observer);
            return true;
        }
    }
    return fault_set(error, FAULT__CODE__TOO_LARGE,
                     "the step already has its limit of %d observers", MAX_OBSERVERS);
}

static void usage_send(struct stream *stream, struct client *observer)
{
    g_autoptr(GArray) pids = g_array_new(false, false, sizeof(uint32_t));
    struct observation observation = { USAGE__INIT, .pids = pids };
    stream->busy = true;
    if (stream->handler->observed)
        stream->handler->observed(stream->context, &observation);
    Upward message = UPWARD__INIT;
    message.body_case = UPWARD__BODY_USAGE;
    message.usage = &observation.usage;
    message.pids = (uint32_t *)pids->data;
    message.n_pids = pids->len;
    if (!stream->closed)
        client_send(observer, PACKET__LANE__URGENT, &message);
    busy_end(stream);
}

static bool observer_admit(struct stream *stream, const ConnectRequest *request, GError **error)
{
    for (const GList *link = stream->observers.head; link; link = link->next) {
        struct client *known = link->data;
        if (known->command == request->attach->command) {
            client_join(known, request);
            return true;
        }
    }
    if (!observer_room_make(stream, error))
        return false;
    struct client *observer = client_new(stream);
    g_queue_push_tail(&stream->observers, observer);
    for (const GList *link = stream->backlog.head; link; link = link->next)
        sender_push(&observer->sender, PACKET__LANE__DATA, link->data);
    client_join(observer, request);
    usage_send(stream, observer);
    return true;
}

/* The stream is NULL if it has been closed. */
static void connect_request_answer(const struct spool *spool, struct stream *stream,
                                   const ConnectRequest *request)
{
    bool observes = request->attach->observer;
    g_autoptr(GError) error = NULL;
    if (!stream || (!observes && !stream->owner)) {
        connect_request_decline(spool, request, &STREAM_FRAME(OVER, over, STEP_OVER));
    } else if (!(observes ? observer_admit : owner_admit)(stream, request, &error)) {
        Fault refusal = fault_from(error);
        connect_request_decline(spool, request, &STREAM_FRAME(REFUSAL, refusal, &refusal));
    }
}

static void connect_request_defer(const ConnectRequest *request)
{
    for (const GList *link = early_requests.head; link; link = link->next)
        if (((const ConnectRequest *)link->data)->ticket == request->ticket)
            return;
    if (early_requests.length == MAX_EARLY_REQUESTS)
        message_free(g_queue_pop_head(&early_requests));
    g_queue_push_tail(&early_requests, message_copy(request));
}

void stream_connect_request_handle(const struct spool *spool, const ConnectRequest *request)
{
    if (!request->attach)
        return;
    void *stream;
    void *step = GUINT_TO_POINTER(request->attach->step);
    if (streams && g_hash_table_lookup_extended(streams, step, NULL, &stream))
        connect_request_answer(spool, stream, request);
    else
        connect_request_defer(request);
}

static void early_requests_retry(void *spool)
{
    GQueue early = early_requests;
    g_queue_init(&early_requests);
    while (!g_queue_is_empty(&early)) {
        AUTO_MESSAGE ConnectRequest *request = g_queue_pop_head(&early);
        void *step = GUINT_TO_POINTER(request->attach->step);
        if (g_hash_table_contains(streams, step))
            connect_request_answer(spool, g_hash_table_lookup(streams, step), request);
        else
            g_queue_push_tail(&early_requests, g_steal_pointer(&request));
    }
}

struct stream *stream_open(const struct spool *spool, uint32_t step,
                           const struct stream_handler *handler, void *context)
{
    static struct watch review = { early_requests_retry };
    struct stream *stream = g_new(struct stream, 1);
    *stream = (struct stream){ spool, step, handler, context };
    if (step != STEP_BATCH)
        stream->owner = client_new(stream);
    if (!streams)
        streams = g_hash_table_new(NULL, NULL);
    g_hash_table_insert(streams, GUINT_TO_POINTER(step), stream);
    if (!g_queue_is_empty(&early_requests)) {
        review.context = (void *)spool;
        watch_soon(&review);
    }
    return stream;
}

static void backlog_drop_oldest(struct stream *stream)
{
    g_autoptr(GBytes) oldest = g_queue_pop_head(&stream->backlog);
    stream->backlog_bytes -= g_bytes_get_size(oldest);
}

static void backlog_add(struct stream *stream, GBytes *packed)
{
    stream->backlog_bytes += g_bytes_get_size(packed);
    while (stream->backlog_bytes > BACKLOG_BYTES && stream->backlog.length)
        backlog_drop_oldest(stream);
    g_queue_push_tail(&stream->backlog, g_bytes_ref(packed));
}

void stream_close(struct stream *stream)
{
    if (!stream)
        return;
    g_hash_table_insert(streams, GUINT_TO_POINTER(stream->step), NULL);
    client_free(g_steal_pointer(&stream->owner));
    while (!g_queue_is_empty(&stream->observers))
        observer_release(g_queue_pop_head(&stream->observers));
    while (stream->backlog.length)
        backlog_drop_oldest(stream);
    message_free(g_steal_pointer(&stream->input));
    stream->closed = true;
    if (!stream->busy)
        g_free(stream);
}

static void observer_copy(struct client *observer, const Upward *message, GBytes *packed)
{
    if (message->body_case == UPWARD__BODY_OUTPUT && !sender_has_room(&observer->sender)) {
        observer->missed_bytes += message->output->data.len;
        return;
    }
    if (observer->missed_bytes) {
        g_autofree char *text = g_strdup_printf(
            "%" PRIu64 " bytes of output came too fast, and are left out", observer->missed_bytes);
        Upward notice = UPWARD__INIT;
        notice.body_case = UPWARD__BODY_NOTICE;
        notice.notice = text;
        client_send(observer, PACKET__LANE__DATA, &notice);
        observer->missed_bytes = 0;
    }
    sender_push(&observer->sender, PACKET__LANE__DATA, packed);
    client_write_soon(observer);
}

static Packet__Lane lane_of(const Upward *message)
{
    switch (message->body_case) {
    case UPWARD__BODY_OUTPUT:
    case UPWARD__BODY_EXIT:
    case UPWARD__BODY_NOTICE:
    case UPWARD__BODY_DONE:
        return PACKET__LANE__DATA;
    default:
        return PACKET__LANE__URGENT;
    }
}

void stream_send(struct stream *stream, const Upward *message)
{
    Packet__Lane lane = lane_of(message);
    g_autoptr(GBytes) packed = message_pack(message);
    if (stream->owner) {
        sender_push(&stream->owner->sender, lane, packed);
        client_write_soon(stream->owner);
    }
    if (message->body_case == UPWARD__BODY_OUTPUT && !stream->closed)
        backlog_add(stream, packed);
    if (lane == PACKET__LANE__DATA)
        for (const GList *link = stream->observers.head; link; link = link->next)
            observer_copy(link->data, message, packed);
}

bool stream_has_room(const struct stream *stream)
{
    return !stream->owner || sender_has_room(&stream->owner->sender);
}

bool stream_is_acked(const struct stream *stream)
{
    return !stream->owner || sender_is_all_acked(&stream->owner->sender);
}

void stream_input_consume(struct stream *stream)
{
    message_free(g_steal_pointer(&stream->input));
    if (!stream->owner)
        return;
    receiver_consume(&stream->owner->receiver, PACKET__LANE__DATA);
    client_write_soon(stream->owner);
}

const ProtobufCBinaryData *stream_input_peek(struct stream *stream)
{
    while (!stream->input && stream->owner) {
        GBytes *packed = receiver_peek(&stream->owner->receiver, PACKET__LANE__DATA);
        if (!packed)
            break;
        stream->input = message_unpack_bytes(&downward__descriptor, packed, NULL);
        if (!stream->input || stream->input->body_case != DOWNWARD__BODY_INPUT)
            stream_input_consume(stream);
    }
    return stream->input ? &stream->input->input : NULL;
}
