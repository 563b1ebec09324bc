/* A set of small numbers, such as nodes or CPUs, with a size fixed when it is made. */
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>
#include <stdint.h>

struct bitmap {
    size_t size; /* In bits. */
    uint64_t words[];
};
typedef struct bitmap Bitmap;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bitmap, g_free)

/* Each of these is released with g_free(). */
struct bitmap *bitmap_new(size_t size);
struct bitmap *bitmap_copy(const struct bitmap *map);
struct bitmap *bitmap_parse(const char *text, size_t size, GError **error); /* "0-3,8" */
struct bitmap *bitmap_unpack(ProtobufCBinaryData packed, size_t size); /* Drops bits past size. */

ProtobufCBinaryData bitmap_pack(const struct bitmap *map); /* Caller frees the data. */
void bitmap_format(GString *out, const struct bitmap *map);

static inline bool bitmap_test(const struct bitmap *map, size_t bit)
{
    return map->words[bit / 64] >> (bit % 64) & 1;
}

static inline void bitmap_set(struct bitmap *map, size_t bit)
{
    map->words[bit / 64] |= UINT64_C(1) << (bit % 64);
}

static inline void bitmap_clear(struct bitmap *map, size_t bit)
{
    map->words[bit / 64] &= ~(UINT64_C(1) << (bit % 64));
}

size_t bitmap_next(const struct bitmap *map, size_t from); /* map->size when there is none. */
size_t bitmap_count(const struct bitmap *map);

#define BITMAP_FOREACH(bit, map)                                                                   \
    for (size_t bit = bitmap_next(map, 0); (bit) < (map)->size; (bit) = bitmap_next(map, (bit) + 1))

/* These take maps of one size. */
void bitmap_or(struct bitmap *map, const struct bitmap *other);
void bitmap_and(struct bitmap *map, const struct bitmap *other);
void bitmap_and_not(struct bitmap *map, const struct bitmap *other);
bool bitmap_equals(const struct bitmap *map, const struct bitmap *other);
bool bitmap_intersects(const struct bitmap *map, const struct bitmap *other);
bool bitmap_contains(const struct bitmap *map, const struct bitmap *subset);
