#include "format/json_record.h"

#include <math.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "base/units.h"

static const char *cell_words(struct cell cell)
{
    return cell.kind == CELL_PLACEHOLDER ? NULL : cell.text;
}

void json_as_text(GString *out, const struct json_member *member, const void *row)
{
    json_text_append(out, member->key, cell_words(member->get(row)));
}

void json_count(GString *out, const struct json_member *member, const void *row)
{
    json_integer_append(out, member->key, member->get(row).number);
}

void json_as_flag(GString *out, const struct json_member *member, const void *row)
{
    json_flag_append(out, member->key, member->get(row).number);
}

void json_as_words(GString *out, const struct json_member *member, const void *row)
{
    json_words_append(out, member->key, cell_words(member->get(row)), ',');
}

static void limit_open(GString *out, const char *key, bool is_set, bool is_infinite)
{
    json_open(out, key, '{');
    json_flag_append(out, "set", is_set && !is_infinite);
    json_flag_append(out, "infinite", is_infinite);
}

void json_limit_append(GString *out, const char *key, struct cell cell)
{
    bool is_infinite = cell.number == INT64_MAX;
    limit_open(out, key, cell_is_numeric(&cell), is_infinite);
    json_integer_append(out, "number", is_infinite ? 0 : cell.number);
    json_close(out, '}');
}

void json_real_limit_append(GString *out, const char *key, double number)
{
    limit_open(out, key, !isnan(number), isinf(number));
    json_real_append(out, "number", isfinite(number) ? number : 0);
    json_close(out, '}');
}

void json_as_limit(GString *out, const struct json_member *member, const void *row)
{
    json_limit_append(out, member->key, member->get(row));
}

void json_as_minutes(GString *out, const struct json_member *member, const void *row)
{
    struct cell cell = member->get(row);
    json_limit_append(out, member->key,
                      cell.kind == CELL_DURATION ? cell_count(cell.number / 60) : cell);
}

void json_as_amount(GString *out, const struct json_member *member, const void *row)
{
    struct cell cell = member->get(row);
    json_limit_append(out, member->key, cell.number == INT64_MAX ? cell_count(0) : cell);
}

void json_as_exit_code(GString *out, const struct json_member *member, const void *row)
{
    int status = (int)member->get(row).number;
    bool signalled = WIFSIGNALED(status);
    json_open(out, member->key, '{');
    json_words_append(out, "status", signalled ? "SIGNALED" : status ? "ERROR" : "SUCCESS", ',');
    json_limit_append(out, "return_code",
                      signalled ? cell_absent() : cell_count(WEXITSTATUS(status)));
    json_open(out, "signal", '{');
    json_limit_append(out, "id", signalled ? cell_count(WTERMSIG(status)) : cell_absent());
    json_text_append(out, "name", signalled ? signal_short_name(WTERMSIG(status)) : NULL);
    json_close(out, '}');
    json_close(out, '}');
}

/* Slurm numbers these alike at every site. The others have no number here, and get 0. */
static int tres_id(const char *type)
{
    static const char *const types[] = { "cpu",     "mem", "energy", "node",
                                         "billing", "fs",  "vmem",   "pages" };
    for (int i = 0; i < (int)G_N_ELEMENTS(types); i++)
        if (g_str_equal(type, types[i]))
            return i + 1;
    return 0;
}

void json_tres_append(GString *out, const char *type, const char *name, uint64_t count)
{
    json_open(out, NULL, '{');
    json_text_append(out, "type", type);
    json_text_append(out, "name", name);
    int id = g_strcmp0(name, "lustre") ? tres_id(type) : 0;
    if (id)
        json_integer_append(out, "id", id);
    json_integer_append(out, "count", (int64_t)count);
    json_close(out, '}');
}

void json_tres_item_append(GString *out, const char *resource, uint64_t count)
{
    g_autofree char *type = g_strdup(resource);
    char *name = type;
    strsep(&name, "/");
    json_tres_append(out, type, name, count);
}

void json_as_tres(GString *out, const struct json_member *member, const void *row)
{
    g_autofree char *list = g_strdup(cell_words(member->get(row)));
    json_open(out, member->key, '[');
    for (char *rest = list, *amount; (amount = strsep(&rest, ","));) {
        char *name = strsep(&amount, "=");
        const char *type = strsep(&name, "/");
        uint64_t count;
        if (amount && (g_str_equal(type, "mem") ? memory_parse(amount, &count, NULL)
                                                : count_parse(amount, 0, INT64_MAX, &count, NULL)))
            json_tres_append(out, type, name, count);
    }
    json_close(out, ']');
}

void json_object_append(GString *out, const char *key, const struct json_member *members,
                        const void *row)
{
    json_open(out, key, '{');
    for (; members->key; members++)
        members->write(out, members, row);
    json_close(out, '}');
}

void json_nested(GString *out, const struct json_member *member, const void *row)
{
    json_object_append(out, member->key, member->members, row);
}
