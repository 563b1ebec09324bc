#include "format/cell.h"

#include <limits.h>
#include <stdlib.h>
#include <time.h>

#include "base/text.h"

static const char unit_letters[] = "KMGTP";

GString *cell_buffer(void)
{
    static GString *buffer;
    if (!buffer)
        buffer = g_string_new(NULL);
    return g_string_truncate(buffer, 0);
}

struct cell cell_printf(const char *format, ...)
{
    GString *buffer = cell_buffer();
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(buffer, format, arguments);
    va_end(arguments);
    return cell_text(buffer->str);
}

static int64_t day_number(struct tm date)
{
    return timegm(&date) / (24 * 60 * 60);
}

/* The nearer a date is, the more of its time of day is shown. */
static const char *relative_pattern(const struct tm *date)
{
    struct tm today;
    localtime_r(&(time_t){ time(NULL) }, &today);
    int64_t days = day_number(*date) - day_number(today);
    if (days == 0)
        return "%H:%M:%S";
    if (days == 1 || days == -1)
        return days > 0 ? "Tomorr %H:%M" : "Ystday %H:%M";
    if (date->tm_year != today.tm_year)
        return "%-d %b %Y";
    return days > 0 && days < 7 ? "%a %H:%M" : "%-d %b %H:%M";
}

static void date_append(GString *out, int64_t date)
{
    const char *pattern = getenv("SLURM_TIME_FORMAT") ?: "";
    bool relative = strcmp(pattern, "relative") == 0;
    struct tm fields;
    char text[256];
    if ((relative || strchr(pattern, '%')) && localtime_r(&(time_t){ date }, &fields) &&
        strftime(text, sizeof(text), relative ? relative_pattern(&fields) : pattern, &fields))
        text_append_safe(out, text);
    else
        date_format(out, date);
}

static void size_append_in(GString *out, uint64_t kib, char unit)
{
    uint64_t unit_kib = UINT64_C(1) << 10 * (strchr(unit_letters, unit) - unit_letters);
    if (kib % unit_kib == 0)
        count_format(out, kib / unit_kib);
    else
        g_string_append_printf(out, "%.2f", (double)kib / (double)unit_kib);
    g_string_append_c(out, unit);
}

static void size_append(GString *out, const struct cell *cell, const struct cell_style *style)
{
    uint64_t amount = (uint64_t)cell->number;
    uint64_t kib = cell->kind == CELL_MEMORY ? amount * 1024 : (amount + 1023) / 1024;
    if (amount && style->unit)
        size_append_in(out, kib, style->unit);
    else if (!amount || (style->no_convert && cell->kind == CELL_BYTES))
        count_format(out, amount);
    else if (kib % 1024 == 0 && !style->no_convert)
        memory_format(out, kib / 1024);
    else
        size_append_in(out, kib, kib >= 1024 && kib % 512 == 0 ? 'M' : 'K');
}

void cell_format(GString *out, const struct cell *cell, const struct cell_style *style)
{
    if (cell->text) {
        text_append_safe(out, cell->text);
        return;
    }
    switch (cell->kind) {
    case CELL_COUNT:
        if (cell->number < 0)
            g_string_append_c(out, '-');
        count_format(out, cell->number < 0 ? -(uint64_t)cell->number : (uint64_t)cell->number);
        break;
    case CELL_DURATION:
        duration_format(out, (uint64_t)cell->number, style->durations);
        break;
    case CELL_DATE:
        date_append(out, cell->number);
        break;
    case CELL_MEMORY:
    case CELL_BYTES:
        size_append(out, cell, style);
        break;
    default:
        break;
    }
}

/* A key's first byte. That of a number is KEY_ZERO plus or minus how many bytes follow. */
enum { KEY_ZERO = 0x10, KEY_TEXT = 0x20 };

static char *number_key_write(char *key, int64_t number)
{
    int size = 0;
    for (int64_t rest = number < 0 ? ~number : number; rest; rest >>= 8)
        size++;
    *key++ = (char)(number < 0 ? KEY_ZERO - 1 - size : KEY_ZERO + size);
    while (size-- > 0)
        *key++ = (char)(number >> 8 * size);
    return key;
}

/* Each run of digits is led by its length, so that the shorter number comes first. */
static void hosts_key_append(GString *key, const char *hosts)
{
    if (!*hosts) /* As in Slurm, what has no node comes last. */
        g_string_append_c(key, (char)UCHAR_MAX);
    while (*(hosts += strspn(hosts, "["))) {
        size_t length = strspn(hosts, "0123456789");
        if (length > 0)
            g_string_append_c(g_string_append_c(key, '0'), (char)MIN(length, UCHAR_MAX));
        else
            length = strcspn(hosts, "0123456789[");
        g_string_append_len(key, hosts, (gssize)length);
        hosts += length;
    }
}

void cell_key_append(GString *key, const struct cell *cell)
{
    if (cell_is_numeric(cell)) {
        char bytes[2 * (1 + sizeof(int64_t))];
        char *end = number_key_write(number_key_write(bytes, cell->number), cell->minor);
        text_append_bytes(key, bytes, (size_t)(end - bytes));
        return;
    }
    const char *text = cell->text ?: "";
    g_string_append_c(key, KEY_TEXT);
    if (cell->kind == CELL_HOSTS)
        hosts_key_append(key, text);
    else
        text_append_bytes(key, text, strlen(text));
    g_string_append_c(key, '\0');
}
