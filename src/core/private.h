/* What the files at the top of core share. */
#pragma once

#include "core/state/state.h"

/* reconfigure.c */
void config_install(struct cluster *cluster, struct config *config);

/* clock_step.c */
/* Each is called while cluster->now is as it was before the step. */
void dates_move(struct cluster *cluster, int64_t seconds);
void new_jobs_dates_move(struct cluster *cluster, uint64_t last_restored, int64_t seconds);

/* events.c */
extern const struct core_events core_events;
