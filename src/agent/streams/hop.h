/*
 * One leg of a command's attachment to a step: to the command, to another agent, or to a shepherd.
 * Code that forwards frames from one hop to another pauses the first while the second is congested,
 * so each agent buffers a bounded amount however slow the ends are.
 */
#pragma once

#include <event2/event.h>

#include "daemon/quota.h"
#include "ipc/flow.h"

struct hop;

/* Any of these may close the hop. None is called from within a hop_* call. */
struct hop_handler {
    void (*received)(void *context, StreamFrame *frame); /* Borrowed, and it may be changed. */
    void (*uncongested)(void *context);                  /* It may be congested no longer. */
    void (*broken)(void *context, const char *cause);    /* The last call: close the hop. */
};

struct hop_kind {
    void (*send)(struct hop *hop, const StreamFrame *frame);
    bool (*is_congested)(const struct hop *hop);
    void (*pause)(struct hop *hop, bool paused); /* Frames that are on their way may still come. */
    void (*close)(struct hop *hop);              /* What was sent is still delivered. */
};

/* Each kind of hop begins with this. Its holder sets the handler before the loop next runs. */
struct hop {
    const struct hop_kind *kind;
    const struct hop_handler *handler;
    void *context;
};

static inline void hop_handler_set(struct hop *hop, const struct hop_handler *handler,
                                   void *context)
{
    hop->handler = handler;
    hop->context = context;
}

static inline void hop_send(struct hop *hop, const StreamFrame *frame)
{
    hop->kind->send(hop, frame);
}

static inline bool hop_is_congested(const struct hop *hop)
{
    return hop->kind->is_congested(hop);
}

static inline void hop_pause(struct hop *hop, bool paused)
{
    hop->kind->pause(hop, paused);
}

static inline void hop_close(struct hop *hop)
{
    hop->kind->close(hop);
}

/* A hop over a Unix socket. Takes the socket, and the claim, which only a command has. */
struct hop *hop_on_socket(struct event_base *loop, int socket, const struct claim *claim);
