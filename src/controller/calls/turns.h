/* Round-robin among users on the event loop: each gets one step, however many calls it has. */
#pragma once

#include <event2/event.h>

#include "daemon/fair_queue.h"

struct turns;

struct turn {
    void (*take)(void *context);
    void *context;
    struct fair_queue_entry entry;
};

struct turns *turns_new(struct event_base *loop);
/* The turn is never taken from within this call. */
void turns_join(struct turns *turns, uint32_t uid, struct turn *turn);
void turns_leave(struct turns *turns, struct turn *turn); /* Whether or not it waits. */
