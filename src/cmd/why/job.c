/* Explains a job, from the queue while it is there and from history otherwise. */
#include <sys/wait.h>
#include <time.h>

#include "base/fault.h"
#include "base/hostlist.h"
#include "cli/tool.h"
#include "client/job_call.h"
#include "cmd/why/why.h"
#include "model/job.h"
#include "model/tasks/set.h"

/* The order of events within one second, which is all that their times resolve. */
enum rank {
    RANK_SUBMIT,
    RANK_BEFORE_START,
    RANK_START,
    RANK_BEFORE_END,
    RANK_STEP,
    RANK_END,
    RANK_AFTER_END,
    RANKS,
};

/* Tasks of an array that have the same summary. */
struct task_group {
    const char *summary;
    struct task_set *tasks;
};

struct explanation {
    GHashTable *live; /* The attempt, plus one, of each job found in the queue. By id. */
    bool is_in_history;
    Job *latest;
    Shape *shape; /* Of that one. */
    uint64_t records;
    GArray *groups;
    GHashTable *group_indexes; /* By summary, which is interned. */
    GArray *timeline;          /* NULL while the records are only being counted. */
    bool has_entries;
};

static const char *exit_words(uint32_t wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return why_text("exited with %u", WEXITSTATUS(wait_status));
    int number = (int)WTERMSIG(wait_status);
    return why_text("was killed by signal %d (%s)", number, g_strsignal(number));
}

static const char *ending_words(const Job *job)
{
    const char *subject = job->kind == JOB__KIND__BATCH ? "its script" : "its command";
    switch (job->state) {
    case JOB__STATE__COMPLETED:
    case JOB__STATE__FAILED:
        if (job->reason == JOB__REASON__JobLaunchFailure)
            return "it could not be started";
        if (job->state == JOB__STATE__FAILED && !job->wait_status)
            return "it failed";
        return why_text("%s %s", subject, exit_words(job->wait_status));
    case JOB__STATE__CANCELLED:
        return job->cancelled_by ? why_text("%s cancelled it", user_name(job->cancelled_by - 1))
                                 : "it was cancelled";
    case JOB__STATE__TIMEOUT:
        if (job->reason != JOB__REASON__TimeLimit && *job->cause)
            return "it used up the time that it was allowed";
        return why_text("it reached its time limit of %s", why_minutes(job->terms->time_limit));
    case JOB__STATE__OUT_OF_MEMORY:
        return "the kernel killed one of its processes for lack of memory";
    case JOB__STATE__NODE_FAIL:
    case JOB__STATE__BOOT_FAIL:
        return "a node failed it, through no fault of its own";
    case JOB__STATE__PREEMPTED:
        return "it had to make way for another job";
    case JOB__STATE__DEADLINE:
        return "it missed its deadline";
    default:
        return "it has been requeued, and waits for its last attempt to be cleared away";
    }
}

static bool job_waits(const Job *job)
{
    return job->state == JOB__STATE__PENDING && !job->completing;
}

static const char *state_words(const Job *job)
{
    if (job->state == JOB__STATE__RUNNING)
        return "it runs";
    if (job->state == JOB__STATE__SUSPENDED)
        return job->reason == JOB__REASON__Resources || (job->run && job->run->preemptor)
                   ? "it is suspended, and resumes once its CPUs are free"
                   : "it is suspended, until it is resumed";
    return job_waits(job) ? why_waiting_words(job) : ending_words(job);
}

/* "is PENDING (Priority)" or "ended FAILED" */
static const char *state_text(const Job *job)
{
    Job__State state = job_state_shown(job);
    if (state == JOB__STATE__PENDING)
        return why_text("is PENDING (%s)",
                        message_enum_name(&job__reason__descriptor, (int)job->reason));
    return why_text("%s %s", job_state_is_final(state) ? "ended" : "is", job_state_name(state));
}

static const char *resources_text(uint32_t nodes, uint32_t cpus, uint64_t mib, const char *gres)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s, %s", why_count(nodes, "node"), why_count(cpus, "CPU"));
    if (mib)
        memory_format(g_string_append(text, ", "), mib);
    return why_text("%s%s%s", text->str, *gres ? ", " : "", gres);
}

static void step_events_add(GArray *timeline, const struct job_row *row, int rank)
{
    for (size_t i = 0; i < row->step_count; i++) {
        const Step *step = row->steps[i];
        if (step->id == STEP_BATCH || step->state == JOB__STATE__COMPLETED ||
            !job_state_is_final(step->state))
            continue;
        g_autoptr(GString) id = g_string_new(NULL);
        step_id_format(id, step->id);
        const char *cause = *step->cause ? why_text(": %s", step->cause)
                            : step->wait_status
                                ? why_text(": a task %s", exit_words(step->wait_status))
                                : "";
        why_event_add(timeline, step->end_time, rank,
                      why_text("step %s (%s) ended %s%s", id->str, step->name,
                               job_state_name(step->state), cause));
    }
}

