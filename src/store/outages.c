#include "store/outages.h"

#include "store/database.h"

enum { PAGE_OUTAGES = 1000, PAGE_BYTES = 256 << 10 };

struct outage_reading {
    GPtrArray *outages;
    size_t bytes;
    bool has_causes;
};

static enum row_verdict outage_take(struct row *row, void *context)
{
    struct outage_reading *reading = context;
    Outage *outage = message_new(&outage__descriptor);
    outage->id = (uint64_t)row_number(row, 0);
    outage->node = row_text(row, 1);
    outage->start_time = row_number(row, 2);
    outage->end_time = row_number(row, 3);
    if (reading->has_causes) {
        outage->state = (uint32_t)row_number(row, 4);
        outage->reason = row_text(row, 5);
        outage->uid = (uint32_t)row_number(row, 6);
    }
    g_ptr_array_add(reading->outages, outage);
    reading->bytes += outage__get_packed_size(outage);
    return reading->bytes < PAGE_BYTES ? ROW_NEXT : ROW_ENOUGH;
}

static OutagePage *page_read(struct store *store, enum statement statement,
                             const OutageQuery *query, GError **error)
{
    struct outage_reading reading = { g_ptr_array_new(),
                                      .has_causes = statement == SQL_OUTAGES_GET };
    const struct value window[] = { NUMBER(query->after), NUMBER(query->since),
                                    NUMBER(query->until ?: INT64_MAX), NUMBER(PAGE_OUTAGES) };
    bool is_read = database_query(store, statement, window, outage_take, &reading, error);
    AUTO_MESSAGE OutagePage *page = message_new(&outage_page__descriptor);
    page->n_outages = reading.outages->len;
    page->outages = (Outage **)g_ptr_array_free(reading.outages, false);
    return is_read ? g_steal_pointer(&page) : NULL;
}

OutagePage *store_outages_read(struct store *store, const OutageQuery *query, GError **error)
{
    return page_read(store, SQL_OUTAGES_GET, query, error);
}

OutagePage *store_maintenance_read(struct store *store, const OutageQuery *query, GError **error)
{
    return page_read(store, SQL_MAINTENANCE_GET, query, error);
}

bool store_outage_nodes_read(struct store *store, GPtrArray *names, GError **error)
{
    return database_query(store, SQL_OUTAGES_OPEN, NULL, name_take, names, error);
}
