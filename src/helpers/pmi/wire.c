#include "helpers/pmi/wire.h"

#include <string.h>

#include "base/fault.h"

#define BLOCK_START "mcmd="
#define BLOCK_END "\nendcmd\n"

enum { LENGTH_BYTES = 6 };

static ssize_t malformed(GError **error, const char *why)
{
    fault_set(error, FAULT__CODE__BAD_MESSAGE, "a PMI message %s", why);
    return -1;
}

static ssize_t oversized(GError **error)
{
    fault_set(error, FAULT__CODE__TOO_LARGE, "a PMI message is over the limit of %d bytes",
              PMI_MAX_MESSAGE_BYTES);
    return -1;
}

/* A value runs up to the next word with a "=", but these two take the rest of the line. */
static const char *line_value_end(const char *key, const char *value)
{
    if (strcmp(key, "value") == 0 || strcmp(key, "message") == 0)
        return value + strlen(value);
    const char *end = value + strcspn(value, " ");
    for (;;) {
        const char *word = end + strspn(end, " ");
        size_t length = strcspn(word, " =");
        if (!*word || word[length] == '=')
            return end;
        end = word + length;
    }
}

/* Each of these three takes a value from the front of *text, with whatever ends it. */
typedef char *value_reader(const char *key, const char **text);

static char *line_value_read(const char *key, const char **text)
{
    const char *start = *text;
    const char *end = line_value_end(key, start);
    *text = end + strspn(end, " ");
    return g_strndup(start, (size_t)(end - start));
}

static char *block_value_read(const char *key, const char **text)
{
    const char *start = *text;
    size_t length = strcspn(start, "\n");
    *text += length + strspn(start + length, "\n");
    return g_strndup(start, length);
}

static char *escaped_value_read(const char *key, const char **text)
{
    GString *value = g_string_new(NULL);
    for (char next; (next = **text);) {
        ++*text;
        if (next == ';' && **text != ';')
            break;
        *text += next == ';';
        g_string_append_c(value, next);
    }
    return g_string_free(value, false);
}

/* Returns `whole`, or -1. */
static ssize_t pairs_split(const char *body, size_t size, size_t whole, value_reader *value_read,
                           char ***pairs, GError **error)
{
    if (memchr(body, '\0', size))
        return malformed(error, "holds a NUL");
    g_autofree char *copy = g_strndup(body, size);
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    for (const char *text = copy; *text;) {
        size_t length = strcspn(text, "=");
        if (!text[length])
            return malformed(error, "has a key without a value");
        char *key = g_strndup(text, length);
        text += length + 1;
        g_ptr_array_add(found, key);
        g_ptr_array_add(found, value_read(key, &text));
    }
    if (found->len == 0 || (strcmp(found->pdata[0], "cmd") != 0 && value_read != block_value_read))
        return malformed(error, "does not start with a command");
    g_ptr_array_add(found, NULL);
    *pairs = (char **)g_ptr_array_free(g_steal_pointer(&found), false);
    return (ssize_t)whole;
}

static ssize_t first_parse(const char *bytes, size_t size, char ***pairs, GError **error)
{
    size = MIN(size, PMI_MAX_MESSAGE_BYTES);
    bool is_block =
        size >= strlen(BLOCK_START) && memcmp(bytes, BLOCK_START, strlen(BLOCK_START)) == 0;
    const char *ending = is_block ? BLOCK_END : "\n";
    const char *end = memmem(bytes, size, ending, strlen(ending));
    if (!end)
        return size < PMI_MAX_MESSAGE_BYTES ? 0 : oversized(error);
    size_t length = (size_t)(end - bytes);
    return pairs_split(bytes, length, length + strlen(ending),
                       is_block ? block_value_read : line_value_read, pairs, error);
}

static ssize_t second_parse(const char *bytes, size_t size, char ***pairs, GError **error)
{
    if (size < LENGTH_BYTES)
        return 0;
    char digits[LENGTH_BYTES + 1] = "";
    memcpy(digits, bytes, LENGTH_BYTES);
    guint64 length;
    if (!g_ascii_string_to_unsigned(g_strstrip(digits), 10, 0, G_MAXINT, &length, NULL))
        return malformed(error, "does not start with its length");
    if (length > PMI_MAX_MESSAGE_BYTES)
        return oversized(error);
    if (size - LENGTH_BYTES < length)
        return 0;
    return pairs_split(bytes + LENGTH_BYTES, length, LENGTH_BYTES + length, escaped_value_read,
                       pairs, error);
}

ssize_t pmi_message_parse(enum pmi_version version, const char *bytes, size_t size, char ***pairs,
                          GError **error)
{
    return (version == PMI_1 ? first_parse : second_parse)(bytes, size, pairs, error);
}

const char *pmi_value_find(char *const *pairs, const char *key)
{
    for (; *pairs; pairs += 2)
        if (strcmp(pairs[0], key) == 0)
            return pairs[1];
    return NULL;
}

void pmi_pair_append(GString *message, enum pmi_version version, const char *key, const char *value)
{
    if (version == PMI_1 && message->len > 0)
        g_string_append_c(message, ' ');
    g_string_append_c(g_string_append(message, key), '=');
    for (; *value; value++) {
        if (version == PMI_2 && *value == ';')
            g_string_append_c(message, ';');
        /* The first protocol has no escapes. */
        g_string_append_c(message, version == PMI_1 && *value == '\n' ? ' ' : *value);
    }
    if (version == PMI_2)
        g_string_append_c(message, ';');
}

void pmi_message_finish(GString *message, enum pmi_version version)
{
    if (version == PMI_1) {
        g_string_append_c(message, '\n');
        return;
    }
    char length[LENGTH_BYTES + 1];
    g_snprintf(length, sizeof(length), "%-*zu", LENGTH_BYTES, message->len);
    g_string_prepend(message, length);
}
