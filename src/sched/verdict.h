/* Whether a demand can ever be met, and if not, why. For this directory alone. */
#pragma once

#include "sched/demand.h"

/* Sets the verdict, reason and fault. `eligible` is what its lists and features allow. */
void verdict_decide(struct demand *demand, const struct inventory *inventory,
                    const struct partition_config *partition, const struct bitmap *eligible);
/* The one part of a verdict that depends on which nodes are open. */
bool verdict_fits_open_nodes(const struct demand *demand, const struct inventory *inventory);
