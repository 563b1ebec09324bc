#include "controller/agents/payload_cache.h"

#include "store/environments.h"

/* The latest few are kept whatever their size, for the sake of arrays with large scripts. */
enum { CACHE_BYTES = 512 << 10, ALWAYS_KEPT = 4 };

/* A launch whose payload cannot be read fails its job, so transient errors are retried. */
enum { FETCH_TRIES = 6 };
static const struct timeval fetch_pause = { .tv_sec = 1 };

struct payloads {
    struct event_base *loop;
    struct workers *fetchers;
    GHashTable *cached;  /* By id. */
    GHashTable *fetches; /* By id. */
    GQueue lru;          /* The most recently used first. */
    size_t bytes;
};

struct cached {
    uint64_t id;
    Payload *payload;
    size_t bytes;
    GList link;
};

struct waiter {
    payload_ready *ready;
    void *context;
};

struct fetch {
    uint64_t id;
    struct payloads *payloads;
    Payload *payload;
    GArray *waiters;
    unsigned tries;
};

struct payloads *payloads_new(struct event_base *loop, struct workers *fetchers)
{
    struct payloads *payloads = g_new(struct payloads, 1);
    *payloads = (struct payloads){
        .loop = loop,
        .fetchers = fetchers,
        .cached = g_hash_table_new(g_int64_hash, g_int64_equal),
        .fetches = g_hash_table_new(g_int64_hash, g_int64_equal),
    };
    return payloads;
}

static void cached_drop(struct payloads *payloads, struct cached *cached)
{
    g_hash_table_remove(payloads->cached, &cached->id);
    g_queue_unlink(&payloads->lru, &cached->link);
    payloads->bytes -= cached->bytes;
    message_free(cached->payload);
    g_free(cached);
}

static void payload_adopt(struct payloads *payloads, uint64_t id, Payload *payload)
{
    /* The id of a submission that the store refused is given out again. */
    struct cached *refused = g_hash_table_lookup(payloads->cached, &id);
    if (refused)
        cached_drop(payloads, refused);

    struct cached *cached = g_new(struct cached, 1);
    size_t bytes = sizeof(*cached) + sizeof(*payload) + payload__get_packed_size(payload);
    *cached = (struct cached){ id, payload, bytes, { .data = cached } };
    g_hash_table_insert(payloads->cached, &cached->id, cached);
    g_queue_push_head_link(&payloads->lru, &cached->link);
    payloads->bytes += bytes;
    while (payloads->bytes > CACHE_BYTES && payloads->lru.length > ALWAYS_KEPT)
        cached_drop(payloads, g_queue_peek_tail(&payloads->lru));
}

void payloads_cache(struct payloads *payloads, uint64_t id, const Payload *payload)
{
    payload_adopt(payloads, id, message_copy(payload));
}

const Payload *payloads_find(struct payloads *payloads, uint64_t id)
{
    struct cached *cached = g_hash_table_lookup(payloads->cached, &id);
    if (!cached)
        return NULL;
    g_queue_unlink(&payloads->lru, &cached->link);
    g_queue_push_head_link(&payloads->lru, &cached->link);
    return cached->payload;
}

static bool fetch_work(void *data, struct store *store, GError **error)
{
    struct fetch *fetch = data;
    uint32_t owner;
    fetch->payload = store_payload_read(store, fetch->id, &owner, error);
    /* A job that has left the queue comes back if a controller starts with a longer MinJobAge. */
    if (fetch->payload && !fetch->payload->environment.len &&
        !store_environment_check(store, fetch->id, error))
        g_clear_pointer(&fetch->payload, message_free);
    return fetch->payload;
}

static task_done fetch_done;

static void fetch_try(evutil_socket_t unused, short what, void *data)
{
    struct fetch *fetch = data;
    fetch->tries++;
    workers_run(fetch->payloads->fetchers, fetch_work, fetch_done, fetch);
}

static void fetch_done(void *data, const GError *error)
{
    struct fetch *fetch = data;
    if (!fetch->payload && fetch->tries < FETCH_TRIES &&
        event_base_once(fetch->payloads->loop, -1, EV_TIMEOUT, fetch_try, fetch, &fetch_pause) == 0)
        return;
    g_autoptr(GArray) waiters = fetch->waiters;
    g_hash_table_remove(fetch->payloads->fetches, &fetch->id);
    if (fetch->payload)
        payload_adopt(fetch->payloads, fetch->id, fetch->payload);
    for (guint i = 0; i < waiters->len; i++) {
        const struct waiter *waiter = &g_array_index(waiters, struct waiter, i);
        waiter->ready(waiter->context, fetch->payload, error);
    }
    g_free(fetch);
}

void payloads_fetch(struct payloads *payloads, uint64_t id, payload_ready *ready, void *context)
{
    struct fetch *fetch = g_hash_table_lookup(payloads->fetches, &id);
    if (!fetch) {
        fetch = g_new(struct fetch, 1);
        *fetch =
            (struct fetch){ id, payloads, NULL, g_array_new(false, false, sizeof(struct waiter)) };
        g_hash_table_insert(payloads->fetches, &fetch->id, fetch);
        fetch_try(-1, 0, fetch);
    }
    struct waiter waiter = { ready, context };
    g_array_append_val(fetch->waiters, waiter);
}
