#include "base/units.h"

#include <time.h>

#include "base/input_limits.h"
#include "base/text.h"
#include "model/file_pattern.h"

static void test_memory(void)
{
    static const struct {
        const char *given;
        uint64_t mib;
        const char *shown;
    } cases[] = {
        { "300", 300, "300M" },  { "1500K", 2, "2M" },       { "1.5G", 1536, "1.50G" },
        { "4GiB", 4096, "4G" },  { "3gb", 3072, "3G" },      { "0", 0, "0M" },
        { "1T", 1 << 20, "1T" }, { "4000M", 4000, "4000M" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        uint64_t mib;
        g_assert_true(memory_parse(cases[i].given, &mib, NULL));
        g_assert_cmpuint(mib, ==, cases[i].mib);
        g_autoptr(GString) text = g_string_new(NULL);
        memory_format(text, mib);
        g_assert_cmpstr(text->str, ==, cases[i].shown);
    }
    static const char *const bad[] = {
        "", "lots", "-1", "1.G", "1e3", "1,5G", "99999999999999999999T"
    };
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        g_assert_false(memory_parse(bad[i], &(uint64_t){ 0 }, NULL));
}

static void test_minutes(void)
{
    static const char *const cases[][3] = {
        { "90", "1:30:00", "01:30:00" },       { "5:30", "6:00", "00:06:00" },
        { "0:4000", "1:07:00", "01:07:00" },   { "0-5:06", "5:06:00", "05:06:00" },
        { "1-0", "1-00:00:00", "1-00:00:00" }, { "infinite", "UNLIMITED", "UNLIMITED" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        uint32_t minutes;
        g_assert_true(minutes_parse(cases[i][0], &minutes, NULL));
        g_autoptr(GString) text = g_string_new(NULL);
        minutes_format(text, minutes, DURATION_SHORT);
        g_assert_cmpstr(text->str, ==, cases[i][1]);
        minutes_format(g_string_truncate(text, 0), minutes, DURATION_FULL);
        g_assert_cmpstr(text->str, ==, cases[i][2]);
    }
    static const char *const bad[] = {
        "", "soon", "1:2:3:4", "1-", "1:-2", "1-2-3", "99999999999"
    };
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        g_assert_false(minutes_parse(bad[i], &(uint32_t){ 0 }, NULL));
}

static void test_dates(void)
{
    const int64_t now = 1781524800; /* 2026-06-15T12:00:00 */
    static const char *const cases[][3] = {
        { "2037-03-04T05:06:07", "2037-03-04T05:06:07", "2037-03-04T05:06:07" },
        { "2037-12-25", "2037-12-25T00:00:00", "2037-12-25T00:00:00" },
        { "now+2", "2026-06-15T12:00:02", "2026-06-15T12:00:02" },
        { "now-1hour", "2026-06-15T11:00:00", "2026-06-15T11:00:00" },
        { "09:30", "2026-06-16T09:30:00", "2026-06-15T09:30:00" },
        { "4:00 PM", "2026-06-15T16:00:00", "2026-06-15T16:00:00" },
        { "teatime", "2026-06-15T16:00:00", "2026-06-15T16:00:00" },
        { "tomorrow", "2026-06-16T00:00:00", "2026-06-16T00:00:00" },
        { "010226", "2026-01-02T00:00:00", "2026-01-02T00:00:00" },
        { "12/25-08:15", "2026-12-25T08:15:00", "2025-12-25T08:15:00" },
        { "0301", "2027-03-01T00:00:00", "2026-03-01T00:00:00" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        for (int past = 0; past <= 1; past++) {
            int64_t date;
            g_assert_true(date_parse(cases[i][0], now, past, &date, NULL));
            g_autoptr(GString) text = g_string_new(NULL);
            date_format(text, date);
            g_assert_cmpstr(text->str, ==, cases[i][1 + past]);
        }
    }
    static const char *const bad[] = {
        "", "whenever", "2037-02-30", "25:00", "now+", "now+2x", "12"
    };
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        g_assert_false(date_parse(bad[i], now, false, &(int64_t){ 0 }, NULL));
}

static void test_text(void)
{
    g_autoptr(GString) text = g_string_new("\xEF\xBB\xBFone\r\ntwo\rthree\r\n");
    text_normalise(text);
    g_assert_cmpstr(text->str, ==, "one\ntwo\rthree\n");
    text_append_safe(g_string_truncate(text, 0), "a\nb\033[2J\xC2\x9B é");
    g_assert_cmpstr(text->str, ==, "a\\nb\\x1b[2J\\xc2\\x9b é");
}

static void test_file_patterns(void)
{
    Terms terms = TERMS__INIT;
    terms.name = "../%j\n";
    ArrayPart array = ARRAY_PART__INIT;
    array.job_id = 40;
    array.task = 12;
    Job job = JOB__INIT;
    job.id = 42;
    job.terms = &terms;
    job.array = &array;
    struct pattern_values values = { .job = &job, .user = "ada", .step = STEP_BATCH };

    static const char *const cases[][2] = {
        { "%A_%3a-%j-%J.%s", "40_012-42-42.batch" },
        { "%u-100%%-%99j", "ada-100%-0000000042" },
        { "%x.out", ".._%j_.out" },
        { "%N-%q-%", "%N-%q-%" },
        { "a\\%j", "a%j" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = file_pattern_expand(cases[i][0], &values);
        g_assert_cmpstr(name, ==, cases[i][1]);
    }
}

int main(int argc, char **argv)
{
    g_setenv("TZ", "UTC", true);
    tzset();
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/units/memory", test_memory);
    g_test_add_func("/units/minutes", test_minutes);
    g_test_add_func("/units/dates", test_dates);
    g_test_add_func("/text/saved-and-shown", test_text);
    g_test_add_func("/text/file-patterns", test_file_patterns);
    return g_test_run();
}
