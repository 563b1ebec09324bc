#include "cli/json_document.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/fault.h"
#include "cli/tool.h"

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
    json_text_append(out, "cluster", client_cluster_name(tool_client()));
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
