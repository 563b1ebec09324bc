#include "agent/streams/peers.h"

#include <netdb.h>

#include "agent/net/background.h"
#include "agent/streams/peer_link.h"
#include "daemon/address.h"
#include "daemon/daemon.h"

enum { MAX_UNAUTHENTICATED = 1024 };

struct peers {
    struct event_base *loop;
    struct uplink *uplink;
    peers_opened *opened;
    void *context;
    struct listener *listener;
    GQueue unauthenticated; /* Inbound peers that are yet to authenticate, oldest first. */
    GHashTable *outbound;   /* By node. */
};

/* An agent that has connected to this one. */
struct inbound_peer {
    struct peers *peers;
    struct peer_link *link;
    GList unauthenticated_link;
};

/* An agent that this one connects to. Nothing ends its link while it is being looked up. */
struct peer {
    struct peers *peers;
    char *node;
    struct peer_link *link;
    struct event *begin;
    bool locating;
    char *host;
    char port[sizeof("4294967295")];
    struct addrinfo *found; /* These two belong to the look-up's thread while it runs. */
    int lookup_status;
};

static void inbound_peer_trust(struct inbound_peer *inbound_peer)
{
    if (g_steal_pointer(&inbound_peer->unauthenticated_link.data))
        g_queue_unlink(&inbound_peer->peers->unauthenticated, &inbound_peer->unauthenticated_link);
}

static void inbound_peer_opened(void *context, struct hop *hop, const Attach *attach)
{
    struct inbound_peer *inbound_peer = context;
    inbound_peer_trust(inbound_peer);
    inbound_peer->peers->opened(inbound_peer->peers->context, hop, attach);
}

static void inbound_peer_ended(void *inbound_peer)
{
    inbound_peer_trust(inbound_peer);
    g_free(inbound_peer);
}

static void inbound_peer_accept(void *context, int socket)
{
    static const struct peer_link_handler handler = { inbound_peer_opened, inbound_peer_ended };
    struct peers *peers = context;
    if (peers->unauthenticated.length >= MAX_UNAUTHENTICATED) {
        const struct inbound_peer *oldest = g_queue_peek_head(&peers->unauthenticated);
        peer_link_fail(oldest->link, "too many links have yet to speak");
    }
    struct inbound_peer *inbound_peer = g_new(struct inbound_peer, 1);
    *inbound_peer = (struct inbound_peer){ peers,
                                           peer_link_new(peers->loop, &handler, inbound_peer),
                                           { inbound_peer } };
    g_queue_push_tail_link(&peers->unauthenticated, &inbound_peer->unauthenticated_link);
    peer_link_accept(inbound_peer->link, socket, uplink_tls(peers->uplink));
}

uint16_t peers_listen(struct peers *peers, const char *host, uint16_t port, GError **error)
{
    int socket = address_listen(host, port, error);
    if (socket < 0)
        return 0;
    listener_free(peers->listener);
    peers->listener = listener_new(peers->loop, socket, inbound_peer_accept, peers);
    return address_port(socket);
}

static void peer_ended(void *context)
{
    struct peer *peer = context;
    g_hash_table_remove(peer->peers->outbound, peer->node);
    event_free(peer->begin);
    g_free(peer->node);
    g_free(peer->host);
    g_free(peer);
}

static void address_find(struct peer *peer, int flags)
{
    const struct addrinfo wanted = { .ai_socktype = SOCK_STREAM,
                                     .ai_flags = AI_NUMERICSERV | flags };
    peer->lookup_status = getaddrinfo(peer->host, peer->port, &wanted, &peer->found);
}

static void lookup_work(void *peer)
{
    address_find(peer, AI_ADDRCONFIG);
}

static void lookup_done(void *context)
{
    struct peer *peer = context;
    if (peer->lookup_status != 0) {
        g_autofree char *cause =
            g_strdup_printf("cannot look up %s: %s", peer->host, gai_strerror(peer->lookup_status));
        peer_link_fail(peer->link, cause);
        return;
    }
    struct addrinfo *found = peer->found;
    g_autofree char *address_name = g_strdup_printf("%s port %s", peer->host, peer->port);
    peer_link_connect(peer->link, found->ai_addr, found->ai_addrlen, address_name,
                      uplink_tls(peer->peers->uplink));
    freeaddrinfo(found);
}

void peers_location_take(struct peers *peers, const Location *location)
{
    struct peer *peer = g_hash_table_lookup(peers->outbound, location->node);
    if (!peer || !peer->locating)
        return;
    peer->locating = false;
    if (!*location->host) {
        peer_link_fail(peer->link, "its agent is not linked to the controller");
        return;
    }
    peer->host = g_strdup(location->host);
    g_snprintf(peer->port, sizeof(peer->port), "%u", location->port);
    g_autoptr(GError) error = NULL;
    address_find(peer, AI_NUMERICHOST);
    if (peer->lookup_status == 0)
        lookup_done(peer);
    else if (!background_run(peers->loop, lookup_work, lookup_done, peer, &error))
        peer_link_fail(peer->link, error->message);
}

static void peer_locate(evutil_socket_t unused, short what, void *context)
{
    struct peer *peer = context;
    g_autoptr(GError) error = NULL;
    if (!uplink_room_check(peer->peers->uplink, &error)) {
        peer_link_fail(peer->link, error->message);
        return;
    }
    peer->locating = uplink_send(peer->peers->uplink, FROM_AGENT_OF(LOCATE, .locate = peer->node));
}

static void peer_locate_retry(void *node, void *data, void *unused)
{
    struct peer *peer = data;
    if (peer->locating)
        event_active(peer->begin, EV_TIMEOUT, 0);
    peer->locating = false;
}

void peers_uplink_lose(struct peers *peers)
{
    g_hash_table_foreach(peers->outbound, peer_locate_retry, NULL);
}

struct hop *peers_open(struct peers *peers, const Attach *attach)
{
    static const struct peer_link_handler handler = { .ended = peer_ended };
    struct peer *peer = g_hash_table_lookup(peers->outbound, attach->nodes[0]);
    if (!peer) {
        peer = g_new(struct peer, 1);
        *peer = (struct peer){
            .peers = peers,
            .node = g_strdup(attach->nodes[0]),
            .link = peer_link_new(peers->loop, &handler, peer),
            .begin = evtimer_new(peers->loop, peer_locate, peer),
        };
        g_hash_table_insert(peers->outbound, peer->node, peer);
        event_active(peer->begin, EV_TIMEOUT, 0);
    }
    return peer_link_open(peer->link, attach);
}

struct peers *peers_new(struct event_base *loop, struct uplink *uplink, peers_opened *opened,
                        void *context)
{
    struct peers *peers = g_new(struct peers, 1);
    *peers = (struct peers){
        .loop = loop,
        .uplink = uplink,
        .opened = opened,
        .context = context,
        .outbound = g_hash_table_new(g_str_hash, g_str_equal),
    };
    return peers;
}
