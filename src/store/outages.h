/* When each node was out of service. A node has at most one outage that has not ended. */
#pragma once

#include "store/store.h"

/*
 * How a node stands from its start_time on. That ends an outage with another state or reason, and
 * begins one unless the state is 0. Repeating it changes nothing, so the caller keeps no history.
 */
void batch_outage_put(struct batch *batch, const Outage *outage);
void batch_outages_purge(struct batch *batch, int64_t time); /* Those that ended before it. */

OutagePage *store_outages_read(struct store *store, const OutageQuery *query,
                               GError **error); /* Caller frees. */
/* Appends a copy of the name of each node whose outage has not ended. */
bool store_outage_nodes_read(struct store *store, GPtrArray *names, GError **error);

/* Time in MAINT reservations. It is stored ahead, so a change of plan cuts off what was to come. */
void batch_maintenance_cut(struct batch *batch, int64_t time);
void batch_maintenance_put(struct batch *batch, const char *nodes, int64_t start, int64_t end);
OutagePage *store_maintenance_read(struct store *store, const OutageQuery *query,
                                   GError **error); /* Caller frees. */
