/* The commands that attend jobs and steps, and the end of what nobody attends any more. */
#include <inttypes.h>

#include "cluster/late_finish.h"
#include "cluster/relays.h"
#include "cluster/scheduler.h"
#include "cluster/steps.h"

enum { ANSWER_SECONDS = 10 };

static bool vigil_precedes(const void *first, const void *second)
{
    return ((const struct vigil *)first)->due_us < ((const struct vigil *)second)->due_us;
}

struct heap vigils_new(void)
{
    return (struct heap){ vigil_precedes, offsetof(struct vigil, timer_slot) };
}

void vigil_timer_set(struct cluster *cluster, struct vigil *vigil, int seconds)
{
    if (vigil->timer_slot)
        heap_remove(&cluster->vigils, vigil);
    vigil->is_asked_about = false;
    vigil->due_us = cluster->clock.steady_us + (int64_t)seconds * G_USEC_PER_SEC;
    if (seconds >= 0)
        heap_add(&cluster->vigils, vigil);
}

void vigil_tell(struct cluster *cluster, const struct vigil *vigil)
{
    for (const GList *link = vigil->visits.head; link; link = link->next)
        effect_news(cluster, link->data);
}

static int unattended_seconds(const struct cluster *cluster, const struct vigil *vigil)
{
    if (vigil->held_endings)
        return LATE_FINISH_WAIT_SECONDS;
    uint32_t limit = vigil->step ? 0 : cluster->config->inactive_seconds;
    return (int)MIN(limit, INT32_MAX) ?: UNATTENDED_SECONDS;
}

void job_vigil_begin(struct cluster *cluster, struct job *job)
{
    job->vigil = g_new(struct vigil, 1);
    *job->vigil = (struct vigil){ job };
    if (job->record.kind == JOB__KIND__ATTENDED)
        vigil_timer_set(cluster, job->vigil, unattended_seconds(cluster, job->vigil));
}

void job_vigil_end(struct cluster *cluster, struct job *job)
{
    g_autofree struct vigil *vigil = g_steal_pointer(&job->vigil);
    if (!vigil)
        return;
    vigil_timer_set(cluster, vigil, -1);
    g_clear_pointer(&vigil->held_endings, g_ptr_array_unref);
    for (const GList *link = vigil->visits.head; link; link = link->next)
        ((struct visit *)link->data)->vigil = NULL;
}

void job_visits_tell(struct cluster *cluster, struct job *job)
{
    if (job->vigil)
        vigil_tell(cluster, job->vigil);
    lines_stir(cluster, job);
}

/* Whether its subject goes on, and would be ended by its command's going. */
static bool vigil_is_kept(const struct vigil *vigil)
{
    if (vigil->step)
        return step_is_running(vigil->step);
    const Job *job = &vigil->job->record;
    return job->kind == JOB__KIND__ATTENDED && !job_state_is_final(job->state);
}

static void vigil_abandon(struct cluster *cluster, const struct vigil *vigil, const char *cause)
{
    if (vigil->step) {
        step_stop(cluster, vigil->step, cause);
        return;
    }
    if (vigil->held_endings) {
        late_finish_endings_release(cluster, vigil->job);
        return;
    }
    timeline_add(cluster, vigil->job, "cancelled: %s", cause);
    job_conclude(cluster, vigil->job,
                 (struct conclusion){ .state = JOB__STATE__CANCELLED, .cause = cause });
}

static char **vigil_relay(const struct vigil *vigil)
{
    return vigil->step ? &vigil->step->record->relay : &vigil->job->record.relay;
}

static uint32_t *vigil_pid(const struct vigil *vigil)
{
    return vigil->step ? &vigil->step->record->command_pid : &vigil->job->record.command_pid;
}

void cluster_relay_set(struct cluster *cluster, const char *name, bool is_linked)
{
    int64_t now_us = cluster->clock.steady_us;
    struct relay_state former = relay_state_get(cluster->relays, name);
    int64_t away_us = is_linked && !former.is_linked ? now_us - former.since_us : 0;
    relay_state_set(cluster->relays, name, (struct relay_state){ is_linked, now_us, away_us });
}

