/*
 * Handles a store that has lost acknowledged commits: see core/loss.h. From the first evidence
 * on, the core is paused and nodes and commands are refused, so that running jobs continue and no
 * job id is reused. That state is stored, and lasts until an administrator runs `drover recover`.
 */
#pragma once

#include "controller/controller.h"
#include "store/store.h"

struct recovery *recovery_new(const struct store_marks *marks);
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
bool recovery_request_check(const struct controller *controller, const Request *request,
                            GError **error);
/* True while too few nodes have registered to vouch for the store. Ask again soon. */
bool recovery_request_must_wait(struct controller *controller, const Request *request,
                                unsigned registered_nodes);

Recovery recovery_describe(const struct recovery *recovery); /* Its text is borrowed. */
/* Stores an administrator's decision on those facts, and then restarts the controller. */
bool recovery_decide(struct controller *controller, const struct actor *actor,
                     const Recover *decision, const Recovery *facts, GError **error);
