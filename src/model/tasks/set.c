/*
 * A set is kept as ranges while they are few. Interleaved strides give millions of ranges, and then
 * it is kept as a bit mask, on which any operation takes about a millisecond. Only a set that is
 * too wide for a mask stays as ranges however many they are.
 */
#include "model/tasks/set.h"

#include "base/fault.h"
#include "base/input_limits.h"
#include "model/tasks/list.h"
#include "model/tasks/mask.h"

enum {
    QUICK_CROSSINGS = 2000, /* Past this, ranges are united sooner in a mask. */
    SHOWN_RANGES = 100,     /* Of a mask, for people to read. */
};

#define MASK_MARK '@'

struct task_set {
    GArray *ranges;         /* Empty if there is a mask. */
    struct task_mask *mask; /* Or NULL. */
    uint32_t count;
};

static bool span_fits_mask(uint32_t first, uint32_t last)
{
    return last - first < MAX_MASK_SPAN;
}

static uint32_t set_min(const struct task_set *set)
{
    uint32_t first = 0;
    task_set_next(set, 0, &first);
    return first;
}

static bool set_fits_mask(const struct task_set *set)
{
    return span_fits_mask(set_min(set), task_set_max(set));
}

static void mask_add_ranges(struct task_mask *mask, const GArray *ranges)
{
    for (guint i = 0; i < ranges->len; i++)
        task_mask_add_range(mask, *range_at(ranges, i));
}

static void mask_add_set(struct task_mask *mask, const struct task_set *set)
{
    if (set->mask)
        task_mask_add_mask(mask, set->mask);
    mask_add_ranges(mask, set->ranges);
}

/* The set's tasks in a window from first to last. */
static struct task_mask *mask_of(const struct task_set *set, uint32_t first, uint32_t last)
{
    struct task_mask *mask = task_mask_new(first, last);
    mask_add_set(mask, set);
    return mask;
}

static GArray *ranges_of(const struct task_set *set)
{
    GArray *ranges = g_array_append_vals(ranges_new(), set->ranges->data, set->ranges->len);
    if (set->mask)
        task_mask_list(set->mask, ranges, G_MAXUINT);
    return ranges;
}

/* Changes to a mask, if it has too many ranges and is not too wide. */
static void set_compact(struct task_set *set)
{
    if (set->ranges->len <= MAX_TASK_RANGES || !set_fits_mask(set))
        return;
    set->mask = mask_of(set, set_min(set), task_set_max(set));
    g_array_unref(set->ranges);
    set->ranges = ranges_new();
}

/* Takes the ranges. */
static struct task_set *set_from_ranges(GArray *ranges)
{
    struct task_set *set = g_new(struct task_set, 1);
    *set = (struct task_set){ ranges, NULL, (uint32_t)ranges_count(ranges) };
    set_compact(set);
    return set;
}

/* Appends the one range that the mask amounts to, if its tasks are evenly spaced. */
static bool even_range_find(const struct task_mask *mask, uint32_t count, GArray *ranges)
{
    struct range range = { 0 };
    if (count < 2 || !task_mask_next(mask, 0, &range.first))
        return false;
    range.last = task_mask_max(mask);
    range.step = (range.last - range.first) / (count - 1);
    if (range.first + range.step * (count - 1) != range.last)
        return false;
    g_autoptr(TaskMask) even =
        task_mask_new(mask->origin, mask->origin + (uint32_t)mask->bits->size - 1);
    task_mask_add_range(even, range);
    return bitmap_equals(even->bits, mask->bits) && g_array_append_val(ranges, range);
}

/* Takes the mask, and keeps it only if ranges will not do. */
static struct task_set *set_from_mask(struct task_mask *mask)
{
    struct task_set *set = g_new(struct task_set, 1);
    *set = (struct task_set){ ranges_new(), mask, (uint32_t)bitmap_count(mask->bits) };
    if (even_range_find(mask, set->count, set->ranges) ||
        task_mask_list(mask, set->ranges, MAX_TASK_RANGES)) {
        g_clear_pointer(&set->mask, task_mask_free);
    } else {
        g_array_unref(set->ranges);
        set->ranges = ranges_new();
    }
    return set;
}

/* Takes `contents`. */
static void set_replace(struct task_set *set, struct task_set *contents)
{
    struct task_set old = *set;
    *set = *contents;
    *contents = old;
    task_set_free(contents);
}

struct task_set *task_set_new(void)
{
    return set_from_ranges(ranges_new());
}

struct task_set *task_set_copy(const struct task_set *set)
{
    struct task_set *copy = task_set_new();
    g_array_append_vals(copy->ranges, set->ranges->data, set->ranges->len);
    copy->mask = set->mask ? mask_of(set, set_min(set), task_set_max(set)) : NULL;
    copy->count = set->count;
    return copy;
}

