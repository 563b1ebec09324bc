/* A stream's frames on the agent's socket, for programs that poll for themselves. Never blocks. */
#pragma once

#include "ipc/flow.h"

struct wire;

struct wire *wire_new(int socket); /* Takes the socket. */
void wire_free(struct wire *wire); /* Drops what is unsent. Accepts NULL. */
int wire_socket(const struct wire *wire);

/* Reads once, and hands over each whole frame, which it then frees. False at the stream's end. */
typedef void wire_handler(void *context, StreamFrame *frame);
bool wire_read(struct wire *wire, wire_handler *each, void *context);

/* These only queue. */
void wire_put(struct wire *wire, const StreamFrame *frame);
void wire_put_ack(struct wire *wire, uint32_t node, struct receiver *receiver);

/*
 * Writes what is queued, and then the packets of `sender`, which may be NULL. Returns false if the
 * socket is full. A broken one takes everything, and is noticed by reading.
 */
bool wire_flush(struct wire *wire, struct sender *sender);
bool wire_is_flushed(const struct wire *wire);
