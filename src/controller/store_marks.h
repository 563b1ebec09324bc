/*
 * The store's mark after each commit, in a file in the run directory and, for SQLite, in one beside
 * the store. They are never synced, so after a power cut they may lag, but they are never ahead.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/agent.pb-c.h"

struct mark_files;

/* `dirs` ends with NULL. A file that cannot be made, as on a full disk, is done without. */
struct mark_files *mark_files_open(const char *const *dirs);

/* Calls back for each that holds a mark. Returns whether all do. */
typedef void mark_visitor(void *context, const StoreMark *mark, const char *path);
bool mark_files_read(const struct mark_files *files, mark_visitor *visit, void *context);

/* For any one thread at a time. It blocks, and a failure only leaves a file lagging. */
void mark_files_write(const struct mark_files *files, const StoreMark *mark);
