/* The values that listings show. Each keeps its type until it is printed, so it sorts rightly. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/input_limits.h"
#include "base/units.h"

enum cell_kind {
    CELL_ABSENT, /* Prints nothing. A record leaves its key out. */
    CELL_TEXT,
    CELL_PLACEHOLDER, /* Text such as "(null)", which says that there is none. */
    CELL_FREE_TEXT,   /* Whatever a user typed, so any delimiter in it is escaped. */
    CELL_HOSTS,       /* Text whose numbers sort by value: n2 comes before n10. */
    CELL_COUNT,
    CELL_DURATION, /* In seconds. */
    CELL_DATE,     /* In seconds since the Unix epoch. */
    CELL_MEMORY,   /* In MiB: "300M", "1.50G". */
    CELL_BYTES,    /* Measured, and shown from KiB up: "1532K". */
};

/* A cell of a numeric kind that has `text` prints that, and sorts by number and then by `minor`. */
struct cell {
    enum cell_kind kind;
    uint32_t minor;
    int64_t number;
    const char *text; /* Borrowed, and not yet made safe. */
};

/* How numbers are written. Dates follow SLURM_TIME_FORMAT. */
struct cell_style {
    enum duration_style durations;
    bool no_convert; /* --noconvert */
    char unit;       /* --units: one of "KMGTP", or 0. */
};

/* For text that a getter composes. It comes empty, and lasts until the next call. */
GString *cell_buffer(void);
struct cell cell_printf(const char *format, ...) G_GNUC_PRINTF(1, 2); /* Uses cell_buffer(). */

/* Appends the cell with its control characters as escapes. */
void cell_format(GString *out, const struct cell *cell, const struct cell_style *style);
/* Appends bytes that memcmp() puts in the cells' order. No cell's key begins with another's. */
void cell_key_append(GString *key, const struct cell *cell);

static inline bool cell_is_numeric(const struct cell *cell)
{
    static const bool is_numeric[] = { [CELL_COUNT] = true,
                                       [CELL_DURATION] = true,
                                       [CELL_DATE] = true,
                                       [CELL_MEMORY] = true,
                                       [CELL_BYTES] = true };
    return (size_t)cell->kind < G_N_ELEMENTS(is_numeric) && is_numeric[cell->kind];
}

static inline struct cell cell_absent(void)
{
    return (struct cell){ .kind = CELL_ABSENT };
}

static inline struct cell cell_text(const char *text)
{
    return (struct cell){ .kind = CELL_TEXT, .text = text };
}

/* `none` stands in for text that is NULL or empty. A NULL `none` makes the cell absent. */
static inline struct cell cell_text_or(const char *text, const char *none)
{
    if (text && *text)
        return cell_text(text);
    return (struct cell){ .kind = none ? CELL_PLACEHOLDER : CELL_ABSENT, .text = none };
}

static inline struct cell cell_free_text(const char *text, const char *none)
{
    if (text && *text)
        return (struct cell){ .kind = CELL_FREE_TEXT, .text = text };
    return cell_text_or(NULL, none);
}

static inline struct cell cell_hosts(const char *hosts)
{
    return (struct cell){ .kind = CELL_HOSTS, .text = hosts };
}

static inline struct cell cell_count(int64_t count)
{
    return (struct cell){ .kind = CELL_COUNT, .number = count };
}

/* Prints as `text` and sorts as `rank`: "4000+", "UNLIMITED", a state. */
static inline struct cell cell_ranked(int64_t rank, const char *text)
{
    return (struct cell){ .kind = CELL_COUNT, .number = rank, .text = text };
}

static inline struct cell cell_duration(uint64_t seconds)
{
    return (struct cell){ .kind = CELL_DURATION, .number = (int64_t)seconds };
}

/* `unlimited` stands in for MINUTES_UNLIMITED, and sorts last. */
static inline struct cell cell_minutes(uint32_t minutes, const char *unlimited)
{
    return minutes == MINUTES_UNLIMITED ? cell_ranked(INT64_MAX, unlimited)
                                        : cell_duration((uint64_t)minutes * 60);
}

/* `none` stands in for a date of 0. */
static inline struct cell cell_date(int64_t date, const char *none)
{
    return (struct cell){ .kind = CELL_DATE, .number = date, .text = date ? NULL : none };
}

static inline struct cell cell_memory(uint64_t mib)
{
    return (struct cell){ .kind = CELL_MEMORY, .number = (int64_t)mib };
}

static inline struct cell cell_bytes(uint64_t bytes)
{
    return (struct cell){ .kind = CELL_BYTES, .number = (int64_t)bytes };
}
