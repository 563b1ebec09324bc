#include "controller/calls/call.h"

#include <poll.h>

#include "base/fault.h"
#include "base/input_limits.h"
#include "controller/state/diagnostics.h"
#include "daemon/request_kind.h"
#include "proto/pack_fast.h"
#include "proto/ruling.pb-c.h"

enum {
    UNREAD_SECONDS = 1800, /* How long a listing waits for a reader, such as a pager. */
    MAX_INPUT_TURNS = 256, /* A bound, since a busy link always has input. */
    PIECE_BYTES = 1 << 20,
    LONGEST_WHOLE_REPLY = 4 * PIECE_BYTES, /* For a command that takes pieces. */
};

struct calls {
    GQueue open; /* Those not yet fully answered. */
    struct turns *turns;
    call_step *dispatch;
};

struct calls *calls_new(struct event_base *loop, call_step *dispatch)
{
    struct calls *calls = g_new(struct calls, 1);
    *calls = (struct calls){ G_QUEUE_INIT, turns_new(loop), dispatch };
    return calls;
}

unsigned calls_count(const struct calls *calls)
{
    return calls->open.length;
}

static struct call *call_ref(struct call *call)
{
    call->refs++;
    return call;
}

static void call_unref(struct call *call)
{
    if (--call->refs > 0)
        return;
    if (call->state && call->state_free)
        call->state_free(call->state);
    g_clear_pointer(&call->timer, event_free);
    g_clear_pointer(&call->reply, g_bytes_unref);
    g_clear_pointer(&call->unsent, g_bytes_unref);
    g_clear_error(&call->refusal);
    g_ptr_array_unref(call->notes);
    g_clear_pointer(&call->lua_results, g_ptr_array_unref);
    message_free((Caller *)call->actor.caller);
    message_free(call->request);
    g_free(call);
}

static void turn_take(void *context)
{
    struct call *call = context;
    call->on_turn(call);
}

static void turn_request(evutil_socket_t unused, short what, void *context)
{
    struct call *call = context;
    turns_join(call->controller->calls->turns, call->actor.caller->uid, &call->turn);
}

/* After this, only a reply that is already deferred still happens. */
static void call_callbacks_cancel(struct call *call)
{
    if (call->timer)
        event_del(call->timer);
    turns_leave(call->controller->calls->turns, &call->turn);
    if (call->on_end)
        call->on_end(call);
    call->on_end = call->on_drained = NULL;
}

static void call_end(struct call *call)
{
    call_callbacks_cancel(call);
    g_queue_unlink(&call->controller->calls->open, &call->link);
    call->connection->call = NULL;
    call->connection = NULL;
    if (call->task && task_cancel(call->task))
        call->refs--;
    call_unref(call);
}

/* Takes the request, which is NULL if it was malformed. */
static struct call *call_new(struct connection *connection, struct controller *controller,
                             Caller *caller, Request *request)
{
    struct call *call = connection->call = g_new(struct call, 1);
    *call = (struct call){
        .controller = controller,
        .actor = { caller, .relay = connection->relay },
        .request = request,
        .notes = g_ptr_array_new_with_free_func(g_free),
        .reply_need = NEEDS_JOBS_STORED,
        .connection = connection,
        .link = { .data = call },
        .arrival_us = g_get_monotonic_time(),
        .refs = 1,
        .turn = { turn_take, call },
    };
    g_queue_push_tail_link(&controller->calls->open, &call->link);
    return call;
}

static void *budget_alloc(void *context, size_t size)
{
    size_t *budget = context;
    if (size > *budget)
        return NULL;
    *budget -= size;
    return g_malloc(size ?: 1);
}

static void budget_free(void *budget, void *memory)
{
    g_free(memory);
}

static void refusal_send(struct call *call)
{
    call_fail(call, call->refusal);
}

void connection_call(struct connection *connection, struct controller *controller,
                     const Caller *caller, ProtobufCBinaryData request)
{
    /* Bound the memory: two packed bytes can unpack into a hundred. */
    size_t budget = 2 * (size_t)MAX_FRAME_BYTES;
    ProtobufCAllocator allocator = { budget_alloc, budget_free, &budget };
    struct call *call = call_new(connection, controller, message_copy(caller), NULL);
    if (request_size_check(request, &call->refusal))
        call->request = request__unpack(&allocator, request.len, request.data);
    call->on_turn = call->refusal ? refusal_send : controller->calls->dispatch;
    turn_request(-1, 0, call);
}

