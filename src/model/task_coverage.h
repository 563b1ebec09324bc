/*
 * The tasks that a walk through the jobs has met in ranges.
 *
 * A task that leaves its array's range gets a record with a new id, so a walk in order of id would
 * meet it a second time. Records only ever divide, so any one task tells for the whole record.
 */
#pragma once

#include "model/task_set.h"

struct task_coverage;

struct task_coverage *task_coverage_new(void);
void task_coverage_free(struct task_coverage *coverage); /* Accepts NULL. */

void task_coverage_add(struct task_coverage *coverage, uint64_t array_id,
                       const struct task_set *tasks);
bool task_coverage_holds(const struct task_coverage *coverage, uint64_t array_id, uint32_t task);
