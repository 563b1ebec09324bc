#include "submit/script.h"

#include <stdlib.h>

#include "base/fault.h"
#include "base/text.h"
#include "cli/tool.h"
#include "submit/dialect.h"

#define DIRECTIVE "#SBATCH"
#define BLANKS " \t\r\f\v"

enum { MAX_UNREAD_NOTES = 5, MAX_SHOWN_BYTES = 200 };

struct line {
    const char *text; /* Not terminated. */
    size_t length;
    unsigned number;
    bool in_header; /* No command has come yet. */
};

/* What web pages and word processors put in place of the characters that options need. */
static const struct lookalike {
    const char *text;
    const char *name;
    bool is_dash;
} lookalikes[] = {
    { "\u2010", "hyphen", true },
    { "\u2011", "non-breaking hyphen", true },
    { "\u2012", "figure dash", true },
    { "\u2013", "en dash", true },
    { "\u2014", "em dash", true },
    { "\u2212", "minus sign", true },
    { "\u2018", "curly quote" },
    { "\u2019", "curly quote" },
    { "\u201C", "curly quote" },
    { "\u201D", "curly quote" },
    { "\u201E", "low quote" },
    { "\u00A0", "no-break space" },
    { "\u202F", "narrow no-break space" },
    { "\u200B", "zero-width space" },
};

/* Text that is followed by binary data, as in a self-extracting archive, must keep that intact. */
static void line_ends_normalise(GString *script)
{
    size_t text_length = strlen(script->str);
    if (text_length == script->len) {
        text_normalise(script);
        return;
    }
    size_t first_line = strcspn(script->str, "\n");
    const char *last_break = strrchr(script->str, '\n');
    bool has_crlf = last_break && first_line > 0 && script->str[first_line - 1] == '\r';
    text_length = has_crlf ? (size_t)(last_break + 1 - script->str) : first_line;
    g_autoptr(GString) text = g_string_new_len(script->str, (gssize)text_length);
    text_normalise(text);
    if (text->len < text_length)
        g_string_prepend(g_string_erase(script, 0, (gssize)text_length), text->str);
}

static bool is_utf16(const GString *script)
{
    return g_str_has_prefix(script->str, "\xFF\xFE") || g_str_has_prefix(script->str, "\xFE\xFF") ||
           (script->len >= 4 &&
            (memcmp(script->str, "#\0!\0", 4) == 0 || memcmp(script->str, "\0#\0!", 4) == 0));
}

/* Nothing is read past a NUL, so one there would drop the directives that follow it. */
static bool nul_cuts_directive(const GString *script)
{
    const char *last_break = strrchr(script->str, '\n');
    return strlen(script->str) < script->len && last_break &&
           g_str_has_prefix(last_break + 1, DIRECTIVE);
}

bool script_prepare(GString *script, GError **error)
{
    if (is_utf16(script))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "the script is in UTF-16: save it as UTF-8");
    line_ends_normalise(script);
    if (strspn(script->str, BLANKS "\n") == script->len)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "Batch script is empty");
    if (!g_str_has_prefix(script->str, "#!"))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "This does not look like a batch script: its first line must name an "
                         "interpreter, as #!/bin/sh does");
    if (script->str[strcspn(script->str, "\r\n")] == '\r')
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "line 1 has a stray carriage return: save the script with LF line ends");
    return !nul_cuts_directive(script) ||
           fault_set(error, FAULT__CODE__BAD_INPUT, "the line \"%.80s\" has a NUL byte: remove it",
                     strrchr(script->str, '\n') + 1);
}

/* Moves on, from a zeroed line to the first. The text ends at a NUL, where binary data begins. */
static bool line_next(const GString *script, struct line *line)
{
    if (line->text && line->text[line->length] != '\n')
        return false;
    line->text = line->text ? line->text + line->length + 1 : script->str;
    line->length = strcspn(line->text, "\n");
    size_t indent = strspn(line->text, BLANKS);
    bool is_command = indent < line->length && line->text[indent] != '#';
    line->in_header = (line->in_header || line->number == 0) && !is_command;
    line->number++;
    return true;
}

static bool begins_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* A dash may be meant within a value, so it is refused only where an option begins. */
static bool lookalike_check(const char *text, const GString *word, GError **error)
{
    if ((unsigned char)*text < 0x80)
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(lookalikes); i++) {
        const struct lookalike *lookalike = &lookalikes[i];
        if (begins_with(text, lookalike->text) &&
            (!lookalike->is_dash || strspn(word->str, "-") == word->len))
            return fault_set(error, FAULT__CODE__BAD_INPUT,
                             "\"%s\" is a typographic %s (U+%04X): type it again in plain ASCII",
                             lookalike->text, lookalike->name, g_utf8_get_char(text));
    }
    return true;
}

/* As in Slurm, a backslash escapes within both kinds of quotes, and # ends even half a word. */
static bool word_read(const char **text, const char *end, GString *word, GError **error)
{
    char quote = '\0';
    for (; *text < end; ++*text) {
        char next = **text;
        if (next == '\\' && *text + 1 < end)
            g_string_append_c(word, *++*text);
        else if (quote ? next == quote : next == '"' || next == '\'')
            quote = (char)(quote ? '\0' : next);
        else if (!quote && (next == '#' || strchr(BLANKS, next)))
            break;
        else if (quote || lookalike_check(*text, word, error))
            g_string_append_c(word, next);
        else
            return false;
    }
    return !quote || fault_set(error, FAULT__CODE__BAD_INPUT, "the quote %c is not closed", quote);
}

