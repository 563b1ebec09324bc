/* A step's states from start to end, and how its job's state affects it. */
#include "core/step/private.h"
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

/* How long an ended step is kept after its command is notified, in case that message is lost. */
enum { ENDED_STEP_SECONDS = 10 };

static uint32_t id_take(Run *run, Step__Kind kind)
{
    if (kind == STEP__KIND__COPY)
        return FIRST_COPY_STEP + run->next_copy++;
    run->had_interactive_step |= kind == STEP__KIND__INTERACTIVE;
    return kind == STEP__KIND__INTERACTIVE ? STEP_INTERACTIVE : run->next_step++;
}

struct step *step_start(struct cluster *cluster, struct job *job, const StepCreate *create,
                        Step *record, GArray *places)
{
    record->id = id_take(job->record.run, create->kind);
    record->state = JOB__STATE__RUNNING;
    record->job_id = job->record.id;
    record->attempt = job->record.attempt;
    record->kind = create->kind;
    record->start_time = cluster->now;
    record->time_limit = create->time_limit == MINUTES_UNLIMITED ? 0 : create->time_limit;
    record->token.len = create->token.len;
    record->token.data = memcpy(g_malloc(create->token.len), create->token.data, create->token.len);
    message_text_set(&record->name, create->name);
    gres_tres_set(cluster, &record->gres, record->allocs, record->n_allocs);
    message_text_set(&record->submit_host, create->submit_host);
    if (create->kind == STEP__KIND__TASKS)
        message_text_set(&record->distribution, create->distribution);

    struct step *step = step_adopt(cluster, job, record, places);
    step->payload = message_copy(create->payload);
    effect_job_save(cluster, job);
    effect_step_save(cluster, step);
    order_step_launch(cluster, step, EVERY_ALLOC);
    return step;
}

/* The first cause is the one that is kept, since the rest follow from it. */
static void cause_note(Step *record, const char *cause)
{
    if (cause && !*record->cause)
        message_text_set(&record->cause, cause);
}

static void step_changed(struct cluster *cluster, struct step *step)
{
    effect_step_save(cluster, step);
    session_group_notify(cluster, &step->session_group);
}

void step_stop(struct cluster *cluster, struct step *step, const char *cause)
{
    if (step->record->stopping)
        return;
    step->record->stopping = true;
    cause_note(step->record, cause);
    step_changed(cluster, step);
    order_step_terminate(cluster, step, EVERY_ALLOC);
}

void step_limit_set(struct cluster *cluster, struct step *step, uint32_t minutes)
{
    step->record->time_limit = minutes == MINUTES_UNLIMITED ? 0 : minutes;
    effect_step_save(cluster, step);
    order_step_countdown(cluster, step, EVERY_ALLOC);
}

void step_cancel(struct cluster *cluster, struct step *step, uint32_t uid)
{
    if (!step->record->stopping)
        step->record->cancelled_by = uid + 1;
    order_step_signal(cluster, step, SIGKILL);
    step_stop(cluster, step, NULL);
}

static Job__State final_state(const Step *record)
{
    if (record->outcome)
        return record->outcome;
    if (WIFSIGNALED(record->wait_status))
        return JOB__STATE__CANCELLED;
    return record->wait_status ? JOB__STATE__FAILED : JOB__STATE__COMPLETED;
}

static void step_finish(struct cluster *cluster, struct step *step)
{
    struct job *job = step->session_group.job;
    struct step_table *step_table = job->step_table;
    Step *record = step->record;
    record->state = final_state(record);
    step_table->last_out_of_memory = record->state == JOB__STATE__OUT_OF_MEMORY;
    if (step_table->last_out_of_memory)
        record->wait_status = OUT_OF_MEMORY_STATUS;
    if (record->state != JOB__STATE__CANCELLED)
        record->cancelled_by = 0;
    if (record->state == JOB__STATE__COMPLETED)
        message_text_set(&record->cause, NULL); /* It ended before the order to stop reached it. */
    Run *run = job->record.run;
    if (record->id < FIRST_COPY_STEP && record->wait_status > run->derived_wait_status) {
        run->derived_wait_status = record->wait_status;
        effect_job_save(cluster, job);
    }

    g_queue_unlink(&step_table->running, &step->link);
    step_pool_release(step_table->pool, record, step->places);
    g_clear_pointer(&step->payload, message_free);
    session_timeout_set(cluster, &step->session_group,
                        step->session_group.owner_count ? ENDED_STEP_SECONDS
                                                        : SESSION_TIMEOUT_SECONDS);
    step_changed(cluster, step);
    waiting_steps_wake(cluster, job);

    AttemptId id = attempt_id_of(job);
    for (size_t i = 0; job->nodes && i < record->n_allocs; i++)
        order_step_forget(cluster, job->nodes[step_place(step, i)], &id, record->id);
}

/* A cancellation often only follows from a failure on another node, so any other outcome wins. */
static void outcome_note(Step *record, Job__State outcome)
{
    if (outcome && (!record->outcome || record->outcome == JOB__STATE__CANCELLED))
        record->outcome = outcome;
}

static void step_alloc_end(struct cluster *cluster, struct step *step, size_t alloc_index,
                           uint32_t seconds_ago)
{
    Step *record = step->record;
    record->allocs[alloc_index]->released = true;
    record->end_time = MAX(MAX(record->end_time, record->start_time), cluster->now - seconds_ago);
    if (--step->nodes_left == 0)
        step_finish(cluster, step);
}

