#include "ipc/tunnels.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/fault.h"
#include "base/fd.h"

enum { CHUNK_BYTES = 64 << 10, CREDIT_BYTES = 512 << 10, MAX_TUNNELS = 512 };

struct tunnel {
    uint64_t key;
    int socket; /* -1 until the greeting is whole. */
    GByteArray *unwritten;
    uint32_t credit; /* What this end may yet send. */
    uint32_t owed;   /* What it has received since it last gave credit. */
    bool is_ending;  /* The other end has gone. */
};

struct tunnels {
    const struct tunnels_handler *handler;
    void *context;
    int epoll;
    GHashTable *by_key;
    uint32_t last_id;
};

static uint64_t key_of(uint32_t node, uint32_t id)
{
    return (uint64_t)node << 32 | id;
}

static void tunnel_free(void *data)
{
    struct tunnel *tunnel = data;
    fd_close(&tunnel->socket);
    g_byte_array_unref(tunnel->unwritten);
    g_free(tunnel);
}

static struct tunnel *tunnel_add(struct tunnels *tunnels, uint64_t key)
{
    struct tunnel *tunnel = g_new(struct tunnel, 1);
    *tunnel = (struct tunnel){ key, -1, g_byte_array_new(), CREDIT_BYTES };
    g_hash_table_replace(tunnels->by_key, &tunnel->key, tunnel);
    return tunnel;
}

static TunnelMessage news_of(const struct tunnel *tunnel)
{
    TunnelMessage news = TUNNEL_MESSAGE__INIT;
    news.node = (uint32_t)(tunnel->key >> 32);
    news.id = (uint32_t)tunnel->key;
    return news;
}

static void tunnel_close(struct tunnels *tunnels, struct tunnel *tunnel)
{
    TunnelMessage news = news_of(tunnel);
    news.closed = true;
    if (!tunnel->is_ending)
        tunnels->handler->send(tunnels->context, &news);
    g_hash_table_remove(tunnels->by_key, &tunnel->key);
}

/* Edge-triggered, so that a socket that waits for credit causes no wake-ups. */
static bool socket_take(struct tunnels *tunnels, struct tunnel *tunnel, int socket)
{
    struct epoll_event wanted = { EPOLLIN | EPOLLOUT | EPOLLET, { .u64 = tunnel->key } };
    tunnel->socket = socket;
    return g_hash_table_size(tunnels->by_key) <= MAX_TUNNELS &&
           epoll_ctl(tunnels->epoll, EPOLL_CTL_ADD, socket, &wanted) == 0;
}

/* Each of these three returns false when the tunnel is over. */
static bool tunnel_write(struct tunnels *tunnels, struct tunnel *tunnel)
{
    GByteArray *bytes = tunnel->unwritten;
    while (bytes->len) {
        ssize_t count = send(tunnel->socket, bytes->data, bytes->len, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (count < 0 && errno == EAGAIN)
            return true;
        /* After a failure, what the peer said last is still to be read. */
        g_byte_array_remove_range(bytes, 0, count < 0 ? bytes->len : (guint)count);
    }
    if (tunnel->owed >= CREDIT_BYTES / 4) {
        TunnelMessage news = news_of(tunnel);
        news.credit = tunnel->owed;
        tunnel->owed = 0;
        tunnels->handler->send(tunnels->context, &news);
    }
    return !tunnel->is_ending;
}

static bool tunnel_read(struct tunnels *tunnels, struct tunnel *tunnel)
{
    uint8_t chunk[CHUNK_BYTES];
    while (tunnel->credit && !tunnel->is_ending) {
        ssize_t count =
            recv(tunnel->socket, chunk, MIN(sizeof(chunk), tunnel->credit), MSG_DONTWAIT);
        if (count <= 0)
            return count < 0 && errno == EAGAIN;
        TunnelMessage news = news_of(tunnel);
        news.data = (ProtobufCBinaryData){ (size_t)count, chunk };
        tunnel->credit -= (uint32_t)count;
        tunnels->handler->send(tunnels->context, &news);
    }
    return true;
}

static bool tunnel_advance(struct tunnels *tunnels, struct tunnel *tunnel)
{
    if (tunnels->handler->connect && tunnel->socket < 0) {
        int socket = tunnels->handler->connect(tunnels->context, tunnel->unwritten);
        if (socket == TUNNEL_NEEDS_MORE)
            return !tunnel->is_ending;
        if (socket < 0 || !socket_take(tunnels, tunnel, socket))
            return false;
    }
    return tunnel_write(tunnels, tunnel) && tunnel_read(tunnels, tunnel);
}

struct tunnels *tunnels_new(const struct tunnels_handler *handler, void *context, GError **error)
{
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    if (epoll < 0) {
        fault_set_errno(error, "cannot watch forwarded connections");
        return NULL;
    }
    struct tunnels *tunnels = g_new(struct tunnels, 1);
    *tunnels =
        (struct tunnels){ handler, context, epoll,
                          g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, tunnel_free) };
    return tunnels;
}

void tunnels_free(struct tunnels *tunnels)
{
    if (!tunnels)
        return;
    g_hash_table_unref(tunnels->by_key);
    fd_close(&tunnels->epoll);
    g_free(tunnels);
}

int tunnels_fd(const struct tunnels *tunnels)
{
    return tunnels->epoll;
}

void tunnels_serve(struct tunnels *tunnels)
{
    struct epoll_event events[MAX_TUNNELS];
    int count = epoll_wait(tunnels->epoll, events, MAX_TUNNELS, 0);
    for (int i = 0; i < count; i++) {
        uint64_t key = events[i].data.u64;
        struct tunnel *tunnel = g_hash_table_lookup(tunnels->by_key, &key);
        if (tunnel && !tunnel_advance(tunnels, tunnel))
            tunnel_close(tunnels, tunnel);
    }
}

void tunnels_open(struct tunnels *tunnels, uint32_t node, int socket)
{
    struct tunnel *tunnel = tunnel_add(tunnels, key_of(node, ++tunnels->last_id));
    TunnelMessage news = news_of(tunnel);
    news.opened = true;
    tunnels->handler->send(tunnels->context, &news);
    if (!socket_take(tunnels, tunnel, socket))
        tunnel_close(tunnels, tunnel);
}

void tunnels_receive(struct tunnels *tunnels, uint32_t node, const TunnelMessage *news)
{
    uint64_t key = key_of(node, news->id);
    struct tunnel *tunnel = news->opened && tunnels->handler->connect
                                ? tunnel_add(tunnels, key)
                                : g_hash_table_lookup(tunnels->by_key, &key);
    if (!tunnel)
        return;
    if (news->data.len > CREDIT_BYTES - tunnel->owed ||
        news->credit > CREDIT_BYTES - tunnel->credit) {
        tunnel_close(tunnels, tunnel);
        return;
    }
    if (news->data.len)
        g_byte_array_append(tunnel->unwritten, news->data.data, (guint)news->data.len);
    tunnel->owed += (uint32_t)news->data.len;
    tunnel->credit += news->credit;
    tunnel->is_ending |= news->closed;
    if (!tunnel_advance(tunnels, tunnel))
        tunnel_close(tunnels, tunnel);
}

static gboolean is_of_node(void *key, void *tunnel, void *node)
{
    return *(uint64_t *)key >> 32 == GPOINTER_TO_UINT(node);
}

void tunnels_node_leave(struct tunnels *tunnels, uint32_t node)
{
    g_hash_table_foreach_remove(tunnels->by_key, is_of_node, GUINT_TO_POINTER(node));
}
