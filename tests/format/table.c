#include "format/table.h"
#include "base/hostlist.h"
#include "format/ordering.h"
#include "format/record.h"

enum { ROUNDS = 2000, NEEDS_NODE = 1, SOME_DATE = 2119755967 };

struct item {
    const char *name;
    const char *node;
    int64_t count;
    uint32_t minutes;
};

static struct cell name_get(const void *row)
{
    return cell_free_text(((const struct item *)row)->name, NULL);
}

static struct cell node_get(const void *row)
{
    return cell_hosts(((const struct item *)row)->node);
}

static struct cell count_get(const void *row)
{
    return cell_count(((const struct item *)row)->count);
}

static struct cell limit_get(const void *row)
{
    return cell_minutes(((const struct item *)row)->minutes, "UNLIMITED");
}

static const struct field fields[] = {
    { "Count", 'C', "COUNT", count_get, .width = 3 },
    { "Kind", 'k', .fixed = "n/a", .width = -4, .alias = "Sort" },
    { "Limit", 'l', "LIMIT", limit_get, .width = 9 },
    { "Name", 'j', "NAME", name_get, .width = 6, .place = count_get },
    { "Node", 'N', "NODE", node_get, .width = 4, .needs = NEEDS_NODE },
};
static const struct field_set set = { "items", fields, G_N_ELEMENTS(fields) };
static const struct item sample = { "formatted", "n1", 12345, 90 };

static char *rendered(enum table_language language, const char *format, struct table_layout layout,
                      const struct item *item)
{
    g_autoptr(Table) table = table_parse(&set, language, format, &layout, NULL, NULL);
    GString *out = g_string_new(NULL);
    table_fit(table, item);
    table_append_heading(table, out);
    table_append_row(table, out, item);
    return g_string_free(out, false);
}

static void test_languages(void)
{
    static const struct {
        enum table_language language;
        const char *format;
        const char *expected;
        struct table_layout layout;
    } cases[] = {
        { TABLE_LETTERS, "[%11j][%.11j][%.3j]",
          "[NAME       ][       NAME][NAM]\n[formatted  ][  formatted][for]\n" },
        { TABLE_LETTERS, "%%C^^^%%l x%", "COUNT^^^LIMIT x\n12345^^^1:30:00 x\n" },
        { TABLE_LETTERS, "%3l %3C", "LIM COU\n1:30:00 123\n", { .whole_durations = true } },
        { TABLE_LETTERS, "%#j %#N.", "NAME      NODE.\nformatted n1  .\n" },
        { TABLE_LETTERS, "%all", "NAME|Kind|LIMIT|COUNT|NODE\nformatted|n/a|1:30:00|12345|n1\n" },
        { TABLE_NAMES, "node,SORT:,", "NODE                Kind\nn1                  n/a\n" },
        { TABLE_NAMES, "name:3x,count:.7|,node:|", "NAMx  COUNT|NODE|\nforx  12345|n1|\n" },
        { TABLE_ACCOUNTING, "name, k,cou",
          "  NAME Kind COU \n------ ---- --- \nforma+ n/a  12345 \n" },
        { TABLE_ACCOUNTING, "name%-10,kind%5",
          "NAME        Kind \n---------- ----- \nformatted    n/a \n" },
        { TABLE_ACCOUNTING,
          "name%2,limit,",
          "NAME|LIMIT|\nformatted|01:30:00|\n",
          { { DURATION_FULL }, .parsable = TABLE_TERMINATED } },
        { TABLE_ACCOUNTING,
          "ALL",
          "COUNT::Kind::LIMIT::NAME::NODE\n12345::n/a::1:30:00::formatted::n1\n",
          { .parsable = TABLE_SEPARATED, .delimiter = "::" } },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text =
            rendered(cases[i].language, cases[i].format, cases[i].layout, &sample);
        g_assert_cmpstr(text, ==, cases[i].expected);
    }
}

