/* squeue's tables. */
#pragma once

#include "format/field.h"

/* Their rows are struct job_row. */
const struct field_set *squeue_job_fields(void);
extern const struct field_set squeue_step_fields;
field_getter squeue_cell_nodes; /* The nodes that the job has not yet released. */

/* The rows of docs/compatibility.md: options, and then fields. */
void squeue_visit(support_visitor *visit, void *context);