static int attempt_rank(uint32_t attempt)
{
    return (int)MIN(attempt, INT_MAX / RANKS - 1) * RANKS;
}

static void entry_event_add(GArray *timeline, const TimelineEntry *entry)
{
    enum rank rank = entry->phase == TIMELINE_ENTRY__PHASE__BEFORE_START ? RANK_BEFORE_START
                     : entry->phase == TIMELINE_ENTRY__PHASE__BEFORE_END ? RANK_BEFORE_END
                                                                         : RANK_AFTER_END;
    why_event_add(timeline, entry->time, attempt_rank(entry->attempt) + (int)rank, entry->text);
}

static void attempt_events_add(GArray *timeline, const struct job_row *row)
{
    const Job *job = row->job;
    const Run *run = job->run;
    int rank = attempt_rank(job->attempt);
    why_event_add(timeline, job->submit_time, rank + RANK_SUBMIT,
                  job->attempt ? why_text("queued again, for attempt %u", job->attempt + 1)
                               : why_text("submitted to %s", job->partitions));
    if (run)
        why_event_add(
            timeline, run->start_time, rank + RANK_START,
            why_text("started on %s, with %s", run->nodes,
                     resources_text(job->node_count, job->cpu_count, run->memory_mib, run->gres)));
    step_events_add(timeline, row, rank + RANK_STEP);
    Job__State state = job->state == JOB__STATE__PENDING ? JOB__STATE__REQUEUED : job->state;
    why_event_add(timeline, job->end_time, rank + RANK_END,
                  why_text("ended %s", job_state_name(state)));
}

static void group_add(struct explanation *explanation, const Job *job)
{
    const char *summary = why_text("%s: %s%s%s", state_text(job), state_words(job),
                                   *job->cause ? "; " : "", job->cause);
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(explanation->group_indexes, summary));
    if (!place) {
        struct task_group group = { summary, task_set_new() };
        place = g_array_append_val(explanation->groups, group)->len;
        g_hash_table_insert(explanation->group_indexes, (char *)summary, GUINT_TO_POINTER(place));
    }
    struct task_set *tasks = g_array_index(explanation->groups, struct task_group, place - 1).tasks;
    g_autoptr(TaskSet) range =
        *job->array->tasks ? task_set_parse(job->array->tasks, NULL, NULL) : NULL;
    if (range)
        task_set_merge(tasks, range);
    else
        task_set_add(tasks, job->array->task);
}

static void record_take(const struct job_row *row, Job *job, void *context)
{
    struct explanation *explanation = context;
    uint32_t live = GPOINTER_TO_UINT(g_hash_table_lookup(explanation->live, &job->id));
    if (live && (!explanation->timeline || job->attempt + 1 >= live))
        return;
    if (!explanation->is_in_history) {
        uint64_t *id = g_new(uint64_t, 1);
        *id = job->id;
        g_hash_table_insert(explanation->live, id, GUINT_TO_POINTER(job->attempt + 1));
    }
    if (!explanation->timeline) {
        explanation->records++;
        if (job->array)
            group_add(explanation, job);
        return;
    }
    if (!explanation->latest || job->attempt > explanation->latest->attempt) {
        message_free(explanation->latest);
        message_free(explanation->shape);
        explanation->latest = message_copy(job);
        explanation->shape = message_copy(row->shape);
    }
    attempt_events_add(explanation->timeline, row);
    for (size_t i = 0; !explanation->has_entries && i < row->timeline_count; i++)
        entry_event_add(explanation->timeline, row->timeline[i]);
    explanation->has_entries |= row->timeline_count > 0;
}

/* Only the queue knows why a job waits, so what it says is preferred. */
static bool records_read(struct explanation *explanation, JobRef *ref, GError **error)
{
    JobFilter filter = JOB_FILTER__INIT;
    filter.jobs = &ref;
    filter.n_jobs = 1;
    unsigned needs = explanation->timeline ? JOB_SHAPE | JOB_STEPS | JOB_TIMELINE : 0;
    g_hash_table_remove_all(explanation->live);
    explanation->is_in_history = false;
    g_autoptr(GError) failure = NULL;
    if (!why_queue_visit(&filter, needs, record_take, explanation, &failure) &&
        fault_code(failure) != FAULT__CODE__INVALID_JOB) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }

    explanation->is_in_history = true;
    HistoryQuery history = HISTORY_QUERY__INIT;
    history.filter = &filter;
    history.every_attempt = explanation->timeline != NULL;
    return job_history_list(tool_client(), &history,
                            &(struct job_listing){ needs, NULL, record_take, explanation }, error);
}

static const char *end_text(const Job *job)
{
    if (job->completing)
        return "is ending";
    if (job->run->grace_end)
        return why_text("must make way by %s", why_date(job->run->grace_end));
    if (job->terms->time_limit == MINUTES_UNLIMITED || !job->terms->time_limit)
        return "has no time limit";
    int64_t now = time(NULL);
    int64_t left = 60 * (int64_t)job->terms->time_limit - (int64_t)job_run_seconds(job, now);
    return why_text("may run until %s", why_date(now + left));
}

