/*
 * The store's mark as of its last commit. It is kept in memory, in a file in the run directory and,
 * for SQLite, in one beside the store. The files are never synced, so after a power cut they may
 * lag, but they are never ahead.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/agent.pb-c.h"

struct store_marks;

/* `dirs` ends with NULL. A file that cannot be made, as on a full disk, is done without. */
struct store_marks *store_marks_open(const char *const *dirs);

const StoreMark *store_marks_latest(const struct store_marks *marks); /* Borrowed for good. */
void store_marks_set(struct store_marks *marks, StoreMark stored);    /* As read from the store. */

/* Calls back for each file that holds a mark. Returns whether all do. */
typedef void mark_visitor(void *context, const StoreMark *mark, const char *path);
bool store_marks_files_read(const struct store_marks *marks, mark_visitor *visit, void *context);

/* In order: as a commit is sent, on the writer's thread once it is stored, then on the loop. */
void store_marks_commit_begin(struct store_marks *marks, uint64_t last_job_id, bool writes_files);
void store_marks_commit_stored(const struct store_marks *marks);
void store_marks_commit_end(struct store_marks *marks);
