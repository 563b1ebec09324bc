/* What a running agent finds wrong with its node, and how that is told. */
#include <inttypes.h>
#include <signal.h>

#include "base/units.h"
#include "core/node/duplicate_agent.h"
#include "core/node/orphans.h"
#include "core/node/private.h"
#include "model/hook_note.h"

enum { TOLERATED_CLOCK_SECONDS = 60, OUTAGE_NOTE_SECONDS = 7 * 24 * 3600 };

void node_drain_until(struct cluster *cluster, struct node *node, const char *reason,
                      NodeRecord__Undrain undrain)
{
    NodeRecord *record = node->record;
    bool takes_over = !record->drain || undrain < record->undrain;
    if (takes_over && !record->set_by_admin)
        node_reason_set(cluster, node, reason, 0);
    if (takes_over)
        record->undrain = undrain;
    record->drain = true;
    node_touch(cluster, node);
}

static bool alloc_has_any(const NodeAlloc *alloc, const struct bitmap *cpus)
{
    g_autoptr(Bitmap) own = bitmap_unpack(alloc->cpu_ids, cpus->size);
    return bitmap_intersects(own, cpus);
}

static void lost_cpus_take(struct cluster *cluster, struct node *node, ProtobufCBinaryData packed)
{
    g_autoptr(Bitmap) before = bitmap_unpack(node->record->lost_cpus, node->size.cpus);
    g_autoptr(Bitmap) lost = bitmap_unpack(packed, node->size.cpus);
    g_free(node->record->lost_cpus.data);
    node->record->lost_cpus = bitmap_count(lost) ? bitmap_pack(lost) : (ProtobufCBinaryData){ 0 };

    bitmap_and_not(lost, before);
    if (bitmap_count(lost) == 0)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    bitmap_format(text, lost);
    g_autoptr(GPtrArray) jobs = node_jobs(node);
    for (guint i = 0; i < jobs->len; i++) {
        const struct job *job = jobs->pdata[i];
        size_t alloc;
        if (alloc_find(node, job, &alloc) && alloc_has_any(job->record.run->allocs[alloc], lost))
            timeline_add(cluster, job, "something took CPUs %s out of the cpuset of node %s",
                         text->str, node->record->name);
    }
}

/* A reboot clears the counters and mends no memory, so this drain waits for an administrator. */
static void memory_errors_take(struct cluster *cluster, struct node *node,
                               const NodeCondition *condition)
{
    NodeRecord *record = node->record;
    bool rose = condition->uncorrected_memory_errors > record->uncorrected_memory_errors;
    record->corrected_memory_errors = condition->corrected_memory_errors;
    record->uncorrected_memory_errors = condition->uncorrected_memory_errors;
    if (!rose)
        return;
    record->memory_error_time = cluster->now;
    g_autofree char *reason =
        g_strdup_printf("Faulty memory: EDAC's count of uncorrected errors has risen to %" PRIu64,
                        record->uncorrected_memory_errors);
    node_drain_until(cluster, node, reason, NODE_RECORD__UNDRAIN__BY_RESUME);
    g_autoptr(GPtrArray) jobs = node_jobs(node);
    for (guint i = 0; i < jobs->len; i++)
        timeline_add(cluster, jobs->pdata[i], "node %s had an uncorrected memory error (EDAC)",
                     record->name);
}

void cluster_node_condition_take(struct cluster *cluster, const char *name,
                                 const NodeCondition *condition)
{
    struct node *node = node_find(cluster, name);
    if (!node || !node->connected)
        return;
    NodeRecord *record = node->record;
    lost_cpus_take(cluster, node, condition->lost_cpus);
    memory_errors_take(cluster, node, condition);
    if (condition->tmp_disk_mib)
        record->found->tmp_disk_mib = condition->tmp_disk_mib;
    /* A reboot that is under way may kill its own program, so only ResumeTimeout gives up. */
    if (*condition->reboot_failure && record->reboot) {
        g_autofree char *reason =
            g_strdup_printf("RebootProgram failed: %s", condition->reboot_failure);
        message_text_set(&record->reboot->reason, reason);
    }
    node_touch(cluster, node);
}

