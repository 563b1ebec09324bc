/* Reports lost CPUs, disk size and memory errors to the controller, and runs RebootProgram. */
#pragma once

#include "agent/attempt.h"
#include "agent/net/uplink.h"

struct condition;

/* Borrows both. Nothing is checked until the runtime has its settings. */
struct condition *condition_new(const struct runtime *runtime, struct uplink *uplink);
void condition_announce(struct condition *condition); /* After each Welcome. */
void condition_check(struct condition *condition);    /* Looks now, and reports any change. */
void condition_reboot(struct condition *condition);   /* Starts RebootProgram. */
