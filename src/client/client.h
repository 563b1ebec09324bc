/* A command's connection to the controller. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/call.pb-c.h"
#include "proto/message.h"

/* Names the cluster that requests are meant for, from --clusters. "all" means any. */
void client_cluster_set(const char *name);
const char *client_cluster_name(void); /* The name in the last reply, or NULL. */
/* Uses the sockets in this directory, instead of looking for them. */
void client_run_dir_set(const char *dir);
const char *client_run_dir_find(void); /* The directory that calls go to, even if they fail. */

/*
 * Makes one call. The reply lives until the command ends, and its notes go to tool_note(). A fault
 * in it comes back as the error.
 *
 * A controller that is away is retried for a few seconds. A call that breaks midway is made again
 * if that is safe, and a wait is renewed for as long as it takes.
 *
 * The submission of an attended job goes on after its reply, as a SessionOpen: see
 * client_call_take().
 */
Reply *client_call(Request *request, GError **error);

/*
 * For a command whose failure would cost a job its work. From now on, a call that is safe to repeat
 * waits this long for an agent, the controller or the store, and says why unless `quiet`. 0 gives
 * the usual few seconds.
 */
#define CLIENT_WAIT_FOR_EVER UINT32_MAX
void client_outage_wait_set(uint32_t seconds, bool quiet);

/* As client_call(), for a listing. Each reply is in `arena` when `each` is called, which may reset
 * it. */
typedef void reply_handler(Reply *reply, void *context);
bool client_stream(Request *request, struct arena *arena, reply_handler *each, void *context,
                   GError **error);

/* Sends a request once, and hands over the socket that its replies will come on. Or -1. */
int client_call_open(Request *request, GError **error);
int client_call_take(void);         /* Likewise from within `each`, which ends client_stream(). */
void client_call_close(int socket); /* Takes it back after the last reply, for the next call. */

/* To this host's agent, for a step's stream. Or -1, with UNSUPPORTED if it has never had one. */
int client_stream_connect(GError **error);

/* An idempotency token: it makes a request safe to send again. */
#define CLIENT_TOKEN_BYTES 16
bool client_token_make(uint8_t token[CLIENT_TOKEN_BYTES], GError **error);
