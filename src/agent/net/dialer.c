#include "agent/net/dialer.h"

#include <netdb.h>

#include "agent/net/background.h"

enum { FIRST_PAUSE_US = 4000, LONGEST_PAUSE_US = 1000000 };

struct dialer {
    struct event_base *loop;
    struct tls_context *tls;
    const struct dialer_handler *handler;
    void *context;
    char *host;
    char *port;

    struct addrinfo *addresses; /* From the last look-up that worked. */
    unsigned address_turn;
    struct addrinfo *found; /* These two belong to the look-up's thread while it runs. */
    int lookup_status;

    struct channel *channel;
    struct event *retry;
    int32_t pause_us;
    int64_t healthy_since;
    bool is_enabled;
    bool is_idle; /* No try is under way or due. */
};

void dialer_fail(struct dialer *dialer, const char *cause)
{
    /* The cause may be the channel's own. */
    struct channel *channel = g_steal_pointer(&dialer->channel);
    dialer->handler->failed(dialer->context, cause);
    channel_free(channel);
    /* The backoff is reset only if the link stayed up for a while. */
    if (!dialer->healthy_since)
        dialer->address_turn++;
    else if (g_get_monotonic_time() - dialer->healthy_since > LONGEST_PAUSE_US)
        dialer->pause_us = FIRST_PAUSE_US;
    dialer->healthy_since = 0;
    /* The jitter spreads the handshakes of a whole cluster that has lost its controller. */
    struct timeval pause = { .tv_usec =
                                 g_random_int_range(dialer->pause_us / 2, dialer->pause_us) };
    event_add(dialer->retry, &pause);
    dialer->pause_us = MIN(2 * dialer->pause_us, LONGEST_PAUSE_US);
}

static void frame_pass(void *context, const uint8_t *frame, size_t size)
{
    const struct dialer *dialer = context;
    dialer->handler->received(dialer->context, frame, size);
}

static void link_closed(void *dialer, const GError *error)
{
    dialer_fail(dialer, error ? error->message : "it hung up");
}

/* No sooner: a paused controller holds the handshake up, and a Registration must be fresh. */
static void link_secured(void *context)
{
    const struct dialer *dialer = context;
    dialer->handler->opened(dialer->context);
}

/* Each failure moves on to the host's next address. */
static const struct addrinfo *address_choose(struct dialer *dialer)
{
    const struct addrinfo *address = dialer->addresses;
    for (unsigned i = 0; address && i < dialer->address_turn; i++)
        address = address->ai_next;
    if (!address)
        dialer->address_turn = 0;
    return address ?: dialer->addresses;
}

static void link_connect(struct dialer *dialer)
{
    static const struct channel_handler handler = { .received = frame_pass,
                                                    .closed = link_closed,
                                                    .secured = link_secured };
    const struct addrinfo *address = address_choose(dialer);
    g_autoptr(GError) error = NULL;
    dialer->channel = channel_connect_tls(dialer->loop, address->ai_addr, address->ai_addrlen,
                                          dialer->tls, &handler, dialer, &error);
    if (!dialer->channel)
        dialer_fail(dialer, error->message);
}

static void lookup_work(void *context)
{
    struct dialer *dialer = context;
    const struct addrinfo wanted = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
    dialer->lookup_status = getaddrinfo(dialer->host, dialer->port, &wanted, &dialer->found);
}

static void lookup_done(void *context)
{
    struct dialer *dialer = context;
    if (dialer->lookup_status == 0) {
        g_clear_pointer(&dialer->addresses, freeaddrinfo);
        dialer->addresses = dialer->found;
    }
    /* While the name service is down, its last answer is the best guess. */
    if (dialer->addresses)
        link_connect(dialer);
    else
        dialer_fail(dialer, gai_strerror(dialer->lookup_status));
}

static void link_try(evutil_socket_t unused, short what, void *context)
{
    struct dialer *dialer = context;
    g_autoptr(GError) error = NULL;
    dialer->is_idle = !dialer->is_enabled;
    if (!dialer->is_idle && !background_run(dialer->loop, lookup_work, lookup_done, dialer, &error))
        dialer_fail(dialer, error->message);
}

struct dialer *dialer_new(struct event_base *loop, struct tls_context *tls, const char *host,
                          uint16_t port, const struct dialer_handler *handler, void *context)
{
    struct dialer *dialer = g_new(struct dialer, 1);
    *dialer = (struct dialer){
        .loop = loop,
        .tls = tls,
        .handler = handler,
        .context = context,
        .host = g_strdup(host),
        .port = g_strdup_printf("%u", port),
        .retry = evtimer_new(loop, link_try, dialer),
        .pause_us = FIRST_PAUSE_US,
        .is_idle = true,
    };
    dialer_enable(dialer, true);
    return dialer;
}

struct channel *dialer_channel(const struct dialer *dialer)
{
    return dialer->channel;
}

void dialer_healthy_set(struct dialer *dialer)
{
    dialer->healthy_since = dialer->healthy_since ?: g_get_monotonic_time();
}

void dialer_enable(struct dialer *dialer, bool is_enabled)
{
    dialer->is_enabled = is_enabled;
    if (is_enabled && dialer->is_idle) {
        dialer->is_idle = false;
        event_active(dialer->retry, EV_TIMEOUT, 0);
    }
}
