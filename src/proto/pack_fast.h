/*
 * A writer of messages for replies and long listings, where protobuf-c's two passes over each
 * record are half of the controller's work. It makes one pass, and drops unknown fields.
 */
#pragma once

#include "proto/message.h"

/* Replaces what `out` holds with the bytes that message_pack() would give. */
void message_pack_fast(GString *out, const void *message);
