/* The part of an agent that runs jobs: it keeps the node's attempts, and checks each order. */
#pragma once

#include "agent/net/uplink.h"
#include "agent/streams/connector.h"
#include "node/spool.h"

struct worker;

/* The worker borrows these. Both directories exist, and their paths are absolute. */
struct worker_options {
    const char *node;
    const char *spool_dir;
    const char *run_dir;
    bool emulated;
    void (*attempt_changed)(const AttemptId *id); /* It has been launched, or has ended. */
};

struct worker *worker_new(struct event_base *loop, struct uplink *uplink,
                          const struct worker_options *options);
/* Prepares the node, and takes up whatever an earlier agent left in the spool. */
bool worker_start(struct worker *worker, GError **error);

/* As in uplink_handler. */
void worker_registration_fill(struct worker *worker, Registration *registration,
                              struct arena *arena);
bool worker_welcome_take(struct worker *worker, const Welcome *welcome, GError **error);
void worker_state_report(struct worker *worker);
void worker_mark_take(struct worker *worker, const StoreMark *mark);
void worker_order_take(struct worker *worker, const Order *order);

enum connect_result worker_connect_request(struct worker *worker, const ConnectRequest *request);
const struct spool *worker_spool(const struct worker *worker);

/* Ends every job, and breaks the loop once all are gone or KillWait is well past. */
void worker_quit_begin(struct worker *worker);
/* After the loop. If the worker was quitting, removes its cgroups. */
bool worker_finish(struct worker *worker, GError **error);
