#include "controller/site/job_submit_lua.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "base/fd.h"
#include "controller/calls/checks.h"
#include "ipc/frame.h"
#include "ipc/local.h"
#include "model/job_filter.h"
#include "process/hook.h"

enum {
    MAX_QUEUE_SECONDS = 45, /* A command waits 60 s for its answer. */
    MAX_UPDATED_JOBS = 1000,
};

struct lua_batch {
    GPtrArray *lua_requests;
    GPtrArray *lua_results;
    int64_t last_start_us;
    call_step *again;
};

/* There is one controller. Only the one thread of the workers touches the helper. */
static struct {
    struct workers *workers;
    char *path;
    char **environment;
    pid_t helper; /* Or 0. */
    int socket;
} script;

bool submit_script_start(struct controller *controller, const char *run_dir, GError **error)
{
    g_autofree char *dir = g_path_get_dirname(controller->config_path);
    g_autofree char *anchored = realpath(run_dir, NULL);
    script.path = g_build_filename(dir, "job_submit.lua", NULL);
    script.environment =
        g_environ_setenv(g_get_environ(), RUN_DIR_VARIABLE, anchored ?: run_dir, true);
    script.workers = workers_new(controller->loop, 1, NULL, error);
    return script.workers;
}

static void helper_kill(void)
{
    kill(script.helper, SIGKILL);
    kill(-script.helper, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(script.helper, NULL, 0));
    fd_close(&script.socket);
    script.helper = 0;
}