static int places_compare(const void *first, const void *second)
{
    return ORDER_OF(*(const uint32_t *)first, *(const uint32_t *)second);
}

/*
 * Which of the step's allocations lies in this allocation of its job, if the step has not yet left
 * it.
 */
static bool step_alloc_find(const struct step *step, size_t place, size_t *alloc_index)
{
    const uint32_t *places = &g_array_index(step->places, uint32_t, 0), key = (uint32_t)place;
    const uint32_t *found = bsearch(&key, places, step->places->len, sizeof(key), places_compare);
    *alloc_index = found ? (size_t)(found - places) : 0;
    return found && !step->record->allocs[*alloc_index]->released;
}

static Job__State outcome_of(const Step *record, const Ending *ending)
{
    switch (ending->kind) {
    case ENDING__KIND__EXITED:
        return JOB__STATE__PENDING; /* The tasks' own statuses decide. */
    case ENDING__KIND__ORDERED:
        return JOB__STATE__CANCELLED;
    case ENDING__KIND__TIME_LIMIT:
        return record->time_limit ? JOB__STATE__TIMEOUT : JOB__STATE__CANCELLED;
    case ENDING__KIND__OUT_OF_MEMORY:
        return JOB__STATE__OUT_OF_MEMORY;
    default:
        return JOB__STATE__FAILED;
    }
}

void step_ending_take(struct cluster *cluster, struct step *step, size_t place,
                      const Ending *ending)
{
    size_t alloc_index;
    if (!step_alloc_find(step, place, &alloc_index))
        return;
    const struct node *node = step->session_group.job->nodes[place];
    Step *record = step->record;
    Job__State outcome = outcome_of(record, ending);
    uint32_t status = ending->wait_status;
    if (outcome == JOB__STATE__FAILED && !status)
        status = W_EXITCODE(1, 0);
    record->wait_status = MAX(record->wait_status, status);
    outcome_note(record, outcome);
    if (alloc_index == 0)
        job_limits_note(cluster, step->session_group.job, ending);
    usage_add(&record->usage, ending->usage, node->record->name);
    g_autofree char *cause = ending_cause(node, ending);
    cause_note(record, cause);
    const NodeAlloc *held = step->session_group.job->record.run->allocs[place];
    step_alloc_end(cluster, step, alloc_index, ending_seconds_ago(cluster, node, held, ending));
    /* Its other tasks would wait for ever for those that never started. */
    if (outcome == JOB__STATE__FAILED && step_is_running(step))
        step_stop(cluster, step, NULL);
}

GList *running_steps(const struct job *job)
{
    return job->step_table ? job->step_table->running.head : NULL;
}

void steps_job_end(struct cluster *cluster, struct job *job)
{
    for (const GList *link = running_steps(job); link; link = link->next) {
        struct step *step = link->data;
        if (step->record->stopping)
            continue;
        step->record->stopping = true; /* The order for the job is enough. */
        step->record->cancelled_by = job->record.cancelled_by;
        cause_note(step->record, job->record.cause);
        step_changed(cluster, step);
    }
    if (job->step_table)
        waiting_steps_prune(cluster, job);
}

void steps_node_fail(struct cluster *cluster, struct job *job, size_t place, const char *cause)
{
    if (!job->step_table || job->step_table->pool->pool_nodes[place].lost)
        return;
    job->step_table->pool->pool_nodes[place].lost = true;
    for (const GList *link = running_steps(job); link; link = link->next) {
        struct step *step = link->data;
        size_t alloc_index;
        if (!step_alloc_find(step, place, &alloc_index) || step->record->stopping)
            continue;
        outcome_note(step->record, JOB__STATE__NODE_FAIL);
        step_stop(cluster, step, cause);
    }
    waiting_steps_prune(cluster, job);
}

void steps_node_leave(struct cluster *cluster, struct job *job, size_t place)
{
    for (const GList *link = running_steps(job), *next; link; link = next) {
        next = link->next; /* The step may end. */
        struct step *step = link->data;
        size_t alloc_index;
        if (!step_alloc_find(step, place, &alloc_index))
            continue;
        outcome_note(step->record, JOB__STATE__CANCELLED);
        effect_step_save(cluster, step);
        step_alloc_end(cluster, step, alloc_index, 0);
    }
}

static void alloc_relaunch(struct cluster *cluster, const struct step *step, size_t alloc_index)
{
    order_step_launch(cluster, step, alloc_index);
    order_step_countdown(cluster, step, alloc_index);
}

void step_payload_restore(struct cluster *cluster, struct step *step, const Payload *payload)
{
    if (step->payload || !step_is_running(step) || step->record->stopping)
        return;
    step->payload = message_copy(payload);
    alloc_relaunch(cluster, step, EVERY_ALLOC);
}

void steps_resend(struct cluster *cluster, const struct job *job, size_t place)
{
    for (const GList *link = running_steps(job); link; link = link->next) {
        const struct step *step = link->data;
        size_t alloc_index;
        if (!step_alloc_find(step, place, &alloc_index))
            continue;
        if (step->record->stopping)
            order_step_terminate(cluster, step, alloc_index);
        else
            alloc_relaunch(cluster, step, alloc_index);
    }
}
