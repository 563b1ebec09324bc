/* What protobuf-c leaves out: packing to GLib's types, copies, and unpacking into an arena. */
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

/*
 * Raised when a change needs both ends of a link to know of it. The newer end of a link speaks as
 * the older does, or refuses it if it is older than the oldest level.
 */
#define PROTOCOL_LEVEL 2
#define OLDEST_PROTOCOL_LEVEL 1

/* Releases an unpacked or copied message at the end of the scope. */
#define AUTO_MESSAGE __attribute__((cleanup(message_cleanup)))

/* An arena: memory that is freed all at once, which is much the fastest for many small messages. */
struct arena;
typedef struct arena Arena;

struct arena *arena_new(void);
void *arena_alloc(struct arena *arena, size_t size); /* Not zeroed. */
char *arena_strdup(struct arena *arena, const char *text);
void arena_reset(struct arena *arena); /* Releases the contents, and keeps a block for reuse. */
void arena_free(struct arena *arena);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arena, arena_free)

/* Each returns NULL for malformed bytes. With no arena, the caller calls message_free(). */
void *message_unpack(const ProtobufCMessageDescriptor *type, const void *data, size_t size,
                     struct arena *arena);
void *message_unpack_bytes(const ProtobufCMessageDescriptor *type, GBytes *bytes,
                           struct arena *arena);

/* An empty message on the heap, whose strings and parts message_free() releases with it. */
void *message_new(const ProtobufCMessageDescriptor *type);
void *message_copy(const void *message); /* Deep. Caller frees. */
void message_free(void *message);        /* Accepts NULL. */
void message_cleanup(void *message_pointer);

bool messages_are_equal(const void *first, const void *second); /* In every member. */

GBytes *message_pack(const void *message);
/* The result lives as long as the arena. */
ProtobufCBinaryData message_pack_in(const void *message, struct arena *arena);
ProtobufCBinaryData binary_copy_in(ProtobufCBinaryData bytes, struct arena *arena);

/* Replaces a string of a heap message with a copy of text. NULL empties it. */
void message_text_set(char **field, const char *text);

/* Replaces one field of a heap message with a deep copy of the same field of another. */
void message_field_copy(void *to, const void *from, const ProtobufCFieldDescriptor *field);

/* The name of an enum's value, or "UNKNOWN" for one that only a newer peer knows. */
const char *message_enum_name(const ProtobufCEnumDescriptor *type, int value);
/* A newer program may send a value that this one does not have. */
bool message_enum_is_known(const ProtobufCEnumDescriptor *type, int value);
/* Appends the name of each value of an enum of bits that is in the mask, comma-separated. */
void message_flags_format(GString *out, const ProtobufCEnumDescriptor *type, uint32_t mask);

static inline ProtobufCBinaryData binary_borrow(GBytes *bytes)
{
    gsize size = 0;
    const void *data = g_bytes_get_data(bytes, &size);
    return (ProtobufCBinaryData){ .len = size, .data = (uint8_t *)data };
}
