/* Mail about jobs, sent by running MailProg -s SUBJECT RECIPIENT. */
#pragma once

#include "controller/site/notifications.h"

/* Sends once the round is stored. A failure is logged. Does not call the core. */
void mail_post(struct controller *controller, const struct job_record *record,
               struct mail_news news);
/* Takes a notification that is stored, and finishes it. */
void mail_deliver(struct controller *controller, Notification *notification);
