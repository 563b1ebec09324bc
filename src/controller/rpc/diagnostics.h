/* The figures that sdiag shows. They begin again at midnight UTC, and on request. */
#pragma once

#include "controller/rpc/call.h"

struct diagnostics *diagnostics_new(void);
struct sched_stats *diagnostics_meter(struct diagnostics *diagnostics);
void diagnostics_call_count(struct call *call); /* As its first reply is made. */
void diagnostics_day_check(struct diagnostics *diagnostics, int64_t now);

call_step diagnostics_query_serve;
call_step diagnostics_reset_serve;