static void test_refusals(void)
{
    static const struct {
        enum table_language language;
        const char *format;
        const char *named;
    } cases[] = {
        { TABLE_LETTERS, "%j %z", "%z" },
        { TABLE_LETTERS, "%.5", "%?" },
        { TABLE_LETTERS, "%99999999999999999999999j", "limit" },
        { TABLE_NAMES, "name,nam", "\"nam\"" },
        { TABLE_ACCOUNTING, "name,colour", "\"colour\"" },
        { TABLE_ACCOUNTING, "name%wide", "\"wide\"" },
        { TABLE_ACCOUNTING, "%5", "\"\"" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(table_parse(&set, cases[i].language, cases[i].format,
                                  &(struct table_layout){ 0 }, NULL, &error));
        g_assert_nonnull(strstr(error->message, cases[i].named));
    }
}

static void test_partial_row(void)
{
    g_autoptr(Table) table =
        table_parse(&set, TABLE_LETTERS, "%3N|%C", &(struct table_layout){ 0 }, NULL, NULL);
    g_autoptr(GString) out = g_string_new(NULL);
    g_assert_cmpuint(table_needs(table), ==, NEEDS_NODE);
    table_append_partial_row(table, out, &sample, NEEDS_NODE);
    g_assert_cmpstr(out->str, ==, "   |12345\n");
}

static void cell_check(struct cell cell, struct cell_style style, const char *expected)
{
    g_autoptr(GString) out = g_string_new(NULL);
    cell_format(out, &cell, &style);
    g_assert_cmpstr(out->str, ==, expected);
}

static void test_numbers(void)
{
    const struct cell_style usual = { 0 };
    const struct cell_style raw = { .no_convert = true };
    cell_check(cell_count(INT64_MIN), usual, "-9223372036854775808");
    cell_check(cell_memory(0), usual, "0");
    cell_check(cell_memory(1536), usual, "1.50G");
    cell_check(cell_memory(2048), raw, "2048M");
    cell_check(cell_memory(200), (struct cell_style){ .unit = 'G' }, "0.20G");
    cell_check(cell_memory(300), (struct cell_style){ .no_convert = true, .unit = 'K' }, "307200K");
    cell_check(cell_bytes(1532 << 10), usual, "1532K");
    cell_check(cell_bytes(1536 << 10), usual, "1.50M");
    cell_check(cell_bytes(200 << 20), usual, "200M");
    cell_check(cell_bytes(4096), raw, "4096");
}

static void test_dates(void)
{
    static const char *const cases[][2] = {
        { "standard", "2037-03-04T05:06:07" },
        { "nonsense", "2037-03-04T05:06:07" },
        { "%s", "2119755967" },
        { "%a%n%T", "Wed\\n05:06:07" },
    };
    const struct cell_style style = { 0 };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_setenv("SLURM_TIME_FORMAT", cases[i][0], true);
        cell_check(cell_date(SOME_DATE, "N/A"), style, cases[i][1]);
    }
    g_setenv("SLURM_TIME_FORMAT", "relative", true);
    cell_check(cell_date(1338984000, "N/A"), style, "6 Jun 2012");
    cell_check(cell_date(0, "N/A"), style, "N/A");
}

static struct cell nothing_get(const void *row)
{
    return cell_absent();
}

static void test_records(void)
{
    static const struct record_key keys[] = {
        { "Name", name_get, .ends_line = true },
        { "Gone", nothing_get, .ends_line = true },
        { "Kind", .fixed = "n/a" },
        { "Limit", limit_get, .ends_line = true },
    };
    struct item item = { "a=b Limit=1\n\nc", .minutes = 5 };
    g_autoptr(GString) out = g_string_new(NULL);
    record_append(out, keys, G_N_ELEMENTS(keys), &item, false);
    record_append(out, keys, G_N_ELEMENTS(keys), &sample, true);
    g_assert_cmpstr(out->str, ==,
                    "Name=a=b Limit\\x3d1\\n\\nc\n   Kind=n/a Limit=00:05:00\n\n"
                    "Name=formatted Kind=n/a Limit=01:30:00\n");
}

static char *awkward_text_new(void)
{
    static const char *const pieces[] = { "a",       " ",        "|", "^", "\n",
                                          "\033[2J", "\xc2\x9b", "é", "→", "🐑" };
    GString *text = g_string_new(NULL);
    for (int count = g_test_rand_int_range(0, 8); count > 0; count--)
        g_string_append(text, pieces[g_test_rand_int_range(0, G_N_ELEMENTS(pieces))]);
    return g_string_free(text, false);
}

/* Checks that the lines are whole and printable, and returns the last. Caller frees. */
static char *row_checked(char *rendering, unsigned line_count)
{
    g_autofree char *text = rendering;
    g_assert_true(g_utf8_validate(text, -1, NULL));
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_assert_cmpuint(g_strv_length(lines), ==, line_count + 1);
    for (const char *next = lines[line_count - 1]; *next; next = g_utf8_next_char(next))
        g_assert_false(g_unichar_iscntrl(g_utf8_get_char(next)));
    return g_strdup(lines[line_count - 1]);
}

static void test_text_keeps_to_its_width(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *name = awkward_text_new();
        int width = g_test_rand_int_range(1, 12);
        bool ruled = g_test_rand_bit();
        g_autofree char *format = g_strdup_printf(ruled ? "name%%%d" : "%%.%dj ", width);
        g_autofree char *row =
            row_checked(rendered(ruled ? TABLE_ACCOUNTING : TABLE_LETTERS, format,
                                 (struct table_layout){ 0 }, &(struct item){ name }),
                        ruled ? 3 : 2);
        g_assert_cmpint(g_utf8_strlen(row, -1), ==, width + 1);
    }
}

