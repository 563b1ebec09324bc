/* Calls that are answered when something happens: a job starts or ends, or the nodes are there. */
#pragma once

#include "controller/calls/call.h"

struct waits *waits_new(void);

void job_wait_serve(struct call *call);
void nodes_wait_serve(struct call *call);

/* Each has the calls look again shortly, so the core is not called from within. */
void waits_job_wake(struct waits *waits, uint64_t job_id);
void waits_nodes_wake(struct controller *controller);
