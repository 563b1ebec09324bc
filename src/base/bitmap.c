#include "base/bitmap.h"

#include "base/fault.h"
#include "base/units.h"

static size_t word_count(size_t size)
{
    return (size + 63) / 64;
}

struct bitmap *bitmap_new(size_t size)
{
    struct bitmap *map = g_malloc0(sizeof(*map) + word_count(size) * sizeof(uint64_t));
    map->size = size;
    return map;
}

struct bitmap *bitmap_copy(const struct bitmap *map)
{
    struct bitmap *copy = bitmap_new(map->size);
    bitmap_or(copy, map);
    return copy;
}

static bool range_add(struct bitmap *map, char *range, GError **error)
{
    char *dash = strchr(range, '-');
    if (dash)
        *dash = '\0';
    uint64_t first;
    uint64_t last;
    if (!count_parse(range, 0, UINT32_MAX, &first, error) ||
        !count_parse(dash ? dash + 1 : range, first, UINT32_MAX, &last, error))
        return false;
    if (last >= map->size)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "%" PRIu64 " is not below %zu", last,
                         map->size);
    for (size_t bit = first; bit <= last; bit++)
        bitmap_set(map, bit);
    return true;
}

struct bitmap *bitmap_parse(const char *text, size_t size, GError **error)
{
    g_autoptr(Bitmap) map = bitmap_new(size);
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    g_auto(GStrv) ranges = g_strsplit(trimmed, ",", -1);
    for (char **range = ranges; *range; range++)
        if (!range_add(map, *range, error))
            return NULL;
    return g_steal_pointer(&map);
}

struct bitmap *bitmap_unpack(ProtobufCBinaryData packed, size_t size)
{
    struct bitmap *map = bitmap_new(size);
    for (size_t bit = 0; bit < MIN(size, packed.len * 8); bit++)
        if (packed.data[bit / 8] >> (bit % 8) & 1)
            bitmap_set(map, bit);
    return map;
}

ProtobufCBinaryData bitmap_pack(const struct bitmap *map)
{
    ProtobufCBinaryData packed = { .data = g_malloc0((map->size + 7) / 8) };
    BITMAP_FOREACH(bit, map) {
        packed.data[bit / 8] |= 1U << (bit % 8);
        packed.len = bit / 8 + 1;
    }
    return packed;
}

void bitmap_format(GString *out, const struct bitmap *map)
{
    const char *separator = "";
    BITMAP_FOREACH(bit, map) {
        size_t first = bit;
        while (bit + 1 < map->size && bitmap_test(map, bit + 1))
            bit++;
        count_format(g_string_append(out, separator), first);
        if (bit > first)
            count_format(g_string_append_c(out, '-'), bit);
        separator = ",";
    }
}

size_t bitmap_next(const struct bitmap *map, size_t from)
{
    uint64_t wanted = UINT64_MAX << (from % 64);
    for (size_t i = from / 64; i < word_count(map->size); i++, wanted = UINT64_MAX)
        if (map->words[i] & wanted)
            return i * 64 + (size_t)__builtin_ctzll(map->words[i] & wanted);
    return map->size;
}

size_t bitmap_count(const struct bitmap *map)
{
    size_t count = 0;
    for (size_t i = 0; i < word_count(map->size); i++)
        count += (size_t)__builtin_popcountll(map->words[i]);
    return count;
}

void bitmap_or(struct bitmap *map, const struct bitmap *other)
{
    for (size_t i = 0; i < word_count(map->size); i++)
        map->words[i] |= other->words[i];
}

void bitmap_and(struct bitmap *map, const struct bitmap *other)
{
    for (size_t i = 0; i < word_count(map->size); i++)
        map->words[i] &= other->words[i];
}

void bitmap_and_not(struct bitmap *map, const struct bitmap *other)
{
    for (size_t i = 0; i < word_count(map->size); i++)
        map->words[i] &= ~other->words[i];
}

bool bitmap_equals(const struct bitmap *map, const struct bitmap *other)
{
    return memcmp(map->words, other->words, word_count(map->size) * sizeof(*map->words)) == 0;
}

bool bitmap_intersects(const struct bitmap *map, const struct bitmap *other)
{
    for (size_t i = 0; i < word_count(map->size); i++)
        if (map->words[i] & other->words[i])
            return true;
    return false;
}

bool bitmap_contains(const struct bitmap *map, const struct bitmap *subset)
{
    for (size_t i = 0; i < word_count(map->size); i++)
        if (subset->words[i] & ~map->words[i])
            return false;
    return true;
}
