#include "model/job_filter.h"

#include "base/fault.h"
#include "base/hostlist.h"
#include "base/names.h"
#include "base/units.h"
#include "model/entity.h"
#include "model/job.h"
#include "model/license.h"
#include "model/tasks/set.h"
#include "proto/message.h"

enum { MAX_TASK_LIST_BYTES = 8 << 20 }; /* Of all the lists of tasks in a filter, in memory. */

/* All the references to one id. */
struct wanted_job {
    uint64_t id;
    bool whole;
    GString *text; /* The tasks that are named, as one list, or NULL. */
    struct task_set *tasks;
};

struct job_matcher {
    JobFilter *filter; /* Without its jobs. */
    GHashTable *jobs;  /* NULL unless the filter names some. */
    struct host_set *nodes;
};

static void wanted_job_free(void *data)
{
    struct wanted_job *wanted = data;
    if (wanted->text)
        g_string_free(wanted->text, true);
    task_set_free(wanted->tasks);
    g_free(wanted);
}

static void job_want(GHashTable *jobs, const JobRef *ref)
{
    struct wanted_job *wanted = g_hash_table_lookup(jobs, &ref->id);
    if (!wanted) {
        wanted = g_new(struct wanted_job, 1);
        *wanted = (struct wanted_job){ .id = ref->id };
        g_hash_table_insert(jobs, &wanted->id, wanted);
    }
    if (!*ref->tasks)
        wanted->whole = true;
    else if (wanted->text)
        g_string_append(g_string_append_c(wanted->text, ','), ref->tasks);
    else
        wanted->text = g_string_new(ref->tasks);
}

static bool jobs_want(GHashTable *jobs, const JobFilter *filter, GError **error)
{
    for (size_t i = 0; i < filter->n_jobs; i++)
        job_want(jobs, filter->jobs[i]);
    size_t bytes = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, jobs);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        struct wanted_job *wanted = value;
        if (!wanted->text)
            continue;
        if (!(wanted->tasks = task_set_parse(wanted->text->str, NULL, error)))
            return false;
        if ((bytes += task_set_bytes(wanted->tasks)) > MAX_TASK_LIST_BYTES)
            return fault_set(error, FAULT__CODE__TOO_LARGE,
                             "the lists of tasks take over %d bytes: name fewer arrays at once",
                             MAX_TASK_LIST_BYTES);
    }
    return true;
}

struct job_matcher *job_matcher_new(const JobFilter *filter, GError **error)
{
    JobFilter conditions = filter ? *filter : (JobFilter)JOB_FILTER__INIT;
    conditions.n_jobs = 0;
    g_autoptr(JobMatcher) matcher = g_new0(struct job_matcher, 1);
    matcher->filter = message_copy(&conditions);
    if (filter && filter->n_jobs) {
        matcher->jobs = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, wanted_job_free);
        if (!jobs_want(matcher->jobs, filter, error))
            return NULL;
    }
    matcher->nodes = host_set_new(matcher->filter->nodes, error);
    return matcher->nodes ? g_steal_pointer(&matcher) : NULL;
}

void job_matcher_free(struct job_matcher *matcher)
{
    if (!matcher)
        return;
    message_free(matcher->filter);
    g_clear_pointer(&matcher->jobs, g_hash_table_unref);
    host_set_free(matcher->nodes);
    g_free(matcher);
}

static const struct wanted_job *wanted_job_find(const struct job_matcher *matcher, uint64_t id)
{
    return matcher->jobs ? g_hash_table_lookup(matcher->jobs, &id) : NULL;
}

const struct task_set *job_matcher_tasks(const struct job_matcher *matcher, uint64_t id)
{
    const struct wanted_job *wanted = wanted_job_find(matcher, id);
    return wanted && !wanted->whole ? wanted->tasks : NULL;
}

bool job_matcher_names_whole(const struct job_matcher *matcher, uint64_t id)
{
    const struct wanted_job *wanted = wanted_job_find(matcher, id);
    return wanted && wanted->whole;
}

size_t job_matcher_effort(const struct job_matcher *matcher)
{
    const JobFilter *filter = matcher->filter;
    size_t unpacked = filter->n_wckeys + filter->n_reservations + filter->n_licenses;
    size_t words = filter->n_users + filter->n_groups + filter->n_states + filter->n_names +
                   filter->n_accounts + filter->n_qos + filter->n_partitions + unpacked;
    return 1 + words / 8 + (unpacked || *filter->nodes ? 10 : 0);
}

static bool id_matches(const struct job_matcher *matcher, const Job *job)
{
    const ArrayPart *array = job->array;
    if (job_matcher_names_whole(matcher, job->id) ||
        (array && job_matcher_names_whole(matcher, array->job_id)))
        return true;
    const struct task_set *wanted = array ? job_matcher_tasks(matcher, array->job_id) : NULL;
    if (!wanted || !*array->tasks)
        return wanted && task_set_contains(wanted, array->task);
    g_autoptr(TaskSet) tasks = task_set_parse(array->tasks, NULL, NULL);
    return tasks && task_set_intersects(wanted, tasks);
}

