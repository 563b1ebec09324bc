#include "controller/submit_script.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "controller/requests.h"
#include "link/frame.h"
#include "link/local.h"
#include "model/fault.h"
#include "model/fd.h"
#include "model/job_filter.h"
#include "node/hook.h"

enum {
    MAX_QUEUE_SECONDS = 45, /* A command waits 60 s for its answer. */
    MAX_UPDATED_JOBS = 1000,
};

struct hearing {
    GPtrArray *petitions;
    GPtrArray *rulings;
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

static Ruling *helper_ask(const Petition *petition, GError **error)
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
    const struct timeval patience = { .tv_sec = petition->seconds };
    setsockopt(script.socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    setsockopt(script.socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    g_autoptr(GError) failure = NULL;
    Ruling *ruling = frame_send(script.socket, petition, &failure)
                         ? frame_receive(script.socket, &ruling__descriptor, NULL, &failure)
                         : NULL;
    if (ruling)
        return ruling;
    helper_kill();
    g_autofree char *cause =
        fault_code(failure) == FAULT__CODE__TIMED_OUT
            ? g_strdup_printf("the site's job_submit.lua was killed after %u s", petition->seconds)
            : g_strdup("the site's job_submit.lua died");
    g_warning("%s", cause);
    fault_set(error, FAULT__CODE__SYSTEM, "%s", cause);
    return NULL;
}

static bool hearing_hold(void *data, struct store *unused, GError **error)
{
    struct hearing *hearing = ((struct call *)data)->state;
    for (guint i = 0; i < hearing->petitions->len; i++) {
        if (g_get_monotonic_time() > hearing->last_start_us)
            return fault_set(error, FAULT__CODE__QUEUE_FULL,
                             "the site's job_submit.lua was busy for %d s", MAX_QUEUE_SECONDS);
        const Petition *petition = hearing->petitions->pdata[i];
        Ruling *ruling = petition ? helper_ask(petition, error) : NULL;
        if (petition && !ruling)
            return false;
        g_ptr_array_add(hearing->rulings, ruling);
    }
    return true;
}

static void hearing_free(void *data)
{
    struct hearing *hearing = data;
    g_ptr_array_unref(hearing->petitions);
    g_ptr_array_unref(hearing->rulings);
    g_free(hearing);
}

static void hearing_close(struct call *call)
{
    struct hearing *hearing = g_steal_pointer(&call->state);
    call_step *again = hearing->again;
    call->rulings = g_ptr_array_ref(hearing->rulings);
    hearing_free(hearing);
    call->state_free = NULL;
    again(call);
}

static Petition *petition_new(const struct call *call)
{
    struct cluster *cluster = rounds_core(call->controller);
    struct registry *registry = cluster_registry(cluster);
    Petition *petition = message_new(&petition__descriptor);
    message_text_set(&petition->script, script.path);
    message_text_set(&petition->cluster, cluster_config(cluster)->cluster_name);
    petition->seconds = cluster_config(cluster)->submit_script_seconds;
    petition->caller = message_copy(call->actor.caller);
    ClusterQuery query = CLUSTER_QUERY__INIT;
    query.with_reservations = true;
    petition->partitions = cluster_describe(cluster, &query);

    const Entity *user = registry_user(registry, petition->caller->uid);
    if (!user)
        return petition;
    message_text_set(&petition->default_account, user->account);
    const JobSpec *spec =
        call->request->body_case == REQUEST__BODY_SUBMIT ? call->request->submit->spec : NULL;
    const char *account =
        spec && spec->terms && *spec->terms->account ? spec->terms->account : user->account;
    const Entity *association = registry_association(
        registry, user->name, account, spec && spec->shape ? spec->shape->partitions : "");
    if (association)
        message_text_set(&petition->default_qos,
                         registry_settled(registry, association)->default_qos);
    return petition;
}

static bool record_next(struct queue_cursor *cursor, struct job_record *record)
{
    enum cursor_step step = cursor ? CURSOR_PAUSE : CURSOR_END;
    while (step == CURSOR_PAUSE)
        step = queue_cursor_next(cursor, record);
    return step == CURSOR_RECORD;
}

/* An update by name becomes one by ids, so that each job has its ruling. */
static void filter_pin(struct call *call, JobFilter *filter)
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
static Petition *update_petition_new(struct call *call, JobRef *ref)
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
    Petition *petition = record_next(cursor, &record) ? petition_new(call) : NULL;
    if (petition) {
        petition->update = message_copy(call->request->job_action->update);
        petition->job = message_copy(record.job);
        JobSpec *spec = petition->job_spec = message_new(&job_spec__descriptor);
        spec->shape = message_unpack_bytes(&shape__descriptor, record.shape, NULL);
        spec->details = message_unpack_bytes(&details__descriptor, record.details, NULL);
    }
    g_clear_pointer(&cursor, queue_cursor_free);
    return petition;
}

bool call_rulings_fetch(struct call *call, call_step *again)
{
    /* With state, the call is past this point, and was so before the site had a script. */
    if (call->rulings || call->state || !rounds_config(call->controller)->has_submit_script)
        return true;
    bool is_submission = call->request->body_case == REQUEST__BODY_SUBMIT;
    JobFilter *filter = is_submission ? NULL : call->request->job_action->filter;
    if (filter && !filter->n_jobs)
        filter_pin(call, filter);
    if (filter && filter->n_jobs > MAX_UPDATED_JOBS) {
        call_refuse(call, FAULT__CODE__TOO_LARGE,
                    "with job_submit.lua, one update may name up to %d jobs", MAX_UPDATED_JOBS);
        return false;
    }
    struct hearing *hearing = g_new(struct hearing, 1);
    *hearing = (struct hearing){
        .petitions = g_ptr_array_new_with_free_func(message_free),
        .rulings = g_ptr_array_new_with_free_func(message_free),
        .last_start_us = g_get_monotonic_time() + MAX_QUEUE_SECONDS * G_TIME_SPAN_SECOND,
        .again = again,
    };
    if (is_submission) {
        Petition *petition = petition_new(call);
        petition->submit = message_copy(call->request->submit);
        /* That of a test has not been checked. */
        if (!payload_check(petition->submit->payload, NULL))
            g_clear_pointer(&petition->submit->payload, message_free);
        g_ptr_array_add(hearing->petitions, petition);
    }
    for (size_t i = 0; filter && i < filter->n_jobs; i++)
        g_ptr_array_add(hearing->petitions, update_petition_new(call, filter->jobs[i]));
    call->state = hearing;
    call->state_free = hearing_free;
    call_after_work(call, script.workers, hearing_hold, hearing_close);
    return false;
}

bool ruling_obey(struct call *call, const Ruling *ruling, GError **error)
{
    if (!ruling)
        return fault_set(error, FAULT__CODE__INVALID_JOB, "there is no such job in the queue");
    if (ruling->refusal)
        return fault_set_from(error, ruling->refusal);
    call->actor.granted = ruling->granted;
    return true;
}

GPtrArray *rulings_messages_take(GPtrArray *rulings)
{
    GPtrArray *messages = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < rulings->len; i++) {
        Ruling *ruling = rulings->pdata[i];
        for (size_t m = 0; ruling && m < ruling->n_messages; m++)
            g_ptr_array_add(messages, ruling->messages[m]);
        if (ruling)
            ruling->n_messages = 0;
    }
    return messages;
}
