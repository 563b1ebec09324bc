/* During a call, fetches from the store the outcomes of jobs that the core no longer holds. */
#pragma once

#include "controller/calls/call.h"

/*
 * Returns true if the core has cached all that the store has for these ids. That holds for this
 * round only. Otherwise starts a fetch, after which `again` runs and should call this again. Takes
 * the ids (uint64_t), and uses the call's state.
 */
bool call_outcomes_fetch(struct call *call, GArray *ids, call_step *again);
