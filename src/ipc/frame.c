#include "ipc/frame.h"

#include <endian.h>
#include <errno.h>
#include <sys/socket.h>

#include "base/fault.h"
#include "base/input_limits.h"
#include "proto/unpack_fast.h"

static bool size_check(size_t size, GError **error)
{
    return size <= MAX_FRAME_BYTES ||
           fault_set(error, FAULT__CODE__TOO_LARGE,
                     "a message of %zu bytes is over the limit of %u", size, MAX_FRAME_BYTES);
}

bool frame_header_read(const uint8_t header[FRAME_HEADER_BYTES], size_t *size, GError **error)
{
    uint32_t big_endian;
    memcpy(&big_endian, header, sizeof(big_endian));
    *size = be32toh(big_endian);
    return size_check(*size, error);
}

void frame_header_write(uint8_t header[FRAME_HEADER_BYTES], size_t size)
{
    uint32_t big_endian = htobe32((uint32_t)size);
    memcpy(header, &big_endian, sizeof(big_endian));
}

static bool transfer_fail(ssize_t result, GError **error)
{
    if (result < 0 && errno == EAGAIN)
        return fault_set(error, FAULT__CODE__TIMED_OUT, "the other end did not answer in time");
    return fault_set(error, FAULT__CODE__UNREACHABLE, "the connection was lost: %s",
                     result < 0 ? g_strerror(errno) : "closed by the other end");
}

bool frame_send(int socket, const void *message, GError **error)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    if (!size_check(size, error))
        return false;
    g_autofree uint8_t *frame = g_malloc(FRAME_HEADER_BYTES + size);
    frame_header_write(frame, size);
    protobuf_c_message_pack(message, frame + FRAME_HEADER_BYTES);

    size += FRAME_HEADER_BYTES;
    for (size_t done = 0; done < size;) {
        ssize_t sent = TEMP_FAILURE_RETRY(send(socket, frame + done, size - done, MSG_NOSIGNAL));
        if (sent < 0)
            return transfer_fail(sent, error);
        done += (size_t)sent;
    }
    return true;
}

static bool receive_all(int socket, uint8_t *data, size_t size, GError **error)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(recv(socket, data + done, size - done, MSG_WAITALL));
        if (got <= 0)
            return transfer_fail(got, error);
        done += (size_t)got;
    }
    return true;
}

static void *receive(int socket, const ProtobufCMessageDescriptor *type, struct arena *arena,
                     bool is_fast, GError **error)
{
    uint8_t header[FRAME_HEADER_BYTES];
    size_t size;
    if (!receive_all(socket, header, sizeof(header), error) ||
        !frame_header_read(header, &size, error))
        return NULL;
    g_autofree uint8_t *body = g_malloc(size);
    if (!receive_all(socket, body, size, error))
        return NULL;

    void *message = is_fast ? message_unpack_fast(type, (ProtobufCBinaryData){ size, body }, arena)
                            : message_unpack(type, body, size, arena);
    if (!message)
        fault_set(error, FAULT__CODE__BAD_MESSAGE, "%zu bytes received are not a valid %s", size,
                  type->name);
    return message;
}

void *frame_receive(int socket, const ProtobufCMessageDescriptor *type, struct arena *arena,
                    GError **error)
{
    return receive(socket, type, arena, false, error);
}

void *frame_receive_fast(int socket, const ProtobufCMessageDescriptor *type, struct arena *arena,
                         GError **error)
{
    return receive(socket, type, arena, true, error);
}