static bool number_matches(const uint32_t *wanted, size_t count, uint32_t number)
{
    for (size_t i = 0; i < count; i++)
        if (wanted[i] == number)
            return true;
    return count == 0;
}

static bool text_matches(char *const *wanted, size_t count, const char *text, size_t length)
{
    for (size_t i = 0; i < count; i++)
        if (strncmp(wanted[i], text, length) == 0 && !wanted[i][length])
            return true;
    return count == 0;
}

static bool word_matches(char *const *wanted, size_t count, const char *word, bool any_case)
{
    for (size_t i = 0; i < count; i++)
        if ((any_case ? g_ascii_strcasecmp : strcmp)(wanted[i], word) == 0)
            return true;
    return count == 0;
}

static bool partition_matches(const JobFilter *filter, const char *names)
{
    for (;; names++) {
        size_t length = strcspn(names, ",");
        if (text_matches(filter->partitions, filter->n_partitions, names, length))
            return true;
        names += length;
        if (!*names)
            return false;
    }
}

static bool state_matches(const JobFilter *filter, const Job *job)
{
    for (size_t i = 0; i < filter->n_states; i++)
        if (filter->states[i] == job->state || filter->states[i] == job_state_shown(job))
            return true;
    return false;
}

struct node_search {
    const struct host_set *wanted;
    bool found;
};

static bool node_try(const char *name, void *context)
{
    struct node_search *search = context;
    search->found = host_set_contains(search->wanted, name);
    return !search->found;
}

static bool node_matches(const struct job_matcher *matcher, const Job *job)
{
    struct node_search search = { matcher->nodes };
    return job->run && hostlist_visit(job->run->nodes, node_try, &search, NULL) && search.found;
}

static bool wckey_matches(const JobFilter *filter, ProtobufCBinaryData packed)
{
    AUTO_MESSAGE Details *details =
        message_unpack(&details__descriptor, packed.data, packed.len, NULL);
    return details && word_matches(filter->wckeys, filter->n_wckeys, details->wckey, false);
}

bool job_matcher_reads_details(const struct job_matcher *matcher)
{
    return matcher->filter->n_wckeys > 0;
}

static bool privileges_match(const JobFilter *filter, const Job *job, ProtobufCBinaryData packed)
{
    AUTO_MESSAGE Shape *shape = message_unpack(&shape__descriptor, packed.data, packed.len, NULL);
    if (!shape)
        return false;
    bool has_license = filter->n_licenses == 0, has_reservation = filter->n_reservations == 0;
    for (size_t i = 0; i < filter->n_licenses; i++)
        has_license |= licenses_contain(shape->licenses, filter->licenses[i]);
    for (size_t i = 0; i < filter->n_reservations; i++)
        has_reservation |= names_contain(job_reservation(job, shape), filter->reservations[i]);
    return has_license && has_reservation;
}

bool job_may_match(const struct job_matcher *matcher, const Job *job)
{
    const JobFilter *filter = matcher->filter;
    return number_matches(filter->users, filter->n_users, job->uid) &&
           number_matches(filter->groups, filter->n_groups, job->gid) &&
           (!filter->n_states || state_matches(filter, job));
}

bool job_matches(struct job_matcher *matcher, const Job *job, ProtobufCBinaryData shape,
                 ProtobufCBinaryData details)
{
    const JobFilter *filter = matcher->filter;
    const Terms *terms = job->terms;
    return job_may_match(matcher, job) && (!matcher->jobs || id_matches(matcher, job)) &&
           word_matches(filter->names, filter->n_names, terms->name, filter->any_case) &&
           word_matches(filter->accounts, filter->n_accounts, terms->account, filter->any_case) &&
           word_matches(filter->qos, filter->n_qos, qos_name_shown(terms->qos), true) &&
           (!filter->n_partitions || partition_matches(filter, job_partition(job))) &&
           (!*filter->nodes || node_matches(matcher, job)) &&
           (!(filter->n_reservations + filter->n_licenses) ||
            privileges_match(filter, job, shape)) &&
           (!filter->n_wckeys || wckey_matches(filter, details));
}

void job_ref_format(GString *out, const JobRef *ref)
{
    count_format(out, ref->id);
    if (*ref->tasks)
        g_string_append_printf(out, strpbrk(ref->tasks, ",-") ? "_[%.*s]" : "_%.*s",
                               (int)task_text_readable_length(ref->tasks), ref->tasks);
    if (ref->has_step)
        step_id_format(g_string_append_c(out, '.'), ref->step);
}

JobRef *job_ref_new(const Job *job)
{
    JobRef *ref = message_new(&job_ref__descriptor);
    const ArrayPart *array = job->array;
    ref->id = job_submission_id(job);
    if (array)
        ref->tasks = *array->tasks ? g_strdup(array->tasks) : g_strdup_printf("%u", array->task);
    return ref;
}
