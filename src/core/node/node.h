/* A node's life, and what its agent reports. */
#pragma once

#include "core/job/job.h"

/* devices.c */
/* Sets members of a heap message. */
void node_devices_settings_fill(const struct cluster *cluster, const struct node *node,
                                NodeSettings *settings);

/* device_totals.c */
/* Sets a member of a heap message. */
void partition_devices_describe(const struct cluster *cluster, const struct bitmap *nodes,
                                PartitionInfo *info);

/* nodes.c */
struct node *node_new(struct cluster *cluster, const char *name);
void node_free(void *data);
void node_refresh(struct cluster *cluster, struct node *node); /* Tells the inventory of it. */
void node_hardware_check(struct cluster *cluster, struct node *node);
void node_state_set(struct cluster *cluster, struct node *node, NodeUpdate__State state,
                    const char *reason, uint32_t uid);
void node_future_end(struct cluster *cluster, struct node *node); /* If it is in that state. */
bool node_spans_machine(const struct cluster *cluster, const struct node *node);
struct node_timers *node_timers_new(void);          /* Caller frees. */
void node_timers_reset(struct node_timers *timers); /* Has every node looked at again. */

/* reconcile.c */
void node_launches_resend(struct cluster *cluster, struct node *node);

/* hooks.c */
void hooks_alloc_prolog_clear(struct cluster *cluster, struct job *job,
                              size_t alloc_index); /* No Prolog runs. */

/* silence.c */
int64_t nodes_silence_check(struct cluster *cluster); /* When it is next needed, or NEVER. */

/* health_check.c */
int64_t health_checks_order(struct cluster *cluster); /* When it is next needed, or NEVER. */

/* outage.c */
void node_reboot_consider(struct cluster *cluster, struct node *node);
void node_outages_dates_move(struct cluster *cluster, int64_t seconds);
int64_t node_outages_check(struct cluster *cluster); /* When next, on the steady clock, or NEVER. */

/* unkillable.c */
void unkillable_allocs_claim(struct cluster *cluster,
                             const struct node *node); /* In a new inventory. */
