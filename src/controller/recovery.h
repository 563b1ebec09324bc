/*
 * Handles a store that has lost acknowledged commits: see core/loss.h. From the first evidence
 * on, the core is paused and nodes and commands are refused, so that running jobs continue and no
 * job id is reused. That state is stored, and lasts until an administrator runs `drover recover`.
 */
#pragma once

#include "controller/rpc/call.h"

/* `mark_dirs` is as for mark_files_open(). */
struct recovery *recovery_new(const char *const *mark_dirs);
/* For a new core, which it tells of the store's era. */
bool recovery_restore(struct controller *controller, struct store *store,
                      const struct store_identity *identity, struct cluster *cluster,
                      GError **error);
/* Once, after the first restore. */
void recovery_start(struct controller *controller, bool is_takeover);

/* Why nothing is served, or NULL. */
const char *recovery_refusal(const struct controller *controller);
bool recovery_node_check(struct controller *controller, const Registration *registration,
                         GError **error);
bool recovery_call_check(const struct call *call, GError **error);
bool recovery_call_must_wait(const struct call *call); /* For the nodes to call. Ask again soon. */
void recover_serve(struct call *call);

/* The store's mark as of the last successful commit. */
const StoreMark *recovery_mark(const struct controller *controller);
/* In order: as a commit is sent, on the writer's thread once it is stored, then on the loop. */
void recovery_commit_begin(struct controller *controller, uint64_t last_job_id);
void recovery_commit_stored(const struct controller *controller);
void recovery_commit_end(struct controller *controller);