/* For how long the command has had a way to call. An absent agent gets as long as a node does. */
static int64_t relay_open_seconds(const struct cluster *cluster, const struct vigil *vigil)
{
    struct relay_state relay = relay_state_get(cluster->relays, *vigil_relay(vigil));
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

/* Returns false if there is no more to learn. InactiveLimit is an order to end the job anyway. */
static bool host_ask(struct cluster *cluster, struct vigil *vigil)
{
    if (!*vigil_pid(vigil) || (!vigil->step && cluster->config->inactive_seconds))
        return false;
    Attend subject = ATTEND__INIT;
    subject.job_id = vigil->job->record.id;
    subject.has_step = vigil->step != NULL;
    subject.step = vigil->step ? vigil->step->record->id : 0;
    SilentCommand command = SILENT_COMMAND__INIT;
    command.uid = vigil->job->record.uid;
    command.pid = *vigil_pid(vigil);
    command.subject = &subject;
    relay_question_put(cluster->relays, *vigil_relay(vigil), &command);
    vigil_timer_set(cluster, vigil, ANSWER_SECONDS);
    vigil->is_asked_about = true;
    return true;
}

SilentCommand *cluster_silent_command_next(struct cluster *cluster, const char **relay)
{
    return relay_question_take(cluster->relays, relay);
}

void cluster_command_stopped(struct cluster *cluster, const SilentCommand *command)
{
    const Attend *subject = command->subject;
    const struct job *job = subject ? job_find(cluster, subject->job_id) : NULL;
    if (!job)
        return;
    struct step *step = subject->has_step ? step_find(job, subject->step) : NULL;
    struct vigil *vigil = step ? &step->vigil : subject->has_step ? NULL : job->vigil;
    if (vigil && vigil->is_asked_about)
        vigil_timer_set(cluster, vigil, unattended_seconds(cluster, vigil));
}

/* Silence shows that a command has gone only if it could have called all the while. */
static void vigil_expire(struct cluster *cluster, struct vigil *vigil, bool was_asked_about)
{
    int limit = unattended_seconds(cluster, vigil);
    int64_t could_call = relay_open_seconds(cluster, vigil);
    if (vigil->step)
        could_call = MIN(could_call, job_running_seconds(cluster, vigil->job));
    if (could_call < limit) {
        vigil_timer_set(cluster, vigil, limit - (int)could_call);
        return;
    }
    if (!was_asked_about && !vigil->held_endings && host_ask(cluster, vigil))
        return;
    g_autofree char *cause =
        g_strdup_printf("nothing was heard of the command that started it for %d s", limit);
    vigil_abandon(cluster, vigil, cause);
}

void vigils_expire(struct cluster *cluster)
{
    struct vigil *vigil;
    while ((vigil = heap_first(&cluster->vigils)) && vigil->due_us <= cluster->clock.steady_us) {
        bool was_asked_about = vigil->is_asked_about;
        vigil_timer_set(cluster, vigil, -1);
        if (vigil_is_kept(vigil))
            vigil_expire(cluster, vigil, was_asked_about);
        else if (vigil->step)
            step_forget(cluster, vigil->step);
        else
            late_finish_endings_release(cluster, vigil->job);
    }
}

int64_t vigils_next_due(const struct cluster *cluster)
{
    const struct vigil *vigil = heap_first(&cluster->vigils);
    return vigil ? vigil->due_us : NEVER;
}

struct visit *visit_new(const struct actor *actor, uint64_t job_id, void *holder)
{
    struct visit *visit = g_new(struct visit, 1);
    *visit = (struct visit){
        .holder = holder,
        .job_id = job_id,
        .link = { .data = visit },
        .relay = g_intern_string(actor->relay ?: ""),
        .pid = actor->caller->pid,
    };
    return visit;
}

static void vigil_command_note(struct cluster *cluster, const struct vigil *vigil,
                               const struct visit *visit)
{
    if (g_str_equal(*vigil_relay(vigil), visit->relay) && *vigil_pid(vigil) == visit->pid)
        return;
    message_text_set(vigil_relay(vigil), visit->relay);
    *vigil_pid(vigil) = visit->pid;
    if (vigil->step)
        effect_step_save(cluster, vigil->step);
    else
        effect_job_save(cluster, vigil->job);
}

void visit_join(struct cluster *cluster, struct visit *visit, struct vigil *vigil)
{
    visit->vigil = vigil;
    g_queue_push_tail_link(&vigil->visits, &visit->link);
    vigil->attendants += visit->attends;
    if (!visit->attends || !vigil_is_kept(vigil))
        return;
    if (!vigil->held_endings)
        vigil_timer_set(cluster, vigil, -1);
    vigil_command_note(cluster, vigil, visit);
}

void cluster_visit_end(struct cluster *cluster, struct visit *visit, bool hung_up)
{
    struct vigil *vigil = visit->vigil;
    bool attended = visit->attends;
    if (visit->line)
        line_leave(visit);
    if (vigil)
        g_queue_unlink(&vigil->visits, &visit->link);
    effect_news_drop(cluster, visit);
    g_clear_error(&visit->refusal);
    g_free(visit);
    if (!vigil)
        return;

    vigil->attendants -= attended;
    if (!vigil->job)
        step_release(vigil->step);
    else if (attended && vigil_is_kept(vigil) && hung_up)
        vigil_abandon(cluster, vigil, "the command that started it has gone");
    else if (attended && vigil_is_kept(vigil) && !vigil->attendants)
        vigil_timer_set(cluster, vigil, unattended_seconds(cluster, vigil));
}

bool job_stranger_refuse(const struct actor *actor, const struct job *job, GError **error)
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
    return is_own || job_stranger_refuse(actor, job, error) ? job : NULL;
}

