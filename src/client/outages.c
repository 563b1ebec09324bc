#include "client/outages.h"

#include "base/fault.h"
#include "base/hostlist.h"

struct span {
    int64_t start, end;
    bool awaits_jobs;
};

struct downtime {
    GHashTable *outages; /* By node, an array of struct span. */
    GHashTable *maintenance;
};

static GPtrArray *pages_fetch(struct client *client, Request__BodyCase kind, int64_t since,
                              int64_t until, struct arena *arena, GError **error)
{
    OutageQuery query = OUTAGE_QUERY__INIT;
    query.since = since;
    query.until = until;
    Request request = REQUEST__INIT;
    request.body_case = kind;
    request.outage_query = &query; /* Both kinds have this type. */
    g_autoptr(GPtrArray) outages = g_ptr_array_new();
    for (const Reply *reply; (reply = client_call(client, &request, arena, error));) {
        if (reply->body_case != REPLY__BODY_OUTAGES) {
            fault_set(error, FAULT__CODE__BAD_MESSAGE, "the controller sent no list of outages");
            break;
        }
        const OutagePage *page = reply->outages;
        if (!page->n_outages)
            return g_steal_pointer(&outages);
        for (size_t i = 0; i < page->n_outages; i++)
            g_ptr_array_add(outages, page->outages[i]);
        query.after = page->outages[page->n_outages - 1]->id;
    }
    return NULL;
}

GPtrArray *outages_fetch(struct client *client, int64_t since, int64_t until, struct arena *arena,
                         GError **error)
{
    return pages_fetch(client, REQUEST__BODY_OUTAGE_QUERY, since, until, arena, error);
}

static GPtrArray *maintenance_fetch(struct client *client, int64_t since, int64_t until,
                                    struct arena *arena, GError **error)
{
    g_autoptr(GError) failure = NULL;
    GPtrArray *found =
        pages_fetch(client, REQUEST__BODY_MAINTENANCE_QUERY, since, until, arena, &failure);
    if (!found && fault_code(failure) == FAULT__CODE__UNSUPPORTED)
        return g_ptr_array_new(); /* Drover 0.1.0 kept none. */
    if (!found)
        g_propagate_error(error, g_steal_pointer(&failure));
    return found;
}

static GArray *spans_of(GHashTable *table, const char *node)
{
    GArray *spans = g_hash_table_lookup(table, node);
    if (!spans)
        g_hash_table_insert(table, g_strdup(node),
                            spans = g_array_new(false, false, sizeof(struct span)));
    return spans;
}

/* Takes a time out of them. Accepts NULL. */
static void spans_cut(GArray *spans, int64_t start, int64_t end)
{
    for (guint i = spans && start < end ? spans->len : 0; i-- > 0;) {
        struct span before = g_array_index(spans, struct span, i), after = before;
        if (before.end <= start || before.start >= end)
            continue;
        before.end = start;
        after.start = end;
        g_array_remove_index_fast(spans, i);
        if (before.start < before.end)
            g_array_append_val(spans, before);
        if (after.start < after.end)
            g_array_append_val(spans, after);
    }
}

static void maintenance_add(struct downtime *downtime, const Outage *window)
{
    struct span span = { window->start_time, window->end_time };
    g_autoptr(GPtrArray) names = hostlist_parse(window->node, NULL);
    for (guint i = 0; names && i < names->len; i++) {
        GArray *spans = spans_of(downtime->maintenance, names->pdata[i]);
        spans_cut(spans, span.start, span.end); /* Reservations may overlap. */
        g_array_append_val(spans, span);
    }
}

static GHashTable *span_table_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
}

struct downtime *downtime_fetch(struct client *client, int64_t since, int64_t until, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GPtrArray) outages = outages_fetch(client, since, until, arena, error);
    g_autoptr(GPtrArray) windows =
        outages ? maintenance_fetch(client, since, until, arena, error) : NULL;
    if (!windows)
        return NULL;
    struct downtime *downtime = g_new(struct downtime, 1);
    *downtime = (struct downtime){ span_table_new(), span_table_new() };
    for (guint i = 0; i < outages->len; i++) {
        const Outage *outage = outages->pdata[i];
        struct span span = { MAX(outage->start_time, since), MIN(outage->end_time ?: until, until),
                             !(outage->state & OUTAGE__STATE__DOWN) };
        g_array_append_val(spans_of(downtime->outages, outage->node), span);
    }
    for (guint i = 0; i < windows->len; i++)
        maintenance_add(downtime, windows->pdata[i]);
    return downtime;
}

void downtime_free(struct downtime *downtime)
{
    if (!downtime)
        return;
    g_hash_table_unref(downtime->outages);
    g_hash_table_unref(downtime->maintenance);
    g_free(downtime);
}

void downtime_job_note(struct downtime *downtime, const char *nodes, int64_t start, int64_t end)
{
    bool has_any = g_hash_table_size(downtime->outages) || g_hash_table_size(downtime->maintenance);
    g_autoptr(GPtrArray) names = has_any ? hostlist_parse(nodes, NULL) : NULL;
    for (guint i = 0; names && i < names->len; i++) {
        spans_cut(g_hash_table_lookup(downtime->maintenance, names->pdata[i]), start, end);
        GArray *spans = g_hash_table_lookup(downtime->outages, names->pdata[i]);
        for (guint j = 0; spans && j < spans->len; j++) {
            struct span *span = &g_array_index(spans, struct span, j);
            if (span->awaits_jobs && start < span->end)
                span->start = MAX(span->start, end);
        }
    }
}

void downtime_visit(struct downtime *downtime, const char *node, int64_t since, int64_t until,
                    downtime_visitor *visit, void *context)
{
    GArray *outages = g_hash_table_lookup(downtime->outages, node);
    const GArray *maintenance = g_hash_table_lookup(downtime->maintenance, node);
    for (guint i = 0; maintenance && i < maintenance->len; i++) {
        const struct span *span = &g_array_index(maintenance, struct span, i);
        spans_cut(outages, span->start, span->end);
        if (MAX(span->start, since) < MIN(span->end, until))
            visit(MAX(span->start, since), MIN(span->end, until), true, context);
    }
    for (guint i = 0; outages && i < outages->len; i++) {
        const struct span *span = &g_array_index(outages, struct span, i);
        if (MAX(span->start, since) < MIN(span->end, until))
            visit(MAX(span->start, since), MIN(span->end, until), false, context);
    }
}
