/* The store on SQLite: one file, for one controller. */
#include <fcntl.h>
#include <sqlite3.h>

#include "base/fault.h"
#include "base/fd.h"
#include "base/filesystem.h"
#include "store/backend.h"

enum { BUSY_MILLISECONDS = 5000, WIPE_MILLISECONDS = 50 };

/* clang-format off */

/* The kernel caches the file, so SQLite keeps little. Reading must need no room on the disk. */
static const char *const settings[] = {
    [STORE_WRITE] = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                    "PRAGMA journal_size_limit = 16777216; PRAGMA secure_delete = ON;"
                    "PRAGMA cache_size = -512; PRAGMA temp_store = MEMORY;",
    [STORE_READ] = "PRAGMA query_only = ON; PRAGMA cache_size = -128; PRAGMA temp_store = MEMORY;",
};

/* clang-format on */

static bool sqlite_fail(const struct store *store, GError **error)
{
    sqlite3 *sqlite = store->connection;
    int code = sqlite3_errcode(sqlite);
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        return database_corrupt_fail(store, sqlite3_errmsg(sqlite), error);
    int number = code == SQLITE_FULL                               ? ENOSPC
                 : code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(sqlite)
                                                                   : 0;
    return fault_set(error, FAULT__CODE__STORE, "%s: %s%s%s", store->name, sqlite3_errmsg(sqlite),
                     number ? ": " : "", number ? g_strerror(number) : "");
}

static bool script_run(struct store *store, const char *script, GError **error)
{
    return sqlite3_exec(store->connection, script, NULL, NULL, NULL) == SQLITE_OK ||
           sqlite_fail(store, error);
}

/* SQLite gives the files beside a database the mode of the database. */
static bool file_create_private(const char *path, GError **error)
{
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 || errno == EEXIST || fault_set_errno(error, "cannot create %s", path);
}

static void statement_free(void *statement)
{
    sqlite3_finalize(statement);
}

/*
 * The log's index is usually in memory that is shared through a file, which a network file system
 * does not keep coherent. With unix-excl it is on the heap, and one lock keeps every other process
 * out, while this one's threads still read as it writes.
 */
static bool vfs_choose(const struct store *store, const char **vfs, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(store->name);
    const char *network = filesystem_network_name(directory);
    *vfs = network ? "unix-excl" : NULL;
    /* Only the live store needs that lock, since nobody else writes to a backup. */
    bool needs_lock =
        network && g_str_has_suffix(store->name, "/" STORE_FILE) && store->access == STORE_WRITE;
    const char *problem = needs_lock ? filesystem_lock_problem(directory) : NULL;
    return !problem ||
           fault_set(error, FAULT__CODE__INVALID_CONFIG,
                     "%s is on %s with %s, where no lock keeps a second host from damaging the "
                     "store: mount it with locks, or move it to a local disk",
                     directory, network, problem);
}

static bool sqlite_connect(struct store *store, GError **error)
{
    store->prepared = g_hash_table_new_full(NULL, NULL, NULL, statement_free);
    const char *vfs;
    if (!vfs_choose(store, &vfs, error) ||
        (store->access == STORE_WRITE && !file_create_private(store->name, error)))
        return false;
    sqlite3 *sqlite;
    int result =
        sqlite3_open_v2(store->name, &sqlite, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, vfs);
    store->connection = sqlite;
    if (result != SQLITE_OK)
        return sqlite_fail(store, error);
    sqlite3_busy_timeout(sqlite, BUSY_MILLISECONDS);
    return true;
}

static bool sqlite_configure(struct store *store, GError **error)
{
    return script_run(store, settings[store->access], error);
}

static void sqlite_disconnect(struct store *store)
{
    g_hash_table_unref(store->prepared);
    sqlite3_close(store->connection);
}

static bool version_read(struct store *store, int64_t *version, GError **error)
{
    sqlite3_stmt *query = NULL;
    sqlite3_prepare_v2(store->connection,
                       "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
                       " FROM pragma_application_id, pragma_user_version",
                       -1, &query, NULL);
    bool read = (query && sqlite3_step(query) == SQLITE_ROW) || sqlite_fail(store, error);
    int application = sqlite3_column_int(query, 0);
    bool is_blank = application == 0 && sqlite3_column_int(query, 2) == 0;
    bool is_ours = application == APPLICATION_ID && sqlite3_column_int(query, 1) > 0;
    *version = is_blank ? 0 : is_ours ? sqlite3_column_int(query, 1) : NOT_A_STORE;
    sqlite3_finalize(query);
    return read;
}

