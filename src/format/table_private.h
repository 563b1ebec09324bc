/* What table_parse.c makes of a format, for table.c to print. */
#pragma once

#include "format/table.h"

struct column {
    const struct field *field;
    size_t width; /* In characters. 0 takes as many as each cell has. */
    bool flush_right;
    bool fits_data;
    const char *suffix;
    size_t suffix_size;
};

struct table {
    struct cell_style style;
    GArray *columns;       /* struct column */
    GStringChunk *strings; /* Holds the texts of the table and of its columns. */
    const char *prefix;
    GString *scratch;
    bool whole_durations;
    bool ruled;          /* Headings are underlined, and a "+" marks a cut. */
    GString *delimiters; /* The characters that are escaped in users' text. */
};
