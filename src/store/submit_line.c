#include "store/submit_line.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define OPTION " --export"

static bool word_names_command(const char *word, const char *command)
{
    while (g_str_has_prefix(word, "./"))
        word += strlen("./");
    g_autofree char *tail = g_strdup_printf("/%.*s", (int)strcspn(word, " "), word);
    return tail[1] && (g_str_equal(command, tail + 1) || g_str_has_suffix(command, tail));
}

/* The line has lost its quotes, so a value is taken to run on to the next option or the command. */
static const char *value_end(const char *value, const char *command)
{
    const char *end = strchrnul(value, ' ');
    while (*end && end[1] != '-' && !word_names_command(end + 1, command))
        end = strchrnul(end + 1, ' ');
    return end;
}

char *submit_line_redact(const Details *details)
{
    g_autoptr(GString) censored = g_string_new(NULL);
    const char *copied = details->submit_line;
    for (const char *next = copied; (next = strstr(next, OPTION));) {
        next += strlen(OPTION);
        const char *sign = *next == '=' || *next == ' ' ? strpbrk(next + 1, "= ") : NULL;
        if (!sign || *sign != '=')
            continue;
        g_string_append(g_string_append_len(censored, copied, sign + 1 - copied), "...");
        next = copied = value_end(sign, details->command);
    }
    return censored->len ? g_strconcat(censored->str, copied, NULL) : NULL;
}
