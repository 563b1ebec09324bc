#include "model/tasks/ranges.h"

#include "base/order.h"

bool range_clip(struct range *range, int64_t low, int64_t high)
{
    int64_t first = range->first;
    if (low > first)
        first += (low - first + range->step - 1) / range->step * range->step;
    high = MIN(high, range->last);
    if (first > high)
        return false;
    range->first = (uint32_t)first;
    range->last = (uint32_t)(high - (high - first) % range->step);
    if (range->first == range->last)
        range->step = 1;
    return true;
}

/* Extends `range` with `next` when together they are evenly spaced. */
static bool range_join(struct range *range, struct range next)
{
    uint32_t gap = next.first - range->last;
    if ((range->first < range->last && range->step != gap) ||
        (next.first < next.last && next.step != gap))
        return false;
    *range = (struct range){ range->first, next.last, gap };
    return true;
}

/* The inverse of `number` modulo `modulus`, with which it shares no factor. */
static int64_t inverse_of(int64_t number, int64_t modulus)
{
    int64_t factor = 1, next_factor = 0;
    for (int64_t rest = modulus; rest;) {
        int64_t quotient = number / rest, remainder = number % rest;
        int64_t following = factor - quotient * next_factor;
        number = rest;
        rest = remainder;
        factor = next_factor;
        next_factor = following;
    }
    return (factor % modulus + modulus) % modulus;
}

static int64_t common_divisor_of(int64_t first, int64_t second)
{
    return second ? common_divisor_of(second, first % second) : first;
}

/* Narrows the range to the tasks that the other has too, by the Chinese remainder theorem. */
static bool range_intersect(struct range *range, struct range other)
{
    if (!range_clip(range, other.first, other.last))
        return false;
    int64_t divisor = common_divisor_of(range->step, other.step), period = other.step / divisor;
    int64_t shortfall = (other.step - (range->first - other.first) % other.step) % other.step;
    if (shortfall % divisor)
        return false;
    if (period <= 1) /* The other has every task of this stretch. */
        return true;
    int64_t steps = shortfall / divisor * inverse_of(range->step / divisor, period) % period;
    int64_t first = range->first + steps * range->step;
    if (first > range->last)
        return false;
    range->first = (uint32_t)first;
    range->step = (uint32_t)MIN(period * range->step, UINT32_MAX);
    return range_clip(range, 0, range->last);
}

GArray *ranges_new(void)
{
    return g_array_new(false, false, sizeof(struct range));
}

uint64_t ranges_count(const GArray *ranges)
{
    uint64_t count = 0;
    for (guint i = 0; i < ranges->len; i++)
        count += range_count(*range_at(ranges, i));
    return count;
}

