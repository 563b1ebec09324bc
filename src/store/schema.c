#include "store/schema.h"

#include <inttypes.h>

#include "base/fault.h"
#include "store/backend.h"

/* clang-format off */

/*
 * One index serves restart and every search by time. It leads with the user, and the view `owner`
 * lets a search of all users hop from one to the next. A submission's `time` and a step's `closed`
 * are uptimes: see store.h.
 */
static const char version_1[] =
    "CREATE TABLE identity (generation INTEGER, epoch INTEGER, last_job_id INTEGER,"
    "  copied INTEGER);"
    "INSERT INTO identity VALUES (0, 0, 0, 0);"
    "CREATE TABLE ballast (id INTEGER PRIMARY KEY, data BLOB);"
    "CREATE TABLE node (name BLOB PRIMARY KEY, record BLOB) WITHOUT ROWID;"
    "CREATE TABLE outage (id INTEGER PRIMARY KEY, node BLOB, started INTEGER, ended INTEGER,"
    "  state INTEGER, reason BLOB, uid INTEGER);"
    "CREATE UNIQUE INDEX outage_open ON outage (node) WHERE ended = 0;"
    "CREATE TABLE entity (label BLOB PRIMARY KEY, record BLOB) WITHOUT ROWID;"
    "CREATE TABLE reservations (id INTEGER PRIMARY KEY, record BLOB);"
    "CREATE TABLE usage (label BLOB PRIMARY KEY, record BLOB) WITHOUT ROWID;"
    "CREATE TABLE content (id INTEGER PRIMARY KEY, digest BLOB UNIQUE, data BLOB);"
    "CREATE TABLE submission (id INTEGER PRIMARY KEY, uid INTEGER, time INTEGER, token BLOB,"
    "  script INTEGER, environment INTEGER, invocation INTEGER);"
    "CREATE TABLE job (id INTEGER, attempt INTEGER, array_id INTEGER, task INTEGER, uid INTEGER,"
    "  state INTEGER, submitted INTEGER, eligible INTEGER, started INTEGER, ended INTEGER,"
    "  closed INTEGER, record BLOB, shape BLOB, details BLOB, steps INTEGER,"
    "  PRIMARY KEY (id, attempt));"
    "CREATE INDEX job_by_time ON job (uid, closed, submitted, id);"
    "CREATE INDEX job_by_array ON job (array_id, task, id) WHERE array_id > 0;"
    "CREATE VIEW owner AS WITH RECURSIVE hop (uid) AS (SELECT min(uid) FROM job UNION ALL"
    "  SELECT (SELECT min(uid) FROM job WHERE uid > hop.uid) FROM hop WHERE uid IS NOT NULL)"
    "  SELECT uid FROM hop;"
    "CREATE TABLE step (job_id INTEGER, attempt INTEGER, id INTEGER, closed INTEGER, record BLOB,"
    "  PRIMARY KEY (job_id, attempt, id)) WITHOUT ROWID;"
    "CREATE INDEX step_by_time ON step (closed);"
    "CREATE TABLE timeline (job_id INTEGER, number INTEGER, time INTEGER, text BLOB,"
    "  PRIMARY KEY (job_id, number)) WITHOUT ROWID;";

static const char version_2[] =
    "CREATE INDEX submission_by_environment ON submission (environment, id) WHERE environment <> 0;"
    "CREATE TABLE txn (id INTEGER PRIMARY KEY, time INTEGER, record BLOB);"
    "CREATE TABLE resize (id INTEGER PRIMARY KEY, time INTEGER, record BLOB);"
    "CREATE TABLE user_uid (name BLOB, uid INTEGER, PRIMARY KEY (name, uid)) WITHOUT ROWID;"
    "ALTER TABLE identity ADD COLUMN commits INTEGER DEFAULT 0;"
    "CREATE TABLE notification (id INTEGER PRIMARY KEY, record BLOB);"
    "CREATE TABLE maintenance (id INTEGER PRIMARY KEY, nodes BLOB, started INTEGER, ended INTEGER);"
    "CREATE TABLE document (type BLOB PRIMARY KEY, record BLOB) WITHOUT ROWID;";

/* clang-format on */

static const char *const steps[] = { version_1, version_2 };
const struct schema current_schema = { steps, G_N_ELEMENTS(steps) };

bool schema_version_check(const struct store *store, const struct schema *schema, int64_t version,
                          GError **error)
{
    if (version == NOT_A_STORE)
        return fault_set(error, FAULT__CODE__UNSUPPORTED,
                         "%s is a database, but not a store of Drover's", store->name);
    return version <= schema->version ||
           fault_set(error, FAULT__CODE__UNSUPPORTED,
                     "%s has schema version %" PRId64 ", and Drover " DROVER_VERSION
                     " knows none after %" PRId64 ": run the newer Drover that wrote it",
                     store->name, version, schema->version);
}

uint64_t store_generation_make(void)
{
    return (uint64_t)g_random_int() << 32 | g_random_int() | 1;
}

uint64_t store_era_next(uint64_t last)
{
    return MAX(last + 1, (uint64_t)g_get_real_time());
}

bool generation_renew(struct store *store, GError **error)
{
    return database_run(store, SQL_GENERATION_PUT, VALUES(NUMBER(store_generation_make())), error);
}

bool schema_steps_run(struct store *store, const struct schema *schema, int64_t from,
                      GError **error)
{
    for (int64_t version = from; version < schema->version; version++)
        if (!store->backend->script_run(store, schema->steps[version], error)) {
            g_prefix_error(error, "cannot make schema version %" PRId64 ": ", version + 1);
            return false;
        }
    return store->backend->version_write(store, schema->version, error) &&
           (from > 0 || generation_renew(store, error));
}

bool schema_upgrade(struct store *store, const struct schema *schema, int64_t from, GError **error)
{
    if (from == schema->version)
        return true;
    bool done = transaction_begin(store, error) && schema_steps_run(store, schema, from, error);
    return transaction_end(store, done, error);
}
