/* The features that a job asks of its nodes, as in "fast&(ssd|nvme)", "[a|b]" or "[a*2&b*4]". */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/bitmap.h"

struct constraint_quota {
    struct bitmap *nodes;
    uint32_t count; /* The job has at least this many of those nodes. */
};

struct constraint {
    struct bitmap *nodes;    /* Every node of the job is one of these. */
    GPtrArray *alternatives; /* Of struct bitmap. If there are any, one holds all of its nodes. */
    GArray *quotas;          /* struct constraint_quota */
};
typedef struct constraint Constraint;

/*
 * `features` maps each name to the bitmap of the nodes that have it, each of `node_count` bits.
 * Fails with INVALID_FEATURE on bad syntax, or on a feature that no node has.
 */
struct constraint *constraint_parse(const char *text, GHashTable *features, size_t node_count,
                                    GError **error);
void constraint_free(struct constraint *constraint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Constraint, constraint_free)
