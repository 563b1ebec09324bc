/* Writing. A batch is a list of statements with their arguments, gathered on the loop. */
#include <openssl/sha.h>

#include "base/fault.h"
#include "model/job.h"
#include "store/backend.h"
#include "store/document.h"
#include "store/environments.h"
#include "store/notifications.h"
#include "store/outages.h"
#include "store/purge.h"
#include "store/resizes.h"
#include "store/store.h"
#include "store/transactions.h"

enum { BALLAST_BYTES = 512 << 10, PURGED_TRANSACTIONS = 50000 };

/* The arguments of SQL_SUBMISSION_PUT. From the script on, a change holds the content itself. */
enum { SUBMISSION_FIRST_CONTENT = 4, SUBMISSION_ENVIRONMENT = 5, SUBMISSION_ARGUMENTS = 7 };

struct change {
    struct change *next;
    enum statement statement;
    struct value arguments[];
};

struct batch {
    struct arena *arena;
    GPtrArray *held; /* GBytes that arguments point into. */
    struct change *first;
    struct change **end;
    bool needs_free_space;
    bool wipes_log;
    bool checkpoints;
};

struct batch *batch_new(void)
{
    struct batch *batch = g_new0(struct batch, 1);
    batch->arena = arena_new();
    batch->held = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    batch->end = &batch->first;
    return batch;
}

void batch_free(struct batch *batch)
{
    if (!batch)
        return;
    arena_free(batch->arena);
    g_ptr_array_unref(batch->held);
    g_free(batch);
}

bool batch_is_empty(const struct batch *batch)
{
    return !batch->first && !batch->needs_free_space && !batch->wipes_log && !batch->checkpoints;
}

bool batch_has_changes(const struct batch *batch)
{
    return batch->first;
}

static void change_add(struct batch *batch, enum statement statement, const struct value *arguments,
                       size_t size)
{
    struct change *change = arena_alloc(batch->arena, sizeof(*change) + size);
    *change = (struct change){ .statement = statement };
    memcpy(change->arguments, arguments, size);
    *batch->end = change;
    batch->end = &change->next;
}

#define CHANGE_ADD(batch, statement, ...)                                                          \
    change_add(batch, statement, VALUES(__VA_ARGS__), sizeof(VALUES(__VA_ARGS__)))

static struct value record_pack(struct batch *batch, const void *message)
{
    return value_of_bytes(message_pack_in(message, batch->arena));
}

static struct value bytes_copy(struct batch *batch, ProtobufCBinaryData bytes)
{
    return value_of_bytes(binary_copy_in(bytes, batch->arena));
}

static struct value text_copy(struct batch *batch, const char *text)
{
    return value_of_text(arena_strdup(batch->arena, text));
}

static struct value bytes_hold(struct batch *batch, GBytes *bytes)
{
    g_ptr_array_add(batch->held, g_bytes_ref(bytes));
    return value_of_bytes(binary_borrow(bytes));
}

void batch_identity_put(struct batch *batch, uint64_t epoch, uint64_t last_job_id)
{
    CHANGE_ADD(batch, SQL_IDENTITY_PUT, NUMBER(epoch), NUMBER(last_job_id));
}

void batch_generation_put(struct batch *batch, uint64_t generation)
{
    CHANGE_ADD(batch, SQL_GENERATION_PUT, NUMBER(generation));
}

void batch_submission_put(struct batch *batch, const struct submission *submission,
                          const Payload *payload)
{
    const struct value row[SUBMISSION_ARGUMENTS] = {
        NUMBER(submission->id),
        NUMBER(submission->uid),
        NUMBER(submission->uptime),
        bytes_copy(batch, submission->token),
        bytes_copy(batch, payload->script),
        bytes_copy(batch, payload->environment),
        bytes_copy(batch, payload->invocation),
    };
    change_add(batch, SQL_SUBMISSION_PUT, row, sizeof(row));
}

void batch_job_put(struct batch *batch, const struct job_record *record)
{
    const Job *job = record->job;
    const ArrayPart *array = job->array;
    bool is_final = job_state_is_final(job->state);
    int64_t started = job->run && job->state != JOB__STATE__PENDING ? job->run->start_time : 0;
    const struct value row[JOB_COLUMN_COUNT] = {
        [COLUMN_ID] = NUMBER(job->id),
        [COLUMN_ATTEMPT] = NUMBER(job->attempt),
        [COLUMN_ARRAY_ID] = NUMBER(array ? array->job_id : 0),
        [COLUMN_TASK] = NUMBER(array && !*array->tasks ? (int64_t)array->task : NO_SINGLE_TASK),
        [COLUMN_UID] = NUMBER(job->uid),
        [COLUMN_STATE] = NUMBER(job->state),
        [COLUMN_SUBMITTED] = NUMBER(job->submit_time),
        [COLUMN_ELIGIBLE] = NUMBER(job->eligible_time ?: started),
        [COLUMN_STARTED] = NUMBER(started),
        [COLUMN_ENDED] = NUMBER(is_final ? job->end_time : 0),
        [COLUMN_CLOSED] = NUMBER(is_final && !job->completing ? job->end_time : STILL_OPEN),
        [COLUMN_JOB] = record_pack(batch, job),
        [COLUMN_SHAPE] = bytes_hold(batch, record->shape),
        [COLUMN_DETAILS] = bytes_hold(batch, record->details),
        [COLUMN_STEPS] =
            NUMBER(job->run ? job->run->next_step + job->run->had_interactive_step : 0),
    };
    change_add(batch, SQL_JOB_PUT, row, sizeof(row));
}

