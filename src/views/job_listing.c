#include "views/job_listing.h"

#include <time.h>

#include "base/fault.h"
#include "base/names.h"
#include "base/order.h"
#include "cli/tool.h"
#include "model/entity.h"
#include "model/job.h"
#include "model/tasks/set.h"
#include "proto/unpack_fast.h"

enum { STEPS_PER_PART = 20000 };

bool list_is_empty(const char *list)
{
    return list && !list[strspn(list, ",")];
}

/* The words of a list that are not empty. The array also ends in NULL. */
static char **words_split(const char *list, size_t *count)
{
    char **words = g_strsplit(list ?: "", ",", -1);
    *count = 0;
    for (char **word = words; *word; word++) {
        char *taken = g_steal_pointer(word);
        if (*taken)
            words[(*count)++] = taken;
        else
            g_free(taken);
    }
    if (*count == 0)
        g_clear_pointer(&words, g_free);
    return words;
}

static bool ids_parse(const char *list, bool (*parse)(const char *, uint32_t *, GError **),
                      uint32_t **ids, size_t *count, GError **error)
{
    g_auto(GStrv) words = words_split(list, count);
    *ids = g_new(uint32_t, *count);
    for (size_t i = 0; i < *count; i++) {
        /* Trying a number first spares the name service a question that it answers slowly. */
        uint64_t number;
        if (count_parse(words[i], 0, UINT32_MAX, &number, NULL))
            (*ids)[i] = (uint32_t)number;
        else if (!parse(words[i], &(*ids)[i], error))
            return false;
    }
    return true;
}

/* An unknown name is no error here: the controller refuses it if its history lacks it too. */
static bool past_user_parse(const char *name, uint32_t *uid, GError **error)
{
    if (!user_parse(name, uid, NULL))
        *uid = NO_UID;
    return true;
}

static bool users_parse(const struct job_selection *selection, JobFilter *filter, GError **error)
{
    if (selection->is_of_history)
        filter->user_names = words_split(selection->users, &filter->n_user_names);
    for (size_t i = 0; i < filter->n_user_names; i++)
        if (!filter->user_names[i][strspn(filter->user_names[i], "0123456789")])
            *filter->user_names[i] = '\0';
    return ids_parse(selection->users, selection->is_of_history ? past_user_parse : user_parse,
                     &filter->users, &filter->n_users, error);
}

static bool jobs_parse(const char *list, JobFilter *filter, GError **error)
{
    GPtrArray *refs = g_ptr_array_new();
    bool parsed = job_refs_parse(list ?: "", refs, error);
    filter->n_jobs = refs->len;
    filter->jobs = (JobRef **)g_ptr_array_free(refs, false);
    return parsed;
}

static bool states_parse(const char *list, JobFilter *filter, GError **error)
{
    GArray *states = g_array_new(false, false, sizeof(Job__State));
    bool all = false;
    bool parsed = job_states_parse(list ?: "", states, &all, error);
    filter->n_states = all ? 0 : states->len;
    filter->states = (Job__State *)(void *)g_array_free(states, false);
    return parsed;
}

static int ref_compare(const void *first, const void *second)
{
    uint64_t a = (*(JobRef *const *)first)->id;
    uint64_t b = (*(JobRef *const *)second)->id;
    return ORDER_OF(a, b);
}

bool job_selection_has_empty_list(const struct job_selection *selection)
{
    const char *lists[] = { selection->names,  selection->partitions,   selection->accounts,
                            selection->qos,    selection->reservations, selection->licenses,
                            selection->wckeys, selection->nodes,        selection->states,
                            selection->groups, selection->users };
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        if (list_is_empty(lists[i]))
            return true;
    return false;
}

