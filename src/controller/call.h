/*
 * One request from a command and the replies to it, whether it came over the controller's socket
 * or through an agent.
 *
 * A call moves in steps. Each step ends by replying, failing, or naming the next step, which never
 * runs if the call has ended meanwhile.
 */
#pragma once

#include "controller/controller.h"
#include "controller/rounds.h"
#include "controller/turns.h"
#include "controller/workers.h"

/* Where a call's replies go. A transport embeds one in its own structure. */
struct line {
    /* After a reply without `more`, the line has no call and this may free it. */
    void (*send)(struct line *line, ProtobufCBinaryData reply, bool more);
    int socket; /* On which news of a hang-up would come. */
    struct call *call;
    const char *relay; /* As in Job, or NULL. It outlasts the call. */
};

/* For transports. Each copies what it needs, and none sends from within the call. */
void line_call(struct line *line, struct controller *controller, const Caller *caller,
               ProtobufCBinaryData request);
void line_drained(struct line *line); /* The command has been given the last reply. */
void line_hang_up(struct line *line); /* The command has gone. */
void line_cut(struct line *line);     /* The way to the command has gone, and it may call again. */

typedef void call_step(struct call *call);

struct call {
    struct controller *controller;
    struct actor actor;
    Request *request;
    GPtrArray *notes; /* They go with the next reply. */
    enum sequel_need reply_need;
    GPtrArray *rulings; /* See submit_script.h. */

    /* For the request's handler. */
    void *state;
    GDestroyNotify state_free; /* When no thread can be using it. */
    call_step *on_end;         /* At once, to let go of the core and of lists. */
    bool may_repeat;           /* It can begin again even after it has replied. */
    bool has_acted;            /* Some of its work may be stored, so it cannot begin again. */
    int64_t change_us;         /* Since when it may have changed something, or 0. */
    bool hung_up;              /* Why on_end is called. */

    /* For call.c. */
    struct line *line; /* NULL once it has ended. */
    GList link;
    int64_t arrival_us; /* 0 once it has been counted for sdiag. */
    unsigned holds;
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

/* Round the rebuilding of the core: every call lets go of the old one, and then begins again. */
void calls_suspend(struct controller *controller);
void calls_resume(struct controller *controller);
/* Before those, for a commit that was sent then and may yet succeed: its calls will be told so. */
void calls_doubt(struct controller *controller, int64_t sent_us);
