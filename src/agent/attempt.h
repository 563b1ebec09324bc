/* One attempt of a job on this node, from its first order until the controller has its Ending. */
#pragma once

#include "agent/decisions.h"
#include "agent/fork_server.h"
#include "agent/user_cache.h"
#include "node/cgroup/cgroup.h"
#include "node/spool.h"
#include "proto/shepherd.pb-c.h"

struct attempt;

/* What all of a node's attempts share. */
struct runtime {
    struct event_base *loop;
    struct spool spool;
    struct cgroup *cgroups;
    struct fork_server *fork_server;
    struct user_cache *users;
    struct node_hooks *hooks;
    Topology *topology;
    NodeSettings *settings;
    const char *run_dir;
    /* The attempt has ended, or its shepherd has since exited. This must not free the attempt. */
    void (*attempt_ended)(void *context, struct attempt *attempt);
    void (*step_ended)(void *context, const StepEnding *report);
    void (*adoption_answered)(void *context, const Adoption *adoption);
    void *context;
};

/* Follow this with one of the next three. */
struct attempt *attempt_new(struct runtime *runtime, const AttemptId *id);
void attempt_launch(struct attempt *attempt, const Launch *launch);
void attempt_cancel_early(
    struct attempt *attempt);                  /* Ends one that was cancelled before its Launch. */
void attempt_recover(struct attempt *attempt); /* Resumes one found in the spool. */

/* These do nothing to one that has ended. */
void attempt_order(struct attempt *attempt, const Order *order);
void attempt_kill(struct attempt *attempt);
void attempt_connect_request(struct attempt *attempt, const ConnectRequest *request);
bool attempt_adoption_offer(struct attempt *attempt, const Adoption *adoption); /* Or false. */

/* For an order about one step. Accepts NULL, for an attempt that this node does not have. */
void attempt_step_order(struct runtime *runtime, struct attempt *attempt, const Order *order);
void attempt_step_endings_repeat(struct attempt *attempt); /* Those that are not forgotten. */

enum attempt_phase attempt_phase(const struct attempt *attempt); /* Accepts NULL. */
AttemptId *attempt_id(struct attempt *attempt);
Ending *attempt_ending(struct attempt *attempt); /* Borrowed. NULL until it has ended. */

/* Lets the shepherd of an ended attempt spool the Ending and exit. True once it has exited. */
bool attempt_shepherd_release(struct attempt *attempt);
/* Removes an ended one from the spool, and frees it. */
void attempt_forget(struct attempt *attempt);
