/* The step that begins the answer to each request. Who may ask is in ipc/request_table.h. */
#pragma once

#include "controller/calls/call.h"
#include "controller/calls/checks.h"

void request_dispatch(struct call *call);

/* ping.c */
void ping_serve(struct call *call);

/* takeover.c */
void takeover_serve(struct call *call);

/* submit.c */
void submit_serve(struct call *call);
void job_action_serve(struct call *call);

/* job_actions.c. The action has passed the checks of job_action_serve(). */
void job_action_begin(struct call *call);

/* sessions.c */
void session_open_serve(struct call *call);
/* Replies to a Submit and goes on as a SessionOpen, so that its command cannot die unnoticed. */
void submission_session_open(struct call *call, Reply *receipt);
void step_create_serve(struct call *call);
void job_finish_serve(struct call *call);
void session_notify(struct call *call); /* The call's session has changed. */

/* listings.c */
void queue_query_serve(struct call *call);
void history_query_serve(struct call *call);
void script_query_serve(struct call *call);

/* accounts.c */
call_step account_change_serve, account_query_serve, standing_query_serve, priority_query_serve;

/* private_data.c */
bool call_is_restricted(const struct call *call, uint32_t kinds); /* By these PrivateData bits. */
void history_query_restrict(const struct call *call, HistoryQuery *query);
bool cluster_query_check(const struct call *call, GError **error);
void cluster_info_restrict(const struct call *call, ClusterInfo *info);

/* admin_updates.c */
call_step node_update_serve, partition_update_serve, reservation_update_serve, recover_serve;

/* node_history.c */
call_step outage_query_serve, resize_query_serve;

/* backup.c */
call_step backup_serve;
