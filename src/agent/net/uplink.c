/*
 * The agent registers with one controller, and keeps a quiet link to each of the others, on which a
 * standby says that it has taken over. So it need not notice that the old leader has gone silent.
 */
#include "agent/net/uplink.h"

#include "agent/net/dialer.h"
#include "base/fault.h"
#include "base/input_limits.h"
#include "daemon/address.h"
#include "daemon/protocol.h"
#include "daemon/tls.h"

enum {
    DEFAULT_PORT = 6817,
    WELCOME_SECONDS = 30,
    DEFAULT_HEARTBEAT_SECONDS = 10,
    MISSED_HEARTBEATS = 3,
    MIN_SILENCE_SECONDS = 10,
    MAX_UNSENT_BYTES = 2 * MAX_FRAME_BYTES,
};

struct controller {
    struct uplink *uplink;
    char *name; /* "HOST port PORT" */
    struct dialer *dialer;
    struct event *heartbeat;
    bool is_given;  /* On the command line. */
    bool is_listed; /* In the last Welcome. */
};

struct uplink {
    struct event_base *loop;
    struct tls_context *tls;
    const struct uplink_handler *handler;
    struct arena *arena;
    bool is_node;

    GPtrArray *controllers;
    struct controller *chosen;
    uint64_t generation; /* These two are what the chosen one has said, on this connection. */
    uint64_t epoch;

    bool is_up;
    const char *down_reason;    /* Why it is down. */
    GHashTable *logged_reasons; /* Those logged in this outage. */
};

static void down_reason_log(struct uplink *uplink, const char *cause)
{
    uplink->down_reason = g_hash_table_lookup(uplink->logged_reasons, cause);
    if (uplink->down_reason)
        return;
    char *kept = g_strdup(cause);
    g_hash_table_add(uplink->logged_reasons, kept);
    uplink->down_reason = kept;
    g_warning("no link to the controller at %s, still trying: %s", uplink->chosen->name, cause);
}

static void link_failed(void *context, const char *cause)
{
    struct controller *controller = context;
    struct uplink *uplink = controller->uplink;
    event_del(controller->heartbeat);
    if (controller != uplink->chosen)
        return;
    down_reason_log(uplink, cause);
    uplink->epoch = 0;
    if (uplink->is_up) {
        uplink->is_up = false;
        uplink->handler->lost();
    }
}

static void heartbeat_send(evutil_socket_t unused, short what, void *context)
{
    const struct controller *controller = context;
    if (controller == controller->uplink->chosen) {
        NodeLoad load = controller->uplink->handler->load();
        uplink_send(controller->uplink, FROM_AGENT_OF(HEARTBEAT, .heartbeat = &load));
    } else if (controller->is_given || controller->is_listed) {
        LeaderWatch watch = LEADER_WATCH__INIT;
        watch.is_node = controller->uplink->is_node;
        channel_send(dialer_channel(controller->dialer), FROM_AGENT_OF(WATCH, .watch = &watch));
    } else {
        dialer_fail(controller->dialer, "it is no longer a controller");
    }
}

static void heartbeat_start(const struct controller *controller, unsigned seconds)
{
    event_add(controller->heartbeat, &(struct timeval){ .tv_sec = seconds });
    channel_silence_limit(dialer_channel(controller->dialer),
                          MAX(MISSED_HEARTBEATS * seconds, MIN_SILENCE_SECONDS));
}

static void registration_send(struct uplink *uplink)
{
    g_autoptr(Arena) arena = arena_new();
    NodeLoad load = uplink->handler->load();
    Registration registration = REGISTRATION__INIT;
    registration.protocol = PROTOCOL_LEVEL;
    registration.version = DROVER_VERSION;
    registration.load = &load;
    uplink->handler->registration_fill(&registration, arena);

    struct channel *channel = dialer_channel(uplink->chosen->dialer);
    channel_silence_limit(channel, WELCOME_SECONDS);
    channel_send(channel, FROM_AGENT_OF(REGISTRATION, .registration = &registration));
}

