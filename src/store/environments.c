#include "store/environments.h"

#include "base/fault.h"
#include "store/database.h"
#include "store/submit_line.h"

struct walk_reading {
    struct environment_walk *walk;
    GArray *ids;
};

/* The rows of one submission's jobs, which come in order of id and attempt. */
struct ending_reading {
    int64_t cutoff;
    GArray *erasures;
    uint64_t job_id; /* These two are of the last row. */
    bool is_completed;
    bool has_failure; /* Among the latest attempts of the jobs before that one. */
    int64_t last_closed;
};

static enum row_verdict submission_take(struct row *row, void *context)
{
    struct walk_reading *reading = context;
    *reading->walk = (struct environment_walk){ row_number(row, 0), row_number(row, 1) };
    uint64_t id = (uint64_t)reading->walk->submission;
    g_array_append_val(reading->ids, id);
    return ROW_NEXT;
}

bool store_environments_walk(struct store *store, struct environment_walk *walk, GArray *ids,
                             GError **error)
{
    return database_query(
        store, SQL_ENVIRONMENTS_FROM,
        VALUES(NUMBER(walk->content), NUMBER(walk->submission), NUMBER(ENVIRONMENT_SLICE)),
        submission_take, &(struct walk_reading){ walk, ids }, error);
}

static void erasure_clear(void *erasure)
{
    g_bytes_unref(((struct erasure *)erasure)->details);
}

GArray *erasures_new(void)
{
    GArray *erasures = g_array_new(false, false, sizeof(struct erasure));
    g_array_set_clear_func(erasures, erasure_clear);
    return erasures;
}

/* NULL if there is nothing to take out. */
static GBytes *details_redact(ProtobufCBinaryData packed)
{
    static const char option[] = "--export";
    if (!packed.len || !memmem(packed.data, packed.len, option, strlen(option)))
        return NULL;
    AUTO_MESSAGE Details *details =
        message_unpack(&details__descriptor, packed.data, packed.len, NULL);
    g_autofree char *line = details ? submit_line_redact(details) : NULL;
    if (!line)
        return NULL;
    message_text_set(&details->submit_line, line);
    return message_pack(details);
}

/* The tasks of an array mostly have the same details, and then share one copy. */
static void details_erase(GArray *erasures, uint64_t id, uint32_t attempt,
                          ProtobufCBinaryData packed)
{
    g_autoptr(GBytes) details = details_redact(packed);
    if (!details)
        return;
    GBytes *last =
        erasures->len ? g_array_index(erasures, struct erasure, erasures->len - 1).details : NULL;
    struct erasure erasure = { id, attempt,
                               g_bytes_ref(last && g_bytes_equal(last, details) ? last : details) };
    g_array_append_val(erasures, erasure);
}

static bool environment_is_due(const struct ending_reading *reading)
{
    return reading->has_failure ? reading->last_closed < reading->cutoff
                                : reading->last_closed != STILL_OPEN;
}

static enum row_verdict attempt_take(struct row *row, void *context)
{
    struct ending_reading *reading = context;
    uint64_t id = (uint64_t)row_number(row, 0);
    reading->has_failure |= id != reading->job_id && !reading->is_completed;
    reading->job_id = id;
    reading->is_completed = row_number(row, 2) == JOB__STATE__COMPLETED;
    reading->last_closed = MAX(reading->last_closed, row_number(row, 3));
    if (!environment_is_due(reading))
        return ROW_ENOUGH;
    details_erase(reading->erasures, id, (uint32_t)row_number(row, 1), row_bytes(row, 4));
    return ROW_NEXT;
}

bool store_erasures_find(struct store *store, uint64_t submission, int64_t cutoff, GArray *erasures,
                         GError **error)
{
    guint before = erasures->len;
    struct ending_reading reading = { cutoff, erasures, .is_completed = true };
    bool is_read = database_query(store, SQL_JOB_ENDINGS, VALUES(NUMBER(submission)), attempt_take,
                                  &reading, error);
    reading.has_failure |= !reading.is_completed;
    struct erasure own = { submission };
    if (is_read && environment_is_due(&reading))
        g_array_append_val(erasures, own);
    else
        g_array_set_size(erasures, before);
    return is_read;
}

bool store_environment_check(struct store *store, uint64_t submission, GError **error)
{
    int64_t content = -1;
    return database_query(store, SQL_ENVIRONMENT_FIND, VALUES(NUMBER(submission)), number_take,
                          &content, error) &&
           (content || fault_set(error, FAULT__CODE__INVALID_JOB,
                                 "its environment was dropped when it left the queue, so it must "
                                 "be submitted again"));
}
