/* The one wait of whoever stays with a job or a step. Times are monotonic, and 0 means never. */
#pragma once

#include "client/step_session.h"
#include "client/stream_client.h"

/* What to wait for. Any of it may be left out. */
struct client_poll {
    struct client_session *session;
    struct client_session *job_session; /* Only kept alive, so its refusal is no error. */
    struct stream_client *stream;
    struct pollfd *others; /* The caller's own. */
    size_t other_count;
    int64_t deadline;
    bool stream_was_ready; /* Set by the wait. */
};

void client_poll_limit(struct client_poll *wait, int64_t deadline); /* Keeps the earlier one. */

/*
 * Waits once, then advances the sessions, serves the stream and fills in `revents` of the others.
 * Fails when the controller refuses `session`, and does all of that even so.
 */
bool client_poll_wait(struct client_poll *wait, GError **error);
