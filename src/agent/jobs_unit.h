/* Under systemd, jobs live in a unit of their own, which an agent's restart spares. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Puts jobs beneath the running unit's cgroup: see cgroup_base_set(). */
bool jobs_unit_use(const char *unit, GError **error);
