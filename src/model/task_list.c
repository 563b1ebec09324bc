#include "model/task_list.h"

#include "model/bounds.h"
#include "model/fault.h"
#include "model/units.h"

/* Up to this many evenly spaced tasks are listed one by one, as Slurm lists them. */
enum { LONGEST_SPELLED_RUN = 6 };

static bool run_read(const char **text, struct run *run)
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
    *run = (struct run){ (uint32_t)first, (uint32_t)last, (uint32_t)step };
    return run_clip(run, 0, run->last);
}

/* As in Slurm, the first limit counts, and "%" alone sets none. */
static void throttle_read(const char **text, uint32_t *throttle)
{
    uint64_t limit;
    if (throttle && **text == '%' && (++*text, digits_read(text, &limit)) && !*throttle)
        *throttle = (uint32_t)MIN(limit, MAX_ARRAY_TASKS);
}

/* Scripts build these lists in loops, which leave spare commas and blanks. */
static bool runs_read(const char *text, GArray *runs, uint32_t *throttle)
{
    if (throttle)
        *throttle = 0;
    bool bracketed = *text == '[';
    text += bracketed;
    text += strspn(text, ", ");
    for (bool more = true; more;) {
        struct run run;
        if (!run_read(&text, &run))
            return false;
        g_array_append_val(runs, run);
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
    g_autoptr(GArray) list = runs_new();
    if (!runs_read(text, list, throttle)) {
        fault_set(
            error, FAULT__CODE__INVALID_ARRAY,
            "\"%.80s\" is not a list of array tasks: write rising ranges of indexes up to %u, "
            "as in 1-9:2,15",
            text, MAX_ARRAY_INDEX);
        return NULL;
    }
    uint64_t total = runs_count(list);
    if (total <= MAX_ARRAY_TASKS)
        return g_steal_pointer(&list);
    fault_set(error, FAULT__CODE__INVALID_ARRAY,
              "\"%.80s\" names %" PRIu64 " tasks, and the limit is %u", text, total,
              MAX_ARRAY_TASKS);
    return NULL;
}

static void run_format(GString *out, struct run run)
{
    count_format(out, run.first);
    if (run.last > run.first)
        count_format(g_string_append_c(out, '-'), run.last);
    if (run.step > 1)
        count_format(g_string_append_c(out, ':'), run.step);
}

/* Moves on to what is left from this task, and says whether there is any. */
static bool rest_find(const GArray *runs, guint *index, int64_t from, struct run *rest)
{
    while (*index < runs->len && run_at(runs, *index)->last < from)
        ++*index;
    if (*index == runs->len)
        return false;
    *rest = *run_at(runs, *index);
    return run_clip(rest, from, rest->last);
}

void task_list_format(GString *out, const GArray *runs)
{
    guint index = 0;
    struct run rest;
    bool more = rest_find(runs, &index, 0, &rest);
    for (const char *separator = ""; more; separator = ",") {
        bool is_spelled = rest.step == 1 || run_count(rest) <= LONGEST_SPELLED_RUN;
        struct run run = is_spelled ? (struct run){ rest.first, rest.first, 1 } : rest;
        /* Neighbours are one range even where they lie in two runs. */
        while ((more = rest_find(runs, &index, (int64_t)run.last + 1, &rest)) && is_spelled &&
               rest.first == run.last + 1)
            run.last = rest.step == 1 ? rest.last : rest.first;
        run_format(g_string_append(out, separator), run);
    }
}
