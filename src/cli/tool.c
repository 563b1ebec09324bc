#include "cli/tool.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fault.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"

enum { OUTPUT_BLOCK_SIZE = 60 << 10 };

static GPtrArray *notes;

const char *tool_name(void)
{
    return g_get_prgname();
}

static void line_print(const char *kind, const char *text)
{
    g_autoptr(GString) safe = g_string_new(NULL);
    text_append_safe(safe, text);
    /* Where the two streams are one, this keeps the lines in the order that they were written. */
    fflush(stdout);
    fprintf(stderr, "%s: %s%s\n", tool_name(), kind, safe->str);
}

void tool_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    line_print("error: ", text);
}

void tool_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    line_print("", text);
}

GPtrArray *tool_notes(void)
{
    if (!notes)
        notes = g_ptr_array_new_with_free_func(g_free);
    return notes;
}

void tool_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(tool_notes(), g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void tool_suggest(const char *typed, const GPtrArray *words)
{
    char *suggestion = text_suggestion(typed, words);
    if (suggestion)
        g_ptr_array_add(tool_notes(), suggestion);
}

void tool_notes_show(bool failed)
{
    if (!notes)
        return;
    if (failed || isatty(STDERR_FILENO))
        for (guint i = 0; i < notes->len; i++)
            line_print("note: ", notes->pdata[i]);
    g_ptr_array_set_size(notes, 0);
}

static void fault_lines_print(const char *prefix, const GError *error)
{
    if (fault_code(error) == FAULT__CODE__OVER_QUOTA)
        tool_error("%.*s", (int)strcspn(error->message, ":"), error->message);
    fprintf(stderr, "%s%s\n", prefix, fault_line(fault_code(error)));
}

void tool_fault(const char *prefix, const GError *error)
{
    fflush(stdout);
    fault_lines_print(prefix, error);
    if (*error->message)
        tool_note("%s", error->message);
}

void tool_fault_last(const char *prefix, const GError *error)
{
    if (isatty(STDERR_FILENO)) {
        tool_fault(prefix, error);
        return;
    }
    if (*error->message)
        tool_note("%s", error->message);
    tool_notes_show(true);
    fault_lines_print(prefix, error);
}

bool tool_failure(GError *error)
{
    g_auto(GStrv) lines = g_strsplit(error->message, "\n", -1);
    for (char **line = lines; *line; line++)
        line_print("error: ", *line);
    g_error_free(error);
    return false;
}

void tool_version_print(void)
{
    puts("slurm " SLURM_VERSION "\ndrover " DROVER_VERSION);
}

void output_flush_if_full(GString *out)
{
    if (out->len >= OUTPUT_BLOCK_SIZE)
        output_flush(out);
}

void output_flush(GString *out)
{
    fflush(stdout);
    if (!fd_write(STDOUT_FILENO, out->str, out->len)) {
        tool_error("cannot write to standard output: %s", g_strerror(errno));
        exit(EXIT_FAILURE);
    }
    g_string_truncate(out, 0);
}

bool output_file_write(const char *path, const void *bytes, size_t size, GError **error)
{
    FILE *file = fopen(path, "we");
    bool is_written = file && fwrite(bytes, 1, size, file) == size;
    return (file && fclose(file) == 0 && is_written) ||
           fault_set_errno(error, "cannot write %s", path);
}

static void client_note_take(void *context, enum client_note_kind kind, const char *text)
{
    if (kind == CLIENT_NOTE_ADVICE)
        tool_note("%s", text);
    else
        line_print(kind == CLIENT_NOTE_REFUSAL ? "error: " : "", text);
}

struct client *tool_client(void)
{
    static struct client *client;
    return client = client ?: client_new(client_note_take, NULL);
}

struct arena *tool_arena(void)
{
    static struct arena *arena;
    return arena = arena ?: arena_new();
}

Reply *tool_call(Request *request, GError **error)
{
    return client_call(tool_client(), request, tool_arena(), error);
}

void tool_step_wait_report(void *quiet)
{
    if (*(const bool *)quiet)
        g_ptr_array_set_size(tool_notes(), 0);
    tool_notes_show(true);
}

static const char *name_remember(GHashTable **names, unsigned id, const char *(*look_up)(unsigned))
{
    if (!*names)
        *names = g_hash_table_new(NULL, NULL);
    char *name = g_hash_table_lookup(*names, GUINT_TO_POINTER(id));
    if (!name) {
        name = g_strdup(look_up(id)) ?: g_strdup_printf("%u", id);
        g_hash_table_insert(*names, GUINT_TO_POINTER(id), name);
    }
    return name;
}

static const char *user_look_up(unsigned uid)
{
    const struct passwd *user = getpwuid(uid);
    return user ? user->pw_name : NULL;
}

static const char *group_look_up(unsigned gid)
{
    const struct group *group = getgrgid(gid);
    return group ? group->gr_name : NULL;
}

const char *user_name(uid_t uid)
{
    static GHashTable *names;
    return name_remember(&names, uid, user_look_up);
}

const char *job_user_name(const Job *job)
{
    return *job->user ? job->user : user_name(job->uid);
}

const char *group_name(gid_t gid)
{
    static GHashTable *names;
    return name_remember(&names, gid, group_look_up);
}

static bool id_parse(const char *text, const char *kind, uint32_t *id, GError **error)
{
    uint64_t number;
    if (!count_parse(text, 0, UINT32_MAX - 1, &number, NULL))
        return fault_set(error, FAULT__CODE__INVALID_USER, "there is no %s \"%s\"", kind, text);
    *id = (uint32_t)number;
    return true;
}

bool user_parse(const char *text, uint32_t *uid, GError **error)
{
    const struct passwd *user = getpwnam(text);
    if (user)
        *uid = user->pw_uid;
    return user || id_parse(text, "user", uid, error);
}

bool group_parse(const char *text, uint32_t *gid, GError **error)
{
    const struct group *group = getgrnam(text);
    if (group)
        *gid = group->gr_gid;
    return group || id_parse(text, "group", gid, error);
}
