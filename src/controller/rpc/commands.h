/* Commands on the controller's own host, connected to its Unix socket. */
#pragma once

#include "controller/controller.h"

struct commands *commands_new(struct controller *controller, const char *run_dir, GError **error);
