#include "config/file.h"

#include <glob.h>
#include <sys/stat.h>

#include "base/fault.h"
#include "base/text.h"

#define BLANKS " \t\r\f\v"
#define NO_BREAK_SPACE "\xC2\xA0"
#define KEY_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_."

enum { MAX_FILE_BYTES = 256 << 20 };

struct reader {
    GPtrArray *lines;
    GStringChunk *strings;
    const char *cluster_name;
    bool skips_errors;
};

/* A file that is being read, and its current line with any continuations joined. */
struct source {
    const struct source *includer;
    const char *path;
    struct stat file;
    const char *rest;
    unsigned lines_read;
    GString *line;
    GArray *continuations; /* The offset in `line` at which each continuation starts. */
};

static bool source_read(struct reader *reader, struct source *source, const char *text,
                        GError **error);

char *config_pair_remark(const struct config_pair *pair, const char *format, ...)
{
    GString *remark = g_string_new(NULL);
    if (pair->path)
        g_string_printf(remark, "%s:%u: ", pair->path, pair->line);
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(remark, format, arguments);
    va_end(arguments);
    return g_string_free(remark, false);
}

bool config_pair_fail(const struct config_pair *pair, GError **error)
{
    if (!error)
        return false;
    g_autoptr(GError) cause = g_steal_pointer(error);
    g_autofree char *text = config_pair_remark(pair, "%.80s: %s", pair->key, cause->message);
    return fault_set(error, FAULT__CODE__INVALID_CONFIG, "%s", text);
}

/* Appends one line of the file, less its comment and escapes. True if the next continues it. */
static bool physical_line_take(struct source *source)
{
    const char *next = source->rest;
    const char *line_end = strchrnul(next, '\n');
    source->rest = line_end + (*line_end != '\0');
    source->lines_read++;
    for (; next < line_end && *next != '#'; next++) {
        if (*next == '\\') {
            next++;
            size_t blanks = strspn(next, BLANKS);
            if (next + blanks == line_end || (blanks > 0 && next[blanks] == '#'))
                return true;
        }
        g_string_append_c(source->line, *next);
    }
    return false;
}

static void line_take(struct source *source)
{
    g_string_truncate(source->line, 0);
    g_array_set_size(source->continuations, 0);
    while (physical_line_take(source) && *source->rest)
        g_array_append_val(source->continuations, source->line->len);
}

/* A pair with no more than its place: that of `at`, which points into the current line. */
static struct config_pair pair_at(const struct source *source, const char *at)
{
    guint later = source->continuations->len;
    gsize offset = (gsize)(at - source->line->str);
    for (guint i = 0; later > 0 && g_array_index(source->continuations, gsize, i) <= offset; i++)
        later--;
    return (struct config_pair){ .path = source->path, .line = source->lines_read - later };
}

static const char *blanks_skip(const char *text)
{
    return text + strspn(text, BLANKS);
}

static const char *string_keep(struct reader *reader, const char *start, size_t length)
{
    return g_string_chunk_insert_len(reader->strings, start, (gssize)length);
}

/* Text pasted from a web page looks right, so the error has to say what is in it. */
static bool typography_check(const char *word, size_t length, GError **error)
{
    if (memmem(word, length, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "write the no-break space (U+00A0) as a plain space");
    return !g_str_has_prefix(word, "“") ||
           fault_set(error, FAULT__CODE__BAD_INPUT, "write the typographic “ as a plain \"");
}

/* Reads a word or a quoted text, and moves past it. */
static bool value_read(struct reader *reader, const char **text, const char **value, GError **error)
{
    bool quoted = **text == '"';
    const char *start = *text + quoted;
    size_t length = strcspn(start, quoted ? "\"" : BLANKS);
    if (quoted && !start[length])
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "the quote is never closed (a # starts a comment, unless written \\#)");
    if (!quoted && !typography_check(start, length, error))
        return false;
    *value = string_keep(reader, start, length);
    *text = start + length + quoted;
    return true;
}

static bool pair_read(struct reader *reader, const char **text, bool first,
                      struct config_pair *pair, GError **error)
{
    const char *key_end = *text + strspn(*text, KEY_CHARACTERS);
    const char *equals = blanks_skip(key_end);
    if (key_end == *text || *equals != '=') {
        pair->key = string_keep(reader, *text, strcspn(*text, BLANKS));
        return typography_check(pair->key, strlen(pair->key), error) &&
               fault_set(error, FAULT__CODE__BAD_INPUT,
                         "expected Key=Value (a value with spaces needs double quotes)");
    }
    pair->key = string_keep(reader, *text, (size_t)(key_end - *text));
    *text = blanks_skip(equals + 1);

    /* In "Nodes= Default=YES", the word after the space is the next pair. */
    bool space_after_only = equals == key_end && *text > equals + 1;
    if (!first && space_after_only && (*text)[strspn(*text, KEY_CHARACTERS)] == '=') {
        pair->value = "";
        return true;
    }
    return value_read(reader, text, &pair->value, error);
}

static bool pairs_read(struct reader *reader, const struct source *source, const char *text,
                       GError **error)
{
    GArray *pairs = g_array_new(false, false, sizeof(struct config_pair));
    g_ptr_array_add(reader->lines, pairs);
    for (; *text; text = blanks_skip(text)) {
        struct config_pair pair = pair_at(source, text);
        if (!pair_read(reader, &text, pairs->len == 0, &pair, error))
            return config_pair_fail(&pair, error);
        if (g_ascii_strcasecmp(pair.key, "ClusterName") == 0)
            reader->cluster_name = pair.value;
        g_array_append_val(pairs, pair);
    }
    return true;
}

