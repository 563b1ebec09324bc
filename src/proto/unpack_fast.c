#include "proto/unpack_fast.h"

#include <string.h>

struct input {
    uint8_t *next;
    const uint8_t *end;
};

enum { MAX_PEEKED_FIELDS = 64 };

#define VARINT(size)                                                                               \
    {                                                                                              \
        PROTOBUF_C_WIRE_TYPE_VARINT, size                                                          \
    }
#define PREFIXED(type)                                                                             \
    {                                                                                              \
        PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, sizeof(type)                                         \
    }

/* How each type travels, and its size in memory. */
static const struct {
    uint8_t wire, size;
} forms[] = {
    [PROTOBUF_C_TYPE_BOOL] = VARINT(4),
    [PROTOBUF_C_TYPE_ENUM] = VARINT(4),
    [PROTOBUF_C_TYPE_INT32] = VARINT(4),
    [PROTOBUF_C_TYPE_SINT32] = VARINT(4),
    [PROTOBUF_C_TYPE_UINT32] = VARINT(4),
    [PROTOBUF_C_TYPE_INT64] = VARINT(8),
    [PROTOBUF_C_TYPE_SINT64] = VARINT(8),
    [PROTOBUF_C_TYPE_UINT64] = VARINT(8),
    [PROTOBUF_C_TYPE_FIXED32] = { PROTOBUF_C_WIRE_TYPE_32BIT, 4 },
    [PROTOBUF_C_TYPE_SFIXED32] = { PROTOBUF_C_WIRE_TYPE_32BIT, 4 },
    [PROTOBUF_C_TYPE_FLOAT] = { PROTOBUF_C_WIRE_TYPE_32BIT, 4 },
    [PROTOBUF_C_TYPE_FIXED64] = { PROTOBUF_C_WIRE_TYPE_64BIT, 8 },
    [PROTOBUF_C_TYPE_SFIXED64] = { PROTOBUF_C_WIRE_TYPE_64BIT, 8 },
    [PROTOBUF_C_TYPE_DOUBLE] = { PROTOBUF_C_WIRE_TYPE_64BIT, 8 },
    [PROTOBUF_C_TYPE_STRING] = PREFIXED(char *),
    [PROTOBUF_C_TYPE_BYTES] = PREFIXED(ProtobufCBinaryData),
    [PROTOBUF_C_TYPE_MESSAGE] = PREFIXED(void *),
};

