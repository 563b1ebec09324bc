/*
 * The array tasks that a scan of the jobs has already listed as part of a range.
 *
 * A task that leaves its array's range gets a record with a new id, so a scan in order of id would
 * list it twice. Records only ever split, so testing one task decides for a whole record.
 */
#pragma once

#include "model/tasks/set.h"

struct task_coverage;

struct task_coverage *task_coverage_new(void);
void task_coverage_free(struct task_coverage *coverage); /* Accepts NULL. */

void task_coverage_add(struct task_coverage *coverage, uint64_t array_id,
                       const struct task_set *tasks);
bool task_coverage_contains(const struct task_coverage *coverage, uint64_t array_id, uint32_t task);
