#include "base/json.h"

#include <math.h>

#include "base/text.h"
#include "base/units.h"

enum { REPLACEMENT_CHARACTER = 0xFFFD };

static GString *value_begin(GString *out, const char *key)
{
    char last = out->len ? out->str[out->len - 1] : '\n';
    if (last != '{' && last != '[' && last != '\n')
        g_string_append_c(out, ',');
    if (key) {
        text_append_bytes(g_string_append_c(out, '"'), key, strlen(key));
        text_append_bytes(out, "\":", 2);
    }
    return out;
}

static bool is_plain(char byte)
{
    return g_ascii_isprint(byte) && byte != '"' && byte != '\\';
}

/* Escapes every character that a terminal obeys, which is more than JSON asks. */
static const char *character_append(GString *out, const char *next, const char *end)
{
    gunichar character = g_utf8_get_char_validated(next, end - next);
    bool is_valid = g_unichar_validate(character);
    if (character == '"' || character == '\\')
        g_string_append_c(g_string_append_c(out, '\\'), *next);
    else if (!is_valid || character < 0xA0)
        g_string_append_printf(out, "\\u%04x", is_valid ? character : REPLACEMENT_CHARACTER);
    else
        g_string_append_unichar(out, character);
    return is_valid ? g_utf8_next_char(next) : next + 1;
}

static void string_append(GString *out, const char *next, const char *end)
{
    g_string_append_c(out, '"');
    while (next < end) {
        const char *plain = next;
        while (next < end && is_plain(*next))
            next++;
        text_append_bytes(out, plain, (size_t)(next - plain));
        if (next < end)
            next = character_append(out, next, end);
    }
    g_string_append_c(out, '"');
}

void json_text_append(GString *out, const char *key, const char *text)
{
    text = text ?: "";
    string_append(value_begin(out, key), text, text + strlen(text));
}

void json_integer_append(GString *out, const char *key, int64_t number)
{
    value_begin(out, key);
    if (number < 0)
        g_string_append_c(out, '-');
    count_format(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void json_real_append(GString *out, const char *key, double number)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append(value_begin(out, key),
                    isfinite(number) ? g_ascii_formatd(text, sizeof(text), "%.15g", number)
                                     : "null");
}

void json_flag_append(GString *out, const char *key, bool flag)
{
    g_string_append(value_begin(out, key), flag ? "true" : "false");
}

void json_ready_append(GString *out, const char *key, const char *json)
{
    g_string_append(value_begin(out, key), json);
}

void json_words_append(GString *out, const char *key, const char *list, char separator)
{
    json_open(out, key, '[');
    for (const char *end; list && *list; list = end + (*end != '\0')) {
        end = strchrnul(list, separator);
        if (end > list)
            string_append(value_begin(out, NULL), list, end);
    }
    json_close(out, ']');
}

void json_open(GString *out, const char *key, char bracket)
{
    g_string_append_c(value_begin(out, key), bracket);
}
