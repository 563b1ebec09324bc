#include "format/sacct_reader.h"

#include "base/fault.h"
#include "base/names.h"
#include "base/units.h"

/* A place is the index of a cell in a line, or -1 for a column that the file lacks. */
struct sacct_reader {
    const struct sacct_column *columns;
    char *header;
    char **titles;
    guint width;
    int id_place;
    int name_place;
    bool only_name_has_bars; /* It has JobName, and no other column of free text. */
    int places[];
};

bool sacct_text_read(void *row, void *member, char *text, GError **error)
{
    *(char **)member = text;
    return true;
}

bool sacct_count_read(void *row, void *member, char *text, GError **error)
{
    uint64_t count = 0;
    bool is_valid = count_parse(text, 0, UINT32_MAX - 1, &count, error);
    *(uint32_t *)member = (uint32_t)count;
    return is_valid;
}

bool sacct_seconds_read(void *row, void *member, char *text, GError **error)
{
    return !text[strspn(text, "0:-")] || seconds_parse(text, member, error);
}

/* Other forms leave out the year, or may have the day before the month. */
bool sacct_date_read(void *row, void *member, char *text, GError **error)
{
    if (names_contain("None,Unknown", text))
        return true;
    if (!text[strspn(text, G_CSET_DIGITS)])
        return count_parse(text, 0, UINT32_MAX, member, error);
    if (g_pattern_match_simple("???\?-?\?-??T??:??:??", text))
        return date_parse(text, 0, true, member, error);
    return fault_set(error, FAULT__CODE__BAD_INPUT,
                     "\"%.80s\" is not a time such as 2024-03-04T05:06:07: run sacct with "
                     "SLURM_TIME_FORMAT=%%s",
                     text);
}

static int place_find(const struct sacct_reader *reader, const char *names)
{
    int place = (int)reader->width - 1;
    while (place >= 0 && !(*reader->titles[place] && names_contain(names, reader->titles[place])))
        place--;
    return place;
}

struct sacct_reader *sacct_reader_new(const char *header, const struct sacct_column *columns,
                                      GError **error)
{
    static const char free_texts[] =
        "AdminComment,Comment,Constraints,Extra,SubmitLine,SystemComment,WorkDir";
    if (strchr(header, '\r')) {
        fault_set(error, FAULT__CODE__BAD_INPUT, "its lines end in CR alone: save it with LF");
        return NULL;
    }
    size_t count = 0;
    while (columns[count].names)
        count++;
    struct sacct_reader *reader = g_malloc(sizeof(*reader) + count * sizeof(*reader->places));
    *reader = (struct sacct_reader){ columns, g_strdup(header), g_strsplit(header, "|", -1) };
    reader->width = g_strv_length(reader->titles);
    reader->id_place = place_find(reader, "JobID,JobIDRaw");
    reader->name_place = place_find(reader, "JobName");
    reader->only_name_has_bars = reader->name_place >= 0 && place_find(reader, free_texts) < 0;
    for (size_t i = 0; i < count; i++)
        reader->places[i] = place_find(reader, columns[i].names);
    return reader;
}

void sacct_reader_free(struct sacct_reader *reader)
{
    if (!reader)
        return;
    g_free(reader->header);
    g_strfreev(reader->titles);
    g_free(reader);
}

char *sacct_reader_missing(const struct sacct_reader *reader, const char *const *needs)
{
    for (; *needs; needs++)
        if (place_find(reader, *needs) < 0)
            return g_strndup(*needs, strcspn(*needs, ","));
    return NULL;
}

/* sacct does not escape a | in a job's name, so any that are too many are taken as the name's. */
static bool cells_split(const struct sacct_reader *reader, char *line, GPtrArray *cells,
                        GError **error)
{
    guint count = 1;
    for (const char *at = line; (at = strchr(at, '|')); at++)
        count++;
    if (count < reader->width || (count > reader->width && !reader->only_name_has_bars))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "it has %u columns, and the header has %u%s", count, reader->width,
                         count > reader->width
                             ? ": export no free text but JobName, since sacct does not escape a |"
                             : "");
    for (guint place = 0; place < reader->width; place++) {
        char *end = strchrnul(line, '|');
        for (; (int)place == reader->name_place && count > reader->width; count--)
            end = strchrnul(end + 1, '|');
        *end = '\0';
        g_ptr_array_add(cells, line);
        line = end + 1;
    }
    return true;
}

enum sacct_line sacct_line_read(const struct sacct_reader *reader, char *line, void *row,
                                GError **error)
{
    if (g_str_equal(line, reader->header))
        return SACCT_LINE_OTHER;
    g_autoptr(GPtrArray) cells = g_ptr_array_sized_new(reader->width);
    if (!cells_split(reader, line, cells, error))
        return SACCT_LINE_BAD;
    if (reader->id_place >= 0 && strchr(cells->pdata[reader->id_place], '.'))
        return SACCT_LINE_OTHER;
    for (size_t i = 0; reader->columns[i].names; i++) {
        const struct sacct_column *column = &reader->columns[i];
        char *text = reader->places[i] < 0 ? "" : cells->pdata[reader->places[i]];
        if (*text && !column->read(row, (char *)row + column->offset, text, error)) {
            g_prefix_error(error, "%s: ", column->names);
            return SACCT_LINE_BAD;
        }
    }
    return SACCT_LINE_JOB;
}
