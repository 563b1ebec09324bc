/* The sessions of commands such as srun, and the timeout that ends a job or step without one. */
#include <inttypes.h>

#include "core/placement/placement.h"
#include "core/step/late_finish.h"
#include "core/step/private.h"
#include "core/step/relays.h"

enum { ANSWER_SECONDS = 10 };

static bool session_timeout_precedes(const void *first, const void *second)
{
    return ((const struct session_group *)first)->due_us <
           ((const struct session_group *)second)->due_us;
}

struct heap session_timeouts_new(void)
{
    return (struct heap){ session_timeout_precedes, offsetof(struct session_group, timer_slot) };
}

void session_timeout_set(struct cluster *cluster, struct session_group *session_group, int seconds)
{
    if (session_group->timer_slot)
        heap_remove(&cluster->steps->session_timeouts, session_group);
    session_group->is_probing = false;
    session_group->due_us = cluster->clock.steady_us + (int64_t)seconds * G_USEC_PER_SEC;
    if (seconds >= 0)
        heap_add(&cluster->steps->session_timeouts, session_group);
}

void session_group_notify(struct cluster *cluster, const struct session_group *session_group)
{
    for (const GList *link = session_group->sessions.head; link; link = link->next)
        effect_session_changed(cluster, link->data);
}

static int session_timeout_seconds(const struct cluster *cluster,
                                   const struct session_group *session_group)
{
    if (session_group->held_endings)
        return LATE_FINISH_WAIT_SECONDS;
    uint32_t limit = session_group->step ? 0 : cluster->config->inactive_seconds;
    return (int)MIN(limit, INT32_MAX) ?: SESSION_TIMEOUT_SECONDS;
}

void job_session_group_begin(struct cluster *cluster, struct job *job)
{
    job->session_group = g_new(struct session_group, 1);
    *job->session_group = (struct session_group){ job };
    if (job->record.kind == JOB__KIND__ATTENDED)
        session_timeout_set(cluster, job->session_group,
                            session_timeout_seconds(cluster, job->session_group));
}

void job_session_group_end(struct cluster *cluster, struct job *job)
{
    g_autofree struct session_group *session_group = g_steal_pointer(&job->session_group);
    if (!session_group)
        return;
    session_timeout_set(cluster, session_group, -1);
    g_clear_pointer(&session_group->held_endings, g_ptr_array_unref);
    for (const GList *link = session_group->sessions.head; link; link = link->next)
        ((struct session *)link->data)->session_group = NULL;
}

void job_sessions_notify(struct cluster *cluster, struct job *job)
{
    if (job->session_group)
        session_group_notify(cluster, job->session_group);
    waiting_steps_wake(cluster, job);
}

/* Whether the job or step is unfinished, and would end if its command went away. */
static bool session_group_needs_owner(const struct session_group *session_group)
{
    if (session_group->step)
        return step_is_running(session_group->step);
    const Job *job = &session_group->job->record;
    return job->kind == JOB__KIND__ATTENDED && !job_state_is_final(job->state);
}

static void session_group_cancel(struct cluster *cluster, const struct session_group *session_group,
                                 const char *cause)
{
    if (session_group->step) {
        step_stop(cluster, session_group->step, cause);
        return;
    }
    if (session_group->held_endings) {
        late_finish_endings_release(cluster, session_group->job);
        return;
    }
    timeline_add(cluster, session_group->job, "cancelled: %s", cause);
    job_end(cluster, session_group->job,
            (struct job_result){ .state = JOB__STATE__CANCELLED, .cause = cause });
}

static char **session_group_relay(const struct session_group *session_group)
{
    return session_group->step ? &session_group->step->record->relay
                               : &session_group->job->record.relay;
}

static uint32_t *session_group_pid(const struct session_group *session_group)
{
    return session_group->step ? &session_group->step->record->command_pid
                               : &session_group->job->record.command_pid;
}

