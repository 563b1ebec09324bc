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

static struct value bytes_copy(struct batch *batch, ProtobufCBinaryData bytes)
{
    return value_of_bytes(binary_copy_in(bytes, batch->arena));
}

static struct value text_copy(struct batch *batch, const char *text)
{
    return (struct value){ arena_strdup(batch->arena, text), (int64_t)strlen(text) };
}

static struct value bytes_hold(struct batch *batch, GBytes *bytes)
{
    g_ptr_array_add(batch->held, g_bytes_ref(bytes));
    return value_of_bytes(binary_borrow(bytes));
}

void batch_identity_put(struct batch *batch, uint64_t epoch, uint64_t last_job_id)
{
    const struct value row[] = { NUMBER(epoch), NUMBER(last_job_id) };
    change_add(batch, SQL_IDENTITY_PUT, row, sizeof(row));
}

void batch_generation_put(struct batch *batch, uint64_t generation)
{
    const struct value value = NUMBER(generation);
    change_add(batch, SQL_GENERATION_PUT, &value, sizeof(value));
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
        [COLUMN_JOB] = value_of_bytes(message_pack_in(job, batch->arena)),
        [COLUMN_SHAPE] = bytes_hold(batch, record->shape),
        [COLUMN_DETAILS] = bytes_hold(batch, record->details),
        [COLUMN_STEPS] =
            NUMBER(job->run ? job->run->next_step + job->run->had_interactive_step : 0),
    };
    change_add(batch, SQL_JOB_PUT, row, sizeof(row));
}

void batch_step_put(struct batch *batch, const Step *step, int64_t uptime)
{
    const struct value row[] = {
        NUMBER(step->job_id),
        NUMBER(step->attempt),
        NUMBER(step->id),
        NUMBER(step->state == JOB__STATE__RUNNING ? STILL_OPEN : uptime),
        value_of_bytes(message_pack_in(step, batch->arena)),
    };
    change_add(batch, SQL_STEP_PUT, row, sizeof(row));
}

void batch_node_put(struct batch *batch, const NodeRecord *record)
{
    const struct value row[] = { text_copy(batch, record->name),
                                 value_of_bytes(message_pack_in(record, batch->arena)) };
    change_add(batch, SQL_NODE_PUT, row, sizeof(row));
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
    const struct value cutoff = NUMBER(time);
    change_add(batch, SQL_OUTAGES_DELETE, &cutoff, sizeof(cutoff));
    change_add(batch, SQL_MAINTENANCE_PRUNE, &cutoff, sizeof(cutoff));
}

void batch_maintenance_cut(struct batch *batch, int64_t time)
{
    const struct value end = NUMBER(time), no_cutoff = NUMBER(0);
    change_add(batch, SQL_MAINTENANCE_CUT, &end, sizeof(end));
    change_add(batch, SQL_MAINTENANCE_PRUNE, &no_cutoff, sizeof(no_cutoff));
}

void batch_maintenance_put(struct batch *batch, const char *nodes, int64_t start, int64_t end)
{
    const struct value row[] = { text_copy(batch, nodes), NUMBER(start), NUMBER(end) };
    change_add(batch, SQL_MAINTENANCE_PUT, row, sizeof(row));
}

void batch_resize_put(struct batch *batch, const NodeResize *resize)
{
    const struct value row[] = { NUMBER(resize->time),
                                 value_of_bytes(message_pack_in(resize, batch->arena)) };
    change_add(batch, SQL_RESIZE_PUT, row, sizeof(row));
}

void batch_notification_put(struct batch *batch, const Notification *notification)
{
    const struct value row[] = { NUMBER(notification->id),
                                 value_of_bytes(message_pack_in(notification, batch->arena)) };
    change_add(batch, SQL_NOTIFICATION_PUT, row, sizeof(row));
}

void batch_notification_drop(struct batch *batch, uint64_t id)
{
    const struct value value = NUMBER(id);
    change_add(batch, SQL_NOTIFICATION_DROP, &value, sizeof(value));
}

