/* A daemon's connection: frames in both directions on the event loop, over a Unix socket or TLS. */
#pragma once

#include <event2/event.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct channel;
struct tls_context;

/* Any of these may free the channel. None is called from within a channel_* call. */
struct channel_handler {
    /* The bytes are borrowed for the call. */
    void (*received)(void *context, const uint8_t *frame, size_t size);
    /* Optional. All that was sent has reached the kernel. */
    void (*drained)(void *context);
    /* The last call. `error` is NULL when the peer hung up between frames. */
    void (*closed)(void *context, const GError *error);
    /* Optional. More of a frame of this size has come, and is buffered until the rest does. */
    void (*announced)(void *context, size_t size);
    /* Optional. The TLS handshake is over. */
    void (*secured)(void *context);
};

/* Each takes the socket. Frames may be sent at once, and wait for any handshake. */
struct channel *channel_new(struct event_base *loop, int socket,
                            const struct channel_handler *handler, void *context);
struct channel *channel_accept_tls(struct event_base *loop, int socket, struct tls_context *tls,
                                   const struct channel_handler *handler, void *context);
struct channel *channel_connect_tls(struct event_base *loop, const struct sockaddr *address,
                                    socklen_t address_size, struct tls_context *tls,
                                    const struct channel_handler *handler, void *context,
                                    GError **error);
void channel_free(struct channel *channel); /* Drops what is unsent. Accepts NULL. */

/* What is sent in one turn of the loop leaves together. */
void channel_send(struct channel *channel, const void *message);
void channel_send_packed(struct channel *channel, const void *data, size_t size);
/* Whether the peer's kernel has acknowledged all that was sent, or anything within that time. */
bool channel_is_acknowledged(const struct channel *channel, int64_t within_us);
size_t channel_unsent(const struct channel *channel);

/*
 * For a link that users share. While it is congested, their messages wait in a backlog and are sent
 * round-robin, after all other messages. The backlog does not count as unsent.
 */
void channel_send_for(struct channel *channel, uint32_t uid, const void *message);
size_t channel_backlog(const struct channel *channel, uint32_t uid); /* In bytes. */

/* Stops or resumes reading. A paused channel notices a hang-up only when it next sends. */
void channel_pause(struct channel *channel, bool paused);
/* Closes with TIMED_OUT after this long with nothing to read. 0 means never. */
void channel_silence_limit(struct channel *channel, unsigned seconds);
int channel_socket(const struct channel *channel);
