/* Runs a helper program whose libraries might crash or hang, and waits for it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Appends its standard output. Fails unless it exits with 0 in time. */
bool probe_run(char *const *arguments, uint32_t seconds, GByteArray *output, GError **error);
