/* The fields that listings show as they are, by the type and the names in model/job_field.h. */
#pragma once

#include "model/job_field.h"
#include "views/job_row.h"

/* Empty text is absent without a `none`, and a number is 0. */
struct cell job_plain_cell(const struct job_field *field, const struct job_row *row,
                           const char *none);

/* Each makes a struct field, */
job_field_adapter job_plain_for_squeue, job_plain_for_sacct;
/* and each of these a struct json_member. */
job_field_adapter job_plain_for_queue_json, job_plain_for_history_json;