void task_set_free(struct task_set *set)
{
    if (!set)
        return;
    g_array_unref(set->ranges);
    task_mask_free(set->mask);
    g_free(set);
}

/* The set of some ranges that may overlap. NULL if it is wide, and they cross that many times. */
static struct task_set *list_unite(GArray *list, guint wide_crossings)
{
    uint32_t first = UINT32_MAX, last = 0;
    for (guint i = 0; i < list->len; i++) {
        first = MIN(first, range_at(list, i)->first);
        last = MAX(last, range_at(list, i)->last);
    }
    bool fits = span_fits_mask(first, last);
    g_autoptr(GArray) ranges = ranges_new();
    if (!fits || list->len <= MAX_TASK_RANGES) {
        g_autoptr(GArray) spent = g_array_append_vals(ranges_new(), list->data, list->len);
        if (ranges_unite(ranges, spent, fits ? QUICK_CROSSINGS : wide_crossings))
            return set_from_ranges(g_steal_pointer(&ranges));
    }
    if (!fits)
        return NULL;
    struct task_mask *mask = task_mask_new(first, last);
    mask_add_ranges(mask, list);
    return set_from_mask(mask);
}

static struct task_set *masked_parse(const char *text, GError **error)
{
    struct task_mask *mask = task_mask_parse(strchr(text, MASK_MARK) + 1);
    g_autoptr(TaskSet) set = mask ? set_from_mask(mask) : NULL;
    if (set && set->count && set->count <= MAX_ARRAY_TASKS && set_fits_mask(set))
        return g_steal_pointer(&set);
    fault_set(error, FAULT__CODE__INVALID_ARRAY, "\"%.80s\" is not a list of array tasks", text);
    return NULL;
}

struct task_set *task_set_parse(const char *text, uint32_t *throttle, GError **error)
{
    if (!throttle && strchr(text, MASK_MARK))
        return masked_parse(text, error);
    g_autoptr(GArray) list = task_list_parse(text, throttle, error);
    struct task_set *set = list ? list_unite(list, MAX_TASK_RANGES) : NULL;
    if (list && !set)
        fault_set(error, FAULT__CODE__INVALID_ARRAY,
                  "the ranges of \"%.80s\" cross each other %u times or more, which is the limit "
                  "for indexes that lie %u or more apart",
                  text, MAX_TASK_RANGES, MAX_MASK_SPAN);
    return set;
}

void task_set_format(GString *out, const struct task_set *set)
{
    if (!set->mask) {
        task_list_format(out, set->ranges);
        return;
    }
    g_autoptr(GArray) shown = ranges_new();
    bool is_whole = task_mask_list(set->mask, shown, SHOWN_RANGES);
    task_list_format(out, shown);
    if (!is_whole)
        task_mask_format(g_string_append_c(g_string_append(out, ",..."), MASK_MARK), set->mask);
}

size_t task_text_readable_length(const char *text)
{
    return (size_t)(strchrnul(text, MASK_MARK) - text);
}

uint32_t task_set_count(const struct task_set *set)
{
    return set->count;
}

size_t task_set_bytes(const struct task_set *set)
{
    return set->mask ? set->mask->bits->size / 8 : set->ranges->len * sizeof(struct range);
}

bool task_set_next(const struct task_set *set, uint32_t from, uint32_t *task)
{
    return set->mask ? task_mask_next(set->mask, from, task) : ranges_next(set->ranges, from, task);
}

bool task_set_contains(const struct task_set *set, uint32_t task)
{
    const struct task_mask *mask = set->mask;
    if (mask)
        return task_mask_covers(mask, task) && bitmap_test(mask->bits, task - mask->origin);
    uint32_t found;
    return ranges_next(set->ranges, task, &found) && found == task;
}

uint32_t task_set_max(const struct task_set *set)
{
    return set->mask ? task_mask_max(set->mask) : range_at(set->ranges, set->ranges->len - 1)->last;
}

uint32_t task_set_step(const struct task_set *set)
{
    return set->ranges->len == 1 ? range_at(set->ranges, 0)->step : 1;
}

/* Widens the mask's window to take in the task, or else goes back to ranges. */
static void room_make(struct task_set *set, uint32_t task)
{
    uint32_t first = MIN(set_min(set), task), last = MAX(task_set_max(set), task);
    g_autoptr(TaskMask) old = set->mask;
    if (span_fits_mask(first, last)) {
        set->mask = mask_of(set, first, last);
    } else {
        task_mask_list(old, set->ranges, G_MAXUINT);
        set->mask = NULL;
    }
}

