#include "daemon/awake_clock.h"

#include <glib.h>

static struct {
    int64_t longest_gap_us;
    int64_t last_us; /* The monotonic clock at the last reading. */
    int64_t lost_us;
} awake;

int64_t awake_now_us(void)
{
    int64_t now = g_get_monotonic_time();
    if (awake.longest_gap_us)
        awake.lost_us += MAX(now - awake.last_us - awake.longest_gap_us, 0);
    awake.last_us = now;
    return now - awake.lost_us;
}

static void tick(evutil_socket_t unused, short what, void *context)
{
    awake_now_us();
}

void awake_start(struct event_base *loop, int64_t tick_us)
{
    awake_now_us();
    awake.longest_gap_us = 2 * tick_us;
    event_add(event_new(loop, -1, EV_PERSIST, tick, NULL),
              &(struct timeval){ tick_us / G_USEC_PER_SEC, tick_us % G_USEC_PER_SEC });
}
