/* The checks that a request must pass before any of it is stored. */
#pragma once

#include "controller/calls/call.h"

bool store_check(const struct call *call, GError **error); /* That it can be written now. */
bool size_check(const char *what, size_t size, size_t limit, GError **error);
bool options_check(const void *request, ProtobufCBinaryData token, GError **error);
bool payload_check(const Payload *payload, GError **error);