void task_set_add(struct task_set *set, uint32_t task)
{
    if (task_set_contains(set, task))
        return;
    if (set->mask && !task_mask_covers(set->mask, task))
        room_make(set, task);
    if (set->mask)
        bitmap_set(set->mask->bits, task - set->mask->origin);
    else
        ranges_add(set->ranges, task);
    set->count++;
    set_compact(set);
}

void task_set_remove(struct task_set *set, uint32_t task)
{
    if (!task_set_contains(set, task))
        return;
    if (set->mask)
        bitmap_clear(set->mask->bits, task - set->mask->origin);
    else
        ranges_remove(set->ranges, task);
    if (--set->count <= MAX_TASK_RANGES && set->mask)
        set_replace(set, set_from_ranges(ranges_of(set)));
    set_compact(set);
}

void task_set_merge(struct task_set *set, const struct task_set *other)
{
    if (other->count == 1)
        task_set_add(set, set_min(other));
    if (other->count <= 1)
        return;
    if (!set->count) {
        set_replace(set, task_set_copy(other));
        return;
    }
    uint32_t first = MIN(set_min(set), set_min(other));
    uint32_t last = MAX(task_set_max(set), task_set_max(other));
    if ((set->mask || other->mask) && span_fits_mask(first, last)) {
        struct task_mask *mask = mask_of(set, first, last);
        mask_add_set(mask, other);
        set_replace(set, set_from_mask(mask));
        return;
    }
    g_autoptr(GArray) list = ranges_of(set);
    g_autoptr(GArray) more = ranges_of(other);
    set_replace(set, list_unite(g_array_append_vals(list, more->data, more->len), G_MAXUINT));
}

struct task_set *task_set_common(const struct task_set *set, const struct task_set *wanted)
{
    if (!set->mask && !wanted->mask) {
        GArray *taken = ranges_new();
        ranges_divide(set->ranges, wanted->ranges, taken, NULL, G_MAXUINT);
        return set_from_ranges(taken);
    }
    if (!set->count || !wanted->count)
        return task_set_new();
    uint32_t first = MAX(set_min(set), set_min(wanted));
    uint32_t last = MIN(task_set_max(set), task_set_max(wanted));
    if (first > last)
        return task_set_new();
    struct task_mask *mask = mask_of(set, first, last);
    g_autoptr(TaskMask) other = mask_of(wanted, first, last);
    bitmap_and(mask->bits, other->bits);
    return set_from_mask(mask);
}

bool task_set_intersects(const struct task_set *first, const struct task_set *second)
{
    g_autoptr(TaskSet) common = task_set_common(first, second);
    return common->count > 0;
}

/* What the wanted tasks leave of the set, worked out on ranges. NULL past the limit. */
static struct task_set *rest_by_ranges(const struct task_set *set, const struct task_set *wanted,
                                       guint limit)
{
    g_autoptr(GArray) own = ranges_of(set);
    g_autoptr(GArray) others = ranges_of(wanted);
    g_autoptr(GArray) taken = ranges_new();
    g_autoptr(GArray) kept = ranges_new();
    return ranges_divide(own, others, taken, kept, limit) ? set_from_ranges(g_steal_pointer(&kept))
                                                          : NULL;
}

static struct task_set *rest_by_mask(const struct task_set *set, const struct task_set *wanted)
{
    uint32_t first = set_min(set), last = task_set_max(set);
    struct task_mask *mask = mask_of(set, first, last);
    g_autoptr(TaskMask) other = mask_of(wanted, first, last);
    bitmap_and_not(mask->bits, other->bits);
    return set_from_mask(mask);
}

struct task_set *task_set_extract(struct task_set *set, const struct task_set *wanted)
{
    struct task_set *taken = task_set_common(set, wanted);
    if (!taken->count)
        return taken;
    struct task_set *kept = NULL;
    if (!set_fits_mask(set))
        kept = rest_by_ranges(set, taken, G_MAXUINT);
    else if (!set->mask && !taken->mask)
        kept = rest_by_ranges(set, taken, MAX_TASK_RANGES);
    set_replace(set, kept ?: rest_by_mask(set, taken));
    return taken;
}

uint64_t task_set_cuts(const struct task_set *set, const struct task_set *subset)
{
    if (set->mask || subset->mask)
        return set->count;
    uint64_t cuts = set->ranges->len;
    for (guint i = 0; i < subset->ranges->len; i++) {
        struct range part = *range_at(subset->ranges, i);
        bool is_solid =
            part.step == range_at(set->ranges, ranges_find(set->ranges, part.first))->step;
        cuts += is_solid ? 1 : range_count(part);
    }
    return cuts;
}
