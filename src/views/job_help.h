/* The help that squeue and sacct both give. */
#pragma once

#include "cli/options.h"
#include "views/job_row.h"

#define NO_FEDERATION "Each cluster stands alone."
#define QOS_HELP "Only jobs of these qualities of service."

void field_names_print(const struct field_set *set);

/* Each lists the names, and exits. */
option_setter option_help_states;
option_setter option_help_reasons;
