/* Submissions and actions on jobs. */
#include "base/fault.h"
#include "base/input_limits.h"
#include "controller/agents/payload_cache.h"
#include "controller/calls/tokens.h"
#include "controller/rpc/outcome_fetch.h"
#include "controller/rpc/requests.h"
#include "controller/site/job_submit_lua.h"
#include "controller/state/clock.h"
#include "controller/state/store_marks.h"

static bool submit_check(const Submit *submit, GError **error)
{
    Submit options = *submit;
    options.payload = NULL;
    return submit->test_only ||
           (options_check(&options, submit->token, error) &&
            (submit->kind != JOB__KIND__BATCH || payload_check(submit->payload, error)));
}

static bool dependency_outcomes_fetch(struct call *call, const JobSpec *spec, call_step *again)
{
    if (!spec || !spec->terms || !*spec->terms->dependency)
        return true;
    GArray *ids = cluster_outcomes_wanted(rounds_core(call->controller), spec->terms->dependency);
    return call_outcomes_fetch(call, ids, again);
}

static void submission_keep(struct call *call, const Submit *submit, uint64_t job_id)
{
    struct controller *controller = call->controller;
    struct submission submission = { job_id, call->actor.caller->uid, uptime_now(controller),
                                     submit->token };
    batch_submission_put(rounds_batch(controller), &submission,
                         submit->payload ?: &(Payload)PAYLOAD__INIT);
    tokens_add(controller->tokens, &submission);
    if (call->actor.name)
        batch_user_uid_put(rounds_batch(controller), call->actor.name, submission.uid);
    if (submit->payload)
        payloads_cache(controller->payloads, job_id, submit->payload);
}

static void submitted_reply(struct call *call, Submitted *submitted)
{
    const Submit *submit = call->request->submit;
    Reply *reply = REPLY_OF(SUBMITTED, .submitted = submitted);
    if (submit->kind == JOB__KIND__ATTENDED && !submit->test_only)
        submission_session_open(call, reply);
    else
        call_reply(call, reply);
}

/*
 * AllocNodes and job_submit.lua check this host, so the value that the command sent is not trusted.
 */
static void submit_host_set(JobSpec *spec, const Caller *caller)
{
    if (!spec || !*caller->host)
        return;
    spec->details = spec->details ?: message_new(&details__descriptor);
    message_text_set(&spec->details->submit_host, caller->host);
}

/* A store that hangs leaves the core with jobs that it lacks, and replies do not wait for it. */
static void retry_answer(struct call *call, uint64_t job_id)
{
    Submitted earlier = SUBMITTED__INIT;
    earlier.job_id = job_id;
    if (rounds_outage(call->controller) &&
        job_id > store_marks_latest(call->controller->marks)->last_job_id)
        call_refuse_in_doubt(call);
    else
        submitted_reply(call, &earlier);
}

void submit_serve(struct call *call)
{
    const Submit *submit = call->request->submit;
    submit_host_set(submit->spec, call->actor.caller);
    uint64_t earlier =
        tokens_find(call->controller->tokens, call->actor.caller->uid, submit->token);
    if (earlier && !submit->test_only) {
        retry_answer(call, earlier);
        return;
    }

    g_autoptr(GError) error = NULL;
    if (!submit_check(submit, &error) || (!submit->test_only && !store_check(call, &error))) {
        call_fail(call, error);
        return;
    }
    if (!call_lua_results_fetch(call, submit_serve))
        return;
    const LuaResult *lua_result = call->lua_results ? call->lua_results->pdata[0] : NULL;
    if (lua_result && lua_result->submit)
        submit = lua_result->submit;
    if (!dependency_outcomes_fetch(call, submit->spec, submit_serve))
        return;
    if (lua_result &&
        (!lua_result_apply(call, lua_result, &error) || !submit_check(submit, &error))) {
        call_fail(call, error);
        return;
    }
    AUTO_MESSAGE Submitted *submitted =
        cluster_submit(rounds_core(call->controller), &call->actor, submit, call->notes, &error);
    if (!submitted) {
        call_fail(call, error);
        return;
    }
    if (!submit->test_only)
        submission_keep(call, submit, submitted->job_id);
    submitted_reply(call, submitted);
}

static bool filter_names_only_steps(const JobFilter *filter)
{
    size_t count = filter ? filter->n_jobs : 0;
    for (size_t i = 0; i < count; i++)
        if (!filter->jobs[i]->has_step)
            return false;
    return count > 0;
}

static bool update_prepare(struct call *call)
{
    /* job_submit.lua is not run for steps. */
    if (filter_names_only_steps(call->request->job_action->filter))
        return true;
    if (!call_lua_results_fetch(call, job_action_serve))
        return false;
    for (guint i = 0; call->lua_results && i < call->lua_results->len; i++) {
        const LuaResult *lua_result = call->lua_results->pdata[i];
        if (lua_result && lua_result->update &&
            !dependency_outcomes_fetch(call, lua_result->update->spec, job_action_serve))
            return false;
    }
    return dependency_outcomes_fetch(call, call->request->job_action->update->spec,
                                     job_action_serve);
}

void job_action_serve(struct call *call)
{
    const JobAction *action = call->request->job_action;
    const JobUpdate *update = action->update;
    g_autoptr(GError) error = NULL;
    if (!store_check(call, &error) ||
        (update && !size_check("the job's options", job_update__get_packed_size(update),
                               MAX_SPEC_BYTES, &error))) {
        call_fail(call, error);
        return;
    }
    if (!update || update_prepare(call))
        job_action_begin(call);
}
