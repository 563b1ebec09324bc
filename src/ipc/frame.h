/*
 * Messages on a stream socket: four bytes of length, most significant first, then the packed
 * message. These calls block. Daemons use daemon/channel.h, which speaks the same frames.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "proto/message.h"

#define FRAME_HEADER_BYTES 4

/* Refuses a length over MAX_FRAME_BYTES. */
bool frame_header_read(const uint8_t header[FRAME_HEADER_BYTES], size_t *size, GError **error);
void frame_header_write(uint8_t header[FRAME_HEADER_BYTES], size_t size);

/* A peer that has gone is UNREACHABLE, and a socket's own timeout is TIMED_OUT. */
bool frame_send(int socket, const void *message, GError **error);
/* Reads no byte past the frame. With no arena, the caller calls message_free(). */
void *frame_receive(int socket, const ProtobufCMessageDescriptor *type, struct arena *arena,
                    GError **error);
/* The same through message_unpack_fast(), so it needs the arena. */
void *frame_receive_fast(int socket, const ProtobufCMessageDescriptor *type, struct arena *arena,
                         GError **error);