void cluster_relay_set(struct cluster *cluster, const char *name, bool is_linked)
{
    int64_t now_us = cluster->clock.steady_us;
    struct relay_state former = relay_state_get(cluster->steps->relays, name);
    int64_t away_us = is_linked && !former.is_linked ? now_us - former.since_us : 0;
    relay_state_set(cluster->steps->relays, name,
                    (struct relay_state){ is_linked, now_us, away_us });
}

/* For how long the command has had a way to call. An absent agent gets as long as a node does. */
static int64_t relay_open_seconds(const struct cluster *cluster,
                                  const struct session_group *session_group)
{
    struct relay_state relay =
        relay_state_get(cluster->steps->relays, *session_group_relay(session_group));
    int64_t seconds = (cluster->clock.steady_us - relay.since_us) / G_USEC_PER_SEC;
    uint32_t timeout = cluster->config->node_timeout_seconds;
    if (relay.is_linked)
        return seconds;
    return timeout ? MAX(seconds - timeout, 0) : 0;
}

/* For how long a step's srun, which may be one of its job's processes, has been free to run. */
static int64_t job_running_seconds(const struct cluster *cluster, const struct job *job)
{
    int64_t resumed = job->record.run->suspend_time;
    if (job->record.state == JOB__STATE__SUSPENDED)
        return 0;
    return resumed && resumed <= cluster->now ? cluster->now - resumed : INT64_MAX;
}

/*
 * Asks the command's host whether it is only stopped. Returns false if there is no pid to ask
 * about, or if InactiveLimit ends the job anyway.
 */
static bool command_probe(struct cluster *cluster, struct session_group *session_group)
{
    if (!*session_group_pid(session_group) ||
        (!session_group->step && cluster->config->inactive_seconds))
        return false;
    SessionOpen subject = SESSION_OPEN__INIT;
    subject.job_id = session_group->job->record.id;
    subject.has_step = session_group->step != NULL;
    subject.step = session_group->step ? session_group->step->record->id : 0;
    SilentCommand command = SILENT_COMMAND__INIT;
    command.uid = session_group->job->record.uid;
    command.pid = *session_group_pid(session_group);
    command.subject = &subject;
    effect_command_probe(cluster, *session_group_relay(session_group), &command);
    session_timeout_set(cluster, session_group, ANSWER_SECONDS);
    session_group->is_probing = true;
    return true;
}

void cluster_command_stopped(struct cluster *cluster, const SilentCommand *command)
{
    const SessionOpen *subject = command->subject;
    const struct job *job = subject ? job_find(cluster, subject->job_id) : NULL;
    if (!job)
        return;
    struct step *step = subject->has_step ? step_find(job, subject->step) : NULL;
    struct session_group *session_group = step                ? &step->session_group
                                          : subject->has_step ? NULL
                                                              : job->session_group;
    if (session_group && session_group->is_probing)
        session_timeout_set(cluster, session_group,
                            session_timeout_seconds(cluster, session_group));
}

/* Silence shows that a command has gone only if it could have called all the while. */
static void session_timeout_expire(struct cluster *cluster, struct session_group *session_group,
                                   bool was_probing)
{
    int limit = session_timeout_seconds(cluster, session_group);
    int64_t could_call = relay_open_seconds(cluster, session_group);
    if (session_group->step)
        could_call = MIN(could_call, job_running_seconds(cluster, session_group->job));
    if (could_call < limit) {
        session_timeout_set(cluster, session_group, limit - (int)could_call);
        return;
    }
    if (!was_probing && !session_group->held_endings && command_probe(cluster, session_group))
        return;
    g_autofree char *cause =
        g_strdup_printf("nothing was heard of the command that started it for %d s", limit);
    session_group_cancel(cluster, session_group, cause);
}

void session_timeouts_expire(struct cluster *cluster)
{
    struct session_group *session_group;
    while ((session_group = heap_first(&cluster->steps->session_timeouts)) &&
           session_group->due_us <= cluster->clock.steady_us) {
        bool was_probing = session_group->is_probing;
        session_timeout_set(cluster, session_group, -1);
        if (session_group_needs_owner(session_group))
            session_timeout_expire(cluster, session_group, was_probing);
        else if (session_group->step)
            step_forget(cluster, session_group->step);
        else
            late_finish_endings_release(cluster, session_group->job);
    }
}

