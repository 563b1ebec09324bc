/* Builds the core from what is stored. */
#pragma once

#include "controller/controller.h"
#include "store/store.h"

/* Also replaces the controller's tokens and its uptime. */
struct cluster *core_restore(struct controller *controller, struct store *store, struct instant now,
                             GError **error);
