#include "daemon/request_kind.h"

#include "base/fault.h"
#include "ipc/request_table.h"
#include "proto/unpack_fast.h"

enum { MAX_FILTERED_BYTES = 2 * MAX_SPEC_BYTES }; /* Room for an update beside its filter. */

static bool request_is(ProtobufCBinaryData request, Request__BodyCase body)
{
    return message_peek(request, body, &(struct wire_value){ 0 });
}

static bool submission_has_session(ProtobufCBinaryData request)
{
    uint32_t id = protobuf_c_message_descriptor_get_field_by_name(&submit__descriptor, "kind")->id;
    struct wire_value submit, kind;
    return message_peek(request, REQUEST__BODY_SUBMIT, &submit) &&
           message_peek(submit.bytes, id, &kind) && kind.number == JOB__KIND__ATTENDED;
}

enum claim_kind request_claim_kind(ProtobufCBinaryData request)
{
    if (request_is(request, REQUEST__BODY_ATTEND) || request_is(request, REQUEST__BODY_STEP_CREATE))
        return CLAIM_RUNNING;
    if (request_is(request, REQUEST__BODY_JOB_WAIT) ||
        request_is(request, REQUEST__BODY_NODES_WAIT) ||
        request_is(request, REQUEST__BODY_SUBSCRIBE) || submission_has_session(request))
        return CLAIM_WAITING;
    return CLAIM_BRIEF;
}

bool request_size_check(ProtobufCBinaryData request, GError **error)
{
    return request.len <= MAX_FILTERED_BYTES || !request_packed_has(request, REQUEST_HAS_FILTER) ||
           fault_set(error, FAULT__CODE__TOO_LARGE,
                     "a request about jobs of %zu bytes is over the limit of %d", request.len,
                     MAX_FILTERED_BYTES);
}
