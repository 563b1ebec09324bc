#include "shepherd/x11.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/fault.h"
#include "base/fd.h"
#include "ipc/tunnels.h"
#include "process/loop.h"

/* Far above those of desktops and sshd. */
enum { FIRST_NUMBER = 20000, LAST_NUMBER = 29999, PAUSE_SECONDS = 1 };

struct display {
    struct stream *stream;
    uint32_t node;
    uid_t uid;
    int listener;
    struct tunnels *tunnels;
    struct watch callers;
    struct watch traffic;
};

static bool display_is_wanted(const struct step_plan *plan)
{
    TaskSetup__X11 nodes = plan->setup->x11;
    return nodes == TASK_SETUP__X11__ALL_NODES ||
           (nodes == TASK_SETUP__X11__FIRST_NODE && plan->node_index == 0) ||
           (nodes == TASK_SETUP__X11__LAST_NODE && plan->node_index == plan->step->n_allocs - 1);
}

static void tunnel_send(void *context, const TunnelMessage *update)
{
    const struct display *display = context;
    Upward message = UPWARD__INIT;
    message.body_case = UPWARD__BODY_TUNNEL;
    message.tunnel = (TunnelMessage *)update;
    stream_send(display->stream, &message);
}

static void caller_admit(void *context)
{
    struct display *display = context;
    AUTO_FD int fd = accept4(display->listener, NULL, NULL, SOCK_CLOEXEC);
    /* If out of descriptors, the connection stays queued and the loop would spin, so pause. */
    if (fd < 0 && errno != EAGAIN)
        watch_until(&display->callers, seconds_from_now(PAUSE_SECONDS));
    else
        watch_input(&display->callers, display->listener, NEVER);
    struct ucred caller;
    socklen_t size = sizeof(caller);
    if (fd >= 0 && getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &caller, &size) == 0 &&
        caller.uid == display->uid)
        tunnels_open(display->tunnels, display->node, fd_take(&fd));
}

static void traffic_pass(void *context)
{
    struct display *display = context;
    tunnels_serve(display->tunnels);
    watch_input(&display->traffic, tunnels_fd(display->tunnels), NEVER);
}

/* Returns the display's number, or 0 and errno. */
static unsigned number_claim(int listener)
{
    for (unsigned number = FIRST_NUMBER; number <= LAST_NUMBER; number++) {
        struct sockaddr_un address = { AF_UNIX };
        int length = snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1,
                              "/tmp/.X11-unix/X%u", number);
        socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
        if (bind(listener, (struct sockaddr *)&address, size) == 0)
            return listen(listener, SOMAXCONN) == 0 ? number : 0;
        if (errno != EADDRINUSE)
            break;
    }
    return 0;
}

static void *display_open(const struct step_host *host, GError **error)
{
    static const struct tunnels_handler handler = { .send = tunnel_send };
    const struct step_plan *plan = host->plan;
    if (!display_is_wanted(plan))
        return NULL;
    const Assignment *assignment = plan->allocation->assignment;
    if (!assignment->settings->forwards_x11) {
        fault_set(error, FAULT__CODE__UNSUPPORTED,
                  "X11 forwarding not available: slurm.conf has no PrologFlags=X11");
        return NULL;
    }
    AUTO_FD int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    unsigned number = listener < 0 ? 0 : number_claim(listener);
    if (!number) {
        fault_set_errno(error, "cannot open an X display");
        return NULL;
    }
    g_autofree struct display *display = g_new(struct display, 1);
    *display = (struct display){
        .stream = host->stream,
        .node = plan->node_index,
        .uid = assignment->user->uid,
        .tunnels = tunnels_new(&handler, display, error),
        .callers = { caller_admit, display },
        .traffic = { traffic_pass, display },
    };
    if (!display->tunnels)
        return NULL;
    display->listener = fd_take(&listener);
    watch_input(&display->callers, display->listener, NEVER);
    traffic_pass(display);
    g_string_append_printf(plan->variables, "DISPLAY=:%u%c", number, '\0');
    return g_steal_pointer(&display);
}

static void display_receive(void *state, const Downward *message)
{
    struct display *display = state;
    if (message->body_case == DOWNWARD__BODY_TUNNEL && message->tunnel->node == display->node)
        tunnels_receive(display->tunnels, display->node, message->tunnel);
}

static void display_close(void *state)
{
    struct display *display = state;
    tunnels_serve(display->tunnels); /* The tasks' last requests. */
    watch_cancel(&display->callers);
    watch_cancel(&display->traffic);
    tunnels_free(display->tunnels);
    fd_close(&display->listener);
    g_free(display);
}

const struct step_hooks x11_step_hooks = {
    .open = display_open,
    .received = display_receive,
    .close = display_close,
};
