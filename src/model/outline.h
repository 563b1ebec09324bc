/*
 * The counts of many allocations, which is all that each node needs of the others. Like neighbours
 * are told once, or a launch on N nodes would send N² of them.
 */
#pragma once

#include <stdbool.h>

#include "proto/agent.pb-c.h"
#include "proto/message.h"

Outline *outline_of(NodeAlloc *const *allocs, size_t count, struct arena *arena);

/* Replaces the allocations, unless the outline is NULL. Like ones are one object. False if too
 * many. */
bool outline_expand(const Outline *outline, NodeAlloc ***allocs, size_t *count,
                    struct arena *arena);