void batch_transaction_put(struct batch *batch, const Transaction *transaction)
{
    const struct value row[] = { NUMBER(transaction->time),
                                 value_of_bytes(message_pack_in(transaction, batch->arena)) };
    change_add(batch, SQL_TXN_PUT, row, sizeof(row));
}

void batch_transactions_purge(struct batch *batch, int64_t time)
{
    const struct value row[] = { NUMBER(time), NUMBER(PURGED_TRANSACTIONS) };
    change_add(batch, SQL_TXNS_DELETE, row, sizeof(row));
}

void batch_user_uid_put(struct batch *batch, const char *name, uint32_t uid)
{
    const struct value row[] = { text_copy(batch, name), NUMBER(uid) };
    change_add(batch, SQL_USER_UID_PUT, row, sizeof(row));
}

void batch_entity_put(struct batch *batch, const Entity *entity)
{
    g_autofree char *label = entity_label(entity);
    const struct value row[] = { text_copy(batch, label),
                                 value_of_bytes(message_pack_in(entity, batch->arena)) };
    change_add(batch, SQL_ENTITY_PUT, row, sizeof(row));
}

void batch_reservations_put(struct batch *batch, const Reservations *reservations)
{
    const struct value record = value_of_bytes(message_pack_in(reservations, batch->arena));
    change_add(batch, SQL_RESERVATIONS_PUT, &record, sizeof(record));
}

void batch_document_put(struct batch *batch, const void *message)
{
    const struct value row[] = {
        text_copy(batch, ((const ProtobufCMessage *)message)->descriptor->name),
        value_of_bytes(message_pack_in(message, batch->arena)),
    };
    change_add(batch, SQL_DOCUMENT_PUT, row, sizeof(row));
}

void batch_usage_put(struct batch *batch, const UsageRecord *record, bool exists)
{
    const struct value row[] = { text_copy(batch, record->label),
                                 value_of_bytes(message_pack_in(record, batch->arena)) };
    change_add(batch, exists ? SQL_USAGE_PUT : SQL_USAGE_DELETE, row, sizeof(row));
}

void batch_timeline_put(struct batch *batch, const TimelineEntry *entry)
{
    int64_t base = entry->attempt * TIMELINE_ATTEMPT_SPAN + entry->phase * TIMELINE_PHASE_SPAN;
    const struct value row[] = { NUMBER(entry->job_id), NUMBER(entry->time),
                                 text_copy(batch, entry->text), NUMBER(base) };
    change_add(batch, SQL_TIMELINE_PUT, row, sizeof(row));
}

void batch_job_purge(struct batch *batch, const struct purge_item *job)
{
    const struct value id = NUMBER(job->id), submission = NUMBER(job->submission);
    change_add(batch, SQL_JOB_DELETE, &id, sizeof(id));
    change_add(batch, SQL_STEPS_DELETE, &id, sizeof(id));
    change_add(batch, SQL_TIMELINE_DELETE, &id, sizeof(id));
    change_add(batch, SQL_SUBMISSION_DELETE, &submission, sizeof(submission));
}

void batch_content_purge(struct batch *batch, const struct purge_item *content)
{
    const struct value row[] = { NUMBER(content->id), NUMBER(content->submission) };
    change_add(batch, SQL_CONTENT_DELETE, row, sizeof(row));
}

void batch_erasure_put(struct batch *batch, const struct erasure *erasure)
{
    const struct value id = NUMBER(erasure->id);
    if (erasure->details) {
        const struct value row[] = { id, NUMBER(erasure->attempt),
                                     bytes_hold(batch, erasure->details) };
        change_add(batch, SQL_JOB_DETAILS_PUT, row, sizeof(row));
    } else {
        change_add(batch, SQL_ENVIRONMENT_FREE, &id, sizeof(id));
        change_add(batch, SQL_ENVIRONMENT_DROP, &id, sizeof(id));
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