static void test_text_forges_no_column(void)
{
    static const char *const delimiters[] = { "|", "^|^", "^^^", " ", "→" };
    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *name = awkward_text_new();
        int which = g_test_rand_int_range(0, G_N_ELEMENTS(delimiters));
        struct table_layout layout = { .parsable = TABLE_SEPARATED,
                                       .delimiter = delimiters[which] };
        bool letters = which < 3 && g_test_rand_bit();
        g_autofree char *format =
            letters ? g_strconcat("%j", layout.delimiter, "%C", NULL) : g_strdup("name,count");
        g_autofree char *row =
            row_checked(rendered(letters ? TABLE_LETTERS : TABLE_ACCOUNTING, format, layout,
                                 &(struct item){ name, .count = 7 }),
                        2);
        g_auto(GStrv) cells = g_strsplit(row, layout.delimiter, -1);
        g_assert_cmpuint(g_strv_length(cells), ==, 2);
        g_assert_cmpstr(cells[1], ==, "7");
    }
}

static void test_any_format_is_parsed_or_refused(void)
{
    static const char alphabet[] = "%%.#:,-019jCNnameALl \xff";
    for (int round = 0; round < ROUNDS; round++) {
        char format[8] = "";
        for (int i = g_test_rand_int_range(0, sizeof(format)); i > 0; i--)
            format[i - 1] = alphabet[g_test_rand_int_range(0, sizeof(alphabet) - 1)];
        g_autoptr(GError) error = NULL;
        g_autoptr(Table) table =
            table_parse(&set, round % 3, format, &(struct table_layout){ 0 }, NULL, &error);
        g_assert_true(!table != !error);
        g_autoptr(GString) out = g_string_new(NULL);
        if (table)
            table_append_row(table, out, &sample);
        g_assert_true(!table || strchr(out->str, '\n') == out->str + out->len - 1);
    }
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int item_compare(const char *key, const struct item *a, const struct item *b)
{
    if (*key == '-')
        return -item_compare(key + 1, a, b);
    if (*key == 'j')
        return strcmp(a->name, b->name);
    if (*key == 'N')
        return host_compare(a->node, b->node);
    return *key == 'l' ? COMPARE(a->minutes, b->minutes) : COMPARE(a->count, b->count);
}

#define PICK(array) (array)[g_test_rand_int_range(0, G_N_ELEMENTS(array))]

static void test_sorting(void)
{
    static const char *const keys[] = { "j", "-j", "#j", "N", "-N", "l", "-l", "C", "-Count" };
    static const char *const names[] = { "", "a", "ab", "b", "é" };
    static const char *const nodes[] = { "n2", "n10", "n11", "n100", "gpu3" };
    static const int64_t counts[] = { INT64_MIN, -257, -256, -1, 0, 1, 255, 256, INT64_MAX };
    static const uint32_t limits[] = { 5, 100, 1440, MINUTES_UNLIMITED };
    for (int round = 0; round < ROUNDS; round++) {
        struct item items[12];
        g_autoptr(GPtrArray) rows = g_ptr_array_new();
        for (size_t i = 0; i < G_N_ELEMENTS(items); i++) {
            items[i] = (struct item){ PICK(names), PICK(nodes), PICK(counts), PICK(limits) };
            g_ptr_array_add(rows, &items[i]);
        }
        const char *first = PICK(keys);
        const char *second = PICK(keys);
        g_autofree char *both = g_strjoin(",", first, second, NULL);
        g_autoptr(Ordering) ordering = ordering_parse(&set, both, NULL, NULL);
        ordering_sort(ordering, rows);
        for (guint i = 1; i < rows->len; i++) {
            const struct item *a = rows->pdata[i - 1];
            const struct item *b = rows->pdata[i];
            g_assert_cmpint(item_compare(first, a, b) ?: item_compare(second, a, b) ?: COMPARE(a, b), <, 0);
        }
    }
}

int main(int argc, char **argv)
{
    g_setenv("TZ", "UTC", true);
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/table/languages", test_languages);
    g_test_add_func("/table/refusals", test_refusals);
    g_test_add_func("/table/partial-row", test_partial_row);
    g_test_add_func("/table/numbers", test_numbers);
    g_test_add_func("/table/dates", test_dates);
    g_test_add_func("/table/records", test_records);
    g_test_add_func("/table/text-keeps-to-its-width", test_text_keeps_to_its_width);
    g_test_add_func("/table/text-forges-no-column", test_text_forges_no_column);
    g_test_add_func("/table/any-format", test_any_format_is_parsed_or_refused);
    g_test_add_func("/table/sorting", test_sorting);
    return g_test_run();
}