struct holders {
    const char *label;
    const char *gres;
    uint64_t count;
};

static void holder_print(const struct job_row *row, Job *job, void *context)
{
    struct holders *holders = context;
    if (!job->run || (holders->gres && !why_job_holds(job, holders->gres)))
        return;
    if (holders->count++ < WHY_MAX_LISTED)
        why_line(holders->count == 1 ? holders->label : "", "job %s of %s has %s on %s, and %s",
                 why_job_id(job), job_user_name(job), why_allocation_text(job), job->run->nodes,
                 end_text(job));
}

void why_holders_print(const char *label, struct job_selection selection, const char *gres)
{
    selection.states = "RUNNING,SUSPENDED,COMPLETING";
    AUTO_MESSAGE JobFilter *filter = job_selection_parse(&selection, NULL);
    struct holders holders = { label, gres };
    if (filter && why_queue_visit(filter, 0, holder_print, &holders, NULL) &&
        holders.count > WHY_MAX_LISTED)
        why_line("", "and %s", why_count(holders.count - WHY_MAX_LISTED, "other job"));
}

static void unreleased_print(const Job *job)
{
    g_autoptr(GPtrArray) nodes = hostlist_parse(job->run->nodes, NULL);
    g_autoptr(GPtrArray) held = g_ptr_array_new();
    for (size_t i = 0; nodes && i < MIN(nodes->len, job->run->n_allocs); i++)
        if (!job->run->allocs[i]->released)
            g_ptr_array_add(held, nodes->pdata[i]);
    if (held->len == 0 && job->run->owes_epilog)
        why_line("Awaits", "the end of EpilogSlurmctld");
    if (held->len == 0)
        return;
    g_autofree char *list = hostlist_text(held);
    why_line("Awaits", "word from %s that its processes are gone, and any Epilog is over", list);
    why_nodes_summarise("", list);
}

static void job_print(const Job *job, const Shape *shape)
{
    why_line(NULL, "Job %s (%s) of %s %s.", why_job_id(job), job->terms->name, job_user_name(job),
             state_text(job));
    if (job_waits(job)) {
        why_line("Asks for", "%s, %s", why_count(job->node_count, "node"),
                 why_needs_text(job, shape));
        why_waiting_print(job, shape);
        return;
    }
    if (job->run && job->state == JOB__STATE__RUNNING)
        why_line("Where", "it runs on %s, and %s", job->run->nodes, end_text(job));
    else
        why_line("Why", "%s", state_words(job));
    if (*job->cause)
        why_line("Cause", "%s", job->cause);
    if (job->run && job->state == JOB__STATE__RUNNING && job->reason == JOB__REASON__Prolog)
        why_line("Awaits", "the end of %s",
                 job->run->owes_prolog ? "PrologSlurmctld" : "its Prolog");
    if (job->run && job->completing)
        unreleased_print(job);
}

static void array_print(const struct explanation *explanation, uint64_t id)
{
    why_line(NULL, "Job %" PRIu64 " is an array. For one task's story: drover why %" PRIu64 "_TASK",
             id, id);
    for (guint i = 0; i < explanation->groups->len; i++) {
        const struct task_group *group = &g_array_index(explanation->groups, struct task_group, i);
        g_autoptr(GString) tasks = g_string_new(NULL);
        task_set_format(tasks, group->tasks);
        g_string_truncate(tasks, task_text_readable_length(tasks->str));
        why_line(NULL, "  %" PRIu64 "_[%s] %s", id, tasks->str, group->summary);
    }
}

static bool explanation_print(struct explanation *explanation, JobRef *ref, GError **error)
{
    if (!records_read(explanation, ref, error))
        return false;
    if (explanation->records > 1) {
        array_print(explanation, ref->id);
        return true;
    }
    g_autoptr(GArray) timeline = explanation->timeline = why_timeline_new();
    if (explanation->records && !records_read(explanation, ref, error))
        return false;
    if (!explanation->latest) {
        g_autoptr(GString) id = g_string_new(NULL);
        job_ref_format(id, ref);
        return fault_set(error, FAULT__CODE__INVALID_JOB,
                         "there is no job %s that you may see, in the queue or in history",
                         id->str);
    }
    job_print(explanation->latest, explanation->shape);
    why_timeline_print(timeline);
    return true;
}

static void group_clear(void *group)
{
    task_set_free(((struct task_group *)group)->tasks);
}

bool why_job(JobRef *ref, GError **error)
{
    ref->has_step = false; /* Its steps are in the job's timeline. */
    g_autoptr(GHashTable) live = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) groups = g_array_new(false, false, sizeof(struct task_group));
    g_array_set_clear_func(groups, group_clear);
    struct explanation explanation = { .live = live, .groups = groups, .group_indexes = places };
    bool ok = explanation_print(&explanation, ref, error);
    message_free(explanation.latest);
    message_free(explanation.shape);
    return ok;
}
