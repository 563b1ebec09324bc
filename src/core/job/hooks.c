/*
 * The hooks that a job waits for.
 *
 * A run records that it owes PrologSlurmctld or EpilogSlurmctld until the hook has ended, so a
 * controller that restarts meanwhile runs it again.
 */
#include "core/job/private.h"

bool job_awaits_prologs(const struct job *job)
{
    const Run *run = job->record.run;
    for (size_t i = 1; run->batch && i < run->n_allocs; i++)
        if (run->allocs[i]->defers_batch)
            return true;
    return run->owes_prolog;
}

void hooks_job_start(struct cluster *cluster, struct job *job)
{
    const HookSettings *hooks = cluster->config->hooks;
    job->record.run->owes_prolog = *hooks->controller_prolog != '\0';
    job->record.run->owes_epilog = *hooks->controller_epilog != '\0';
    if (*hooks->controller_prolog || *hooks->prolog)
        job_reason_set(cluster, job, JOB__REASON__Prolog, NULL);
    if (*hooks->prolog && hooks->flags & HOOK_SETTINGS__FLAG__DEFER_BATCH && job->record.run->batch)
        for (size_t i = 1; i < job->record.run->n_allocs; i++)
            job->record.run->allocs[i]->defers_batch = true;
}

void hooks_schedule(struct cluster *cluster, struct job *job)
{
    Run *run = job->record.run;
    if (!run || (!run->owes_prolog && !run->owes_epilog))
        return;
    if (!job_is_active(job))
        run->owes_prolog = false;
    effect_hook_changed(cluster, job->record.id);
}

enum owed_hook hook_owed(const struct job *job)
{
    const Run *run = job ? job->record.run : NULL;
    if (run && run->owes_prolog)
        return OWES_PROLOG;
    return run && run->owes_epilog && job->record.completing && !job->allocs_held ? OWES_EPILOG
                                                                                  : OWES_NOTHING;
}

enum owed_hook cluster_hook_owed(struct cluster *cluster, uint64_t job_id,
                                 struct job_record *record)
{
    struct job *job = job_find(cluster, job_id);
    enum owed_hook owed = hook_owed(job);
    if (!owed)
        return owed;
    struct job_copy *copy = arena_alloc(effects_arena(cluster), sizeof(*copy));
    *record = (struct job_record){ job_view(job, copy), job->shape->packed, job_details_pack(job) };
    return owed;
}
