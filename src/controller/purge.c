#include "controller/purge.h"

#include "controller/state/rounds.h"
#include "controller/support/workers.h"
#include "store/outages.h"
#include "store/purge.h"
#include "store/transactions.h"

static const struct timeval between_batches = { .tv_usec = 20000 };
static const struct timeval between_passes = { .tv_sec = 3600 };

/* There is one, which lasts as long as the process. */
struct purge {
    struct controller *controller;
    struct event *timer;
    int64_t cutoff;
    GArray *jobs;
    GArray *contents;
    bool has_purged; /* Since contents were last looked through. */
};

static bool expired_find(void *data, struct store *store, GError **error)
{
    struct purge *purge = data;
    if (!store_old_jobs_find(store, purge->cutoff, purge->jobs, error))
        return false;
    bool wants_contents = purge->has_purged && !purge->jobs->len;
    purge->has_purged = purge->jobs->len;
    return !wants_contents || store_unused_contents_find(store, purge->contents, error);
}

static void batch_stored(void *data, bool lost)
{
    event_add(((struct purge *)data)->timer, lost ? &between_passes : &between_batches);
}

/* Outages are few beside jobs, so they go all at once. */
static void outages_purge(struct controller *controller)
{
    const struct config *config = rounds_config(controller);
    uint64_t age = config->purge_event_seconds ?: config->purge_job_seconds;
    if (age && !rounds_outage(controller))
        batch_outages_purge(rounds_batch(controller),
                            cluster_date_before(rounds_core(controller), (int64_t)age));
}

static void transactions_purge(struct controller *controller)
{
    uint64_t age = rounds_config(controller)->purge_txn_seconds;
    if (age && !rounds_outage(controller))
        batch_transactions_purge(rounds_batch(controller),
                                 cluster_date_before(rounds_core(controller), (int64_t)age));
}

static void expired_purge(void *data, const GError *error)
{
    struct purge *purge = data;
    if (error)
        g_warning("cannot look for old jobs to purge: %s", error->message);
    if (error || rounds_outage(purge->controller) || (!purge->jobs->len && !purge->contents->len)) {
        g_array_set_size(purge->jobs, 0);
        outages_purge(purge->controller);
        transactions_purge(purge->controller);
        event_add(purge->timer, &between_passes);
        return;
    }
    struct batch *batch = rounds_batch(purge->controller);
    for (guint i = 0; i < purge->jobs->len; i++)
        batch_job_purge(batch, &g_array_index(purge->jobs, struct purge_item, i));
    guint kept = purge->contents->len - MIN(purge->contents->len, PURGE_BATCH_SIZE);
    for (guint i = kept; i < purge->contents->len; i++)
        batch_content_purge(batch, &g_array_index(purge->contents, struct purge_item, i));
    g_array_set_size(purge->jobs, 0);
    g_array_set_size(purge->contents, kept);
    rounds_defer(purge->controller, NEEDS_COMMIT, batch_stored, purge);
}

static void purge_step(evutil_socket_t unused, short what, void *data)
{
    struct purge *purge = data;
    const struct config *config = rounds_config(purge->controller);
    /* A job that is still in the queue can be requeued, and then needs its script. */
    purge->cutoff =
        cluster_date_before(rounds_core(purge->controller),
                            (int64_t)config->purge_job_seconds + config->min_job_age_seconds);
    if (config->purge_job_seconds && !purge->contents->len)
        workers_run(purge->controller->readers, expired_find, expired_purge, purge);
    else
        expired_purge(purge, NULL);
}

void purge_start(struct controller *controller)
{
    static struct purge purge;
    purge = (struct purge){
        .controller = controller,
        .timer = evtimer_new(controller->loop, purge_step, &purge),
        .jobs = g_array_new(false, false, sizeof(struct purge_item)),
        .contents = g_array_new(false, false, sizeof(struct purge_item)),
    };
    event_add(purge.timer, &between_batches);
}
