/* Keeps what nodes had before each new configuration, so that a report of the past stays true. */
#pragma once

#include "controller/controller.h"

GHashTable *node_sizes_snapshot(struct controller *controller); /* Caller frees. */
/* Stores the earlier size of each node that has come, changed or gone since. */
void resizes_save(struct controller *controller, GHashTable *earlier);
