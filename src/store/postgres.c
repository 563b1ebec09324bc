/*
 * The store on PostgreSQL, which several controllers can reach.
 *
 * Within a transaction, statements that return nothing are sent ahead without waiting, so a commit
 * costs a few round trips however many rows it has. Rows are taken one at a time.
 */
#include "base/fault.h"
#include "store/backend.h"
#include "store/libpq.h"

enum { TYPE_BYTEA = 17, TYPE_BIGINT = 20, BINARY = 1, MAX_ARGUMENTS = 32, MAX_SENT_AHEAD = 512 };

struct session {
    PGconn *server; /* NULL while there is no connection. */
    unsigned sent_ahead;
    bool in_transaction;
    /* A transaction that lost its connection may yet commit, so nothing later can be trusted. */
    bool in_doubt;
};

/* A statement's arguments as libpq takes them. */
struct encoding {
    int count;
    Oid types[MAX_ARGUMENTS];
    const char *values[MAX_ARGUMENTS];
    int sizes[MAX_ARGUMENTS];
    int formats[MAX_ARGUMENTS];
    int64_t numbers[MAX_ARGUMENTS];
};

struct cursor {
    PGresult *result;
    int row;
};

/* One statement's rows on their way to a visitor. */
struct delivery {
    row_visitor *visit; /* NULL once it has had enough. */
    void *context;
    bool has_begun;
};

/* clang-format off */

/* What a URL may override. They make a server that has gone silent an error within seconds. */
static const char *const preset_keys[] = {
    "connect_timeout", "keepalives_idle", "keepalives_interval", "tcp_user_timeout",
    "target_session_attrs", "fallback_application_name", "dbname", NULL,
};
#define PRESET_VALUES "3", "2", "1", "5000", "read-write", "drover"

/* Every query follows indexes. A plan made while a table was small must serve when it is large. */
static const char settings[] =
    "SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;"
    "SET max_parallel_workers_per_gather = 0; SET jit = off;"
    "SET work_mem = '64MB';" /* A long queue's ids must be sorted even when the disk is full. */
    "SET default_transaction_isolation = 'read committed';"
    "SELECT set_config('synchronous_commit', 'on', false)"
    "  WHERE current_setting('synchronous_commit') = 'off'";

/* Controllers of different versions all use these two tables, so they never change. */
static const char bootstrap[] =
    "SELECT pg_advisory_xact_lock(" G_STRINGIFY(APPLICATION_ID) ");"
    "CREATE TABLE IF NOT EXISTS drover_schema AS SELECT 0::bigint AS version;"
    "CREATE TABLE IF NOT EXISTS drover_lease (epoch bigint PRIMARY KEY, beat bigint, holder bytea);"
    "INSERT INTO drover_lease SELECT 0, 0, '' WHERE NOT EXISTS (SELECT FROM drover_lease)";

#define OWN_TABLES "FROM pg_tables WHERE schemaname = current_schema()"

/* clang-format on */

/* Keeps the first failure of several. */
static bool postgres_fail(const struct store *store, const PGresult *result, GError **error)
{
    const struct session *session = store->connection;
    if (error && *error)
        return false;
    const char *primary = result ? pq.resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) : NULL;
    const char *message = primary ?: pq.errorMessage(session->server);
    return fault_set(error, FAULT__CODE__STORE, "%s: %.*s", store->name,
                     (int)strcspn(message, "\n"), message);
}

static void server_drop(struct store *store)
{
    struct session *session = store->connection;
    if (session->server)
        pq.finish(session->server);
    *session = (struct session){ .in_doubt = session->in_doubt || session->in_transaction };
    g_hash_table_remove_all(store->prepared);
}

/* Ends an exchange, after which nothing is on its way. */
static bool exchange_end(struct store *store, bool done)
{
    struct session *session = store->connection;
    PGTransactionStatusType status = pq.transactionStatus(session->server);
    session->sent_ahead = 0;
    if (!done && (status == PQTRANS_UNKNOWN || status == PQTRANS_ACTIVE))
        server_drop(store);
    else
        session->in_transaction = status != PQTRANS_IDLE;
    return done;
}

static bool result_check(const struct store *store, const PGresult *result, GError **error)
{
    ExecStatusType status = pq.resultStatus(result);
    return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK ||
           status == PGRES_SINGLE_TUPLE || postgres_fail(store, result, error);
}

static bool rows_visit(struct store *store, PGresult *result, struct delivery *delivery,
                       GError **error)
{
    struct cursor cursor = { result };
    struct row row = { store->backend, &cursor };
    for (; delivery->visit && cursor.row < pq.ntuples(result); cursor.row++) {
        delivery->has_begun = true;
        enum row_verdict verdict = delivery->visit(&row, delivery->context);
        if (verdict != ROW_NEXT)
            delivery->visit = NULL;
        if (verdict == ROW_DAMAGED)
            return row_corrupt_fail(store, &row, pq.fname(result, 0), error);
    }
    return true;
}

