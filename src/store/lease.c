#include "store/lease.h"

#include "store/backend.h"
#include "store/schema.h"

/* A standby announces itself in application_name, with no write. A "+" means it reaches nodes. */
#define STANDBY_NAME "left('drover standby ' || convert_from(?1, 'UTF8'), 62)"
#define ACTIVE_SESSIONS                                                                            \
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND query_start > "  \
    "now() - interval '3 seconds'"
#define AS_SEEN "epoch = ?1 AND beat = ?2"

struct lease_reading {
    struct lease *lease;
    int64_t version;
};

/* A host goes by its short name. */
static struct value value_of_host(const char *host)
{
    return (struct value){ host, (int64_t)strcspn(host, ".") };
}

bool lease_names_match(const char *first, const char *second)
{
    size_t length = strcspn(first, ".");
    return length == strcspn(second, ".") && memcmp(first, second, length) == 0;
}

/* Gives 0 when there is no row. */
static bool number_get(struct store *store, const char *text, const struct value *arguments,
                       int64_t *number, GError **error)
{
    *number = 0;
    return store->backend->query(store, text, arguments, number_take, number, error);
}

static bool flag_get(struct store *store, const char *text, const struct value *arguments,
                     bool *flag, GError **error)
{
    int64_t number;
    bool done = number_get(store, text, arguments, &number, error);
    *flag = number;
    return done;
}

struct store *lease_connect(const char *url, GError **error)
{
    int64_t version;
    return database_open(url, STORE_WRITE, &version, error);
}

static enum row_verdict lease_take(struct row *row, void *context)
{
    struct lease_reading *lease_reading = context;
    ProtobufCBinaryData holder = row_bytes(row, 2);
    *lease_reading->lease =
        (struct lease){ (uint64_t)row_number(row, 0), (uint64_t)row_number(row, 1) };
    memcpy(lease_reading->lease->holder, holder.data, MIN(holder.len, HOLDER_BYTES - 1));
    lease_reading->version = row_number(row, 3);
    return ROW_ENOUGH;
}

bool lease_read(struct store *store, const char *host, bool reaches_nodes, struct lease *lease,
                GError **error)
{
    struct lease_reading lease_reading = { lease, NOT_A_STORE };
    return store->backend->query(store,
                                 "SELECT epoch, beat, holder, version,"
                                 "  set_config('application_name', " STANDBY_NAME
                                 " || repeat('+', ?2::int), false)"
                                 " FROM drover_lease, drover_schema",
                                 VALUES(value_of_host(host), NUMBER(reaches_nodes)), lease_take,
                                 &lease_reading, error) &&
           schema_version_check(store, &current_schema, lease_reading.version, error);
}

bool lease_claim(struct store *store, const struct lease *seen, const char *host, uint64_t *epoch,
                 GError **error)
{
    /* A leader that froze within a transaction would hold the epoch, and its rows, for ever. */
    static const char eviction[] =
        "SELECT count(pg_terminate_backend(pid)) FROM pg_locks, pg_database, drover_lease"
        " WHERE database = pg_database.oid AND datname = current_database()"
        "  AND relation = 'drover_lease'::regclass AND mode = 'RowShareLock' AND " AS_SEEN;
    /* One that began a transaction since then is evicted at the next try. */
    static const char claim[] =
        "UPDATE drover_lease SET epoch = epoch + 1, holder = ?3 WHERE epoch ="
        "  (SELECT epoch FROM drover_lease WHERE " AS_SEEN " FOR UPDATE SKIP LOCKED)"
        " RETURNING epoch, set_config('application_name', 'drover leader', false)";
    const struct value row[] = { NUMBER(seen->epoch), NUMBER(seen->beat), value_of_host(host) };
    int64_t evicted;
    return number_get(store, eviction, row, &evicted, error) &&
           number_get(store, claim, row, (int64_t *)epoch, error);
}

bool lease_renew(struct store *store, uint64_t epoch, bool *is_held, GError **error)
{
    /* A beat need not outlast a crash, so a busy disk does not cost the lease. */
    return flag_get(store,
                    "UPDATE drover_lease SET beat = beat + 1 WHERE epoch = ?1"
                    " RETURNING epoch, set_config('synchronous_commit', 'off', true)",
                    VALUES(NUMBER(epoch)), is_held, error);
}

bool lease_release(struct store *store, uint64_t epoch, GError **error)
{
    return store->backend->query(store, "UPDATE drover_lease SET holder = '' WHERE epoch = ?1",
                                 VALUES(NUMBER(epoch)), NULL, NULL, error);
}

bool lease_epoch_raise(struct store *store, uint64_t epoch, GError **error)
{
    return store->backend->query(store, "UPDATE drover_lease SET epoch = greatest(epoch, ?1)",
                                 VALUES(NUMBER(epoch)), NULL, NULL, error);
}

bool lease_standby_find(struct store *store, const char *host, bool *is_there, GError **error)
{
    return flag_get(store, ACTIVE_SESSIONS " AND rtrim(application_name, '+') = " STANDBY_NAME,
                    VALUES(value_of_host(host)), is_there, error);
}

bool lease_successor_find(struct store *store, bool *is_there, GError **error)
{
    return flag_get(store, ACTIVE_SESSIONS " AND application_name LIKE 'drover standby %+'", NULL,
                    is_there, error);
}
