/* The times when nodes were out of service, as commands get them. */
#pragma once

#include "client/client.h"

/*
 * Those that touch the period, in the order in which they began. An `until` of 0 sets no limit.
 * The caller frees the array, and each Outage lives until the command ends.
 */
GPtrArray *outages_fetch(int64_t since, int64_t until, GError **error);

/* For how long each node stood empty and out of service, within one period. */
struct downtime;
typedef struct downtime Downtime;

struct downtime *downtime_fetch(int64_t since, int64_t until, GError **error);
void downtime_free(struct downtime *downtime);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Downtime, downtime_free)

/* A node that drains, or is in maintenance, is not down while it has a job. */
void downtime_job_note(struct downtime *downtime, const char *nodes, int64_t start, int64_t end);

/* The spans do not overlap: an outage during maintenance counts as maintenance. */
typedef void downtime_visitor(int64_t start, int64_t end, bool is_maintenance, void *context);
void downtime_visit(struct downtime *downtime, const char *node, int64_t since, int64_t until,
                    downtime_visitor *visit, void *context);
