/* The calls of the commands that stay with a step or a job for as long as it runs. */
#pragma once

#include <poll.h>

#include "client/client.h"

/* A SessionOpen call on a connection of its own, made again whenever it breaks. */
struct client_session;
typedef struct client_session ClientSession;

/*
 * Fills in the token and the submitting host, and returns once the tasks are being launched. While
 * the step must wait, `waits` is called after the notes that say why, unless it is NULL. The result
 * has its job, that job's run and the step. Caller frees it, and the session that keeps it alive.
 */
typedef void step_wait_handler(void *context);
SessionUpdate *step_create(struct client *client, StepCreate *create, step_wait_handler *waits,
                           void *context, struct client_session **client_session, GError **error);

/* Closing it does not end the step. */
struct client_session *client_session_new_watcher(struct client *client, const Step *step);
/* Carries on the call that the reply is to. */
struct client_session *client_session_new_submitter(struct client *client,
                                                    const Reply *submit_reply);
void client_session_free(struct client_session *client_session); /* Hangs up. Accepts NULL. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ClientSession, client_session_free)

/* Before poll(): fills the entry. Returns the monotonic time to wait until at most, or 0. */
int64_t client_session_prepare(const struct client_session *client_session, struct pollfd *entry);
/* After every poll(). Fails only when the controller refuses the call, which is then over. */
bool client_session_advance(struct client_session *client_session, const struct pollfd *entry,
                            GError **error);

/* NULL before the first answer. It has its job, and any step. Borrowed until the next advance. */
const SessionUpdate *client_session_latest(const struct client_session *client_session);
/* No answer follows the latest. */
bool client_session_is_over(const struct client_session *client_session);
/* Why the controller cannot be reached, or NULL if it can. Borrowed until the next advance. */
const GError *client_session_outage(const struct client_session *client_session);

/* How long to keep trying a node before an agent's outage no longer explains its silence. */
uint32_t node_connect_timeout_seconds(const SessionUpdate *session_update);
