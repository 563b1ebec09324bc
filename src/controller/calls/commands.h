/* Commands on the controller's own host, connected to its Unix socket. */
#pragma once

#include "controller/controller.h"

bool commands_listen(struct controller *controller, const char *run_dir, GError **error);
