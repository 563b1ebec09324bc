/* What moves with a step of the wall clock: see core/state/clock.c. */
#include "core/node/node.h"
#include "core/policy/policy.h"
#include "core/private.h"
#include "core/reservation/reservation.h"
#include "core/step/step.h"
#include <inttypes.h>

static void run_dates_move(struct cluster *cluster, struct job *job, int64_t seconds)
{
    Run *run = job->record.run;
    date_move(&run->start_time, seconds);
    date_move(&run->suspend_time, seconds);
    date_move(&run->preempt_time, seconds);
    date_move(&run->grace_end, seconds);
    for (size_t i = 0; i < run->n_resizes; i++)
        date_move(&run->resizes[i]->time, seconds);
    if (run->entitlements)
        date_move(&run->entitlements->reservation_end, seconds);
    for (GList *link = running_steps(job); link; link = link->next) {
        struct step *step = link->data;
        date_move(&step->record->start_time, seconds);
        date_move(&step->record->end_time, seconds);
        effect_step_save(cluster, step);
    }
    timeline_add(cluster, job,
                 "the controller's clock was set %s by %" PRId64 " s, and the job's dates with it",
                 seconds > 0 ? "forward" : "back", ABS(seconds));
}

/* Its own dates stay, unless the step would hold it back again or make it miss its deadline. */
static void terms_dates_move(struct cluster *cluster, struct job *job, int64_t seconds)
{
    Terms terms = *job_terms(job);
    int64_t after = cluster->now + seconds;
    bool is_held_anew = terms.begin_time <= cluster->now && terms.begin_time > after;
    bool is_delayed = job_awaits_requeue_delay(job);
    bool is_missed =
        terms_too_late_time(&terms) <= after && job->record.state == JOB__STATE__PENDING;
    if (is_held_anew || is_delayed)
        date_move(&terms.begin_time, seconds);
    if (is_missed)
        date_move(&terms.deadline, seconds);
    if (is_held_anew || is_delayed || is_missed)
        job_terms_intern(cluster, job, &terms);
}

static void job_dates_move(struct cluster *cluster, struct job *job, int64_t seconds)
{
    terms_dates_move(cluster, job, seconds);
    date_move(&job->record.submit_time, seconds);
    date_move(&job->record.end_time, seconds);
    if (job->record.eligible_time <= cluster->now)
        date_move(&job->record.eligible_time, seconds);
    if (job->record.run)
        run_dates_move(cluster, job, seconds);
    job_touch(cluster, job);
}

void dates_move(struct cluster *cluster, int64_t seconds)
{
    reviews_run(cluster);
    JOB_FOREACH(job, cluster) {
        if (job_is_over(job))
            job_timer_move(cluster, job, seconds);
        else
            job_dates_move(cluster, job, seconds);
    }
    arrays_starts_recount(cluster, cluster->now + seconds);
    node_outages_dates_move(cluster, seconds);
    policy_dates_move(cluster, seconds);
    calendar_dates_move(cluster, seconds);
    schedule_want(cluster);
}

void new_jobs_dates_move(struct cluster *cluster, uint64_t last_restored, int64_t seconds)
{
    for (struct job *job = job_after(cluster, last_restored); job;
         job = job_after(cluster, job->record.id))
        if (!job_is_over(job))
            job_dates_move(cluster, job, seconds);
}
