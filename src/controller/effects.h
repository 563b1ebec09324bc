/* Where each of the core's effects goes: into the round's batch, to an agent, or to a listener. */
#pragma once

#include "controller/controller.h"

/* At the end of a round, before its batch is committed. */
void effects_carry_out(struct controller *controller);
