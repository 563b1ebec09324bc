/* Mail, and records for JobCompType, that have yet to be sent. */
#pragma once

#include "proto/notification.pb-c.h"
#include "store/store.h"

void batch_notification_put(struct batch *batch, const Notification *notification);
void batch_notification_drop(struct batch *batch, uint64_t id);

/* Appends them all, the oldest first. Caller frees. */
bool store_notifications_read(struct store *store, GPtrArray *notifications, GError **error);
