#include "controller/agents/agents.h"

#include <netinet/tcp.h>

#include "base/fault.h"
#include "controller/agents/outbox.h"
#include "controller/agents/relayed.h"
#include "controller/agents/routes.h"
#include "controller/state/leadership.h"
#include "controller/state/recovery.h"
#include "controller/state/rounds.h"
#include "controller/state/store_marks.h"
#include "controller/support/log_ratelimit.h"
#include "core/node/duplicate_agent.h"
#include "daemon/address.h"
#include "daemon/daemon.h"
#include "daemon/protocol.h"
#include "daemon/tls.h"
#include "ipc/local.h"

enum {
    MAX_UNREGISTERED = 2048,
    REGISTRATION_SECONDS = 30,
    MISSED_HEARTBEATS = 4,
    MIN_SILENCE_SECONDS = 60,
    LINK_TEST_US = 3000000,
    LINK_TEST_STALE_US = 30000000,
};
/* Long enough for a refusal, or the answers to relayed calls, to leave before the link closes. */
static const struct timeval close_delay = { .tv_usec = 100000 };

struct agents {
    struct controller *controller;
    struct tls_context *tls;
    struct listener *listener;
    struct arena *arena; /* For the message being handled. */
    GQueue unregistered; /* Links that have not registered, the oldest first. */
    GQueue registered;
    GQueue watchers; /* Agents that wait for this standby to become the leader. */
    GHashTable *by_node;
    GHashTable *by_relay;
    unsigned disconnected_nodes; /* How many were last told to register again, and when. */
    int64_t disconnect_us;
};

struct agent {
    struct agents *agents;
    struct channel *channel;
    char *address;
    GQueue *queue;
    GList link;
    GHashTable *relayed;
    const char *relay;         /* As in Job, and interned. NULL until it has registered. */
    int64_t tested_us;         /* When a duplicate agent last had this link tested, or 0. */
    struct event *close_timer; /* Set once the link is about to close. */
    bool is_remote_node; /* A node on another host, whose link shows that the network works. */

    /* These are set only while it is registered as a node. */
    char *node;
    char **unenforced;
    struct outbox *outbox;
    struct endpoint endpoint;
};

static void agent_enqueue(struct agent *agent, GQueue *queue)
{
    if (agent->queue)
        g_queue_unlink(agent->queue, &agent->link);
    agent->queue = queue;
    if (queue)
        g_queue_push_tail_link(queue, &agent->link);
}

/* Detaches the agent from its node, without telling the core. */
static void agent_node_drop(struct agent *agent)
{
    if (agent->node)
        g_hash_table_remove(agent->agents->by_node, agent->node);
    g_clear_pointer(&agent->node, g_free);
    g_clear_pointer(&agent->endpoint.announced, g_free);
    g_clear_pointer(&agent->unenforced, g_strfreev);
    outbox_close(g_steal_pointer(&agent->outbox));
}

/* A login host's new link may come before its old one is found broken. */
static bool agent_is_relay(const struct agent *agent)
{
    return agent->relay && g_hash_table_lookup(agent->agents->by_relay, agent->relay) == agent;
}

static void agent_free(struct agent *agent)
{
    if (agent_is_relay(agent))
        g_hash_table_remove(agent->agents->by_relay, agent->relay);
    agent_node_drop(agent);
    agent_enqueue(agent, NULL);
    g_hash_table_unref(agent->relayed);
    g_clear_pointer(&agent->close_timer, event_free);
    channel_free(agent->channel);
    g_free(agent->address);
    g_free(agent);
}

static void agent_lose(struct agent *agent, const char *cause)
{
    if (agent_is_relay(agent))
        cluster_relay_set(rounds_core(agent->agents->controller), agent->relay, false);
    if (agent->node) {
        g_message("lost the link to %s at %s: %s", agent->node, agent->address, cause);
        cluster_node_disconnect(rounds_core(agent->agents->controller), agent->node);
    } else if (!agent->close_timer && agent->queue != &agent->agents->watchers) {
        log_ratelimited("closed the link from %s: %s", agent->address, cause);
    }
    agent_free(agent);
}

