#include "controller/site/jobcomp.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "base/fd.h"
#include "base/input_limits.h"
#include "base/text.h"
#include "base/units.h"
#include "controller/state/rounds.h"
#include "controller/support/log_ratelimit.h"
#include "controller/support/nss.h"
#include "controller/support/workers.h"
#include "model/entity.h"
#include "model/job.h"
#include "model/job_environment.h"
#include "model/tasks/set.h"
#include "process/hook.h"

enum { MAX_WAITING = 100000, SCRIPT_SECONDS = 60, SEARCHED_BYTES = 1 << 20 };

struct completion {
    struct controller *controller;
    enum completion_log kind;
    char *path;
    char *cluster;
    Notification *news;
    bool is_resumed;
};

/* One fact, under its key in the file and its variable for the script. Either may be NULL. */
struct fact {
    const char *key;
    const char *variable;
    const char *text;
    int64_t date;
};

static const char *printed(GStringChunk *strings, const char *format, ...) G_GNUC_PRINTF(2, 3);
static const char *printed(GStringChunk *strings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert(strings, text);
}

static const char *exit_code(GStringChunk *strings, uint32_t status)
{
    return printed(strings, "%d:%d", WIFSIGNALED(status) ? 0 : WEXITSTATUS(status),
                   WIFSIGNALED(status) ? WTERMSIG(status) : 0);
}

static void fact_append(GString *out, enum completion_log kind, const struct fact *fact)
{
    if (!fact->text && !fact->date)
        return;
    if (kind == COMPLETIONS_TO_SCRIPT && fact->variable) {
        g_autofree char *date = g_strdup_printf("%" PRId64, fact->date);
        environment_add(out, fact->variable, fact->text ?: date);
    } else if (kind == COMPLETIONS_TO_FILE && fact->key) {
        g_string_append_printf(out, "%s=", fact->key);
        if (fact->text)
            text_append_safe(out, fact->text);
        else
            date_format(out, fact->date);
        g_string_append_c(out, ' ');
    }
}

static void facts_append(GString *out, const struct completion *completion)
{
    static const Run no_run = RUN__INIT;
    const Job *job = completion->news->job;
    const Run *run = job->run ?: &no_run;
    const Terms *terms = job->terms;
    g_autoptr(GStringChunk) pool = g_string_chunk_new(512);
    g_autofree char *user = user_name_find(job->uid) ?: g_strdup("Unknown");
    g_autofree char *group = group_name_find(job->gid) ?: g_strdup("Unknown");
    bool has_limit = terms->time_limit && terms->time_limit != MINUTES_UNLIMITED;
    const struct fact facts[] = {
        { "JobId", "JOBID", printed(pool, "%" PRIu64, job->id) },
        { "UserId", NULL, printed(pool, "%s(%u)", user, job->uid) },
        { "GroupId", NULL, printed(pool, "%s(%u)", group, job->gid) },
        { NULL, "UID", printed(pool, "%u", job->uid) },
        { NULL, "GID", printed(pool, "%u", job->gid) },
        { NULL, "USERNAME", user },
        { NULL, "GROUPNAME", group },
        { NULL, "BATCH", job->kind == JOB__KIND__BATCH ? "yes" : "no" },
        { "Name", "JOBNAME", terms->name },
        { "JobState", "JOBSTATE", job_state_name(job->state) },
        { "Partition", "PARTITION", job_partition(job) },
        { "TimeLimit", "LIMIT", has_limit ? printed(pool, "%u", terms->time_limit) : "UNLIMITED" },
        { "StartTime", "START", .date = run->start_time ?: job->end_time },
        { "EndTime", "END", .date = job->end_time },
        { "NodeList", "NODES", job->run ? run->nodes : "(null)" },
        { "NodeCnt", "NODECNT", printed(pool, "%u", job->run ? job->node_count : 0) },
        { "ProcCnt", "PROCS", printed(pool, "%u", job->run ? job->cpu_count : 0) },
        { "WorkDir", "WORK_DIR", completion->news->details->work_dir },
        { "ReservationName", "RESERVATION",
          run->entitlements ? run->entitlements->reservation : "" },
        { "Tres", NULL,
          printed(pool, "cpu=%u,mem=%" PRIu64 "M,node=%u,billing=%u%s%s", job->cpu_count,
                  run->memory_mib ?: job->requested_memory_mib, job->node_count,
                  run->billing ? run->billing - 1 : job->cpu_count, *run->gres ? "," : "",
                  run->gres) },
        { "Account", "ACCOUNT", terms->account },
        { "QOS", "QOS", qos_name_shown(terms->qos) },
        { "WcKey", NULL, completion->news->details->wckey },
        { "Cluster", "CLUSTER", completion->cluster },
        { "SubmitTime", "SUBMIT", .date = job->submit_time },
        { "EligibleTime", NULL, .date = job->eligible_time ?: job->submit_time },
        { "ArrayJobId", "ARRAYJOBID",
          job->array ? printed(pool, "%" PRIu64, job->array->job_id) : NULL },
        { "ArrayTaskId", "ARRAYTASKID",
          !job->array ? NULL
          : *job->array->tasks
              ? printed(pool, "%.*s", (int)task_text_readable_length(job->array->tasks),
                        job->array->tasks)
              : printed(pool, "%u", job->array->task) },
        { "DerivedExitCode", "DERIVED_EC", exit_code(pool, run->derived_wait_status) },
        { "ExitCode", "EXITCODE", exit_code(pool, job->wait_status) },
        { NULL, "PATH", "/usr/bin:/bin" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++)
        fact_append(out, completion->kind, &facts[i]);
}

/* The file is opened for each line, so it can be rotated with no signal. */
static bool line_append(const char *path, const GString *line, GError **error)
{
    AUTO_FD int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    errno = fd < 0 ? errno : ENOSPC; /* For a short write. */
    bool is_written = fd >= 0 && write(fd, line->str, line->len) == (ssize_t)line->len;
    /* The store is about to forget it. A pipe cannot be synced. */
    return (is_written && (fdatasync(fd) == 0 || errno == EINVAL)) ||
           fault_set_errno(error, "cannot write to %s", path);
}

/* A controller may have stopped between writing a line and noting that it had. */
static bool line_is_recent(const char *path, const GString *line)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    if (size <= 0)
        return false;
    g_autofree char *tail = g_malloc(SEARCHED_BYTES);
    ssize_t length = pread(fd, tail, SEARCHED_BYTES, MAX(size - SEARCHED_BYTES, 0));
    return length > 0 && memmem(tail, (size_t)length, line->str, line->len);
}

