/*
 * A search of history, read page by page. Between pages it holds nothing of the store, so it may
 * wait for any time and go on with another connection.
 *
 * Without states it finds the jobs that were eligible or running between `since` and `until`, and
 * with ids also those that were never eligible. An `until` of 0 sets no limit.
 */
#pragma once

#include "store/page.h"

struct history;
typedef struct history History;

struct history *history_new(const HistoryQuery *query, GError **error); /* Borrows the query. */
void history_free(struct history *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(History, history_free)

/*
 * Adds the next jobs to an empty page, or the next steps to one whose steps go on. A long run of
 * misses may leave it empty before the end.
 */
bool history_read(struct history *history, struct store *store, struct page *page, GError **error);
bool history_is_over(const struct history *history);
