/* The store, on a real database: SQLite, or the empty one of PostgreSQL at $STORE_URL. */
#include <glib/gstdio.h>
#include <signal.h>
#include <sqlite3.h>
#include <sys/resource.h>

#include "base/fault.h"
#include "base/input_limits.h"
#include "model/job.h"
#include "store/backend.h"
#include "store/environments.h"
#include "store/history.h"
#include "store/lease.h"
#include "store/outages.h"
#include "store/purge.h"
#include "store/schema.h"
#include "store/submit_line.h"

enum { ADA = 4101, BOB = 4102 };

struct lab {
    char *dir;
    char *path;
    const char *place;
    struct store *store;
    struct batch *batch;
};

struct sketch {
    uint64_t id;
    uint32_t attempt;
    uint32_t uid;
    Job__State state;
    int64_t eligible, start, end;
    bool completing;
    uint64_t array;
    uint32_t task;
    const char *tasks;
    const char *name;
    uint32_t steps;
};

static void lab_open(struct lab *lab, const void *unused)
{
    lab->dir = g_dir_make_tmp("drover-store-XXXXXX", NULL);
    lab->path = g_build_filename(lab->dir, STORE_FILE, NULL);
    lab->place = g_getenv("STORE_URL") ?: lab->dir;
    g_autoptr(GError) error = NULL;
    lab->store = store_open(lab->place, STORE_WRITE, &error);
    g_assert_no_error(error);
    lab->batch = batch_new();
}

static void lab_close(struct lab *lab, const void *unused)
{
    batch_free(lab->batch);
    if (store_is_shared(lab->place))
        g_assert_true(lab->store->backend->script_run(
            lab->store, "DROP SCHEMA public CASCADE; CREATE SCHEMA public", NULL));
    store_close(lab->store);
    g_remove(lab->path);
    g_assert_cmpint(g_rmdir(lab->dir), ==, 0);
    g_free(lab->path);
    g_free(lab->dir);
}

static void commit(struct lab *lab)
{
    g_autoptr(GError) error = NULL;
    store_commit(lab->store, lab->batch, &error);
    g_assert_no_error(error);
    batch_free(lab->batch);
    lab->batch = batch_new();
}

/* Runs SQL behind the store's back, and returns its first value. */
static int64_t sql(const struct lab *lab, const char *text)
{
    sqlite3 *database;
    sqlite3_stmt *query;
    sqlite3_open(lab->path, &database);
    g_assert_cmpint(sqlite3_prepare_v2(database, text, -1, &query, NULL), ==, SQLITE_OK);
    int64_t value = sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int64(query, 0) : 0;
    g_assert_cmpint(sqlite3_finalize(query), ==, SQLITE_OK);
    sqlite3_close(database);
    return value;
}

/* The same on the store's own connection. */
static int64_t number_get(const struct lab *lab, const char *text)
{
    int64_t number = -1;
    g_autoptr(GError) error = NULL;
    lab->store->backend->query(lab->store, text, NULL, number_take, &number, &error);
    g_assert_no_error(error);
    return number;
}

static void job_put(struct lab *lab, struct sketch sketch)
{
    Terms terms = TERMS__INIT;
    terms.name = (char *)(sketch.name ?: "job");
    Run run = RUN__INIT;
    run.start_time = sketch.start;
    run.next_step = sketch.steps;
    ArrayPart array = ARRAY_PART__INIT;
    array.job_id = sketch.array;
    array.task = sketch.task;
    array.tasks = (char *)(sketch.tasks ?: "");
    Job job = JOB__INIT;
    job.id = sketch.id;
    job.attempt = sketch.attempt;
    job.uid = sketch.uid ?: ADA;
    job.state = sketch.state;
    job.completing = sketch.completing;
    job.submit_time = 100;
    job.eligible_time = sketch.eligible;
    job.end_time = sketch.end;
    job.terms = &terms;
    job.run = sketch.start ? &run : NULL;
    job.array = sketch.array ? &array : NULL;
    Details details = DETAILS__INIT;
    details.work_dir = "/data";
    details.submit_line = "sbatch --export=SECRET=1";
    g_autoptr(GBytes) shape = g_bytes_new(NULL, 0);
    g_autoptr(GBytes) packed = message_pack(&details);
    batch_job_put(lab->batch, &(struct job_record){ &job, shape, packed });
}

static ProtobufCBinaryData binary(const char *text)
{
    return (ProtobufCBinaryData){ strlen(text), (uint8_t *)text };
}

static void submission_put(struct lab *lab, uint64_t id, int64_t time, const char *script)
{
    Payload payload = PAYLOAD__INIT;
    payload.script = binary(script);
    payload.environment = binary("A=1");
    batch_submission_put(lab->batch, &(struct submission){ id, ADA, time, binary("token") },
                         &payload);
}

static void job_note(void *text, const struct job_record *record)
{
    const Job *job = record->job;
    g_string_append_printf(text, job->attempt ? "%d.%u " : "%d ", (int)job->id, job->attempt);
}

