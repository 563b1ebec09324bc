/* The simulated cluster's store. */
#pragma once

#include "harness/sim.h"

struct stored {
    Job *job;
    GBytes *shape;
    GBytes *details;
};

void stored_free(void *data);
void stored_job_save(void *context, const struct job_record *record);
void stored_step_save(void *context, const Step *step);
void stored_node_save(void *context, const NodeRecord *record);
void stored_usage_save(void *context, const UsageRecord *record, bool exists);
void stored_reservations_save(void *context, const Reservations *all);
void stored_clock_save(void *context, const ClockRecord *record);
void stored_restore(struct sim *sim);
void stored_outcomes_teach(struct sim *sim, GArray *ids); /* Takes the ids. */
