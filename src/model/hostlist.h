/* Ordered node names, as in "gpu[01-16],login". A list is a GPtrArray that owns its strings. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Expands text, keeping order, repeats and zero padding. Commas and white space separate names.
 * More than MAX_HOSTS names are refused before any is made.
 */
GPtrArray *hostlist_parse(const char *text, GError **error);

/* The same, one borrowed name at a time until `visit` returns false. Fails only for the text. */
typedef bool host_visitor(const char *name, void *context);
bool hostlist_visit(const char *text, host_visitor *visit, void *context, GError **error);

/* These two expand nothing. The second is for a valid list. */
bool hostlist_count(const char *text, uint64_t *total, GError **error);
bool hostlist_holds(const char *text, const char *name);

/* Appends the names with each run of neighbours folded, as in "n[3,1-2]". Keeps their order. */
void hostlist_format(GString *out, const char *const *names, size_t count);

/* Orders numbers within names by width and then by value: n2 comes before n10. */
int host_compare(const char *first, const char *second);
void hostlist_sort(GPtrArray *names);

/* The first name of a valid list, without expanding the rest. Caller frees. */
char *hostlist_first(const char *text);
