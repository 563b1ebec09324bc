/* What each subsystem does when one below it has news. */
#pragma once

#include "controller/controller.h"

extern const struct controller_events controller_events;
