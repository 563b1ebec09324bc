/* Purging old history. A reader finds what can go, so that the writer only deletes by key. */
#pragma once

#include "store/store.h"

enum { PURGE_BATCH_SIZE = 200 };

/* A job, with its submission's id; or a script or environment, with the newest submission's. */
struct purge_item {
    uint64_t id;
    uint64_t submission;
};

/*
 * Each appends struct purge_item. At most a batch of jobs whose attempts all ended before `time`.
 */
bool store_old_jobs_find(struct store *store, int64_t time, GArray *purge_items, GError **error);
/* Every script and environment that no submission has. */
bool store_unused_contents_find(struct store *store, GArray *purge_items, GError **error);

void batch_job_purge(struct batch *batch, const struct purge_item *job);
void batch_content_purge(struct batch *batch,
                         const struct purge_item *content); /* If still idle. */
