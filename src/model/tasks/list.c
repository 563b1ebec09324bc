#include "model/tasks/list.h"

#include "base/fault.h"
#include "base/input_limits.h"
#include "base/units.h"

/* Up to this many evenly spaced tasks are listed one by one, as Slurm lists them. */
enum { LONGEST_SPELLED_RANGE = 6 };

static bool range_read(const char **text, struct range *range)
{
    uint64_t first;
    if (!digits_read(text, &first))
        return false;
    uint64_t last = first;
    uint64_t step = 1;
    if (**text == '-' && (++*text, !digits_read(text, &last)))
        return false;
    if (**text == ':' && (++*text, !digits_read(text, &step)))
        return false;
    if (first > last || last > MAX_ARRAY_INDEX || step == 0 || step > MAX_ARRAY_INDEX)
        return false;
    *range = (struct range){ (uint32_t)first, (uint32_t)last, (uint32_t)step };
    return range_clip(range, 0, range->last);
}

/* As in Slurm, the first limit counts, and "%" alone sets none. */
static void throttle_read(const char **text, uint32_t *throttle)
{
    uint64_t limit;
    if (throttle && **text == '%' && (++*text, digits_read(text, &limit)) && !*throttle)
        *throttle = (uint32_t)MIN(limit, MAX_ARRAY_TASKS);
}

/* Scripts build these lists in loops, which leave spare commas and blanks. */
static bool ranges_read(const char *text, GArray *ranges, uint32_t *throttle)
{
    if (throttle)
        *throttle = 0;
    bool bracketed = *text == '[';
    text += bracketed;
    text += strspn(text, ", ");
    for (bool more = true; more;) {
        struct range range;
        if (!range_read(&text, &range))
            return false;
        g_array_append_val(ranges, range);
        throttle_read(&text, throttle);
        size_t gap = *text == ',' ? strspn(text, ", ") : 0;
        text += gap;
        more = gap && g_ascii_isdigit(*text);
    }
    if (bracketed && *text++ != ']')
        return false;
    throttle_read(&text, throttle);
    return !*text;
}

GArray *task_list_parse(const char *text, uint32_t *throttle, GError **error)
{
    g_autoptr(GArray) list = ranges_new();
    if (!ranges_read(text, list, throttle)) {
        fault_set(
            error, FAULT__CODE__INVALID_ARRAY,
            "\"%.80s\" is not a list of array tasks: write rising ranges of indexes up to %u, "
            "as in 1-9:2,15",
            text, MAX_ARRAY_INDEX);
        return NULL;
    }
    uint64_t total = ranges_count(list);
    if (total <= MAX_ARRAY_TASKS)
        return g_steal_pointer(&list);
    fault_set(error, FAULT__CODE__INVALID_ARRAY,
              "\"%.80s\" names %" PRIu64 " tasks, and the limit is %u", text, total,
              MAX_ARRAY_TASKS);
    return NULL;
}

static void range_format(GString *out, struct range range)
{
    count_format(out, range.first);
    if (range.last > range.first)
        count_format(g_string_append_c(out, '-'), range.last);
    if (range.step > 1)
        count_format(g_string_append_c(out, ':'), range.step);
}

/* Moves on to what is left from this task, and says whether there is any. */
static bool rest_find(const GArray *ranges, guint *index, int64_t from, struct range *rest)
{
    while (*index < ranges->len && range_at(ranges, *index)->last < from)
        ++*index;
    if (*index == ranges->len)
        return false;
    *rest = *range_at(ranges, *index);
    return range_clip(rest, from, rest->last);
}

void task_list_format(GString *out, const GArray *ranges)
{
    guint index = 0;
    struct range rest;
    bool more = rest_find(ranges, &index, 0, &rest);
    for (const char *separator = ""; more; separator = ",") {
        bool is_spelled = rest.step == 1 || range_count(rest) <= LONGEST_SPELLED_RANGE;
        struct range range = is_spelled ? (struct range){ rest.first, rest.first, 1 } : rest;
        /* Consecutive tasks are printed as one range, even where they are stored in two. */
        while ((more = rest_find(ranges, &index, (int64_t)range.last + 1, &rest)) && is_spelled &&
               rest.first == range.last + 1)
            range.last = rest.step == 1 ? rest.last : rest.first;
        range_format(g_string_append(out, separator), range);
    }
}
