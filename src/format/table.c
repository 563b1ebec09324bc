#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "base/text.h"
#include "format/table_private.h"

static struct column *column_at(const struct table *table, size_t index)
{
    return &g_array_index(table->columns, struct column, index);
}

size_t table_column_count(const struct table *table)
{
    return table->columns->len;
}

const struct field *table_column_field(const struct table *table, size_t column)
{
    return column_at(table, column)->field;
}

unsigned table_needs(const struct table *table)
{
    unsigned needs = 0;
    for (guint i = 0; i < table->columns->len; i++)
        needs |= column_at(table, i)->field->needs;
    return needs;
}

/* Also for text that is not valid UTF-8, which g_utf8_next_char() would run past the end of. */
static const char *character_skip(const char *text)
{
    while ((*++text & 0xC0) == 0x80)
        ;
    return text;
}

/* Moves past at most `limit` characters, and returns how many. */
static size_t characters_skip(const char **text, size_t limit)
{
    size_t count = 0;
    for (; **text && count < limit; count++)
        *text = character_skip(*text);
    return count;
}

static void delimiters_escape(GString *out, const char *delimiters)
{
    if (!strpbrk(out->str, delimiters))
        return;
    g_autofree char *text = g_strdup(out->str);
    g_string_truncate(out, 0);
    for (const char *next = text; *next;) {
        const char *end = character_skip(next);
        /* A stray continuation byte must not hide the ASCII character before it. */
        size_t size = (unsigned char)*next < 0x80 ? 1 : (size_t)(end - next);
        bool is_delimiter = memmem(delimiters, strlen(delimiters), next, size);
        for (; next < end; next++) {
            if (is_delimiter)
                g_string_append_printf(out, "\\x%02x", (unsigned char)*next);
            else
                g_string_append_c(out, *next);
        }
    }
}

/* A cell's text, made safe. It lasts until the next cell is made. */
struct content {
    const char *text;
    size_t size;
    size_t characters;
};

static bool is_printable_ascii(char character)
{
    return character >= ' ' && character <= '~';
}

static inline struct content content_of(const struct table *table, const struct cell *cell)
{
    bool has_delimiters = cell->kind == CELL_FREE_TEXT && table->delimiters->len > 0;
    /* Nearly all text can be printed from where it is. */
    if (cell->text && !has_delimiters) {
        size_t size = 0;
        while (is_printable_ascii(cell->text[size]))
            size++;
        if (!cell->text[size])
            return (struct content){ cell->text, size, size };
    }
    GString *text = g_string_truncate(table->scratch, 0);
    cell_format(text, cell, &table->style);
    if (has_delimiters)
        delimiters_escape(text, table->delimiters->str);
    bool is_ascii = !cell->text && cell->kind != CELL_DATE;
    size_t characters =
        is_ascii ? text->len : characters_skip(&(const char *){ text->str }, SIZE_MAX);
    return (struct content){ text->str, text->len, characters };
}

enum overflow { OVERFLOW_CUT, OVERFLOW_MARKED, OVERFLOW_KEPT };

/* In a ruled table a number is never cut, since what was left would be another number. */
static enum overflow overflow_of(const struct table *table, const struct cell *cell)
{
    if (table->whole_durations && cell->kind == CELL_DURATION)
        return OVERFLOW_KEPT;
    if (!table->ruled || cell->kind == CELL_DATE)
        return OVERFLOW_CUT;
    return cell->kind == CELL_COUNT || cell->kind == CELL_DURATION ? OVERFLOW_KEPT
                                                                   : OVERFLOW_MARKED;
}

/* Pads or cuts the content to the column's width, and adds the suffix. */
static inline void column_append(const struct column *column, GString *out, struct content content,
                                 enum overflow overflow)
{
    size_t padding = column->width - MIN(content.characters, column->width);
    bool marked = false;
    if (column->width && content.characters > column->width && overflow != OVERFLOW_KEPT) {
        const char *end = content.text;
        marked = overflow == OVERFLOW_MARKED;
        characters_skip(&end, column->width - marked);
        content.size = (size_t)(end - content.text);
        padding = marked;
    }
    size_t size = content.size + padding;
    char *room = memset(text_extend(out, size + column->suffix_size), marked ? '+' : ' ', size);
    memcpy(room + (column->flush_right && !marked ? padding : 0), content.text, content.size);
    memcpy(room + size, column->suffix, column->suffix_size);
}

void table_fit(struct table *table, const void *row)
{
    for (guint i = 0; i < table->columns->len; i++) {
        struct column *column = column_at(table, i);
        if (!column->fits_data)
            continue;
        struct cell cell = field_get(column->field, row);
        size_t width = content_of(table, &cell).characters;
        column->width = MAX(column->width, width);
    }
}

static void rule_append(const struct table *table, GString *out)
{
    for (guint i = 0; i < table->columns->len; i++) {
        size_t width = column_at(table, i)->width;
        memset(text_extend(out, width), '-', width);
        g_string_append_c(out, ' ');
    }
    g_string_append_c(out, '\n');
}

void table_append_heading(const struct table *table, GString *out)
{
    g_string_append(out, table->prefix);
    for (guint i = 0; i < table->columns->len; i++) {
        const struct column *column = column_at(table, i);
        struct cell heading = cell_text(field_heading(column->field));
        column_append(column, out, content_of(table, &heading), OVERFLOW_CUT);
    }
    g_string_append_c(out, '\n');
    if (table->ruled)
        rule_append(table, out);
}

void table_append_row(const struct table *table, GString *out, const void *row)
{
    table_append_partial_row(table, out, row, 0);
}

void table_append_partial_row(const struct table *table, GString *out, const void *row,
                              unsigned lacks)
{
    if (*table->prefix)
        g_string_append(out, table->prefix);
    for (guint i = 0; i < table->columns->len; i++) {
        const struct column *column = column_at(table, i);
        struct cell cell =
            column->field->needs & lacks ? cell_absent() : field_get(column->field, row);
        column_append(column, out, content_of(table, &cell), overflow_of(table, &cell));
    }
    g_string_append_c(out, '\n');
}

void banner_append(GString *out, bool dated, const char *cluster)
{
    struct tm now;
    char date[64];
    if (dated && localtime_r(&(time_t){ time(NULL) }, &now) &&
        strftime(date, sizeof(date), "%a %b %d %T %Y\n", &now))
        g_string_append(out, date);
    if (cluster)
        g_string_append_printf(out, "CLUSTER: %s\n", cluster);
}
