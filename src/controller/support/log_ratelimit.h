/* Rate-limited logging, for warnings that a user or a peer can trigger at will. */
#pragma once

#include <glib.h>

/* Logs the same line at most once a minute, and a bounded number of different ones. */
void log_ratelimited(const char *format, ...) G_GNUC_PRINTF(1, 2);
