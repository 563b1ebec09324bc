/* A copy has the source's version of the schema, unless it is a restore. */
#include "store/copy.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/fault.h"
#include "store/backend.h"
#include "store/document.h"
#include "store/lease.h"
#include "store/schema.h"

/* A restore skips this many job ids, to cover those given out since the backup. */
enum { GAP_IDS = 1000000, GAP_IDS_PER_SECOND = 20 };

struct table_copy {
    struct store *target;
    const char *table;
    const char *insertion;
    GArray *values;
    uint64_t rows;
    GError *failure;
};

/* Interned, since a statement's text must outlast its connection. */
static const char *statement_text_make(const char *verb, const char *table, int argument_count)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s \"%s\"", verb, table);
    for (int i = 1; i <= argument_count; i++)
        g_string_append_printf(text, "%s?%d%s", i == 1 ? " VALUES (" : ", ", i,
                               i == argument_count ? ")" : "");
    return g_intern_string(text->str);
}

static enum row_verdict row_copy(struct row *row, void *context)
{
    struct table_copy *copy = context;
    int count = row->backend->column_count(row->cursor);
    g_array_set_size(copy->values, 0);
    for (int i = 0; i < count; i++) {
        struct value value = row->backend->column_is_number(row->cursor, i)
                                 ? NUMBER(row_number(row, i))
                                 : value_of_bytes(row_bytes(row, i));
        g_array_append_val(copy->values, value);
    }
    copy->insertion = copy->insertion ?: statement_text_make("INSERT INTO", copy->table, count);
    copy->rows++;
    return copy->target->backend->query(copy->target, copy->insertion, (void *)copy->values->data,
                                        NULL, NULL, &copy->failure)
               ? ROW_NEXT
               : ROW_ENOUGH;
}

static bool table_copy(struct store *source, struct store *target, const char *table,
                       uint64_t *rows, GError **error)
{
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(struct value));
    struct table_copy copy = { target, table, .values = values };
    bool is_read = target->backend->query(target, statement_text_make("DELETE FROM", table, 0),
                                          NULL, NULL, NULL, error) &&
                   source->backend->query(source, statement_text_make("SELECT * FROM", table, 0),
                                          NULL, row_copy, &copy, error);
    g_autoptr(GError) failure = copy.failure;
    *rows += copy.rows;
    if (is_read && failure)
        g_propagate_error(error, g_steal_pointer(&failure));
    return is_read && !copy.failure;
}

static bool tables_copy(struct copy *copy, struct store *source, struct store *target,
                        GError **error)
{
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func(g_free);
    if (!target->backend->query(target, target->backend->tables, NULL, name_take, tables, error))
        return false;
    for (guint i = 0; i < tables->len; i++)
        if (!table_copy(source, target, tables->pdata[i], &copy->rows, error))
            return false;
    return true;
}

static bool ids_skip(struct copy *copy, struct store *target, const struct store_identity *old,
                     GError **error)
{
    if (copy->last_job_id && copy->last_job_id < old->last_job_id)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "%s already has job %" PRIu64 ", so the last id was not %" PRIu64,
                         copy->from, old->last_job_id, copy->last_job_id);
    if (!copy->last_job_id && !old->copied)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "%s was not made by `drover backup`, so its age is unknown: give "
                         "--last-job-id",
                         copy->from);
    uint64_t age = (uint64_t)MAX(copy->now - old->copied, 0);
    copy->last_job_id = copy->last_job_id ?: old->last_job_id + GAP_IDS + age * GAP_IDS_PER_SECOND;
    return generation_renew(target, error) &&
           database_run(target, SQL_IDENTITY_PUT,
                        VALUES(NUMBER(old->epoch), NUMBER(copy->last_job_id)), error);
}

/*
 * A restore drops what came after the backup on purpose. A new era keeps that from being reported
 * as a loss.
 */
static bool era_begin(struct store *target, int64_t version, GError **error)
{
    if (!schema_steps_run(target, &current_schema, version, error))
        return false;
    AUTO_MESSAGE Lineage *old = store_document_read(target, &lineage__descriptor, error);
    if (!old)
        return false;
    Lineage lineage = LINEAGE__INIT;
    lineage.era = store_era_next(old->era);
    return store_document_write(target, &lineage, error);
}

/*
 * Raises the epoch, since agents may know one more than was stored. Runs ANALYZE, since without
 * statistics the query planner scans all history.
 */
static bool postgres_prepare(struct store *target, uint64_t epoch, GError **error)
{
    return lease_epoch_raise(target, epoch + 1, error) &&
           target->backend->script_run(target, "ANALYZE", error);
}

static bool target_finish(struct copy *copy, struct store *target, GError **error)
{
    struct store_identity old;
    int64_t copied = copy->purpose == COPY_BACKUP ? copy->now : 0;
    return store_identity_read(target, &old, error) &&
           database_run(target, SQL_COPIED_PUT, VALUES(NUMBER(copied)), error) &&
           (copy->purpose != COPY_RESTORE || ids_skip(copy, target, &old, error)) &&
           (!store_is_shared(target->name) || postgres_prepare(target, old.epoch, error));
}

bool store_copy(struct copy *copy, GError **error)
{
    struct schema schema = current_schema;
    g_autoptr(Store) source = database_open(copy->from, STORE_READ, &schema.version, error);
    if (!source)
        return false;
    if (!schema.version)
        return fault_set(error, FAULT__CODE__STORE, "%s holds no store", copy->from);
    int64_t target_version;
    g_autoptr(Store) target = database_open(copy->to, STORE_WRITE, &target_version, error);
    if (!target)
        return false;
    if (target_version)
        return fault_set(error, FAULT__CODE__STORE,
                         "%s already holds a store, and none is ever replaced: %s", copy->to,
                         store_is_shared(copy->to) ? "make an empty database" : "move it aside");

    /* Without a log, the copy is one whole file, which can be read on a read-only disk. */
    if (!store_is_shared(copy->to) &&
        !target->backend->script_run(target, "PRAGMA journal_mode = DELETE", error))
        return false;
    /* The source's transaction only reads, so closing its connection ends it. */
    bool done = transaction_begin(source, error) && transaction_begin(target, error) &&
                schema_steps_run(target, &schema, 0, error) &&
                tables_copy(copy, source, target, error) &&
                (copy->purpose != COPY_RESTORE || era_begin(target, schema.version, error)) &&
                target_finish(copy, target, error);
    return transaction_end(target, done, error);
}

bool store_backup_hand_over(const struct store *store, const char *name, GError **error)
{
    if (store_is_shared(store->name))
        return fault_set(error, FAULT__CODE__BAD_INPUT, "this controller's store is in PostgreSQL");
    if (!g_str_has_prefix(name, HANDED_BACKUP_PREFIX) || strchr(name, '/'))
        return fault_set(error, FAULT__CODE__BAD_INPUT, "\"%.80s\" is no name for a backup", name);
    g_autofree char *directory = g_path_get_dirname(store->name);
    g_autofree char *path = g_build_filename(directory, name, NULL);
    bool done = store_copy(&(struct copy){ COPY_BACKUP, store->name, path, time(NULL) }, error);
    if (!done)
        unlink(path);
    return done;
}
