#include "agent/decisions.h"

static bool order_is_current(struct fencing_token fencing_token, const Order *order)
{
    return order->id && order->generation == fencing_token.generation &&
           order->epoch == fencing_token.epoch && order->incarnation == fencing_token.incarnation;
}

enum decision order_decision(struct fencing_token fencing_token, const Order *order,
                             enum attempt_phase phase, bool is_quitting)
{
    if (!order_is_current(fencing_token, order))
        return DECISION_REJECT;
    if (order->has_step || order->body_case == ORDER__BODY_STEP_LAUNCH)
        return DECISION_STEP;
    switch (order->body_case) {
    case ORDER__BODY_LAUNCH:
        /* One that comes while quitting is left for the next agent. */
        return phase == ATTEMPT_UNKNOWN && !is_quitting ? DECISION_LAUNCH : DECISION_NONE;
    case ORDER__BODY_REBOOT:
        return DECISION_REBOOT;
    case ORDER__BODY_HEALTH_CHECK:
        return DECISION_HEALTH_CHECK;
    case ORDER__BODY_FORGET:
        return phase == ATTEMPT_ENDED ? DECISION_FORGET : DECISION_NONE;
    default:
        if (phase == ATTEMPT_UNKNOWN && order->body_case == ORDER__BODY_TERMINATE)
            return DECISION_CANCEL_EARLY;
        return phase == ATTEMPT_LIVE ? DECISION_FORWARD : DECISION_NONE;
    }
}

enum step_decision step_decision(const Order *order, enum attempt_phase phase,
                                 bool holds_its_ending)
{
    if (phase == ATTEMPT_LIVE)
        return STEP_DECISION_FORWARD;
    if (order->body_case != ORDER__BODY_STEP_LAUNCH && order->body_case != ORDER__BODY_TERMINATE)
        return STEP_DECISION_NONE;
    if (holds_its_ending)
        return STEP_DECISION_REPEAT;
    return phase == ATTEMPT_ORPHANED ? STEP_DECISION_NONE : STEP_DECISION_DENY;
}

enum welcome_decision welcome_decision(struct fencing_token fencing_token, const Welcome *welcome)
{
    if (welcome->generation != fencing_token.generation)
        return WELCOME_PURGE;
    /* A store that has been recovered has lost its count of epochs too. */
    if (welcome->mark && welcome->mark->era != fencing_token.era)
        return welcome->mark->era > fencing_token.era ? WELCOME_SERVE : WELCOME_REFUSE;
    return welcome->epoch < fencing_token.epoch ? WELCOME_REFUSE : WELCOME_SERVE;
}

enum job_dir_decision job_dir_decision(struct job_dir_state state)
{
    if (state.is_locked || state.has_ending)
        return JOB_DIR_RECOVER;
    return state.is_from_old_incarnation ? JOB_DIR_REMOVE : JOB_DIR_REMOVE_UNSTARTED;
}