static struct page *page_for(uint32_t uid, const JobParts *parts)
{
    Caller caller = CALLER__INIT;
    caller.uid = uid;
    return page_new(parts, &(struct actor){ &caller, uid == 0 });
}

/* `expected` lists ids, with any attempt after a dot. Returns the number of pages. */
static int history_expect(struct lab *lab, const HistoryQuery *query, const char *expected)
{
    g_autoptr(Store) reader = store_open(lab->place, STORE_READ, NULL);
    g_autoptr(History) history = history_new(query, NULL);
    g_autoptr(Page) page = page_for(ADA, NULL);
    g_autoptr(GString) found = g_string_new(NULL);
    int pages = 0;
    for (; !history_is_over(history); pages++) {
        page_clear(page);
        g_assert_true(history_read(history, reader, page, NULL));
        JobPage message = page_message(page);
        for (size_t i = 0; i < message.n_jobs; i++) {
            AUTO_MESSAGE Job *job = job__unpack(NULL, message.jobs[i].len, message.jobs[i].data);
            job_note(found, &(struct job_record){ job });
        }
        /* A reader that rests between pages must not keep the log from being emptied. */
        if (!store_is_shared(lab->place))
            g_assert_cmpint(sql(lab, "PRAGMA wal_checkpoint(TRUNCATE)"), ==, 0);
    }
    g_assert_cmpstr(g_strchomp(found->str), ==, expected);
    return pages;
}

static void test_identity(struct lab *lab, const void *unused)
{
    struct store_identity first;
    struct store_identity second;
    g_assert_true(store_identity_read(lab->store, &first, NULL));
    batch_identity_put(lab->batch, 3, 1007);
    batch_identity_put(lab->batch, 4, 0);
    commit(lab);

    store_close(lab->store);
    lab->store = store_open(lab->place, STORE_WRITE, NULL);
    g_assert_true(store_identity_read(lab->store, &second, NULL));
    g_assert_cmpuint(first.generation, !=, 0);
    g_assert_cmpuint(second.generation, ==, first.generation);
    g_assert_cmpuint(second.epoch, ==, 4);
    g_assert_cmpuint(second.last_job_id, ==, 1007);
}

static void test_privacy(struct lab *lab, const void *unused)
{
    g_autofree char *log = g_strconcat(lab->path, "-wal", NULL);
    GStatBuf file;
    g_assert_cmpint(g_stat(log, &file), ==, 0);
    g_assert_cmpint(file.st_mode & 0777, ==, 0600);
}

static void refusal_expect(const struct lab *lab, const char *words)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(store_open(lab->dir, STORE_WRITE, &error));
    g_assert_nonnull(strstr(error->message, lab->path));
    g_assert_nonnull(strstr(error->message, words));
}

static void test_other_stores(struct lab *lab, const void *unused)
{
    store_close(g_steal_pointer(&lab->store));
    sql(lab, "PRAGMA user_version = 99");
    refusal_expect(lab, "schema version 99");
    sql(lab, "PRAGMA application_id = 0");
    refusal_expect(lab, "not a store of Drover's");
    g_assert_true(g_file_set_contents(lab->path, "some other program's text", -1, NULL));
    refusal_expect(lab, "not a database");
}

static void submission_note(void *text, const struct submission *submission)
{
    g_assert_cmpmem(submission->token.data, submission->token.len, "token", 5);
    g_string_append_printf(text, "%d ", (int)submission->id);
}

static int64_t uptime_get(struct lab *lab)
{
    int64_t uptime = -1;
    g_assert_true(store_uptime_read(lab->store, &uptime, NULL));
    return uptime;
}

static void test_payloads(struct lab *lab, const void *unused)
{
    g_assert_cmpint(uptime_get(lab), ==, 0);
    submission_put(lab, 1, 1000, "first");
    submission_put(lab, 2, 1500, "second");
    submission_put(lab, 3, 2000, "first");
    job_put(lab, (struct sketch){ 4, .array = 2, .task = 7 });
    job_put(lab, (struct sketch){ 4, 1, .array = 2, .task = 7 }); /* It has been requeued. */
    commit(lab);
    /* Two scripts, one environment and the empty invocation. */
    g_assert_cmpint(number_get(lab, "SELECT count(*) FROM content"), ==, 4);

    uint32_t owner;
    AUTO_MESSAGE Payload *payload = store_payload_read(lab->store, 4, &owner, NULL);
    g_assert_cmpmem(payload->script.data, payload->script.len, "second", 6);
    g_assert_cmpmem(payload->environment.data, payload->environment.len, "A=1", 3);
    g_assert_cmpuint(owner, ==, ADA);
    g_autoptr(GError) error = NULL;
    g_assert_null(store_payload_read(lab->store, 5, &owner, &error));
    g_assert_error(error, FAULT_DOMAIN, FAULT__CODE__INVALID_JOB);

    g_autoptr(GString) recent = g_string_new(NULL);
    struct store_visitor visitor = { .submission = submission_note, .context = recent };
    g_assert_true(store_submissions_read(lab->store, 1500, &visitor, NULL));
    g_assert_cmpstr(recent->str, ==, "3 2 ");
    g_assert_cmpint(uptime_get(lab), ==, 2000);
}

