/*
 * The orders for one node's link. They leave in the order given, each once its round is stored and
 * its payload is at hand.
 */
#pragma once

#include "controller/controller.h"
#include "daemon/channel.h"

struct outbox;

struct outbox *outbox_new(struct controller *controller, const char *node, struct channel *channel);
/* Drops what has not left: the core orders it again when the node registers. Accepts NULL. */
void outbox_close(struct outbox *outbox);

void outbox_post(struct outbox *outbox, const Order *order, uint64_t payload_id);
void outbox_flush(struct outbox *outbox); /* For when the channel has drained. */
