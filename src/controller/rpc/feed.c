#include "controller/rpc/feed.h"

#include <time.h>

#include "controller/calls/callers.h"
#include "controller/rpc/requests.h"

enum { MAX_BACKLOG_BYTES = 16 << 20, PAGE_BYTES = 64 << 10, MAX_PAGE_ENTRIES = 4096 };

struct entry {
    struct entry *next;
    unsigned readers;   /* Those who will read this one next. */
    struct owner owner; /* Its strings are interned. A node has no account. */
    size_t size;
    uint8_t change[];
};

struct feed {
    struct entry *oldest; /* NULL when everybody has read everything. */
    struct entry *newest;
    size_t bytes;
    GQueue subscribers;
};

struct subscriber {
    GList link;         /* To its call. */
    struct entry *next; /* NULL when it has read everything. */
    bool is_idle;       /* Neither sending a page, nor about to. */
    bool overran;
};

#define SUBSCRIBER_FOREACH(subscriber, feed)                                                       \
    for (struct subscriber * (subscriber) = (struct subscriber *)(feed)->subscribers.head;         \
         (subscriber); (subscriber) = (struct subscriber *)(subscriber)->link.next)

static void subscriber_move(struct subscriber *subscriber, struct entry *to)
{
    if (subscriber->next)
        subscriber->next->readers--;
    subscriber->next = to;
    if (to)
        to->readers++;
}

/* Frees what all have read. While the backlog is over its limit, the slowest skip entries. */
static void backlog_trim(struct feed *feed)
{
    struct entry *entry;
    while ((entry = feed->oldest) && (!entry->readers || feed->bytes > MAX_BACKLOG_BYTES)) {
        if (entry->readers)
            SUBSCRIBER_FOREACH(subscriber, feed)
                if (subscriber->next == entry) {
                    subscriber->overran = true;
                    subscriber_move(subscriber, entry->next);
                }
        feed->oldest = entry->next;
        feed->bytes -= sizeof(*entry) + entry->size;
        g_free(entry);
    }
}

static void page_send(struct call *call, FeedPage *page);

static bool entry_is_visible(const struct entry *entry, struct call *call)
{
    if (!entry->owner.account)
        return !call_is_restricted(call, PRIVATE_NODES);
    return cluster_job_is_visible(rounds_core(call->controller), &call->actor, entry->owner);
}

static void page_fill(struct call *call)
{
    struct subscriber *subscriber = call->state;
    subscriber->is_idle = !subscriber->next && !subscriber->overran;
    if (subscriber->is_idle)
        return;

    /* Its rank may have changed in the weeks since it subscribed. */
    caller_rank(call);
    g_autoptr(GArray) changes = g_array_new(false, false, sizeof(ProtobufCBinaryData));
    for (size_t seen = 0, bytes = 0;
         subscriber->next && seen < MAX_PAGE_ENTRIES && bytes < PAGE_BYTES; seen++) {
        struct entry *entry = subscriber->next;
        if (entry_is_visible(entry, call)) {
            ProtobufCBinaryData change = { entry->size, entry->change };
            g_array_append_val(changes, change);
            bytes += entry->size;
        }
        subscriber_move(subscriber, entry->next);
    }
    FeedPage page = FEED_PAGE__INIT;
    page.n_changes = changes->len;
    page.changes = (ProtobufCBinaryData *)(void *)changes->data;
    page.overran = subscriber->overran;
    subscriber->overran = false;
    if (page.n_changes || page.overran)
        page_send(call, &page);
    else
        call_after_pause(call, 0, page_fill);
    if (call->controller->feed)
        backlog_trim(call->controller->feed);
}

static void page_send(struct call *call, FeedPage *page)
{
    page->time = time(NULL);
    call_reply_more(call, REPLY_OF(CHANGES, .changes = page), page_fill);
}

static void change_add(struct feed *feed, FeedItem *change, struct owner owner)
{
    owner.user.name = g_intern_string(owner.user.name);
    owner.account = g_intern_string(owner.account);
    change->time = time(NULL);
    size_t size = feed_item__get_packed_size(change);
    struct entry *entry = g_malloc(sizeof(*entry) + size);
    *entry = (struct entry){ .owner = owner, .size = size };
    feed_item__pack(change, entry->change);
    *(feed->oldest ? &feed->newest->next : &feed->oldest) = entry;
    feed->newest = entry;
    feed->bytes += sizeof(*entry) + size;
    SUBSCRIBER_FOREACH(subscriber, feed) {
        if (!subscriber->next)
            subscriber_move(subscriber, entry);
        if (subscriber->is_idle)
            call_after_pause(subscriber->link.data, 0, page_fill);
        subscriber->is_idle = false;
    }
    backlog_trim(feed);
}

void feed_job_add(struct controller *controller, const Job *job)
{
    if (!controller->feed)
        return;
    Job brief = *job;
    Run run;
    if (job->run) {
        run = *job->run;
        run.n_allocs = 0;
        brief.run = &run;
    }
    FeedItem change = FEED_ITEM__INIT;
    change.job = &brief;
    change_add(controller->feed, &change, job_owner(job));
}

void feed_node_add(struct controller *controller, const NodeRecord *record)
{
    if (!controller->feed)
        return;
    NodeRecord listed = *record;
    node_record_censor(&listed);
    FeedItem change = FEED_ITEM__INIT;
    change.node = &listed;
    change_add(controller->feed, &change, (struct owner){ 0 });
}

static void subscriber_leave(struct call *call)
{
    struct feed *feed = call->controller->feed;
    struct subscriber *subscriber = call->state;
    subscriber_move(subscriber, NULL);
    g_queue_unlink(&feed->subscribers, &subscriber->link);
    backlog_trim(feed);
    if (g_queue_is_empty(&feed->subscribers))
        g_clear_pointer(&call->controller->feed, g_free);
}

void subscribe_serve(struct call *call)
{
    struct feed *feed = call->controller->feed = call->controller->feed ?: g_new0(struct feed, 1);
    struct subscriber *subscriber = call->state = g_new0(struct subscriber, 1);
    subscriber->link.data = call;
    g_queue_push_tail_link(&feed->subscribers, &subscriber->link);
    call->state_free = g_free;
    call->on_end = subscriber_leave;
    call->may_repeat = true;
    /* Never publish a round that a full disk may still undo. */
    call->reply_need = NEEDS_COMMIT;
    FeedPage page = FEED_PAGE__INIT;
    page.begins = true;
    page_send(call, &page);
}