JobFilter *job_selection_parse(const struct job_selection *selection, GError **error)
{
    AUTO_MESSAGE JobFilter *filter = message_new(&job_filter__descriptor);
    filter->any_case = true;
    filter->names = words_split(selection->names, &filter->n_names);
    filter->partitions = words_split(selection->partitions, &filter->n_partitions);
    filter->accounts = words_split(selection->accounts, &filter->n_accounts);
    filter->qos = words_split(selection->qos, &filter->n_qos);
    filter->reservations = words_split(selection->reservations, &filter->n_reservations);
    filter->licenses = words_split(selection->licenses, &filter->n_licenses);
    filter->wckeys = words_split(selection->wckeys, &filter->n_wckeys);
    message_text_set(&filter->nodes, selection->nodes);
    if (!jobs_parse(selection->jobs, filter, error) ||
        !states_parse(selection->states, filter, error) ||
        !ids_parse(selection->groups, group_parse, &filter->groups, &filter->n_groups, error) ||
        !users_parse(selection, filter, error))
        return NULL;
    if (filter->n_jobs > 1)
        qsort(filter->jobs, filter->n_jobs, sizeof(*filter->jobs), ref_compare);
    return g_steal_pointer(&filter);
}

/* The index of the first reference to `id` or to a later job. They are in order of id. */
static size_t refs_search(const JobFilter *filter, uint64_t id)
{
    size_t low = 0;
    for (size_t high = filter->n_jobs; low < high;) {
        size_t middle = (low + high) / 2;
        if (filter->jobs[middle]->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#define REFS_FOREACH(i, filter, job_id)                                                            \
    for (size_t i = refs_search(filter, job_id);                                                   \
         (i) < (filter)->n_jobs && (filter)->jobs[i]->id == (job_id); (i)++)

static bool ref_names_row(const JobRef *ref, const struct job_row *row)
{
    if (ref->has_step && (!row->step || row->step->id != ref->step))
        return false;
    const ArrayPart *array = row->job->array;
    if (!*ref->tasks || !array || *array->tasks)
        return true;
    g_autoptr(TaskSet) tasks = task_set_parse(ref->tasks, NULL, NULL);
    return tasks && task_set_contains(tasks, array->task);
}

bool job_filter_names_row(const JobFilter *filter, const struct job_row *row)
{
    const uint64_t ids[] = { row->job->id, job_submission_id(row->job) };
    for (size_t which = 0; which < G_N_ELEMENTS(ids); which++)
        REFS_FOREACH(i, filter, ids[which])
            if (ref_names_row(filter->jobs[i], row))
                return true;
    return filter->n_jobs == 0;
}

static void tasks_narrow(ArrayPart *array, const JobFilter *filter, struct arena *arena)
{
    if (filter->n_jobs == 0)
        return;
    g_autoptr(TaskSet) tasks = task_set_parse(array->tasks, NULL, NULL);
    if (!tasks)
        return;
    g_autoptr(TaskSet) unnamed = task_set_copy(tasks);
    REFS_FOREACH(i, filter, array->job_id) {
        const char *text = filter->jobs[i]->tasks;
        g_autoptr(TaskSet) named = *text ? task_set_parse(text, NULL, NULL) : NULL;
        if (!named)
            return;
        task_set_free(task_set_extract(unnamed, named));
    }
    task_set_free(task_set_extract(tasks, unnamed));
    if (!task_set_next(tasks, 0, &array->task))
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    if (task_set_count(tasks) > 1) {
        task_set_format(text, tasks);
        array->throttle = 0;
    }
    array->tasks = arena_strdup(arena, text->str);
}

struct reader {
    struct job_listing listing;
    const JobFilter *filter;
    struct arena *page;
    struct arena *record; /* Reset for each job, so that all are unpacked into warm memory. */
    GPtrArray *steps;     /* Those of the job at hand. */
    GArray *packed_steps; /* Those of the page, after any that earlier pages left over. */
    guint next_step;
    bool is_midway; /* A part of the next job has been handed over. */
    bool damaged;
};

static const void *part_unpack(const struct reader *reader, const ProtobufCBinaryData *parts,
                               size_t count, size_t index, const ProtobufCMessage *empty)
{
    if (index >= count)
        return empty;
    return message_unpack_fast(empty->descriptor, parts[index], reader->record);
}

/* Takes the job's steps from those of the page, which are in the order of its jobs. */
static bool steps_read(struct reader *reader, struct job_row *row)
{
    const Job *job = row->job;
    GPtrArray *steps = reader->steps;
    g_ptr_array_set_size(steps, 0);
    if (job->run && job->run->batch && !row->is_continued) {
        job_batch_step_fill(job, job->run->batch, reader->record);
        g_ptr_array_add(steps, job->run->batch);
    }
    for (; reader->next_step < reader->packed_steps->len; reader->next_step++) {
        ProtobufCBinaryData packed =
            g_array_index(reader->packed_steps, ProtobufCBinaryData, reader->next_step);
        Step *step = message_unpack_fast(&step__descriptor, packed, reader->record);
        if (!step)
            return false;
        if (step->job_id != job->id || step->attempt != job->attempt)
            break;
        g_ptr_array_insert(steps, step->id == STEP_INTERACTIVE ? 0 : -1, step);
    }
    row->steps = (Step *const *)steps->pdata;
    row->step_count = steps->len;
    return true;
}

static void timeline_find(const JobPage *page, struct job_row *row)
{
    for (size_t i = 0; i < page->n_timeline; i++)
        if (page->timeline[i]->job_id == row->job->id && row->timeline_count++ == 0)
            row->timeline = &page->timeline[i];
}

static bool job_read(struct reader *reader, const JobPage *page, size_t index)
{
    static const Shape no_shape = SHAPE__INIT;
    static const Details no_details = DETAILS__INIT;
    arena_reset(reader->record);
    Job *job = message_unpack_fast(&job__descriptor, page->jobs[index], reader->record);
    struct job_row row = {
        .view = reader->listing.view,
        .job = job,
        .shape = part_unpack(reader, page->shapes, page->n_shapes, index, &no_shape.base),
        .details = part_unpack(reader, page->details, page->n_details, index, &no_details.base),
        .has_more_steps = page->has_more_steps && index + 1 == page->n_jobs,
        .is_continued = reader->is_midway,
    };
    reader->is_midway = row.has_more_steps;
    if (!job || !job->terms || !row.shape || !row.details)
        return false;
    if ((reader->listing.needs & JOB_STEPS) && !steps_read(reader, &row))
        return false;
    timeline_find(page, &row);
    if (job->array && *job->array->tasks)
        tasks_narrow(job->array, reader->filter, reader->record);
    reader->listing.each(&row, job, reader->listing.context);
    return true;
}

static void page_read(Reply *reply, void *context)
{
    struct reader *reader = context;
    reader->listing.view->cluster = g_intern_string(reply->cluster);
    if (reply->body_case != REPLY__BODY_JOBS)
        return;
    const JobPage *page = reply->jobs;
    /* This host's clock need not agree with the one that dated the jobs. */
    reader->listing.view->now = page->now ?: time(NULL);
    g_array_append_vals(reader->packed_steps, page->steps, (guint)page->n_steps);
    /* The pages of a job's steps are kept until they are all there, or make up a part. */
    bool waits = page->has_more_steps &&
                 (!reader->listing.takes_parts || reader->packed_steps->len < STEPS_PER_PART);
    for (size_t i = 0; i + waits < page->n_jobs; i++)
        reader->damaged |= !job_read(reader, page, i);
    if (waits)
        return;
    reader->next_step = 0;
    g_array_set_size(reader->packed_steps, 0);
    arena_reset(reader->page);
}

static JobParts parts_needed(unsigned needs)
{
    JobParts parts = JOB_PARTS__INIT;
    parts.shape = (needs & JOB_SHAPE) != 0;
    parts.details = (needs & JOB_DETAILS) != 0;
    parts.steps = (needs & JOB_STEPS) != 0;
    parts.timeline = (needs & JOB_TIMELINE) != 0;
    return parts;
}

static bool pages_read(struct client *client, Request request, const JobFilter *filter,
                       const struct job_listing *listing, GError **error)
{
    g_autoptr(Arena) page = arena_new();
    g_autoptr(Arena) record = arena_new();
    g_autoptr(GPtrArray) steps = g_ptr_array_new();
    g_autoptr(GArray) packed_steps = g_array_new(false, false, sizeof(ProtobufCBinaryData));
    struct reader reader = { *listing, filter, page, record, steps, packed_steps };
    struct job_view plain = { 0 };
    reader.listing.view = listing->view ?: &plain;
    return client_stream(client, &request, page, page_read, &reader, error) &&
           (!reader.damaged ||
            fault_set(error, FAULT__CODE__BAD_MESSAGE, "the record of a job cannot be read"));
}

bool job_queue_list(struct client *client, const QueueQuery *query,
                    const struct job_listing *listing, GError **error)
{
    JobParts parts = parts_needed(listing->needs);
    QueueQuery whole = *query;
    whole.parts = &parts;
    return pages_read(client, REQUEST(QUEUE_QUERY, queue_query, &whole), query->filter, listing,
                      error);
}

bool job_history_list(struct client *client, const HistoryQuery *query,
                      const struct job_listing *listing, GError **error)
{
    JobParts parts = parts_needed(listing->needs);
    HistoryQuery whole = *query;
    whole.parts = &parts;
    return pages_read(client, REQUEST(HISTORY_QUERY, history_query, &whole), query->filter, listing,
                      error);
}

void running_steps_visit(const struct job_row *row, const JobFilter *filter, step_row_handler *each,
                         void *context)
{
    struct job_row step_row = *row;
    for (size_t i = 0; i < row->step_count; i++) {
        step_row.step = row->steps[i];
        if (!job_state_is_final(step_row.step->state) && job_filter_names_row(filter, &step_row))
            each(&step_row, context);
    }
}

struct step_visit {
    const JobFilter *filter;
    step_row_handler *each;
    void *context;
};

static void job_steps_visit(const struct job_row *row, Job *job, void *context)
{
    const struct step_visit *visit = context;
    running_steps_visit(row, visit->filter, visit->each, visit->context);
}

bool running_steps_query(struct client *client, JobFilter *filter, bool hidden_partitions,
                         struct job_view *view, step_row_handler *each, void *context,
                         GError **error)
{
    QueueQuery queue = QUEUE_QUERY__INIT;
    queue.filter = filter;
    queue.unfinished_only = true;
    queue.hidden_partitions = hidden_partitions || filter->n_jobs;
    struct step_visit visit = { filter, each, context };
    return job_queue_list(client, &queue,
                          &(struct job_listing){ JOB_STEPS, view, job_steps_visit, &visit }, error);
}

static void first_step_keep(const struct job_row *row, void *context)
{
    Step **step = context;
    if (!*step)
        *step = message_copy(row->step);
}

Step *running_step_find(struct client *client, JobRef *ref, GError **error)
{
    JobFilter filter = JOB_FILTER__INIT;
    filter.jobs = &ref;
    filter.n_jobs = 1;
    AUTO_MESSAGE Step *step = NULL;
    if (!running_steps_query(client, &filter, true, NULL, first_step_keep, &step, error))
        return NULL;
    if (!step)
        fault_set(error, FAULT__CODE__INVALID_JOB, "job %" PRIu64 " is running no such step",
                  ref->id);
    return g_steal_pointer(&step);
}

bool queue_query_run(struct client *client, JobFilter *filter, struct job_view *view,
                     job_row_handler *each, void *context, GError **error)
{
    QueueQuery queue = QUEUE_QUERY__INIT;
    queue.filter = filter;
    queue.hidden_partitions = true;
    return job_queue_list(client, &queue, &(struct job_listing){ 0, view, each, context }, error);
}
