/*
 * A search first asks the indexes which blocks of ids may hold a match, and then reads those blocks
 * in order. So it keeps little however many jobs it finds, sorts no rows, and is not slowed by one
 * old job that still waits.
 */
#include "store/history.h"

#include "base/fault.h"
#include "base/input_limits.h"
#include "base/order.h"
#include "model/job.h"
#include "model/job_filter.h"
#include "model/tasks/coverage.h"
#include "store/database.h"
#include "store/owners.h"

enum { ROWS_PER_READ = 50000 };

struct history {
    const HistoryQuery *query;
    const JobFilter *filter;
    int64_t until;
    struct job_matcher *matcher; /* NULL when the columns alone decide. */
    struct arena *scratch;

    GArray *blocks; /* int64_t, in order. NULL before the first read. */
    guint next_block;
    int64_t next_id;
    int64_t next_attempt;

    /* Tasks that leave a range during the search get rows with new ids. */
    int64_t first_new_id;
    int64_t first_unsearched_id;
    bool has_met_array; /* Since the last blocks were found. */
    struct task_coverage *listed;

    struct page *page; /* These three belong to one read. */
    unsigned rows_seen;
    bool stopped;
};

static bool filter_needs_records(const JobFilter *filter)
{
    return filter->n_jobs || filter->n_groups || filter->n_names || filter->n_partitions ||
           filter->n_accounts || filter->n_qos || filter->n_wckeys || filter->n_reservations ||
           filter->n_licenses || *filter->nodes;
}

struct history *history_new(const HistoryQuery *query, GError **error)
{
    static const JobFilter everything = JOB_FILTER__INIT;
    g_autoptr(History) history = g_new(struct history, 1);
    *history = (struct history){
        .query = query,
        .filter = query->filter ?: &everything,
        .until = query->until ?: INT64_MAX,
        .scratch = arena_new(),
        .listed = task_coverage_new(),
    };
    if (filter_needs_records(history->filter)) {
        JobFilter timeless = *history->filter;
        timeless.n_states = timeless.n_users = 0;
        history->matcher = job_matcher_new(&timeless, error);
        if (!history->matcher)
            return NULL;
    }
    return g_steal_pointer(&history);
}

void history_free(struct history *history)
{
    if (!history)
        return;
    g_clear_pointer(&history->matcher, job_matcher_free);
    g_clear_pointer(&history->blocks, g_array_unref);
    arena_free(history->scratch);
    task_coverage_free(history->listed);
    g_free(history);
}

static enum row_verdict block_take(struct row *row, void *blocks)
{
    int64_t block = row_number(row, 0);
    g_array_append_val(blocks, block);
    return ROW_NEXT;
}

static bool task_blocks_find(struct store *store, uint64_t array_id, int64_t first, int64_t last,
                             GArray *blocks, GError **error)
{
    return database_query(store, SQL_BLOCKS_OF_TASKS,
                          VALUES(NUMBER(array_id), NUMBER(first), NUMBER(last)), block_take, blocks,
                          error);
}

static bool ref_blocks_find(struct store *store, const JobRef *ref, GArray *blocks, GError **error)
{
    if (ref->id > INT64_MAX - BLOCK_IDS)
        return true;
    int64_t own_block = (int64_t)ref->id / BLOCK_IDS;
    g_array_append_val(blocks, own_block);

    uint32_t first = 0;
    uint32_t last = MAX_ARRAY_INDEX;
    g_autoptr(TaskSet) tasks = *ref->tasks ? task_set_parse(ref->tasks, NULL, NULL) : NULL;
    if (tasks && task_set_next(tasks, 0, &first))
        last = task_set_max(tasks);
    return task_blocks_find(store, ref->id, NO_SINGLE_TASK, NO_SINGLE_TASK, blocks, error) &&
           task_blocks_find(store, ref->id, first, last, blocks, error);
}

static const char *filter_user_name(const JobFilter *filter, size_t index)
{
    return index < filter->n_user_names ? filter->user_names[index] : "";
}

/* Appends every uid that the filter's users have had. */
static bool uids_find(const JobFilter *filter, struct store *store, GArray *uids, GError **error)
{
    for (size_t i = 0; i < filter->n_users; i++) {
        const char *name = filter_user_name(filter, i);
        guint first = uids->len;
        if (*name && !store_user_uids_read(store, name, uids, error))
            return false;
        bool is_listed = filter->users[i] == NO_UID;
        if (*name && is_listed && uids->len == first)
            return fault_set(error, FAULT__CODE__INVALID_USER, "there is no user \"%.80s\"", name);
        for (guint j = first; j < uids->len; j++)
            is_listed |= g_array_index(uids, uint32_t, j) == filter->users[i];
        if (!is_listed)
            g_array_append_val(uids, filter->users[i]);
    }
    return true;
}

