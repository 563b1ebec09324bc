/* What the parts of `drover why` share. */
#pragma once

#include "proto/call.pb-c.h"
#include "views/job_listing.h"

/* How many of the jobs or nodes that are in the way are named. */
enum { WHY_MAX_LISTED = 5 };

/* Prints "  Label:   text", made safe. An empty label continues the last, and NULL is a heading. */
void why_line(const char *label, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Takes the lines and the timeline in place of standard output, with their text as it is. */
struct why_listener {
    void (*line)(void *context, const char *label, const char *text);
    void (*event)(void *context, int64_t time, const char *text);
    void *context;
};
void why_listener_set(const struct why_listener *listener); /* Borrows it. Accepts NULL. */
const struct why_listener *why_listener(void);

/* Texts for those lines. They last until the command ends. */
const char *why_text(const char *format, ...) G_GNUC_PRINTF(1, 2);
const char *why_date(int64_t date);
const char *why_minutes(uint32_t minutes);
const char *why_count(uint64_t count, const char *noun); /* "1 node" or "2 nodes" */
const char *why_job_id(const Job *job);

/* Hands over the jobs in the queue that match and have not ended. */
bool why_queue_visit(JobFilter *filter, unsigned needs, job_row_handler *each, void *context,
                     GError **error);
/* The same with those that have ended. A failure hands over none. */
void why_queue_visit_all(JobFilter *filter, job_row_handler *each, void *context);

/* job.c */
bool why_job(JobRef *ref, GError **error);
/* Lists the matching jobs that hold nodes. With `gres`, only those that hold some of it. */
void why_holders_print(const char *label, struct job_selection selection, const char *gres);

/* pending.c */
const char *why_waiting_words(const Job *job);
void why_waiting_print(const Job *job, const Shape *shape);
bool why_job_is_stuck(const Job *job); /* It can never start, for a cause of its own. */

/*
 * dependency.c. The job, however far up, that keeps this one's dependency from ever being met,
 * or NULL. It is this job itself if its dependency is at fault. Caller frees.
 */
Job *why_dependency_blocker(const Job *job);

/* resources.c */
const char *why_needs_text(const Job *job, const Shape *shape); /* "2 CPUs, 1G, gpu:1" */
const char *why_allocation_text(const Job *job);
bool why_job_holds(const Job *job, const char *gres);
/* Returns the name of a generic resource, if that is all that the job lacks on these nodes. */
const char *why_shortages_print(const Job *job, const Shape *shape, const char *nodes);
void why_node_gres_print(const NodeInfo *node);

/* reservations.c */
void why_reservations_print(const Job *job, const Shape *shape);
void why_licenses_print(const Shape *shape);

/* node.c */
bool why_nodes(const char *nodes, GError **error);
void why_nodes_summarise(const char *label, const char *nodes);
const char *why_node_state(const NodeInfo *node);
const char *why_node_summary(const NodeInfo *node); /* Its state, and the reason for that. */
const char *why_node_return(const NodeInfo *node);  /* NULL for a node that is in service. */

/* timeline.c. Events of one second go by rank, and then in the order that they were added. */
GArray *why_timeline_new(void);
void why_event_add(GArray *timeline, int64_t time, int rank, const char *text); /* Not at time 0. */
void why_timeline_print(GArray *timeline);
