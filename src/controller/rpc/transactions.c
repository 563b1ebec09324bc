#include "controller/rpc/transactions.h"

#include "controller/rpc/requests.h"
#include "store/transactions.h"

/* The kinds of PrivateData, any of which hides a topic. */
static const uint32_t hidden_by[] = {
    [TRANSACTION__TOPIC__REGISTRY] = PRIVATE_ACCOUNTS | PRIVATE_USERS,
    [TRANSACTION__TOPIC__NODES] = PRIVATE_NODES | PRIVATE_EVENTS | PRIVATE_USERS,
    [TRANSACTION__TOPIC__PARTITIONS] = PRIVATE_PARTITIONS | PRIVATE_NODES | PRIVATE_USERS,
    [TRANSACTION__TOPIC__RESERVATIONS] = PRIVATE_RESERVATIONS | PRIVATE_USERS,
    [TRANSACTION__TOPIC__JOBS] = PRIVATE_JOBS | PRIVATE_USERS,
    [TRANSACTION__TOPIC__CONFIGURATION] = PRIVATE_PARTITIONS | PRIVATE_NODES | PRIVATE_USERS,
    [TRANSACTION__TOPIC__CLUSTER] = PRIVATE_EVENTS | PRIVATE_USERS,
};

struct listing {
    uint32_t hidden_topics;
    TransactionPage *page;
};

static void listing_free(void *data)
{
    struct listing *listing = data;
    message_free(listing->page);
    g_free(listing);
}

static bool page_read(void *data, struct store *store, GError **error)
{
    const struct call *call = data;
    struct listing *listing = call->state;
    listing->page = store_transactions_read(store, call->request->transaction_query,
                                            listing->hidden_topics, error);
    return listing->page;
}

static void page_send(struct call *call)
{
    const struct listing *listing = call->state;
    call_reply(call, REPLY_OF(TRANSACTIONS, .transactions = listing->page));
}

void transaction_query_serve(struct call *call)
{
    struct listing *listing = call->state = g_new0(struct listing, 1);
    for (size_t topic = 0; topic < G_N_ELEMENTS(hidden_by); topic++)
        listing->hidden_topics |= (uint32_t)call_is_restricted(call, hidden_by[topic]) << topic;
    call->state_free = listing_free;
    call->reply_need = NEEDS_NOTHING;
    call_after_work(call, call->controller->readers, page_read, page_send);
}
