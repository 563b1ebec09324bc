/* Ordered node names, as in "gpu[01-16],login". A list is a GPtrArray that owns its strings. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * Expands text, keeping order, repeats and zero padding. Commas and white space separate names.
 * More than MAX_HOSTS names are refused before any is made.
 */
GPtrArray *hostlist_parse(const char *text, GError **error);

/* The same, one borrowed name at a time until `visit` returns false. Fails only for the text. */
typedef bool host_visitor(const char *name, void *context);
bool hostlist_visit(const char *text, host_visitor *visit, void *context, GError **error);

/* A list made ready to look names up in, at little cost however many it stands for. */
struct host_set;
typedef struct host_set HostSet;
struct host_set *host_set_new(const char *text, GError **error); /* Borrows the text. */
bool host_set_contains(const struct host_set *set, const char *name);
void host_set_free(struct host_set *set); /* Accepts NULL. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HostSet, host_set_free)

/* Appends the names with each run of neighbours folded, as in "n[3,1-2]". Keeps their order. */
void hostlist_format(GString *out, const char *const *names, size_t count);
char *hostlist_text(const GPtrArray *names); /* The same for a whole list. Caller frees. */

/* Orders numbers within names by width and then by value: n2 comes before n10. */
int host_compare(const char *first, const char *second);
void hostlist_sort(GPtrArray *names);

/* The first name of a valid list, without expanding the rest. Caller frees. */
char *hostlist_first(const char *text);
