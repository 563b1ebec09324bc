/* Which of a step's GPUs on a node each of its tasks selects. It only computes. */
#pragma once

#include "node/device_access.h"
#include "node/task_binding.h"

/*
 * Sets `gpus` in each of the bindings that were made for the request. Refuses a list that names a
 * GPU which the step does not have.
 */
bool gpu_bindings_make(const struct binding_request *request, const struct binding *gpu_bind,
                       const struct device_access *access, GArray *bindings, GError **error);