void connection_drained(struct connection *connection)
{
    struct call *call = connection->call;
    if (!call || !call->on_drained)
        return;
    call_after_pause(call, 0, call->on_drained);
    call->on_drained = NULL;
}

void connection_cut(struct connection *connection)
{
    if (connection->call)
        call_end(connection->call);
}

void connection_hang_up(struct connection *connection)
{
    if (connection->call)
        connection->call->hung_up = true;
    connection_cut(connection);
}

static void reader_timeout(struct call *call)
{
    call_refuse(call, FAULT__CODE__TIMED_OUT, "the listing was not read for %d s", UNREAD_SECONDS);
}

static void reply_release(void *data, bool lost)
{
    struct call *call = data;
    struct connection *connection = call->connection;
    g_autoptr(GBytes) reply = g_steal_pointer(&call->reply);
    if (connection && !lost) {
        bool more = call->next != NULL;
        call->has_replied = true;
        call->on_drained = call->next;
        if (more)
            call_after_pause(call, UNREAD_SECONDS, reader_timeout);
        else
            call_end(call);
        connection->send(connection, binary_borrow(reply), more);
    }
    call_unref(call);
}

static void piece_send(struct call *call)
{
    g_autoptr(GBytes) unsent = g_steal_pointer(&call->unsent);
    ProtobufCBinaryData piece = binary_borrow(unsent);
    piece.len = MIN(piece.len, PIECE_BYTES);
    if (piece.len)
        call->unsent =
            g_bytes_new_from_bytes(unsent, piece.len, g_bytes_get_size(unsent) - piece.len);
    call_reply_more(call, REPLY_OF(PIECE, .piece = piece),
                    piece.len ? piece_send : call->after_pieces);
}

/* A user may always have one long answer on its way, and more of them within the quota. */
static void pieces_begin(struct call *call, GBytes *packed, call_step *next)
{
    uint32_t uid = call->actor.caller->uid;
    size_t held = 0;
    for (const GList *link = call->controller->calls->open.head; link; link = link->next) {
        const struct call *other = link->data;
        if (other->unsent && other->actor.caller->uid == uid)
            held += other->whole_size;
    }
    g_autoptr(GError) error = NULL;
    call->whole_size = g_bytes_get_size(packed);
    if (held && !user_bytes_check(uid, held + call->whole_size, "the controller", &error)) {
        call_fail(call, error);
        return;
    }
    call->unsent = g_bytes_ref(packed);
    call->after_pieces = next;
    piece_send(call);
}

/* Takes what job_submit.lua had to say to the user. */
static GPtrArray *lua_results_messages_take(GPtrArray *lua_results)
{
    GPtrArray *messages = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < lua_results->len; i++) {
        LuaResult *lua_result = lua_results->pdata[i];
        for (size_t m = 0; lua_result && m < lua_result->n_messages; m++)
            g_ptr_array_add(messages, lua_result->messages[m]);
        if (lua_result)
            lua_result->n_messages = 0;
    }
    return messages;
}

void call_reply_more(struct call *call, Reply *reply, call_step *next)
{
    if (rounds_store_hangs(call->controller) && !reply->fault && !call->has_replied)
        g_ptr_array_add(call->notes,
                        g_strdup("the store hangs, so the latest changes may not be stored"));
    reply->more = next != NULL;
    reply->cluster = rounds_config(call->controller)->cluster_name;
    reply->n_notes = call->notes->len;
    reply->notes = (char **)call->notes->pdata;
    g_autoptr(GPtrArray) messages =
        call->lua_results ? lua_results_messages_take(call->lua_results) : NULL;
    reply->n_site_messages = messages ? messages->len : 0;
    reply->site_messages = messages ? (char **)messages->pdata : NULL;
    GString *bytes = g_string_new(NULL);
    message_pack_fast(bytes, reply);
    g_autoptr(GBytes) packed = g_string_free_to_bytes(bytes);
    g_ptr_array_set_size(call->notes, 0);
    call_reply_packed(call, packed, next);
}

void call_reply_packed(struct call *call, GBytes *packed, call_step *next)
{
    if (call->request && call->arrival_us) {
        diagnostics_call_count(call->controller->diagnostics, call->request->body_case,
                               call->actor.caller->uid, g_get_monotonic_time() - call->arrival_us);
        call->arrival_us = 0;
    }
    if (g_bytes_get_size(packed) > LONGEST_WHOLE_REPLY && call_joins_replies(call)) {
        pieces_begin(call, packed, next);
        return;
    }
    if (g_bytes_get_size(packed) > MAX_REPLY_BYTES) {
        call_refuse(call, FAULT__CODE__TOO_LARGE, "the reply of %zu bytes is over the limit of %u",
                    g_bytes_get_size(packed), MAX_REPLY_BYTES);
        return;
    }
    if (!next)
        call_callbacks_cancel(call);
    call->reply = g_bytes_ref(packed);
    call->next = next;
    rounds_defer(call->controller, call->reply_need, reply_release, call_ref(call));
}

