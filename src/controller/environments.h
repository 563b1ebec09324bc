/*
 * Environments hold tokens, so the store keeps one only while it is of use: until its job leaves
 * the queue if that completed, and for a week otherwise. AccountingStoreFlags=job_env keeps them.
 */
#pragma once

#include "controller/controller.h"

void environments_start(struct controller *controller);
void environments_leave(uint64_t submission); /* Its job, or its whole array, has left the queue. */
