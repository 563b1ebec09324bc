/* The libraries that go with a program under --send-libs. */
#pragma once

#include <glib.h>

/*
 * Their paths, as ldd finds them. It leaves out those beneath the directories in `excluded`, which
 * is a list, "none", or NULL for BcastExclude. A script or a static program has none.
 */
GPtrArray *shared_libraries_find(const char *program, const char *excluded, GError **error);
