#include "controller/site/job_log.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "controller/state/rounds.h"
#include "controller/support/workers.h"
#include "model/job.h"

enum { MAX_BACKLOG_BYTES = 16 << 20 };

struct job_log {
    struct controller *controller;
    struct workers *writer;
    GString *stored;  /* Lines that wait for the writer. */
    GString *writing; /* The writer's, while it is not empty. */
    uint64_t dropped; /* Lines that the backlog had no room for. */
    int64_t second;
    GString *date; /* Of that second. */
};

/* The lines of one save of one job. */
struct entry {
    struct job_log *log;
    GString *lines;
    unsigned count;
};

struct job_log *job_log_new(struct controller *controller, GError **error)
{
    struct workers *writer = workers_new(controller->loop, 1, NULL, error);
    if (!writer)
        return NULL;
    struct job_log *log = g_new(struct job_log, 1);
    *log = (struct job_log){ controller, writer, g_string_new(NULL), g_string_new(NULL),
                             .date = g_string_new(NULL) };
    return log;
}

/* Not through stdio, whose lock would make the loop's own messages wait too. */
static bool lines_write(void *data, struct store *unused, GError **error)
{
    const GString *lines = ((struct job_log *)data)->writing;
    fd_write(STDERR_FILENO, lines->str, lines->len); /* There is nowhere to report a failure. */
    return true;
}

static void writer_feed(void *data, const GError *unused)
{
    struct job_log *log = data;
    GString *written = g_string_truncate(log->writing, 0);
    if (log->dropped)
        g_string_append_printf(log->stored,
                               "%s error: the log was too slow for %" PRIu64 " lines on jobs\n",
                               log->date->str, log->dropped);
    log->dropped = 0;
    log->writing = log->stored;
    log->stored = written;
    if (log->writing->len)
        workers_run(log->writer, lines_write, writer_feed, log);
}

static void entry_release(void *data, bool lost)
{
    g_autofree struct entry *entry = data;
    g_autoptr(GString) lines = entry->lines;
    struct job_log *log = entry->log;
    if (lost)
        return;
    if (log->stored->len > MAX_BACKLOG_BYTES)
        log->dropped += entry->count;
    else
        text_append_bytes(log->stored, lines->str, lines->len);
    if (!log->writing->len)
        writer_feed(log, NULL);
}

static void value_append(GString *out, const char *key, const char *value)
{
    text_append_safe(text_append(out, key), *value ? value : "(none)");
}

/* Without an `id`, the job is named as it now stands. */
static GString *line_begin(struct entry *entry, const Job *job, uint64_t id, const char *event)
{
    struct job_log *log = entry->log;
    GString *out = entry->lines;
    int64_t now = time(NULL);
    if (now != log->second)
        date_format(g_string_truncate(log->date, 0), log->second = now);
    text_append(text_append(out, log->date->str), " job ");
    if (id)
        count_format(out, id);
    else
        job_id_format(out, job);
    text_append(out, event);
    value_append(out, ": User=", job->user);
    count_format(text_append(out, " UID="), job->uid);
    value_append(out, " Partition=", job_partition(job));
    entry->count++;
    return out;
}

static void submission_append(struct entry *entry, const Job *job)
{
    GString *out = line_begin(entry, job, job_submission_id(job), " submitted");
    if (job->array)
        count_format(text_append(out, " Tasks="), job->array->count);
    g_string_append_c(out, '\n');
}

static void run_append(struct entry *entry, const Job *job, bool has_ended)
{
    GString *out = line_begin(entry, job, 0, has_ended ? " ended" : " started");
    value_append(out, " NodeList=", job->run ? job->run->nodes : "");
    if (has_ended) {
        value_append(out, " State=", job_state_name(job->state));
        wait_status_format(text_append(out, " ExitCode="), job->wait_status);
    }
    g_string_append_c(out, '\n');
}

void job_log_add(struct job_log *log, const struct job_record *record)
{
    if (!record->is_new && !record->is_starting && !record->is_ending)
        return;
    struct entry *entry = g_new(struct entry, 1);
    *entry = (struct entry){ log, g_string_sized_new(127) };
    if (record->is_new)
        submission_append(entry, record->job);
    if (record->is_starting)
        run_append(entry, record->job, false);
    if (record->is_ending)
        run_append(entry, record->job, true);
    rounds_defer(log->controller, NEEDS_COMMIT_EVENTUALLY, entry_release, entry);
}

bool job_log_is_busy(const struct job_log *log)
{
    return log->writing->len > 0;
}
