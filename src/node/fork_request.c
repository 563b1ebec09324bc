#include "node/fork_request.h"

#include <glib.h>

#include "base/fd.h"
#include "ipc/fd_passing.h"

bool fork_request_send(int server, const struct fork_request *request)
{
    const int fds[] = { request->agent, request->job_dir };
    return descriptors_send(server, fds, G_N_ELEMENTS(fds));
}

bool fork_request_receive(int server, struct fork_request *request)
{
    int fds[2];
    if (!descriptors_receive(server, fds, G_N_ELEMENTS(fds)))
        return false;
    *request = (struct fork_request){ .agent = fds[0], .job_dir = fds[1] };
    return true;
}

void fork_request_close(struct fork_request *request)
{
    fd_close(&request->agent);
    fd_close(&request->job_dir);
}