static void close_timer_fire(evutil_socket_t unused, short what, void *agent)
{
    agent_free(agent);
}

static void agent_disconnect(struct agent *agent)
{
    agent_node_drop(agent);
    agent->close_timer = evtimer_new(agent->agents->controller->loop, close_timer_fire, agent);
    event_add(agent->close_timer, &close_delay);
}

static void welcome_send(struct agent *agent, NodeSettings *settings, Fault *refusal)
{
    Welcome welcome = WELCOME__INIT;
    welcome.protocol = PROTOCOL_LEVEL;
    welcome.version = DROVER_VERSION;
    welcome.controllers = leadership_addresses(agent->agents->controller);
    welcome.n_controllers = welcome.controllers ? g_strv_length(welcome.controllers) : 0;
    welcome.generation = agent->agents->controller->generation;
    welcome.epoch = agent->agents->controller->epoch;
    welcome.mark = (StoreMark *)store_marks_latest(agent->agents->controller->marks);
    welcome.settings = settings;
    welcome.refusal = refusal;
    channel_send(agent->channel, TO_AGENT_OF(WELCOME, .welcome = &welcome));
}

static void agent_welcome(struct agent *agent)
{
    struct controller *controller = agent->agents->controller;
    AUTO_MESSAGE NodeSettings *settings =
        agent->node ? cluster_node_settings(rounds_core(controller), agent->node)
                    : message_copy(rounds_config(controller)->node_settings);
    welcome_send(agent, settings, NULL);
    channel_silence_limit(
        agent->channel, MAX(MISSED_HEARTBEATS * settings->heartbeat_seconds, MIN_SILENCE_SECONDS));
}

/* Only a node that has been admitted may learn the store's mark: see recovery.c. */
static void heartbeat_send(const struct agent *agent)
{
    StoreMark mark = STORE_MARK__INIT;
    if (agent->node)
        mark = *store_marks_latest(agent->agents->controller->marks);
    channel_send(agent->channel, TO_AGENT_OF(HEARTBEAT, .heartbeat = &mark));
}

/*
 * Tests a node's existing link, each time that a second agent registers under its name. A TCP link
 * stays open when its host loses power, but the kernel of a live host acknowledges a heartbeat,
 * however busy the agent is.
 */
static enum old_link old_link_test(struct agent *older)
{
    int64_t now = g_get_monotonic_time();
    bool was_tested = older->tested_us && now - older->tested_us < LINK_TEST_STALE_US;
    if (was_tested && !channel_is_acknowledged(older->channel, now - older->tested_us))
        return now - older->tested_us < LINK_TEST_US ? OLD_LINK_IN_DOUBT : OLD_LINK_NONE;
    older->tested_us = now;
    heartbeat_send(older);
    return was_tested ? OLD_LINK_ALIVE : OLD_LINK_IN_DOUBT;
}

static bool node_claim(struct agent *agent, const Registration *registration, GError **error)
{
    struct cluster *cluster = rounds_core(agent->agents->controller);
    const char *node = cluster_node_claimed(cluster, registration);
    struct agent *older = node ? g_hash_table_lookup(agent->agents->by_node, node) : NULL;
    enum old_link old_link = older ? old_link_test(older) : OLD_LINK_NONE;
    if (older && old_link == OLD_LINK_NONE)
        agent_lose(older, "another agent claims its name, and its host does not answer");
    return cluster_node_claim_check(cluster, registration, agent->address, old_link, error);
}

