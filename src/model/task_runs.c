#include "model/task_runs.h"

bool run_clip(struct run *run, int64_t low, int64_t high)
{
    int64_t first = run->first;
    if (low > first)
        first += (low - first + run->step - 1) / run->step * run->step;
    high = MIN(high, run->last);
    if (first > high)
        return false;
    run->first = (uint32_t)first;
    run->last = (uint32_t)(high - (high - first) % run->step);
    if (run->first == run->last)
        run->step = 1;
    return true;
}

/* Extends `run` with `next` when together they are evenly spaced. */
static bool run_join(struct run *run, struct run next)
{
    uint32_t gap = next.first - run->last;
    if ((run->first < run->last && run->step != gap) ||
        (next.first < next.last && next.step != gap))
        return false;
    *run = (struct run){ run->first, next.last, gap };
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

/* Narrows the run to the tasks that the other has too, by the Chinese remainder theorem. */
static bool run_meet(struct run *run, struct run other)
{
    if (!run_clip(run, other.first, other.last))
        return false;
    int64_t divisor = common_divisor_of(run->step, other.step), period = other.step / divisor;
    int64_t shortfall = (other.step - (run->first - other.first) % other.step) % other.step;
    if (shortfall % divisor)
        return false;
    if (period <= 1) /* The other has every task of this stretch. */
        return true;
    int64_t steps = shortfall / divisor * inverse_of(run->step / divisor, period) % period;
    int64_t first = run->first + steps * run->step;
    if (first > run->last)
        return false;
    run->first = (uint32_t)first;
    run->step = (uint32_t)MIN(period * run->step, UINT32_MAX);
    return run_clip(run, 0, run->last);
}

GArray *runs_new(void)
{
    return g_array_new(false, false, sizeof(struct run));
}

uint64_t runs_count(const GArray *runs)
{
    uint64_t count = 0;
    for (guint i = 0; i < runs->len; i++)
        count += run_count(*run_at(runs, i));
    return count;
}

guint runs_find(const GArray *runs, uint32_t task)
{
    guint low = 0;
    for (guint high = runs->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (run_at(runs, middle)->last < task)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool runs_next(const GArray *runs, uint32_t from, uint32_t *task)
{
    guint index = runs_find(runs, from);
    if (index == runs->len)
        return false;
    struct run run = *run_at(runs, index);
    run_clip(&run, from, run.last);
    *task = run.first;
    return true;
}

void runs_append(GArray *runs, struct run run)
{
    if (!runs->len || !run_join(run_at(runs, runs->len - 1), run))
        g_array_append_val(runs, run);
}

/* Leaves no run that holds or spans the task, and returns the index that its own run would have. */
static guint runs_split(GArray *runs, uint32_t task)
{
    guint index = runs_find(runs, task);
    if (index == runs->len || run_at(runs, index)->first > task)
        return index;
    struct run before = *run_at(runs, index);
    struct run after = before;
    g_array_remove_index(runs, index);
    if (run_clip(&after, (int64_t)task + 1, after.last))
        g_array_insert_val(runs, index, after);
    if (!run_clip(&before, 0, (int64_t)task - 1))
        return index;
    g_array_insert_val(runs, index, before);
    return index + 1;
}

/* Joins the runs round an index, so that gaps which have been filled cost nothing. */
static void runs_join_near(GArray *runs, guint index)
{
    for (guint i = MIN(index + 2, runs->len - 1); i > 0 && i + 1 >= index; i--)
        if (run_join(run_at(runs, i - 1), *run_at(runs, i)))
            g_array_remove_index(runs, i);
}

void runs_add(GArray *runs, uint32_t task)
{
    struct run run = { task, task, 1 };
    guint index = runs_split(runs, task);
    g_array_insert_val(runs, index, run);
    runs_join_near(runs, index);
}

void runs_remove(GArray *runs, uint32_t task)
{
    runs_split(runs, task);
}

static int run_compare(const void *first, const void *second)
{
    uint32_t left = ((const struct run *)first)->first;
    uint32_t right = ((const struct run *)second)->first;
    return (left > right) - (left < right);
}

static int queued_compare(const void *first, const void *second, void *unused)
{
    return run_compare(first, second);
}

/* Adds runs that overlap or interleave, and uses them up. Fails once no crossing is left. */
static bool runs_merge(GArray *runs, struct run *list, guint count, guint *crossings_left)
{
    GSequence *queue = g_sequence_new(NULL);
    for (guint i = 0; i < count; i++)
        g_sequence_append(queue, &list[i]);
    for (int64_t from = 0; *crossings_left && !g_sequence_is_empty(queue);) {
        GSequenceIter *lowest = g_sequence_get_begin_iter(queue);
        GSequenceIter *next = g_sequence_iter_next(lowest);
        struct run *rest = g_sequence_get(lowest), part = *rest;
        bool goes_whole = rest->step == 1 || g_sequence_iter_is_end(next);
        int64_t bound = goes_whole ? rest->last : ((struct run *)g_sequence_get(next))->first;
        if (run_clip(&part, from, bound)) {
            runs_append(runs, part);
            from = (int64_t)part.last + 1;
        }
        if (run_clip(rest, MAX(from, bound + 1), rest->last)) {
            g_sequence_sort_changed(lowest, queued_compare, NULL);
            --*crossings_left;
        } else {
            g_sequence_remove(lowest);
        }
    }
    g_sequence_free(queue);
    return *crossings_left;
}

bool runs_unite(GArray *runs, GArray *list, guint crossings)
{
    g_array_sort(list, run_compare);
    for (guint start = 0, end; start < list->len; start = end) {
        uint32_t last = run_at(list, start)->last;
        for (end = start + 1; end < list->len && run_at(list, end)->first <= last; end++)
            last = MAX(last, run_at(list, end)->last);
        if (end - start == 1)
            runs_append(runs, *run_at(list, start));
        else if (!runs_merge(runs, run_at(list, start), end - start, &crossings))
            return false;
    }
    return true;
}

/* Appends the tasks of the run that come before the end of `part`, and are not in it. */
static bool rest_append(GArray *runs, struct run run, struct run part, guint limit)
{
    uint32_t step = run.step;
    if (run_clip(&run, 0, (int64_t)part.first - 1))
        runs_append(runs, run);
    if (part.first == part.last || part.step == step)
        return true;
    if (part.step == 2 * step) {
        struct run between = { part.first + step, part.last, part.step };
        run_clip(&between, 0, part.last);
        runs_append(runs, between);
        return true;
    }
    if ((uint64_t)runs->len + run_count(part) > limit)
        return false;
    for (uint32_t task = part.first; task < part.last; task += part.step)
        runs_append(runs, (struct run){ task + step, task + part.step - step, step });
    return true;
}

static bool run_divide(struct run run, const GArray *wanted, GArray *taken, GArray *kept,
                       guint limit)
{
    for (guint i = runs_find(wanted, run.first);
         i < wanted->len && run_at(wanted, i)->first <= run.last; i++) {
        struct run part = run;
        if (!run_meet(&part, *run_at(wanted, i)))
            continue;
        runs_append(taken, part);
        if (kept && !rest_append(kept, run, part, limit))
            return false;
        if (!run_clip(&run, (int64_t)part.last + 1, run.last))
            return true;
    }
    if (kept)
        runs_append(kept, run);
    return true;
}

bool runs_divide(const GArray *runs, const GArray *wanted, GArray *taken, GArray *kept, guint limit)
{
    for (guint i = 0; i < runs->len; i++)
        if (!run_divide(*run_at(runs, i), wanted, taken, kept, limit))
            return false;
    return !kept || kept->len <= limit;
}
