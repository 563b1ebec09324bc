/* A batch script's text, and the #SBATCH lines in it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "submit/job_request.h"

/* Undoes what editors on other systems add, and refuses what no kernel would run. */
bool script_prepare(GString *script, GError **error);

/*
 * Applies the directives above the script's first command, and notes those that are not read.
 * Returns 0, or the exit status for the line at fault.
 */
int script_directives_apply(const GString *script, struct job_request *request, GError **error);

/* The same for #PBS and #BSUB lines. */
int script_foreign_apply(const GString *script, struct job_request *request, GError **error);
