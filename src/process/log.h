/* The log of the daemons and the shepherds. */
#pragma once

/* Sends GLib's log to standard error, with the time. */
void log_setup(void);
