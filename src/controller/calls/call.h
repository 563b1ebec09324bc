/*
 * One request from a command and the replies to it, whether it came over the controller's socket
 * or through an agent.
 *
 * A call moves in steps. Each step ends by replying, failing, or naming the next step, which never
 * runs if the call has ended meanwhile.
 */
#pragma once

#include "controller/calls/turns.h"
#include "controller/controller.h"
#include "controller/state/rounds.h"
#include "controller/support/workers.h"

/* Where a call's replies go. A transport embeds one in its own structure. */
struct connection {
    /* After a reply without `more`, the connection has no call and this may free it. */
    void (*send)(struct connection *connection, ProtobufCBinaryData reply, bool more);
    int socket; /* Polled to detect a hang-up. */
    struct call *call;
    const char *relay; /* As in Job, or NULL. It outlasts the call. */
};

/* For transports. Each copies what it needs, and none sends from within the call. */
void connection_call(struct connection *connection, struct controller *controller,
                     const Caller *caller, ProtobufCBinaryData request);
void connection_drained(struct connection *connection); /* The last reply has been sent. */
void connection_hang_up(struct connection *connection); /* The command has gone. */
void connection_cut(struct connection *connection);     /* The link broke; the command may retry. */

typedef void call_step(struct call *call);

/* `dispatch` is the first step of every call. */
struct calls *calls_new(struct event_base *loop, call_step *dispatch);
unsigned calls_count(const struct calls *calls); /* Those not yet fully answered. */

struct call {
    struct controller *controller;
    struct actor actor;
    Request *request;
    GPtrArray *notes; /* They go with the next reply. */
    enum commit_need reply_need;
    GPtrArray *lua_results; /* From job_submit.lua. */

    /* For the request's handler. */
    void *state;
    GDestroyNotify state_free; /* Called once no thread can be using the state. */
    call_step *on_end;         /* Called as the call ends, to release cursors and waits. */
    bool may_repeat;           /* It can be retried even after it has replied. */
    bool has_acted;            /* Some of its work may be stored, so no retry. */
    int64_t change_us;         /* Since when it may have changed something, or 0. */
    bool hung_up;              /* Why on_end is called. */

    /* For call.c. */
    struct connection *connection; /* NULL once it has ended. */
    GList link;
    int64_t arrival_us; /* 0 once it has been counted for sdiag. */
    unsigned refs;
    bool has_replied;
    bool is_in_doubt;
    unsigned turns_waited;
    GError *refusal; /* Of a request that was not unpacked. */
    GBytes *reply;
    GBytes *unsent; /* These three are for a reply that goes in pieces. */
    size_t whole_size;
    call_step *after_pieces;
    call_step *next;
    call_step *on_drained;
    call_step *on_turn;
    struct event *timer; /* Until it asks for a turn. */
    struct turn turn;
    struct task *task;
};

static inline bool call_joins_replies(const struct call *call)
{
    return call->request && call->request->joins_replies;
}

/* A reply with one member of its body set, as in REPLY_OF(PONG, .pong = &pong). */
#define REPLY_OF(body, member)                                                                     \
    (&(Reply){ PROTOBUF_C_MESSAGE_INIT(&reply__descriptor), .body_case = REPLY__BODY_##body,       \
               member })

/* Each waits for the round's commit. A NULL reply is a plain success. */
void call_reply(struct call *call, Reply *reply);
void call_reply_more(struct call *call, Reply *reply, call_step *next);
/* A Reply that has its `cluster`, and its `more` if there is a next step. */
void call_reply_packed(struct call *call, GBytes *packed, call_step *next);
void call_fail(struct call *call, const GError *error);
void call_answer(struct call *call, Reply *reply, const GError *error); /* Fails if there is one. */
void call_refuse(struct call *call, Fault__Code code, const char *format, ...) G_GNUC_PRINTF(3, 4);
void call_refuse_in_doubt(struct call *call); /* Only in an outage. */

/* With 0 seconds: once other input has had its turn. Replaces an earlier such step. */
void call_after_pause(struct call *call, unsigned seconds, call_step *next);
void call_after_commit(struct call *call, call_step *next);
/* Once it is known that the command had not already hung up when its request was read. */
void call_after_input(struct call *call, call_step *next);
/* `work` is given the call, and reads only its request and state. An error fails the call. */
void call_after_work(struct call *call, struct workers *workers, task_work *work, call_step *next);

/* Called before and after the core is rebuilt: every call releases the old core, then retries. */
void calls_suspend(struct controller *controller);
void calls_resume(struct controller *controller);
/*
 * Call this before those if a commit sent at `sent_us` has stalled and may yet succeed. The calls
 * in it fail with an error that says so.
 */
void calls_doubt(struct controller *controller, int64_t sent_us);
