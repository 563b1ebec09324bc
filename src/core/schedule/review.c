/* Works out from a job's record what it waits for, and when to look at it again. */
#include "base/units.h"
#include "core/placement/placement.h"
#include "core/policy/policy.h"
#include "core/preempt/preempt.h"
#include "core/reservation/reservation.h"
#include "core/schedule/schedule.h"

static void deadline_miss(struct cluster *cluster, struct job *job)
{
    g_autoptr(GString) cause = g_string_new("it could no longer end by its deadline, ");
    date_format(cause, job_terms(job)->deadline);
    job_end(cluster, job,
            (struct job_result){ .state = JOB__STATE__DEADLINE,
                                 .reason = JOB__REASON__DeadLine,
                                 .cause = cause->str });
}

static void dependency_fail(struct cluster *cluster, struct job *job, const char *new_cause)
{
    g_autofree char *cause = g_strdup(new_cause ? new_cause : job->record.cause);
    if (new_cause && job->record.reason != JOB__REASON__DependencyNeverSatisfied) {
        timeline_add(cluster, job, "%s", cause);
        mail_if_wanted(cluster, job, DETAILS__MAIL__INVALID_DEPEND);
    }
    Terms__Choice kill = job_terms(job)->kill_on_invalid_dependency;
    if (kill == TERMS__CHOICE__YES ||
        (kill == TERMS__CHOICE__SITE_DEFAULT && cluster->config->kill_invalid_dependencies))
        job_end(cluster, job,
                (struct job_result){ .state = JOB__STATE__CANCELLED,
                                     .reason = JOB__REASON__DependencyNeverSatisfied,
                                     .cause = cause });
    else
        job_reason_set(cluster, job, JOB__REASON__DependencyNeverSatisfied, cause);
}

static void eligibility_set(struct cluster *cluster, struct job *job, bool eligible)
{
    int64_t since = job->record.eligible_time;
    if (!eligible)
        since = 0;
    else if (!since || since > cluster->now || job_terms(job)->begin_time > cluster->now)
        since = MAX(cluster->now, job_terms(job)->begin_time);
    if (since != job->record.eligible_time)
        effect_job_save(cluster, job);
    job->record.eligible_time = since;
}

static bool array_is_full(const struct array *array)
{
    return array->throttle && array->admitted >= array->throttle;
}

/* For a job that its own terms no longer hold back. */
static void job_admit(struct cluster *cluster, struct job *job)
{
    struct array *array = job_array(job);
    uint32_t time_class;
    if (!job_assoc_qos_review(cluster, job))
        return;
    if (shape_parts(job->shape)->len == 0) {
        job_reason_set(cluster, job, JOB__REASON__PartitionConfig,
                       "its partition is no longer in the configuration");
    } else if (!job_time_class(cluster, job, &time_class)) {
        job_reason_set(cluster, job, JOB__REASON__PartitionTimeLimit,
                       "its time limit is over the MaxTime of its partition");
    } else if (array && array_is_full(array)) {
        job_reason_set(cluster, job, JOB__REASON__JobArrayTaskLimit, NULL);
        heap_add(&array->throttled, job);
    } else {
        job_reason_set(cluster, job, JOB__REASON__None, NULL);
        queue_enter(cluster, job, time_class, job_priority_shortfall);
        backfill_arrival_note(cluster, job);
    }
}

static Job__Reason hold_reason(Terms__Hold hold)
{
    if (hold == TERMS__HOLD__BY_REQUEUE)
        return JOB__REASON__job_requeued_in_held_state;
    return hold == TERMS__HOLD__BY_USER ? JOB__REASON__JobHeldUser : JOB__REASON__JobHeldAdmin;
}

static int64_t pending_review(struct cluster *cluster, struct job *job)
{
    int64_t due = terms_too_late_time(job_terms(job));
    if (due <= cluster->now) {
        deadline_miss(cluster, job);
        return NEVER;
    }
    struct dependency_review awaited = dependencies_review(cluster, job);
    g_autofree char *cause = awaited.cause;
    Terms__Hold hold = job_terms(job)->hold;
    eligibility_set(cluster, job, !hold && awaited.state == DEPENDENCY_FULFILLED);
    job_priority_review(cluster, job);

    if (awaited.state == DEPENDENCY_FAILED) {
        dependency_fail(cluster, job, cause);
    } else if (hold) {
        g_autofree char *change = user_change_cause(&job->record);
        job_reason_set(cluster, job, hold_reason(hold), change);
    } else if (awaited.state == DEPENDENCY_UNFULFILLED) {
        job_reason_set(cluster, job, JOB__REASON__Dependency, NULL);
    } else if (job_terms(job)->begin_time > cluster->now) {
        g_autofree char *delay = job_requeue_delay_cause(cluster, job);
        job_reason_set(cluster, job, JOB__REASON__BeginTime, delay);
        due = MIN(due, job_terms(job)->begin_time);
    } else {
        job_admit(cluster, job);
        int64_t switch_wait_end = job_switch_wait_end(cluster, &job->record, job->shape->request);
        due = switch_wait_end > cluster->now ? MIN(due, switch_wait_end) : due;
    }
    return MIN(due, awaited.due);
}

int64_t job_review(struct cluster *cluster, struct job *job)
{
    cluster->events->job_dequeue(cluster, job);
    backfill_run_note(cluster, job);
    int64_t reservation_due = job_is_active(job) ? job_reservation_review(cluster, job) : NEVER;
    int64_t due = NEVER;
    if (job_is_waiting(job))
        due = pending_review(cluster, job);
    else if (job->record.state == JOB__STATE__RUNNING)
        due = mail_warnings(cluster, job);
    else if (job_is_over(job))
        due = job_forget_time(cluster, job);
    if (job_is_active(job)) {
        int64_t preemption_due = preemption_review(cluster, job);
        due = MIN(due, preemption_due);
    }
    preemptors_note(cluster, job);
    gang_note(cluster, job);

    const struct array *array = job_array(job);
    if (array && array->throttled.count && !array_is_full(array))
        job_review_want(cluster, heap_first(&array->throttled));
    return MIN(due, reservation_due);
}

void queue_reset(struct cluster *cluster)
{
    JOB_FOREACH(job, cluster) {
        queue_leave(cluster, job);
        job_review_want(cluster, job);
    }
    preemptors_invalidate(cluster);
    policy_invalidate(cluster->policy);
    schedule_want(cluster);
}
