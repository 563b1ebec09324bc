/*
 * Sends mail and the records of JobCompType at least once. Each is stored in the commit of the
 * change that it tells of, and dropped once it has been tried.
 */
#pragma once

#include "controller/controller.h"
#include "store/notifications.h"

Notification *notification_new(const struct job_record *record);
/* Takes it, and sends it once the round is stored. */
void notification_post(struct controller *controller, Notification *notification);
/* Frees one that has been sent, or has failed. */
void notification_finish(struct controller *controller, Notification *notification);

/* Sends what an earlier controller left. Call it before any is posted. */
bool notifications_resume(struct controller *controller, struct store *store, GError **error);