void batch_step_put(struct batch *batch, const Step *step, int64_t uptime)
{
    CHANGE_ADD(batch, SQL_STEP_PUT, NUMBER(step->job_id), NUMBER(step->attempt), NUMBER(step->id),
               NUMBER(step->state == JOB__STATE__RUNNING ? STILL_OPEN : uptime),
               record_pack(batch, step));
}

void batch_node_put(struct batch *batch, const NodeRecord *record)
{
    CHANGE_ADD(batch, SQL_NODE_PUT, text_copy(batch, record->name), record_pack(batch, record));
}

void batch_outage_put(struct batch *batch, const Outage *outage)
{
    const struct value row[] = { text_copy(batch, outage->node), NUMBER(outage->start_time),
                                 NUMBER(outage->state), text_copy(batch, outage->reason),
                                 NUMBER(outage->uid) };
    change_add(batch, SQL_OUTAGE_END, row, sizeof(row));
    if (outage->state)
        change_add(batch, SQL_OUTAGE_BEGIN, row, sizeof(row));
}

void batch_outages_purge(struct batch *batch, int64_t time)
{
    CHANGE_ADD(batch, SQL_OUTAGES_DELETE, NUMBER(time));
    CHANGE_ADD(batch, SQL_MAINTENANCE_PRUNE, NUMBER(time));
}

void batch_maintenance_cut(struct batch *batch, int64_t time)
{
    CHANGE_ADD(batch, SQL_MAINTENANCE_CUT, NUMBER(time));
    CHANGE_ADD(batch, SQL_MAINTENANCE_PRUNE, NUMBER(0));
}

void batch_maintenance_put(struct batch *batch, const char *nodes, int64_t start, int64_t end)
{
    CHANGE_ADD(batch, SQL_MAINTENANCE_PUT, text_copy(batch, nodes), NUMBER(start), NUMBER(end));
}

void batch_resize_put(struct batch *batch, const NodeResize *resize)
{
    CHANGE_ADD(batch, SQL_RESIZE_PUT, NUMBER(resize->time), record_pack(batch, resize));
}

void batch_notification_put(struct batch *batch, const Notification *notification)
{
    CHANGE_ADD(batch, SQL_NOTIFICATION_PUT, NUMBER(notification->id),
               record_pack(batch, notification));
}

void batch_notification_drop(struct batch *batch, uint64_t id)
{
    CHANGE_ADD(batch, SQL_NOTIFICATION_DROP, NUMBER(id));
}

void batch_transaction_put(struct batch *batch, const Transaction *transaction)
{
    CHANGE_ADD(batch, SQL_TXN_PUT, NUMBER(transaction->time), record_pack(batch, transaction));
}

void batch_transactions_purge(struct batch *batch, int64_t time)
{
    CHANGE_ADD(batch, SQL_TXNS_DELETE, NUMBER(time), NUMBER(PURGED_TRANSACTIONS));
}

void batch_user_uid_put(struct batch *batch, const char *name, uint32_t uid)
{
    CHANGE_ADD(batch, SQL_USER_UID_PUT, text_copy(batch, name), NUMBER(uid));
}

void batch_entity_put(struct batch *batch, const Entity *entity)
{
    g_autofree char *label = entity_label(entity);
    CHANGE_ADD(batch, SQL_ENTITY_PUT, text_copy(batch, label), record_pack(batch, entity));
}

void batch_reservations_put(struct batch *batch, const Reservations *reservations)
{
    CHANGE_ADD(batch, SQL_RESERVATIONS_PUT, record_pack(batch, reservations));
}

void batch_document_put(struct batch *batch, const void *message)
{
    CHANGE_ADD(batch, SQL_DOCUMENT_PUT,
               text_copy(batch, ((const ProtobufCMessage *)message)->descriptor->name),
               record_pack(batch, message));
}

void batch_usage_put(struct batch *batch, const UsageRecord *record, bool exists)
{
    CHANGE_ADD(batch, exists ? SQL_USAGE_PUT : SQL_USAGE_DELETE, text_copy(batch, record->label),
               record_pack(batch, record));
}

