#include "base/units.h"

#include <signal.h>

#include "base/fault.h"
#include "base/input_limits.h"
#include "base/text.h"

/* An exbibyte: far above any machine, and far enough below overflow to be summed. */
#define MAX_MEMORY_MIB (UINT64_C(1) << 40)

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };

bool digits_read(const char **text, uint64_t *number)
{
    const char *start = *text;
    for (*number = 0; g_ascii_isdigit(**text); ++*text)
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, **text - '0', number))
            return false;
    return *text > start;
}

bool count_parse(const char *text, uint64_t min, uint64_t max, uint64_t *count, GError **error)
{
    const char *rest = text;
    uint64_t number;
    if (!digits_read(&rest, &number) || *rest || number < min || number > max)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "\"%s\" is not a whole number from %" PRIu64 " to %" PRIu64, text, min,
                         max);
    *count = number;
    return true;
}

/* Writes backwards from `end`, and returns where the number starts. */
static char *digits_write(char *end, uint64_t number, int min_width)
{
    for (; number > 0 || min_width > 0; number /= 10, min_width--)
        *--end = (char)('0' + number % 10);
    return end;
}

void count_format(GString *out, uint64_t count)
{
    char text[20];
    char *end = text + sizeof(text);
    char *start = digits_write(end, count, 1);
    text_append_bytes(out, start, (size_t)(end - start));
}

/* How many KiB the unit stands for, or 0. */
static uint64_t memory_unit_kib(const char *unit)
{
    static const char letters[] = "KMGTP";
    if (!*unit)
        return 1024;
    const char *letter = strchr(letters, g_ascii_toupper(*unit++));
    if (!letter || (*unit && g_ascii_strcasecmp(unit, "B") && g_ascii_strcasecmp(unit, "iB")))
        return 0;
    return UINT64_C(1) << (10 * (letter - letters));
}

bool memory_parse(const char *text, uint64_t *mib, GError **error)
{
    const char *unit = text + strspn(text, "0123456789");
    bool has_digits = unit > text;
    if (*unit == '.' && g_ascii_isdigit(unit[1]))
        unit += 1 + strspn(unit + 1, "0123456789");
    uint64_t unit_kib = memory_unit_kib(unit);
    if (!has_digits || !unit_kib)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "\"%s\" is not an amount of memory, such as 500M or 1.5G", text);

    double amount = g_ascii_strtod(text, NULL) * (double)unit_kib / 1024;
    if (amount > (double)MAX_MEMORY_MIB)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "%s is over the limit of 1024P", text);
    *mib = (uint64_t)amount;
    *mib += (double)*mib < amount;
    return true;
}

void memory_format(GString *out, uint64_t mib)
{
    /* As in Slurm, a larger unit is used only for a whole or a half of it. */
    const char *unit = "MGTP";
    bool half = false;
    for (; mib >= 1024 && mib % 512 == 0 && !half && unit[1]; mib /= 1024, unit++)
        half = mib % 1024 != 0;
    count_format(out, mib);
    g_string_append(out, half ? ".50" : "");
    g_string_append_c(out, *unit);
}

/* Reads "M", "M:S", "H:M:S", "D-H", "D-H:M" or "D-H:M:S". */
static bool seconds_read(const char *text, uint64_t *seconds)
{
    static const unsigned weights[] = { DAY, HOUR, MINUTE, 1 };
    uint64_t parts[G_N_ELEMENTS(weights)];
    size_t count = 0;
    bool has_days = false;
    for (;; text++) {
        if (count == (has_days ? 4 : 3) || !digits_read(&text, &parts[count]) ||
            parts[count++] > UINT32_MAX)
            return false;
        if (*text == '-' && count == 1)
            has_days = true;
        else if (*text != ':')
            break;
    }
    const unsigned *weight = weights + (has_days ? 0 : count == 3 ? 1 : 2);
    *seconds = 0;
    for (size_t i = 0; i < count; i++)
        *seconds += parts[i] * weight[i];
    return !*text;
}