static bool node_register(struct agent *agent, const Registration *registration, GError **error)
{
    struct agents *agents = agent->agents;
    if (!node_claim(agent, registration, error) ||
        !recovery_node_check(agents->controller, registration, error))
        return false;
    const char *node = cluster_node_register(rounds_core(agents->controller), registration, error);
    if (!node)
        return false;

    cluster_node_claim_grant(rounds_core(agents->controller), registration, agent->address);
    agent->node = g_strdup(node);
    agent->outbox = outbox_new(agents->controller, node, agent->channel);
    agent->endpoint =
        (struct endpoint){ agent->address, g_strdup(registration->address), registration->port };
    agent->unenforced = g_new0(char *, registration->n_unenforced + 1);
    for (size_t i = 0; i < registration->n_unenforced; i++)
        agent->unenforced[i] = g_strdup(registration->unenforced[i]);
    g_hash_table_insert(agents->by_node, agent->node, agent);
    g_message("%s registered from %s", node, agent->address);
    agents->controller->events->node_registered(agents->controller);
    return true;
}

static bool registration_check(const struct agent *agent, const Registration *registration,
                               GError **error)
{
    g_autofree char *name = g_strdup_printf(
        "the agent of %.255s", *registration->node ? registration->node : "a login host");
    return protocol_check(name, registration->version, registration->protocol, error) &&
           (agent->agents->controller->rounds ||
            fault_set(error, FAULT__CODE__UNREACHABLE, "it is a standby, and does not lead"));
}

static void remote_node_detect(struct agent *agent, bool is_node)
{
    agent->is_remote_node = is_node && !address_of_peer_is_own(channel_socket(agent->channel));
}

static void registration_take(struct agent *agent, const Registration *registration)
{
    g_autoptr(GError) error = NULL;
    if (registration_check(agent, registration, &error) &&
        (!*registration->node || node_register(agent, registration, &error))) {
        agent_enqueue(agent, &agent->agents->registered);
        agent->relay = g_intern_string(agent->node
                                           ?: *registration->relay_name ? registration->relay_name
                                                                        : agent->address);
        g_hash_table_insert(agent->agents->by_relay, (char *)agent->relay, agent);
        cluster_relay_set(rounds_core(agent->agents->controller), agent->relay, true);
        remote_node_detect(agent, agent->node);
        agent_welcome(agent);
        return;
    }
    if (agent->agents->controller->rounds)
        log_ratelimited("refused the agent at %s: %s", agent->address, error->message);
    Fault refusal = fault_from(error);
    welcome_send(agent, NULL, &refusal);
    agent_disconnect(agent);
}

static void lead_send(const struct agent *agent)
{
    struct controller *controller = agent->agents->controller;
    LeaderInfo lead = LEADER_INFO__INIT;
    if (controller->leadership && controller->rounds) {
        leadership_check(controller);
        lead.generation = controller->generation;
        lead.epoch = controller->epoch;
    }
    channel_send(agent->channel, TO_AGENT_OF(LEAD, .lead = &lead));
}

static void watch_take(struct agent *agent, const LeaderWatch *watch)
{
    remote_node_detect(agent, watch->is_node);
    agent_enqueue(agent, &agent->agents->watchers);
    channel_silence_limit(agent->channel, MIN_SILENCE_SECONDS);
    lead_send(agent);
}

static void heartbeat_take(struct agent *agent, const NodeLoad *load)
{
    if (agent->node)
        cluster_node_heard(rounds_core(agent->agents->controller), agent->node, load);
    heartbeat_send(agent);
}

static void node_locate(struct agent *asker, const char *node)
{
    const struct agent *found = g_hash_table_lookup(asker->agents->by_node, node);
    location_answer(asker->agents->controller, asker->channel, node,
                    found ? &found->endpoint : NULL);
}

