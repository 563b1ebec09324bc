#include "daemon/daemon.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/fault.h"
#include "base/fd.h"
#include "base/text.h"
#include "process/log.h"

enum { ACCEPTS_PER_TURN = 64 };
static const struct timeval accept_backoff = { .tv_usec = 100000 };

struct listener {
    struct event *ready;
    struct event *backoff;
    listener_accepted *accepted;
    void *context;
};

/* Where systemd waits to hear of readiness, if it does. */
static struct sockaddr_un notify_address;

/* The variable is for this process alone, and not for the hooks that it runs. */
static void notify_address_find(void)
{
    g_strlcpy(notify_address.sun_path, g_getenv("NOTIFY_SOCKET") ?: "",
              sizeof(notify_address.sun_path));
    g_unsetenv("NOTIFY_SOCKET");
}

static void systemd_notify(const char *state)
{
    if (!*notify_address.sun_path)
        return;
    struct sockaddr_un address = notify_address;
    address.sun_family = AF_UNIX;
    size_t size = offsetof(struct sockaddr_un, sun_path) + strlen(address.sun_path);
    if (*address.sun_path == '@') /* The abstract namespace. */
        *address.sun_path = '\0';
    AUTO_FD int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (sendto(fd, state, strlen(state), 0, (struct sockaddr *)&address, (socklen_t)size) < 0)
        g_warning("cannot tell systemd at %s: %s", notify_address.sun_path, g_strerror(errno));
}

void daemon_setup(void)
{
    log_setup();
    notify_address_find();
    signal(SIGPIPE, SIG_IGN);
    /* So that a store at the limit on file size reports an error, as a full disk does. */
    signal(SIGXFSZ, SIG_IGN);

    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static void loop_stop(evutil_socket_t signal_number, short what, void *loop)
{
    event_base_loopbreak(loop);
}

void daemon_run(struct event_base *loop)
{
    struct event *terminate = evsignal_new(loop, SIGTERM, loop_stop, loop);
    struct event *interrupt = evsignal_new(loop, SIGINT, loop_stop, loop);
    event_add(terminate, NULL);
    event_add(interrupt, NULL);
    systemd_notify("READY=1");
    event_base_dispatch(loop);
    event_free(terminate);
    event_free(interrupt);
}

static void listener_accept(evutil_socket_t socket, short what, void *context)
{
    struct listener *listener = context;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            listener->accepted(listener->context, fd);
            continue;
        }
        if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
            g_warning("cannot accept a connection: %s", g_strerror(errno));
            event_del(listener->ready);
            event_add(listener->backoff, &accept_backoff);
        }
        return;
    }
}

static void listener_wake(evutil_socket_t unused, short what, void *context)
{
    struct listener *listener = context;
    event_add(listener->ready, NULL);
}

struct listener *listener_new(struct event_base *loop, int socket, listener_accepted *accepted,
                              void *context)
{
    struct listener *listener = g_new(struct listener, 1);
    *listener = (struct listener){
        .ready = event_new(loop, socket, EV_READ | EV_PERSIST, listener_accept, listener),
        .backoff = evtimer_new(loop, listener_wake, listener),
        .accepted = accepted,
        .context = context,
    };
    event_add(listener->ready, NULL);
    return listener;
}

void listener_free(struct listener *listener)
{
    if (!listener)
        return;
    AUTO_FD int socket = event_get_fd(listener->ready);
    event_free(listener->ready);
    event_free(listener->backoff);
    g_free(listener);
}

/* GLib's usage line has an ellipsis, which it would print as "?" in the C locale. */
static void help_print(const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text, "\u2026", -1);
    g_autofree char *plain = g_strjoinv("...", parts);
    fputs(plain, stdout);
}

bool daemon_options_parse(const char *summary, const GOptionEntry *entries, int argc, char **argv,
                          GError **error)
{
    g_autoptr(GOptionContext) parser = g_option_context_new(NULL);
    g_set_print_handler(help_print);
    g_option_context_set_summary(parser, summary);
    g_option_context_add_main_entries(parser, entries, NULL);
    /* An option that is not known then stays among the words, where it can be named. */
    g_option_context_set_ignore_unknown_options(parser, true);
    if (!g_option_context_parse(parser, &argc, &argv, error))
        return false;
    if (argc < 2)
        return true;
    g_autoptr(GPtrArray) spellings = g_ptr_array_new_with_free_func(g_free);
    for (; entries->long_name; entries++)
        g_ptr_array_add(spellings, g_strconcat("--", entries->long_name, NULL));
    g_autofree char *typed = g_strndup(argv[1], strcspn(argv[1], "="));
    fault_set(error, FAULT__CODE__BAD_INPUT, "\"%s\" is not an option", typed);
    return fault_suggest(error, typed, spellings);
}
