/* Finds evidence that the store has lost commits: see loss.h. */
#include "core/loss.h"

#include <inttypes.h>

#include "core/job/job.h"
#include "core/node/orphans.h"

/* Takes the evidence. */
static void loss_note(StoreLoss *loss, const StoreMark *seen, char *evidence)
{
    if (!loss->latest) {
        message_text_set(&loss->evidence, evidence);
        loss->latest = message_copy(seen);
    }
    g_free(evidence);
    loss->latest->era = MAX(loss->latest->era, seen->era);
    loss->latest->commits = MAX(loss->latest->commits, seen->commits);
    loss->latest->last_job_id = MAX(loss->latest->last_job_id, seen->last_job_id);
}

/* NULL if there is none. */
static char *mark_evidence(const StoreMark *own, const StoreMark *seen, const char *witness)
{
    bool is_settled = seen->era < own->era;
    if (seen->generation != own->generation)
        return is_settled || !seen->last_job_id
                   ? NULL
                   : g_strdup_printf("%s knows of job %" PRIu64 " from another store, and this one "
                                     "is %s",
                                     witness, seen->last_job_id,
                                     own->last_job_id ? "not that store" : "empty");
    if (seen->last_job_id > own->last_job_id)
        return g_strdup_printf("%s knows of job %" PRIu64 ", and the store ends at job %" PRIu64,
                               witness, seen->last_job_id, own->last_job_id);
    if (seen->era > own->era)
        return g_strdup_printf("%s has seen the store recovered, and this copy is from before that",
                               witness);
    if (!is_settled && seen->commits > own->commits)
        return g_strdup_printf("%s has seen commit %" PRIu64 ", and the store ends at commit "
                               "%" PRIu64,
                               witness, seen->commits, own->commits);
    return NULL;
}

bool loss_find_in_mark(const StoreMark *own, const StoreMark *seen, const char *witness,
                       StoreLoss *loss)
{
    char *evidence = mark_evidence(own, seen, witness);
    if (evidence)
        loss_note(loss, seen, evidence);
    return evidence != NULL;
}

/* Those that run, and then those that have ended. NULL for an Ending without one. */
static const AttemptId *attempt_at(const Registration *registration, size_t index)
{
    return index < registration->n_running
               ? registration->running[index]
               : registration->ended[index - registration->n_running]->id;
}

/* An agent of protocol 1 keeps no mark, but its attempts are evidence too. */
static StoreMark mark_of(const Registration *registration)
{
    StoreMark seen = registration->mark ? *registration->mark : (StoreMark)STORE_MARK__INIT;
    seen.generation = registration->generation;
    for (size_t i = 0; i < registration->n_running + registration->n_ended; i++)
        if (attempt_at(registration, i))
            seen.last_job_id = MAX(seen.last_job_id, attempt_at(registration, i)->job_id);
    return seen;
}

static void started_job_note(StoreLoss *loss, uint64_t id)
{
    for (size_t i = 0; i < loss->n_started_jobs; i++)
        if (loss->started_jobs[i] == id)
            return;
    loss->started_jobs = g_renew(uint64_t, loss->started_jobs, loss->n_started_jobs + 1);
    loss->started_jobs[loss->n_started_jobs++] = id;
}

/* A launch leaves only once it is stored, so the store must know of every attempt's start. */
static bool lost_starts_find(const struct cluster *cluster, const struct node *node,
                             const Registration *registration, const StoreMark *seen,
                             StoreLoss *loss)
{
    bool is_found = false;
    for (size_t i = 0; i < registration->n_running + registration->n_ended; i++) {
        const AttemptId *id = attempt_at(registration, i);
        const struct job *job = id ? job_find(cluster, id->job_id) : NULL;
        if (!job || !attempt_start_is_lost(job, id) || node_may_have_orphan(cluster, node, id))
            continue;
        started_job_note(loss, id->job_id);
        loss_note(loss, seen,
                  g_strdup_printf("node %s has run job %" PRIu64 ", and the store lacks that start",
                                  node->record->name, id->job_id));
        is_found = true;
    }
    return is_found;
}

static bool half_the_nodes_are_linked(const struct cluster *cluster)
{
    guint linked = 0;
    for (guint i = 0; i < cluster->nodes->len; i++)
        linked += cluster_node(cluster, i)->connected;
    return 2 * linked >= cluster->nodes->len;
}

/*
 * An idle machine that has served another store may only have been moved here from another cluster.
 * That is so if this store is in use, or has jobs from before and does not know the node.
 */
static bool node_is_newcomer(const struct cluster *cluster, const struct node *node,
                             bool began_blank)
{
    return (cluster->last_job_id && half_the_nodes_are_linked(cluster)) ||
           (!began_blank && !node->record->found);
}

bool loss_find_in_node(const struct cluster *cluster, const StoreMark *own, bool began_blank,
                       const Registration *registration, StoreLoss *loss)
{
    const struct node *node = node_of_agent(cluster, registration->node);
    if (!node || !registration->generation)
        return false;
    StoreMark seen = mark_of(registration), present = *own;
    present.last_job_id = cluster->last_job_id;
    bool is_foreign = seen.generation != own->generation;
    bool has_attempts = registration->n_running + registration->n_ended > 0;
    if (is_foreign && !has_attempts && node_is_newcomer(cluster, node, began_blank))
        return false;

    g_autofree char *witness = g_strconcat("node ", node->record->name, NULL);
    bool is_lost = loss_find_in_mark(&present, &seen, witness, loss);
    if (is_lost && registration->n_running)
        loss->latest->generation = seen.generation;
    return (!is_foreign && lost_starts_find(cluster, node, registration, &seen, loss)) || is_lost;
}

const char *cluster_node_resumed(const struct cluster *cluster, const Registration *registration)
{
    const struct node *node = node_of_agent(cluster, registration->node);
    bool is_same = node && node->record->incarnation == registration->incarnation;
    return is_same ? node->record->name : NULL;
}

void cluster_roll_call_begin(struct cluster *cluster, int64_t longest_us)
{
    cluster->roll_call_end_us = cluster->clock.steady_us + longest_us;
}

static bool node_is_awaited(const struct node *node)
{
    return node->record->found && !node->record->down && !node->record->future && !node->connected;
}

bool cluster_roll_call_check(struct cluster *cluster)
{
    if (cluster->roll_call_end_us && cluster->clock.steady_us < cluster->roll_call_end_us)
        for (guint i = 0; i < cluster->nodes->len; i++)
            if (node_is_awaited(cluster_node(cluster, i)))
                return true;
    cluster->roll_call_end_us = 0;
    return false;
}

void cluster_loss_accept(struct cluster *cluster, const StoreLoss *loss, uint64_t last_job_id)
{
    cluster->last_job_id = MAX(cluster->last_job_id, last_job_id);
    for (size_t i = 0; i < loss->n_started_jobs; i++) {
        struct job *job = job_find(cluster, loss->started_jobs[i]);
        if (!job || !job_is_waiting(job))
            continue;
        job_hold_set(cluster, job, TERMS__HOLD__BY_ADMIN);
        timeline_add(cluster, job, "held, as it has run already and the store lost that start");
    }
    reviews_run(cluster);
}
