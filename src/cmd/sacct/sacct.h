/* sacct's tables. */
#pragma once

#include "format/json_record.h"

/* Its rows are struct job_row. They are sorted by name, which decides what a prefix means. */
const struct field_set *sacct_fields(void);
const struct json_member *sacct_members(void);

/* Where sacct differs from the queue: it shows what has happened, and nothing that is expected. */
field_getter sacct_cell_exit_code, sacct_cell_start, sacct_cell_end, sacct_cell_planned;
field_getter sacct_cell_suspended, sacct_cell_nodes, sacct_cell_allocated_nodes;

/* The rows of docs/compatibility.md: options, and then fields. */
void sacct_visit(support_visitor *visit, void *context);
