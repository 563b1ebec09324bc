/* A job's time limit and the warning before it, on a clock that stops while it is suspended. */
#pragma once

#include "process/loop.h"
#include "proto/agent.pb-c.h"

/* The owner sets the first four fields, and zeroes the rest. */
struct time_limit {
    struct watch expiry;
    struct watch warning;
    bool warns;
    uint32_t warning_seconds; /* Before the limit. */

    uint32_t minutes;
    bool limited;
    int64_t end;
    int64_t grace_us;
    int64_t started;
    int64_t paused_at; /* 0 while the clock runs. */
    bool warning_owed;
};

/* NULL means no limit. One that puts the warning back in the future has it given again. */
void time_limit_set(struct time_limit *limit, const Countdown *countdown);
void time_limit_pause(struct time_limit *limit);
void time_limit_resume(struct time_limit *limit);
uint32_t time_limit_seconds_run(const struct time_limit *limit); /* Pauses do not count. */
