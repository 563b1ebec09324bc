/* The directives of other schedulers, as the options of sbatch that they stand for. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* What one line asks for. Counts are for each node, and 0 if not given. */
struct translation {
    const char *prefix;
    GPtrArray *options;
    uint64_t nodes, tasks, cpus;
};

struct dialect_directive;
typedef bool directive_reader(struct translation *out, const struct dialect_directive *directive,
                              const char *value, GError **error);

/*
 * An option or a resource. With neither an option nor a reader, it has no counterpart. A list of
 * these ends with one that has no name.
 */
struct dialect_directive {
    const char *name;
    const char *option;
    directive_reader *read;
    bool is_flag;
};

struct dialect {
    const char *prefix;
    const struct dialect_directive *options;
    bool attaches_values; /* An option is one letter, so the rest of its word is its value. */
};

extern const struct dialect pbs_dialect, lsf_dialect;

/* Appends new strings to `options` for the words of one line, and notes what has no counterpart. */
bool dialect_translate(const struct dialect *dialect, char *const *words, size_t count,
                       GPtrArray *options, GError **error);

/* For readers. */
bool translation_add(struct translation *out, const char *option, const char *value); /* True. */
void translation_count_add(struct translation *out, const char *option,
                           uint64_t count); /* Unless 0. */
/* Reads NAME=VALUE items. */
bool translation_items_read(struct translation *out, const struct dialect_directive *directives,
                            char *const *items, GError **error);
