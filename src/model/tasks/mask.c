/*
 * Strides leave patterns that repeat, so the words of a mask are packed as a series of pieces. Each
 * is a header, some literal words, and then a copy of earlier words. The header holds the number of
 * literals, the distance back to the copy's source and the copy's length, in 20 bits each from the
 * lowest. Every word is little-endian.
 */
#include "model/tasks/mask.h"

#include "base/input_limits.h"
#include "base/units.h"
#include "model/tasks/set.h"

enum { FIELD_BITS = 20, FIELD_MAX = (1 << FIELD_BITS) - 1, HASH_BITS = 14, SHORTEST_COPY = 2 };

static size_t word_count(const struct task_mask *mask)
{
    return mask->bits->size / 64;
}

static uint32_t window_last(const struct task_mask *mask)
{
    return mask->origin + (uint32_t)mask->bits->size - 1;
}

struct task_mask *task_mask_new(uint32_t first, uint32_t last)
{
    struct task_mask *mask = g_new(struct task_mask, 1);
    mask->origin = first & ~63U;
    mask->bits = bitmap_new((size_t)(last | 63) - mask->origin + 1);
    return mask;
}

void task_mask_free(struct task_mask *mask)
{
    if (mask)
        g_free(mask->bits);
    g_free(mask);
}

/* Sets every step'th bit from first to last, a word at a time. The step is at most 64. */
static void stride_add(uint64_t *words, size_t first, size_t last, unsigned step)
{
    uint64_t pattern = 0;
    for (unsigned bit = 0; bit < 64; bit += step)
        pattern |= UINT64_C(1) << bit;
    uint64_t wanted = UINT64_MAX << first % 64;
    unsigned shift = first % 64 % step, drift = 64 % step;
    for (size_t i = first / 64; i < last / 64; i++, wanted = UINT64_MAX) {
        words[i] |= pattern << shift & wanted;
        shift = shift >= drift ? shift - drift : shift + step - drift;
    }
    words[last / 64] |= pattern << shift & wanted & UINT64_MAX >> (63 - last % 64);
}

void task_mask_add_range(struct task_mask *mask, struct range range)
{
    if (!range_clip(&range, mask->origin, window_last(mask)))
        return;
    size_t first = range.first - mask->origin, last = range.last - mask->origin;
    if (range.step <= 64 && range_count(range) > 64)
        stride_add(mask->bits->words, first, last, range.step);
    else
        for (size_t bit = first; bit <= last; bit += range.step)
            bitmap_set(mask->bits, bit);
}

void task_mask_add_mask(struct task_mask *mask, const struct task_mask *other)
{
    uint32_t last = MIN(window_last(mask), window_last(other));
    for (uint32_t task = MAX(mask->origin, other->origin); task < last; task += 64)
        mask->bits->words[(task - mask->origin) / 64] |=
            other->bits->words[(task - other->origin) / 64];
}

bool task_mask_covers(const struct task_mask *mask, uint32_t task)
{
    return task >= mask->origin && task <= window_last(mask);
}

bool task_mask_next(const struct task_mask *mask, uint32_t from, uint32_t *task)
{
    size_t bit = bitmap_next(mask->bits, MAX(from, mask->origin) - mask->origin);
    if (bit < mask->bits->size)
        *task = mask->origin + (uint32_t)bit;
    return bit < mask->bits->size;
}

uint32_t task_mask_max(const struct task_mask *mask)
{
    size_t i = word_count(mask) - 1;
    while (!mask->bits->words[i])
        i--;
    return mask->origin + (uint32_t)(i * 64 + 63 - (size_t)__builtin_clzll(mask->bits->words[i]));
}

/* The last of the set bits that follow on from this one. */
static size_t stretch_end(const struct task_mask *mask, size_t bit)
{
    uint64_t wanted = UINT64_MAX << bit % 64;
    for (size_t i = bit / 64; i < word_count(mask); i++, wanted = UINT64_MAX)
        if (~mask->bits->words[i] & wanted)
            return i * 64 + (size_t)__builtin_ctzll(~mask->bits->words[i] & wanted) - 1;
    return mask->bits->size - 1;
}

