/* Reading the files again while the controller serves, on a thread, since that can hang. */
#pragma once

#include "controller/calls/call.h"
#include "controller/state/configuration.h"

void reconfigure_serve(struct call *call);
/* The outcome is only logged. */
void reconfigure_in_background(struct controller *controller, enum config_trigger trigger);
