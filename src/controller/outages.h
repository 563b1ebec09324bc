/* The history of nodes that were out of service. */
#pragma once

#include "controller/rpc/call.h"

void outage_record(struct controller *controller, const NodeRecord *record);
/* Ends the outages of those of the named nodes that have left the configuration. */
void outages_end_removed(struct controller *controller, const GPtrArray *names);
/* Notes when nodes will be in maintenance, as the reservations now stand. */
void maintenance_note(struct controller *controller);

void outage_query_serve(struct call *call); /* And a query of maintenance. */
