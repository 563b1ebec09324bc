/*
 * A hook's outcome as text, for a job's timeline or a node's notes, as in
 * "Prolog on n1 failed: /etc/prolog exited with 4; it printed: no scratch".
 *
 * Stores keep these texts, so their form is permanent.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "proto/hook.pb-c.h"

/* Its lines, escaped and joined with `between`. NULL for a silent success. Caller frees. */
char *hook_note_make(const HookReport *report, const char *host, const char *between);
char *hook_note_for_job(uint64_t job_id, const char *note); /* For a node. Caller frees. */

/*
 * How many bytes of a note anybody but an administrator may see, which leaves out what a hook with
 * the site's privileges printed. That is all of any other text.
 */
size_t hook_note_public_length(const char *note);
