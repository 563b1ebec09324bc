/* A node's outages, reboots, hardware faults and unkillable processes. */
#pragma once

#include "core/private.h"

/* outage.c: outages, reboots and returns. */
void node_outage_note(struct cluster *cluster, struct node *node, const char *what);
/* Ends an outage, unless the node flaps or must wait for an administrator. */
void node_return(struct cluster *cluster, struct node *node);
/* For a new Registration. Returns why earlier attempts are gone, if they are. */
const char *node_registration_apply(struct cluster *cluster, struct node *node);
bool node_reboot_check(const struct cluster *cluster, const NodeUpdate *update, GError **error);
void node_reboot_request(struct cluster *cluster, struct node *node, const Reboot *request,
                         uint32_t uid);
bool node_reboot_cancel(struct node *node); /* Fails if there is none, or it has been issued. */
void node_reboot_consider(struct cluster *cluster, struct node *node);
int64_t node_outages_check(struct cluster *cluster); /* When next, on the steady clock, or NEVER. */

static inline bool reboot_closes_node(const Reboot *reboot)
{
    return reboot && (reboot->asap || reboot->issue_time);
}

/* condition.c */
void node_drain_until(struct cluster *cluster, struct node *node, const char *reason,
                      NodeRecord__Undrain undrain);
/* The cause, if the node's memory is to blame for this ending. Caller frees. */
char *memory_error_cause(const struct node *node, const struct job *job, const Ending *ending);
void node_notes_fill(const struct cluster *cluster, const struct actor *reader,
                     const struct node *node, NodeInfo *info, struct arena *arena);

/* stranded.c: for SlurmdTimeout=0. When it is next needed, on the steady clock, or NEVER. */
int64_t stranded_jobs_check(struct cluster *cluster, struct node *node);

/* unkillable.c: what unkillable processes hold after their job has ended. */
void unkillable_alloc_add(struct cluster *cluster, struct node *node, const struct job *job,
                          size_t alloc_index, const char *processes);
bool unkillable_alloc_exists(const struct node *node, const AttemptId *id);
void unkillable_alloc_remove(struct cluster *cluster, struct node *node, const AttemptId *id);
void unkillable_allocs_claim(struct cluster *cluster,
                             const struct node *node); /* In a new inventory. */
void unkillable_allocs_reconcile(struct cluster *cluster, struct node *node,
                                 const Registration *registration);