static void story_put(struct lab *lab)
{
    const struct sketch story[] = {
        { 1, 0, ADA, JOB__STATE__COMPLETED, 100, 110, 120 },
        { 2, 0, BOB, JOB__STATE__FAILED, 100, 150, 200, .name = "odd" },
        { 3, 0, ADA, JOB__STATE__RUNNING, 100, 180, 9999 },
        { 4, 0, ADA, JOB__STATE__PENDING }, /* Held, so never eligible. */
        { 5, 0, BOB, JOB__STATE__PENDING, 190 },
        { 6, 0, ADA, JOB__STATE__NODE_FAIL, 100, 105, 130 },
        { 6, 1, ADA, JOB__STATE__COMPLETED, 130, 140, 160 },
        { 7, 0, ADA, JOB__STATE__CANCELLED, 100, 101, 102, .completing = true },
        { 100, 0, ADA, JOB__STATE__CANCELLED, 300, 0, 320, .array = 100, .tasks = "3-9" },
        { 200, 0, ADA, JOB__STATE__COMPLETED, 300, 301, 310, .array = 100, .task = 1 },
        { 900, 0, ADA, JOB__STATE__RUNNING, 300, 301, .array = 100, .task = 2 },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(story); i++) {
        job_put(lab, (struct sketch){ story[i].id, story[i].attempt, story[i].uid,
                                      .array = story[i].array, .tasks = "1-9" });
        job_put(lab, story[i]);
    }
    commit(lab);
}

static void test_restart(struct lab *lab, const void *unused)
{
    story_put(lab);
    g_autoptr(GString) found = g_string_new(NULL);
    struct store_visitor visitor = { .job = job_note, .context = found };
    g_assert_true(store_jobs_read(lab->store, 125, &visitor, NULL));
    g_assert_cmpstr(found->str, ==, "2 3 4 5 6.1 7 100 200 900 ");
    g_string_truncate(found, 0);
    g_assert_true(store_jobs_read(lab->store, 5000, &visitor, NULL));
    g_assert_cmpstr(found->str, ==, "3 4 5 7 900 ");
}

static void test_outcomes(struct lab *lab, const void *unused)
{
    story_put(lab);
    g_autoptr(GArray) outcomes = g_array_new(false, false, sizeof(struct stored_outcome));
    g_autoptr(Arena) arena = arena_new();
    const uint64_t ids[] = { 3, 6, 100, 12345 };
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        g_assert_true(store_outcomes_read(lab->store, ids[i], outcomes, arena, NULL));
    g_autoptr(GString) found = g_string_new(NULL);
    for (guint i = 0; i < outcomes->len; i++) {
        const struct stored_outcome *outcome = &g_array_index(outcomes, struct stored_outcome, i);
        g_string_append_printf(found, "%d[%s]%s ", (int)outcome->job_id, outcome->tasks,
                               job_state_code(outcome->state));
    }
    g_assert_cmpstr(found->str, ==, "6[]CD 100[3-9]CA 200[1]CD ");
}

static void test_history(struct lab *lab, const void *unused)
{
    static const struct {
        int64_t since, until;
        const char *states, *jobs, *name;
        uint32_t uid;
        bool every_attempt;
        const char *expected;
    } cases[] = {
        { .expected = "1 2 3 5 6.1 7 100 200 900" },
        { 125, 185, .expected = "2 3 6.1" },
        { 125, 185, .every_attempt = true, .expected = "2 3 6 6.1" },
        { 400, 500, .expected = "3 5 900" },
        { .uid = BOB, .expected = "2 5" },
        { .name = "odd", .expected = "2" },
        { 115, 115, "R", .expected = "1 6" },
        { 145, 145, "PD", .expected = "2 3" },
        { 400, 400, "PD,R", .expected = "3 5 900" },
        { 0, 159, "CD", .expected = "1" },
        { 121, 200, "CD,F", .expected = "2 6.1" },
        { .jobs = "4,1,4", .expected = "1 4" },
        { .jobs = "100", .expected = "100 200 900" },
        { .jobs = "100_2", .expected = "900" },
        { .jobs = "100_[1,5]", .expected = "100 200" },
        { .jobs = "200", .expected = "200" },
        { .jobs = "100_77,8,9223372036854775807", .expected = "" },
    };
    story_put(lab);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GArray) states = g_array_new(false, false, sizeof(Job__State));
        g_autoptr(GPtrArray) refs = g_ptr_array_new_with_free_func(message_free);
        bool all;
        g_assert_true(job_states_parse(cases[i].states ?: "", states, &all, NULL));
        g_assert_true(job_refs_parse(cases[i].jobs ?: "", refs, NULL));
        JobFilter filter = JOB_FILTER__INIT;
        filter.n_states = states->len;
        filter.states = (void *)states->data;
        filter.n_jobs = refs->len;
        filter.jobs = (JobRef **)refs->pdata;
        filter.n_users = cases[i].uid != 0;
        filter.users = (uint32_t *)&cases[i].uid;
        filter.n_names = cases[i].name != NULL;
        filter.names = (char **)&cases[i].name;
        HistoryQuery query = HISTORY_QUERY__INIT;
        query.filter = &filter;
        query.since = cases[i].since;
        query.until = cases[i].until;
        query.every_attempt = cases[i].every_attempt;
        history_expect(lab, &query, cases[i].expected);
    }
}

