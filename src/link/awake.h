/*
 * The time for which a daemon has been listening. Every deadline by which it gives up on somebody
 * else runs on this clock, which stands still while the process is stopped, its machine is frozen
 * or its loop is busy: whoever spoke meanwhile could not have been heard.
 *
 * It is for the loop's thread alone.
 */
#pragma once

#include <event2/event.h>
#include <stdint.h>

/* Has the loop tick. A pause then counts for two ticks at most. Until then it counts whole. */
void awake_start(struct event_base *loop, int64_t tick_us);
int64_t awake_now_us(void);