bool minutes_parse(const char *text, uint32_t *minutes, GError **error)
{
    if (!g_ascii_strcasecmp(text, "UNLIMITED") || !g_ascii_strcasecmp(text, "INFINITE") ||
        !strcmp(text, "-1")) {
        *minutes = MINUTES_UNLIMITED;
        return true;
    }
    uint64_t seconds;
    if (!seconds_read(text, &seconds))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "\"%s\" is not a length of time: write MINUTES, MM:SS, HH:MM:SS or "
                         "DAYS-HH[:MM[:SS]]",
                         text);
    if (seconds > INT32_MAX)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "%s is over the limit of %d days", text,
                         INT32_MAX / DAY);
    *minutes = (uint32_t)((seconds + MINUTE - 1) / MINUTE);
    return true;
}

bool seconds_parse(const char *text, uint32_t *seconds, GError **error)
{
    uint32_t minutes = 0;
    if (!minutes_parse(text, &minutes, error))
        return false;
    const char *colon = strrchr(text, ':');
    bool has_seconds = colon && (!strchr(text, '-') || colon != strchr(text, ':'));
    uint64_t odd = has_seconds ? g_ascii_strtoull(colon + 1, NULL, 10) % 60 : 0;
    uint64_t rounding = odd ? 60 - odd : 0;
    *seconds = (uint32_t)MIN((uint64_t)minutes * 60 - rounding, INT32_MAX);
    return true;
}

void duration_format(GString *out, uint64_t seconds, enum duration_style style)
{
    bool with_hours = style == DURATION_FULL || seconds >= HOUR;
    char text[32];
    char *end = text + sizeof(text);
    char *start = digits_write(end, seconds % MINUTE, 2);
    *--start = ':';
    start = digits_write(start, seconds % HOUR / MINUTE, with_hours ? 2 : 1);
    if (with_hours) {
        *--start = ':';
        start = digits_write(start, seconds % DAY / HOUR,
                             style == DURATION_FULL || seconds >= DAY ? 2 : 1);
    }
    if (seconds >= DAY) {
        *--start = '-';
        start = digits_write(start, seconds / DAY, 1);
    }
    text_append_bytes(out, start, (size_t)(end - start));
}

void minutes_format(GString *out, uint32_t minutes, enum duration_style style)
{
    if (minutes == MINUTES_UNLIMITED)
        g_string_append(out, "UNLIMITED");
    else
        duration_format(out, (uint64_t)minutes * MINUTE, style);
}

#define NAMED(name)                                                                                \
    {                                                                                              \
#name, SIG##name                                                                           \
    }
static const struct {
    const char *name;
    uint32_t number;
} signals[] = {
    NAMED(HUP),  NAMED(INT),  NAMED(QUIT),   NAMED(ILL),  NAMED(TRAP),  NAMED(ABRT),
    NAMED(BUS),  NAMED(FPE),  NAMED(KILL),   NAMED(USR1), NAMED(SEGV),  NAMED(USR2),
    NAMED(PIPE), NAMED(ALRM), NAMED(TERM),   NAMED(CHLD), NAMED(CONT),  NAMED(STOP),
    NAMED(TSTP), NAMED(TTIN), NAMED(TTOU),   NAMED(URG),  NAMED(XCPU),  NAMED(XFSZ),
    NAMED(PROF), NAMED(IO),   NAMED(VTALRM), NAMED(PWR),  NAMED(WINCH), NAMED(SYS),
};

const char *signal_short_name(uint32_t number)
{
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        if (signals[i].number == number)
            return signals[i].name;
    return NULL;
}

bool signal_parse(const char *text, uint32_t *number, GError **error)
{
    const char *name = g_ascii_strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        if (g_ascii_strcasecmp(name, signals[i].name) == 0) {
            *number = signals[i].number;
            return true;
        }
    }
    uint64_t count;
    if (!count_parse(text, 1, (uint64_t)SIGRTMAX, &count, NULL))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "\"%s\" is not a signal: write a name such as USR1, or 1 to %d", text,
                         SIGRTMAX);
    *number = (uint32_t)count;
    return true;
}
