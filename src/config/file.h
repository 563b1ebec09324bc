/*
 * The syntax that slurm.conf, cgroup.conf, gres.conf and topology.conf share: lines of Key=Value
 * pairs, with comments, backslash escapes, double quotes, continuation lines and Include.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct config_pair {
    const char *key;
    const char *value;
    const char *path; /* NULL for a pair that comes from no file. */
    unsigned line;
};

/*
 * Returns the lines, each a GArray of at least one struct config_pair, with included files in
 * place. `text` stands for the content of `path`, or is NULL to read it. The pairs' strings are
 * kept in `strings`. In an Include, %c is `cluster_name` or the last ClusterName read.
 */
GPtrArray *config_file_read(const char *path, const char *text, const char *cluster_name,
                            GStringChunk *strings, GError **error);

/* The same with whatever can be read of the file, which may be nothing. A line may be empty. */
GPtrArray *config_file_read_partial(const char *path, GStringChunk *strings);

static inline const struct config_pair *config_line_pair(const GArray *line, size_t index)
{
    return &g_array_index(line, struct config_pair, index);
}

/* Gives "FILE:LINE: " and then the text. Caller frees. */
char *config_pair_remark(const struct config_pair *pair, const char *format, ...)
    G_GNUC_PRINTF(2, 3);

/* Makes *error an INVALID_CONFIG fault that starts with the pair's place and key. Returns false. */
bool config_pair_fail(const struct config_pair *pair, GError **error);
