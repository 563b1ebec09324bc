#include "controller/rpc/diagnostics.h"

#include "controller/rpc/requests.h"
#include "proto/message.h"

enum { SECONDS_PER_DAY = 24 * 3600, MAX_CALLERS = 1000 };

struct diagnostics {
    struct sched_stats meter;
    GHashTable *by_type; /* Each holds Diagnostics__Calls, by id. */
    GHashTable *by_user;
};

static void meter_reset(struct sched_stats *meter, int64_t since)
{
    uint64_t backfilled_ever = meter->figures.backfilled_ever;
    *meter = (struct sched_stats){ g_get_monotonic_time, DIAGNOSTICS__INIT,
                                   DIAGNOSTICS__CYCLES__INIT, DIAGNOSTICS__CYCLES__INIT };
    meter->figures.since = since;
    meter->figures.backfilled_ever = backfilled_ever;
}

struct diagnostics *diagnostics_new(void)
{
    struct diagnostics *diagnostics = g_new0(struct diagnostics, 1);
    meter_reset(&diagnostics->meter, g_get_real_time() / G_USEC_PER_SEC);
    diagnostics->by_type = g_hash_table_new_full(NULL, NULL, NULL, message_free);
    diagnostics->by_user = g_hash_table_new_full(NULL, NULL, NULL, message_free);
    return diagnostics;
}

struct sched_stats *diagnostics_meter(struct diagnostics *diagnostics)
{
    return &diagnostics->meter;
}

void diagnostics_day_check(struct diagnostics *diagnostics, int64_t now)
{
    int64_t midnight = now - now % SECONDS_PER_DAY;
    if (diagnostics->meter.figures.since < midnight)
        meter_reset(&diagnostics->meter, midnight);
}

static void calls_count(GHashTable *table, uint32_t id, int64_t elapsed_us)
{
    Diagnostics__Calls *calls = g_hash_table_lookup(table, GUINT_TO_POINTER(id));
    if (!calls && g_hash_table_size(table) == MAX_CALLERS)
        return;
    if (!calls) {
        calls = message_new(&diagnostics__calls__descriptor);
        calls->id = id;
        g_hash_table_insert(table, GUINT_TO_POINTER(id), calls);
    }
    calls->count++;
    calls->total_us += (uint64_t)elapsed_us;
}

void diagnostics_call_count(struct call *call)
{
    if (!call->request || !call->arrival_us)
        return;
    struct diagnostics *diagnostics = call->controller->diagnostics;
    int64_t elapsed_us = g_get_monotonic_time() - call->arrival_us;
    call->arrival_us = 0;
    calls_count(diagnostics->by_type, call->request->body_case, elapsed_us);
    calls_count(diagnostics->by_user, call->actor.caller->uid, elapsed_us);
}

/* Caller frees the array, but not its members. */
static Diagnostics__Calls **calls_list(GHashTable *table, size_t *count)
{
    Diagnostics__Calls **list = g_new(Diagnostics__Calls *, g_hash_table_size(table));
    GHashTableIter each;
    g_hash_table_iter_init(&each, table);
    for (void *calls; g_hash_table_iter_next(&each, NULL, &calls);)
        list[(*count)++] = calls;
    return list;
}

void diagnostics_query_serve(struct call *call)
{
    const struct cluster *cluster = rounds_core(call->controller);
    struct diagnostics *diagnostics = call->controller->diagnostics;
    Diagnostics figures = diagnostics->meter.figures;
    figures.now = g_get_real_time() / G_USEC_PER_SEC;
    figures.open_calls = call->controller->calls.length;
    figures.passes = &diagnostics->meter.passes;
    figures.backfill = &diagnostics->meter.backfill;
    cluster_job_counts_fill(cluster, &figures);
    g_autofree Diagnostics__Calls **by_type = calls_list(diagnostics->by_type, &figures.n_by_type);
    g_autofree Diagnostics__Calls **by_user = calls_list(diagnostics->by_user, &figures.n_by_user);
    figures.by_type = by_type;
    figures.by_user = by_user;
    if (call_is_restricted(call, PRIVATE_JOBS | PRIVATE_USERS))
        figures.n_by_user = 0;
    call_reply(call, REPLY_OF(DIAGNOSTICS, .diagnostics = &figures));
}

void diagnostics_reset_serve(struct call *call)
{
    struct diagnostics *diagnostics = call->controller->diagnostics;
    meter_reset(&diagnostics->meter, g_get_real_time() / G_USEC_PER_SEC);
    g_hash_table_remove_all(diagnostics->by_type);
    g_hash_table_remove_all(diagnostics->by_user);
    call_reply(call, NULL);
}
