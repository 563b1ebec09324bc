/* The calls of srun and salloc that last: waiting for a step, and a session on a job or a step. */
#include "base/fault.h"
#include "controller/rpc/requests.h"

struct session_call {
    struct session *session; /* NULL once it has ended. */
    char *wait;              /* Why its step could not start at once. */
    uint64_t submitted;      /* The job, if this call made it. */
    call_step *answer;
    bool is_replying; /* A reply is in flight, and the next update must wait for it. */
    bool has_update;
};

static void session_call_free(void *data)
{
    struct session_call *session_call = data;
    g_free(session_call->wait);
    g_free(session_call);
}

static void session_end(struct call *call)
{
    struct session_call *session_call = call->state;
    cluster_session_end(rounds_core(call->controller), g_steal_pointer(&session_call->session),
                        call->hung_up);
}

static struct session_call *session_call_begin(struct call *call, call_step *answer)
{
    if (call->state)
        call->state_free(call->state);
    struct session_call *session_call = call->state = g_new0(struct session_call, 1);
    call->state_free = session_call_free;
    call->may_repeat = true;
    session_call->answer = answer;
    return session_call;
}

/*
 * Safe to report before the commit: its nodes keep a completed step's ending until that is stored,
 * so a crash cannot undo it.
 */
static bool step_is_completed(const Step *step)
{
    return step && step->state == JOB__STATE__COMPLETED;
}

static void session_update_send(struct call *call, call_step *next)
{
    struct session_call *session_call = call->state;
    struct session_report report;
    g_autoptr(GError) error = NULL;
    if (!cluster_session_read(rounds_core(call->controller), session_call->session, &report,
                              &error)) {
        call_fail(call, error);
        return;
    }
    AUTO_MESSAGE Details *details =
        cluster_session_details(rounds_core(call->controller), session_call->session);
    SessionUpdate session_update = SESSION_UPDATE__INIT;
    session_update.job = &report.copy.job;
    session_update.shape = (Shape *)report.shape;
    session_update.details = details;
    session_update.step = (Step *)report.step;
    const Run *run = session_update.job->run;
    int64_t now = cluster_date(rounds_core(call->controller));
    session_update.seconds_since_start = run ? (uint32_t)MAX(now - run->start_time, 0) : 0;
    const struct config *config = rounds_config(call->controller);
    session_update.cluster = config->cluster_name;
    session_update.kill_on_bad_exit = config->kill_on_bad_exit;
    session_update.wait_seconds = config->wait_seconds;
    session_update.node_timeout_seconds = config->node_timeout_seconds ?: UINT32_MAX;
    session_update.append_output = config->node_settings->append_output;
    if (*config->hooks->srun_prolog || *config->hooks->srun_epilog)
        session_update.hooks = (HookSettings *)config->hooks;
    /* Hold the final reply until the commit, since a full disk would undo the round. */
    if (report.is_over)
        call->reply_need = step_is_completed(report.step) ? NEEDS_NOTHING : NEEDS_COMMIT;
    call_reply_more(call, REPLY_OF(SESSION_UPDATE, .session_update = &session_update),
                    report.is_over ? NULL : next);
}

static void update_await(struct call *call)
{
    struct session_call *session_call = call->state;
    session_call->is_replying = false;
    if (session_call->has_update)
        session_call->answer(call);
}

void session_notify(struct call *call)
{
    struct session_call *session_call = call->state;
    session_call->has_update = true;
    if (!session_call->is_replying)
        session_call->answer(call);
}

static void session_answer(struct call *call)
{
    struct session_call *session_call = call->state;
    session_call->has_update = false;
    session_call->is_replying = true;
    session_update_send(call, update_await);
}

void session_open_serve(struct call *call)
{
    struct session_call *session_call = session_call_begin(call, session_answer);
    g_autoptr(GError) error = NULL;
    const SessionOpen *attend = call->request->attend;
    if (!attend->payload || payload_check(attend->payload, &error))
        session_call->session =
            cluster_session_open(rounds_core(call->controller), &call->actor, attend, call, &error);
    if (!session_call->session) {
        call_fail(call, error);
        return;
    }
    call->on_end = session_end;
    session_answer(call);
}

