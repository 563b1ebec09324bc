/* The history of nodes that were out of service. */
#pragma once

#include "controller/controller.h"
#include "store/store.h"

void outage_record(struct controller *controller, const NodeRecord *record);
/* Ends the outages of those of the named nodes that have left the configuration. */
void outages_end_removed(struct controller *controller, const GPtrArray *names);
/* Notes when nodes will be in maintenance, as the reservations now stand. */
void maintenance_note(struct controller *controller);
/* Does both of those at the start, for what has changed while no controller ran. */
bool outages_resume(struct controller *controller, struct store *store, GError **error);