bool task_mask_list(const struct task_mask *mask, GArray *ranges, guint limit)
{
    BITMAP_FOREACH(bit, mask->bits) {
        if (limit-- == 0)
            return false;
        uint32_t first = mask->origin + (uint32_t)bit;
        bit = stretch_end(mask, bit);
        ranges_append(ranges, (struct range){ first, mask->origin + (uint32_t)bit, 1 });
    }
    return true;
}

static void piece_pack(GArray *packed, const uint64_t *literals, uint64_t count, uint64_t distance,
                       uint64_t length)
{
    uint64_t header = count | distance << FIELD_BITS | length << 2 * FIELD_BITS;
    g_array_append_val(packed, header);
    g_array_append_vals(packed, literals, (guint)count);
}

static GArray *words_pack(const uint64_t *words, size_t count)
{
    GArray *packed = g_array_new(false, false, sizeof(uint64_t));
    g_autofree uint32_t *last_seen = g_new0(uint32_t, 1 << HASH_BITS);
    size_t done = 0;
    for (size_t i = 1; i < count; i++) {
        uint32_t *seen = &last_seen[words[i] * UINT64_C(0x9e3779b97f4a7c15) >> (64 - HASH_BITS)];
        size_t source = *seen, length = 0;
        *seen = (uint32_t)i;
        while (i + length < count && words[source + length] == words[i + length])
            length++;
        if (length < SHORTEST_COPY)
            continue;
        piece_pack(packed, words + done, i - done, i - source, length);
        done = i + length;
        i = done - 1;
    }
    piece_pack(packed, words + done, count - done, 0, 0);
    for (guint i = 0; i < packed->len; i++)
        g_array_index(packed, uint64_t, i) = GUINT64_TO_LE(g_array_index(packed, uint64_t, i));
    return packed;
}

static bool words_unpack(uint64_t *words, size_t count, const uint64_t *packed, size_t size)
{
    size_t done = 0;
    for (const uint64_t *end = packed + size; packed < end;) {
        uint64_t header = GUINT64_FROM_LE(*packed);
        packed++;
        size_t literals = header & FIELD_MAX, distance = header >> FIELD_BITS & FIELD_MAX;
        size_t length = header >> 2 * FIELD_BITS & FIELD_MAX;
        if (literals > (size_t)(end - packed) || literals + length > count - done ||
            distance > done + literals)
            return false;
        for (; literals > 0; literals--, packed++)
            words[done++] = GUINT64_FROM_LE(*packed);
        for (; length > 0; length--, done++)
            words[done] = words[done - distance];
    }
    return done == count;
}

void task_mask_format(GString *out, const struct task_mask *mask)
{
    g_autoptr(GArray) packed = words_pack(mask->bits->words, word_count(mask));
    g_autofree char *text = g_base64_encode((guchar *)packed->data, packed->len * sizeof(uint64_t));
    g_string_append_printf(out, "%u-%u:", mask->origin, window_last(mask));
    g_string_append(out, text);
}

struct task_mask *task_mask_parse(const char *text)
{
    uint64_t first, last;
    if (!digits_read(&text, &first) || *text++ != '-' || !digits_read(&text, &last) ||
        *text++ != ':' || first > last || last > MAX_ARRAY_INDEX ||
        last - first >= MAX_MASK_SPAN + 128)
        return NULL;
    size_t size;
    g_autofree void *packed = g_base64_decode(text, &size);
    g_autoptr(TaskMask) mask = task_mask_new((uint32_t)first, (uint32_t)last);
    if (!words_unpack(mask->bits->words, word_count(mask), packed, size / sizeof(uint64_t)))
        return NULL;
    return g_steal_pointer(&mask);
}
