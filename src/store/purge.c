#include "store/purge.h"

#include "store/database.h"

static enum row_verdict purge_item_take(struct row *row, void *purge_items)
{
    struct purge_item purge_item = { (uint64_t)row_number(row, 0), (uint64_t)row_number(row, 1) };
    g_array_append_val(purge_items, purge_item);
    return ROW_NEXT;
}

bool store_old_jobs_find(struct store *store, int64_t time, GArray *purge_items, GError **error)
{
    return database_query(store, SQL_JOBS_OLD, VALUES(NUMBER(time), NUMBER(PURGE_BATCH_SIZE)),
                          purge_item_take, purge_items, error);
}

bool store_unused_contents_find(struct store *store, GArray *purge_items, GError **error)
{
    return database_query(store, SQL_CONTENTS_IDLE, NULL, purge_item_take, purge_items, error);
}