int64_t session_timeouts_next_due(const struct cluster *cluster)
{
    const struct session_group *session_group = heap_first(&cluster->steps->session_timeouts);
    return session_group ? session_group->due_us : NEVER;
}

struct session *session_create(const struct actor *actor, uint64_t job_id, void *holder)
{
    struct session *session = g_new(struct session, 1);
    *session = (struct session){
        .holder = holder,
        .job_id = job_id,
        .link = { .data = session },
        .relay = g_intern_string(actor->relay ?: ""),
        .pid = actor->caller->pid,
    };
    return session;
}

static void session_group_command_note(struct cluster *cluster,
                                       const struct session_group *session_group,
                                       const struct session *session)
{
    if (g_str_equal(*session_group_relay(session_group), session->relay) &&
        *session_group_pid(session_group) == session->pid)
        return;
    message_text_set(session_group_relay(session_group), session->relay);
    *session_group_pid(session_group) = session->pid;
    if (session_group->step)
        effect_step_save(cluster, session_group->step);
    else
        effect_job_save(cluster, session_group->job);
}

void session_group_join(struct cluster *cluster, struct session *session,
                        struct session_group *session_group)
{
    session->session_group = session_group;
    g_queue_push_tail_link(&session_group->sessions, &session->link);
    session_group->owner_count += session->is_owner;
    if (!session->is_owner || !session_group_needs_owner(session_group))
        return;
    if (!session_group->held_endings)
        session_timeout_set(cluster, session_group, -1);
    session_group_command_note(cluster, session_group, session);
}

void cluster_session_end(struct cluster *cluster, struct session *session, bool hung_up)
{
    struct session_group *session_group = session->session_group;
    bool was_owner = session->is_owner;
    if (session->line)
        line_leave(session);
    if (session_group)
        g_queue_unlink(&session_group->sessions, &session->link);
    effect_session_drop(cluster, session);
    g_clear_error(&session->refusal);
    g_free(session);
    if (!session_group)
        return;

    session_group->owner_count -= was_owner;
    if (!session_group->job)
        step_release(session_group->step);
    else if (was_owner && session_group_needs_owner(session_group) && hung_up)
        session_group_cancel(cluster, session_group, "the command that started it has gone");
    else if (was_owner && session_group_needs_owner(session_group) && !session_group->owner_count)
        session_timeout_set(cluster, session_group,
                            session_timeout_seconds(cluster, session_group));
}

bool job_other_user_refuse(const struct actor *actor, const struct job *job, GError **error)
{
    return fault_set(error, FAULT__CODE__ACCESS_DENIED,
                     "job %" PRIu64 " belongs to uid %u, and you are uid %u", job->record.id,
                     job->record.uid, actor->caller->uid);
}

static struct job *job_get(const struct cluster *cluster, uint64_t id, GError **error)
{
    struct job *job = job_find(cluster, id);
    if (!job)
        fault_set(error, FAULT__CODE__INVALID_JOB, "job %" PRIu64 " is not in the queue", id);
    return job;
}

static struct job *own_job_get(const struct cluster *cluster, const struct actor *actor,
                               uint64_t id, GError **error)
{
    if (!cluster_job_id_check(cluster, actor, id, FAULT__CODE__ACCESS_DENIED, error))
        return NULL;
    struct job *job = job_get(cluster, id, error);
    if (!job)
        return NULL;
    /* By uid, so that the job's own commands go on after their user is renamed. */
    bool is_own = actor->is_admin || actor->caller->uid == job->record.uid;
    return is_own || job_other_user_refuse(actor, job, error) ? job : NULL;
}

