#include "controller/rpc/outcome_fetch.h"

#include "controller/state/outcome_batch.h"

struct fetch {
    struct outcome_batch *outcome_batch;
    GHashTable *asked;
    call_step *again;
};

static void fetch_free(void *data)
{
    struct fetch *fetch = data;
    outcome_batch_free(fetch->outcome_batch);
    g_hash_table_unref(fetch->asked);
    g_free(fetch);
}

static bool outcomes_read(void *data, struct store *store, GError **error)
{
    const struct fetch *fetch = ((struct call *)data)->state;
    return outcome_batch_read(fetch->outcome_batch, store, error);
}

static void outcomes_apply(struct call *call)
{
    const struct fetch *fetch = call->state;
    outcome_batch_apply(fetch->outcome_batch, rounds_core(call->controller));
    fetch->again(call);
}

static void outcomes_fetch(struct call *call)
{
    call_after_work(call, call->controller->fetchers, outcomes_read, outcomes_apply);
}

static struct fetch *fetch_get(struct call *call)
{
    if (!call->state) {
        struct fetch *fetch = g_new(struct fetch, 1);
        *fetch = (struct fetch){ outcome_batch_new(g_array_new(false, false, sizeof(uint64_t))),
                                 g_hash_table_new(NULL, NULL) };
        call->state = fetch;
        call->state_free = fetch_free;
    }
    return call->state;
}

bool call_outcomes_fetch(struct call *call, GArray *ids, call_step *again)
{
    /* While one fetch runs, the core may forget further jobs of the same request. */
    bool is_complete = true;
    for (guint i = 0; i < ids->len; i++) {
        struct fetch *fetch = fetch_get(call);
        uint64_t id = g_array_index(ids, uint64_t, i);
        if (g_hash_table_add(fetch->asked, GSIZE_TO_POINTER(id))) {
            g_array_append_val(fetch->outcome_batch->ids, id);
            fetch->again = again;
            is_complete = false;
        }
    }
    g_array_unref(ids);
    /* A job may be forgotten before its end is stored. */
    if (!is_complete)
        call_after_commit(call, outcomes_fetch);
    return is_complete;
}
