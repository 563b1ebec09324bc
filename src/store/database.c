/* Connections and transactions, whichever database is behind them. */
#include <inttypes.h>

#include "base/fault.h"
#include "store/backend.h"
#include "store/schema.h"

bool store_is_shared(const char *location)
{
    return g_str_has_prefix(location, "postgresql://") || g_str_has_prefix(location, "postgres://");
}

static const struct backend *backend_choose(const char *name, GError **error)
{
    if (!store_is_shared(name))
        return &sqlite_backend;
#ifdef HAVE_POSTGRES
    return &postgres_backend;
#else
    fault_set(error, FAULT__CODE__UNSUPPORTED, "%s: this Drover was built without libpq", name);
    return NULL;
#endif
}

struct store *database_open(const char *name, enum store_access access, int64_t *version,
                            GError **error)
{
    const struct backend *backend = backend_choose(name, error);
    if (!backend)
        return NULL;
    g_autoptr(Store) store = g_new(struct store, 1);
    *store = (struct store){ backend, g_strdup(name), access };
    if (!backend->connect(store, error) || !backend->version_read(store, version, error) ||
        !schema_version_check(store, &current_schema, *version, error) ||
        !backend->configure(store, error))
        return NULL;
    return g_steal_pointer(&store);
}

static struct store *location_open(const char *location, enum store_access access, uint64_t fence,
                                   GError **error)
{
    g_autofree char *name = store_is_shared(location)
                                ? g_strdup(location)
                                : g_build_filename(location, STORE_FILE, NULL);
    int64_t version;
    g_autoptr(Store) store = database_open(name, access, &version, error);
    if (!store)
        return NULL;
    store->fence = fence;
    if (access == STORE_WRITE && !schema_upgrade(store, &current_schema, version, error))
        return NULL;
    return g_steal_pointer(&store);
}

struct store *store_open(const char *location, enum store_access access, GError **error)
{
    return location_open(location, access, 0, error);
}

struct store *store_open_fenced(const char *location, uint64_t epoch, GError **error)
{
    return location_open(location, STORE_WRITE, epoch, error);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    store->backend->disconnect(store);
    g_free(store->name);
    g_free(store);
}

bool database_query(struct store *store, enum statement statement, const struct value *arguments,
                    row_visitor *visit, void *context, GError **error)
{
    store->statements_run++;
    return store->backend->query(store, statements[statement], arguments, visit, context, error);
}

bool database_run(struct store *store, enum statement statement, const struct value *arguments,
                  GError **error)
{
    return database_query(store, statement, arguments, NULL, NULL, error);
}

enum row_verdict number_take(struct row *row, void *number)
{
    *(int64_t *)number = row_number(row, 0);
    return ROW_ENOUGH;
}

enum row_verdict name_take(struct row *row, void *names)
{
    g_ptr_array_add(names, row_text(row, 0));
    return ROW_NEXT;
}

static bool fence_check(struct store *store, GError **error)
{
    int64_t epoch = 0;
    if (!store->backend->query(store, store->backend->fence, VALUES(NUMBER(store->fence)),
                               number_take, &epoch, error))
        return false;
    return epoch || fault_set(error, FAULT__CODE__STORE,
                              "%s: another controller has taken over from epoch %" PRIu64,
                              store->name, store->fence);
}

static bool text_run(struct store *store, const char *text, GError **error)
{
    return store->backend->query(store, text, NULL, NULL, NULL, error);
}

bool transaction_begin(struct store *store, GError **error)
{
    return text_run(store, store->backend->begin[store->access], error) &&
           (!store->fence || fence_check(store, error));
}

bool transaction_end(struct store *store, bool keep, GError **error)
{
    /* With a visitor, even a back end that sends statements ahead waits for the outcome. */
    int64_t nothing;
    if (keep && store->backend->query(store, "COMMIT", NULL, number_take, &nothing, error)) {
        if (store->backend->after_commit)
            text_run(store, store->backend->after_commit, NULL);
        return true;
    }
    /* Some failures have rolled back already, and then this fails harmlessly. */
    store->backend->script_run(store, "ROLLBACK", NULL);
    return false;
}

bool store_snapshot_begin(struct store *store, GError **error)
{
    return transaction_begin(store, error);
}

void store_snapshot_end(struct store *store)
{
    transaction_end(store, false, NULL);
}

uint64_t store_progress(const struct store *store)
{
    return store->statements_run;
}

bool store_replica_wait_find(struct store *store, bool *is_waiting, GError **error)
{
    const char *text = store->backend->replica_waits;
    int64_t count = 0;
    bool done = !text || store->backend->query(store, text, NULL, number_take, &count, error);
    *is_waiting = count;
    return done;
}

bool database_corrupt_fail(const struct store *store, const char *symptom, GError **error)
{
    return fault_set(error, FAULT__CODE__STORE,
                     "%s is damaged (%s): move it aside, and put a backup in its place with "
                     "`drover restore`",
                     store->name, symptom);
}

bool row_corrupt_fail(const struct store *store, struct row *row, const char *first_column,
                      GError **error)
{
    g_autofree char *symptom = g_strdup_printf("the record with %s %" PRId64 " cannot be read",
                                               first_column, row_number(row, 0));
    return database_corrupt_fail(store, symptom, error);
}

int64_t row_number(struct row *row, int column)
{
    return row->backend->column_number(row->cursor, column);
}

ProtobufCBinaryData row_bytes(struct row *row, int column)
{
    return row->backend->column_bytes(row->cursor, column);
}

void *row_unpack(struct row *row, int column, const ProtobufCMessageDescriptor *type,
                 struct arena *arena)
{
    ProtobufCBinaryData packed = row_bytes(row, column);
    return message_unpack(type, packed.data, packed.len, arena);
}

char *row_text(struct row *row, int column)
{
    ProtobufCBinaryData bytes = row_bytes(row, column);
    return g_strndup(bytes.len ? (const char *)bytes.data : "", bytes.len);
}