static bool words_read(const struct line *line, const char *prefix, struct arena *arena,
                       GPtrArray *words, GError **error)
{
    const char *text = line->text + strlen(prefix);
    const char *end = line->text + line->length;
    g_autoptr(GString) word = g_string_new(NULL);
    while ((text += strspn(text, BLANKS)) < end && *text != '#') {
        if (!word_read(&text, end, g_string_truncate(word, 0), error))
            return false;
        g_ptr_array_add(words, arena_strdup(arena, word->str));
    }
    return true;
}

static bool foreign_words_read(const struct line *line, const struct dialect *dialect,
                               struct arena *arena, GPtrArray *words, GError **error)
{
    g_autoptr(GPtrArray) foreign = g_ptr_array_new();
    g_autoptr(GPtrArray) options = g_ptr_array_new_with_free_func(g_free);
    if (!words_read(line, dialect->prefix, arena, foreign, error) ||
        !dialect_translate(dialect, (char **)foreign->pdata, foreign->len, options, error)) {
        tool_note("with --ignore-pbs, %s lines are comments", dialect->prefix);
        return false;
    }
    for (guint i = 0; i < options->len; i++)
        g_ptr_array_add(words, arena_strdup(arena, options->pdata[i]));
    return true;
}

static bool directive_scan(const struct line *line, const struct dialect *dialect,
                           struct arena *arena, GArray *uses, GError **error)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    g_ptr_array_add(words, (char *)sbatch_options()->command);
    if (dialect ? !foreign_words_read(line, dialect, arena, words, error)
                : !words_read(line, DIRECTIVE, arena, words, error))
        return false;
    g_ptr_array_add(words, NULL);
    int stray = options_scan(sbatch_options(), (int)words->len - 1, (char **)words->pdata, uses);
    if (stray < 0)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "the options cannot be read");
    const char *word = words->pdata[stray];
    if (word && (!g_ascii_strcasecmp(word, "hetjob") || !g_ascii_strcasecmp(word, "packjob")))
        return fault_set(error, FAULT__CODE__UNSUPPORTED, "heterogeneous jobs are not supported");
    return !word ||
           fault_set(error, FAULT__CODE__BAD_INPUT,
                     "\"%s\" is no option: put quotes around a value that has spaces", word);
}

/* `dialect` is NULL for a line of sbatch's own. */
static int directive_apply(const struct line *line, const struct dialect *dialect,
                           struct job_request *request, GError **error)
{
    g_autoptr(GArray) uses = g_array_new(false, false, sizeof(struct option_use));
    int status = directive_scan(line, dialect, request->arena, uses, error)
                     ? job_request_apply(request, sbatch_options(), SOURCE_SCRIPT, uses, error)
                     : sbatch_options()->usage_status;
    if (!status && request->wrap) {
        fault_set(error, FAULT__CODE__BAD_INPUT, "--wrap belongs on the command line");
        status = EXIT_FAILURE;
    }
    if (status)
        g_prefix_error(error, "line %u (%.*s): ", line->number,
                       (int)MIN(line->length, MAX_SHOWN_BYTES), line->text);
    return status;
}

/* Why a line that is not read looks as if it were meant to be, or NULL. */
static const char *unread_reason(const struct line *line)
{
    const char *text = line->text + strspn(line->text, BLANKS);
    if (begins_with(text, DIRECTIVE))
        return line->in_header ? "it is indented" : "it comes after the first command";
    if (line->in_header && (!g_ascii_strncasecmp(text, DIRECTIVE " -", strlen(DIRECTIVE " -")) ||
                            begins_with(text, "#SLURM -")))
        return "a directive begins with " DIRECTIVE;
    return NULL;
}

int script_directives_apply(const GString *script, struct job_request *request, GError **error)
{
    unsigned unread = 0;
    for (struct line line = { 0 }; line_next(script, &line);) {
        if (line.in_header && begins_with(line.text, DIRECTIVE)) {
            int status = directive_apply(&line, NULL, request, error);
            if (status)
                return status;
            continue;
        }
        const char *reason = unread_reason(&line);
        if (reason && ++unread <= MAX_UNREAD_NOTES)
            tool_note("line %u is not read as a directive, because %s", line.number, reason);
    }
    if (unread > MAX_UNREAD_NOTES)
        tool_note("nor are %u more", unread - MAX_UNREAD_NOTES);
    return EXIT_SUCCESS;
}

static bool line_is_foreign(const struct line *line, const char *prefix)
{
    return begins_with(line->text, prefix) &&
           line->text[strlen(prefix) + strspn(line->text + strlen(prefix), BLANKS)] == '-';
}

int script_foreign_apply(const GString *script, struct job_request *request, GError **error)
{
    int status = EXIT_SUCCESS;
    for (struct line line = { 0 }; !status && line_next(script, &line) && line.in_header;) {
        if (line_is_foreign(&line, pbs_dialect.prefix))
            status = directive_apply(&line, &pbs_dialect, request, error);
        else if (line_is_foreign(&line, lsf_dialect.prefix))
            status = directive_apply(&line, &lsf_dialect, request, error);
    }
    return status;
}
