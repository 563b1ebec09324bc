/* Sorts a listing's rows by the cells of its fields, as --sort asks. */
#pragma once

#include "format/field.h"

struct ordering;
typedef struct ordering Ordering;

/* "P,-t" or "#P,+Memory": letters or names, with "-" for descending. See field.place for "#". */
struct ordering *ordering_parse(const struct field_set *fields, const char *keys, GPtrArray *notes,
                                GError **error);
void ordering_free(struct ordering *ordering);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ordering, ordering_free)

unsigned ordering_needs(const struct ordering *ordering); /* The `needs` of all of its fields. */

/* Takes the row's keys, so that only `item`, which stands for it, need be kept. */
void ordering_add(struct ordering *ordering, const void *row, void *item);
/* Hands over the items in order, and forgets them. Equal rows stay as they were added. */
void ordering_drain(struct ordering *ordering, GFunc each, void *context);

/* Both of those at once, for an array of pointers to rows. */
void ordering_sort(struct ordering *ordering, GPtrArray *rows);