static void test_pages(struct lab *lab, const void *unused)
{
    g_autofree char *name = g_strnfill(700, 'n');
    g_autoptr(GString) latest = g_string_new(NULL);
    g_autoptr(GString) every = g_string_new(NULL);
    for (int id = 1; id < 900; id += g_test_rand_int_range(1, 4)) {
        for (uint32_t attempt = 1; attempt <= 3; attempt++) {
            job_put(lab, (struct sketch){ id, attempt, id % 2 ? ADA : BOB, .eligible = 100,
                                          .name = name });
            g_string_append_printf(every, "%d.%u ", id, attempt);
        }
        g_string_append_printf(latest, "%d.3 ", id);
    }
    commit(lab);
    JobFilter filter = JOB_FILTER__INIT;
    filter.n_users = 2;
    filter.users = (uint32_t[]){ BOB, ADA };
    HistoryQuery query = HISTORY_QUERY__INIT;
    query.filter = &filter;
    g_assert_cmpint(history_expect(lab, &query, g_strchomp(latest->str)), >, 2);
    query.every_attempt = true;
    g_assert_cmpint(history_expect(lab, &query, g_strchomp(every->str)), >, 2);
}

static void test_parts(struct lab *lab, const void *unused)
{
    job_put(lab, (struct sketch){ 1, .eligible = 100 });
    TimelineEntry entry = TIMELINE_ENTRY__INIT;
    entry.job_id = 1;
    entry.text = "held";
    batch_timeline_put(lab->batch, &entry);
    entry.text = "released";
    entry.attempt = 70000;
    entry.phase = TIMELINE_ENTRY__PHASE__AFTER_END;
    batch_timeline_put(lab->batch, &entry);
    commit(lab);

    JobParts parts = JOB_PARTS__INIT;
    parts.details = parts.timeline = true;
    const HistoryQuery query = HISTORY_QUERY__INIT;
    const uint32_t readers[] = { ADA, BOB, 0 };
    for (size_t i = 0; i < G_N_ELEMENTS(readers); i++) {
        g_autoptr(Page) page = page_for(readers[i], &parts);
        g_autoptr(History) history = history_new(&query, NULL);
        g_assert_true(history_read(history, lab->store, page, NULL));
        JobPage message = page_message(page);
        g_assert_cmpuint(message.n_shapes, ==, 0);
        g_assert_cmpuint(message.n_timeline, ==, readers[i] == BOB ? 0 : 2);
        if (message.n_timeline) {
            g_assert_cmpstr(message.timeline[1]->text, ==, "released");
            g_assert_cmpuint(message.timeline[1]->attempt, ==, entry.attempt);
            g_assert_cmpint(message.timeline[1]->phase, ==, entry.phase);
        }
        ProtobufCBinaryData packed = message.details[0];
        g_assert_nonnull(memmem(packed.data, packed.len, "/data", 5));
        g_assert_cmpint(!memmem(packed.data, packed.len, "SECRET", 6), ==, readers[i] == BOB);
    }
}

static void test_failed_commit(struct lab *lab, const void *unused)
{
    g_autofree char *script = g_strnfill(1 << 20, '#');
    job_put(lab, (struct sketch){ 1, .eligible = 100 });
    submission_put(lab, 1, 100, script);

    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 256 << 10, usual.rlim_max });
    g_autoptr(GError) error = NULL;
    store_commit(lab->store, lab->batch, &error);
    setrlimit(RLIMIT_FSIZE, &usual);
    g_assert_error(error, FAULT_DOMAIN, FAULT__CODE__STORE);

    const HistoryQuery query = HISTORY_QUERY__INIT;
    history_expect(lab, &query, "");
    commit(lab);
    history_expect(lab, &query, "1");
}

static void step_put(struct lab *lab, uint32_t attempt, uint32_t id, int64_t end)
{
    Step step = STEP__INIT;
    step.job_id = 1;
    step.attempt = attempt;
    step.id = id;
    step.state = end ? JOB__STATE__COMPLETED : JOB__STATE__RUNNING;
    step.end_time = end;
    batch_step_put(lab->batch, &step, end);
}

static void step_note(void *text, const Step *step)
{
    g_string_append_printf(text, "%u:%x ", step->attempt, step->id);
}

