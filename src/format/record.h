/* The KEY=value records of `scontrol show`. */
#pragma once

#include "format/field.h"

struct record_key {
    const char *key;   /* It has a capital, and no space. */
    field_getter *get; /* An absent cell leaves the key out, and a line with no key is left out. */
    const char *fixed; /* In place of `get`: what every record shows. */
    bool ends_line;
    /* In place of both, for a key that comes any number of times. Each is written after `gap`. */
    void (*repeat)(GString *out, const void *row, const char *gap);
    /* In place of `get`, for keys that are made from the rows of another table. */
    struct cell (*get_keyed)(const struct record_key *key, const void *row);
    const void *context;
};

/*
 * Appends one record, with durations in full. Its later lines are indented and a blank line follows
 * it, unless it is all on `one_line`.
 */
void record_append(GString *out, const struct record_key *keys, size_t count, const void *row,
                   bool one_line);
