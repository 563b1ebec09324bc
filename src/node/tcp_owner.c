/* See sock_diag(7). */
#include "node/tcp_owner.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/fd.h"

struct diag_request {
    struct nlmsghdr header;
    struct inet_diag_req_v2 body;
};

struct diag_reply {
    struct nlmsghdr header;
    union {
        struct inet_diag_msg found;
        struct nlmsgerr failure;
    };
};

/* The socket at `own` that is connected to `peer`, or else the one that listens there. */
static bool socket_find(const struct sockaddr_in *own, const struct sockaddr_in *peer,
                        struct inet_diag_msg *found)
{
    const struct diag_request diag_request = {
        .header = { sizeof(diag_request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST },
        .body = { .sdiag_family = AF_INET,
                  .sdiag_protocol = IPPROTO_TCP,
                  .id = { .idiag_sport = own->sin_port,
                          .idiag_dport = peer->sin_port,
                          .idiag_src = { own->sin_addr.s_addr },
                          .idiag_dst = { peer->sin_addr.s_addr },
                          .idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } } },
    };
    struct diag_reply diag_reply = { 0 };
    AUTO_FD int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    /* The kernel has answered by the time that send() returns. */
    if (kernel < 0 || send(kernel, &diag_request, sizeof(diag_request), 0) < 0 ||
        recv(kernel, &diag_reply, sizeof(diag_reply), MSG_DONTWAIT) < 0)
        return false;
    if (diag_reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
        errno = diag_reply.header.nlmsg_type == NLMSG_ERROR ? -diag_reply.failure.error : EPROTO;
        return false;
    }
    *found = diag_reply.found;
    return true;
}

bool tcp_peer_owner(int connection, uid_t *owner)
{
    struct sockaddr_in near = { 0 }, far = { 0 };
    struct inet_diag_msg found;
    if (getsockname(connection, (struct sockaddr *)&near, &(socklen_t){ sizeof(near) }) < 0 ||
        getpeername(connection, (struct sockaddr *)&far, &(socklen_t){ sizeof(far) }) < 0 ||
        !socket_find(&far, &near, &found))
        return false;
    /* A socket that its process has closed lingers without an inode, and is reported as root's. */
    if (found.idiag_state != TCP_ESTABLISHED || !found.idiag_inode) {
        errno = ENOENT;
        return false;
    }
    *owner = found.idiag_uid;
    return true;
}

bool tcp_owners_are_known(int listener)
{
    struct sockaddr_in own = { 0 };
    return getsockname(listener, (struct sockaddr *)&own, &(socklen_t){ sizeof(own) }) == 0 &&
           socket_find(&own, &(struct sockaddr_in){ 0 }, &(struct inet_diag_msg){ 0 });
}
