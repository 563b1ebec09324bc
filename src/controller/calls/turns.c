#include "controller/calls/turns.h"

/* After either limit, the loop polls for input from other users and from agents. */
enum { SLICE_TURNS = 32, SLICE_US = 2000 };

struct turns {
    struct fair_queue waiting;
    struct event *slice;
};

static void slice_run(evutil_socket_t unused, short what, void *context)
{
    struct turns *turns = context;
    int64_t end_us = g_get_monotonic_time() + SLICE_US;
    for (int left = SLICE_TURNS; !fair_queue_is_empty(&turns->waiting); left--) {
        if (!left || (left < SLICE_TURNS && g_get_monotonic_time() >= end_us)) {
            event_add(turns->slice, &(struct timeval){ 0 });
            return;
        }
        const struct turn *turn = fair_queue_pop(&turns->waiting);
        turn->take(turn->context);
    }
}

struct turns *turns_new(struct event_base *loop)
{
    struct turns *turns = g_new0(struct turns, 1);
    turns->slice = evtimer_new(loop, slice_run, turns);
    return turns;
}

void turns_join(struct turns *turns, uint32_t uid, struct turn *turn)
{
    if (fair_queue_is_empty(&turns->waiting))
        event_active(turns->slice, EV_TIMEOUT, 0);
    fair_queue_push(&turns->waiting, uid, &turn->entry, turn);
}

void turns_leave(struct turns *turns, struct turn *turn)
{
    fair_queue_leave(&turns->waiting, &turn->entry);
}
