/*
 * A reader of packed messages for long listings, where protobuf-c's two passes over each record
 * take longer than printing it. It makes one pass, and drops the fields that it does not know.
 */
#pragma once

#include <stdbool.h>

#include "proto/message.h"

/* As message_unpack(). Of a part that comes twice, which no packer writes, the last counts. */
void *message_unpack_fast(const ProtobufCMessageDescriptor *type, ProtobufCBinaryData packed,
                          struct arena *arena);

/* A field as the wire has it: a number, or for a length-prefixed one its bytes. */
struct wire_value {
    uint64_t number;
    ProtobufCBinaryData bytes;
};

/* Finds a field near the start of a message that has no long lists, and unpacks nothing. */
bool message_peek(ProtobufCBinaryData packed, uint32_t id, struct wire_value *value);
