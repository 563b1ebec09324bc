/* Ranges of tasks as people write them: "1,4-9:2". */
#pragma once

#include "model/tasks/ranges.h"

/* The ranges as they are written, in any order. See task_set_parse(). */
GArray *task_list_parse(const char *text, uint32_t *throttle, GError **error);
void task_list_format(GString *out, const GArray *ranges);
