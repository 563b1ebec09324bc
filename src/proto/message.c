#include "proto/message.h"

#include <stdalign.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

enum { FIRST_BLOCK_SIZE = 8 << 10, LARGEST_BLOCK_SIZE = 1 << 20, ARENA_ALIGNMENT = 8 };

struct block {
    struct block *older;
    size_t size;
    alignas(ARENA_ALIGNMENT) char bytes[];
};

struct arena {
    struct block *block;
    size_t used;
};

struct arena *arena_new(void)
{
    return g_new0(struct arena, 1);
}

static void arena_grow(struct arena *arena, size_t needed)
{
    size_t size = arena->block ? MIN(2 * arena->block->size, LARGEST_BLOCK_SIZE) : FIRST_BLOCK_SIZE;
    size = MAX(size, needed);
    struct block *block = g_malloc(sizeof(*block) + size);
    *block = (struct block){ .older = arena->block, .size = size };
    *arena = (struct arena){ .block = block };
}

void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + ARENA_ALIGNMENT - 1) & ~(size_t)(ARENA_ALIGNMENT - 1);
    if (!arena->block || size > arena->block->size - arena->used)
        arena_grow(arena, size);
    void *memory = arena->block->bytes + arena->used;
    arena->used += size;
    return memory;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    size_t size = strlen(text) + 1;
    return memcpy(arena_alloc(arena, size), text, size);
}

static void blocks_free(struct block *block)
{
    while (block) {
        struct block *older = block->older;
        g_free(block);
        block = older;
    }
}

void arena_reset(struct arena *arena)
{
    arena->used = 0;
    if (arena->block && arena->block->size <= LARGEST_BLOCK_SIZE)
        blocks_free(g_steal_pointer(&arena->block->older));
    else
        blocks_free(g_steal_pointer(&arena->block));
}

void arena_free(struct arena *arena)
{
    if (arena)
        blocks_free(arena->block);
    g_free(arena);
}

static void *allocator_alloc(void *arena, size_t size)
{
    return arena_alloc(arena, size);
}

static void allocator_free(void *arena, void *memory)
{
}

void *message_unpack(const ProtobufCMessageDescriptor *type, const void *data, size_t size,
                     struct arena *arena)
{
    ProtobufCAllocator allocator = { allocator_alloc, allocator_free, arena };
    return protobuf_c_message_unpack(type, arena ? &allocator : NULL, size, data);
}

void *message_unpack_bytes(const ProtobufCMessageDescriptor *type, GBytes *bytes,
                           struct arena *arena)
{
    ProtobufCBinaryData packed = binary_borrow(bytes);
    return message_unpack(type, packed.data, packed.len, arena);
}

void *message_new(const ProtobufCMessageDescriptor *type)
{
    void *message = g_malloc(type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

void message_free(void *message)
{
    protobuf_c_message_free_unpacked(message, NULL);
}

void message_cleanup(void *message_pointer)
{
    message_free(*(void **)message_pointer);
}

GBytes *message_pack(const void *message)
{
    uint8_t *data = g_malloc(protobuf_c_message_get_packed_size(message));
    return g_bytes_new_take(data, protobuf_c_message_pack(message, data));
}

bool messages_are_equal(const void *first, const void *second)
{
    g_autoptr(GBytes) a = message_pack(first);
    g_autoptr(GBytes) b = message_pack(second);
    return g_bytes_equal(a, b);
}

ProtobufCBinaryData message_pack_in(const void *message, struct arena *arena)
{
    uint8_t *data = arena_alloc(arena, protobuf_c_message_get_packed_size(message));
    return (ProtobufCBinaryData){ .len = protobuf_c_message_pack(message, data), .data = data };
}

ProtobufCBinaryData binary_copy_in(ProtobufCBinaryData bytes, struct arena *arena)
{
    if (bytes.len)
        bytes.data = memcpy(arena_alloc(arena, bytes.len), bytes.data, bytes.len);
    return bytes.len ? bytes : (ProtobufCBinaryData){ 0 };
}

void message_text_set(char **field, const char *text)
{
    char *old = *field;
    *field = text && *text ? g_strdup(text) : (char *)protobuf_c_empty_string;
    if (old != protobuf_c_empty_string)
        g_free(old);
}

const char *message_enum_name(const ProtobufCEnumDescriptor *type, int value)
{
    const ProtobufCEnumValue *found = protobuf_c_enum_descriptor_get_value(type, value);
    return found ? found->name : "UNKNOWN";
}

bool message_enum_is_known(const ProtobufCEnumDescriptor *type, int value)
{
    return protobuf_c_enum_descriptor_get_value(type, value) != NULL;
}

void message_flags_format(GString *out, const ProtobufCEnumDescriptor *type, uint32_t mask)
{
    size_t start = out->len;
    for (uint32_t flag = 1; flag && flag <= mask; flag <<= 1)
        if (mask & flag)
            g_string_append_printf(out, "%s%s", out->len > start ? "," : "",
                                   message_enum_name(type, (int)flag));
}
