/* A connection to one controller, which is made again whenever it fails. */
#pragma once

#include "daemon/channel.h"

struct dialer;

struct dialer_handler {
    void (*opened)(void *context); /* Frames can now be sent. */
    void (*received)(void *context, const uint8_t *frame, size_t size);
    void (*failed)(void *context, const char *cause); /* Also for a try that never opened. */
};

/* It first connects once the loop runs. */
struct dialer *dialer_new(struct event_base *loop, struct tls_context *tls, const char *host,
                          uint16_t port, const struct dialer_handler *handler, void *context);

struct channel *dialer_channel(const struct dialer *dialer); /* NULL between tries. */
/* The other end has answered well, so this address is kept and the next retry may be quick. */
void dialer_healthy_set(struct dialer *dialer);
void dialer_fail(struct dialer *dialer, const char *cause); /* Hangs up, to try again later. */
void dialer_enable(struct dialer *dialer, bool is_enabled);
