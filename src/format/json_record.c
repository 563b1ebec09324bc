#include "format/json_record.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/fault.h"
#include "cli/tool.h"
#include "client/client.h"
#include "format/table.h"

/* Slurm's versions of the shape. One set of members serves them all. */
static const char *const versions[] = {
    "v0.0.41", "v0.0.42", "v0.0.43", "v0.0.44", "v0.0.45", NULL
};

static struct {
    const char *version;
    unsigned depth;
    bool has_records;
} document = { "v0.0.45" };

bool option_set_json(void *target, const struct option_def *option, const char *value,
                     GError **error)
{
    if (g_strcmp0(value, "list") == 0) {
        for (const char *const *version = versions; *version; version++)
            puts(*version);
        exit(EXIT_SUCCESS);
    }
    if (value && g_strv_contains(versions, value))
        document.version = value;
    else if (value && !g_str_equal(value, "latest"))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "\"%.80s\" is not one of the versions that --json=list shows", value);
    return option_set_flag(target, option, value, error);
}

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
    limit_open(out, key, cell.kind >= CELL_COUNT, is_infinite);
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

void json_document_begin(const char *path)
{
    g_auto(GStrv) keys = g_strsplit(path, ".", -1);
    for (document.depth = 0; keys[document.depth]; document.depth++)
        printf("{\"%s\":", keys[document.depth]);
    putchar('[');
    document.has_records = false;
}

void json_record_append(GString *out, const struct json_member *members, const void *row)
{
    g_string_append(out, document.has_records ? ",\n" : "\n");
    document.has_records = true;
    json_object_append(out, NULL, members, row);
}

static void release_write(GString *out, const struct json_member *member, const void *row)
{
    g_auto(GStrv) parts = g_strsplit(SLURM_VERSION, ".", -1);
    json_open(out, member->key, '{');
    json_open(out, "version", '{');
    json_text_append(out, "major", parts[0]);
    json_text_append(out, "minor", parts[1]);
    json_text_append(out, "micro", parts[2]);
    json_close(out, '}');
    json_text_append(out, "release", SLURM_VERSION);
    json_text_append(out, "cluster", client_cluster_name());
    json_close(out, '}');
}

static struct cell parser_name(const void *row)
{
    return cell_printf("data_parser/%s", document.version);
}

static struct cell caller_name(const void *row)
{
    return cell_text(user_name(getuid()));
}

static struct cell caller_group(const void *row)
{
    return cell_text(group_name(getgid()));
}

static const struct json_member meta_members[] = {
    JSON_OBJECT("plugin", { "data_parser", json_as_text, parser_name }),
    JSON_OBJECT("client", { "user", json_as_text, caller_name },
                { "group", json_as_text, caller_group }),
    { "slurm", release_write },
    { 0 },
};

static void remarks_append(GString *out, const char *key, const char *const *texts, size_t count)
{
    json_open(out, key, '[');
    for (size_t i = 0; i < count; i++) {
        json_open(out, NULL, '{');
        json_text_append(out, "description", texts[i]);
        json_text_append(out, "source", tool_name());
        json_close(out, '}');
    }
    json_close(out, ']');
}

void json_document_finish(GString *out, const char *failure)
{
    const GPtrArray *notes = tool_notes();
    json_limit_append(out, "last_update", cell_count(time(NULL)));
    json_object_append(out, "meta", meta_members, NULL);
    remarks_append(out, "errors", &failure, failure != NULL);
    remarks_append(out, "warnings", (const char *const *)notes->pdata, failure ? 0 : notes->len);
    output_flush(g_string_append(out, "}\n"));
}

void json_document_end(const char *failure)
{
    g_autoptr(GString) out = g_string_new("\n]");
    while (--document.depth)
        json_close(out, '}');
    json_document_finish(out, failure);
}
