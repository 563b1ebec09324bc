/* srun's standard input, made safe to read from a poll loop. */
#pragma once

#include <glib.h>

/*
 * A descriptor with the same bytes, which never blocks once poll() has found it readable, and never
 * stops a background process. Or -1. Borrows `fd` until the command ends. Caller closes.
 */
int task_input_open(int fd, GError **error);
