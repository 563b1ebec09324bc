#include "submit/x11.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>

#include "base/fault.h"
#include "base/fd.h"
#include "base/units.h"
#include "ipc/tunnels.h"

#define NODES_VARIABLE "DROVER_X11"
#define COOKIE_KIND "MIT-MAGIC-COOKIE-1"

enum { FIRST_PORT = 6000, COOKIE_BYTES = 16, CONNECT_SECONDS = 5 };

/* The X protocol's first message. The name and the data follow it, each padded to 4 bytes. */
struct greeting {
    char byte_order; /* 'B' or 'l' */
    uint8_t unused;
    uint16_t version[2];
    uint16_t name_length;
    uint16_t data_length;
    uint16_t padding;
};

struct x11_display {
    char *name;
    char *host; /* NULL for a Unix socket. */
    unsigned number;
    bool has_cookie;
    uint8_t cookie[COOKIE_BYTES];
};

static TaskSetup__X11 nodes_parse(const char *text)
{
    if (g_ascii_strcasecmp(text, "all") == 0)
        return TASK_SETUP__X11__ALL_NODES;
    if (g_ascii_strcasecmp(text, "first") == 0 || g_ascii_strcasecmp(text, "batch") == 0)
        return TASK_SETUP__X11__FIRST_NODE;
    return g_ascii_strcasecmp(text, "last") == 0 ? TASK_SETUP__X11__LAST_NODE
                                                 : TASK_SETUP__X11__NO_NODE;
}

static bool display_is_named(void)
{
    return *(getenv("DISPLAY") ?: "");
}

bool x11_nodes_set(void *target, const struct option_def *option, const char *value, GError **error)
{
    value = value ?: "all";
    if (!nodes_parse(value))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "\"%.80s\" is not all, first, batch or last", value);
    if (!display_is_named())
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "No DISPLAY variable set: log in with ssh -X, or from a desktop");
    setenv(NODES_VARIABLE, value, true);
    return option_set_text(target, option, value, error);
}

TaskSetup__X11 x11_nodes(const char *asked)
{
    const char *inherited = display_is_named() ? getenv(NODES_VARIABLE) : NULL;
    return nodes_parse(asked ?: inherited ?: "");
}

/* A display may also admit the user with no cookie, so finding none is no error. */
static void cookie_find(struct x11_display *display)
{
    /* sshd files the cookie for its port on localhost under the Unix socket's name. */
    bool is_local = !display->host || g_str_equal(display->host, "localhost");
    g_autofree char *name =
        is_local ? g_strdup_printf("unix:%u", display->number) : g_strdup(display->name);
    g_autofree char *listing = NULL;
    /* Unlike spawn_start(), this collects the output and discards the errors. */
    g_spawn_sync(NULL, (char *[]){ "xauth", "-i", "list", name, NULL }, NULL,
                 G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &listing, NULL, NULL,
                 NULL);
    const char *digits = listing ? strstr(listing, COOKIE_KIND) : NULL;
    if (!digits)
        return;
    digits += strlen(COOKIE_KIND);
    digits += strspn(digits, " ");
    display->has_cookie = strspn(digits, "0123456789abcdef") == 2 * sizeof(display->cookie);
    for (size_t i = 0; display->has_cookie && i < COOKIE_BYTES; i++)
        display->cookie[i] = (uint8_t)(g_ascii_xdigit_value(digits[2 * i]) << 4 |
                                       g_ascii_xdigit_value(digits[2 * i + 1]));
}

/* Each of these two gives -1 and errno for a failure. */
static int unix_connect(unsigned number, bool is_abstract)
{
    struct sockaddr_un address = { AF_UNIX };
    int length = snprintf(address.sun_path + is_abstract, sizeof(address.sun_path) - 1,
                          "/tmp/.X11-unix/X%u", number);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && connect(fd, (struct sockaddr *)&address, size) == 0 ? fd_take(&fd) : -1;
}

