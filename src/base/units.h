/*
 * Counts, sizes, durations and dates, as Slurm's users type and read them. A parser takes the whole
 * text, and on failure names the value and the forms that it accepts.
 */
#pragma once

#include <glib.h>
#include <inttypes.h>
#include <stdbool.h>
#include <time.h>

/* For parsers: reads the number at *text and moves past it. Fails on none, or on overflow. */
bool digits_read(const char **text, uint64_t *number);

bool count_parse(const char *text, uint64_t min, uint64_t max, uint64_t *count, GError **error);
void count_format(GString *out, uint64_t count); /* Quicker than printf, for long listings. */

/* "300", "1500K", "1.5G" or "4GiB", in MiB and rounded up. */
bool memory_parse(const char *text, uint64_t *mib, GError **error);
/* "300M", "2G" or "1.50G". */
void memory_format(GString *out, uint64_t mib);

/* "90", "5:30", "1-12:00:00" or "UNLIMITED", rounded up. "0" gives 0. */
bool minutes_parse(const char *text, uint32_t *minutes, GError **error);
bool seconds_parse(const char *text, uint32_t *seconds, GError **error); /* The same, exactly. */

enum duration_style {
    DURATION_SHORT, /* 5:00, 1:30:00, 1-00:00:00 */
    DURATION_FULL,  /* 00:05:00, 01:30:00, 1-00:00:00 */
};
void duration_format(GString *out, uint64_t seconds, enum duration_style style);
void minutes_format(GString *out, uint32_t minutes, enum duration_style style); /* Or UNLIMITED. */

/*
 * "2037-03-04T05:06", "now+2hours", "teatime", "12/25" and the rest, in the local time zone. A time
 * of day alone is the next one, or with `past` today's.
 */
bool date_parse(const char *text, int64_t now, bool past, int64_t *date, GError **error);
/* Fields may overflow. A time that is repeated is the first, and one that is skipped is later. */
int64_t date_from_local(struct tm fields);
void date_format(GString *out, int64_t date); /* 2037-03-04T05:06:07, in the local time zone. */

bool signal_parse(const char *text, uint32_t *number, GError **error); /* "USR1", "SIGUSR1", "10" */
const char *signal_short_name(uint32_t number);                        /* "KILL", or NULL. */
