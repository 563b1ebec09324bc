/* What the files of this directory share. */
#pragma once

#include "core/state/state.h"

/* isolation.c */
/* The steady clock, which stands still for as long as no node is heard. */
int64_t isolation_clock_adjust(struct cluster *cluster, int64_t steady_us);