static int tcp_connect(const struct addrinfo *address)
{
    AUTO_FD int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const struct timeval timeout = { CONNECT_SECONDS };
    bool is_connected = fd >= 0 &&
                        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) == 0 &&
                        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) == 0 &&
                        connect(fd, address->ai_addr, address->ai_addrlen) == 0;
    return is_connected ? fd_take(&fd) : -1;
}

static int socket_open(const struct x11_display *display, GError **error)
{
    int fd = -1;
    if (display->host) {
        g_autofree char *port = g_strdup_printf("%u", FIRST_PORT + display->number);
        struct addrinfo *addresses, hints = { .ai_socktype = SOCK_STREAM };
        int failure = getaddrinfo(display->host, port, &hints, &addresses);
        if (failure) {
            fault_set(error, FAULT__CODE__UNREACHABLE, "cannot find the host of display %s: %s",
                      display->name, gai_strerror(failure));
            return -1;
        }
        for (const struct addrinfo *each = addresses; each && fd < 0; each = each->ai_next)
            fd = tcp_connect(each);
        freeaddrinfo(addresses);
    } else if ((fd = unix_connect(display->number, true)) < 0) {
        fd = unix_connect(display->number, false);
    }
    if (fd < 0)
        fault_set_errno(error, "cannot reach display %s", display->name);
    return fd;
}

struct x11_display *x11_display_find(GError **error)
{
    const char *name = getenv("DISPLAY") ?: "";
    const char *colon = strrchr(name, ':');
    const char *rest = colon ? colon + 1 : "";
    uint64_t number;
    if (*name == '-' || !digits_read(&rest, &number) || number > UINT16_MAX - FIRST_PORT ||
        (*rest && *rest != '.')) {
        fault_set(error, FAULT__CODE__BAD_INPUT, "DISPLAY is \"%.80s\", which is not [HOST]:NUMBER",
                  name);
        return NULL;
    }
    bool is_unix = colon == name || g_str_has_prefix(name, "unix:");
    struct x11_display *display = g_new(struct x11_display, 1);
    *display = (struct x11_display){ g_strdup(name),
                                     is_unix ? NULL : g_strndup(name, (size_t)(colon - name)),
                                     (unsigned)number };
    cookie_find(display);
    return display;
}

void x11_display_free(struct x11_display *display)
{
    if (!display)
        return;
    g_free(display->name);
    g_free(display->host);
    g_free(display);
}

static uint16_t in_order(const struct greeting *greeting, uint16_t number)
{
    return greeting->byte_order == 'B' ? GUINT16_TO_BE(number) : GUINT16_TO_LE(number);
}

static size_t padded(size_t length)
{
    return (length + 3) & ~(size_t)3;
}

int x11_display_connect(const struct x11_display *display, GByteArray *greeting, GError **error)
{
    struct {
        struct greeting head;
        char name[sizeof(COOKIE_KIND) + 1];
        uint8_t data[COOKIE_BYTES];
    } own = { .name = COOKIE_KIND };
    struct greeting *head = &own.head;
    if (greeting->len < sizeof(*head))
        return TUNNEL_NEEDS_MORE;
    memcpy(head, greeting->data, sizeof(*head));
    size_t length = sizeof(*head) + padded(in_order(head, head->name_length)) +
                    padded(in_order(head, head->data_length));
    if (greeting->len < length)
        return TUNNEL_NEEDS_MORE;

    head->name_length = in_order(head, display->has_cookie ? strlen(COOKIE_KIND) : 0);
    head->data_length = in_order(head, display->has_cookie ? COOKIE_BYTES : 0);
    memcpy(own.data, display->cookie, COOKIE_BYTES);
    g_byte_array_remove_range(greeting, 0, (guint)length);
    g_byte_array_prepend(greeting, (uint8_t *)&own,
                         display->has_cookie ? sizeof(own) : sizeof(*head));
    return socket_open(display, error);
}
