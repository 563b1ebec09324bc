#include "base/bitmap.h"
#include "base/fault.h"
#include "base/input_limits.h"
#include "model/tasks/set.h"

enum { SPAN = 64 };

static char *formatted(const struct task_set *set)
{
    GString *text = g_string_new(NULL);
    task_set_format(text, set);
    return g_string_free(text, false);
}

static void test_text(void)
{
    static const struct {
        const char *given;
        const char *shown;
        uint32_t count;
        uint32_t step;
        uint32_t throttle;
    } cases[] = {
        { "9,0-2,5", "0-2,5,9", 5, 1, 0 },
        { "2-11:4", "2,6,10", 3, 4, 0 },
        { "[1-5%2]", "1-5", 5, 1, 2 },
        { " 1,,2, 5,", "1-2,5", 3, 1, 0 },
        { "1-3%2,5-6%1", "1-3,5-6", 5, 1, 2 },
        { "1-4%", "1-4", 4, 1, 0 },
        { "1-9:2,2-8:2,3", "1-9", 9, 1, 0 },
        { "1-4000000,2-5000000,7-900000:3", "1-5000000", 5000000, 1, 0 },
        { "0-2000000000:1000000000,1", "0-1,1000000000,2000000000", 4, 1, 0 },
        { "0-60000:2,1-60000:2", "0-60000", 60001, 1, 0 },
        { "0-9999999:4,2-9999999:4", "0-9999998:2", 5000000, 2, 0 },
        { "1-20000000:2%50", "1-19999999:2", 10000000, 2, 50 },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        uint32_t throttle;
        g_autoptr(TaskSet) set = task_set_parse(cases[i].given, &throttle, NULL);
        g_autofree char *text = formatted(set);
        g_assert_cmpstr(text, ==, cases[i].shown);
        g_assert_cmpuint(task_set_count(set), ==, cases[i].count);
        g_assert_cmpuint(task_set_step(set), ==, cases[i].step);
        g_assert_cmpuint(throttle, ==, cases[i].throttle);
    }
}

static void test_refusals(void)
{
    static const char *const cases[] = {
        "",     "5-2",        "1-", "1-4:0", "a",      "1 2",        ",",
        "[1-2", "0-10000000", "%2", "-1",    "1-2%3x", "2147483648", "0-99999999:30,1-99999999:30"
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        uint32_t throttle;
        g_assert_null(task_set_parse(cases[i], &throttle, &error));
        g_assert_error(error, FAULT_DOMAIN, FAULT__CODE__INVALID_ARRAY);
    }
}

static void assert_holds(const struct task_set *set, uint64_t tasks)
{
    g_assert_cmpuint(task_set_count(set), ==, __builtin_popcountll(tasks));
    g_autofree char *text = formatted(set);
    g_autoptr(TaskSet) read_back = tasks ? task_set_parse(text, NULL, NULL) : task_set_new();
    for (uint32_t task = 0; task < SPAN; task++) {
        g_assert_cmpint(task_set_contains(set, task), ==, tasks >> task & 1);
        g_assert_cmpint(task_set_contains(read_back, task), ==, tasks >> task & 1);
    }
}

static struct task_set *random_set(GRand *random, uint64_t *tasks)
{
    g_autoptr(GString) text = g_string_new(NULL);
    *tasks = 0;
    for (int left = g_rand_int_range(random, 1, 4); left > 0; left--) {
        int first = g_rand_int_range(random, 0, SPAN);
        int last = g_rand_int_range(random, first, SPAN);
        int step = g_rand_int_range(random, 1, 5);
        g_string_append_printf(text, "%d-%d:%d%s", first, last, step, left > 1 ? "," : "");
        for (int task = first; task <= last; task += step)
            *tasks |= UINT64_C(1) << task;
    }
    return task_set_parse(text->str, NULL, NULL);
}

static void test_agrees_with_a_bitmap(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < 1000; round++) {
        uint64_t tasks;
        uint64_t wanted_tasks;
        g_autoptr(TaskSet) set = random_set(random, &tasks);
        g_autoptr(TaskSet) wanted = random_set(random, &wanted_tasks);
        for (int change = round % 12; change > 0; change--) {
            uint32_t task = g_rand_int_range(random, 0, SPAN);
            bool adding = g_rand_boolean(random);
            (adding ? task_set_add : task_set_remove)(set, task);
            tasks = (tasks & ~(UINT64_C(1) << task)) | (uint64_t)adding << task;
        }
        assert_holds(set, tasks);
        g_assert_cmpint(task_set_intersects(set, wanted), ==, (tasks & wanted_tasks) != 0);
        g_autoptr(TaskSet) common = task_set_common(set, wanted);
        assert_holds(common, tasks & wanted_tasks);
        g_autoptr(TaskSet) taken = task_set_extract(set, wanted);
        assert_holds(taken, tasks & wanted_tasks);
        assert_holds(set, tasks & ~wanted_tasks);
        g_autoptr(TaskSet) other = random_set(random, &wanted_tasks);
        task_set_merge(set, taken);
        task_set_merge(set, other);
        assert_holds(set, tasks | wanted_tasks);
    }
}

