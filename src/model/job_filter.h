/* A JobFilter made ready to test many jobs. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "model/tasks/set.h"
#include "proto/call.pb-c.h"

struct job_matcher;
typedef struct job_matcher JobMatcher;

/* Copies what it needs. A NULL filter matches every job. */
struct job_matcher *job_matcher_new(const JobFilter *filter, GError **error);
void job_matcher_free(struct job_matcher *matcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobMatcher, job_matcher_free)

bool job_matcher_names_whole(const struct job_matcher *matcher, uint64_t id);
/* The tasks that it names of an array. NULL if it names the whole, or none of it. */
const struct task_set *job_matcher_tasks(const struct job_matcher *matcher, uint64_t id);
size_t job_matcher_effort(const struct job_matcher *matcher); /* Of a test. 1 for a plain filter. */
bool job_matcher_reads_details(const struct job_matcher *matcher);
/* A quick first test, by owner and state alone. */
bool job_may_match(const struct job_matcher *matcher, const Job *job);
/* A record of several array tasks matches a reference to any of them. Its parts are packed. */
bool job_matches(struct job_matcher *matcher, const Job *job, ProtobufCBinaryData shape,
                 ProtobufCBinaryData details);

void job_ref_format(GString *out, const JobRef *ref); /* "7", "7_3", "7_[1-4]" or "7.batch" */
JobRef *job_ref_new(const Job *job);                  /* To this record and no other. */
