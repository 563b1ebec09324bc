/* Looks up, off the loop, the users and groups that the core knows only by name. */
#pragma once

#include "controller/calls/call.h"

/* False if the call must wait for look-ups, after which `again` is called. */
bool call_names_resolve(struct call *call, call_step *again);

/* Tells the core the uids of the users whom the call's edits have added. */
void call_uids_register(struct call *call);
