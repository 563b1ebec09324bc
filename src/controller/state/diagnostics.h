/* The figures that sdiag shows. They begin again at midnight UTC, and on request. */
#pragma once

#include "controller/controller.h"

struct diagnostics *diagnostics_new(void);
struct sched_stats *diagnostics_stats(struct diagnostics *diagnostics);
void diagnostics_call_count(struct diagnostics *diagnostics, uint32_t type, uint32_t uid,
                            int64_t elapsed_us);
void diagnostics_day_check(struct diagnostics *diagnostics, int64_t now);

/* The caller frees the arrays `by_type` and `by_user`. All else is borrowed. */
Diagnostics diagnostics_describe(struct diagnostics *diagnostics);
void diagnostics_reset(struct diagnostics *diagnostics);
