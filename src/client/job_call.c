#include "client/job_call.h"

#include "base/fault.h"
#include "model/job.h"

enum { JOBS_PER_REQUEST = 10000 };

const Reply *job_submit_call(struct client *client, Submit submit, struct arena *arena,
                             GError **error)
{
    uint8_t token[CLIENT_TOKEN_BYTES];
    if (!client_token_make(token, error))
        return NULL;
    submit.token = (ProtobufCBinaryData){ sizeof(token), token };
    const Reply *reply = client_call(client, &REQUEST(SUBMIT, submit, &submit), arena, error);
    if (!reply || reply->body_case == REPLY__BODY_SUBMITTED)
        return reply;
    fault_set(error, FAULT__CODE__BAD_MESSAGE, "the controller's answer has no job");
    return NULL;
}

struct totals {
    uint64_t done; /* By the request at hand. */
    GPtrArray *faults;
};

static void result_add(Reply *reply, void *context)
{
    struct totals *totals = context;
    if (reply->body_case != REPLY__BODY_JOB_ACTION)
        return;
    totals->done = reply->job_action->done;
    for (size_t i = 0; i < reply->job_action->n_faults; i++)
        g_ptr_array_add(totals->faults, reply->job_action->faults[i]);
}

const JobActionResult *job_action_call(struct client *client, JobAction *action,
                                       struct arena *arena, GError **error)
{
    JobActionResult *result = arena_alloc(arena, sizeof(*result));
    job_action_result__init(result);
    JobFilter filter = *action->filter;
    JobAction part = *action;
    part.filter = &filter;
    Request request = REQUEST(JOB_ACTION, job_action, &part);
    g_autoptr(GPtrArray) faults = g_ptr_array_new();
    for (size_t left = filter.n_jobs;; filter.jobs += JOBS_PER_REQUEST) {
        struct totals totals = { 0, faults };
        filter.n_jobs = MIN(left, JOBS_PER_REQUEST);
        if (!client_stream(client, &request, arena, result_add, &totals, error))
            return NULL;
        result->done += totals.done;
        if ((left -= filter.n_jobs) == 0)
            break;
    }
    result->n_faults = faults->len;
    result->faults = arena_alloc(arena, faults->len * sizeof(JobFault *));
    for (guint i = 0; i < faults->len; i++)
        result->faults[i] = faults->pdata[i];
    return result;
}

const JobWaited *job_wait_send(struct client *client, JobWait *wait, struct arena *arena,
                               GError **error)
{
    const Reply *reply = client_call(client, &REQUEST(JOB_WAIT, job_wait, wait), arena, error);
    return reply ? reply->job_waited : NULL;
}

const JobWaited *job_wait_call(struct client *client, uint64_t id, bool until_started,
                               struct arena *arena, GError **error)
{
    JobWait wait = JOB_WAIT__INIT;
    wait.job_id = id;
    wait.until_started = until_started;
    return job_wait_send(client, &wait, arena, error);
}

static void page_collect(Reply *reply, void *jobs)
{
    for (size_t i = 0; reply->jobs && i < reply->jobs->n_jobs; i++) {
        ProtobufCBinaryData packed = reply->jobs->jobs[i];
        Job *job = message_unpack(&job__descriptor, packed.data, packed.len, NULL);
        if (job)
            g_ptr_array_add(jobs, job);
    }
}

GPtrArray *jobs_find(struct client *client, JobFilter *filter, GError **error)
{
    QueueQuery query = QUEUE_QUERY__INIT;
    query.filter = filter;
    query.unfinished_only = true;
    query.hidden_partitions = true;
    Request request = REQUEST(QUEUE_QUERY, queue_query, &query);
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GPtrArray) jobs = messages_new();
    return client_stream(client, &request, arena, page_collect, jobs, error)
               ? g_steal_pointer(&jobs)
               : NULL;
}

GPtrArray *messages_new(void)
{
    return g_ptr_array_new_with_free_func(message_free);
}

void filter_jobs_set(JobFilter *filter, const GPtrArray *refs)
{
    filter->jobs = (JobRef **)refs->pdata;
    filter->n_jobs = refs->len;
}
