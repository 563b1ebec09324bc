#include "model/cpu_freq.h"

#include <string.h>

#include "base/fault.h"
#include "base/names.h"
#include "base/units.h"

static bool level_parse(const char *text, int64_t *level)
{
    static const char *const names[] = { [-FREQUENCY_LOW] = "low",
                                         [-FREQUENCY_MEDIUM] = "medium",
                                         [-FREQUENCY_BELOW_HIGH] = "highm1",
                                         [-FREQUENCY_HIGH] = "high" };
    for (*level = FREQUENCY_LOW; *level >= FREQUENCY_HIGH; --*level)
        if (g_str_equal(text, names[-*level]))
            return true;
    uint64_t khz = 0;
    bool is_number = count_parse(text, 1, INT32_MAX, &khz, NULL);
    *level = (int64_t)khz;
    return is_number;
}

static bool bounds_parse(char *text, struct frequency *frequency)
{
    const char *first = strsep(&text, "-");
    if (!level_parse(first, &frequency->least) || !level_parse(text ?: first, &frequency->most))
        return false;
    /* A name and a number can be compared only on the node. */
    return (frequency->least < 0) != (frequency->most < 0) ||
           ABS(frequency->least) <= ABS(frequency->most);
}

static bool governor_parse(const char *text, struct frequency *frequency)
{
    return !strchr(text, ',') && names_contain(GOVERNORS, text) &&
           g_strlcpy(frequency->governor, text, sizeof(frequency->governor));
}

bool frequency_parse(const char *text, struct frequency *frequency, GError **error)
{
    *frequency = (struct frequency){ 0 };
    g_autofree char *lower = g_ascii_strdown(text, -1);
    char *governor = lower, *bounds = strsep(&governor, ":");
    if (!governor && governor_parse(bounds, frequency))
        return true;
    bool is_range = strchr(bounds, '-');
    if (bounds_parse(bounds, frequency) &&
        (!governor ||
         (is_range ? governor_parse(governor, frequency) : g_str_equal(governor, "userspace"))))
        return true;
    return fault_set(error, FAULT__CODE__BAD_INPUT,
                     "\"%.80s\" is not GOVERNOR, FREQUENCY or MIN-MAX[:GOVERNOR], where a "
                     "frequency is in kHz or is low, medium, highm1 or high",
                     text);
}
