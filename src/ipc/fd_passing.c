#include "ipc/fd_passing.h"

#include <errno.h>
#include <glib.h>
#include <stdalign.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_PER_PACKET = 253 }; /* The kernel's SCM_MAX_FD. */

struct packet {
    struct msghdr header;
    struct iovec body;
    char byte; /* An empty packet would read as the end of the stream. */
    alignas(struct cmsghdr) char control[CMSG_SPACE(MAX_PER_PACKET * sizeof(int))];
};

/* Makes room for as many of `count` as fit, and returns their size. */
static size_t packet_init(struct packet *packet, size_t count)
{
    size_t size = MIN(count, MAX_PER_PACKET) * sizeof(int);
    *packet = (struct packet){
        .header = { .msg_iov = &packet->body,
                    .msg_iovlen = 1,
                    .msg_control = packet->control,
                    .msg_controllen = CMSG_SPACE(size) },
        .body = { &packet->byte, 1 },
    };
    return size;
}

bool descriptors_send(int socket, const int *fds, size_t count)
{
    for (size_t done = 0; done < count; done += MAX_PER_PACKET) {
        struct packet packet;
        size_t size = packet_init(&packet, count - done);
        struct cmsghdr *rights = CMSG_FIRSTHDR(&packet.header);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        rights->cmsg_len = CMSG_LEN(size);
        memcpy(CMSG_DATA(rights), fds + done, size);
        if (sendmsg(socket, &packet.header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
            return false;
    }
    return true;
}

bool descriptors_receive(int socket, int *fds, size_t count)
{
    for (size_t done = 0; done < count; done += MAX_PER_PACKET) {
        struct packet packet;
        size_t size = packet_init(&packet, count - done);
        if (TEMP_FAILURE_RETRY(recvmsg(socket, &packet.header, MSG_CMSG_CLOEXEC)) <= 0)
            return false;
        const struct cmsghdr *rights = CMSG_FIRSTHDR(&packet.header);
        if (!rights || rights->cmsg_len != CMSG_LEN(size))
            return false;
        memcpy(fds + done, CMSG_DATA(rights), size);
    }
    return true;
}
