#include "store/notifications.h"

#include "store/database.h"

static enum row_verdict notification_take(struct row *row, void *notifications)
{
    ProtobufCBinaryData record = row_bytes(row, 0);
    AUTO_MESSAGE Notification *notification =
        message_unpack(&notification__descriptor, record.data, record.len, NULL);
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
