#include "daemon/address.h"

#include <netdb.h>

#include "base/fault.h"
#include "base/fd.h"
#include "base/units.h"

bool address_split(const char *text, uint16_t default_port, char **host, uint16_t *port,
                   GError **error)
{
    const char *bracket = text[0] == '[' ? strchr(text, ']') : NULL;
    const char *start = bracket ? text + 1 : text;
    const char *end = bracket ?: strchrnul(text, ':');
    const char *rest = bracket ? bracket + 1 : end;

    uint64_t number = default_port;
    if (*rest && (*rest != ':' || !count_parse(rest + 1, 1, UINT16_MAX, &number, NULL)))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "\"%s\" is not an address: write HOST, HOST:PORT or [IPV6]:PORT", text);
    *host = g_strndup(start, (size_t)(end - start));
    *port = (uint16_t)number;
    return true;
}

static int socket_listen(const struct addrinfo *address)
{
    AUTO_FD int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int on = 1;
    int off = 0;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
        (address->ai_family == AF_INET6 &&
         setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off)) < 0) ||
        bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    return fd_take(&fd);
}

int address_listen(const char *host, uint16_t port, GError **error)
{
    if (!*host) {
        /* One IPv6 socket serves both families, on a kernel that has IPv6. */
        int fd = address_listen("::", port, NULL);
        return fd >= 0 ? fd : address_listen("0.0.0.0", port, error);
    }

    g_autofree char *service = g_strdup_printf("%u", port);
    struct addrinfo *found;
    int result =
        getaddrinfo(host, service, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found);
    if (result != 0) {
        fault_set(error, FAULT__CODE__SYSTEM, "cannot look up %s: %s", host, gai_strerror(result));
        return -1;
    }
    int fd = socket_listen(found);
    if (fd < 0)
        fault_set_errno(error, "cannot listen on %s port %u", host, port);
    freeaddrinfo(found);
    return fd;
}

char *address_of_peer(int socket)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof(address);
    char host[NI_MAXHOST];
    if (getpeername(socket, (struct sockaddr *)&address, &size) < 0 ||
        getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), NULL, 0, NI_NUMERICHOST))
        return g_strdup("an unknown address");
    return g_strdup(host);
}

bool address_of_peer_is_own(int socket)
{
    struct sockaddr_storage ends[2] = { 0 };
    getsockname(socket, (struct sockaddr *)&ends[0], &(socklen_t){ sizeof(*ends) });
    getpeername(socket, (struct sockaddr *)&ends[1], &(socklen_t){ sizeof(*ends) });
    /* Both families keep the port in the same place. */
    ((struct sockaddr_in *)&ends[0])->sin_port = ((struct sockaddr_in *)&ends[1])->sin_port = 0;
    return memcmp(&ends[0], &ends[1], sizeof(*ends)) == 0;
}

uint16_t address_port(int socket)
{
    /* Both families keep the port in the same place. */
    struct sockaddr_in6 address = { 0 };
    getsockname(socket, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) });
    return ntohs(address.sin6_port);
}
