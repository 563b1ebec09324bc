/*
 * What an agent decides: whom to serve, which orders to obey, and what to report and forget. It is
 * pure, so that the simulation runs the same rules as the agent.
 */
#pragma once

#include <stdbool.h>

#include "proto/agent.pb-c.h"

/* Guards against stale controllers: an order is obeyed only if it matches the first three. */
struct fencing_token {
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

enum decision {
    DECISION_NONE,
    DECISION_REJECT, /* Its generation, epoch or incarnation is stale. */
    DECISION_LAUNCH,
    DECISION_CANCEL_EARLY, /* Spool and report its end, so that a late Launch does nothing. */
    DECISION_FORWARD,      /* To its shepherd. */
    DECISION_FORGET,
    DECISION_STEP, /* Ask step_decision(). */
    DECISION_REBOOT,
    DECISION_HEALTH_CHECK,
};

enum decision order_decision(struct fencing_token fencing_token, const Order *order,
                             enum attempt_phase phase, bool is_quitting);

enum step_decision {
    STEP_DECISION_NONE,
    STEP_DECISION_FORWARD,
    STEP_DECISION_REPEAT, /* Report its Ending again. */
    STEP_DECISION_DENY,   /* Report that it cannot run here. */
};

enum step_decision step_decision(const Order *order, enum attempt_phase phase,
                                 bool holds_its_ending);

enum welcome_decision {
    WELCOME_SERVE,
    WELCOME_PURGE,  /* A new store may use the same ids, so the old one's attempts must go first. */
    WELCOME_REFUSE, /* That leader has been replaced. */
};

enum welcome_decision welcome_decision(struct fencing_token fencing_token, const Welcome *welcome);

/* What an earlier agent left of an attempt in the spool. */
struct job_dir_state {
    bool is_locked;
    bool has_ending;
    bool is_from_old_incarnation; /* As after a reboot. */
};

enum job_dir_decision {
    JOB_DIR_RECOVER,
    JOB_DIR_REMOVE_UNSTARTED, /* If it never began, so that it may be launched again. Otherwise
                                 recover it. */
    JOB_DIR_REMOVE,           /* The new incarnation explains its end. */
};

enum job_dir_decision job_dir_decision(struct job_dir_state state);
