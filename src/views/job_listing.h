/* Asks the controller for jobs, and hands them over one by one as each page arrives. */
#pragma once

#include "client/client.h"
#include "views/job_row.h"

/* What a command's options select, as typed. Each is a comma-separated list, or NULL for all. */
struct job_selection {
    const char *jobs;
    const char *users;
    const char *groups;
    const char *names;
    const char *partitions;
    const char *accounts;
    const char *qos;
    const char *reservations;
    const char *licenses;
    const char *wckeys;
    const char *states;
    const char *nodes;
    bool is_of_history; /* Match users by name, since they may have been deleted. */
};

JobFilter *job_selection_parse(const struct job_selection *selection,
                               GError **error); /* Caller frees. */

bool list_is_empty(const char *list); /* It was given, but has no items. */
/* Whether a list other than that of jobs is empty, as in `-u "$unset"`, which selects nothing. */
bool job_selection_has_empty_list(const struct job_selection *selection);

/* `job` is row->job, for a handler that changes it. Both last only until it returns. */
typedef void job_row_handler(const struct job_row *row, Job *job, void *context);

struct job_listing {
    unsigned needs;
    struct job_view *view; /* Its cluster and its time are set here. NULL for a plain one. */
    job_row_handler *each;
    void *context;
    bool takes_parts; /* A job with very many steps may come several times, with some of them. */
};

/*
 * The query has a filter, and its parts are set here. A record of several array tasks is narrowed
 * to those that the filter names.
 */
bool job_queue_list(struct client *client, const QueueQuery *query,
                    const struct job_listing *listing, GError **error);
bool job_history_list(struct client *client, const HistoryQuery *query,
                      const struct job_listing *listing, GError **error);
/* The same for the jobs in the queue that match, in hidden partitions too. */
bool queue_query_run(struct client *client, JobFilter *filter, struct job_view *view,
                     job_row_handler *each, void *context, GError **error);

/* The states in which a job can have steps that have not ended. */
#define STATES_WITH_STEPS "RUNNING,SUSPENDED,COMPLETING"

/* Hands over each of the job's steps that has not ended and that the filter names. */
typedef void step_row_handler(const struct job_row *row, void *context);
void running_steps_visit(const struct job_row *row, const JobFilter *filter, step_row_handler *each,
                         void *context);
/* The same for every job in the queue that matches. Hidden partitions count once a job is named. */
bool running_steps_query(struct client *client, JobFilter *filter, bool hidden_partitions,
                         struct job_view *view, step_row_handler *each, void *context,
                         GError **error);
Step *running_step_find(struct client *client, JobRef *ref, GError **error); /* Caller frees. */

/* Whether the filter names the row itself: "7" names job 7 and its steps, "7.batch" one step. */
bool job_filter_names_row(const JobFilter *filter, const struct job_row *row);
