/*
 * What an agent decides: whom to serve, which orders to obey, and what to report and forget. It is
 * pure, so that the simulation runs the same rules as the agent.
 */
#pragma once

#include <stdbool.h>

#include "proto/agent.pb-c.h"

/* An order must name the first three. */
struct allegiance {
    uint64_t generation;
    uint64_t epoch;
    uint64_t incarnation;
    uint64_t era; /* See StoreMark. */
};

enum attempt_phase {
    ATTEMPT_UNKNOWN,
    ATTEMPT_LIVE,
    ATTEMPT_ORPHANED, /* Its shepherd is dead, and its Ending is on its way. */
    ATTEMPT_ENDED,
};

enum duty {
    DUTY_NONE,
    DUTY_DISOWN, /* It is for another store, leader or life of the node. */
    DUTY_LAUNCH,
    DUTY_PRECLUDE, /* Mark it and report its end, so that a late Launch does nothing. */
    DUTY_PASS_ON,  /* To its shepherd. */
    DUTY_FORGET,
    DUTY_STEP, /* Ask step_duty(). */
    DUTY_REBOOT,
    DUTY_HEALTH_CHECK,
};

enum duty order_duty(struct allegiance allegiance, const Order *order, enum attempt_phase phase,
                     bool is_quitting);

enum step_duty {
    STEP_DUTY_NONE,
    STEP_DUTY_PASS_ON,
    STEP_DUTY_REPEAT, /* Report its Ending again. */
    STEP_DUTY_DENY,   /* Report that it cannot run here. */
};

enum step_duty step_duty(const Order *order, enum attempt_phase phase, bool holds_its_ending);

enum welcome_duty {
    WELCOME_SERVE,
    WELCOME_PURGE,  /* A new store may use the same ids, so the old one's attempts must go first. */
    WELCOME_REFUSE, /* That leader has been replaced. */
};

enum welcome_duty welcome_duty(struct allegiance allegiance, const Welcome *welcome);

/* What an earlier agent left of an attempt in the spool. */
struct mark_state {
    bool is_locked;
    bool has_ending;
    bool is_from_another_life; /* Of the node. */
};

enum mark_duty {
    MARK_RECOVER,
    MARK_WITHDRAW, /* If it never began, so that it may be launched again. Otherwise recover it. */
    MARK_REMOVE,   /* The new incarnation explains its end. */
};

enum mark_duty mark_duty(struct mark_state mark);
