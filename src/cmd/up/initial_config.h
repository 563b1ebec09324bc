/* A slurm.conf to start from, with this host as the controller and the one node. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum initial_config_kind { INITIAL_CONFIG_LOCAL, INITIAL_CONFIG_SITE };

/* Never replaces a file. */
bool initial_config_write(const char *path, enum initial_config_kind kind, GError **error);
