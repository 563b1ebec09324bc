#include "store/resizes.h"

#include "store/database.h"

enum { PAGE_RESIZES = 2000 };

static enum row_verdict resize_take(struct row *row, void *context)
{
    ResizePage *page = context;
    NodeResize *resize = row_unpack(row, 1, &node_resize__descriptor, NULL);
    if (!resize)
        return ROW_DAMAGED;
    page->resizes[page->n_resizes++] = resize;
    if (page->n_resizes == PAGE_RESIZES)
        page->resume_after = (uint64_t)row_number(row, 0);
    return ROW_NEXT;
}

ResizePage *store_resizes_read(struct store *store, const ResizeQuery *query, GError **error)
{
    AUTO_MESSAGE ResizePage *page = message_new(&resize_page__descriptor);
    page->resizes = g_new(NodeResize *, PAGE_RESIZES);
    const struct value window[] = { NUMBER(query->after), NUMBER(query->since),
                                    NUMBER(PAGE_RESIZES) };
    return database_query(store, SQL_RESIZES_GET, window, resize_take, page, error)
               ? g_steal_pointer(&page)
               : NULL;
}
