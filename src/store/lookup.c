/* Reading what a controller needs to start, to launch a job and to resolve a dependency. */
#include <inttypes.h>

#include "base/fault.h"
#include "proto/unpack_fast.h"
#include "store/database.h"
#include "store/store.h"

struct reading {
    const struct store_visitor *visitor;
    const ProtobufCMessageDescriptor *type;
    struct arena *scratch;
};

/* A job is held back until the next row shows that it has no later attempt. */
struct job_reading {
    const struct store_visitor *visitor;
    struct arena *scratch;
    struct job_record held;
};

struct outcome_reading {
    GArray *outcomes;
    struct arena *arena;
    struct arena *scratch;
};

struct payload_reading {
    Payload *payload;
    uint32_t owner;
};

/* The message lasts until the scratch arena is next used. */
static void *column_unpack(struct row *row, int column, const ProtobufCMessageDescriptor *type,
                           struct arena *scratch)
{
    arena_reset(scratch);
    return row_unpack(row, column, type, scratch);
}

static GBytes *column_copy(struct row *row, int column)
{
    ProtobufCBinaryData bytes = row_bytes(row, column);
    return g_bytes_new(bytes.data, bytes.len);
}

static enum row_verdict identity_take(struct row *row, void *identity)
{
    *(struct store_identity *)identity = (struct store_identity){
        .generation = (uint64_t)row_number(row, 0),
        .epoch = (uint64_t)row_number(row, 1),
        .last_job_id = (uint64_t)row_number(row, 2),
        .copied = row_number(row, 3),
    };
    return ROW_ENOUGH;
}

bool store_identity_read(struct store *store, struct store_identity *identity, GError **error)
{
    identity->generation = 0;
    return database_query(store, SQL_IDENTITY_GET, NULL, identity_take, identity, error) &&
           (identity->generation || database_corrupt_fail(store, "it has no identity", error));
}

bool store_commits_read(struct store *store, uint64_t *commits, GError **error)
{
    return database_query(store, SQL_COMMITS_GET, NULL, number_take, commits, error);
}

bool store_uptime_read(struct store *store, int64_t *uptime, GError **error)
{
    return database_query(store, SQL_UPTIME_GET, VALUES(NUMBER(STILL_OPEN)), number_take, uptime,
                          error);
}

static enum row_verdict record_take(struct row *row, void *context)
{
    const struct reading *reading = context;
    const struct store_visitor *visitor = reading->visitor;
    const ProtobufCMessageDescriptor *type = reading->type;
    /* A step's row begins with its job's id, which names it if it is damaged. */
    const void *record = column_unpack(row, type == &step__descriptor, type, reading->scratch);
    if (!record)
        return ROW_DAMAGED;
    if (type == &node_record__descriptor)
        visitor->node(visitor->context, record);
    else if (type == &entity__descriptor)
        visitor->entity(visitor->context, record);
    else if (type == &reservations__descriptor)
        visitor->reservations(visitor->context, record);
    else if (type == &usage_record__descriptor)
        visitor->usage(visitor->context, record);
    else
        visitor->step(visitor->context, record);
    return ROW_NEXT;
}

static bool records_read(struct store *store, enum statement statement,
                         const struct value *arguments, const ProtobufCMessageDescriptor *type,
                         const struct store_visitor *visitor, GError **error)
{
    g_autoptr(Arena) scratch = arena_new();
    struct reading reading = { visitor, type, scratch };
    return database_query(store, statement, arguments, record_take, &reading, error);
}

bool store_nodes_read(struct store *store, const struct store_visitor *visitor, GError **error)
{
    return records_read(store, SQL_NODES_GET, NULL, &node_record__descriptor, visitor, error);
}

bool store_entities_read(struct store *store, const struct store_visitor *visitor, GError **error)
{
    return records_read(store, SQL_ENTITIES_GET, NULL, &entity__descriptor, visitor, error);
}

bool store_reservations_read(struct store *store, const struct store_visitor *visitor,
                             GError **error)
{
    return records_read(store, SQL_RESERVATIONS_GET, NULL, &reservations__descriptor, visitor,
                        error);
}

bool store_usage_read(struct store *store, const struct store_visitor *visitor, GError **error)
{
    return records_read(store, SQL_USAGE_GET, NULL, &usage_record__descriptor, visitor, error);
}

static void held_job_release(struct job_reading *reading, bool is_latest)
{
    if (reading->held.job && is_latest)
        reading->visitor->job(reading->visitor->context, &reading->held);
    g_bytes_unref(reading->held.shape);
    g_bytes_unref(reading->held.details);
    arena_reset(reading->scratch);
}