/* The kernel sends SIGBUS to a process that touches a poisoned page. */
char *memory_error_cause(const struct node *node, const struct job *job, const Ending *ending)
{
    if (ending->kind != ENDING__KIND__EXITED ||
        wait_status_to_exit(ending->wait_status) != 128 + SIGBUS ||
        node->record->memory_error_time < job->record.run->start_time)
        return NULL;
    return g_strdup_printf("%s: the job died of SIGBUS after an uncorrected memory error (EDAC), "
                           "so the node's memory is faulty",
                           node->record->name);
}

static void size_notes_add(const struct cluster *cluster, const struct node *node, GPtrArray *notes)
{
    uint64_t configured = node_config(cluster, node)->size.memory_mib;
    if (node->size.memory_mib < configured)
        note_add(notes,
                 "It has %" PRIu64 " MiB, not the %" PRIu64
                 " of RealMemory, and is scheduled as found",
                 node->size.memory_mib, configured);
    if (!node->record->lost_cpus.len)
        return;
    g_autoptr(Bitmap) lost = bitmap_unpack(node->record->lost_cpus, node->size.cpus);
    g_autoptr(GString) text = g_string_new(NULL);
    bitmap_format(text, lost);
    note_add(notes, "CPUs %s are outside its cpuset, and no job is given them", text->str);
}

static void hook_note_add(const struct actor *reader, const char *note, GPtrArray *notes)
{
    size_t length = reader->is_admin ? strlen(note) : hook_note_public_length(note);
    if (length)
        note_add(notes, "%.*s", (int)length, note);
}

static void unkillable_alloc_note_add(const struct cluster *cluster, const struct actor *reader,
                                      const UnkillableAlloc *unkillable_alloc, GPtrArray *notes)
{
    if (cluster_job_is_visible(cluster, reader, (struct owner){ { unkillable_alloc->uid }, "" }))
        note_add(notes, "Job %" PRIu64 " has ended, but keeps its share until this exits: %s",
                 unkillable_alloc->job_id, unkillable_alloc->processes);
    else
        note_add(notes, "A job has ended, but keeps its share until its processes exit");
}

void node_notes_fill(const struct cluster *cluster, const struct actor *reader,
                     const struct node *node, NodeInfo *info, struct arena *arena)
{
    const NodeRecord *record = node->record;
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    const char *duplicate_agent = node_duplicate_agent_note(cluster, node);
    info->has_duplicate_agent = duplicate_agent != NULL;
    if (duplicate_agent)
        note_add(notes, "%s", duplicate_agent);
    size_notes_add(cluster, node, notes);
    hook_note_add(reader, record->health_note, notes);
    if (record->drain || record->n_unkillable_allocs)
        hook_note_add(reader, record->hook_note, notes);
    node_devices_notes_add(cluster, node, notes);
    orphans_note(node, notes);
    for (size_t i = 0; i < record->n_unkillable_allocs; i++)
        unkillable_alloc_note_add(cluster, reader, record->unkillable_allocs[i], notes);
    if (record->corrected_memory_errors || record->uncorrected_memory_errors)
        note_add(notes,
                 "EDAC has counted %" PRIu64 " corrected and %" PRIu64
                 " uncorrected memory errors since it booted",
                 record->corrected_memory_errors, record->uncorrected_memory_errors);
    if (record->outage_time && cluster->now - record->outage_time < OUTAGE_NOTE_SECONDS) {
        g_autoptr(GString) date = g_string_new(NULL);
        date_format(date, record->outage_time);
        note_add(notes, "It %s, as noticed at %s", record->last_outage, date->str);
    }
    int64_t offset = node->clock_offset_seconds;
    if (ABS(offset) > TOLERATED_CLOCK_SECONDS)
        note_add(notes, "Its clock is %" PRId64 " s %s the controller's", ABS(offset),
                 offset > 0 ? "ahead of" : "behind");
    info->n_notes = notes->len;
    info->notes = arena_alloc(arena, notes->len * sizeof(char *));
    for (guint i = 0; i < notes->len; i++)
        info->notes[i] = arena_strdup(arena, notes->pdata[i]);
}
