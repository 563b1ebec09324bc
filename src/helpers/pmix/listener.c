/*
 * Keeps OpenPMIx off the network. It would listen on loopback and believe whatever uid a client
 * claims, and it no longer calls the `listener` by which a host could accept connections for it.
 * So this program defines listen() and accept(), which the library then calls in place of the C
 * library's. They give it the connections that the shepherd has checked: see shepherd/mpi/port.c.
 */
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "helpers/pmix/private.h"
#include "ipc/fd_passing.h"
#include "node/launch.h"

static bool is_replacing;
static int listener = -1; /* The library's descriptor, once it has been replaced. */

void px_listener_replace(void)
{
    is_replacing = true;
}

void px_listener_check(void)
{
    if (is_replacing && listener < 0)
        mpi_host_fail("this build of OpenPMIx opens a port that other users could reach");
}

int listen(int fd, int n)
{
    if (!is_replacing)
        return (int)syscall(SYS_listen, fd, n);
    if (listener >= 0)
        mpi_host_fail("OpenPMIx opens a second port, which other users could reach");
    listener = fd;
    return dup3(LAUNCH_EXTRA_FD, fd, O_CLOEXEC) < 0 ? -1 : 0;
}

int accept(int fd, __SOCKADDR_ARG addr, socklen_t *addr_len)
{
    if (fd != listener)
        return accept4(fd, addr, addr_len, 0);
    int connection;
    if (!descriptors_receive(fd, &connection, 1))
        return -1;
    if (addr_len)
        getpeername(connection, addr, addr_len);
    return connection;
}