static enum row_verdict job_take(struct row *row, void *context)
{
    struct job_reading *reading = context;
    const Job *before = reading->held.job;
    held_job_release(reading, before && before->id != (uint64_t)row_number(row, 0));
    reading->held = (struct job_record){
        message_unpack_fast(&job__descriptor, row_bytes(row, 1), reading->scratch),
        column_copy(row, 2),
        column_copy(row, 3),
    };
    return reading->held.job ? ROW_NEXT : ROW_DAMAGED;
}

bool store_jobs_read(struct store *store, int64_t since, const struct store_visitor *visitor,
                     GError **error)
{
    g_autoptr(Arena) scratch = arena_new();
    struct job_reading reading = { visitor, scratch };
    bool is_read =
        database_query(store, SQL_JOBS_OPEN, VALUES(NUMBER(since)), job_take, &reading, error);
    held_job_release(&reading, is_read);
    return is_read;
}

bool store_steps_read(struct store *store, int64_t since, const struct store_visitor *visitor,
                      GError **error)
{
    return records_read(store, SQL_STEPS_OPEN, VALUES(NUMBER(since)), &step__descriptor, visitor,
                        error);
}

static enum row_verdict submission_take(struct row *row, void *context)
{
    struct reading *reading = context;
    struct submission submission = {
        .id = (uint64_t)row_number(row, 0),
        .uid = (uint32_t)row_number(row, 1),
        .uptime = row_number(row, 2),
        .token = row_bytes(row, 3),
    };
    reading->visitor->submission(reading->visitor->context, &submission);
    return ROW_NEXT;
}

bool store_submissions_read(struct store *store, int64_t since, const struct store_visitor *visitor,
                            GError **error)
{
    struct reading reading = { visitor };
    return database_query(store, SQL_SUBMISSIONS_GET, VALUES(NUMBER(since)), submission_take,
                          &reading, error);
}

static const char *tasks_text(const ArrayPart *array, struct arena *arena)
{
    if (!array)
        return "";
    char task[sizeof("4294967295")];
    g_snprintf(task, sizeof(task), "%u", array->task);
    return arena_strdup(arena, *array->tasks ? array->tasks : task);
}

static enum row_verdict outcome_take(struct row *row, void *context)
{
    struct outcome_reading *reading = context;
    if (!row_number(row, COLUMN_ENDED))
        return ROW_NEXT;
    const Job *job = column_unpack(row, COLUMN_JOB, &job__descriptor, reading->scratch);
    if (!job)
        return ROW_DAMAGED;
    struct stored_outcome outcome = {
        .job_id = job->id,
        .array_job_id = job->array ? job->array->job_id : 0,
        .tasks = tasks_text(job->array, reading->arena),
        .state = job->state,
        .wait_status = job->wait_status,
        .start_time = row_number(row, COLUMN_STARTED),
        .end_time = job->end_time,
        .owner.user = { job->uid,
                        job->user_has_changed ? NULL : arena_strdup(reading->arena, job->user) },
        .owner.account = arena_strdup(reading->arena, job->terms ? job->terms->account : ""),
    };
    g_array_append_val(reading->outcomes, outcome);
    return ROW_NEXT;
}

bool store_outcomes_read(struct store *store, uint64_t id, GArray *outcomes, struct arena *arena,
                         GError **error)
{
    g_autoptr(Arena) scratch = arena_new();
    struct outcome_reading reading = { outcomes, arena, scratch };
    return database_query(store, SQL_JOBS_OF_ID, VALUES(NUMBER(id)), outcome_take, &reading, error);
}

static enum row_verdict payload_take(struct row *row, void *context)
{
    struct payload_reading *reading = context;
    Payload borrowed = PAYLOAD__INIT;
    borrowed.script = row_bytes(row, 1);
    borrowed.environment = row_bytes(row, 2);
    borrowed.invocation = row_bytes(row, 3);
    reading->owner = (uint32_t)row_number(row, 0);
    reading->payload = message_copy(&borrowed);
    return ROW_ENOUGH;
}

Payload *store_payload_read(struct store *store, uint64_t job_id, uint32_t *owner, GError **error)
{
    struct payload_reading reading = { 0 };
    if (database_query(store, SQL_SUBMISSION_GET, VALUES(NUMBER(job_id)), payload_take, &reading,
                       error) &&
        !reading.payload)
        fault_set(error, FAULT__CODE__INVALID_JOB, "there is no job %" PRIu64, job_id);
    *owner = reading.owner;
    return reading.payload;
}