struct session *cluster_session_open(struct cluster *cluster, const struct actor *actor,
                                     const SessionOpen *request, void *holder, GError **error)
{
    struct job *job = own_job_get(cluster, actor, request->job_id, error);
    if (!job)
        return NULL;
    struct step *step = NULL;
    if (request->has_step &&
        !(step = step_find(job, request->step) ?: step_find_running(job, request->step, error)))
        return NULL;
    /* Not from an administrator, since the tasks would run as the job's owner. */
    if (step && request->payload && actor->caller->uid == job->record.uid)
        step_payload_restore(cluster, step, request->payload);
    if (!step && !job->session_group)
        job_session_group_begin(cluster, job);
    struct session *session = session_create(actor, job->record.id, holder);
    session->is_owner = !request->only_watch;
    session_group_join(cluster, session, step ? &step->session_group : job->session_group);
    return session;
}

bool cluster_session_read(struct cluster *cluster, const struct session *session,
                          struct session_report *report, GError **error)
{
    if (session->refusal) {
        g_propagate_error(error, g_error_copy(session->refusal));
        return false;
    }
    struct job *job = job_get(cluster, session->job_id, error);
    if (!job)
        return false;
    const struct step *step = session->session_group ? session->session_group->step : NULL;
    *report = (struct session_report){
        .shape = job->record.run ? job_shape_as_run(cluster, job) : NULL,
        .step = step ? step->record : NULL,
        .is_over = step ? !step_is_running(step) : job_state_is_final(job->record.state),
    };
    job_view(job, &report->copy);
    if (job->group)
        queue_explain(cluster, job, &report->copy);
    return true;
}

Details *cluster_session_details(const struct cluster *cluster, const struct session *session)
{
    return job_details_unpack(job_find(cluster, session->job_id));
}

/* A command sees its tasks die, and may say so before their node has said why. */
static Ending__Kind finish_kind(const struct cluster *cluster, const struct job *job,
                                uint32_t status, uint32_t seconds_ago)
{
    enum { ROUNDING_SECONDS = 2 };
    int64_t overdue = -job_seconds_left(cluster, job) -
                      60 * (int64_t)job_grace_minutes(cluster, job) - seconds_ago;
    if (late_finish_is_awaited(job) && overdue >= (status ? -ROUNDING_SECONDS : 0))
        return ENDING__KIND__TIME_LIMIT;
    /* No node lets a job run much later than that, so the clock has jumped. */
    if (overdue >= 0 && overdue <= SESSION_TIMEOUT_SECONDS +
                                       (int64_t)cluster->config->node_settings->kill_wait_seconds)
        return ENDING__KIND__TIME_LIMIT;
    if (status == OUT_OF_MEMORY_STATUS ||
        (status && job->step_table && job->step_table->last_out_of_memory))
        return ENDING__KIND__OUT_OF_MEMORY;
    return ENDING__KIND__EXITED;
}

bool cluster_job_finish(struct cluster *cluster, const struct actor *actor, const JobFinish *finish,
                        GError **error)
{
    struct job *job = own_job_get(cluster, actor, finish->job_id, error);
    if (!job)
        return false;
    if (job->record.kind != JOB__KIND__ATTENDED)
        return fault_set(error, FAULT__CODE__DISABLED,
                         "job %" PRIu64 " does not end with a command: cancel it", job->record.id);
    if (job_is_waiting(job))
        job_cancel(cluster, job, actor->caller->uid);
    if (!job_is_active(job))
        return true;
    Ending ending = ENDING__INIT;
    ending.wait_status = finish->wait_status;
    uint32_t seconds_ago = late_finish_seconds_ago(cluster, job, finish);
    ending.kind = finish_kind(cluster, job, finish->wait_status, seconds_ago);
    struct job_result result = job_result_of(&ending);
    result.seconds_ago = seconds_ago;
    /* The nodes know best when they enforced the limit. */
    if (ending.kind != ENDING__KIND__TIME_LIMIT || !late_finish_is_awaited(job))
        job_end(cluster, job, result);
    late_finish_endings_release(cluster, job);
    return true;
}
