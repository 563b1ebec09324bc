/* Actions on jobs, in slices. Each is stored before the next, so no commit is a long one. */
#include "base/fault.h"
#include "controller/rpc/requests.h"
#include "controller/site/job_submit_lua.h"
#include "model/job_filter.h"

enum {
    SLICE_US = 3000,
    FAULTS_PER_REPLY = 2000,
    PROGRESS_SECONDS = 10, /* A command gives up on a controller that stays silent. */
};

struct progress {
    struct action_run *run; /* NULL between the parts. */
    size_t parts_begun;     /* One for each result of job_submit.lua, or else one in all. */
    JobFilter filter;       /* Of the present part. */
    uint64_t done;
    GPtrArray *faults;
    int64_t reply_due_us;
};

static void progress_free(void *data)
{
    struct progress *progress = data;
    g_ptr_array_unref(progress->faults);
    g_free(progress);
}

static void run_end(struct call *call)
{
    struct progress *progress = call->state;
    if (!progress->run)
        return;
    rounds_core(call->controller); /* Jobs that were kept from starting need a round. */
    progress->done += action_run_collect(progress->run, progress->faults);
    g_clear_pointer(&progress->run, action_run_free);
}

static void refusal_add(GPtrArray *faults, const JobRef *ref, const GError *error)
{
    GString *label = g_string_new(NULL);
    job_ref_format(label, ref);
    Fault fault = fault_from(error);
    JobFault *refusal = message_new(&job_fault__descriptor);
    refusal->job = g_string_free(label, false);
    refusal->fault = message_copy(&fault);
    g_ptr_array_add(faults, refusal);
}

/* job_submit.lua may make a different update of it for each job. */
static void lua_result_run_begin(struct call *call)
{
    struct progress *progress = call->state;
    const LuaResult *lua_result = call->lua_results->pdata[progress->parts_begun];
    JobAction action = *call->request->job_action;
    progress->filter = *action.filter;
    progress->filter.jobs += progress->parts_begun++;
    progress->filter.n_jobs = 1;
    action.filter = &progress->filter;
    action.update = lua_result ? lua_result->update : NULL;
    g_autoptr(GError) error = NULL;
    if (lua_result_apply(call, lua_result, &error))
        progress->run = action_run_new(rounds_core(call->controller), &call->actor, &action,
                                       call->notes, &error);
    if (error)
        refusal_add(progress->faults, *progress->filter.jobs, error);
}

static bool work_remains(const struct call *call)
{
    const struct progress *progress = call->state;
    return progress->run || (call->lua_results && progress->parts_begun < call->lua_results->len);
}

static void step_take(struct call *call)
{
    const struct progress *progress = call->state;
    if (!progress->run)
        lua_result_run_begin(call);
    if (progress->run && !action_run_step(progress->run))
        run_end(call);
}

static void result_send(struct call *call, uint64_t done, call_step *next)
{
    struct progress *progress = call->state;
    JobActionResult result = JOB_ACTION_RESULT__INIT;
    result.done = done;
    result.n_faults = progress->faults->len;
    result.faults = (JobFault **)progress->faults->pdata;
    call_reply_more(call, REPLY_OF(JOB_ACTION, .job_action = &result), next);
    g_ptr_array_set_size(progress->faults, 0);
    progress->reply_due_us = g_get_monotonic_time() + PROGRESS_SECONDS * G_TIME_SPAN_SECOND;
}

static void slice_run(struct call *call);

static void turn_await(struct call *call)
{
    call_after_pause(call, 0, slice_run);
}

static void slice_close(struct call *call)
{
    struct progress *progress = call->state;
    uint64_t done = progress->done;
    if (progress->run) {
        action_run_pause(progress->run);
        done += action_run_collect(progress->run, progress->faults);
    }
    call->has_acted = true;
    bool reply_is_due = progress->faults->len + call->notes->len >= FAULTS_PER_REPLY ||
                        g_get_monotonic_time() >= progress->reply_due_us;
    if (reply_is_due && call_joins_replies(call))
        result_send(call, done, slice_run);
    else
        call_after_commit(call, turn_await);
}

static void slice_run(struct call *call)
{
    const struct progress *progress = call->state;
    rounds_core(call->controller);
    int64_t end_us = g_get_monotonic_time() + SLICE_US;
    for (unsigned steps = 0; work_remains(call); steps++) {
        /* An action on one job takes two steps, and is not cut however busy the machine is. */
        if (steps >= 2 && g_get_monotonic_time() >= end_us) {
            slice_close(call);
            return;
        }
        step_take(call);
    }
    result_send(call, progress->done, NULL);
}

void job_action_begin(struct call *call)
{
    if (call->state)
        call->state_free(call->state);
    struct progress *progress = call->state = g_new(struct progress, 1);
    *progress = (struct progress){
        .faults = g_ptr_array_new_with_free_func(message_free),
        .reply_due_us = g_get_monotonic_time() + PROGRESS_SECONDS * G_TIME_SPAN_SECOND,
    };
    call->state_free = progress_free;
    call->on_end = run_end;
    g_autoptr(GError) error = NULL;
    if (!call->lua_results)
        progress->run = action_run_new(rounds_core(call->controller), &call->actor,
                                       call->request->job_action, call->notes, &error);
    if (error)
        call_fail(call, error);
    else
        slice_run(call);
}