/* The glob(3) pattern for an Include. The directory's own name is matched literally. */
static char *include_pattern(const struct reader *reader, const struct config_pair *include,
                             GError **error)
{
    g_autoptr(GString) pattern = g_string_new(NULL);
    const char *slash = g_path_is_absolute(include->value) ? NULL : strrchr(include->path, '/');
    for (const char *next = include->path; slash && next <= slash; next++)
        g_string_append_c(g_string_append(pattern, strchr("*?[\\", *next) ? "\\" : ""), *next);

    g_auto(GStrv) parts = g_strsplit(include->value, "%c", -1);
    if (g_strv_length(parts) > 1 && !reader->cluster_name) {
        fault_set(error, FAULT__CODE__BAD_INPUT, "%%c needs a ClusterName on an earlier line");
        return NULL;
    }
    g_autofree char *cluster_name = g_ascii_strdown(reader->cluster_name ?: "", -1);
    g_autofree char *name = g_strjoinv(cluster_name, parts);
    return g_strconcat(pattern->str, name, NULL);
}

static bool file_check(struct source *source, GError **error)
{
    const struct stat *file = &source->file;
    if (stat(source->path, &source->file) < 0)
        return fault_set_errno(error, "cannot read %s", source->path);
    if (!S_ISREG(file->st_mode) || file->st_size > MAX_FILE_BYTES)
        return fault_set(error, FAULT__CODE__INVALID_CONFIG,
                         "%s is not a regular file of at most %d MiB", source->path,
                         MAX_FILE_BYTES >> 20);
    for (const struct source *outer = source->includer; outer; outer = outer->includer)
        if (outer->file.st_dev == file->st_dev && outer->file.st_ino == file->st_ino)
            return fault_set(error, FAULT__CODE__INVALID_CONFIG, "%s includes itself",
                             source->path);
    return true;
}

/* Caller frees. */
static char *file_load(struct source *source, GError **error)
{
    g_autofree char *text = NULL;
    gsize length;
    if (!file_check(source, error) || !g_file_get_contents(source->path, &text, &length, error))
        return NULL;
    if (strlen(text) == length)
        return g_steal_pointer(&text);
    fault_set(error, FAULT__CODE__INVALID_CONFIG, "%s holds a zero byte: save it as UTF-8 text",
              source->path);
    return NULL;
}

static bool include_read(struct reader *reader, const struct source *includer, const char *text,
                         GError **error)
{
    struct config_pair include = pair_at(includer, text);
    include.key = "Include";
    include.value = "";
    if (!value_read(reader, &text, &include.value, error))
        return config_pair_fail(&include, error);
    if (!*include.value || *blanks_skip(text)) {
        fault_set(error, FAULT__CODE__BAD_INPUT, "expected the name of one file");
        return config_pair_fail(&include, error);
    }
    g_autofree char *pattern = include_pattern(reader, &include, error);
    if (!pattern)
        return config_pair_fail(&include, error);

    /* A wildcard may match nothing, but an unreadable directory is an error. */
    __attribute__((cleanup(globfree))) glob_t found = { 0 };
    int flags = GLOB_ERR | (strpbrk(include.value, "*?[") ? 0 : GLOB_NOCHECK);
    if (glob(pattern, flags, NULL, &found) == GLOB_ABORTED) {
        fault_set_errno(error, "cannot look for %s", pattern);
        return config_pair_fail(&include, error);
    }
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct source source = { includer,
                                 g_string_chunk_insert(reader->strings, found.gl_pathv[i]) };
        g_autofree char *content = file_load(&source, error);
        if (!content)
            return config_pair_fail(&include, error);
        if (!source_read(reader, &source, content, error))
            return false;
    }
    return true;
}

static bool line_read(struct reader *reader, const struct source *source, GError **error)
{
    const char *text = blanks_skip(source->line->str);
    size_t word = strcspn(text, BLANKS);
    if (word == strlen("include") && g_ascii_strncasecmp(text, "include", word) == 0)
        return include_read(reader, source, blanks_skip(text + word), error);
    return !*text || pairs_read(reader, source, text, error);
}

static bool source_read(struct reader *reader, struct source *source, const char *text,
                        GError **error)
{
    g_autoptr(GString) content = g_string_new(text);
    text_normalise(content);
    /* A lone CR ends a line in an editor, so what follows one must not vanish into a comment. */
    g_strdelimit(content->str, "\r", '\n');

    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GArray) continuations = g_array_new(false, false, sizeof(gsize));
    source->line = line;
    source->continuations = continuations;
    for (source->rest = content->str; *source->rest;) {
        line_take(source);
        if (!line_read(reader, source, error) && !reader->skips_errors)
            return false;
    }
    return true;
}

static bool file_read(struct reader *reader, const char *path, const char *text, GError **error)
{
    reader->lines = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    struct source source = { .path = g_string_chunk_insert(reader->strings, path) };
    g_autofree char *loaded = text ? NULL : file_load(&source, error);
    return (text ?: loaded) && source_read(reader, &source, text ?: loaded, error);
}

GPtrArray *config_file_read(const char *path, const char *text, const char *cluster_name,
                            GStringChunk *strings, GError **error)
{
    struct reader reader = { .strings = strings, .cluster_name = cluster_name };
    if (!file_read(&reader, path, text, error))
        g_clear_pointer(&reader.lines, g_ptr_array_unref);
    return reader.lines;
}

GPtrArray *config_file_read_partial(const char *path, GStringChunk *strings)
{
    struct reader reader = { .strings = strings, .skips_errors = true };
    file_read(&reader, path, NULL, NULL);
    return reader.lines;
}
