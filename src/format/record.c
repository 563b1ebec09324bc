#include "format/record.h"

#include "base/text.h"

static bool ends_in_key(const char *start, const char *end, const struct record_key *keys,
                        size_t count)
{
    /* Every key has a capital and no space, which rules out the options of a command line. */
    const char *last = end;
    while (last > start && last[-1] != ' ' && !g_ascii_isupper(last[-1]))
        last--;
    if (last == start || last[-1] == ' ')
        return false;
    for (size_t i = 0; i < count; i++) {
        const char *key = keys[i].key;
        size_t length = strlen(key);
        if (length <= (size_t)(end - start) && memcmp(end - length, key, length) == 0)
            return true;
    }
    return false;
}

/* Scripts search records for "JobState=", so a user's text must never hold that. */
static void keys_escape(GString *out, size_t start, const struct record_key *keys, size_t count)
{
    if (!strchr(out->str + start, '='))
        return;
    g_autofree char *text = g_strdup(out->str + start);
    g_string_truncate(out, start);
    for (const char *next = text; *next; next++) {
        if (*next == '=' && ends_in_key(text, next, keys, count))
            g_string_append(out, "\\x3d");
        else
            g_string_append_c(out, *next);
    }
}

void record_append(GString *out, const struct record_key *keys, size_t count, const void *row,
                   bool one_line)
{
    static const struct cell_style style = { .durations = DURATION_FULL };
    const char *gap = "";
    for (const struct record_key *key = keys; key < keys + count; key++) {
        if (key->repeat) {
            key->repeat(out, row, gap);
            continue;
        }
        struct cell cell = key->get_keyed ? key->get_keyed(key, row)
                           : key->get     ? key->get(row)
                                          : cell_text(key->fixed);
        if (cell.kind != CELL_ABSENT) {
            g_string_append_c(text_append(text_append(out, gap), key->key), '=');
            size_t start = out->len;
            cell_format(out, &cell, &style);
            if (cell.kind == CELL_FREE_TEXT)
                keys_escape(out, start, keys, count);
            gap = " ";
        }
        if (key->ends_line && !one_line && *gap)
            gap = "\n   ";
    }
    g_string_append(out, one_line ? "\n" : "\n\n");
}
