#include "store/notifications.h"

#include "store/database.h"

static enum row_verdict notification_take(struct row *row, void *notifications)
{
    AUTO_MESSAGE Notification *notification = row_unpack(row, 0, &notification__descriptor, NULL);
    if (!notification || !notification->job || !notification->details)
        return ROW_DAMAGED;
    g_ptr_array_add(notifications, g_steal_pointer(&notification));
    return ROW_NEXT;
}

bool store_notifications_read(struct store *store, GPtrArray *notifications, GError **error)
{
    return database_query(store, SQL_NOTIFICATIONS_GET, NULL, notification_take, notifications,
                          error);
}
