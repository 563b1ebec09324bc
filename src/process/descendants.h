/* The processes beneath this one, which a subreaper can track without any cgroup. */
#pragma once

#include <glib.h>

/*
 * Appends the pid_t of each that has not yet ended. With a set of session ids, that is only those
 * in or about to lead one of the sessions, and all beneath them.
 */
void descendants_list(GArray *pids, GHashTable *sessions);
