#include "agent/conduct.h"

static bool order_is_current(struct allegiance allegiance, const Order *order)
{
    return order->id && order->generation == allegiance.generation &&
           order->epoch == allegiance.epoch && order->incarnation == allegiance.incarnation;
}

enum duty order_duty(struct allegiance allegiance, const Order *order, enum attempt_phase phase,
                     bool is_quitting)
{
    if (!order_is_current(allegiance, order))
        return DUTY_DISOWN;
    if (order->has_step || order->body_case == ORDER__BODY_STEP_LAUNCH)
        return DUTY_STEP;
    switch (order->body_case) {
    case ORDER__BODY_LAUNCH:
        /* One that comes while quitting is left for the next agent. */
        return phase == ATTEMPT_UNKNOWN && !is_quitting ? DUTY_LAUNCH : DUTY_NONE;
    case ORDER__BODY_REBOOT:
        return DUTY_REBOOT;
    case ORDER__BODY_HEALTH_CHECK:
        return DUTY_HEALTH_CHECK;
    case ORDER__BODY_FORGET:
        return phase == ATTEMPT_ENDED ? DUTY_FORGET : DUTY_NONE;
    default:
        if (phase == ATTEMPT_UNKNOWN && order->body_case == ORDER__BODY_TERMINATE)
            return DUTY_PRECLUDE;
        return phase == ATTEMPT_LIVE ? DUTY_PASS_ON : DUTY_NONE;
    }
}

enum step_duty step_duty(const Order *order, enum attempt_phase phase, bool holds_its_ending)
{
    if (phase == ATTEMPT_LIVE)
        return STEP_DUTY_PASS_ON;
    if (order->body_case != ORDER__BODY_STEP_LAUNCH && order->body_case != ORDER__BODY_TERMINATE)
        return STEP_DUTY_NONE;
    if (holds_its_ending)
        return STEP_DUTY_REPEAT;
    return phase == ATTEMPT_ORPHANED ? STEP_DUTY_NONE : STEP_DUTY_DENY;
}

enum welcome_duty welcome_duty(struct allegiance allegiance, const Welcome *welcome)
{
    if (welcome->generation != allegiance.generation)
        return WELCOME_PURGE;
    /* A store that has been recovered has lost its count of epochs too. */
    if (welcome->mark && welcome->mark->era != allegiance.era)
        return welcome->mark->era > allegiance.era ? WELCOME_SERVE : WELCOME_REFUSE;
    return welcome->epoch < allegiance.epoch ? WELCOME_REFUSE : WELCOME_SERVE;
}

enum mark_duty mark_duty(struct mark_state mark)
{
    if (mark.is_locked || mark.has_ending)
        return MARK_RECOVER;
    return mark.is_from_another_life ? MARK_REMOVE : MARK_WITHDRAW;
}
