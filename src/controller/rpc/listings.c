/* The queue and history, a page at a time and at the reader's pace, and a job's script. */
#include <inttypes.h>

#include "base/fault.h"
#include "controller/rpc/requests.h"
#include "store/history.h"
#include "store/owners.h"

struct listing {
    struct page *page;
    struct queue_cursor *cursor; /* NULL once the queue has been gone through. */
    struct history *history;
};

static void listing_free(void *data)
{
    struct listing *listing = data;
    page_free(listing->page);
    history_free(listing->history);
    g_free(listing);
}

static struct listing *listing_begin(struct call *call, const JobParts *parts)
{
    struct listing *listing = g_new0(struct listing, 1);
    listing->page = page_new(parts, &call->actor);
    if (call_joins_replies(call))
        page_parts_allow(listing->page);
    call->state = listing;
    call->state_free = listing_free;
    return listing;
}

static void page_send(struct call *call, call_step *next)
{
    struct listing *listing = call->state;
    JobPage page = page_message(listing->page);
    page.now = cluster_date(rounds_core(call->controller));
    call_reply_more(call, REPLY_OF(JOBS, .jobs = &page), next);
    page_clear(listing->page);
}

static void cursor_close(struct call *call)
{
    struct listing *listing = call->state;
    g_clear_pointer(&listing->cursor, queue_cursor_free);
}

static void queue_page_fill(struct call *call);

static void queue_page_send(struct call *call)
{
    const struct listing *listing = call->state;
    page_send(call, listing->cursor ? queue_page_fill : NULL);
}

static bool timeline_read(void *data, struct store *store, GError **error)
{
    const struct listing *listing = ((struct call *)data)->state;
    return page_timeline_read(listing->page, store, error);
}

static void timeline_fetch(struct call *call)
{
    call_after_work(call, call->controller->readers, timeline_read, queue_page_send);
}

static void queue_page_fill(struct call *call)
{
    struct listing *listing = call->state;
    rounds_core(call->controller); /* The cursor reads the core's time. */
    struct job_record record;
    enum cursor_step step;
    while ((step = queue_cursor_next(listing->cursor, &record)) == CURSOR_RECORD) {
        page_add(listing->page, &record);
        const GPtrArray *steps = queue_cursor_steps(listing->cursor);
        for (guint i = 0; i < steps->len; i++)
            page_step_add(listing->page, g_ptr_array_index(steps, i));
        if (page_is_full(listing->page))
            break;
    }
    if (step == CURSOR_END)
        cursor_close(call);

    if (step == CURSOR_PAUSE)
        call_after_pause(call, 0, queue_page_fill);
    else if (page_wants_timeline(listing->page))
        call_after_commit(call, timeline_fetch);
    else
        queue_page_send(call);
}

void queue_query_serve(struct call *call)
{
    const QueueQuery *query = call->request->queue_query;
    g_autoptr(GError) error = NULL;
    struct queue_cursor *cursor =
        queue_cursor_new(rounds_core(call->controller), &call->actor, query, &error);
    if (!cursor) {
        call_fail(call, error);
        return;
    }
    listing_begin(call, query->parts)->cursor = cursor;
    call->on_end = cursor_close;
    queue_page_fill(call);
}

static bool history_page_read(void *data, struct store *store, GError **error)
{
    const struct listing *listing = ((struct call *)data)->state;
    return history_read(listing->history, store, listing->page, error);
}

static void history_page_fetch(struct call *call);

static void history_page_send(struct call *call)
{
    const struct listing *listing = call->state;
    bool is_over = history_is_over(listing->history) && !page_has_more_steps(listing->page);
    page_send(call, is_over ? NULL : history_page_fetch);
}

static void history_page_fetch(struct call *call)
{
    call_after_work(call, call->controller->readers, history_page_read, history_page_send);
}

/* Where a query gives the caller's own uid, it means the caller and not whoever had that before. */
static void caller_name_fill(const struct actor *actor, JobFilter *filter)
{
    if (!filter || !actor->name || !filter->n_users)
        return;
    filter->user_names = g_renew(char *, filter->user_names, filter->n_users);
    for (size_t i = 0; i < filter->n_users; i++) {
        if (i == filter->n_user_names)
            filter->user_names[filter->n_user_names++] = g_strdup("");
        if (filter->users[i] == actor->caller->uid && !*filter->user_names[i])
            message_text_set(&filter->user_names[i], actor->name);
    }
}

void history_query_serve(struct call *call)
{
    HistoryQuery *query = call->request->history_query;
    history_query_restrict(call, query);
    caller_name_fill(&call->actor, query->filter);
    g_autoptr(GError) error = NULL;
    struct history *history = history_new(query, &error);
    if (!history) {
        call_fail(call, error);
        return;
    }
    listing_begin(call, query->parts)->history = history;
    call->reply_need = NEEDS_NOTHING;
    /* An srun may have returned before the end of its step was stored. */
    call_after_commit(call, history_page_fetch);
}

static bool script_read(void *data, struct store *store, GError **error)
{
    struct call *call = data;
    const JobRef *job = call->request->script_query->job;
    if (!job)
        return fault_set(error, FAULT__CODE__BAD_MESSAGE, "the request names no job");
    uint32_t owner;
    call->state = store_payload_read(store, job->id, &owner, error);
    if (!call->state)
        return false;
    bool may_read = call->actor.is_admin;
    if (!may_read && !store_owner_check(store, job->id, call->actor.caller->uid, call->actor.name,
                                        &may_read, error))
        return false;
    if (!may_read)
        return fault_set(error, FAULT__CODE__ACCESS_DENIED,
                         "only its owner and administrators may read the script of job %" PRIu64,
                         job->id);
    return ((const Payload *)call->state)->script.len ||
           fault_set(error, FAULT__CODE__INVALID_JOB, "job %" PRIu64 " has no batch script",
                     job->id);
}

static void script_send(struct call *call)
{
    const Payload *payload = call->state;
    call_reply(call, REPLY_OF(SCRIPT, .script = payload->script));
}

void script_query_serve(struct call *call)
{
    call->state_free = message_free;
    call->reply_need = NEEDS_NOTHING;
    call_after_work(call, call->controller->readers, script_read, script_send);
}
