#include "shepherd/time_limit.h"

/* A warning that is due from the start would kill a script before it has set its trap. */
enum { EARLIEST_WARNING_US = 2 * G_USEC_PER_SEC };

static int64_t warning_time(const struct time_limit *limit)
{
    return MAX(limit->end - (int64_t)limit->warning_seconds * G_USEC_PER_SEC,
               limit->started + EARLIEST_WARNING_US);
}

static void watches_set(struct time_limit *limit)
{
    if (!limit->limited)
        return;
    if (limit->warning_owed)
        watch_until(&limit->warning, warning_time(limit));
    watch_until(&limit->expiry, limit->end + limit->grace_us);
    limit->warning_owed = false;
}

static void watches_cancel(struct time_limit *limit)
{
    limit->warning_owed |= watch_is_set(&limit->warning);
    watch_cancel(&limit->warning);
    watch_cancel(&limit->expiry);
}

void time_limit_set(struct time_limit *limit, const Countdown *countdown)
{
    watches_cancel(limit);
    int64_t now = limit->paused_at ?: g_get_monotonic_time();
    bool was_limited = limit->limited;
    limit->started = limit->started ?: now;
    limit->limited = countdown && !countdown->unlimited;
    if (!limit->limited)
        return;
    /* Only a new limit moves the end. The controller's count may have missed a freeze of its host.
     */
    if (!was_limited || !limit->minutes || countdown->limit_minutes != limit->minutes) {
        limit->end = now + (int64_t)countdown->seconds_left * G_USEC_PER_SEC;
        limit->grace_us = (int64_t)countdown->grace_seconds * G_USEC_PER_SEC;
    }
    limit->minutes = countdown->limit_minutes;
    /* A repeated order is rounded to seconds, which must not repeat a warning just given. */
    if (limit->warns)
        limit->warning_owed |= !was_limited || warning_time(limit) > now + EARLIEST_WARNING_US;
    if (!limit->paused_at)
        watches_set(limit);
}

void time_limit_pause(struct time_limit *limit)
{
    limit->paused_at = limit->paused_at ?: g_get_monotonic_time();
    watches_cancel(limit);
}

void time_limit_resume(struct time_limit *limit)
{
    if (!limit->paused_at)
        return;
    int64_t pause_us = g_get_monotonic_time() - limit->paused_at;
    limit->started += limit->started ? pause_us : 0;
    limit->end += pause_us;
    limit->paused_at = 0;
    watches_set(limit);
}

uint32_t time_limit_seconds_run(const struct time_limit *limit)
{
    int64_t now = limit->paused_at ?: g_get_monotonic_time();
    return limit->started ? (uint32_t)((now - limit->started) / G_USEC_PER_SEC) : 0;
}
