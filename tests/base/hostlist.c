#include "base/hostlist.h"
#include "base/fault.h"

static char *expanded(const char *text)
{
    g_autoptr(GPtrArray) names = hostlist_parse(text, NULL);
    g_assert_nonnull(names);
    g_ptr_array_add(names, NULL);
    return g_strjoinv(" ", (char **)names->pdata);
}

static char *folded(const GPtrArray *names)
{
    GString *text = g_string_new(NULL);
    hostlist_format(text, (const char *const *)names->pdata, names->len);
    return g_string_free(text, false);
}

static void test_expand(void)
{
    static const char *const cases[][2] = {
        { "n[1-3]", "n1 n2 n3" },
        { "a,b04-[09-10],r[0-1]n[1,3]", "a b04-09 b04-10 r0n1 r0n3 r1n1 r1n3" },
        { "n[9-11]-ib", "n9-ib n10-ib n11-ib" },
        { " z9 a[2,1],,z9\n", "z9 a2 a1 z9" },
        { "", "" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *names = expanded(cases[i][0]);
        g_assert_cmpstr(names, ==, cases[i][1]);
    }
    g_autofree char *first = hostlist_first("gpu[007-999999],a");
    g_assert_cmpstr(first, ==, "gpu007");
}

static void test_fold(void)
{
    static const char *const cases[][3] = {
        { "n3,n1,n2", "n[3,1-2]", "n[1-3]" },
        { "n08,n09,n10,n8", "n[08-10,8]", "n[8,08-10]" },
        { "a1,b1,a2", "a1,b1,a2", "a[1-2],b1" },
        { "n10,login,n9", "n10,login,n9", "login,n[9-10]" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GPtrArray) names = hostlist_parse(cases[i][0], NULL);
        g_autofree char *in_order = folded(names);
        hostlist_sort(names);
        g_autofree char *sorted = folded(names);
        g_assert_cmpstr(in_order, ==, cases[i][1]);
        g_assert_cmpstr(sorted, ==, cases[i][2]);
    }
}

static void assert_refused(const char *text, Fault__Code code)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(hostlist_parse(text, &error));
    g_assert_error(error, FAULT_DOMAIN, (int)code);
}

static void test_refusals(void)
{
    static const char *const malformed[] = { "n[1-", "n[]",   "n[3-1]", "n]",
                                             "n[a]", "n[1,]", "n[[1]]" };
    for (size_t i = 0; i < G_N_ELEMENTS(malformed); i++)
        assert_refused(malformed[i], FAULT__CODE__BAD_INPUT);
    assert_refused("n[1-99999999999]", FAULT__CODE__TOO_LARGE);
    assert_refused("a[1-9999]b[1-9999]c[1-9999]d[1-9999]e[1-9999]", FAULT__CODE__TOO_LARGE);
    g_autofree char *long_name = g_strnfill(300, 'n');
    assert_refused(long_name, FAULT__CODE__TOO_LARGE);
}

static void test_folding_loses_nothing(void)
{
    static const char *const prefixes[] = { "n", "gpu", "r1n", "" };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 2000; round++) {
        g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
        for (int left = g_rand_int_range(random, 1, 20); left > 0; left--)
            g_ptr_array_add(names,
                            g_strdup_printf("%s%0*d", prefixes[g_rand_int_range(random, 0, 4)],
                                            g_rand_int_range(random, 1, 4),
                                            g_rand_int_range(random, 7, 13)));
        if (round % 2)
            hostlist_sort(names);
        g_autofree char *text = folded(names);
        g_autoptr(GPtrArray) again = hostlist_parse(text, NULL);
        g_assert_cmpuint(again->len, ==, names->len);
        for (guint i = 0; i < names->len; i++)
            g_assert_cmpstr(again->pdata[i], ==, names->pdata[i]);
    }
}

static void test_holds(void)
{
    static const char list[] = "login,n[1-12,098-100],r[1-2]x[08-10],a[1-11][0-1]";
    g_autoptr(GPtrArray) names = hostlist_parse(list, NULL);
    g_autofree char *longer = g_strconcat(list, ",z[1-1000000]", NULL);
    g_autoptr(HostSet) set = host_set_new(longer, NULL);
    for (guint i = 0; i < names->len; i++)
        g_assert_true(host_set_contains(set, names->pdata[i]));
    static const char *const others[] = { "",    "log",  "login1", "n",     "n0",     "n01", "n13",
                                          "n98", "n101", "r1x8",   "r3x08", "r1x08y", "a12", "a1" };
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        g_assert_false(host_set_contains(set, others[i]));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/hostlist/expand", test_expand);
    g_test_add_func("/hostlist/fold", test_fold);
    g_test_add_func("/hostlist/refusals", test_refusals);
    g_test_add_func("/hostlist/folding-loses-nothing", test_folding_loses_nothing);
    g_test_add_func("/hostlist/holds", test_holds);
    return g_test_run();
}
