/* What the files of this directory share. */
#pragma once

#include "core/queue/queue.h"

struct queue {
    GHashTable *groups;
    GSequence *entries;        /* Best first. */
    GArray *entry_counts;      /* uint32_t, by partition. */
    GHashTable *run_histories; /* By uid. See adaptive.c. */
    GSList *pauses;            /* Each a set of uids. */
};

/* adaptive.c */
GHashTable *run_histories_new(void);
uint32_t job_queue_delay(const struct cluster *cluster, const struct job *job); /* In seconds. */
