/* Lists of licences, as in "matlab:2,ansys". A count may also follow "*" or "=". */
#pragma once

#include <glib.h>
#include <inttypes.h>
#include <stdbool.h>

enum { MAX_LICENSE_NAME_BYTES = 128 };

struct license {
    char name[MAX_LICENSE_NAME_BYTES + 1];
    uint64_t count; /* The sum of its mentions. */
    const char *rest;
};

bool licenses_check(const char *list, GError **error); /* Fails with INVALID_LICENSE. */

/* Each of these takes a list that has been checked, or NULL. */
uint64_t licenses_count(const char *list, const char *name);
bool licenses_contain(const char *list, const char *name); /* Even with a count of 0. */
bool license_next(const char *list, struct license *license);

/* Gives each name once. */
#define LICENSE_FOREACH(each, list)                                                                \
    for (struct license each = { .rest = (list) }; license_next(list, &(each));)