void batch_timeline_put(struct batch *batch, const TimelineEntry *entry)
{
    int64_t base = entry->attempt * TIMELINE_ATTEMPT_SPAN + entry->phase * TIMELINE_PHASE_SPAN;
    CHANGE_ADD(batch, SQL_TIMELINE_PUT, NUMBER(entry->job_id), NUMBER(entry->time),
               text_copy(batch, entry->text), NUMBER(base));
}

void batch_job_purge(struct batch *batch, const struct purge_item *job)
{
    CHANGE_ADD(batch, SQL_JOB_DELETE, NUMBER(job->id));
    CHANGE_ADD(batch, SQL_STEPS_DELETE, NUMBER(job->id));
    CHANGE_ADD(batch, SQL_TIMELINE_DELETE, NUMBER(job->id));
    CHANGE_ADD(batch, SQL_SUBMISSION_DELETE, NUMBER(job->submission));
}

void batch_content_purge(struct batch *batch, const struct purge_item *content)
{
    CHANGE_ADD(batch, SQL_CONTENT_DELETE, NUMBER(content->id), NUMBER(content->submission));
}

void batch_erasure_put(struct batch *batch, const struct erasure *erasure)
{
    if (erasure->details) {
        CHANGE_ADD(batch, SQL_JOB_DETAILS_PUT, NUMBER(erasure->id), NUMBER(erasure->attempt),
                   bytes_hold(batch, erasure->details));
    } else {
        CHANGE_ADD(batch, SQL_ENVIRONMENT_FREE, NUMBER(erasure->id));
        CHANGE_ADD(batch, SQL_ENVIRONMENT_DROP, NUMBER(erasure->id));
    }
}

void batch_log_wipe(struct batch *batch)
{
    batch->wipes_log = true;
}

void batch_checkpoint(struct batch *batch)
{
    batch->checkpoints = true;
}

void batch_free_space_require(struct batch *batch)
{
    batch->needs_free_space = true;
}

/*
 * Replaces the value with the id under which its bytes are stored. An environment's digest has an
 * extra byte, so that its row is never also that of a script, which must outlast it.
 */
static bool content_intern(struct store *store, struct value *content, bool is_environment,
                           GError **error)
{
    /* OpenSSL uses the processor's SHA instructions, which GLib does not. */
    uint8_t digest[SHA256_DIGEST_LENGTH + 1] = { 0 };
    if (!SHA256(content->data, content->number, digest))
        return fault_set(error, FAULT__CODE__SYSTEM, "OpenSSL cannot make a SHA-256 digest");

    const struct value row[] = { { digest, SHA256_DIGEST_LENGTH + is_environment }, *content };
    *content = NUMBER(0);
    if (!database_query(store, SQL_CONTENT_FIND, row, number_take, &content->number, error))
        return false;
    return content->number ||
           (database_run(store, SQL_CONTENT_PUT, row, error) &&
            database_query(store, SQL_CONTENT_FIND, row, number_take, &content->number, error));
}

static bool change_write(struct store *store, const struct change *change, GError **error)
{
    if (change->statement != SQL_SUBMISSION_PUT)
        return database_run(store, change->statement, change->arguments, error);

    struct value row[SUBMISSION_ARGUMENTS];
    memcpy(row, change->arguments, sizeof(row));
    for (size_t i = SUBMISSION_FIRST_CONTENT; i < SUBMISSION_ARGUMENTS; i++)
        if (!content_intern(store, &row[i], i == SUBMISSION_ENVIRONMENT, error))
            return false;
    return database_run(store, SQL_SUBMISSION_PUT, row, error);
}

/* Random, since a disk may compress what it is given. */
static bool ballast_write(struct store *store, GError **error)
{
    g_autofree uint32_t *ballast = g_malloc(BALLAST_BYTES);
    for (size_t i = 0; i < BALLAST_BYTES / sizeof(*ballast); i++)
        ballast[i] = g_random_int();
    return database_run(store, SQL_BALLAST_PUT, VALUES({ ballast, BALLAST_BYTES }), error);
}

static bool changes_write(struct store *store, const struct batch *batch, GError **error)
{
    for (const struct change *change = batch->first; change; change = change->next)
        if (!change_write(store, change, error))
            return false;
    return database_run(store, SQL_COMMIT_COUNT, NULL, error) &&
           (!batch->needs_free_space || ballast_write(store, error));
}

bool store_commit(struct store *store, const struct batch *batch, GError **error)
{
    if (batch->checkpoints && store->backend->checkpoint)
        store->backend->checkpoint(store);
    bool written = transaction_begin(store, error) && changes_write(store, batch, error);
    if (!transaction_end(store, written, error))
        return false;
    if (batch->wipes_log && store->backend->log_wipe)
        store->backend->log_wipe(store);
    return true;
}
