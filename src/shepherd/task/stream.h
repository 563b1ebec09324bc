/*
 * The shepherd's end of one step's stream: see docs/streams.md. Nothing here blocks.
 *
 * A stream sets a watch only while it is connected to the agent. The batch step's connects only for
 * an observer, so opening and closing it makes no system call.
 */
#pragma once

#include <stdbool.h>

#include "node/spool.h"
#include "proto/agent.pb-c.h"
#include "proto/tasks.pb-c.h"

struct stream;

struct observation;

/* Each is optional, is called from the loop, and may call anything here, stream_close() too. */
struct stream_handler {
    /* Any message but input, once and in order. It is borrowed for the call. */
    void (*received)(void *context, const Downward *message);
    void (*input_arrived)(void *context); /* stream_input_peek() has something. */
    void (*room_made)(void *context);     /* stream_has_room() was false, and is now true. */
    void (*acked)(void *context);         /* The same for stream_is_acked(). */
    /* An observer is attaching: fill in the step's usage so far, which is sent to it alone. */
    void (*observed)(void *context, struct observation *observation);
};

/* Borrows all of its arguments. STEP_BATCH has observers, but no owner to wait for. */
struct stream *stream_open(const struct spool *spool, uint32_t step,
                           const struct stream_handler *handler, void *context);
/* Drops what srun has not acknowledged. Observers get a few seconds for the rest. Accepts NULL. */
void stream_close(struct stream *stream);

/* The most that one Output should carry. */
#define STREAM_OUTPUT_BYTES (64U << 10)

/*
 * Copies the message into the lane that its body belongs in, where it is kept until srun has
 * acknowledged it. It never refuses: whoever reads a task's output asks stream_has_room() first.
 */
void stream_send(struct stream *stream, const Upward *message);
bool stream_has_room(const struct stream *stream);
bool stream_is_acked(const struct stream *stream); /* srun has acknowledged all that was sent. */

/*
 * The oldest piece of input, or NULL. An empty one is the end of input. It stays valid until it is
 * consumed, and srun reads no further than a window past it: a node whose tasks take no input, or
 * no more, must consume each piece all the same.
 */
const ProtobufCBinaryData *stream_input_peek(struct stream *stream);
void stream_input_consume(struct stream *stream);

/* For ToShepherd.connect: a command wants to attach to this step, which may not be open yet. */
void stream_connect_request_handle(const struct spool *spool, const ConnectRequest *request);
