#include "proto/pack_fast.h"

#include <endian.h>

#include "proto/members.h"

enum { MAX_VARINT_BYTES = 10 };

/* Makes room for so many more bytes, and says where they go. */
static inline uint8_t *room_make(GString *out, size_t size)
{
    size_t used = out->len;
    if (used + size >= out->allocated_len)
        g_string_truncate(g_string_set_size(out, used + size), used);
    return (uint8_t *)out->str + used;
}

static inline size_t varint_write(uint8_t *to, uint64_t number)
{
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        to[size++] = (uint8_t)(number | 0x80);
    to[size++] = (uint8_t)number;
    return size;
}

static inline void varint_append(GString *out, uint64_t number)
{
    size_t size = varint_write(room_make(out, MAX_VARINT_BYTES), number);
    out->len += size;
}

static inline void bytes_append(GString *out, const void *bytes, size_t size)
{
    if (size)
        memcpy(room_make(out, size), bytes, size);
    out->len += size;
}

/* Leaves one byte for a length that is not yet known, and returns where the content starts. */
static inline size_t length_open(GString *out)
{
    varint_append(out, 0);
    return out->len;
}

static inline void length_close(GString *out, size_t start)
{
    uint8_t length[MAX_VARINT_BYTES];
    size_t size = varint_write(length, out->len - start);
    out->str[start - 1] = (char)length[0];
    if (size > 1)
        g_string_insert_len(out, (gssize)start, (const char *)length + 1, (gssize)size - 1);
}

static inline ProtobufCWireType wire_of(ProtobufCType type)
{
    if (type == PROTOBUF_C_TYPE_FIXED64 || type == PROTOBUF_C_TYPE_DOUBLE)
        return PROTOBUF_C_WIRE_TYPE_64BIT;
    return type < PROTOBUF_C_TYPE_STRING ? PROTOBUF_C_WIRE_TYPE_VARINT
                                         : PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
}

static void fields_append(GString *out, const ProtobufCMessage *message);

/* Knows only the types that Drover's messages have. */
static void value_append(GString *out, ProtobufCType type, const void *member)
{
    uint64_t bits;
    switch (type) {
    case PROTOBUF_C_TYPE_BOOL:
        varint_append(out, *(const protobuf_c_boolean *)member != 0);
        break;
    case PROTOBUF_C_TYPE_UINT32:
        varint_append(out, *(const uint32_t *)member);
        break;
    case PROTOBUF_C_TYPE_ENUM:
        varint_append(out, *(const int32_t *)member);
        break;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        varint_append(out, *(const uint64_t *)member);
        break;
    case PROTOBUF_C_TYPE_SINT32:
    case PROTOBUF_C_TYPE_SINT64:
        bits = type == PROTOBUF_C_TYPE_SINT32 ? *(const int32_t *)member : *(const int64_t *)member;
        varint_append(out, bits << 1 ^ -(bits >> 63));
        break;
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        memcpy(&bits, member, sizeof(bits));
        bytes_append(out, &(uint64_t){ htole64(bits) }, sizeof(bits));
        break;
    case PROTOBUF_C_TYPE_STRING: {
        const char *text = *(char *const *)member ?: "";
        size_t size = strlen(text);
        varint_append(out, size);
        bytes_append(out, text, size);
        break;
    }
    case PROTOBUF_C_TYPE_BYTES: {
        const ProtobufCBinaryData *bytes = member;
        varint_append(out, bytes->len);
        bytes_append(out, bytes->data, bytes->len);
        break;
    }
    case PROTOBUF_C_TYPE_MESSAGE: {
        size_t start = length_open(out);
        if (*(void *const *)member)
            fields_append(out, *(void *const *)member);
        length_close(out, start);
        break;
    }
    default:
        g_assert_not_reached();
    }
}

static inline void field_append(GString *out, const ProtobufCFieldDescriptor *field,
                                const void *member)
{
    varint_append(out, field->id << 3 | wire_of(field->type));
    value_append(out, field->type, member);
}

/* Repeated numbers travel together, under one key. */
static void items_append(GString *out, const ProtobufCFieldDescriptor *field, const char *items,
                         size_t count)
{
    size_t size = field_item_size(field);
    if (wire_of(field->type) == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) {
        for (size_t i = 0; i < count; i++)
            field_append(out, field, items + i * size);
        return;
    }
    varint_append(out, field->id << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    size_t start = length_open(out);
    for (size_t i = 0; i < count; i++)
        value_append(out, field->type, items + i * size);
    length_close(out, start);
}

/* A zero is left out, unless it is what a oneof has chosen. */
static inline bool is_written(const ProtobufCFieldDescriptor *field, const void *member)
{
    if (field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_MESSAGE) {
        const void *pointer = *(void *const *)member;
        if (!pointer || pointer == field->default_value)
            return false;
        return field->type == PROTOBUF_C_TYPE_MESSAGE || *(const char *)pointer ||
               field_is_choice(field);
    }
    if (field_is_choice(field))
        return true;
    if (field->type == PROTOBUF_C_TYPE_BYTES)
        return ((const ProtobufCBinaryData *)member)->len;
    if (field->type == PROTOBUF_C_TYPE_DOUBLE)
        return *(const double *)member != 0;
    return field_item_size(field) == sizeof(uint64_t) ? *(const uint64_t *)member
                                                      : *(const uint32_t *)member;
}

static void fields_append(GString *out, const ProtobufCMessage *message)
{
    const ProtobufCFieldDescriptor *field = message->descriptor->fields;
    for (const void *end = field + message->descriptor->n_fields; field != end; field++) {
        const void *member = (const char *)message + field->offset;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            if (field_item_count(field, message))
                items_append(out, field, *(char *const *)member, field_item_count(field, message));
        } else if ((!field_is_choice(field) || field_is_chosen(field, message)) &&
                   is_written(field, member)) {
            field_append(out, field, member);
        }
    }
}

void message_pack_fast(GString *out, const void *message)
{
    fields_append(g_string_truncate(out, 0), message);
    out->str[out->len] = '\0';
}
