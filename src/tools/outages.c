#include "tools/outages.h"

#include "model/fault.h"
#include "model/hostlist.h"

struct span {
    int64_t start, end;
    bool awaits_jobs;
};

struct downtime {
    GHashTable *spans; /* By node, an array of struct span. */
};

GPtrArray *outages_fetch(int64_t since, int64_t until, GError **error)
{
    OutageQuery query = OUTAGE_QUERY__INIT;
    query.since = since;
    query.until = until;
    Request request = REQUEST__INIT;
    request.body_case = REQUEST__BODY_OUTAGE_QUERY;
    request.outage_query = &query;
    g_autoptr(GPtrArray) outages = g_ptr_array_new();
    for (const Reply *reply; (reply = client_call(&request, error));) {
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

struct downtime *downtime_fetch(int64_t since, int64_t until, GError **error)
{
    g_autoptr(GPtrArray) outages = outages_fetch(since, until, error);
    if (!outages)
        return NULL;
    struct downtime *downtime = g_new(struct downtime, 1);
    downtime->spans =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
    for (guint i = 0; i < outages->len; i++) {
        const Outage *outage = outages->pdata[i];
        GArray *spans = g_hash_table_lookup(downtime->spans, outage->node);
        if (!spans)
            g_hash_table_insert(downtime->spans, outage->node,
                                spans = g_array_new(false, false, sizeof(struct span)));
        struct span span = { MAX(outage->start_time, since), MIN(outage->end_time ?: until, until),
                             !(outage->state & OUTAGE__STATE__DOWN) };
        g_array_append_val(spans, span);
    }
    return downtime;
}

void downtime_free(struct downtime *downtime)
{
    if (!downtime)
        return;
    g_hash_table_unref(downtime->spans);
    g_free(downtime);
}

void downtime_job_note(struct downtime *downtime, const char *nodes, int64_t start, int64_t end)
{
    g_autoptr(GPtrArray) names =
        g_hash_table_size(downtime->spans) ? hostlist_parse(nodes, NULL) : NULL;
    for (guint i = 0; names && i < names->len; i++) {
        GArray *spans = g_hash_table_lookup(downtime->spans, names->pdata[i]);
        for (guint j = 0; spans && j < spans->len; j++) {
            struct span *span = &g_array_index(spans, struct span, j);
            if (span->awaits_jobs && start < span->end)
                span->start = MAX(span->start, end);
        }
    }
}

int64_t downtime_seconds(const struct downtime *downtime, const char *node, int64_t since,
                         int64_t until)
{
    const GArray *spans = g_hash_table_lookup(downtime->spans, node);
    int64_t seconds = 0;
    for (guint i = 0; spans && i < spans->len; i++) {
        const struct span *span = &g_array_index(spans, struct span, i);
        seconds += MAX(MIN(span->end, until) - MAX(span->start, since), 0);
    }
    return seconds;
}
