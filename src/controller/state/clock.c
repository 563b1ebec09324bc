#include "controller/state/clock.h"

#include <inttypes.h>
#include <time.h>

#include "daemon/awake_clock.h"
#include "proto/message.h"
#include "store/document.h"

enum { READING_US = 100000 };

static struct {
    char *boot_id;
    int64_t stepped; /* These two are as last logged. */
    bool is_isolated;
} known;

int64_t boot_now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * G_USEC_PER_SEC + now.tv_nsec / 1000;
}

/* Retries if the process was paused between two readings, which would look like a clock step. */
struct instant instant_now(void)
{
    struct instant now;
    do {
        now.boot_us = boot_now_us();
        now.wall_us = g_get_real_time();
        now.steady_us = awake_now_us();
    } while (boot_now_us() - now.boot_us > READING_US);
    return now;
}

static char *boot_id_read(void)
{
    char *text;
    bool is_known = g_file_get_contents("/proc/sys/kernel/random/boot_id", &text, NULL, NULL);
    return is_known ? g_strchomp(text) : g_strdup("");
}

bool clock_restore(struct cluster *cluster, struct store *store, GError **error)
{
    AUTO_MESSAGE ClockRecord *stored = store_document_read(store, &clock_record__descriptor, error);
    if (!stored)
        return false;
    known.boot_id = known.boot_id ?: boot_id_read();
    known.stepped = stored->stepped;
    cluster_clock_restore(cluster, stored, known.boot_id);
    return true;
}

void isolation_log(bool is_isolated)
{
    if (is_isolated && !known.is_isolated)
        g_warning("no node is heard, so none is marked down and no job is ended until one is");
    known.is_isolated = is_isolated;
}

void clock_record_save(struct batch *batch, const ClockRecord *record)
{
    int64_t step = record->stepped - known.stepped;
    if (step)
        g_warning("the clock was set %s by %" PRId64 " s, and the dates of unfinished jobs with it",
                  step > 0 ? "forward" : "back", ABS(step));
    known.stepped = record->stepped;
    batch_document_put(batch, record);
}

int64_t uptime_now(const struct controller *controller)
{
    return (awake_now_us() - controller->uptime_origin_us) / G_USEC_PER_SEC;
}