static bool blocks_find(const struct history *history, struct store *store, GError **error)
{
    const JobFilter *filter = history->filter;
    g_autoptr(GArray) uids = g_array_new(false, false, sizeof(uint32_t));
    if (!uids_find(filter, store, uids, error))
        return false;
    for (size_t i = 0; i < filter->n_jobs; i++)
        if (!ref_blocks_find(store, filter->jobs[i], history->blocks, error))
            return false;
    if (filter->n_jobs)
        return true;

    struct value window[] = { NUMBER(history->query->since), NUMBER(history->until), NUMBER(0) };
    for (guint i = 0; i < uids->len; i++) {
        window[2] = NUMBER(g_array_index(uids, uint32_t, i));
        if (!database_query(store, SQL_BLOCKS_OF_USER, window, block_take, history->blocks, error))
            return false;
    }
    return filter->n_users ||
           database_query(store, SQL_BLOCKS_OF_ALL, window, block_take, history->blocks, error);
}

static bool user_matches(const JobFilter *filter, const struct packed_job *job)
{
    for (size_t i = 0; i < filter->n_users; i++)
        if (packed_job_is_of(job->job, job->uid, filter->users[i], filter_user_name(filter, i)))
            return true;
    return filter->n_users == 0;
}

/* Whether the job was in `state` at some moment of the window. */
static bool state_matches(const struct history *history, struct row *row, Job__State state)
{
    int64_t since = history->query->since;
    int64_t eligible = row_number(row, COLUMN_ELIGIBLE);
    int64_t started = row_number(row, COLUMN_STARTED);
    int64_t ended = row_number(row, COLUMN_ENDED) ?: STILL_OPEN;
    if (state == JOB__STATE__PENDING)
        return eligible && eligible <= history->until && (started ?: ended) > since;
    if (state == JOB__STATE__RUNNING)
        return started && started <= history->until && ended > since;
    if (row_number(row, COLUMN_STATE) != state)
        return false;
    return job_state_is_final(state) ? ended >= since && ended <= history->until
                                     : started <= history->until;
}

static bool window_matches(const struct history *history, struct row *row)
{
    const JobFilter *filter = history->filter;
    for (size_t i = 0; i < filter->n_states; i++)
        if (state_matches(history, row, filter->states[i]))
            return true;
    if (filter->n_states)
        return false;
    int64_t began = row_number(row, filter->n_jobs ? COLUMN_SUBMITTED : COLUMN_ELIGIBLE);
    int64_t ended = row_number(row, COLUMN_ENDED) ?: STILL_OPEN;
    return began && began <= history->until && ended >= history->query->since;
}

/* Says whether a row of an array is new to the listing, and notes the tasks of a waiting range. */
static bool tasks_admit(struct history *history, struct row *row, const struct packed_job *job)
{
    uint64_t array_id = (uint64_t)row_number(row, COLUMN_ARRAY_ID);
    uint32_t first = (uint32_t)row_number(row, COLUMN_TASK);
    bool is_range = row_number(row, COLUMN_TASK) == NO_SINGLE_TASK;
    bool may_divide = is_range && row_number(row, COLUMN_STATE) == JOB__STATE__PENDING;
    bool is_new = (int64_t)job->id >= history->first_new_id;
    g_autoptr(TaskSet) tasks = NULL;
    if (may_divide || (is_range && is_new)) {
        AUTO_MESSAGE Job *record =
            message_unpack(&job__descriptor, job->job.data, job->job.len, NULL);
        tasks = record && record->array ? task_set_parse(record->array->tasks, NULL, NULL) : NULL;
    }
    if (tasks)
        task_set_next(tasks, 0, &first);
    if (is_new && task_coverage_contains(history->listed, array_id, first))
        return false;
    if (tasks && may_divide)
        task_coverage_add(history->listed, array_id, tasks);
    return true;
}

