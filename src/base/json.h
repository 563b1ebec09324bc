/*
 * JSON, written straight into a buffer: no tree is built, and no library is loaded.
 *
 * Each function appends one value, with the comma before it. `key` is NULL within an array and at
 * the top, and is otherwise the program's own word, which needs no escapes.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Takes any bytes: one that is not UTF-8 becomes U+FFFD. NULL stands for "". */
void json_text_append(GString *out, const char *key, const char *text);
void json_integer_append(GString *out, const char *key, int64_t number);
void json_real_append(GString *out, const char *key, double number); /* null unless it is finite. */
void json_flag_append(GString *out, const char *key, bool flag);
void json_ready_append(GString *out, const char *key, const char *json); /* As it is. */
/* An array of the words between `separator`s, without the empty ones. */
void json_words_append(GString *out, const char *key, const char *list, char separator);

void json_open(GString *out, const char *key, char bracket); /* '{' or '[' */

static inline void json_null_append(GString *out, const char *key)
{
    json_ready_append(out, key, "null");
}

static inline void json_close(GString *out, char bracket)
{
    g_string_append_c(out, bracket);
}
