/*
 * Purges stored job environments, since they may hold secrets. One is kept until its job leaves the
 * queue if that completed, and for a week otherwise. AccountingStoreFlags=job_env keeps them.
 */
#pragma once

#include "controller/controller.h"

void environments_start(struct controller *controller);
/* Call it when the submission's job, or its whole array, has left the queue. */
void environments_job_left(uint64_t submission);
