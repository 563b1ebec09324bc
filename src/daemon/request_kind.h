/* What a daemon needs to know of a command's request before it is unpacked, if it ever is. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "daemon/quota.h"

enum claim_kind request_claim_kind(ProtobufCBinaryData request);
/* Refuses a job filter that would take too long to unpack. */
bool request_size_check(ProtobufCBinaryData request, GError **error);
