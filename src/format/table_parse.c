/* The three format languages. Each comes down to columns, with a width and a suffix each. */
#include "base/fault.h"
#include "format/table_private.h"

enum { NAMED_WIDTH = 20, MAX_WIDTH = 1 << 16 };

/*
 * Of the text that a format puts between fields, these are taken for delimiters. Blanks, commas
 * and dashes are too common in names and paths, which scripts expect to read as they are.
 */
#define DELIMITER_CHARACTERS "|^"

static void column_add(struct table *table, struct column column, const char *suffix, size_t size)
{
    column.suffix = g_string_chunk_insert_len(table->strings, suffix, (gssize)size);
    column.suffix_size = size;
    g_array_append_val(table->columns, column);
}

static void last_suffix_drop(struct table *table)
{
    if (table->columns->len > 0)
        g_array_index(table->columns, struct column, table->columns->len - 1).suffix_size = 0;
}

/* Leaves the width as it is if no digit comes. */
static bool width_read(const char **text, struct column *column, GError **error)
{
    const char *start = *text;
    uint64_t width;
    if (!g_ascii_isdigit(*start))
        return true;
    if (!digits_read(text, &width) || width > MAX_WIDTH)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "the width at \"%.24s\" is over the limit of %d", start, MAX_WIDTH);
    column->width = width;
    return true;
}

static bool mark_take(const char **text, char mark)
{
    bool found = **text == mark;
    *text += found;
    return found;
}

static void every_letter_add(struct table *table, const struct field_set *fields)
{
    for (const char *letter = G_CSET_a_2_z G_CSET_A_2_Z; *letter; letter++) {
        const struct field *field = field_find_letter(fields, *letter, NULL);
        if (field)
            column_add(table, (struct column){ .field = field }, "|", 1);
    }
    last_suffix_drop(table);
}

static bool letters_parse(struct table *table, const struct field_set *fields, const char *format,
                          GError **error)
{
    if (g_ascii_strcasecmp(format, "%all") == 0) {
        every_letter_add(table, fields);
        return true;
    }
    size_t size = strcspn(format, "%");
    table->prefix = g_string_chunk_insert_len(table->strings, format, (gssize)size);
    /* Tools write "%%i" for "%i". */
    for (format += size; *(format += strspn(format, "%")); format += size) {
        struct column column = { .flush_right = mark_take(&format, '.') };
        column.fits_data = mark_take(&format, '#');
        if (!width_read(&format, &column, error) ||
            !(column.field = field_find_letter(fields, *format++, error)))
            return false;
        if (column.fits_data)
            column.width = MAX(column.width, strlen(field_heading(column.field)));
        size = strcspn(format, "%");
        column_add(table, column, format, size);
    }
    return true;
}

static bool named_add(struct table *table, const struct field_set *fields, char *word,
                      GPtrArray *notes, GError **error)
{
    const char *name = g_strstrip(strsep(&word, ":"));
    if (g_ascii_strcasecmp(name, "all") == 0) {
        every_letter_add(table, fields);
        return true;
    }
    const char *rest = word ?: "";
    struct column column = {
        .field = field_find_name(fields, name, false, notes, error),
        .width = word ? 0 : NAMED_WIDTH,
        .flush_right = mark_take(&rest, '.'),
    };
    if (!column.field || !width_read(&rest, &column, error))
        return false;
    column_add(table, column, rest, strlen(rest));
    return true;
}

static bool names_parse(struct table *table, const struct field_set *fields, const char *format,
                        GPtrArray *notes, GError **error)
{
    g_auto(GStrv) words = g_strsplit(format, ",", -1);
    for (char **word = words; *word; word++)
        if (**word && !named_add(table, fields, *word, notes, error))
            return false;
    return true;
}

/* `width` is what followed the "%", or NULL. A `delimiter` takes the place of all widths. */
static bool accounting_column_add(struct table *table, const struct field *field, const char *width,
                                  const char *delimiter, GError **error)
{
    struct column column = { field, (size_t)ABS(field->width), .flush_right = field->width > 0 };
    if (width && *width) {
        const char *rest = width;
        column.flush_right = mark_take(&rest, '+') || !mark_take(&rest, '-');
        if (!width_read(&rest, &column, error))
            return false;
        if (*rest)
            return fault_set(error, FAULT__CODE__BAD_INPUT,
                             "\"%.24s\" is not a width for %s: write %%20 or %%-20", width,
                             field->name);
    }
    if (delimiter)
        column.width = 0;
    column_add(table, column, delimiter ?: " ", strlen(delimiter ?: " "));
    return true;
}

static bool accounting_add(struct table *table, const struct field_set *fields, char *word,
                           const char *delimiter, GPtrArray *notes, GError **error)
{
    const char *name = strsep(&word, "%");
    if (g_ascii_strcasecmp(name, "all") != 0) {
        const struct field *field = field_find_name(fields, name, true, notes, error);
        return field && accounting_column_add(table, field, word, delimiter, error);
    }
    for (size_t i = 0; i < fields->count; i++)
        if (!accounting_column_add(table, &fields->fields[i], word, delimiter, error))
            return false;
    return true;
}

static bool accounting_parse(struct table *table, const struct field_set *fields,
                             const char *format, const struct table_layout *layout,
                             GPtrArray *notes, GError **error)
{
    table->ruled = layout->parsable == TABLE_ALIGNED;
    const char *delimiter = table->ruled ? NULL : layout->delimiter ?: "|";
    g_auto(GStrv) words = g_strsplit(format, ",", -1);
    for (char **word = words; *word; word++)
        if (*g_strstrip(*word) && !accounting_add(table, fields, *word, delimiter, notes, error))
            return false;
    if (layout->parsable == TABLE_SEPARATED)
        last_suffix_drop(table);
    /* Without its first character, no delimiter can begin within a cell. */
    if (delimiter && *delimiter)
        g_string_append_len(table->delimiters, delimiter,
                            g_utf8_find_next_char(delimiter, NULL) - delimiter);
    return true;
}

static void delimiters_find(struct table *table)
{
    for (const char *mark = DELIMITER_CHARACTERS; *mark; mark++) {
        bool used = false;
        for (guint i = 0; i < table->columns->len; i++)
            used |= strchr(g_array_index(table->columns, struct column, i).suffix, *mark) != NULL;
        if (used)
            g_string_append_c(table->delimiters, *mark);
    }
}

struct table *table_parse(const struct field_set *fields, enum table_language language,
                          const char *format, const struct table_layout *layout, GPtrArray *notes,
                          GError **error)
{
    g_autoptr(Table) table = g_new(struct table, 1);
    *table = (struct table){
        .style = layout->style,
        .columns = g_array_new(false, false, sizeof(struct column)),
        .strings = g_string_chunk_new(64),
        .prefix = "",
        .scratch = g_string_new(NULL),
        .whole_durations = layout->whole_durations,
        .delimiters = g_string_new(NULL),
    };
    if (language == TABLE_ACCOUNTING)
        return accounting_parse(table, fields, format, layout, notes, error)
                   ? g_steal_pointer(&table)
                   : NULL;
    if (!(language == TABLE_LETTERS ? letters_parse(table, fields, format, error)
                                    : names_parse(table, fields, format, notes, error)))
        return NULL;
    delimiters_find(table);
    return g_steal_pointer(&table);
}

void table_free(struct table *table)
{
    g_array_unref(table->columns);
    g_string_chunk_free(table->strings);
    g_string_free(table->delimiters, true);
    g_string_free(table->scratch, true);
    g_free(table);
}
