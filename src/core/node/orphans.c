/* Attempts that run on a node though the store has lost their start: see orphans.h. */
#include "core/node/orphans.h"

#include "core/job/job.h"
#include <inttypes.h>

bool attempt_start_is_lost(const struct job *job, const AttemptId *id)
{
    return id->attempt > job->record.attempt ||
           (id->attempt == job->record.attempt && job_is_waiting(job));
}

bool node_is_new_to_era(const struct cluster *cluster, const struct node *node)
{
    return node->record->era < cluster->era;
}

static bool is_listed(const NodeRecord *record, uint64_t job_id)
{
    for (size_t i = 0; i < record->n_orphans; i++)
        if (record->orphans[i] == job_id)
            return true;
    return false;
}

bool node_may_have_orphan(const struct cluster *cluster, const struct node *node,
                          const AttemptId *id)
{
    return node_is_new_to_era(cluster, node) || is_listed(node->record, id->job_id);
}

bool orphan_keep(struct cluster *cluster, struct node *node, const AttemptId *id)
{
    NodeRecord *record = node->record;
    if (!is_listed(record, id->job_id)) {
        const struct job *job = job_find(cluster, id->job_id);
        if (!node_is_new_to_era(cluster, node) || (job && !attempt_start_is_lost(job, id)))
            return false;
        record->orphans = g_renew(uint64_t, record->orphans, record->n_orphans + 1);
        record->orphans[record->n_orphans++] = id->job_id;
    }
    g_array_append_vals(node->stale, id, 1);
    return true;
}

static const AttemptId *stale_find(const struct node *node, uint64_t job_id)
{
    for (guint i = 0; i < node->stale->len; i++)
        if (g_array_index(node->stale, AttemptId, i).job_id == job_id)
            return &g_array_index(node->stale, AttemptId, i);
    return NULL;
}

void orphans_prune(struct cluster *cluster, struct node *node)
{
    NodeRecord *record = node->record;
    for (size_t i = record->n_orphans; i-- > 0;) {
        if (stale_find(node, record->orphans[i]))
            continue;
        record->orphans[i] = record->orphans[--record->n_orphans];
        effect_node_save(cluster, node);
    }
}

void orphans_end(struct cluster *cluster, struct node *node)
{
    NodeRecord *record = node->record;
    while (record->n_orphans > 0) {
        const AttemptId *id = stale_find(node, record->orphans[--record->n_orphans]);
        if (id)
            order_stale_terminate(cluster, node, id);
    }
}

void orphans_note(const struct node *node, GPtrArray *notes)
{
    const NodeRecord *record = node->record;
    if (record->n_orphans == 0)
        return;
    g_autoptr(GString) ids = g_string_new(NULL);
    for (size_t i = 0; i < record->n_orphans; i++)
        g_string_append_printf(ids, "%s%" PRIu64, i ? "," : "", record->orphans[i]);
    note_add(notes,
             "It gets no work until the jobs that the store has lost are over: %s. Setting it "
             "DOWN ends them",
             ids->str);
}