static bool completion_log(void *data, struct store *unused, GError **error)
{
    const struct completion *completion = data;
    g_autoptr(GString) facts = g_string_new(NULL);
    facts_append(facts, completion);
    if (completion->kind == COMPLETIONS_TO_FILE) {
        g_string_append_c(facts, '\n');
        return (completion->is_resumed && line_is_recent(completion->path, facts)) ||
               line_append(completion->path, facts, error);
    }
    HookOrder order = hook_order("JobCompLoc", completion->path, facts, SCRIPT_SECONDS);
    AUTO_MESSAGE HookReport *report = hook_run(&order);
    return !*report->failure || fault_set(error, FAULT__CODE__SYSTEM, "%s", report->failure);
}

static void completion_done(void *data, const GError *error)
{
    struct completion *completion = data;
    if (error)
        log_ratelimited("JobCompLoc lacks job %" PRIu64 ": %s", completion->news->job->id,
                        error->message);
    notification_finish(completion->controller, completion->news);
    g_free(completion->path);
    g_free(completion->cluster);
    g_free(completion);
}

void completion_deliver(struct controller *controller, Notification *notification, bool is_resumed)
{
    const struct config *config = rounds_config(controller);
    struct completion *completion = g_new(struct completion, 1);
    *completion = (struct completion){
        .controller = controller,
        .kind = config->completion_log,
        .path = g_strdup(config->completion_path),
        .cluster = g_strdup(config->cluster_name),
        .news = notification,
        .is_resumed = is_resumed,
    };
    g_autoptr(GError) error = NULL;
    if (workers_load(controller->completion_writer) >= MAX_WAITING)
        fault_set(&error, FAULT__CODE__QUEUE_FULL, "%d others wait", MAX_WAITING);
    if (error || !config->completion_log)
        completion_done(completion, error);
    else
        workers_run(controller->completion_writer, completion_log, completion_done, completion);
}

void completion_post(struct controller *controller, const struct job_record *record)
{
    if (rounds_config(controller)->completion_log && record->is_ending)
        notification_post(controller, notification_new(record));
}
