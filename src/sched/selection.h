/* The choice of a job's nodes. For this directory alone. */
#pragma once

#include "sched/offer.h"

/*
 * Chooses among the candidates in `pool`, honouring a constraint if there is one. Returns the
 * chosen struct offers in order of node, or NULL if no choice meets the demand. Caller frees.
 */
GArray *selection_find(const struct view *view, const struct bitmap *pool,
                       const struct constraint *constraint);
