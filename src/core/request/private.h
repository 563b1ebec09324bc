/* What the files that serve commands share. Their entry points are in core/cluster.h. */
#pragma once

#include "core/job/job.h"

struct revision;

typedef struct revision Revision;

/* access.c */
bool uid_coordinates(const struct cluster *cluster, uint32_t uid, const struct job *job);
/* AllowGroups and AllocNodes. */
bool partition_entry_check(const struct cluster *cluster, const struct actor *actor,
                           const PartitionInfo *partition, GError **error);

/* dependency_check.c */
/* What a new list leaves to wait for. `job` and `tasks` are NULL at submission. Caller frees. */
char *dependencies_check(struct cluster *cluster, const char *text, const struct job *job,
                         const struct task_set *tasks, GPtrArray *notes, GError **error);

/* request.c */
bool actor_is_granted(const struct actor *actor, const char *field);
bool terms_check(const struct actor *actor, const Terms *terms, const Terms *before,
                 GError **error);
bool details_check(const struct actor *actor, const Details *details, const Details *before,
                   GError **error);
bool spec_size_check(const JobSpec *spec, GError **error);
/* The shape with the site's defaults, if its partitions take it for these terms. */
struct shape *shape_admit(struct cluster *cluster, const struct actor *actor, const Shape *request,
                          const Terms *terms, GPtrArray *notes, GError **error);

/* update.c */
JobSpec *job_spec_copy(const struct job *job); /* Caller frees. */
/* Checks an update of the job, or of these tasks of it, and changes nothing. */
struct revision *revision_new(struct cluster *cluster, const struct actor *actor, struct job *job,
                              const struct task_set *tasks, const JobUpdate *update,
                              GPtrArray *notes, GError **error);
void revision_apply(struct cluster *cluster, struct job *job, const struct revision *revision);
void revision_free(struct revision *revision);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Revision, revision_free)
bool time_limit_shift(uint32_t *limit, int32_t change, GError **error); /* A job's or a step's. */

/* top.c */
/* Only a job that `may_rise` can pass other users' jobs too. */
void job_top(struct cluster *cluster, struct job *job, bool may_rise);

/* wckeys.c */
bool wckey_check(const struct cluster *cluster, uint32_t uid, const char *wckey, GError **error);
char *wckey_default(const struct cluster *cluster, uint32_t uid); /* Or NULL. Caller frees. */