static void link_opened(void *context)
{
    struct controller *controller = context;
    if (controller == controller->uplink->chosen) {
        registration_send(controller->uplink);
        return;
    }
    heartbeat_start(controller, DEFAULT_HEARTBEAT_SECONDS);
    heartbeat_send(-1, 0, controller);
}

/* One controller may be known by two names, so a repeat of the same epoch changes nothing. */
static void lead_take(struct controller *controller, const LeaderInfo *lead)
{
    struct uplink *uplink = controller->uplink;
    dialer_healthy_set(controller->dialer);
    if (!lead->epoch ||
        (uplink->epoch && (lead->generation != uplink->generation || lead->epoch <= uplink->epoch)))
        return;
    if (dialer_channel(uplink->chosen->dialer))
        dialer_fail(uplink->chosen->dialer, "another controller has taken over");
    uplink->chosen = controller;
    uplink->generation = lead->generation;
    uplink->epoch = lead->epoch;
    dialer_enable(controller->dialer, true);
    registration_send(uplink);
}

static void frame_take(void *context, const uint8_t *frame, size_t size);

static struct controller *controller_add(struct uplink *uplink, const char *address, GError **error)
{
    static const struct dialer_handler handler = { link_opened, frame_take, link_failed };
    g_autofree char *host = NULL;
    uint16_t port;
    if (!address_split(address, DEFAULT_PORT, &host, &port, error))
        return NULL;
    g_autofree char *name = g_strdup_printf("%s port %u", host, port);
    for (guint i = 0; i < uplink->controllers->len; i++) {
        struct controller *known = uplink->controllers->pdata[i];
        if (strcmp(known->name, name) == 0)
            return known;
    }
    struct controller *controller = g_new(struct controller, 1);
    *controller = (struct controller){
        .uplink = uplink,
        .name = g_steal_pointer(&name),
        .dialer = dialer_new(uplink->loop, uplink->tls, host, port, &handler, controller),
        .heartbeat = event_new(uplink->loop, -1, EV_PERSIST, heartbeat_send, controller),
    };
    g_ptr_array_add(uplink->controllers, controller);
    return controller;
}

static void controllers_update(struct uplink *uplink, const Welcome *welcome)
{
    for (guint i = 0; i < uplink->controllers->len; i++)
        ((struct controller *)uplink->controllers->pdata[i])->is_listed = false;
    for (size_t i = 0; i < welcome->n_controllers; i++) {
        struct controller *controller = controller_add(uplink, welcome->controllers[i], NULL);
        if (controller)
            controller->is_listed = true;
    }
    for (guint i = 0; i < uplink->controllers->len; i++) {
        const struct controller *controller = uplink->controllers->pdata[i];
        dialer_enable(controller->dialer, controller->is_given || controller->is_listed ||
                                              controller == uplink->chosen);
    }
}

static void link_up_set(struct uplink *uplink, const Welcome *welcome)
{
    const NodeSettings *settings = welcome->settings;
    heartbeat_start(uplink->chosen,
                    (settings ? settings->heartbeat_seconds : 0) ?: DEFAULT_HEARTBEAT_SECONDS);
    uplink->generation = welcome->generation;
    uplink->epoch = welcome->epoch;
    if (uplink->is_up)
        return;
    uplink->is_up = true;
    dialer_healthy_set(uplink->chosen->dialer);
    uplink->down_reason = NULL;
    g_hash_table_remove_all(uplink->logged_reasons);
    g_message("linked to the controller at %s", uplink->chosen->name);
}

static bool welcome_take(struct uplink *uplink, const Welcome *welcome, GError **error)
{
    controllers_update(uplink, welcome);
    if (welcome->refusal)
        return fault_set(error, welcome->refusal->code, "it refuses this agent: %s",
                         welcome->refusal->cause);
    if (!protocol_check("the controller", welcome->version, welcome->protocol, error) ||
        !uplink->handler->welcomed(welcome, error))
        return false;
    link_up_set(uplink, welcome);
    uplink->handler->link_up();
    return true;
}

