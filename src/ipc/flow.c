#include "ipc/flow.h"

#include "base/input_limits.h"
#include "proto/message.h"

/* A window counts this much more for each packet, so that tiny ones fill it too. */
enum { PACKET_OVERHEAD_BYTES = 128 };

struct piece {
    GBytes *body;
    bool more;
    size_t weight; /* In a window. */
};

/* Takes the body. Returns the weight that it adds. */
static size_t piece_push(GQueue *queue, GBytes *body, bool more)
{
    struct piece *piece = g_new(struct piece, 1);
    *piece = (struct piece){ body, more, g_bytes_get_size(body) + PACKET_OVERHEAD_BYTES };
    g_queue_push_tail(queue, piece);
    return piece->weight;
}

/* Returns the weight that it frees. */
static size_t piece_drop(GQueue *queue)
{
    g_autofree struct piece *piece = g_queue_pop_head(queue);
    g_bytes_unref(piece->body);
    return piece->weight;
}

static void pieces_drop(GQueue *queue)
{
    while (!g_queue_is_empty(queue))
        piece_drop(queue);
}

void sender_push(struct sender *sender, Packet__Lane lane_id, GBytes *message)
{
    struct send_lane *lane = &sender->lanes[lane_id];
    size_t size = g_bytes_get_size(message);
    size_t offset = 0;
    do {
        size_t length = MIN(size - offset, MAX_PACKET_BYTES);
        GBytes *body = g_bytes_new_from_bytes(message, offset, length);
        offset += length;
        lane->kept_bytes += piece_push(&lane->kept, body, offset < size);
    } while (offset < size);
}

static size_t sender_window(const struct sender *sender)
{
    return CLAMP(sender->window, MIN_WINDOW_BYTES, MAX_WINDOW_BYTES);
}

static bool lane_next(struct sender *sender, Packet__Lane lane_id, Packet *packet)
{
    struct send_lane *lane = &sender->lanes[lane_id];
    GList *next = lane->last_sent ? lane->last_sent->next : lane->kept.head;
    if (!next || lane->sent_bytes >= sender_window(sender))
        return false;
    const struct piece *piece = next->data;
    lane->last_sent = next;
    lane->sent_bytes += piece->weight;
    *packet = (Packet)PACKET__INIT;
    packet->lane = lane_id;
    packet->number = lane->sent++;
    packet->more = piece->more;
    packet->body = binary_borrow(piece->body);
    return true;
}

bool sender_next(struct sender *sender, Packet *packet)
{
    return lane_next(sender, PACKET__LANE__URGENT, packet) ||
           lane_next(sender, PACKET__LANE__DATA, packet);
}

/* After a rewind, packets are acknowledged that have not been sent again yet. */
static void lane_acknowledge(struct send_lane *lane, uint64_t count)
{
    for (; lane->acknowledged < count && lane->kept.head; lane->acknowledged++) {
        bool was_sent = lane->last_sent != NULL;
        if (lane->last_sent == lane->kept.head)
            lane->last_sent = NULL;
        size_t weight = piece_drop(&lane->kept);
        lane->kept_bytes -= weight;
        if (was_sent)
            lane->sent_bytes -= weight;
        else
            lane->sent++;
    }
}

void sender_acknowledge(struct sender *sender, const Ack *ack)
{
    lane_acknowledge(&sender->lanes[PACKET__LANE__URGENT], ack->urgent);
    lane_acknowledge(&sender->lanes[PACKET__LANE__DATA], ack->data);
}

void sender_rewind(struct sender *sender)
{
    for (size_t i = 0; i < LANE_COUNT; i++) {
        struct send_lane *lane = &sender->lanes[i];
        lane->last_sent = NULL;
        lane->sent = lane->acknowledged;
        lane->sent_bytes = 0;
    }
}

bool sender_has_room(const struct sender *sender)
{
    return sender->lanes[PACKET__LANE__DATA].kept_bytes < sender_window(sender);
}

bool sender_is_all_acked(const struct sender *sender)
{
    return !sender->lanes[PACKET__LANE__URGENT].kept.head &&
           !sender->lanes[PACKET__LANE__DATA].kept.head;
}

void sender_clear(struct sender *sender)
{
    for (size_t i = 0; i < LANE_COUNT; i++)
        pieces_drop(&sender->lanes[i].kept);
    *sender = (struct sender){ 0 };
}

void receiver_take(struct receiver *receiver, Packet *packet)
{
    if ((unsigned)packet->lane >= LANE_COUNT)
        return;
    struct receive_lane *lane = &receiver->lanes[packet->lane];
    if (packet->number != lane->consumed + lane->kept.length ||
        lane->kept_bytes >= MAX_WINDOW_BYTES)
        return;
    GBytes *body = g_bytes_new_take(packet->body.data, packet->body.len);
    packet->body = (ProtobufCBinaryData){ 0 };
    lane->kept_bytes += piece_push(&lane->kept, body, packet->more);
}

void receiver_consume(struct receiver *receiver, Packet__Lane lane_id)
{
    struct receive_lane *lane = &receiver->lanes[lane_id];
    lane->kept_bytes -= piece_drop(&lane->kept);
    lane->consumed++;
    receiver->owes_ack = true;
}

static bool head_extend(struct receive_lane *lane, const struct piece *piece)
{
    ProtobufCBinaryData body = binary_borrow(piece->body);
    if (!lane->head)
        lane->head = g_byte_array_new();
    if (lane->head->len + body.len > MAX_FRAME_BYTES)
        return false;
    g_byte_array_append(lane->head, body.data, (guint)body.len);
    return true;
}

/* All pieces but the last are consumed as they are joined, so a message may exceed the window. */
GBytes *receiver_peek(struct receiver *receiver, Packet__Lane lane_id)
{
    struct receive_lane *lane = &receiver->lanes[lane_id];
    for (struct piece *piece; (piece = g_queue_peek_head(&lane->kept));) {
        if (!piece->more && !lane->head)
            return piece->body;
        if (!head_extend(lane, piece))
            return NULL;
        if (piece->more) {
            receiver_consume(receiver, lane_id);
        } else {
            g_bytes_unref(piece->body);
            piece->body = g_byte_array_free_to_bytes(g_steal_pointer(&lane->head));
        }
    }
    return NULL;
}

Ack receiver_acknowledge(struct receiver *receiver)
{
    receiver->owes_ack = false;
    Ack ack = ACK__INIT;
    ack.urgent = receiver->lanes[PACKET__LANE__URGENT].consumed;
    ack.data = receiver->lanes[PACKET__LANE__DATA].consumed;
    return ack;
}

void receiver_clear(struct receiver *receiver)
{
    for (size_t i = 0; i < LANE_COUNT; i++) {
        pieces_drop(&receiver->lanes[i].kept);
        g_clear_pointer(&receiver->lanes[i].head, g_byte_array_unref);
    }
    *receiver = (struct receiver){ 0 };
}
