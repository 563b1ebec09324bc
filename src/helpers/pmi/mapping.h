/* PMI_process_mapping, from which a rank learns which others share its node. */
#pragma once

#include "model/task_layout.h"

/* As in "(vector,(0,2,4))", or NULL if it is too long for a rank to read. Caller frees. */
char *pmi_mapping_format(const struct task_layout *layout);
