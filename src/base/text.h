/* Text helpers: prefixes, line endings, escaping for terminals, and "did you mean" suggestions. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* In any letter case. */
static inline bool text_has_prefix(const char *text, const char *prefix)
{
    return g_ascii_strncasecmp(text, prefix, strlen(prefix)) == 0;
}

bool text_skip(const char **text, const char *prefix);           /* The same, and moves past it. */
int text_pointer_compare(const void *first, const void *second); /* To sort an array of strings. */

/* Drops a byte-order mark and turns CRLF into LF, in place. */
void text_normalise(GString *text);

/* Appends text with control characters as escapes, so that it forges no row or terminal command. */
void text_append_safe(GString *out, const char *text);

/* The one of `words` that `typed` is most likely a typo for, in any letter case, or NULL. */
const char *text_nearest(const char *typed, const char *const *words, size_t count);
/* "did you mean main?", or NULL if none of the words is near. Caller frees. */
char *text_suggestion(const char *typed, const GPtrArray *words);
/* Adds that to an error that is set, or does nothing with a NULL `error`. Returns false. */
bool fault_suggest(GError **error, const char *typed, const GPtrArray *words);

/* Lengthens `out`, and returns the new part to fill. Inline, as listings do it for each cell. */
static inline char *text_extend(GString *out, size_t size)
{
    size_t start = out->len;
    if (start + size < out->allocated_len)
        out->str[out->len += size] = '\0';
    else
        g_string_set_size(out, start + size);
    return out->str + start;
}

static inline void text_append_bytes(GString *out, const char *bytes, size_t size)
{
    memcpy(text_extend(out, size), bytes, size);
}

static inline GString *text_append(GString *out, const char *text)
{
    text_append_bytes(out, text, strlen(text));
    return out;
}
