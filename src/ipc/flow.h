/*
 * Flow control that makes a stream reliable from end to end: numbered packets, acknowledgements and
 * windows, in two lanes. It does no I/O, and is the same in a shepherd and a command. See
 * docs/streams.md.
 *
 * Packets may be lost or repeated on the way, so long as each loss is followed by sender_rewind().
 * A zeroed sender or receiver is ready for use.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/stream.pb-c.h"

enum {
    LANE_COUNT = 2,
    MAX_PACKET_BYTES = 80 << 10, /* A longer message is cut up. */
    MAX_STREAM_FRAME_BYTES = MAX_PACKET_BYTES + 1024,
    MIN_WINDOW_BYTES = 16 << 10,
    MAX_WINDOW_BYTES = 1 << 20,
};

/* A frame for node 0, as in STREAM_FRAME(ACK, ack, &ack). */
#define STREAM_FRAME(KIND, member, value)                                                          \
    ((StreamFrame){ .base = PROTOBUF_C_MESSAGE_INIT(&stream_frame__descriptor),                    \
                    .body_case = STREAM_FRAME__BODY_##KIND,                                        \
                    .member = (value) })

struct send_lane {
    GQueue kept;      /* The packets that are not acknowledged. */
    GList *last_sent; /* Among those. NULL if none has been, since the last rewind. */
    uint64_t acknowledged;
    uint64_t sent;
    size_t kept_bytes;
    size_t sent_bytes;
};

struct sender {
    struct send_lane lanes[LANE_COUNT];
    size_t window; /* For each lane. It is held within the limits above. */
};

void sender_push(struct sender *sender, Packet__Lane lane, GBytes *message); /* Refs it. */
/* The next packet that a window admits, urgent ones first. Its body is borrowed. */
bool sender_next(struct sender *sender, Packet *packet);
void sender_acknowledge(struct sender *sender, const Ack *ack); /* An old one does no harm. */
void sender_rewind(struct sender *sender); /* All that is unacknowledged will be sent again. */
bool sender_has_room(const struct sender *sender); /* In the data lane. */
bool sender_is_all_acked(const struct sender *sender);
void sender_clear(struct sender *sender);

struct receive_lane {
    GQueue kept;      /* The packets that are not consumed. */
    GByteArray *head; /* The consumed pieces of a long message. */
    uint64_t consumed;
    size_t kept_bytes;
};

struct receiver {
    struct receive_lane lanes[LANE_COUNT];
    bool owes_ack;
};

/* Takes the body of a heap packet, unless that is out of turn or beyond any window. */
void receiver_take(struct receiver *receiver, Packet *packet);
/*
 * The lane's oldest whole message, borrowed until it is consumed, or NULL. A message that outgrows
 * MAX_FRAME_BYTES never becomes whole.
 */
GBytes *receiver_peek(struct receiver *receiver, Packet__Lane lane);
void receiver_consume(struct receiver *receiver, Packet__Lane lane); /* What was just peeked at. */
Ack receiver_acknowledge(struct receiver *receiver);                 /* Clears owes_ack. */
void receiver_clear(struct receiver *receiver);
