/* What the files of this directory share. */
#pragma once

#include "core/job/job.h"

struct job_table {
    GHashTable *arrays; /* By id. */
    GHashTable *shapes; /* By packed bytes. */
    GHashTable *terms;
    GHashTable *singleton_queues;
    GHashTable *singleton_users; /* A set of uids. */
    GHashTable *assoc_qos_table;

    GPtrArray *unreviewed;
    GQueue backlog; /* Ids. No job is forgotten while there are any, since they may ask after it. */
    struct heap timers;

    GHashTable *watches;        /* Who depends on each job, by its id. */
    GHashTable *outcome_cache;  /* Outcomes of ended jobs, cached from the store, by job id. */
    GQueue outcome_cache_order; /* The same, in order of expiry. */
};

/* shape.c */
struct shape *shape_ref(struct shape *shape);

/* singleton.c */
GHashTable *singleton_queues_new(void);
void singleton_queue_join(struct cluster *cluster, struct job *job);
void singleton_queue_leave(struct cluster *cluster, struct job *job);
void singleton_queue_count_out(struct job *job); /* These two go around a change of state. */
void singleton_queue_count_in(struct cluster *cluster, struct job *job);
void singleton_queue_expect_beside(struct job *job); /* Hints where the next to join belongs. */
/* If it may not, it is reviewed again when it may. */
bool singleton_may_start(struct cluster *cluster, const struct job *job);

/* terms.c */
GHashTable *terms_table_new(void);

/* assoc_qos.c */
GHashTable *assoc_qos_table_new(void);
void job_assoc_qos_set(struct cluster *cluster, struct job *job,
                       const Terms *terms); /* NULL: none. */

/* job.c */
void job_destroy(struct cluster *cluster, struct job *job);

/* state.c */
/* Adds the job to, or with -1 takes it from, every count that depends on its state or tasks. */
void job_counters_update(struct cluster *cluster, struct job *job, int sign);

/* arrays.c */
struct array *array_obtain(struct cluster *cluster, uint64_t id);
void array_free(void *data);
const struct job *array_any_record(const struct array *array); /* NULL if it has none. */
bool array_has_records(const struct array *array);
void array_start_note(struct array *array, int64_t start_time, bool has_ended, int64_t now);
void array_join(struct cluster *cluster, struct job *job, const ArrayPart *part,
                struct task_set *tasks);
void array_leave(struct job *job);
void array_outcome_note(struct job *job, bool over);

/* outcomes.c */
bool outcome_find(const struct cluster *cluster, uint64_t id, struct outcome *outcome);
bool outcome_find_task(const struct cluster *cluster, uint64_t id, uint32_t task,
                       struct outcome *outcome);
void job_forget(struct cluster *cluster, struct job *job);

/* dependencies.c */
GHashTable *watches_new(void);
void dependents_wake(struct cluster *cluster, const struct job *job);
int64_t dependents_need_until(const struct cluster *cluster, uint64_t id);

/* review_timers.c */
struct heap timers_new(void);

/* requeue.c */
/* The delay is set while the job still has the run that ended with `outcome`. */
void job_requeue_delay_set(struct cluster *cluster, struct job *job, Job__State outcome);

/* backlog.c */
/* As job_review_want(), but put off if the round has enough to review. */
void job_review_soon(struct cluster *cluster, struct job *job);

/* shrink.c */
size_t job_allocs_kept(const struct job *job);
/* The job runs on without that allocation, which its node may still have to release. */
void alloc_give_up(struct cluster *cluster, struct job *job, size_t alloc_index);

/* hooks.c */
void hooks_job_start(struct cluster *cluster, struct job *job);

/* mail.c */
void mail_start(struct cluster *cluster, struct job *job);
void mail_end(struct cluster *cluster, struct job *job);

/* tres.c */
/* For Job.requested_billing and Run.billing. */
uint32_t shape_part_billing(struct shape *shape, struct shape_part *shape_part);
uint32_t allocs_billing(const struct shape *shape, const PartitionInfo *partition,
                        NodeAlloc *const *allocs, size_t count);
/* Appends those that AccountingStorageTRES names to a heap message's list of TRES. */
void licenses_tres_append(const struct cluster *cluster, char **text, const char *list);