static void test_steps(struct lab *lab, const void *unused)
{
    job_put(lab, (struct sketch){ 1, 0, ADA, JOB__STATE__REQUEUED, 100, 100, 200, .steps = 1 });
    job_put(lab, (struct sketch){ 1, 1, ADA, JOB__STATE__RUNNING, 200, 200, .steps = 2 });
    step_put(lab, 0, 0, 150);
    step_put(lab, 1, 1, 0);
    step_put(lab, 1, 0, 0);
    step_put(lab, 1, 0, 300);
    step_put(lab, 1, FIRST_COPY_STEP, 250);
    submission_put(lab, 1, 100, "script");
    commit(lab);
    g_assert_cmpint(uptime_get(lab), ==, 300);

    g_autoptr(GString) text = g_string_new(NULL);
    struct store_visitor visitor = { .step = step_note, .context = text };
    g_assert_true(store_steps_read(lab->store, 250, &visitor, NULL));
    g_assert_cmpstr(text->str, ==, "1:80000000 1:0 1:1 ");

    JobParts parts = JOB_PARTS__INIT;
    parts.steps = true;
    HistoryQuery query = HISTORY_QUERY__INIT;
    g_autoptr(History) history = history_new(&query, NULL);
    g_autoptr(Page) page = page_for(BOB, &parts);
    g_assert_true(history_read(history, lab->store, page, NULL));
    JobPage message = page_message(page);
    g_string_truncate(text, 0);
    for (size_t i = 0; i < message.n_steps; i++) {
        AUTO_MESSAGE Step *step =
            message_unpack(&step__descriptor, message.steps[i].data, message.steps[i].len, NULL);
        step_note(text, step);
    }
    g_assert_cmpstr(text->str, ==, "1:0 1:1 ");
}

static void test_steps_in_parts(struct lab *lab, const void *unused)
{
    enum { STEPS = 1500 };
    g_autofree char *name = g_strnfill(1000, 'n');
    Step step = STEP__INIT;
    step.name = name;
    for (step.job_id = 1; step.job_id <= 3; step.job_id++) {
        uint32_t count = step.job_id == 2 ? STEPS : 2;
        job_put(lab, (struct sketch){ step.job_id, 0, ADA, JOB__STATE__RUNNING, 100, 100,
                                      .steps = count });
        for (step.id = 0; step.id < count; step.id++)
            batch_step_put(lab->batch, &step, 0);
    }
    commit(lab);

    JobParts parts = JOB_PARTS__INIT;
    parts.steps = true;
    const HistoryQuery query = HISTORY_QUERY__INIT;
    g_autoptr(History) history = history_new(&query, NULL);
    g_autoptr(Page) page = page_for(ADA, &parts);
    page_parts_allow(page);
    g_autoptr(GString) shape = g_string_new(NULL);
    uint32_t next_ids[4] = { 0 };
    for (; !history_is_over(history) || page_has_more_steps(page); page_clear(page)) {
        g_assert_true(history_read(history, lab->store, page, NULL));
        JobPage message = page_message(page);
        g_string_append_printf(shape, "%zu%s", message.n_jobs, message.has_more_steps ? "+" : " ");
        for (size_t i = 0; i < message.n_steps; i++) {
            AUTO_MESSAGE Step *each =
                step__unpack(NULL, message.steps[i].len, message.steps[i].data);
            g_assert_cmpuint(each->id, ==, next_ids[each->job_id]++);
        }
    }
    g_assert_cmpstr(shape->str, ==, "2+1+1 1 ");
    g_assert_cmpuint(next_ids[1] + next_ids[2] + next_ids[3], ==, STEPS + 4);
}

/* Between two pages, a task leaves a range that has been listed and one that has not. */
static void test_tasks_that_move(struct lab *lab, const void *unused)
{
    g_autofree char *name = g_strnfill(70000, 'n');
    job_put(lab, (struct sketch){ 1, .eligible = 100, .array = 1, .tasks = "1-9", .name = name });
    job_put(lab, (struct sketch){ 2, .eligible = 100, .array = 2, .tasks = "1-9" });
    batch_identity_put(lab->batch, 0, 2);
    commit(lab);
    const HistoryQuery query = HISTORY_QUERY__INIT;
    g_autoptr(History) history = history_new(&query, NULL);
    g_autoptr(Page) page = page_for(ADA, NULL);
    g_assert_true(history_read(history, lab->store, page, NULL));
    g_assert_cmpuint(page_last_id(page), ==, 1);

    job_put(lab, (struct sketch){ 1, .eligible = 100, .array = 1, .tasks = "2-9" });
    job_put(lab, (struct sketch){ 3, .eligible = 100, .array = 1, .task = 1 });
    job_put(lab, (struct sketch){ 2, .eligible = 100, .array = 2, .tasks = "2-9" });
    job_put(lab, (struct sketch){ 5000, .eligible = 100, .array = 2, .task = 1 });
    batch_identity_put(lab->batch, 0, 5000);
    commit(lab);
    page_clear(page);
    g_assert_true(history_read(history, lab->store, page, NULL));
    g_assert_true(history_is_over(history));
    g_assert_cmpuint(page_message(page).n_jobs, ==, 2);
    g_assert_cmpuint(page_last_id(page), ==, 5000);
}

