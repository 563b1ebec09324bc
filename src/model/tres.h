/* Amounts of trackable resources, as in "cpu=16,mem=2G,gres/gpu=4". */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/accounts.pb-c.h"
#include "proto/job.pb-c.h"

enum tres_type { TRES_CPU, TRES_MEMORY, TRES_NODE, TRES_BILLING, TRES_GRES, TRES_LICENSE };
int tres_type(const char *name); /* Or -1. */

uint64_t tres_count(const Tres *tres, const char *name);         /* 0 if it has none. */
const Tres__Item *tres_find(const Tres *tres, const char *name); /* Accepts NULL. */
void tres_set(Tres *tres, const char *name, uint64_t count);     /* For one on the heap. */
/* Adds an allocation's generic resources, as both "gres/NAME" and "gres/NAME:TYPE". */
void tres_gres_add(Tres *tres, const NodeAlloc *alloc);

/* Sets each amount that the text names, and removes each that it gives as -1. */
bool tres_amend(Tres *tres, const char *text, GError **error);
void tres_format(GString *out, const Tres *tres);
