/* The times when nodes were out of service. */
#pragma once

#include "client/client.h"

/*
 * Those that touch the period, in the order in which they began. An `until` of 0 sets no limit.
 * The caller frees the array, and each Outage is in `arena`.
 */
GPtrArray *outages_fetch(struct client *client, int64_t since, int64_t until, struct arena *arena,
                         GError **error);

/* For how long each node stood empty and out of service, within one period. */
struct downtime;
typedef struct downtime Downtime;

struct downtime *downtime_fetch(struct client *client, int64_t since, int64_t until,
                                GError **error);
void downtime_free(struct downtime *downtime);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Downtime, downtime_free)

/* A node that drains, or is in maintenance, is not down while it has a job. */
void downtime_job_note(struct downtime *downtime, const char *nodes, int64_t start, int64_t end);

/* The spans do not overlap: an outage during maintenance counts as maintenance. */
typedef void downtime_visitor(int64_t start, int64_t end, bool is_maintenance, void *context);
void downtime_visit(struct downtime *downtime, const char *node, int64_t since, int64_t until,
                    downtime_visitor *visit, void *context);