/* Reads the outcome of all that was sent. Any rows are those of the last statement. */
static bool results_collect(struct store *store, struct delivery *delivery, GError **error)
{
    struct session *session = store->connection;
    PGconn *server = session->server;
    if (!pq.pipelineSync(server))
        return exchange_end(store, postgres_fail(store, NULL, error));
    bool done = true;
    for (; session->sent_ahead > 0; session->sent_ahead--) {
        bool has_rows = delivery && session->sent_ahead == 1;
        if (has_rows)
            pq.setSingleRowMode(server);
        for (PGresult *result; (result = pq.getResult(server)); pq.clear(result)) {
            done = done && result_check(store, result, error) &&
                   (!has_rows || rows_visit(store, result, delivery, error));
            if (pq.status(server) != CONNECTION_OK) {
                pq.clear(result);
                return exchange_end(store, postgres_fail(store, NULL, error));
            }
        }
    }
    /* Outside a transaction, this is what commits. */
    PGresult *end = pq.getResult(server);
    if (pq.resultStatus(end) != PGRES_PIPELINE_SYNC)
        done = postgres_fail(store, end, error);
    pq.clear(end);
    return exchange_end(store, done);
}

static bool sent_ahead_collect(struct store *store, GError **error)
{
    const struct session *session = store->connection;
    return !session->sent_ahead || results_collect(store, NULL, error);
}

/* Counts a statement that libpq has taken. */
static bool sending_note(struct store *store, bool is_taken, GError **error)
{
    struct session *session = store->connection;
    if (is_taken) {
        session->sent_ahead++;
        return true;
    }
    postgres_fail(store, NULL, error);
    server_drop(store);
    return false;
}

/* A pipeline takes only one statement at a time. */
static bool script_send(struct store *store, const char *script, GError **error)
{
    PGconn *server = ((struct session *)store->connection)->server;
    pq.exitPipelineMode(server);
    PGresult *result = pq.exec(server, script);
    bool done = result_check(store, result, error);
    pq.clear(result);
    pq.enterPipelineMode(server);
    return exchange_end(store, done);
}

static void notice_ignore(void *unused, const char *notice)
{
}

static bool server_reach(struct store *store, GError **error)
{
    struct session *session = store->connection;
    if (session->server)
        return true;
    if (session->in_doubt)
        return fault_set(error, FAULT__CODE__STORE,
                         "%s: the connection was lost within a transaction", store->name);
    const char *const values[] = { PRESET_VALUES, store->name, NULL };
    session->server = pq.connectdbParams(preset_keys, values, true);
    if (pq.status(session->server) != CONNECTION_OK)
        return exchange_end(store, postgres_fail(store, NULL, error));
    pq.setNoticeProcessor(session->server, notice_ignore, NULL);
    if (script_send(store, settings, error))
        return true;
    server_drop(store);
    return false;
}

static char *dialect_translate(const char *text)
{
    static const char *const words[][2] = {
        { "?", "$" },
        { " INTEGER", " bigint" },
        { " BLOB", " bytea" },
        { " WITHOUT ROWID", "" },
    };
    char *translation = g_strdup(text);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        g_auto(GStrv) parts = g_strsplit(translation, words[i][0], -1);
        g_free(translation);
        translation = g_strjoinv(words[i][1], parts);
    }
    return translation;
}

static bool script_run(struct store *store, const char *script, GError **error)
{
    g_autofree char *translation = dialect_translate(script);
    if (sent_ahead_collect(store, error))
        return server_reach(store, error) && script_send(store, translation, error);
    if (((struct session *)store->connection)->server)
        script_send(store, "ROLLBACK", NULL);
    return false;
}

static void arguments_encode(const char *text, const struct value *arguments,
                             struct encoding *encoding)
{
    int count = 0;
    for (const char *mark = text; arguments && (mark = strchr(mark, '?')); mark++)
        count = MAX(count, (int)g_ascii_strtoll(mark + 1, NULL, 10));
    g_assert(count <= MAX_ARGUMENTS);
    encoding->count = count;
    for (int i = 0; i < count; i++) {
        struct value value = arguments[i];
        encoding->numbers[i] = GINT64_TO_BE(value.number); /* NOLINT: the text gives the count. */
        encoding->types[i] = value.data ? TYPE_BYTEA : TYPE_BIGINT;
        encoding->values[i] = value.data ?: &encoding->numbers[i];
        encoding->sizes[i] = value.data ? (int)value.number : (int)sizeof(int64_t);
        encoding->formats[i] = BINARY;
    }
}