static enum row_verdict job_consider(struct row *row, void *context)
{
    struct history *history = context;
    struct packed_job job = { .id = (uint64_t)row_number(row, COLUMN_ID),
                              .uid = (uint32_t)row_number(row, COLUMN_UID) };
    bool supersedes = !history->query->every_attempt && job.id == page_last_id(history->page);
    if (!supersedes && (page_is_full(history->page) || history->rows_seen++ >= ROWS_PER_READ)) {
        history->next_id = (int64_t)job.id;
        history->next_attempt = row_number(row, COLUMN_ATTEMPT);
        history->stopped = true;
        return ROW_ENOUGH;
    }
    int64_t array_id = row_number(row, COLUMN_ARRAY_ID);
    history->has_met_array |= array_id && array_id < history->first_new_id;
    job.job = row_bytes(row, COLUMN_JOB);
    if (!window_matches(history, row) || !user_matches(history->filter, &job))
        return ROW_NEXT;

    job.shape = row_bytes(row, COLUMN_SHAPE);
    job.details = row_bytes(row, COLUMN_DETAILS);
    job.attempt = (uint32_t)row_number(row, COLUMN_ATTEMPT);
    job.step_count = (uint32_t)row_number(row, COLUMN_STEPS);
    if (history->matcher) {
        arena_reset(history->scratch);
        Job *record = message_unpack(&job__descriptor, job.job.data, job.job.len, history->scratch);
        if (!record)
            return ROW_DAMAGED;
        if (!job_matches(history->matcher, record, job.shape, job.details))
            return ROW_NEXT;
    }
    if (array_id && !tasks_admit(history, row, &job))
        return ROW_NEXT;
    if (supersedes)
        page_last_drop(history->page);
    page_add_packed(history->page, &job);
    return ROW_NEXT;
}

/* Reads on in the next block, which may have been read already if it was found twice. */
static bool block_read(struct history *history, struct store *store, GError **error)
{
    int64_t first_id = g_array_index(history->blocks, int64_t, history->next_block) * BLOCK_IDS;
    int64_t end_id = first_id + BLOCK_IDS;
    const struct value range[] = { NUMBER(MAX(first_id, history->next_id)),
                                   NUMBER(history->next_attempt), NUMBER(end_id) };
    if (!database_query(store, SQL_JOBS_FROM, range, job_consider, history, error))
        return false;
    if (!history->stopped) {
        history->next_block++;
        history->next_id = MAX(history->next_id, end_id);
        history->next_attempt = 0;
    }
    return true;
}

static enum row_verdict next_id_take(struct row *row, void *id)
{
    *(int64_t *)id = row_number(row, 2) + 1;
    return ROW_ENOUGH;
}

static bool next_id_read(struct store *store, int64_t *id, GError **error)
{
    return database_query(store, SQL_IDENTITY_GET, NULL, next_id_take, id, error);
}

static bool search_begin(struct history *history, struct store *store, GError **error)
{
    history->blocks = g_array_new(false, false, sizeof(int64_t));
    if (!next_id_read(store, &history->first_new_id, error) || !blocks_find(history, store, error))
        return false;
    history->first_unsearched_id = history->first_new_id;
    g_array_sort(history->blocks, int64_compare);
    return true;
}

/* Adds the blocks of the ids that have been given meanwhile, if tasks may have moved to them. */
static bool search_extend(struct history *history, struct store *store, GError **error)
{
    if (!history->has_met_array)
        return true;
    history->has_met_array = false;
    int64_t first = history->first_unsearched_id;
    if (!next_id_read(store, &history->first_unsearched_id, error))
        return false;
    for (int64_t block = first / BLOCK_IDS;
         first < history->first_unsearched_id && block * BLOCK_IDS < history->first_unsearched_id;
         block++)
        g_array_append_val(history->blocks, block);
    return true;
}

static bool jobs_read(struct history *history, struct store *store, GError **error)
{
    if (!history->blocks && !search_begin(history, store, error))
        return false;
    history->rows_seen = 0;
    history->stopped = false;
    while (!history->stopped && !history_is_over(history))
        if (!block_read(history, store, error) ||
            (history_is_over(history) && !search_extend(history, store, error)))
            return false;
    return true;
}

bool history_read(struct history *history, struct store *store, struct page *page, GError **error)
{
    history->page = page;
    return (page_has_more_steps(page) || jobs_read(history, store, error)) &&
           page_steps_read(page, store, error) &&
           (!page_wants_timeline(page) || page_timeline_read(page, store, error));
}

bool history_is_over(const struct history *history)
{
    return history->blocks && history->next_block == history->blocks->len;
}
