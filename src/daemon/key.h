/* The cluster's key file. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define SYSTEM_KEY_PATH "/etc/drover/cluster.key"

/* Writes a fresh key that only its owner can read. Never replaces a file. */
bool key_create(const char *path, GError **error);
/* Refuses a file that is too short, or that all users can reach. */
GBytes *key_load(const char *path, GError **error);
