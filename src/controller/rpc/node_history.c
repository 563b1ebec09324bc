/* What the store has of the nodes' past: outages, maintenance and earlier sizes. */
#include "controller/rpc/requests.h"
#include "store/outages.h"
#include "store/resizes.h"

static bool page_read(void *data, struct store *store, GError **error)
{
    struct call *call = data;
    const Request *request = call->request;
    if (request->body_case == REQUEST__BODY_RESIZE_QUERY)
        call->state = store_resizes_read(store, request->resize_query, error);
    else if (request->body_case == REQUEST__BODY_MAINTENANCE_QUERY)
        call->state = store_maintenance_read(store, request->maintenance_query, error);
    else
        call->state = store_outages_read(store, request->outage_query, error);
    return call->state;
}

static void page_send(struct call *call)
{
    call_reply(call, call->request->body_case == REQUEST__BODY_RESIZE_QUERY
                         ? REPLY_OF(RESIZES, .resizes = call->state)
                         : REPLY_OF(OUTAGES, .outages = call->state));
}

static void page_fetch(struct call *call)
{
    call->state_free = message_free;
    call->reply_need = NEEDS_NOTHING;
    call_after_work(call, call->controller->readers, page_read, page_send);
}

void outage_query_serve(struct call *call)
{
    if (call_is_restricted(call, PRIVATE_EVENTS | PRIVATE_NODES))
        call_refuse(call, FAULT__CODE__ACCESS_DENIED,
                    "PrivateData hides the outages of nodes from users");
    else
        call_after_commit(call, page_fetch);
}

void resize_query_serve(struct call *call)
{
    if (call_is_restricted(call, PRIVATE_NODES))
        call_refuse(call, FAULT__CODE__ACCESS_DENIED, "PrivateData hides the nodes from users");
    else
        page_fetch(call);
}
