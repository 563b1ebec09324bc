/* The calls of the commands that stay with a step or a job for as long as it runs. */
#pragma once

#include <glib.h>
#include <poll.h>
#include <stdbool.h>

#include "proto/call.pb-c.h"

/* A SessionOpen call on a connection of its own, made again whenever it breaks. */
struct client_session;
typedef struct client_session ClientSession;

/*
 * Fills in the token and the submitting host, and returns once the tasks are being launched. While
 * the step must wait, it says why on standard error, unless `quiet`. The result has its job, that
 * job's run and the step. Caller frees it, and the client session that keeps the step alive.
 */
SessionUpdate *step_create(StepCreate *create, bool quiet, struct client_session **client_session,
                           GError **error);

struct client_session *
client_session_new_watcher(const Step *step); /* Closing it does not end the step. */
struct client_session *
client_session_new_submitter(const Reply *submit_reply);         /* Carries on its call. */
void client_session_free(struct client_session *client_session); /* Hangs up. Accepts NULL. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ClientSession, client_session_free)

/* Before poll(): fills the entry, and may shorten the timeout, where -1 stands for none. */
void client_session_prepare(const struct client_session *client_session, struct pollfd *entry,
                            int *timeout_ms);
/* After every poll(). Fails only when the controller refuses the call, which is then over. */
bool client_session_advance(struct client_session *client_session, const struct pollfd *entry,
                            GError **error);

/* NULL before the first answer. It has its job, and any step. Borrowed until the next advance. */
const SessionUpdate *client_session_latest(const struct client_session *client_session);
bool client_session_is_over(
    const struct client_session *client_session); /* No answer follows the latest. */
/* Why the controller cannot be reached, or NULL if it can. Borrowed until the next advance. */
const GError *client_session_outage(const struct client_session *client_session);

/* How long to keep trying a node before an agent's outage no longer explains its silence. */
uint32_t node_connect_timeout_seconds(const SessionUpdate *session_update);
