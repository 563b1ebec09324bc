#include "store/transactions.h"

#include "store/database.h"

enum { PAGE_ROWS = 2000, PAGE_BYTES = 256 << 10 };

struct reading {
    const TransactionQuery *query;
    uint32_t hidden_topics;
    GPtrArray *found;
    size_t bytes;
    uint64_t last_id; /* Found or not. */
};

static enum row_verdict transaction_take(struct row *row, void *context)
{
    struct reading *reading = context;
    reading->last_id = (uint64_t)row_number(row, 0);
    int64_t time = row_number(row, 1);
    if (time < reading->query->since || time > (reading->query->until ?: INT64_MAX))
        return ROW_NEXT;
    ProtobufCBinaryData record = row_bytes(row, 2);
    AUTO_MESSAGE Transaction *transaction =
        message_unpack(&transaction__descriptor, record.data, record.len, NULL);
    if (!transaction || (uint32_t)transaction->topic >= 32)
        return ROW_DAMAGED;
    if (reading->hidden_topics & 1u << transaction->topic)
        return ROW_NEXT;
    transaction->id = reading->last_id;
    g_ptr_array_add(reading->found, g_steal_pointer(&transaction));
    reading->bytes += record.len;
    return reading->bytes < PAGE_BYTES ? ROW_NEXT : ROW_ENOUGH;
}

TransactionPage *store_transactions_read(struct store *store, const TransactionQuery *query,
                                         uint32_t hidden_topics, GError **error)
{
    struct reading reading = { query, hidden_topics, g_ptr_array_new() };
    bool is_read =
        database_query(store, SQL_TXNS_GET, VALUES(NUMBER(query->after), NUMBER(PAGE_ROWS)),
                       transaction_take, &reading, error);
    AUTO_MESSAGE TransactionPage *page = message_new(&transaction_page__descriptor);
    page->resume_after = reading.last_id;
    page->n_transactions = reading.found->len;
    page->transactions = (Transaction **)g_ptr_array_free(reading.found, false);
    return is_read ? g_steal_pointer(&page) : NULL;
}
