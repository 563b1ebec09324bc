#include "controller/calls/checks.h"

#include "base/fault.h"
#include "base/input_limits.h"
#include "controller/calls/tokens.h"
#include "controller/state/recovery.h"

bool store_check(const struct call *call, GError **error)
{
    return recovery_request_check(call->controller, call->request, error) &&
           rounds_writable_check(call->controller, error);
}

bool size_check(const char *what, size_t size, size_t limit, GError **error)
{
    return size <= limit || fault_set(error, FAULT__CODE__TOO_LARGE,
                                      "%s: %zu bytes is over the limit of %zu", what, size, limit);
}

bool payload_check(const Payload *payload, GError **error)
{
    if (!payload)
        return fault_set(error, FAULT__CODE__BAD_MESSAGE, "the request has nothing to run");
    ProtobufCBinaryData environment = payload->environment;
    ProtobufCBinaryData invocation = payload->invocation;
    if (!size_check("the script", payload->script.len, MAX_SCRIPT_BYTES, error) ||
        !size_check("the environment", environment.len, MAX_ENVIRONMENT_BYTES, error) ||
        !size_check("the script's arguments", invocation.len, MAX_ENVIRONMENT_BYTES, error))
        return false;
    if (environment.len && environment.data[environment.len - 1] != '\0')
        return fault_set(error, FAULT__CODE__BAD_MESSAGE, "the environment does not end in NUL");
    AUTO_MESSAGE Invocation *unpacked =
        message_unpack(&invocation__descriptor, invocation.data, invocation.len, NULL);
    return unpacked ||
           fault_set(error, FAULT__CODE__BAD_MESSAGE, "the script's arguments are malformed");
}

bool options_check(const void *request, ProtobufCBinaryData token, GError **error)
{
    if (token.len != TOKEN_BYTES)
        return fault_set(error, FAULT__CODE__BAD_MESSAGE,
                         "the request's token has %zu bytes, not %d", token.len, TOKEN_BYTES);
    return size_check("the options", protobuf_c_message_get_packed_size(request), MAX_SPEC_BYTES,
                      error);
}