static void node_report_take(struct agent *agent, const FromAgent *message)
{
    struct cluster *cluster = rounds_core(agent->agents->controller);
    switch (message->body_case) {
    case FROM_AGENT__BODY_DEVICES:
        if (cluster_node_devices_report(cluster, agent->node, message->devices))
            agent_welcome(agent);
        break;
    case FROM_AGENT__BODY_ENDING:
        cluster_attempt_end(cluster, agent->node, message->ending);
        break;
    case FROM_AGENT__BODY_STEP_ENDING:
        cluster_step_end(cluster, agent->node, message->step_ending);
        break;
    case FROM_AGENT__BODY_CONDITION:
        cluster_node_condition_take(cluster, agent->node, message->condition);
        break;
    case FROM_AGENT__BODY_HOOK:
        cluster_node_hook_report(cluster, agent->node, message->hook);
        break;
    default: /* From a newer agent, which knows from the Welcome what it can rely on. */
        break;
    }
}

static bool report_take(struct agent *agent, const FromAgent *message, GError **error)
{
    switch (message->body_case) {
    case FROM_AGENT__BODY_REGISTRATION:
        return fault_set(error, FAULT__CODE__BAD_MESSAGE, "it registered twice");
    case FROM_AGENT__BODY_HEARTBEAT:
        heartbeat_take(agent, message->heartbeat);
        return true;
    case FROM_AGENT__BODY_ROUTE_QUERY:
        route_answer(agent->agents->controller, agent->channel, message->route_query);
        return true;
    case FROM_AGENT__BODY_LOCATE:
        node_locate(agent, message->locate);
        return true;
    case FROM_AGENT__BODY_REQUEST:
        return relayed_begin(agent->relayed, agent->agents->controller, agent->channel,
                             agent->relay, message->request, error);
    case FROM_AGENT__BODY_STOPPED_COMMAND:
        cluster_command_stopped(rounds_core(agent->agents->controller), message->stopped_command);
        return true;
    case FROM_AGENT__BODY_DRAINED:
        relayed_drained(agent->relayed, message->drained);
        return true;
    case FROM_AGENT__BODY_HUNG_UP:
        relayed_hang_up(agent->relayed, message->hung_up);
        return true;
    default:
        if (agent->node)
            node_report_take(agent, message);
        return true;
    }
}

static void frame_take(void *context, const uint8_t *frame, size_t size)
{
    struct agent *agent = context;
    struct agents *agents = agent->agents;
    g_autoptr(GError) error = NULL;
    const FromAgent *message = message_unpack(&from_agent__descriptor, frame, size, agents->arena);
    if (!message)
        fault_set(&error, FAULT__CODE__BAD_MESSAGE, "%zu bytes are not a valid message", size);
    else if (agent->queue == &agents->registered)
        report_take(agent, message, &error);
    else if (message->body_case == FROM_AGENT__BODY_REGISTRATION && !agent->close_timer)
        registration_take(agent, message->registration);
    else if (message->body_case == FROM_AGENT__BODY_WATCH && !agent->close_timer)
        watch_take(agent, message->watch);
    else
        fault_set(&error, FAULT__CODE__BAD_MESSAGE, "it has not registered");
    arena_reset(agents->arena);
    if (error)
        agent_lose(agent, error->message);
}

static void link_drained(void *context)
{
    struct agent *agent = context;
    if (agent->outbox)
        outbox_flush(agent->outbox);
}

static void link_closed(void *agent, const GError *error)
{
    agent_lose(agent, error ? error->message : "it hung up");
}

static void link_accept(void *context, int socket)
{
    static const struct channel_handler handler = {
        .received = frame_take,
        .drained = link_drained,
        .closed = link_closed,
    };
    struct agents *agents = context;
    if (agents->unregistered.length >= MAX_UNREGISTERED)
        agent_lose(g_queue_peek_head(&agents->unregistered), "too many links have yet to register");
    struct agent *agent = g_new(struct agent, 1);
    *agent = (struct agent){
        .agents = agents,
        .channel =
            channel_accept_tls(agents->controller->loop, socket, agents->tls, &handler, agent),
        .address = address_of_peer(socket),
        .link = { .data = agent },
        .relayed = relayed_calls_new(),
    };
    agent_enqueue(agent, &agents->unregistered);
    channel_silence_limit(agent->channel, REGISTRATION_SECONDS);
}

