#include "model/dependency.h"

#include "base/fault.h"
#include "base/input_limits.h"
#include "base/text.h"
#include "base/units.h"
#include "model/tasks/set.h"

/* Each task in brackets becomes an item, so a few bytes could otherwise ask for millions. */
enum { MAX_EXPANDED_ITEMS = 10000 };

static const char *const kind_names[] = {
    [DEPEND_AFTER] = "after",
    [DEPEND_AFTER_ANY] = "afterany",
    [DEPEND_AFTER_OK] = "afterok",
    [DEPEND_AFTER_NOT_OK] = "afternotok",
    [DEPEND_AFTER_CORRESPONDING] = "aftercorr",
    [DEPEND_AFTER_BURST_BUFFER] = "afterburstbuffer",
    [DEPEND_SINGLETON] = "singleton",
};

static const char *const state_marks[] = {
    [DEPENDENCY_UNFULFILLED] = "(unfulfilled)",
    [DEPENDENCY_FAILED] = "(failed)",
};

static bool kind_read(const char **text, enum dependency_kind *kind)
{
    for (*kind = 0; *kind < G_N_ELEMENTS(kind_names); ++*kind) {
        const char *rest = *text;
        if (text_skip(&rest, kind_names[*kind]) && !g_ascii_isalpha(*rest)) {
            *text = rest;
            return true;
        }
    }
    return false;
}

static bool bounded_read(const char **text, uint32_t max, uint32_t *value)
{
    uint64_t number = 0;
    if (!digits_read(text, &number) || number > max)
        return false;
    *value = (uint32_t)number;
    return true;
}

/* Reads "[1-4]" into `tasks`, or one index into the item. */
static bool tasks_read(const char **text, struct dependency *item, struct task_set **tasks)
{
    const char *end = **text == '[' ? strchr(*text, ']') : NULL;
    if (!end)
        return bounded_read(text, MAX_ARRAY_INDEX, &item->task);
    g_autofree char *list = g_strndup(*text, (size_t)(end + 1 - *text));
    *text = end + 1;
    return (*tasks = task_set_parse(list, NULL, NULL));
}

static bool target_read(const char **text, struct dependency *item, struct task_set **tasks)
{
    *text += strspn(*text, " ");
    if (!digits_read(text, &item->job_id) || item->job_id == 0 || item->job_id > INT64_MAX)
        return false;
    if (text_skip(text, "_*")) {
        item->target = TARGET_ARRAY;
    } else if (text_skip(text, "_")) {
        item->target = TARGET_TASK;
        if (!tasks_read(text, item, tasks))
            return false;
    }
    return !text_skip(text, "+") || bounded_read(text, INT32_MAX, &item->minutes);
}

static bool clause_refuse(const char *clause, GError **error)
{
    return fault_set(error, FAULT__CODE__DEPENDENCY,
                     "\"%.80s\" is not a dependency, such as afterok:7, afterany:7_3:8, "
                     "after:7+10, afternotok:7, aftercorr:7 or singleton",
                     clause);
}

/* Adds the item, or a copy of it for each of the tasks. */
static bool items_add(GArray *items, struct dependency item, const struct task_set *tasks,
                      GError **error)
{
    if (!tasks)
        return g_array_append_val(items, item);
    if (items->len + task_set_count(tasks) > MAX_EXPANDED_ITEMS)
        return fault_set(error, FAULT__CODE__DEPENDENCY,
                         "with its ranges the list names over %d tasks: wait for the whole array",
                         MAX_EXPANDED_ITEMS);
    for (uint32_t from = 0; task_set_next(tasks, from, &item.task); from = item.task + 1)
        g_array_append_val(items, item);
    return true;
}

/* Reads "afterok:7:8", "singleton", or a bare id, which stands for afterany. */
static bool clause_read(const char **text, GArray *items, GError **error)
{
    const char *clause = *text;
    enum dependency_kind kind = DEPEND_AFTER_ANY;
    if (!g_ascii_isdigit(**text) &&
        !(kind_read(text, &kind) && (kind == DEPEND_SINGLETON || text_skip(text, ":"))))
        return clause_refuse(clause, error);
    do {
        struct dependency item = { .kind = kind };
        g_autoptr(TaskSet) tasks = NULL;
        if (kind != DEPEND_SINGLETON && !target_read(text, &item, &tasks))
            return clause_refuse(clause, error);
        if (text_skip(text, state_marks[DEPENDENCY_FAILED]))
            item.state = DEPENDENCY_FAILED;
        else
            text_skip(text, state_marks[DEPENDENCY_UNFULFILLED]);
        if (!items_add(items, item, tasks, error))
            return false;
    } while (kind != DEPEND_SINGLETON && text_skip(text, ":"));
    return strchr(",?", **text) || clause_refuse(clause, error);
}

struct dependency_list *dependency_list_parse(const char *text, GError **error)
{
    g_autoptr(GArray) items = g_array_new(false, false, sizeof(struct dependency));
    for (const char *rest = g_str_equal(text, "0") ? "" : text; *rest; rest += *rest != '\0')
        if (!clause_read(&rest, items, error))
            return NULL;
    struct dependency_list *list = g_malloc(sizeof(*list) + items->len * sizeof(*list->items));
    list->any = strchr(text, '?'); /* As in Slurm, one question mark overrules any commas. */
    list->count = items->len;
    for (guint i = 0; i < items->len; i++)
        list->items[i] = g_array_index(items, struct dependency, i);
    return list;
}

void dependency_format(GString *out, const struct dependency *dependency)
{
    g_string_append(out, kind_names[dependency->kind]);
    if (dependency->kind == DEPEND_SINGLETON)
        return;
    count_format(g_string_append_c(out, ':'), dependency->job_id);
    if (dependency->target == TARGET_ARRAY)
        g_string_append(out, "_*");
    if (dependency->target == TARGET_TASK)
        count_format(g_string_append_c(out, '_'), dependency->task);
    if (dependency->minutes)
        count_format(g_string_append_c(out, '+'), dependency->minutes);
}

void dependency_list_format(GString *out, const struct dependency_list *list)
{
    if (dependency_list_state(list) == DEPENDENCY_FULFILLED)
        return;
    size_t start = out->len;
    for (const struct dependency *item = list->items; item < list->items + list->count; item++) {
        if (item->state == DEPENDENCY_FULFILLED)
            continue;
        if (out->len > start)
            g_string_append_c(out, list->any ? '?' : ',');
        dependency_format(out, item);
        g_string_append(out, state_marks[item->state]);
    }
}

enum dependency_state dependency_list_state(const struct dependency_list *list)
{
    /* One item in the deciding state settles the list. The opposite verdict needs all of them. */
    enum dependency_state deciding = list->any ? DEPENDENCY_FULFILLED : DEPENDENCY_FAILED;
    enum dependency_state state = list->any ? DEPENDENCY_FAILED : DEPENDENCY_FULFILLED;
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].state == deciding)
            return deciding;
        if (list->items[i].state == DEPENDENCY_UNFULFILLED)
            state = DEPENDENCY_UNFULFILLED;
    }
    return state;
}
