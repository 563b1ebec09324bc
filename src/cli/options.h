/*
 * A command's options, declared once. A row drives parsing, the environment, --help and
 * docs/compatibility.md. Parsing is getopt_long's: abbreviations, bundles and attached values.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/support.h"

struct option_def;

/* `value` is NULL when the option was given none. The caller adds the option's name to an error. */
typedef bool option_setter(void *target, const struct option_def *option, const char *value,
                           GError **error);

struct option_def {
    const char *name;
    char letter;
    const char *argument; /* "TIME" if it needs one, "[TIME]" if it may have one. */
    const char *variable; /* Those that set it, between spaces. "srun:NAME" is for srun alone. */
    option_setter *set;   /* NULL unless it works. */
    size_t offset;        /* For the setter: where in the target the value goes. */
    int constant;         /* For the setter. */
    unsigned tools;       /* In a table that commands share, a mask of those that have it. */
    int status;           /* The exit status for a bad value, where it is not the table's. */
    enum support support;
    const char *help; /* What it does, or why it is not needed or unsupported. NULL hides it. */
};

struct option_table {
    const char *command;
    const char *synopsis; /* What follows the command's name in its usage line. */
    const struct option_def *options;
    size_t count;
    unsigned tool;        /* Selects the rows of a shared table. 0 takes them all. */
    bool stop_at_operand; /* What follows the first operand is not the command's. */
    int usage_status;     /* The exit status for a bad option. */
    bool has_short_help;  /* -h means --help. */
    /* In a shared table, what a variable that begins with "_" has before it, such as "SBATCH". */
    const char *variable_prefix;
};

/* An option as it was given, not yet applied. */
struct option_use {
    const struct option_def *option;
    const char *value; /* Borrowed from argv or the environment. */
};

/*
 * Appends the options of argv to `uses`, and returns the index of the first operand. Handles
 * --help, --usage and --version and exits. For a bad option it returns -1, after getopt_long has
 * said why, with argv[0] as the speaker.
 */
int options_scan(const struct option_table *table, int argc, char **argv, GArray *uses);
void options_scan_environment(const struct option_table *table, GArray *uses);

/* The last of the uses that is of the option with this name, or NULL. */
const struct option_use *option_use_find(const GArray *uses, const char *name);

/* Calls the setter, or refuses an unsupported option, or notes one that is not needed. */
bool option_apply(const struct option_use *use, void *target, GError **error);

/* Applies the environment and then argv. Exits on an error. Returns the first operand's index. */
int options_parse(const struct option_table *table, int argc, char **argv, void *target);

/* The same for a command that takes no operands. */
void options_parse_all(const struct option_table *table, int argc, char **argv, void *target);

void options_visit(const struct option_table *table, support_visitor *visit, void *context);

/* Setters for the member at `offset`. */
option_setter option_set_flag;     /* A bool, to true. */
option_setter option_set_constant; /* An int or enum, to `constant`. */
option_setter option_set_text;     /* A const char *, borrowed. */
option_setter option_extend_list;  /* A const char *, to which each use adds after a comma. */
option_setter option_set_count;    /* A uint32_t, of at least `constant`. */
option_setter option_set_cluster;  /* Takes no member: tells the client. */

static inline void *option_member(void *target, const struct option_def *option)
{
    return (char *)target + option->offset;
}