struct visit *cluster_attend(struct cluster *cluster, const struct actor *actor,
                             const Attend *attend, void *holder, GError **error)
{
    struct job *job = own_job_get(cluster, actor, attend->job_id, error);
    if (!job)
        return NULL;
    struct step *step = NULL;
    if (attend->has_step &&
        !(step = step_find(job, attend->step) ?: step_find_running(job, attend->step, error)))
        return NULL;
    /* Not from an administrator, since the tasks would run as the job's owner. */
    if (step && attend->payload && actor->caller->uid == job->record.uid)
        step_payload_restore(cluster, step, attend->payload);
    if (!step && !job->vigil)
        job_vigil_begin(cluster, job);
    struct visit *visit = visit_new(actor, job->record.id, holder);
    visit->attends = !attend->only_watch;
    visit_join(cluster, visit, step ? &step->vigil : job->vigil);
    return visit;
}

bool cluster_visit_read(struct cluster *cluster, const struct visit *visit,
                        struct visit_report *report, GError **error)
{
    if (visit->refusal) {
        g_propagate_error(error, g_error_copy(visit->refusal));
        return false;
    }
    struct job *job = job_get(cluster, visit->job_id, error);
    if (!job)
        return false;
    const struct step *step = visit->vigil ? visit->vigil->step : NULL;
    *report = (struct visit_report){
        .shape = job->record.run ? job_shape_as_run(cluster, job) : NULL,
        .step = step ? step->record : NULL,
        .is_over = step ? !step_is_running(step) : job_state_is_final(job->record.state),
    };
    job_view(job, &report->copy);
    if (job->group)
        queue_explain(cluster, job, &report->copy);
    return true;
}

Details *cluster_visit_details(const struct cluster *cluster, const struct visit *visit)
{
    return job_details_unpack(job_find(cluster, visit->job_id));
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
    if (overdue >= 0 &&
        overdue <= UNATTENDED_SECONDS + (int64_t)cluster->config->node_settings->kill_wait_seconds)
        return ENDING__KIND__TIME_LIMIT;
    if (status == OUT_OF_MEMORY_STATUS ||
        (status && job->roster && job->roster->last_out_of_memory))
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
    struct conclusion conclusion = conclusion_of(&ending);
    conclusion.seconds_ago = seconds_ago;
    /* The nodes know best when they enforced the limit. */
    if (ending.kind != ENDING__KIND__TIME_LIMIT || !late_finish_is_awaited(job))
        job_conclude(cluster, job, conclusion);
    late_finish_endings_release(cluster, job);
    return true;
}
