#include "base/text.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

bool text_skip(const char **text, const char *prefix)
{
    if (!text_has_prefix(*text, prefix))
        return false;
    *text += strlen(prefix);
    return true;
}

int text_pointer_compare(const void *first, const void *second)
{
    return strcmp(*(char *const *)first, *(char *const *)second);
}

void text_normalise(GString *text)
{
    const char *end = text->str + text->len;
    const char *from = text->str;
    if (g_str_has_prefix(from, BYTE_ORDER_MARK))
        from += strlen(BYTE_ORDER_MARK);
    else if (!memchr(from, '\r', text->len))
        return;
    char *to = text->str;
    for (; from < end; from++)
        if (from[0] != '\r' || from[1] != '\n')
            *to++ = *from;
    g_string_truncate(text, (size_t)(to - text->str));
}

/* The length of the control character at `text`, or 0. Terminals also obey U+0080 to U+009F. */
static size_t control_length(const unsigned char *text)
{
    if (text[0] < ' ' || text[0] == 0x7F)
        return 1;
    return text[0] == 0xC2 && text[1] >= 0x80 && text[1] <= 0x9F ? 2 : 0;
}

void text_append_safe(GString *out, const char *text)
{
    const unsigned char *next = (const unsigned char *)text;
    for (;;) {
        const unsigned char *plain = next;
        size_t length;
        while (*next >= ' ' && *next < 0x7F) /* Nearly all text ends here. */
            next++;
        while (!(length = control_length(next)))
            next++;
        text_append_bytes(out, (const char *)plain, (size_t)(next - plain));
        if (!*next)
            return;
        for (; length > 0; length--, next++) {
            if (*next == '\n' || *next == '\t')
                g_string_append(out, *next == '\n' ? "\\n" : "\\t");
            else
                g_string_append_printf(out, "\\x%02x", *next);
        }
    }
}

/* Levenshtein's distance, kept in one row. */
static size_t edit_distance(const char *first, const char *second)
{
    size_t length = strlen(second);
    g_autofree size_t *row = g_new(size_t, length + 1);
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *first; first++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t changed = diagonal + (g_ascii_tolower(*first) != g_ascii_tolower(second[i - 1]));
            diagonal = row[i];
            row[i] = MIN(changed, MIN(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

const char *text_nearest(const char *typed, const char *const *words, size_t count)
{
    size_t length = strlen(typed);
    size_t shortest = MIN(length / 4 + 2, length);
    const char *nearest = NULL;
    for (size_t i = 0; i < count; i++) {
        if (length >= strlen(words[i]) + shortest)
            continue;
        size_t distance = edit_distance(typed, words[i]);
        if (distance < shortest) {
            shortest = distance;
            nearest = words[i];
        }
    }
    return nearest;
}

char *text_suggestion(const char *typed, const GPtrArray *words)
{
    const char *nearest = text_nearest(typed, (const char *const *)words->pdata, words->len);
    return nearest && !g_str_equal(nearest, typed) ? g_strdup_printf("did you mean %s?", nearest)
                                                   : NULL;
}

bool fault_suggest(GError **error, const char *typed, const GPtrArray *words)
{
    g_autofree char *suggestion = error ? text_suggestion(typed, words) : NULL;
    if (suggestion) {
        g_autofree char *complaint = (*error)->message;
        (*error)->message = g_strconcat(complaint, "; ", suggestion, NULL);
    }
    return false;
}
