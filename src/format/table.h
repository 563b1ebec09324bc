/*
 * The one renderer of listings. It turns a format into columns, and rows into lines of text:
 *
 *     g_autoptr(Table) table = table_parse(&set, TABLE_LETTERS, "%.5a", &layout, NULL, &error);
 *     table_append_heading(table, out);
 *     for each row: table_append_row(table, out, row);
 *
 * A cell never forges a line, a column or a terminal command, and is never cut within a character.
 */
#pragma once

#include "format/field.h"

enum table_language {
    /* "%[.][width]letter" with any text between, or "%all". A width of "#" fits the data. */
    TABLE_LETTERS,
    /* "Name[:[.][width][suffix]],...", 20 wide by default, or "All". */
    TABLE_NAMES,
    /* "Name[%[-]width],...", or "ALL". Headings are underlined, and a "+" marks a cut. */
    TABLE_ACCOUNTING,
};

enum table_parsable {
    TABLE_ALIGNED,
    TABLE_TERMINATED, /* -p: a delimiter after each cell. */
    TABLE_SEPARATED,  /* -P: a delimiter between cells. */
};

struct table_layout {
    struct cell_style style;
    bool whole_durations; /* One that is too wide for its column overflows it, as in squeue. */
    enum table_parsable parsable; /* These two are for TABLE_ACCOUNTING. */
    const char *delimiter;        /* NULL means "|". */
};

struct table;
typedef struct table Table;

/* Borrows only the fields. An error names the field that is not known, as field_find_name(). */
struct table *table_parse(const struct field_set *fields, enum table_language language,
                          const char *format, const struct table_layout *layout, GPtrArray *notes,
                          GError **error);
void table_free(struct table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

size_t table_column_count(const struct table *table);
const struct field *table_column_field(const struct table *table, size_t column);
unsigned table_needs(const struct table *table); /* The `needs` of all of its fields. */

/* Widens the "#" columns to hold this row. They start as wide as their headings. */
void table_fit(struct table *table, const void *row);

/* Each appends whole lines. */
void table_append_heading(const struct table *table, GString *out);
void table_append_row(const struct table *table, GString *out, const void *row);
/* The same, with a blank for each field that needs something in the mask `lacks`. */
void table_append_partial_row(const struct table *table, GString *out, const void *row,
                              unsigned lacks);

/* The lines above a heading: the time if `dated`, and a cluster's name unless it is NULL. */
void banner_append(GString *out, bool dated, const char *cluster);