static bool version_write(struct store *store, int64_t version, GError **error)
{
    g_autofree char *script = g_strdup_printf(
        "PRAGMA application_id = %d; PRAGMA user_version = %d", APPLICATION_ID, (int)version);
    return script_run(store, script, error);
}

static bool arguments_bind(sqlite3_stmt *query, const struct value *arguments)
{
    int result = SQLITE_OK;
    int count = arguments ? sqlite3_bind_parameter_count(query) : 0;
    for (int i = 0; i < count && result == SQLITE_OK; i++) {
        const struct value *value = &arguments[i];
        result = value->data ? sqlite3_bind_blob64(query, i + 1, value->data,
                                                   (sqlite3_uint64)value->number, SQLITE_STATIC)
                             : sqlite3_bind_int64(query, i + 1, value->number);
    }
    return result == SQLITE_OK;
}

static bool rows_visit(struct store *store, sqlite3_stmt *query, row_visitor *visit, void *context,
                       GError **error)
{
    struct row row = { store->backend, query };
    int result;
    while ((result = sqlite3_step(query)) == SQLITE_ROW) {
        enum row_verdict verdict = visit ? visit(&row, context) : ROW_NEXT;
        if (verdict == ROW_ENOUGH)
            return true;
        if (verdict == ROW_DAMAGED)
            return row_corrupt_fail(store, &row, sqlite3_column_name(query, 0), error);
    }
    return result == SQLITE_DONE || sqlite_fail(store, error);
}

static bool sqlite_query(struct store *store, const char *text, const struct value *arguments,
                         row_visitor *visit, void *context, GError **error)
{
    sqlite3_stmt *query = g_hash_table_lookup(store->prepared, text);
    if (!query && sqlite3_prepare_v3(store->connection, text, -1, SQLITE_PREPARE_PERSISTENT, &query,
                                     NULL) == SQLITE_OK)
        g_hash_table_insert(store->prepared, (char *)text, query);
    if (!query || !arguments_bind(query, arguments))
        return sqlite_fail(store, error);
    bool done = rows_visit(store, query, visit, context, error);
    sqlite3_reset(query);
    return done;
}

/* Commits wait meanwhile, so the timeout is short. The log is overwritten in time anyway. */
static void log_wipe(struct store *store)
{
    sqlite3_busy_timeout(store->connection, WIPE_MILLISECONDS);
    sqlite3_wal_checkpoint_v2(store->connection, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_busy_timeout(store->connection, BUSY_MILLISECONDS);
}

static void checkpoint(struct store *store)
{
    sqlite3_wal_checkpoint_v2(store->connection, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
}

static int column_count(void *query)
{
    return sqlite3_column_count(query);
}

static bool column_is_number(void *query, int column)
{
    return sqlite3_column_type(query, column) == SQLITE_INTEGER;
}

static int64_t column_number(void *query, int column)
{
    return sqlite3_column_int64(query, column);
}

static ProtobufCBinaryData column_bytes(void *query, int column)
{
    const void *data = sqlite3_column_blob(query, column);
    return (ProtobufCBinaryData){ (size_t)sqlite3_column_bytes(query, column), (uint8_t *)data };
}

const struct backend sqlite_backend = {
    .connect = sqlite_connect,
    .configure = sqlite_configure,
    .disconnect = sqlite_disconnect,
    .version_read = version_read,
    .version_write = version_write,
    .script_run = script_run,
    .query = sqlite_query,
    .log_wipe = log_wipe,
    .checkpoint = checkpoint,
    .column_count = column_count,
    .column_is_number = column_is_number,
    .column_number = column_number,
    .column_bytes = column_bytes,
    .begin = { [STORE_WRITE] = "BEGIN IMMEDIATE", [STORE_READ] = "BEGIN" },
    /*
     * The first read after a commit writes to the log's index, which a frozen file system would
     * block. With that done at once, other connections can still read while it is frozen.
     */
    .after_commit = "PRAGMA data_version",
    .tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'",
};
