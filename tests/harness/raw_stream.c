/*
 * Attaches to a step as no real command would, and prints what comes of it.
 *
 *   raw-stream RUN_DIR JOB STEP own|observe   prints "joined", or the refusal
 *   raw-stream RUN_DIR JOB STEP misbehave     as an observer, for a second: reads nothing,
 *                                             acknowledges everything, and sends without a window
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "ipc/frame.h"
#include "ipc/local.h"
#include "ipc/wire.h"

enum { MISBEHAVIOUR_US = 1000000, PAUSE_MS = 10 };

static int answer_print(int socket)
{
    AUTO_MESSAGE StreamFrame *frame = frame_receive(socket, &stream_frame__descriptor, NULL, NULL);
    if (frame && frame->body_case == STREAM_FRAME__BODY_JOINED) {
        puts("joined");
        return EXIT_SUCCESS;
    }
    puts(frame && frame->body_case == STREAM_FRAME__BODY_REFUSAL ? frame->refusal->cause
                                                                 : "no answer");
    return EXIT_FAILURE;
}

static void misbehave(struct wire *wire)
{
    static uint8_t noise[MAX_PACKET_BYTES];
    Packet packet = PACKET__INIT;
    packet.body = (ProtobufCBinaryData){ sizeof(noise), noise };
    Ack ack = ACK__INIT;
    ack.urgent = ack.data = UINT64_MAX;
    struct pollfd room = { .fd = wire_socket(wire), .events = POLLOUT };
    for (int64_t end = g_get_monotonic_time() + MISBEHAVIOUR_US; g_get_monotonic_time() < end;) {
        if (wire_flush(wire, NULL)) {
            wire_put(wire, &STREAM_FRAME(ACK, ack, &ack));
            wire_put(wire, &STREAM_FRAME(PACKET, packet, &packet));
            packet.number++;
        } else {
            poll(&room, 1, PAUSE_MS);
        }
    }
    wire_free(wire);
}

int main(int count, char **words)
{
    g_assert(count == 5);
    Attach attach = ATTACH__INIT;
    attach.job_id = g_ascii_strtoull(words[2], NULL, 10);
    attach.step = (uint32_t)g_ascii_strtoull(words[3], NULL, 10);
    attach.observer = strcmp(words[4], "own") != 0;
    attach.command = g_random_int();
    attach.window = UINT32_MAX;
    int socket = local_connect(words[1], STREAM_SOCKET, NULL);
    g_assert(socket >= 0);
    frame_send(socket, &STREAM_FRAME(ATTACH, attach, &attach), NULL);

    int status = answer_print(socket);
    if (status == EXIT_SUCCESS && strcmp(words[4], "misbehave") == 0)
        misbehave(wire_new(socket));
    return status;
}