/* Returns its name. The arguments of a statement's first use give their types for good. */
static const char *statement_prepare(struct store *store, const char *text,
                                     const struct encoding *encoding, GError **error)
{
    const char *known = g_hash_table_lookup(store->prepared, text);
    if (known)
        return known;
    g_autofree char *name = g_strdup_printf("s%u", g_hash_table_size(store->prepared));
    g_autofree char *translation = dialect_translate(text);
    PGconn *server = ((struct session *)store->connection)->server;
    bool is_taken = pq.sendPrepare(server, name, translation, encoding->count, encoding->types);
    if (!sending_note(store, is_taken, error) || !results_collect(store, NULL, error))
        return NULL;
    g_hash_table_insert(store->prepared, (char *)text, name);
    return g_steal_pointer(&name);
}

static bool query_try(struct store *store, const char *text, const struct value *arguments,
                      struct delivery *delivery, GError **error)
{
    const struct session *session = store->connection;
    struct encoding encoding;
    arguments_encode(text, arguments, &encoding);
    const char *name =
        server_reach(store, error) ? statement_prepare(store, text, &encoding, error) : NULL;
    if (!name)
        return false;
    bool is_taken = pq.sendQueryPrepared(session->server, name, encoding.count, encoding.values,
                                         encoding.sizes, encoding.formats, BINARY);
    if (!sending_note(store, is_taken, error))
        return false;
    if (!delivery->visit && session->in_transaction && session->sent_ahead < MAX_SENT_AHEAD)
        return true;
    return results_collect(store, delivery, error);
}

static bool postgres_query(struct store *store, const char *text, const struct value *arguments,
                           row_visitor *visit, void *context, GError **error)
{
    const struct session *session = store->connection;
    struct delivery delivery = { visit, context };
    bool was_connected = session->server;
    g_autoptr(GError) failure = NULL;
    if (query_try(store, text, arguments, &delivery, &failure))
        return true;
    /* The server may have restarted while this connection was idle. */
    if (was_connected && !session->server && !session->in_doubt && !delivery.has_begun)
        return query_try(store, text, arguments, &delivery, error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static bool postgres_connect(struct store *store, GError **error)
{
    store->prepared = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    store->connection = g_new0(struct session, 1);
    return libpq_load(error) && server_reach(store, error);
}

static bool postgres_configure(struct store *store, GError **error)
{
    return store->access == STORE_READ || script_run(store, bootstrap, error);
}

static void postgres_disconnect(struct store *store)
{
    server_drop(store);
    g_hash_table_unref(store->prepared);
    g_free(store->connection);
}

static bool version_read(struct store *store, int64_t *version, GError **error)
{
    int64_t is_ours = -1; /* It stays so when there is no table at all. */
    if (!postgres_query(store,
                        "SELECT (tablename = 'drover_schema')::int " OWN_TABLES " ORDER BY 1 DESC",
                        NULL, number_take, &is_ours, error))
        return false;
    *version = is_ours < 0 ? 0 : NOT_A_STORE;
    return is_ours <= 0 || postgres_query(store, "SELECT version FROM drover_schema", NULL,
                                          number_take, version, error);
}

static bool version_write(struct store *store, int64_t version, GError **error)
{
    return postgres_query(store, "UPDATE drover_schema SET version = ?1", VALUES(NUMBER(version)),
                          NULL, NULL, error);
}

static int column_count(void *cursor)
{
    return pq.nfields(((struct cursor *)cursor)->result);
}

static bool column_is_number(void *cursor, int column)
{
    return pq.ftype(((struct cursor *)cursor)->result, column) == TYPE_BIGINT;
}

static ProtobufCBinaryData column_bytes(void *context, int column)
{
    const struct cursor *cursor = context;
    return (ProtobufCBinaryData){ (size_t)pq.getlength(cursor->result, cursor->row, column),
                                  (uint8_t *)pq.getvalue(cursor->result, cursor->row, column) };
}

/* Signed, of any width, with its highest byte first. */
static int64_t column_number(void *cursor, int column)
{
    ProtobufCBinaryData bytes = column_bytes(cursor, column);
    uint64_t number = bytes.len && bytes.data[0] > INT8_MAX ? UINT64_MAX : 0;
    for (size_t i = 0; i < bytes.len; i++)
        number = number << CHAR_BIT | bytes.data[i];
    return (int64_t)number;
}

const struct backend postgres_backend = {
    .connect = postgres_connect,
    .configure = postgres_configure,
    .disconnect = postgres_disconnect,
    .version_read = version_read,
    .version_write = version_write,
    .script_run = script_run,
    .query = postgres_query,
    .column_count = column_count,
    .column_is_number = column_is_number,
    .column_number = column_number,
    .column_bytes = column_bytes,
    .begin = { [STORE_WRITE] = "BEGIN",
               [STORE_READ] = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" },
    .replica_waits = "SELECT count(*) FROM pg_stat_activity"
                     " WHERE datname = current_database() AND wait_event = 'SyncRep'",
    .tables = "SELECT tablename::text " OWN_TABLES " AND tablename NOT LIKE 'drover%'",
    /* This lock blocks a change of the epoch, which is the key, but not of the beat. */
    .fence = "SELECT epoch FROM drover_lease WHERE epoch = ?1 FOR KEY SHARE",
};
