#include "controller/agents/outbox.h"

#include "controller/agents/payload_cache.h"
#include "controller/agents/user_cache.h"
#include "controller/state/rounds.h"
#include "controller/state/store_marks.h"
#include "core/user_change.h"

/* Many launches of a large script should not all be copied into the link's buffer at once. */
enum { MAX_UNSENT_BYTES = 1 << 20 };

struct outbox {
    struct controller *controller;
    char *node;
    struct channel *channel; /* NULL once it is closed. */
    GQueue entries;          /* Those whose round is stored. */
    bool is_fetching;        /* The first entry waits for its payload or its user. */
    unsigned refs;
};

struct entry {
    struct outbox *outbox;
    Order *order;
    uint64_t payload_id;
};

struct outbox *outbox_new(struct controller *controller, const char *node, struct channel *channel)
{
    if (!controller->job_users)
        controller->job_users = job_users_new(controller);
    struct outbox *outbox = g_new(struct outbox, 1);
    *outbox = (struct outbox){ controller, g_strdup(node), channel, .refs = 1 };
    return outbox;
}

static void entry_free(struct entry *entry)
{
    message_free(entry->order);
    g_free(entry);
}

static void outbox_unref(struct outbox *outbox)
{
    if (--outbox->refs > 0)
        return;
    while (outbox->entries.length)
        entry_free(g_queue_pop_head(&outbox->entries));
    g_free(outbox->node);
    g_free(outbox);
}

void outbox_close(struct outbox *outbox)
{
    if (!outbox)
        return;
    outbox->channel = NULL;
    outbox_unref(outbox);
}

static bool launch_withdraw(const struct outbox *outbox, const Order *order)
{
    return order->body_case == ORDER__BODY_LAUNCH &&
           job_user_has_changed(outbox->controller->job_users, order->launch->user) &&
           cluster_launch_withdraw(rounds_core(outbox->controller), outbox->node, order->id);
}

static void first_send(struct outbox *outbox, const Payload *payload)
{
    struct entry *entry = g_queue_pop_head(&outbox->entries);
    Order order = *entry->order;
    order.generation = outbox->controller->generation;
    order.epoch = outbox->controller->epoch;
    order.commits = store_marks_latest(outbox->controller->marks)->commits;
    Launch launch;
    User unknown = USER__INIT;
    if (order.body_case == ORDER__BODY_LAUNCH) {
        launch = *order.launch;
        launch.payload = (Payload *)payload;
        unknown.uid = launch.user->uid;
        launch.user = (User *)job_user_find(outbox->controller->job_users, launch.user) ?: &unknown;
        order.launch = &launch;
    }
    channel_send(outbox->channel, TO_AGENT_OF(ORDER, .order = &order));
    entry_free(entry);
}

/* Ends the attempt on the node's behalf, since the node will never hear of it. */
static void first_fail(struct outbox *outbox, const GError *error)
{
    struct entry *entry = g_queue_pop_head(&outbox->entries);
    g_autofree char *cause =
        g_strdup_printf("the controller cannot read the job's script: %s", error->message);
    g_warning("%s", cause);
    Ending ending = ENDING__INIT;
    ending.id = entry->order->id;
    ending.kind = ENDING__KIND__LAUNCH_FAILED;
    ending.cause = cause;
    cluster_attempt_end(rounds_core(outbox->controller), outbox->node, &ending);
    entry_free(entry);
}

static void payload_arrive(void *context, const Payload *payload, const GError *error)
{
    struct outbox *outbox = context;
    outbox->is_fetching = false;
    if (outbox->channel && payload)
        first_send(outbox, payload);
    else if (outbox->channel)
        first_fail(outbox, error);
    outbox_flush(outbox);
    outbox_unref(outbox);
}

static void user_arrive(void *context)
{
    struct outbox *outbox = context;
    outbox->is_fetching = false;
    outbox_flush(outbox);
    outbox_unref(outbox);
}

static bool user_is_awaited(const struct outbox *outbox, const Order *order)
{
    return order->body_case == ORDER__BODY_LAUNCH &&
           job_user_refresh(outbox->controller->job_users, order->launch->user);
}

void outbox_flush(struct outbox *outbox)
{
    struct payloads *payloads = outbox->controller->payloads;
    while (outbox->channel && outbox->entries.length && !outbox->is_fetching &&
           channel_unsent(outbox->channel) < MAX_UNSENT_BYTES) {
        const struct entry *entry = g_queue_peek_head(&outbox->entries);
        const Payload *payload =
            entry->payload_id ? payloads_find(payloads, entry->payload_id) : NULL;
        if (user_is_awaited(outbox, entry->order)) {
            outbox->is_fetching = true;
            outbox->refs++;
            job_user_await(outbox->controller->job_users, entry->order->launch->user, user_arrive,
                           outbox);
        } else if (launch_withdraw(outbox, entry->order)) {
            entry_free(g_queue_pop_head(&outbox->entries));
        } else if (payload || !entry->payload_id) {
            first_send(outbox, payload);
        } else {
            outbox->is_fetching = true;
            outbox->refs++;
            payloads_fetch(payloads, entry->payload_id, payload_arrive, outbox);
        }
    }
}

static void entry_release(void *data, bool lost)
{
    struct entry *entry = data;
    struct outbox *outbox = entry->outbox;
    if (lost)
        entry_free(entry);
    else
        g_queue_push_tail(&outbox->entries, entry);
    outbox_flush(outbox);
    outbox_unref(outbox);
}

void outbox_post(struct outbox *outbox, const Order *order, uint64_t payload_id)
{
    struct entry *entry = g_new(struct entry, 1);
    *entry = (struct entry){ outbox, message_copy(order), payload_id };
    outbox->refs++;
    user_is_awaited(outbox, order); /* The look-up then overlaps the commit. */
    bool can_wait = order->body_case == ORDER__BODY_FORGET;
    rounds_defer(outbox->controller, can_wait ? NEEDS_COMMIT_EVENTUALLY : NEEDS_COMMIT,
                 entry_release, entry);
}
