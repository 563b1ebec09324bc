/*
 * A reader for replies, job listings and the jobs that a restart reads. It makes one pass, and
 * drops unknown fields. At -O2 a waiting job takes 0.08 us, and 0.18 in protobuf-c's two passes.
 * Over 20,000 jobs that is 2 ms, which with the writer's 5 would leave squeue's target no room for
 * noise. It saves 0.2 ms of a reply for 2,000 nodes, and 0.1 s of a restart with a million jobs.
 * See pack_fast.h.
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
