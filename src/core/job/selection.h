/* The records that "7", "7_3" or "7_[1-4]" names, found without looking at any other. */
#pragma once

#include "core/job/job.h"

/*
 * The next record after an id that may be named, or NULL. Id 0 stands for the whole queue, and no
 * `tasks` for all of an array.
 */
struct job *job_named_after(const struct cluster *cluster, uint64_t id,
                            const struct task_set *tasks, uint64_t after);

/*
 * A walk in order of id, which stays valid from one round to the next. It meets each task once,
 * even one that moves to another record meanwhile, and no job that is submitted after it began.
 */
struct selection;
typedef struct selection Selection;

struct pick {
    struct job *job;              /* NULL if the step found nothing. */
    const struct task_set *tasks; /* When only these of a range are meant. Until the next step. */
};

/* With no reference, it is of the whole queue. */
struct selection *selection_new(const struct cluster *cluster, const JobRef *ref);
bool selection_step(struct selection *selection, struct pick *pick); /* False at the end. */
void selection_free(struct selection *selection);                    /* Accepts NULL. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Selection, selection_free)

char *ref_label(const JobRef *ref); /* Caller frees. */
bool ref_absence_refuse(const JobRef *ref, GError **error);