static inline bool varint_read(struct input *in, uint64_t *number)
{
    *number = 0;
    for (int shift = 0; shift < 64 && in->next < in->end; shift += 7) {
        uint8_t byte = *in->next++;
        *number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static inline bool bytes_read(struct input *in, uint64_t size, ProtobufCBinaryData *bytes)
{
    if (size > (size_t)(in->end - in->next))
        return false;
    *bytes = (ProtobufCBinaryData){ size, in->next };
    in->next += size;
    return true;
}

static inline bool value_read(struct input *in, unsigned wire, struct wire_value *value)
{
    if (wire == PROTOBUF_C_WIRE_TYPE_VARINT)
        return varint_read(in, &value->number);
    if (wire == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        return varint_read(in, &value->number) && bytes_read(in, value->number, &value->bytes);
    if ((wire != PROTOBUF_C_WIRE_TYPE_32BIT && wire != PROTOBUF_C_WIRE_TYPE_64BIT) ||
        !bytes_read(in, wire == PROTOBUF_C_WIRE_TYPE_32BIT ? 4 : 8, &value->bytes))
        return false;
    value->number = 0;
    for (size_t i = value->bytes.len; i-- > 0;)
        value->number = value->number << 8 | value->bytes.data[i];
    return true;
}

/* Where the field's next value goes. An array doubles whenever its length is a power of two. */
static inline void *slot_make(char *message, const ProtobufCFieldDescriptor *field,
                              struct arena *arena)
{
    void *member = message + field->offset;
    void *quantifier = message + field->quantifier_offset;
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        *(uint32_t *)quantifier = field->id;
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return member;
    char **array = member;
    size_t count = (*(size_t *)quantifier)++;
    size_t size = forms[field->type].size;
    if (count == 0)
        *array = arena_alloc(arena, size);
    else if ((count & (count - 1)) == 0)
        *array = memcpy(arena_alloc(arena, 2 * count * size), *array, count * size);
    return *array + count * size;
}

static inline void number_store(void *slot, ProtobufCType type, uint64_t number)
{
    if (type == PROTOBUF_C_TYPE_SINT32 || type == PROTOBUF_C_TYPE_SINT64)
        number = number >> 1 ^ -(number & 1);
    if (forms[type].size == sizeof(number))
        memcpy(slot, &number, sizeof(number));
    else
        memcpy(slot, &(uint32_t){ type == PROTOBUF_C_TYPE_BOOL ? number != 0 : (uint32_t)number },
               sizeof(uint32_t));
}

static bool bytes_store(void *slot, const ProtobufCFieldDescriptor *field,
                        ProtobufCBinaryData bytes, struct arena *arena)
{
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        return (*(void **)slot = message_unpack_fast(field->descriptor, bytes, arena));
    char *copy = memcpy(arena_alloc(arena, bytes.len + 1), bytes.data, bytes.len);
    copy[bytes.len] = '\0';
    if (field->type == PROTOBUF_C_TYPE_STRING)
        *(char **)slot = copy;
    else
        *(ProtobufCBinaryData *)slot = (ProtobufCBinaryData){ bytes.len, (uint8_t *)copy };
    return true;
}

/* Repeated numbers travel together, under one key. */
static bool numbers_store(char *message, const ProtobufCFieldDescriptor *field,
                          ProtobufCBinaryData bytes, struct arena *arena)
{
    for (struct input in = { bytes.data, bytes.data + bytes.len }; in.next < in.end;) {
        struct wire_value value;
        if (!value_read(&in, forms[field->type].wire, &value))
            return false;
        number_store(slot_make(message, field, arena), field->type, value.number);
    }
    return true;
}

static inline bool value_store(char *message, const ProtobufCFieldDescriptor *field, unsigned wire,
                               const struct wire_value *value, struct arena *arena)
{
    bool prefixed = wire == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    if (wire != forms[field->type].wire)
        return prefixed && field->label == PROTOBUF_C_LABEL_REPEATED &&
               numbers_store(message, field, value->bytes, arena);
    void *slot = slot_make(message, field, arena);
    if (prefixed)
        return bytes_store(slot, field, value->bytes, arena);
    number_store(slot, field->type, value->number);
    return true;
}

void *message_unpack_fast(const ProtobufCMessageDescriptor *type, ProtobufCBinaryData packed,
                          struct arena *arena)
{
    void *message = arena_alloc(arena, type->sizeof_message);
    type->message_init(message);
    for (struct input in = { packed.data, packed.len ? packed.data + packed.len : packed.data };
         in.next != in.end;) {
        uint64_t key;
        struct wire_value value = { 0 };
        if (!varint_read(&in, &key) || key > UINT32_MAX || !value_read(&in, key & 7, &value))
            return NULL;
        /* Fields are nearly always numbered from 1, with no gap. */
        uint32_t id = (uint32_t)key >> 3;
        const ProtobufCFieldDescriptor *field =
            id - 1 < type->n_fields && type->fields[id - 1].id == id
                ? &type->fields[id - 1]
                : protobuf_c_message_descriptor_get_field(type, id);
        if (field && !value_store(message, field, key & 7, &value, arena))
            return NULL;
    }
    return message;
}

bool message_peek(ProtobufCBinaryData packed, uint32_t id, struct wire_value *value)
{
    struct input in = { packed.data, packed.len ? packed.data + packed.len : packed.data };
    uint64_t key;
    for (int left = MAX_PEEKED_FIELDS; left > 0 && varint_read(&in, &key); left--) {
        *value = (struct wire_value){ 0 };
        if (!value_read(&in, key & 7, value))
            return false;
        if (key >> 3 == id)
            return true;
    }
    return false;
}