guint ranges_find(const GArray *ranges, uint32_t task)
{
    guint low = 0;
    for (guint high = ranges->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (range_at(ranges, middle)->last < task)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool ranges_next(const GArray *ranges, uint32_t from, uint32_t *task)
{
    guint index = ranges_find(ranges, from);
    if (index == ranges->len)
        return false;
    struct range range = *range_at(ranges, index);
    range_clip(&range, from, range.last);
    *task = range.first;
    return true;
}

void ranges_append(GArray *ranges, struct range range)
{
    if (!ranges->len || !range_join(range_at(ranges, ranges->len - 1), range))
        g_array_append_val(ranges, range);
}

/* Splits the ranges around the task and removes it. Returns the index that it would have. */
static guint ranges_split(GArray *ranges, uint32_t task)
{
    guint index = ranges_find(ranges, task);
    if (index == ranges->len || range_at(ranges, index)->first > task)
        return index;
    struct range before = *range_at(ranges, index);
    struct range after = before;
    g_array_remove_index(ranges, index);
    if (range_clip(&after, (int64_t)task + 1, after.last))
        g_array_insert_val(ranges, index, after);
    if (!range_clip(&before, 0, (int64_t)task - 1))
        return index;
    g_array_insert_val(ranges, index, before);
    return index + 1;
}

/* Joins the ranges round an index, so that gaps which have been filled cost nothing. */
static void ranges_join_near(GArray *ranges, guint index)
{
    for (guint i = MIN(index + 2, ranges->len - 1); i > 0 && i + 1 >= index; i--)
        if (range_join(range_at(ranges, i - 1), *range_at(ranges, i)))
            g_array_remove_index(ranges, i);
}

void ranges_add(GArray *ranges, uint32_t task)
{
    struct range range = { task, task, 1 };
    guint index = ranges_split(ranges, task);
    g_array_insert_val(ranges, index, range);
    ranges_join_near(ranges, index);
}

void ranges_remove(GArray *ranges, uint32_t task)
{
    ranges_split(ranges, task);
}

static int range_compare(const void *first, const void *second)
{
    uint32_t left = ((const struct range *)first)->first;
    uint32_t right = ((const struct range *)second)->first;
    return ORDER_OF(left, right);
}

static int queued_compare(const void *first, const void *second, void *unused)
{
    return range_compare(first, second);
}

/* Adds ranges that overlap or interleave, and uses them up. Fails once no crossing is left. */
static bool ranges_merge(GArray *ranges, struct range *list, guint count, guint *crossings_left)
{
    GSequence *queue = g_sequence_new(NULL);
    for (guint i = 0; i < count; i++)
        g_sequence_append(queue, &list[i]);
    for (int64_t from = 0; *crossings_left && !g_sequence_is_empty(queue);) {
        GSequenceIter *lowest = g_sequence_get_begin_iter(queue);
        GSequenceIter *next = g_sequence_iter_next(lowest);
        struct range *rest = g_sequence_get(lowest), part = *rest;
        bool goes_whole = rest->step == 1 || g_sequence_iter_is_end(next);
        int64_t bound = goes_whole ? rest->last : ((struct range *)g_sequence_get(next))->first;
        if (range_clip(&part, from, bound)) {
            ranges_append(ranges, part);
            from = (int64_t)part.last + 1;
        }
        if (range_clip(rest, MAX(from, bound + 1), rest->last)) {
            g_sequence_sort_changed(lowest, queued_compare, NULL);
            --*crossings_left;
        } else {
            g_sequence_remove(lowest);
        }
    }
    g_sequence_free(queue);
    return *crossings_left;
}

bool ranges_unite(GArray *ranges, GArray *list, guint crossings)
{
    g_array_sort(list, range_compare);
    for (guint start = 0, end; start < list->len; start = end) {
        uint32_t last = range_at(list, start)->last;
        for (end = start + 1; end < list->len && range_at(list, end)->first <= last; end++)
            last = MAX(last, range_at(list, end)->last);
        if (end - start == 1)
            ranges_append(ranges, *range_at(list, start));
        else if (!ranges_merge(ranges, range_at(list, start), end - start, &crossings))
            return false;
    }
    return true;
}

/* Appends the tasks of the range that come before the end of `part`, and are not in it. */
static bool rest_append(GArray *ranges, struct range range, struct range part, guint limit)
{
    uint32_t step = range.step;
    if (range_clip(&range, 0, (int64_t)part.first - 1))
        ranges_append(ranges, range);
    if (part.first == part.last || part.step == step)
        return true;
    if (part.step == 2 * step) {
        struct range between = { part.first + step, part.last, part.step };
        range_clip(&between, 0, part.last);
        ranges_append(ranges, between);
        return true;
    }
    if ((uint64_t)ranges->len + range_count(part) > limit)
        return false;
    for (uint32_t task = part.first; task < part.last; task += part.step)
        ranges_append(ranges, (struct range){ task + step, task + part.step - step, step });
    return true;
}

static bool range_divide(struct range range, const GArray *wanted, GArray *taken, GArray *kept,
                         guint limit)
{
    for (guint i = ranges_find(wanted, range.first);
         i < wanted->len && range_at(wanted, i)->first <= range.last; i++) {
        struct range part = range;
        if (!range_intersect(&part, *range_at(wanted, i)))
            continue;
        ranges_append(taken, part);
        if (kept && !rest_append(kept, range, part, limit))
            return false;
        if (!range_clip(&range, (int64_t)part.last + 1, range.last))
            return true;
    }
    if (kept)
        ranges_append(kept, range);
    return true;
}

bool ranges_divide(const GArray *ranges, const GArray *wanted, GArray *taken, GArray *kept,
                   guint limit)
{
    for (guint i = 0; i < ranges->len; i++)
        if (!range_divide(*range_at(ranges, i), wanted, taken, kept, limit))
            return false;
    return !kept || kept->len <= limit;
}