struct agents *agents_new(struct controller *controller, const char *host, uint16_t port,
                          const char *key_path, GError **error)
{
    struct tls_context *tls = tls_context_new(key_path, error);
    int socket = tls ? address_listen(host, port, error) : -1;
    if (socket < 0) {
        tls_context_free(tls);
        return NULL;
    }
    struct agents *agents = g_new(struct agents, 1);
    *agents = (struct agents){
        .controller = controller,
        .tls = tls,
        .listener = listener_new(controller->loop, socket, link_accept, agents),
        .arena = arena_new(),
        .by_node = g_hash_table_new(g_str_hash, g_str_equal),
        .by_relay = g_hash_table_new(g_str_hash, g_str_equal),
    };
    return agents;
}

void agents_order(struct agents *agents, const char *node, const Order *order, uint64_t payload_id)
{
    const struct agent *agent = g_hash_table_lookup(agents->by_node, node);
    if (agent)
        outbox_post(agent->outbox, order, payload_id);
}

void agents_command_probe(const struct agents *agents, struct cluster *cluster, const char *relay,
                          const SilentCommand *command)
{
    const struct agent *agent = g_hash_table_lookup(agents->by_relay, relay);
    if (agent)
        channel_send(agent->channel,
                     TO_AGENT_OF(SILENT_COMMAND, .silent_command = (SilentCommand *)command));
    else if (!*relay && local_process_is_stopped(command->pid, command->uid))
        cluster_command_stopped(cluster, command);
}

void agents_lead_announce(const struct agents *agents)
{
    for (const GList *link = agents->watchers.head; link; link = link->next)
        lead_send(link->data);
}

/* The node's kernel acknowledges a heartbeat, however busy its agent is. */
static bool remote_node_probe(const struct agent *agent, unsigned within_ms)
{
    struct tcp_info state;
    if (!agent->is_remote_node || agent->close_timer ||
        getsockopt(channel_socket(agent->channel), IPPROTO_TCP, TCP_INFO, &state,
                   &(socklen_t){ sizeof(state) }) < 0)
        return false;
    if (!state.tcpi_unacked && !channel_unsent(agent->channel))
        heartbeat_send(agent);
    return state.tcpi_last_ack_recv <= within_ms;
}

bool agents_probe(const struct agents *agents, unsigned within_ms)
{
    const GList *lists[] = { agents->registered.head, agents->watchers.head };
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (const GList *link = lists[i]; link; link = link->next)
            if (remote_node_probe(link->data, within_ms))
                return true;
    return false;
}

void agents_reconfigure(struct agents *agents)
{
    const struct config *config = rounds_config(agents->controller);
    for (const GList *link = agents->registered.head; link; link = link->next) {
        struct agent *agent = link->data;
        if (agent->node && config_node_find(config, agent->node) < 0)
            agent_disconnect(agent);
        if (!agent->close_timer)
            agent_welcome(agent);
    }
}

bool agents_are_reconnecting(const struct agents *agents)
{
    return agents_node_count(agents) < agents->disconnected_nodes &&
           g_get_monotonic_time() - agents->disconnect_us < G_USEC_PER_SEC;
}

void agents_disconnect(struct agents *agents)
{
    agents->disconnected_nodes = agents_node_count(agents);
    agents->disconnect_us = g_get_monotonic_time();
    for (const GList *link = agents->registered.head; link; link = link->next) {
        struct agent *agent = link->data;
        if (agent->node)
            agent_disconnect(agent);
    }
}

unsigned agents_node_count(const struct agents *agents)
{
    return g_hash_table_size(agents->by_node);
}

char **agents_unenforced(const struct agents *agents, const char *node)
{
    const struct agent *agent = g_hash_table_lookup(agents->by_node, node);
    return agent ? agent->unenforced : NULL;
}
