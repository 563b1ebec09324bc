/* What the files of this directory share. */
#pragma once

#include "core/node/node.h"

/* On the steady clock. */
struct node_timers {
    int64_t silence_check_us;
    int64_t outage_check_us; /* When a reboot or a damped return may next be due. */
    int64_t health_round_us; /* When the present round of health checks began. */
    size_t health_next;      /* The node whose turn it is. */
};

/* devices.c */
void node_devices_refresh(struct cluster *cluster, const struct node *node); /* In the inventory. */
char *node_devices_fault(const struct cluster *cluster, const struct node *node); /* Or NULL. */
char *node_mig_fault(const struct cluster *cluster,
                     const struct node *node); /* If MIG may be why. */
void node_devices_notes_add(const struct cluster *cluster, const struct node *node,
                            GPtrArray *notes);
void job_gpu_samples_note(struct cluster *cluster, const struct job *job, const struct node *node,
                          const Usage *usage);

/* device_totals.c */
/* What it sets lasts as long as the arena. */
void node_devices_describe(const struct cluster *cluster, const struct node *node, NodeInfo *info,
                           struct arena *arena);

/* nodes.c */
void node_touch(struct cluster *cluster, struct node *node); /* Also has it saved. */
void node_drain(struct cluster *cluster, struct node *node, const char *reason);
void node_reason_set(struct cluster *cluster, struct node *node, const char *reason, uint32_t uid);
void node_reason_clear(struct cluster *cluster, struct node *node); /* If it is in service. */
void node_down_mark(NodeRecord *record); /* For an outage, which no administrator asked for. */
void node_evacuate(struct cluster *cluster, struct node *node, const char *why); /* Of its jobs. */

/* silence.c */
void node_silence_timer_start(struct cluster *cluster, struct node *node);
void node_mark_responding(struct cluster *cluster, struct node *node, bool first_time);

/* reconcile.c */
void stale_attempt_add(struct cluster *cluster, struct node *node, const AttemptId *id);
void stale_attempt_remove(struct cluster *cluster, struct node *node, const AttemptId *id);

/* hooks.c */
void hooks_ending_take(struct cluster *cluster, struct job *job, struct node *node,
                       const Ending *ending);
/* For a STEP_PROLOG_END or a STEP_EPILOG_START. */
void hooks_progress_take(struct cluster *cluster, struct job *job, size_t alloc_index,
                         const StepEnding *report);

/* outage.c */
void node_outage_note(struct cluster *cluster, struct node *node, const char *what);
/* Ends an outage, unless the node flaps or must wait for an administrator. */
void node_return(struct cluster *cluster, struct node *node);
/* For a new Registration. Returns why earlier attempts are gone, if they are. */
const char *node_registration_apply(struct cluster *cluster, struct node *node);
bool node_reboot_check(const struct cluster *cluster, const NodeUpdate *update, GError **error);
void node_reboot_request(struct cluster *cluster, struct node *node, const Reboot *request,
                         uint32_t uid);
bool node_reboot_cancel(struct node *node); /* Fails if there is none, or it has been issued. */

/* condition.c */
void node_drain_until(struct cluster *cluster, struct node *node, const char *reason,
                      NodeRecord__Undrain undrain);
/* The cause, if the node's memory is to blame for this ending. Caller frees. */
char *memory_error_cause(const struct node *node, const struct job *job, const Ending *ending);
void node_notes_fill(const struct cluster *cluster, const struct actor *reader,
                     const struct node *node, NodeInfo *info, struct arena *arena);

/* stranded.c */
/* When it is next needed, on the steady clock, or NEVER. */
int64_t stranded_jobs_check(struct cluster *cluster, struct node *node);

/* unkillable.c */
void unkillable_alloc_add(struct cluster *cluster, struct node *node, const struct job *job,
                          size_t alloc_index, const char *processes);
bool unkillable_alloc_exists(const struct node *node, const AttemptId *id);
void unkillable_alloc_remove(struct cluster *cluster, struct node *node, const AttemptId *id);
void unkillable_allocs_reconcile(struct cluster *cluster, struct node *node,
                                 const Registration *registration);

static inline bool reboot_closes_node(const Reboot *reboot)
{
    return reboot && (reboot->asap || reboot->issue_time);
}
