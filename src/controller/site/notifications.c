#include "controller/site/notifications.h"

#include <time.h>

#include "controller/site/jobcomp.h"
#include "controller/site/mail.h"
#include "controller/state/rounds.h"

struct posting {
    struct controller *controller;
    Notification *notification;
};

Notification *notification_new(const struct job_record *record)
{
    Notification *notification = message_new(&notification__descriptor);
    notification->time = time(NULL);
    notification->job = message_copy(record->job);
    notification->details = message_unpack_bytes(&details__descriptor, record->details, NULL)
                                ?: message_new(&details__descriptor);
    return notification;
}

static void notification_send(struct controller *controller, Notification *notification,
                              bool is_resumed)
{
    if (notification->occasion)
        mail_deliver(controller, notification);
    else
        completion_deliver(controller, notification, is_resumed);
}

static void posting_release(void *data, bool lost)
{
    g_autofree struct posting *posting = data;
    if (lost)
        message_free(posting->notification);
    else
        notification_send(posting->controller, posting->notification, false);
}

void notification_post(struct controller *controller, Notification *notification)
{
    notification->id = ++controller->last_notification_id;
    batch_notification_put(rounds_batch(controller), notification);
    struct posting *posting = g_new(struct posting, 1);
    *posting = (struct posting){ controller, notification };
    rounds_defer(controller, NEEDS_COMMIT, posting_release, posting);
}

void notification_finish(struct controller *controller, Notification *notification)
{
    batch_notification_drop(rounds_batch(controller), notification->id);
    message_free(notification);
}

bool notifications_resume(struct controller *controller, struct store *store, GError **error)
{
    g_autoptr(GPtrArray) waiting = g_ptr_array_new_with_free_func(message_free);
    if (!store_notifications_read(store, waiting, error))
        return false;
    for (guint i = 0; i < waiting->len; i++) {
        Notification *notification = g_steal_pointer(&waiting->pdata[i]);
        controller->last_notification_id = notification->id;
        notification_send(controller, notification, true);
    }
    return true;
}