static LuaResult *helper_ask(const LuaRequest *lua_request, GError **error)
{
    if (script.helper && waitpid(script.helper, NULL, WNOHANG) != 0) {
        fd_close(&script.socket);
        script.helper = 0;
    }
    if (!script.helper &&
        !helper_start("drover-lua", script.environment, &script.helper, &script.socket, error)) {
        script.helper = 0;
        return NULL;
    }
    const struct timeval timeout = { .tv_sec = lua_request->seconds };
    setsockopt(script.socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
    setsockopt(script.socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
    g_autoptr(GError) failure = NULL;
    LuaResult *lua_result =
        frame_send(script.socket, lua_request, &failure)
            ? frame_receive(script.socket, &lua_result__descriptor, NULL, &failure)
            : NULL;
    if (lua_result)
        return lua_result;
    helper_kill();
    g_autofree char *cause =
        fault_code(failure) == FAULT__CODE__TIMED_OUT
            ? g_strdup_printf("the site's job_submit.lua was killed after %u s",
                              lua_request->seconds)
            : g_strdup("the site's job_submit.lua died");
    g_warning("%s", cause);
    fault_set(error, FAULT__CODE__SYSTEM, "%s", cause);
    return NULL;
}

static bool lua_batch_run(void *data, struct store *unused, GError **error)
{
    struct lua_batch *lua_batch = ((struct call *)data)->state;
    for (guint i = 0; i < lua_batch->lua_requests->len; i++) {
        if (g_get_monotonic_time() > lua_batch->last_start_us)
            return fault_set(error, FAULT__CODE__QUEUE_FULL,
                             "the site's job_submit.lua was busy for %d s", MAX_QUEUE_SECONDS);
        const LuaRequest *lua_request = lua_batch->lua_requests->pdata[i];
        LuaResult *lua_result = lua_request ? helper_ask(lua_request, error) : NULL;
        if (lua_request && !lua_result)
            return false;
        g_ptr_array_add(lua_batch->lua_results, lua_result);
    }
    return true;
}

static void lua_batch_free(void *data)
{
    struct lua_batch *lua_batch = data;
    g_ptr_array_unref(lua_batch->lua_requests);
    g_ptr_array_unref(lua_batch->lua_results);
    g_free(lua_batch);
}

static void lua_batch_done(struct call *call)
{
    struct lua_batch *lua_batch = g_steal_pointer(&call->state);
    call_step *again = lua_batch->again;
    call->lua_results = g_ptr_array_ref(lua_batch->lua_results);
    lua_batch_free(lua_batch);
    call->state_free = NULL;
    again(call);
}

static LuaRequest *lua_request_new(const struct call *call)
{
    struct cluster *cluster = rounds_core(call->controller);
    struct registry *registry = cluster_registry(cluster);
    LuaRequest *lua_request = message_new(&lua_request__descriptor);
    message_text_set(&lua_request->script, script.path);
    message_text_set(&lua_request->cluster, cluster_config(cluster)->cluster_name);
    lua_request->seconds = cluster_config(cluster)->submit_script_seconds;
    lua_request->caller = message_copy(call->actor.caller);
    ClusterQuery query = CLUSTER_QUERY__INIT;
    query.with_reservations = true;
    lua_request->partitions = cluster_describe(cluster, &query);

    const Entity *user = registry_user(registry, lua_request->caller->uid);
    if (!user)
        return lua_request;
    message_text_set(&lua_request->default_account, user->account);
    const JobSpec *spec =
        call->request->body_case == REQUEST__BODY_SUBMIT ? call->request->submit->spec : NULL;
    const char *account =
        spec && spec->terms && *spec->terms->account ? spec->terms->account : user->account;
    const Entity *association = registry_association(
        registry, user->name, account, spec && spec->shape ? spec->shape->partitions : "");
    if (association)
        message_text_set(&lua_request->default_qos,
                         registry_effective(registry, association)->default_qos);
    return lua_request;
}

static bool record_next(struct queue_cursor *cursor, struct job_record *record)
{
    enum cursor_step step = cursor ? CURSOR_PAUSE : CURSOR_END;
    while (step == CURSOR_PAUSE)
        step = queue_cursor_next(cursor, record);
    return step == CURSOR_RECORD;
}

/* Turns an update by name into one by ids, so that the script runs once for each job. */
static void filter_resolve_ids(struct call *call, JobFilter *filter)
{
    QueueQuery query = QUEUE_QUERY__INIT;
    query.filter = filter;
    query.unfinished_only = query.hidden_partitions = true;
    struct queue_cursor *cursor =
        queue_cursor_new(rounds_core(call->controller), &call->actor, &query, NULL);
    GPtrArray *refs = g_ptr_array_new();
    for (struct job_record record; refs->len <= MAX_UPDATED_JOBS && record_next(cursor, &record);)
        if (actor_is_operator(&call->actor) || actor_owns(&call->actor, record.job))
            g_ptr_array_add(refs, job_ref_new(record.job));
    g_clear_pointer(&cursor, queue_cursor_free);
    filter->n_jobs = refs->len;
    filter->jobs = (JobRef **)g_ptr_array_free(refs, false);
}

/* NULL if the caller can see no such job. An array is shown by its first record. */
static LuaRequest *update_lua_request_new(struct call *call, JobRef *ref)
{
    JobFilter filter = JOB_FILTER__INIT;
    filter.jobs = &ref;
    filter.n_jobs = 1;
    JobParts parts = JOB_PARTS__INIT;
    parts.shape = parts.details = true;
    QueueQuery query = QUEUE_QUERY__INIT;
    query.filter = &filter;
    query.parts = &parts;
    struct queue_cursor *cursor =
        queue_cursor_new(rounds_core(call->controller), &call->actor, &query, NULL);
    struct job_record record;
    LuaRequest *lua_request = record_next(cursor, &record) ? lua_request_new(call) : NULL;
    if (lua_request) {
        lua_request->update = message_copy(call->request->job_action->update);
        lua_request->job = message_copy(record.job);
        JobSpec *spec = lua_request->job_spec = message_new(&job_spec__descriptor);
        spec->shape = message_unpack_bytes(&shape__descriptor, record.shape, NULL);
        spec->details = message_unpack_bytes(&details__descriptor, record.details, NULL);
    }
    g_clear_pointer(&cursor, queue_cursor_free);
    return lua_request;
}

bool call_lua_results_fetch(struct call *call, call_step *again)
{
    /* A call with state passed this point before a reconfigure added the script. */
    if (call->lua_results || call->state || !rounds_config(call->controller)->has_submit_script)
        return true;
    bool is_submission = call->request->body_case == REQUEST__BODY_SUBMIT;
    JobFilter *filter = is_submission ? NULL : call->request->job_action->filter;
    if (filter && !filter->n_jobs)
        filter_resolve_ids(call, filter);
    if (filter && filter->n_jobs > MAX_UPDATED_JOBS) {
        call_refuse(call, FAULT__CODE__TOO_LARGE,
                    "with job_submit.lua, one update may name up to %d jobs", MAX_UPDATED_JOBS);
        return false;
    }
    struct lua_batch *lua_batch = g_new(struct lua_batch, 1);
    *lua_batch = (struct lua_batch){
        .lua_requests = g_ptr_array_new_with_free_func(message_free),
        .lua_results = g_ptr_array_new_with_free_func(message_free),
        .last_start_us = g_get_monotonic_time() + MAX_QUEUE_SECONDS * G_TIME_SPAN_SECOND,
        .again = again,
    };
    if (is_submission) {
        LuaRequest *lua_request = lua_request_new(call);
        lua_request->submit = message_copy(call->request->submit);
        /* The payload of a --test-only submission has not been checked yet. */
        if (!payload_check(lua_request->submit->payload, NULL))
            g_clear_pointer(&lua_request->submit->payload, message_free);
        g_ptr_array_add(lua_batch->lua_requests, lua_request);
    }
    for (size_t i = 0; filter && i < filter->n_jobs; i++)
        g_ptr_array_add(lua_batch->lua_requests, update_lua_request_new(call, filter->jobs[i]));
    call->state = lua_batch;
    call->state_free = lua_batch_free;
    call_after_work(call, script.workers, lua_batch_run, lua_batch_done);
    return false;
}

bool lua_result_apply(struct call *call, const LuaResult *lua_result, GError **error)
{
    if (!lua_result)
        return fault_set(error, FAULT__CODE__INVALID_JOB, "there is no such job in the queue");
    if (lua_result->refusal)
        return fault_set_from(error, lua_result->refusal);
    call->actor.granted = lua_result->granted;
    return true;
}
