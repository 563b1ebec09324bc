/* A job's record as others see it: its view, its label and its owner. */
#include "core/state/state.h"

Job *job_view(struct job *job, struct job_copy *copy)
{
    struct member *member = job_member(job);
    if (member && member->text_is_stale) {
        g_autoptr(GString) text = g_string_new(NULL);
        if (member->tasks)
            task_set_format(text, member->tasks);
        message_text_set(&member->record.tasks, text->str);
        member->text_is_stale = false;
    }
    copy->job = job->record;
    copy->terms = *job_terms(job);
    copy->terms.name = job->name;
    copy->job.terms = &copy->terms;
    return &copy->job;
}

Outlook *copy_outlook(struct job_copy *copy)
{
    if (!copy->job.outlook) {
        copy->outlook = (Outlook)OUTLOOK__INIT;
        copy->job.outlook = &copy->outlook;
    }
    return copy->job.outlook;
}

char *job_label(struct job *job)
{
    struct job_copy copy;
    GString *label = g_string_new(NULL);
    job_id_format(label, job_view(job, &copy));
    return g_string_free(label, false);
}

static bool is_held_for_user(const Job *job)
{
    return job->user_has_changed && job->terms->hold == TERMS__HOLD__BY_ADMIN;
}

struct owner job_owner(const Job *job)
{
    bool is_released = job->user_has_changed && !is_held_for_user(job);
    return (struct owner){ { job->uid, is_released ? NULL : job->user }, job->terms->account };
}

char *user_change_cause(const Job *job)
{
    if (!is_held_for_user(job))
        return NULL;
    return g_strdup_printf("uid %u no longer belongs to %s: an administrator may cancel the job, "
                           "or release it to run under that uid",
                           job->uid, job->user);
}
