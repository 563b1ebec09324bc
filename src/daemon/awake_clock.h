/*
 * A monotonic clock that stops while the process is stopped, its machine is frozen or its loop is
 * busy. Every timeout on a peer uses it, since the daemon could not have heard the peer meanwhile.
 *
 * Only the loop's thread may use it.
 */
#pragma once

#include <event2/event.h>
#include <stdint.h>

/* Starts a timer. From then on a pause counts as two ticks at most; before, it counts in full. */
void awake_start(struct event_base *loop, int64_t tick_us);
int64_t awake_now_us(void);