static void test_purge(struct lab *lab, const void *unused)
{
    submission_put(lab, 1, 100, "old");
    submission_put(lab, 2, 100, "young");
    job_put(lab, (struct sketch){ 1, 0, ADA, JOB__STATE__COMPLETED, 100, 100, 200 });
    job_put(lab, (struct sketch){ 2, 0, BOB, JOB__STATE__COMPLETED, 100, 100, 900 });
    batch_free_space_require(lab->batch);
    commit(lab);

    g_autoptr(GArray) purge_items = g_array_new(false, false, sizeof(struct purge_item));
    g_assert_true(store_old_jobs_find(lab->store, 500, purge_items, NULL));
    g_assert_cmpuint(purge_items->len, ==, 1);
    batch_job_purge(lab->batch, &g_array_index(purge_items, struct purge_item, 0));
    commit(lab);
    g_assert_true(store_unused_contents_find(lab->store, purge_items, NULL));
    g_assert_cmpuint(purge_items->len, ==, 2);
    batch_content_purge(lab->batch, &g_array_index(purge_items, struct purge_item, 1));
    commit(lab);
    history_expect(lab, &(HistoryQuery)HISTORY_QUERY__INIT, "2");
    g_assert_cmpint(number_get(lab, "SELECT count(*) FROM content"), ==, 3);
}

/* The failure comes among many statements, which PostgreSQL is sent without waiting. */
static void test_all_or_nothing(struct lab *lab, const void *unused)
{
    for (uint64_t id = 1; id <= 2000; id++) {
        job_put(lab, (struct sketch){ id, .eligible = 100 });
        if (id == 700 || id == 900)
            submission_put(lab, 1, 100, "the same id twice");
    }
    g_autoptr(GError) error = NULL;
    g_assert_false(store_commit(lab->store, lab->batch, &error));
    g_assert_nonnull(strstr(error->message, "submission"));
    g_assert_cmpint(number_get(lab, "SELECT count(*) FROM job"), ==, 0);

    batch_free(lab->batch);
    lab->batch = batch_new();
    job_put(lab, (struct sketch){ 5, .eligible = 100 });
    commit(lab);
    history_expect(lab, &(HistoryQuery)HISTORY_QUERY__INIT, "5");
}

static void test_migration(struct lab *lab, const void *unused)
{
    job_put(lab, (struct sketch){ 1, .eligible = 100 });
    commit(lab);
    int64_t today = current_schema.version;
    g_autofree const char **steps = g_new0(const char *, today + 2);
    steps[today] = "ALTER TABLE job ADD COLUMN colour INTEGER; UPDATE job SET colour = id + 6";
    steps[today + 1] = "DROP TABLE missing";

    int64_t version;
    g_autoptr(GError) error = NULL;
    g_assert_false(schema_upgrade(lab->store, &(struct schema){ steps, today + 2 }, today, &error));
    g_assert_nonnull(strstr(error->message, "missing"));
    g_assert_true(lab->store->backend->version_read(lab->store, &version, NULL));
    g_assert_cmpint(version, ==, today);

    /* The first step could not be taken again if it had been kept. */
    g_assert_true(schema_upgrade(lab->store, &(struct schema){ steps, today + 1 }, today, NULL));
    g_assert_cmpint(number_get(lab, "SELECT colour FROM job"), ==, 7);
    g_clear_error(&error);
    g_assert_null(store_open(lab->place, STORE_WRITE, &error));
    g_assert_nonnull(strstr(error->message, "run the newer Drover"));
}

/* So that a query which no other test runs here is still in the SQL that both databases read. */
static void test_statements(struct lab *lab, const void *unused)
{
    for (int i = 0; i < STATEMENT_COUNT; i++) {
        g_autofree char *script = g_strdup_printf("PREPARE trial%d AS %s", i, statements[i]);
        g_autoptr(GError) error = NULL;
        if (!lab->store->backend->script_run(lab->store, script, &error))
            g_error("%s: %s", statements[i], error->message);
    }
}

static uint64_t claim(struct store *store, const struct lease *seen, const char *host)
{
    uint64_t epoch;
    g_assert_true(lease_claim(store, seen, host, &epoch, NULL));
    return epoch;
}

