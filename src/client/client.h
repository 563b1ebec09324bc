/*
 * A connection to one cluster's controller. Nothing in this directory prints, exits or has state
 * outside its handles. A program may have any number of clients, and one thread at a time may use
 * each, together with the sessions and streams that were made from it.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/call.pb-c.h"
#include "proto/message.h"

struct client;
typedef struct client Client;

/* What a call has to tell its user, besides its reply or its error. */
enum client_note_kind {
    CLIENT_NOTE_ADVICE,  /* The controller's remark on a request. It can wait. */
    CLIENT_NOTE_NOTICE,  /* For now: why a call is waiting, or a message from the site's hooks. */
    CLIENT_NOTE_REFUSAL, /* The site's reason for the error that follows. */
};
/* Called during a call, on its thread. The text is borrowed. */
typedef void client_note_handler(void *context, enum client_note_kind kind, const char *text);

/* It connects on its first call. Without a handler, notes are dropped. */
struct client *client_new(client_note_handler *noted, void *context);
void client_free(struct client *client); /* After its sessions and streams. Accepts NULL. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Client, client_free)

/* Names the cluster that requests are meant for, as --clusters does. "all" means any. */
void client_cluster_set(struct client *client, const char *name);
/* Uses the sockets in this directory, instead of looking for them. */
void client_run_dir_set(struct client *client, const char *dir);
/* These two results last as long as the client. */
const char *client_cluster_name(const struct client *client); /* In the last reply, or NULL. */
const char *client_run_dir_find(struct client *client); /* Where calls go, even if they fail. */

/* As in REQUEST(JOB_WAIT, job_wait, &wait). It borrows the value. */
#define REQUEST(KIND, member, value)                                                               \
    ((Request){ .base = PROTOBUF_C_MESSAGE_INIT(&request__descriptor),                             \
                .cluster = "",                                                                     \
                .body_case = REQUEST__BODY_##KIND,                                                 \
                .member = (value) })

/*
 * Makes one call. The reply is in `arena`, and a fault in it comes back as the error.
 *
 * A controller that is away is retried for a few seconds. A call that breaks midway is made again
 * if that is safe, and a wait is renewed for as long as it takes.
 *
 * The submission of an attended job goes on after its reply, as a SessionOpen: see
 * client_call_take().
 */
Reply *client_call(struct client *client, Request *request, struct arena *arena, GError **error);

/* The same for a listing. Each reply is in `arena` when `each` is called, which may reset it. */
typedef void reply_handler(Reply *reply, void *context);
bool client_stream(struct client *client, Request *request, struct arena *arena,
                   reply_handler *each, void *context, GError **error);

/*
 * For a caller whose failure would cost a job its work. From now on, a call that is safe to repeat
 * waits this long for an agent, the controller or the store, and notes why unless `quiet`. 0 gives
 * the usual few seconds.
 */
#define CLIENT_WAIT_FOR_EVER UINT32_MAX
void client_outage_wait_set(struct client *client, uint32_t seconds, bool quiet);

/* Sends a request once, and hands over the socket that its replies will come on. Or -1. */
int client_call_open(struct client *client, Request *request, GError **error);
/* Likewise from within `each`, which ends client_stream(). */
int client_call_take(struct client *client);
/* Takes the socket back after the last reply, for the next call. */
void client_call_close(struct client *client, int socket);

/* To this host's agent, for a step's stream. Or -1, with UNSUPPORTED if it has never had one. */
int client_stream_connect(struct client *client, GError **error);

/* Hands a note to the client's handler. */
void client_note(const struct client *client, enum client_note_kind kind, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* An idempotency token: it makes a request safe to send again. */
#define CLIENT_TOKEN_BYTES 16
bool client_token_make(uint8_t token[CLIENT_TOKEN_BYTES], GError **error);
