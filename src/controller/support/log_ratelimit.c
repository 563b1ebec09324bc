#include "controller/support/log_ratelimit.h"

enum { PERIOD_US = 60 * G_USEC_PER_SEC, MAX_LINES = 50 };

static GHashTable *lines; /* Those logged in this period. */
static int64_t period_start;
static unsigned suppressed;

static void period_renew(void)
{
    int64_t now = g_get_monotonic_time();
    if (lines && now - period_start < PERIOD_US)
        return;
    if (suppressed)
        g_message("%u more complaints like the last ones were not logged", suppressed);
    g_clear_pointer(&lines, g_hash_table_unref);
    lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    period_start = now;
    suppressed = 0;
}

void log_ratelimited(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    period_renew();
    if (g_hash_table_size(lines) >= MAX_LINES || g_hash_table_contains(lines, line)) {
        suppressed++;
        return;
    }
    g_warning("%s", line);
    g_hash_table_add(lines, g_steal_pointer(&line));
}
