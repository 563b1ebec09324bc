#include "controller/state/diagnostics.h"

#include "proto/message.h"

enum { SECONDS_PER_DAY = 24 * 3600, MAX_CALLERS = 1000 };

struct diagnostics {
    struct sched_stats stats;
    GHashTable *by_type; /* Each holds Diagnostics__Calls, by id. */
    GHashTable *by_user;
};

static void stats_reset(struct sched_stats *stats, int64_t since)
{
    uint64_t backfilled_ever = stats->figures.backfilled_ever;
    *stats = (struct sched_stats){ g_get_monotonic_time, DIAGNOSTICS__INIT,
                                   DIAGNOSTICS__CYCLES__INIT, DIAGNOSTICS__CYCLES__INIT };
    stats->figures.since = since;
    stats->figures.backfilled_ever = backfilled_ever;
}

struct diagnostics *diagnostics_new(void)
{
    struct diagnostics *diagnostics = g_new0(struct diagnostics, 1);
    stats_reset(&diagnostics->stats, g_get_real_time() / G_USEC_PER_SEC);
    diagnostics->by_type = g_hash_table_new_full(NULL, NULL, NULL, message_free);
    diagnostics->by_user = g_hash_table_new_full(NULL, NULL, NULL, message_free);
    return diagnostics;
}

struct sched_stats *diagnostics_stats(struct diagnostics *diagnostics)
{
    return &diagnostics->stats;
}

void diagnostics_day_check(struct diagnostics *diagnostics, int64_t now)
{
    int64_t midnight = now - now % SECONDS_PER_DAY;
    if (diagnostics->stats.figures.since < midnight)
        stats_reset(&diagnostics->stats, midnight);
}

static void tally_add(GHashTable *table, uint32_t id, int64_t elapsed_us)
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

void diagnostics_call_count(struct diagnostics *diagnostics, uint32_t type, uint32_t uid,
                            int64_t elapsed_us)
{
    tally_add(diagnostics->by_type, type, elapsed_us);
    tally_add(diagnostics->by_user, uid, elapsed_us);
}

static Diagnostics__Calls **tally_list(GHashTable *table, size_t *count)
{
    Diagnostics__Calls **list = g_new(Diagnostics__Calls *, g_hash_table_size(table));
    GHashTableIter each;
    g_hash_table_iter_init(&each, table);
    for (void *calls; g_hash_table_iter_next(&each, NULL, &calls);)
        list[(*count)++] = calls;
    return list;
}

Diagnostics diagnostics_describe(struct diagnostics *diagnostics)
{
    Diagnostics figures = diagnostics->stats.figures;
    figures.now = g_get_real_time() / G_USEC_PER_SEC;
    figures.passes = &diagnostics->stats.passes;
    figures.backfill = &diagnostics->stats.backfill;
    figures.by_type = tally_list(diagnostics->by_type, &figures.n_by_type);
    figures.by_user = tally_list(diagnostics->by_user, &figures.n_by_user);
    return figures;
}

void diagnostics_reset(struct diagnostics *diagnostics)
{
    stats_reset(&diagnostics->stats, g_get_real_time() / G_USEC_PER_SEC);
    g_hash_table_remove_all(diagnostics->by_type);
    g_hash_table_remove_all(diagnostics->by_user);
}
