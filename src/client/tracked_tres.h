/* The resources that the cluster keeps accounts of. */
#pragma once

#include <glib.h>

/* Their names: cpu, mem, node, billing, and then what AccountingStorageTRES adds, in its order. */
GPtrArray *tracked_tres_fetch(GError **error);
