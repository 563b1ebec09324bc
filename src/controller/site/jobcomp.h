/* JobCompType: a line in a file, or a run of a script, for each job that is over. */
#pragma once

#include "controller/site/notifications.h"

/* Takes any record that is saved. Acts once the round is stored, and logs a failure. */
void completion_post(struct controller *controller, const struct job_record *record);
/* Takes a notification that is stored, and finishes it. One that is resumed may have been sent. */
void completion_deliver(struct controller *controller, Notification *notification, bool is_resumed);