static void test_lease(struct lab *lab, const void *unused)
{
    struct lease seen;
    bool is_held;
    g_assert_true(lease_read(lab->store, "a", true, &seen, NULL));
    g_assert_cmpuint(claim(lab->store, &seen, "a.example"), ==, 1);
    g_assert_cmpuint(claim(lab->store, &seen, "b"), ==, 0);

    g_assert_true(lease_read(lab->store, "b", true, &seen, NULL));
    g_assert_cmpstr(seen.holder, ==, "a");
    g_autoptr(Store) idle = store_open_fenced(lab->place, 1, NULL);
    g_autoptr(Store) frozen = store_open_fenced(lab->place, 1, NULL);
    g_assert_true(transaction_begin(frozen, NULL));
    g_assert_true(database_run(frozen, SQL_IDENTITY_PUT, VALUES(NUMBER(1), NUMBER(99)), NULL));
    g_assert_true(lease_renew(lab->store, 1, &is_held, NULL) && is_held);
    g_assert_cmpuint(claim(lab->store, &seen, "b"), ==, 0);

    /* The frozen transaction takes a moment to die. */
    g_assert_true(lease_read(lab->store, "b", true, &seen, NULL));
    while (!claim(lab->store, &seen, "b"))
        g_thread_yield();
    g_assert_true(lease_renew(lab->store, 1, &is_held, NULL) && !is_held);
    g_assert_false(transaction_end(frozen, true, NULL));
    g_autoptr(GError) error = NULL;
    batch_identity_put(lab->batch, 1, 99);
    g_assert_false(store_commit(idle, lab->batch, &error));
    g_assert_nonnull(strstr(error->message, "taken over from epoch 1"));
    g_assert_cmpint(number_get(lab, "SELECT last_job_id FROM identity"), ==, 0);

    g_assert_true(lease_release(lab->store, 1, NULL) &&
                  lease_read(lab->store, "a", true, &seen, NULL));
    g_assert_cmpstr(seen.holder, ==, "b");
    g_assert_true(lease_release(lab->store, 2, NULL) &&
                  lease_read(lab->store, "a", true, &seen, NULL));
    g_assert_cmpstr(seen.holder, ==, "");
}

static void outage_put(struct lab *lab, const char *node, int64_t time, uint32_t state,
                       const char *reason)
{
    Outage outage = OUTAGE__INIT;
    outage.node = (char *)node;
    outage.start_time = time;
    outage.state = state;
    outage.reason = (char *)reason;
    batch_outage_put(lab->batch, &outage);
}

static void outages_expect(struct lab *lab, int64_t since, uint64_t after, const char *expected)
{
    commit(lab);
    OutageQuery query = OUTAGE_QUERY__INIT;
    query.since = since;
    query.after = after;
    AUTO_MESSAGE OutagePage *page = store_outages_read(lab->store, &query, NULL);
    g_assert_nonnull(page);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < page->n_outages; i++) {
        const Outage *outage = page->outages[i];
        g_string_append_printf(text, "%s:%s:%d-%d ", outage->node, outage->reason,
                               (int)outage->start_time, (int)outage->end_time);
    }
    g_assert_cmpstr(g_strchomp(text->str), ==, expected);
}

static void test_outages(struct lab *lab, const void *unused)
{
    outage_put(lab, "a", 5, OUTAGE__STATE__IN_SERVICE, "");
    outage_put(lab, "a", 10, OUTAGE__STATE__DRAIN, "fan");
    outage_put(lab, "b", 15, OUTAGE__STATE__DOWN, "");
    outage_put(lab, "a", 20, OUTAGE__STATE__DRAIN, "fan");
    outage_put(lab, "a", 30, OUTAGE__STATE__DRAIN, "disk");
    outage_put(lab, "a", 40, OUTAGE__STATE__DOWN, "disk");
    outage_put(lab, "a", 35, OUTAGE__STATE__IN_SERVICE, ""); /* The clock was set back. */
    outages_expect(lab, 0, 0, "a:fan:10-30 b::15-0 a:disk:30-40 a:disk:40-40");
    outages_expect(lab, 0, 3, "a:disk:40-40");
    outages_expect(lab, 41, 0, "b::15-0");
    batch_outages_purge(lab->batch, 40);
    outages_expect(lab, 0, 0, "b::15-0 a:disk:30-40 a:disk:40-40");
}

static void environment_put(struct lab *lab, uint64_t id, const char *environment)
{
    Payload payload = PAYLOAD__INIT;
    payload.script = binary("script");
    payload.environment = binary(environment);
    batch_submission_put(lab->batch, &(struct submission){ id, ADA }, &payload);
}

/* Returns whether it was due. */
static bool environment_drop(struct lab *lab, uint64_t id, int64_t cutoff)
{
    g_autoptr(GArray) erasures = erasures_new();
    g_assert_true(store_erasures_find(lab->store, id, cutoff, erasures, NULL));
    for (guint i = 0; i < erasures->len; i++)
        batch_erasure_put(lab->batch, &g_array_index(erasures, struct erasure, i));
    batch_log_wipe(lab->batch);
    commit(lab);
    return !store_environment_check(lab->store, id, NULL);
}