void call_reply(struct call *call, Reply *reply)
{
    call_reply_more(call, reply ?: &(Reply)REPLY__INIT, NULL);
}

void call_fail(struct call *call, const GError *error)
{
    Fault fault = fault_from(error);
    Reply reply = REPLY__INIT;
    reply.fault = &fault;
    call_reply(call, &reply);
}

void call_answer(struct call *call, Reply *reply, const GError *error)
{
    if (error)
        call_fail(call, error);
    else
        call_reply(call, reply);
}

void call_refuse(struct call *call, Fault__Code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autoptr(GError) error = g_error_new_valist(FAULT_DOMAIN, (int)code, format, arguments);
    va_end(arguments);
    call_fail(call, error);
}

void call_refuse_in_doubt(struct call *call)
{
    call_refuse(call, FAULT__CODE__STORE,
                "the request is in doubt, and may yet take effect, because the controller cannot "
                "finish writing to %s",
                rounds_outage(call->controller)->message);
}

void call_after_pause(struct call *call, unsigned seconds, call_step *next)
{
    if (!call->timer)
        call->timer = evtimer_new(call->controller->loop, turn_request, call);
    turns_leave(call->controller->calls->turns, &call->turn);
    call->on_turn = next;
    event_add(call->timer, &(struct timeval){ .tv_sec = seconds });
}

static void commit_end(void *data, bool lost)
{
    struct call *call = data;
    if (call->connection && !lost)
        call->next(call);
    call_unref(call);
}

void call_after_commit(struct call *call, call_step *next)
{
    call->next = next;
    rounds_defer(call->controller, NEEDS_JOBS_STORED, commit_end, call_ref(call));
}

static void input_await(struct call *call)
{
    struct pollfd input = { .fd = call->connection->socket, .events = POLLIN };
    if (call->turns_waited++ < MAX_INPUT_TURNS && poll(&input, 1, 0) > 0)
        call_after_pause(call, 0, input_await);
    else
        call->next(call);
}

void call_after_input(struct call *call, call_step *next)
{
    call->next = next;
    call_after_pause(call, 0, input_await);
}

static void work_end(void *data, const GError *error)
{
    struct call *call = data;
    call->task = NULL;
    if (call->connection && error)
        call_fail(call, error);
    else if (call->connection)
        call->next(call);
    call_unref(call);
}

void call_after_work(struct call *call, struct workers *workers, task_work *work, call_step *next)
{
    const struct controller *controller = call->controller;
    if (rounds_store_hangs(controller) &&
        (workers == controller->readers || workers == controller->fetchers)) {
        call_refuse(call, FAULT__CODE__STORE, "the controller can neither read nor write %s",
                    rounds_outage(controller)->message);
        return;
    }
    call->next = next;
    call->task = workers_run_for(workers, call->actor.caller->uid, work, work_end, call_ref(call));
}

void calls_suspend(struct controller *controller)
{
    for (GList *link = controller->calls->open.head; link; link = link->next)
        call_callbacks_cancel(link->data);
}

void calls_doubt(struct controller *controller, int64_t sent_us)
{
    for (GList *link = controller->calls->open.head; link; link = link->next) {
        struct call *call = link->data;
        call->is_in_doubt = call->change_us && call->change_us <= sent_us;
    }
}

/* A worker thread may still use the old call, so a new call takes over its connection. */
static void call_repeat(struct call *old)
{
    struct controller *controller = old->controller;
    struct connection *connection = old->connection;
    bool is_partly_done = (old->has_replied || old->has_acted) && !old->may_repeat;
    bool is_in_doubt = old->is_in_doubt;
    Caller *caller = message_copy(old->actor.caller);
    Request *request = old->request ? message_copy(old->request) : NULL;
    call_end(old);

    struct call *call = call_new(connection, controller, caller, request);
    if (is_in_doubt)
        call_refuse_in_doubt(call);
    else if (is_partly_done)
        call_fail(call, rounds_outage(controller));
    else
        controller->calls->dispatch(call);
}

void calls_resume(struct controller *controller)
{
    for (guint left = controller->calls->open.length; left > 0; left--)
        call_repeat(g_queue_peek_head(&controller->calls->open));
}
