/* How protobuf-c lays a message out in memory, for code that iterates over its fields. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

/* Of the member, or of each item if the field is repeated. */
static inline size_t field_item_size(const ProtobufCFieldDescriptor *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(uint64_t);
    default:
        return sizeof(uint32_t);
    }
}

static inline size_t field_item_count(const ProtobufCFieldDescriptor *repeated, const void *message)
{
    return *(const size_t *)((const char *)message + repeated->quantifier_offset);
}

static inline bool field_is_choice(const ProtobufCFieldDescriptor *field)
{
    return field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF;
}

static inline bool field_is_chosen(const ProtobufCFieldDescriptor *choice, const void *message)
{
    return *(const uint32_t *)((const char *)message + choice->quantifier_offset) == choice->id;
}