static void test_environments(struct lab *lab, const void *unused)
{
    const Job__State good = JOB__STATE__COMPLETED, bad = JOB__STATE__FAILED;
    environment_put(lab, 1, "shared");
    job_put(lab, (struct sketch){ 1, .state = JOB__STATE__REQUEUED, .end = 150 });
    job_put(lab, (struct sketch){ 1, 1, .state = good, .end = 200 });
    environment_put(lab, 2, "shared");
    job_put(lab, (struct sketch){ 2, .state = bad, .end = 200, .array = 2, .task = 1 });
    job_put(lab, (struct sketch){ 3, .state = good, .end = 300, .array = 2, .task = 0 });
    environment_put(lab, 4, "script");
    job_put(lab, (struct sketch){ 4, .state = good, .end = 200 });
    environment_put(lab, 5, "open");
    job_put(lab, (struct sketch){ 5, .state = good, .end = 200, .completing = true });
    commit(lab);
    const char *contents = "SELECT count(*) FROM content WHERE length(data) > 0";
    g_assert_cmpint(number_get(lab, contents), ==, 4);

    g_assert_true(environment_drop(lab, 1, 0));
    g_assert_cmpint(number_get(lab, contents), ==, 4);
    g_assert_false(environment_drop(lab, 2, 300));
    g_assert_true(environment_drop(lab, 2, 301));
    g_assert_true(environment_drop(lab, 4, 0));
    g_assert_false(environment_drop(lab, 5, 1000));
    g_assert_cmpint(number_get(lab, contents), ==, 2);

    uint32_t owner;
    AUTO_MESSAGE Payload *payload = store_payload_read(lab->store, 4, &owner, NULL);
    g_assert_cmpmem(payload->script.data, payload->script.len, "script", 6);
    g_assert_cmpuint(payload->environment.len, ==, 0);
    g_assert_cmpint(number_get(lab, "SELECT count(*) FROM job WHERE length(details) >"
                                    " (SELECT length(details) FROM job WHERE id = 5)"),
                    ==, 5); /* "..." is longer than "1". */
}

static void test_environment_walk(struct lab *lab, const void *unused)
{
    enum { COUNT = 5 * ENVIRONMENT_SLICE };
    static const char *const environments[] = { "a", "b", "" };
    for (uint64_t id = 1; id <= COUNT; id++)
        environment_put(lab, id, environments[id % G_N_ELEMENTS(environments)]);
    commit(lab);
    g_assert_true(environment_drop(lab, 7, 0));

    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint64_t));
    struct environment_walk walk = { 0 };
    for (guint slices = 0; ids->len == slices * ENVIRONMENT_SLICE; slices++)
        g_assert_true(store_environments_walk(lab->store, &walk, ids, NULL));
    uint64_t sum = 0;
    for (guint i = 0; i < ids->len; i++)
        sum += g_array_index(ids, uint64_t, i);
    g_assert_cmpuint(ids->len, ==, COUNT - 1);
    g_assert_cmpuint(sum, ==, COUNT * (COUNT + 1) / 2 - 7);
}

static void test_submit_lines(struct lab *unused, const void *nothing)
{
    static const char *const lines[][2] = {
        { "sbatch -n2 job.sh A=1" },
        { "sbatch --export=ALL job.sh A=1" },
        { "sbatch --export-file=a=b job.sh" },
        { "sbatch --export=ALL,A=1,B=2 -n2 job.sh", "sbatch --export=ALL,A=... -n2 job.sh" },
        { "sbatch --export A=two words ./job.sh 7", "sbatch --export A=... ./job.sh 7" },
        { "sbatch --export=A=1 --export=B= /home/job.sh",
          "sbatch --export=A=... --export=B=... /home/job.sh" },
        { "srun --export=A=1 unknown 2", "srun --export=A=..." },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        Details details = DETAILS__INIT;
        details.command = "/home/job.sh";
        details.submit_line = (char *)lines[i][0];
        g_autofree char *censored = submit_line_redact(&details);
        g_assert_cmpstr(censored, ==, lines[i][1]);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(struct lab *lab, const void *unused);
        enum { ON_BOTH, ON_SQLITE, ON_POSTGRES } where;
    } tests[] = {
        { "/store/identity", test_identity },
        { "/store/privacy", test_privacy, ON_SQLITE },
        { "/store/other-stores", test_other_stores, ON_SQLITE },
        { "/store/payloads", test_payloads },
        { "/store/restart", test_restart },
        { "/store/outcomes", test_outcomes },
        { "/store/history", test_history },
        { "/store/pages", test_pages },
        { "/store/parts", test_parts },
        { "/store/steps", test_steps },
        { "/store/steps-in-parts", test_steps_in_parts },
        { "/store/tasks-that-move", test_tasks_that_move },
        { "/store/purge", test_purge },
        { "/store/environments", test_environments },
        { "/store/environment-walk", test_environment_walk },
        { "/store/submit-lines", test_submit_lines, ON_SQLITE },
        { "/store/outages", test_outages },
        { "/store/failed-commit", test_failed_commit, ON_SQLITE },
        { "/store/all-or-nothing", test_all_or_nothing },
        { "/store/migration", test_migration },
        { "/store/statements", test_statements, ON_POSTGRES },
        { "/store/lease", test_lease, ON_POSTGRES },
    };
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(tests); i++)
        if (tests[i].where != (g_getenv("STORE_URL") ? ON_SQLITE : ON_POSTGRES))
            g_test_add(tests[i].name, struct lab, NULL, lab_open, tests[i].run, lab_close);
    return g_test_run();
}