/* Replaces the call's request, so that a retry cannot create a second job or step. */
static void request_become_session(struct call *call, uint64_t job_id, const Step *step)
{
    SessionOpen attend = SESSION_OPEN__INIT;
    attend.job_id = job_id;
    attend.has_step = step != NULL;
    attend.step = step ? step->id : 0;
    attend.payload = step ? call->request->step_create->payload : NULL;
    Request request = REQUEST__INIT;
    request.cluster = call->request->cluster;
    request.body_case = REQUEST__BODY_ATTEND;
    request.attend = &attend;
    Request *before = call->request;
    call->request = message_copy(&request);
    call->change_us = 0;
    message_free(before);
}

static void job_session_open(struct call *call)
{
    const struct session_call *session_call = call->state;
    request_become_session(call, session_call->submitted, NULL);
    session_answer(call);
}

void submission_session_open(struct call *call, Reply *receipt)
{
    struct session_call *session_call = session_call_begin(call, session_answer);
    SessionOpen attend = SESSION_OPEN__INIT;
    attend.job_id = session_call->submitted = receipt->submitted->job_id;
    session_call->session =
        cluster_session_open(rounds_core(call->controller), &call->actor, &attend, call, NULL);
    session_call->is_replying = true;
    call->on_end = session_call->session ? session_end : NULL;
    call_reply_more(call, receipt, session_call->session ? job_session_open : NULL);
}

static void step_session_open(struct call *call)
{
    struct session_call *session_call = call->state;
    struct session_report report;
    if (cluster_session_read(rounds_core(call->controller), session_call->session, &report, NULL) &&
        report.step)
        request_become_session(call, report.step->job_id, report.step);
    session_call->answer = session_answer;
    update_await(call);
}

static void step_answer(struct call *call)
{
    struct session_call *session_call = call->state;
    session_call->has_update = false;
    session_call->is_replying = true;
    session_update_send(call, step_session_open);
}

static void step_wait_timeout(struct call *call)
{
    const struct session_call *session_call = call->state;
    struct session_report report;
    if (session_call->is_replying)
        return;
    /* The step may have started in this very round. */
    if (cluster_session_read(rounds_core(call->controller), session_call->session, &report, NULL) &&
        !report.step)
        call_refuse(call, FAULT__CODE__NODES_BUSY, "%s", session_call->wait);
    else
        step_answer(call);
}

static void step_await(struct call *call)
{
    const StepCreate *create = call->request->step_create;
    if (create->limits_wait)
        call_after_pause(call, create->wait_seconds, step_wait_timeout);
    update_await(call);
}

static void srun_prolog_request(struct call *call)
{
    SessionUpdate session_update = SESSION_UPDATE__INIT;
    session_update.hooks = (HookSettings *)rounds_config(call->controller)->hooks;
    call_reply(call, REPLY_OF(SESSION_UPDATE, .session_update = &session_update));
}

void step_create_serve(struct call *call)
{
    const StepCreate *create = call->request->step_create;
    if (create->owes_prolog && *rounds_config(call->controller)->hooks->srun_prolog) {
        srun_prolog_request(call);
        return;
    }
    StepCreate options = *create;
    options.payload = NULL;
    struct session_call *session_call = session_call_begin(call, step_answer);
    g_autoptr(GError) error = NULL;
    if (store_check(call, &error) && options_check(&options, create->token, &error) &&
        payload_check(create->payload, &error))
        session_call->session = cluster_step_request(rounds_core(call->controller), &call->actor,
                                                     create, call, &session_call->wait, &error);
    if (!session_call->session) {
        call_fail(call, error);
        return;
    }
    call->on_end = session_end;
    if (!session_call->wait) {
        step_answer(call);
    } else if (create->limits_wait && !create->wait_seconds) {
        step_wait_timeout(call);
    } else {
        session_call->is_replying = true;
        g_ptr_array_add(call->notes, g_strdup_printf("the step waits: %s", session_call->wait));
        call_reply_more(call, &(Reply)REPLY__INIT, step_await);
    }
}

/* Like a node's report of an ending: accepted in a store outage, and acknowledged once stored. */
void job_finish_serve(struct call *call)
{
    g_autoptr(GError) error = NULL;
    call->reply_need = NEEDS_COMMIT;
    if (cluster_job_finish(rounds_core(call->controller), &call->actor, call->request->job_finish,
                           &error))
        call_reply(call, NULL);
    else
        call_fail(call, error);
}
