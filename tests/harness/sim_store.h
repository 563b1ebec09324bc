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
void stored_time_save(struct sim *sim); /* The clock, and the usage that is dated by it. */
void stored_restore(struct sim *sim);
void stored_outcomes_teach(struct sim *sim, GArray *ids); /* Takes the ids. */
