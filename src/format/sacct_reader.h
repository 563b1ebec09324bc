/* Reads what Slurm's `sacct -P` prints, a line at a time. Its header says which columns it has. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Fills `member` of the caller's `row`. It may write in the text, and borrow it. It is not empty.
 */
typedef bool sacct_cell_reader(void *row, void *member, char *text, GError **error);

sacct_cell_reader sacct_text_read;    /* char * */
sacct_cell_reader sacct_count_read;   /* uint32_t */
sacct_cell_reader sacct_seconds_read; /* uint32_t, from "1-02:03:04". */
sacct_cell_reader sacct_date_read;    /* int64_t. "Unknown" leaves it as it is. */

/* A list of these ends with one that has no names. They are read in its order. */
struct sacct_column {
    const char *names; /* Comma-separated. Any one will do. */
    sacct_cell_reader *read;
    size_t offset;
};

struct sacct_reader;
typedef struct sacct_reader SacctReader;

/* Borrows the columns. Those that the header lacks are passed over. */
struct sacct_reader *sacct_reader_new(const char *header, const struct sacct_column *columns,
                                      GError **error);
void sacct_reader_free(struct sacct_reader *reader); /* Accepts NULL. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SacctReader, sacct_reader_free)

/* `needs` is a list of names like a column's. Returns the first that is missing. Caller frees. */
char *sacct_reader_missing(const struct sacct_reader *reader, const char *const *needs);

enum sacct_line {
    SACCT_LINE_JOB,
    SACCT_LINE_OTHER, /* A step's, or the header again, as where several runs have been joined. */
    SACCT_LINE_BAD,   /* The error names the column. */
};
/* Writes in the line, and `row` may borrow from it. */
enum sacct_line sacct_line_read(const struct sacct_reader *reader, char *line, void *row,
                                GError **error);
