/*
 * Who a caller is. Rights belong to a name, so the caller's uid is looked up before a request is
 * served. A caller whose name the service does not give, or not in time, has only the rights of a
 * uid: those over its own jobs.
 */
#pragma once

#include "controller/calls/call.h"

/* Fills in the call's actor, with its name and rank, and then takes the next step. */
void caller_identify(struct call *call, unsigned timeout_seconds, call_step *next);
void caller_rank(struct call *call); /* Refreshes the rank of a long-lived call. */

/* By the look-up for a request that it has just made. Otherwise NULL. */
const char *caller_recent_name(const struct controller *controller, const Caller *caller);
/* Whether it is root, the controller's own user, or SlurmUser by a recent look-up. */
bool caller_is_admin(const struct controller *controller, const Caller *caller);