static void test_every_other_task_leaves_two_runs(void)
{
    g_autoptr(TaskSet) set = task_set_parse("0-9999999", NULL, NULL);
    g_autoptr(TaskSet) wanted = task_set_parse("0-9999999:2", NULL, NULL);
    g_autoptr(TaskSet) taken = task_set_extract(set, wanted);
    g_autofree char *taken_text = formatted(taken);
    g_autofree char *kept_text = formatted(set);
    g_assert_cmpstr(taken_text, ==, "0-9999998:2");
    g_assert_cmpstr(kept_text, ==, "1-9999999:2");
}

enum { BIG_SPAN = 300000 };

static void assert_holds_bits(const struct task_set *set, const struct bitmap *bits, uint32_t base)
{
    g_assert_cmpuint(task_set_count(set), ==, bitmap_count(bits));
    if (!task_set_count(set))
        return;
    g_autofree char *text = formatted(set);
    g_autoptr(TaskSet) read_back = task_set_parse(text, NULL, NULL);
    g_assert_cmpuint(task_set_count(read_back), ==, task_set_count(set));
    uint32_t task = 0;
    BITMAP_FOREACH(bit, bits) {
        g_assert_true(task_set_next(read_back, task, &task));
        g_assert_cmpuint(task++, ==, base + bit);
        g_assert_true(task_set_contains(set, base + (uint32_t)bit));
    }
    g_assert_cmpuint(task_set_max(set), ==, task - 1);
}

static struct task_set *random_stride(GRand *random, uint32_t base, struct bitmap *bits)
{
    static const uint32_t steps[] = { 1, 2, 3, 4, 5, 7, 11, 63, 64, 65, 1000 };
    uint32_t step = steps[g_rand_int_range(random, 0, G_N_ELEMENTS(steps))];
    uint32_t first = g_rand_int_range(random, 0, g_rand_boolean(random) ? 9 : BIG_SPAN);
    uint32_t last = g_rand_int_range(random, step > 1 ? BIG_SPAN - 99 : (int)first, BIG_SPAN);
    last = MAX(first, last);
    for (uint32_t bit = first; bit <= last; bit += step)
        bitmap_set(bits, bit);
    g_autofree char *text = g_strdup_printf("%u-%u:%u", base + first, base + last, step);
    return task_set_parse(text, NULL, NULL);
}

/* Moves tasks from one set to another, as cancelling parts of an array does. */
static void test_crossing_strides_agree_with_a_bitmap(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 10; round++) {
        uint32_t base = round % 2 ? MAX_ARRAY_INDEX - BIG_SPAN + 1 : 0;
        g_autoptr(Bitmap) left_bits = bitmap_new(BIG_SPAN);
        g_autoptr(Bitmap) gone_bits = bitmap_new(BIG_SPAN);
        g_autoptr(TaskSet) left = task_set_new();
        g_autoptr(TaskSet) gone = task_set_new();
        for (int i = 0; i < 9; i++) {
            g_autoptr(Bitmap) bits = bitmap_new(BIG_SPAN);
            g_autoptr(TaskSet) stride = random_stride(random, base, bits);
            if (i < 4) {
                task_set_merge(left, stride);
                bitmap_or(left_bits, bits);
                continue;
            }
            uint32_t single = g_rand_int_range(random, 0, BIG_SPAN);
            task_set_remove(left, base + single);
            bitmap_clear(left_bits, single);
            task_set_add(gone, base + single);
            bitmap_set(gone_bits, single);

            g_autoptr(TaskSet) taken = task_set_extract(left, stride);
            task_set_merge(gone, taken);
            bitmap_and(bits, left_bits);
            bitmap_and_not(left_bits, bits);
            bitmap_or(gone_bits, bits);
            assert_holds_bits(taken, bits, base);
            assert_holds_bits(left, left_bits, base);
            assert_holds_bits(gone, gone_bits, base);
        }
    }
}

static void test_crossing_strides_stay_small(void)
{
    g_autoptr(TaskSet) set = task_set_parse("1-10000000", NULL, NULL);
    for (const char *step = "2357"; *step; step++) {
        g_autofree char *text = g_strdup_printf("0-10000000:%c", *step);
        g_autoptr(TaskSet) wanted = task_set_parse(text, NULL, NULL);
        task_set_free(task_set_extract(set, wanted));
    }
    g_assert_cmpuint(task_set_count(set), ==, 2285713); /* 48 in each 210, and 9999991. */
    g_autofree char *text = formatted(set);
    g_assert_cmpuint(strlen(text), <, 4000);
    text[task_text_readable_length(text)] = '\0';
    g_assert_true(g_str_has_prefix(text, "1,11,13,17,19,23,29,"));
    g_assert_true(g_str_has_suffix(text, ",..."));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/task-set/text", test_text);
    g_test_add_func("/task-set/refusals", test_refusals);
    g_test_add_func("/task-set/agrees-with-a-bitmap", test_agrees_with_a_bitmap);
    g_test_add_func("/task-set/every-other-task-leaves-two-runs",
                    test_every_other_task_leaves_two_runs);
    g_test_add_func("/task-set/crossing-strides-agree-with-a-bitmap",
                    test_crossing_strides_agree_with_a_bitmap);
    g_test_add_func("/task-set/crossing-strides-stay-small", test_crossing_strides_stay_small);
    return g_test_run();
}
