/*
 * Configuration keys, declared once. A row drives parsing, the default, `scontrol show config` and
 * docs/compatibility.md. The words that a key's value may hold are rows of the same kind.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/support.h"
#include "config/file.h"

struct config_key;
struct config_lint;

/* May borrow `value`. An UNSUPPORTED fault becomes a finding, and reading goes on. */
typedef bool config_setter(const struct config_key *key, void *target, const char *value,
                           GError **error);

/* A table ends in a row with no name. */
struct config_key {
    const char
        *name; /* A word's name may end in "*", and a plugin's may be given without "kind/". */
    config_setter *set;
    const struct config_key *words; /* Instead of `set`: the value is a list of these. */
    size_t offset;                  /* Of the member. A word with none sets its key's. */
    size_t size;
    size_t exclusive_offset; /* The offset of a member of the same size that this one replaces, or
                                0. */
    uint64_t constant;
    const char *default_value; /* The value when the files are silent. */
    const char *unit;
    const char *zero; /* How a member of 0 is shown, where that means "no limit". */
    bool is_text;     /* The member is a string, though `set` is not config_set_text. */
    bool shown_in_capitals;
    bool repeats;  /* A second use does not replace the first. */
    bool is_alias; /* An older name, which is never shown. */
    enum support support;
    const char *harmless; /* Values, separated by spaces, that even an unsupported key may have. */
    const char *remark;
    const char *difference; /* What a site that writes it will find changed from Slurm. */
    const char *if_absent;  /* The same for a site that leaves it out. */
};

#define KEY_MEMBER(type, member)                                                                   \
    .offset = offsetof(type, member), .size = sizeof(((type *)0)->member)
#define NOT_NEEDED(reason) .support = SUPPORT_NOT_NEEDED, .remark = (reason)
#define UNSUPPORTED .support = SUPPORT_UNSUPPORTED
/* Accepted though something is lost by it, which is noted each time that the files are read. */
#define DROPPED(loss) NOT_NEEDED(loss), .difference = (loss)
#define UNSUPPORTED_UNLESS(values) UNSUPPORTED, .harmless = (values)
#define MEANS(value) .set = config_set_constant, .constant = (value)

config_setter config_set_text;
config_setter config_set_yes_no;
config_setter config_set_count;  /* At least `constant`. */
config_setter config_set_limit;  /* A count, with UNLIMITED as 0 and a suffix K or M. */
config_setter config_set_memory; /* In MiB, with UNLIMITED as 0. */
config_setter config_set_minutes;
config_setter config_set_weights;  /* Text that weights_parse() accepts. */
config_setter config_set_constant; /* Ignores the value. */
config_setter config_set_bits;     /* Adds those of `constant`. */

static inline void *config_key_member(const struct config_key *key, void *target)
{
    return (char *)target + key->offset;
}

/* What is wrong with a configuration without stopping the reader. */
struct config_findings {
    GPtrArray *notes;
    GString *unsupported;           /* A line for each, at its first use. */
    const struct config_lint *lint; /* Or NULL. */
};

/* Each is kept once, with the place of its first use. */
void config_unsupported_add(struct config_findings *findings, const struct config_pair *pair,
                            const char *name, const char *reason);
void config_difference_add(struct config_findings *findings, const struct config_pair *pair,
                           const char *name, const char *difference);
void config_loss_add(struct config_findings *findings, const struct config_pair *pair,
                     const char *name, const char *loss);

/* Fails with every unsupported key that was found. */
bool config_findings_check(const struct config_findings *findings, GError **error);

const struct config_key *config_key_find(const struct config_key *keys, const char *name);

bool config_pair_apply(const struct config_key *keys, const struct config_pair *pair, void *target,
                       struct config_findings *findings, GError **error);
bool config_line_apply(const struct config_key *keys, const GArray *line, void *target,
                       struct config_findings *findings, GError **error);
void config_default_apply(const struct config_key *key, void *target);
void config_defaults_apply(const struct config_key *keys, void *target);

/* Appends the value in force, or returns false for a key that has none to show. */
bool config_key_format(GString *out, const struct config_key *key, const void *target,
                       const char *written);

void config_key_table_visit(const struct config_key *keys, const char *section,
                            support_visitor *visit, void *context);
