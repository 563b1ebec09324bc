/* The choice of nodes that are close together in the tree of topology.conf. */
#pragma once

#include "sched/offer.h"

/* As selection_find(), and for this directory alone. A job's nodes all lie under one switch. */
GArray *selection_find_close(const struct view *view, const struct bitmap *pool,
                             const struct constraint *constraint);
