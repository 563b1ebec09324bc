/* What the outcomes of prologs, epilogs and health checks mean for jobs and nodes. */
#include "base/names.h"
#include "core/node/private.h"
#include "core/step/step.h"
#include "model/hook_note.h"
#include <sys/wait.h>

static void report_record(struct cluster *cluster, const struct job *job, const HookReport *report,
                          const char *host)
{
    g_autofree char *text = hook_note_make(report, host, "\n");
    if (text)
        timeline_add(cluster, job, "%s", text);
}

static void node_hook_fail(struct cluster *cluster, struct node *node, const struct job *job,
                           const char *reason, const char *detail)
{
    g_autofree char *note = hook_note_for_job(job->record.id, detail);
    message_text_set(&node->record->hook_note, note);
    node_drain_until(cluster, node, reason, NODE_RECORD__UNDRAIN__BY_RESUME);
}

static void report_take(struct cluster *cluster, const struct job *job, struct node *node,
                        const HookReport *report)
{
    report_record(cluster, job, report, node->record->name);
    /* A task's hook runs as its user, who could make it fail. */
    if (!*report->failure || !names_contain("Prolog,Epilog", report->name))
        return;
    g_autofree char *reason = g_strconcat(report->name, " error", NULL);
    g_autofree char *detail = hook_note_make(report, NULL, " | ");
    node_hook_fail(cluster, node, job, reason, detail);
}

/* A batch job goes back to the queue, and any other fails. */
static void prolog_fail(struct cluster *cluster, struct job *job, const struct node *node,
                        const char *cause)
{
    uint32_t flags = cluster->config->hooks->flags;
    bool is_forced =
        flags & HOOK_SETTINGS__FLAG__FORCE_REQUEUE && job->record.kind == JOB__KIND__BATCH;
    struct job_result result = { .state = JOB__STATE__FAILED,
                                 .reason = JOB__REASON__JobLaunchFailure,
                                 .cause = cause,
                                 .wait_status = W_EXITCODE(1, 0),
                                 .gone_from = node };
    if (is_forced || job_may_requeue(cluster, job)) {
        result.state = JOB__STATE__PENDING;
        if (job->record.automatic_requeues++ >= cluster->config->max_batch_requeue)
            job_hold_set(cluster, job, TERMS__HOLD__BY_ADMIN);
        else if (node && !(flags & HOOK_SETTINGS__FLAG__NO_HOLD))
            job_hold_set(cluster, job, TERMS__HOLD__BY_USER);
        timeline_add(cluster, job, "requeued%s, as its prolog failed",
                     job_terms(job)->hold ? " and held" : "");
    }
    job_end(cluster, job, result);
}

void hooks_ending_take(struct cluster *cluster, struct job *job, struct node *node,
                       const Ending *ending)
{
    for (size_t i = 0; i < ending->n_hooks; i++)
        report_take(cluster, job, node, ending->hooks[i]);
    if (ending->kind == ENDING__KIND__SHEPHERD_LOST && *cluster->config->hooks->epilog)
        node_hook_fail(cluster, node, job, "Epilog error",
                       "Epilog did not finish, because the job's shepherd was lost");
    if (ending->kind != ENDING__KIND__PROLOG_FAILED || !job_is_active(job))
        return;
    g_autofree char *cause = g_strdup_printf("%s: %s", node->record->name, ending->cause);
    /* The hook's own report may never have arrived. */
    if (!node->record->drain)
        node_hook_fail(cluster, node, job, "Prolog error", ending->cause);
    prolog_fail(cluster, job, node, cause);
}

static void launch_resume(struct cluster *cluster, struct job *job, size_t alloc_index)
{
    job_touch(cluster, job);
    order_launch(cluster, job, alloc_index);
    if (job->record.state == JOB__STATE__SUSPENDED)
        order_suspension(cluster, job, alloc_index);
    waiting_steps_wake(cluster, job);
}

void hooks_alloc_prolog_clear(struct cluster *cluster, struct job *job, size_t alloc_index)
{
    if (!job->record.run->allocs[alloc_index]->defers_batch)
        return;
    job->record.run->allocs[alloc_index]->defers_batch = false;
    effect_job_save(cluster, job);
    if (job_is_active(job) && !job_awaits_prologs(job))
        launch_resume(cluster, job, 0);
}

static void prolog_end(struct cluster *cluster, struct job *job, size_t alloc_index)
{
    hooks_alloc_prolog_clear(cluster, job, alloc_index);
    if (alloc_index != 0 || job->record.reason != JOB__REASON__Prolog)
        return;
    job_reason_set(cluster, job, JOB__REASON__None, NULL);
    job_touch(cluster, job);
}

/* The job is completing from now, unless its end needs the judgement that the last Ending gets. */
static void epilog_begin(struct cluster *cluster, struct job *job, const struct node *node,
                         size_t alloc_index, const Ending *ending)
{
    g_autofree char *blame = memory_error_cause(node, job, ending);
    if (!job_is_active(job) || alloc_index != 0 || !job->record.run->batch || blame ||
        job_result_of(ending).state == JOB__STATE__NODE_FAIL)
        return;
    g_autofree char *cause = ending_cause(node, ending);
    job_exit(cluster, job, node, ending, cause);
}

void hooks_progress_take(struct cluster *cluster, struct job *job, size_t alloc_index,
                         const StepEnding *report)
{
    struct node *node = job->nodes[alloc_index];
    hooks_ending_take(cluster, job, node, report->ending);
    if (report->step == STEP_PROLOG_END)
        prolog_end(cluster, job, alloc_index);
    else
        epilog_begin(cluster, job, node, alloc_index, report->ending);
}

void cluster_node_hook_report(struct cluster *cluster, const char *name, const HookReport *report)
{
    struct node *node = node_find(cluster, name);
    if (!node)
        return;
    NodeRecord *record = node->record;
    char **note =
        strcmp(report->name, "HealthCheckProgram") == 0 ? &record->health_note : &record->hook_note;
    g_autofree char *text = hook_note_make(report, NULL, " | ");
    if (strcmp(*note, text ?: "") == 0)
        return;
    message_text_set(note, text);
    effect_node_save(cluster, node);
}

static void controller_prolog_end(struct cluster *cluster, struct job *job,
                                  const HookReport *report)
{
    if (*report->failure) {
        g_autofree char *cause = g_strdup_printf("%s failed: %s", report->name, report->failure);
        prolog_fail(cluster, job, NULL, cause);
        return;
    }
    job->record.run->owes_prolog = false;
    if (!*cluster->config->hooks->prolog)
        prolog_end(cluster, job, 0);
    launch_resume(cluster, job, EVERY_ALLOC);
    job_sessions_notify(cluster, job);
}

void cluster_hook_end(struct cluster *cluster, const AttemptId *id, enum owed_hook hook,
                      const HookReport *report)
{
    struct job *job = job_find(cluster, id->job_id);
    if (hook_owed(job) != hook || job->record.attempt != id->attempt)
        return;
    report_record(cluster, job, report, NULL);
    if (hook == OWES_PROLOG) {
        controller_prolog_end(cluster, job, report);
    } else {
        job->record.run->owes_epilog = false;
        job_completion_check(cluster, job);
    }
}
