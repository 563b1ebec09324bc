/* The dates of units.h. */
#include <time.h>

#include "base/fault.h"
#include "base/text.h"
#include "base/units.h"

struct reading {
    const char *rest;
    struct tm fields;
    bool has_day;
    bool has_year;
    bool has_time;
};

/* What follows "now": nothing, or a signed count with an optional unit. */
static bool offset_read(const char *text, int64_t *seconds)
{
    static const struct {
        const char *name;
        int64_t seconds;
    } units[] = { { "seconds", 1 },
                  { "minutes", 60 },
                  { "hours", 3600 },
                  { "days", 86400 },
                  { "weeks", 604800 } };
    *seconds = 0;
    if (!*text)
        return true;
    char sign = *text++;
    uint64_t count;
    if ((sign != '+' && sign != '-') || !digits_read(&text, &count) || count > INT32_MAX)
        return false;
    text += strspn(text, " ");
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (text_has_prefix(units[i].name, text)) {
            *seconds = (sign == '-' ? -1 : 1) * (int64_t)count * units[i].seconds;
            return true;
        }
    }
    return false;
}

static bool form_take(struct reading *reading, const char *form)
{
    struct tm fields = reading->fields;
    const char *rest = strptime(reading->rest, form, &fields);
    if (!rest || (*rest && !strchr("Tt -", *rest)))
        return false;
    reading->fields = fields;
    reading->rest = rest;
    return true;
}

static bool day_take(struct reading *reading)
{
    /* strptime() takes a lone digit for a field, so each form says how many digits lead it. */
    static const struct {
        const char *form;
        size_t min_digits;
    } forms[] = { { "%Y-%m-%d", 4 }, { "%m%d%y", 6 },   { "%m%d", 4 },
                  { "%m/%d/%y", 1 }, { "%m/%d/%Y", 1 }, { "%m/%d", 1 },
                  { "%m.%d.%y", 1 }, { "%m.%d.%Y", 1 }, { "%m.%d", 1 } };
    size_t digits = strspn(reading->rest, "0123456789");
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        if (digits >= forms[i].min_digits && form_take(reading, forms[i].form)) {
            reading->has_year = strpbrk(forms[i].form, "yY");
            return true;
        }
    }
    return false;
}

static bool time_take(struct reading *reading)
{
    static const struct {
        const char *name;
        int hour;
    } hours[] = {
        { "midnight", 0 }, { "elevenses", 11 }, { "noon", 12 }, { "fika", 15 }, { "teatime", 16 }
    };
    static const char *const forms[] = { "%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M" };
    for (size_t i = 0; i < G_N_ELEMENTS(hours); i++) {
        if (text_skip(&reading->rest, hours[i].name)) {
            reading->fields.tm_hour = hours[i].hour;
            return true;
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
        if (form_take(reading, forms[i]))
            return true;
    return false;
}

static int64_t utc_offset(int64_t date)
{
    struct tm fields = { 0 };
    localtime_r(&(time_t){ date }, &fields);
    return fields.tm_gmtoff;
}

/* mktime() settles a repeated hour by whatever it was asked last. */
int64_t date_from_local(struct tm fields)
{
    const int64_t day = 24 * 3600, local = timegm(&fields);
    int64_t before = utc_offset(local - day), after = utc_offset(local + day);
    bool has_changed = utc_offset(local - before) != before && utc_offset(local - after) == after;
    return local - (has_changed ? after : before);
}

static bool calendar_read(const char *text, int64_t now, bool past, int64_t *date)
{
    struct reading reading = { .rest = text };
    struct tm *fields = localtime_r(&(time_t){ now }, &reading.fields);
    fields->tm_hour = fields->tm_min = fields->tm_sec = 0;

    bool tomorrow = text_skip(&reading.rest, "tomorrow");
    if (tomorrow || text_skip(&reading.rest, "today"))
        reading.has_day = reading.has_year = true;
    else
        reading.has_day = day_take(&reading);
    if (reading.has_day && *reading.rest && strchr("Tt -", *reading.rest))
        reading.rest++;
    reading.has_time = time_take(&reading);
    if (*reading.rest || (!reading.has_day && !reading.has_time) ||
        !g_date_valid_dmy(fields->tm_mday, fields->tm_mon + 1, fields->tm_year + 1900))
        return false;

    fields->tm_mday += tomorrow;
    if (!reading.has_day) {
        fields->tm_mday += !past && date_from_local(*fields) < now;
    } else if (!reading.has_year) {
        struct tm next_day = *fields;
        next_day.tm_mday++;
        fields->tm_year +=
            past ? -(date_from_local(*fields) > now) : date_from_local(next_day) <= now;
    }
    *date = date_from_local(*fields);
    return true;
}

bool date_parse(const char *text, int64_t now, bool past, int64_t *date, GError **error)
{
    const char *rest = text;
    int64_t offset;
    uint64_t stamp;
    if (text_skip(&rest, "now") && offset_read(rest, &offset))
        *date = now + offset;
    else if (text_skip(&rest, "uts") && count_parse(rest, 0, UINT32_MAX, &stamp, NULL))
        *date = (int64_t)stamp;
    else if (!calendar_read(text, now, past, date))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "\"%s\" is not a date: write YYYY-MM-DD[THH:MM[:SS]], HH:MM or now+2hours",
                         text);
    return true;
}

void date_format(GString *out, int64_t date)
{
    struct tm fields;
    if (!localtime_r(&(time_t){ date }, &fields) || fields.tm_year < -1900) {
        g_string_append(out, "Unknown");
        return;
    }
    /* As strftime() writes %FT%T, in a fraction of its time. */
    const int parts[] = { fields.tm_mon + 1, fields.tm_mday, fields.tm_hour, fields.tm_min,
                          fields.tm_sec };
    count_format(out, (uint64_t)((int64_t)fields.tm_year + 1900));
    char *next = text_extend(out, 3 * G_N_ELEMENTS(parts));
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        *next++ = "--T::"[i];
        *next++ = (char)('0' + parts[i] / 10);
        *next++ = (char)('0' + parts[i] % 10);
    }
}