static bool message_take(struct controller *controller, const ToAgent *message, GError **error)
{
    struct uplink *uplink = controller->uplink;
    if (controller != uplink->chosen) {
        if (message->body_case == TO_AGENT__BODY_LEAD)
            lead_take(controller, message->lead);
    } else if (message->body_case == TO_AGENT__BODY_WELCOME) {
        return welcome_take(uplink, message->welcome, error);
    } else if (message->body_case == TO_AGENT__BODY_ORDER && uplink->is_up) {
        uplink->handler->ordered(message->order);
    } else {
        uplink->handler->answered(message);
    }
    return true;
}

static void frame_take(void *context, const uint8_t *frame, size_t size)
{
    struct controller *controller = context;
    struct arena *arena = controller->uplink->arena;
    g_autoptr(GError) error = NULL;
    const ToAgent *message = message_unpack(&to_agent__descriptor, frame, size, arena);
    if (!message)
        dialer_fail(controller->dialer, "it sent a malformed message");
    else if (!message_take(controller, message, &error))
        dialer_fail(controller->dialer, error->message);
    arena_reset(arena);
}

static bool addresses_check(char **addresses, GError **error)
{
    for (char **address = addresses; *address; address++) {
        g_autofree char *host = NULL;
        uint16_t port;
        if (!address_split(*address, DEFAULT_PORT, &host, &port, error))
            return false;
        if (!*host)
            return fault_set(error, FAULT__CODE__BAD_INPUT, "--controller has an empty host");
    }
    return *addresses || fault_set(error, FAULT__CODE__BAD_INPUT, "--controller needs a host");
}

struct uplink *uplink_new(struct event_base *loop, const char *addresses, const char *key_path,
                          bool is_node, const struct uplink_handler *handler, GError **error)
{
    g_auto(GStrv) given = g_strsplit(addresses, ",", -1);
    struct tls_context *tls =
        addresses_check(given, error) ? tls_context_new(key_path, error) : NULL;
    if (!tls)
        return NULL;

    struct uplink *uplink = g_new(struct uplink, 1);
    *uplink = (struct uplink){
        .loop = loop,
        .tls = tls,
        .handler = handler,
        .arena = arena_new(),
        .is_node = is_node,
        .controllers = g_ptr_array_new(),
        .down_reason = "it is still connecting",
        .logged_reasons = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    for (char **address = given; *address; address++)
        controller_add(uplink, *address, NULL)->is_given = true;
    uplink->chosen = uplink->controllers->pdata[0];
    return uplink;
}

bool uplink_send(struct uplink *uplink, const FromAgent *message)
{
    if (uplink->is_up)
        channel_send(dialer_channel(uplink->chosen->dialer), message);
    return uplink->is_up;
}

void uplink_send_for(struct uplink *uplink, uint32_t uid, const FromAgent *message)
{
    if (uplink->is_up)
        channel_send_for(dialer_channel(uplink->chosen->dialer), uid, message);
}

size_t uplink_backlog(const struct uplink *uplink, uint32_t uid)
{
    return uplink->is_up ? channel_backlog(dialer_channel(uplink->chosen->dialer), uid) : 0;
}

bool uplink_room_check(const struct uplink *uplink, GError **error)
{
    if (uplink->is_up && channel_unsent(dialer_channel(uplink->chosen->dialer)) <= MAX_UNSENT_BYTES)
        return true;
    return fault_set(error, FAULT__CODE__UNREACHABLE,
                     "this host's agent cannot reach the controller at %s: %s",
                     uplink->chosen->name, uplink->down_reason ?: "the link is congested");
}

struct tls_context *uplink_tls(const struct uplink *uplink)
{
    return uplink->tls;
}
