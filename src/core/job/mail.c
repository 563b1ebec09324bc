/* When a job's owner is sent mail. An array counts as one job, unless ARRAY_TASKS was asked for. */
#include "core/job/private.h"
#include "model/mail_address.h"

static const struct {
    Details__Mail occasion;
    int64_t percent;
} warnings[] = {
    { DETAILS__MAIL__TIME_LIMIT_50, 50 },
    { DETAILS__MAIL__TIME_LIMIT_80, 80 },
    { DETAILS__MAIL__TIME_LIMIT_90, 90 },
};

static bool mails_as_array(const struct job *job)
{
    return job->record.array && !(job->mail_types & DETAILS__MAIL__ARRAY_TASKS);
}

void mail_address_review(const Details *details, GPtrArray *notes)
{
    g_autoptr(GError) error = NULL;
    if (details && details->mail_types && !mail_addresses_check(details->mail_user, &error))
        note_add(notes, "%s, so no mail will be sent", error->message);
}

void mail_if_wanted(struct cluster *cluster, struct job *job, Details__Mail occasion)
{
    if (job->mail_types & occasion)
        effect_mail(cluster, job, (struct mail_news){ occasion });
}

void mail_start(struct cluster *cluster, struct job *job)
{
    if (!mails_as_array(job))
        mail_if_wanted(cluster, job, DETAILS__MAIL__BEGIN);
    else if (job->mail_types & DETAILS__MAIL__BEGIN && !job_array(job)->last_start)
        effect_mail(cluster, job, (struct mail_news){ DETAILS__MAIL__BEGIN, .is_summary = true });
}

static Details__Mail end_occasion(const struct job *job, Job__State state)
{
    bool as_failure = state != JOB__STATE__COMPLETED && job->mail_types & DETAILS__MAIL__FAIL;
    return as_failure ? DETAILS__MAIL__FAIL : DETAILS__MAIL__END;
}

static void summary_mail(struct cluster *cluster, struct job *job)
{
    const struct array *array = job_array(job);
    struct outcome outcome;
    if (!job->mail_types || array->unfinished || !outcome_find(cluster, array->id, &outcome))
        return;
    struct mail_news news = {
        .occasion = end_occasion(job, outcome.state),
        .is_summary = true,
        .least_exit = outcome.least_exit,
        .is_mixed = task_set_count(array->succeeded) && task_set_count(array->failed),
    };
    if (!(job->mail_types & news.occasion))
        return;
    Job *record = effect_mail(cluster, job, news);
    record->state = outcome.state;
    record->wait_status = outcome.wait_status;
}

void mail_end(struct cluster *cluster, struct job *job)
{
    if (job->record.state == JOB__STATE__TIMEOUT)
        mail_if_wanted(cluster, job, DETAILS__MAIL__TIME_LIMIT);
    if (mails_as_array(job))
        summary_mail(cluster, job);
    else
        mail_if_wanted(cluster, job, end_occasion(job, job->record.state));
}

int64_t mail_warnings(struct cluster *cluster, struct job *job)
{
    if (job_terms(job)->time_limit == MINUTES_UNLIMITED)
        return NEVER;
    int64_t elapsed = (int64_t)job_run_seconds(&job->record, cluster->now);
    for (size_t i = 0; i < G_N_ELEMENTS(warnings); i++) {
        if (!(job->mail_types & ~job->mail_sent & warnings[i].occasion))
            continue;
        int64_t left =
            60 * (int64_t)job_terms(job)->time_limit * warnings[i].percent / 100 - elapsed;
        if (left > 0)
            return cluster->now + left;
        /* A job that was never reviewed has just been restored, and has had this warning before. */
        if (job->due)
            mail_if_wanted(cluster, job, warnings[i].occasion);
        job->mail_sent |= warnings[i].occasion;
    }
    return NEVER;
}
