#include "ipc/wire.h"

#include <sys/socket.h>

#include "base/fd.h"
#include "ipc/frame.h"

enum {
    INPUT_BYTES = 3 * MAX_STREAM_FRAME_BYTES,
    BATCH_BYTES = 96 << 10, /* An urgent packet waits behind little more than this. */
};

struct wire {
    int socket;
    GByteArray *output;
    size_t written; /* Of the output. */
    size_t filled;  /* Of the input. */
    uint8_t input[];
};

struct wire *wire_new(int socket)
{
    struct wire *wire = g_malloc(sizeof(*wire) + INPUT_BYTES);
    *wire = (struct wire){ .socket = socket, .output = g_byte_array_new() };
    return wire;
}

void wire_free(struct wire *wire)
{
    if (!wire)
        return;
    fd_close(&wire->socket);
    g_byte_array_unref(wire->output);
    g_free(wire);
}

int wire_socket(const struct wire *wire)
{
    return wire->socket;
}

bool wire_read(struct wire *wire, wire_handler *each, void *context)
{
    ssize_t got =
        recv(wire->socket, wire->input + wire->filled, INPUT_BYTES - wire->filled, MSG_DONTWAIT);
    if (got <= 0)
        return got < 0 && (errno == EAGAIN || errno == EINTR);

    const uint8_t *next = wire->input;
    size_t left = wire->filled + (size_t)got;
    while (left >= FRAME_HEADER_BYTES) {
        size_t size;
        if (!frame_header_read(next, &size, NULL) || size > MAX_STREAM_FRAME_BYTES)
            return false;
        if (left < FRAME_HEADER_BYTES + size)
            break;
        AUTO_MESSAGE StreamFrame *frame =
            message_unpack(&stream_frame__descriptor, next + FRAME_HEADER_BYTES, size, NULL);
        if (!frame)
            return false;
        each(context, frame);
        next += FRAME_HEADER_BYTES + size;
        left -= FRAME_HEADER_BYTES + size;
    }
    memmove(wire->input, next, left);
    wire->filled = left;
    return true;
}

void wire_put(struct wire *wire, const StreamFrame *frame)
{
    size_t size = stream_frame__get_packed_size(frame);
    guint start = wire->output->len;
    g_byte_array_set_size(wire->output, start + FRAME_HEADER_BYTES + (guint)size);
    frame_header_write(wire->output->data + start, size);
    stream_frame__pack(frame, wire->output->data + start + FRAME_HEADER_BYTES);
}

void wire_put_ack(struct wire *wire, uint32_t node, struct receiver *receiver)
{
    Ack ack = receiver_acknowledge(receiver);
    StreamFrame frame = STREAM_FRAME(ACK, ack, &ack);
    frame.node = node;
    wire_put(wire, &frame);
}

static void packets_put(struct wire *wire, struct sender *sender)
{
    for (Packet packet; wire->output->len < BATCH_BYTES && sender_next(sender, &packet);)
        wire_put(wire, &STREAM_FRAME(PACKET, packet, &packet));
}

bool wire_flush(struct wire *wire, struct sender *sender)
{
    for (GByteArray *output = wire->output;;) {
        if (sender)
            packets_put(wire, sender);
        if (wire_is_flushed(wire))
            return true;
        ssize_t sent = send(wire->socket, output->data + wire->written, output->len - wire->written,
                            MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0 && errno != EPIPE && errno != ECONNRESET)
            return false;
        wire->written = sent < 0 ? output->len : wire->written + (size_t)sent;
        if (wire->written < output->len)
            return false;
        g_byte_array_set_size(output, 0);
        wire->written = 0;
    }
}

bool wire_is_flushed(const struct wire *wire)
{
    return wire->output->len == 0;
}
