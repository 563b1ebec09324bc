/* Frames, channels and TLS, on real sockets. */
#include <glib/gstdio.h>
#include <netinet/in.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/fault.h"
#include "base/fd.h"
#include "daemon/address.h"
#include "daemon/channel.h"
#include "daemon/key.h"
#include "daemon/tls.h"
#include "ipc/frame.h"

/* One end of a connection, and what it has seen. */
struct end {
    struct channel *channel;
    GPtrArray *frames;
    bool pauses; /* After each frame. */
    bool drained;
    bool closed;
    GError *error;
};
#define AUTO_END __attribute__((cleanup(end_clear))) struct end

static struct event_base *loop;

#define RUN_UNTIL(condition)                                                                       \
    while (!(condition))                                                                           \
    g_assert_cmpint(event_base_loop(loop, EVLOOP_ONCE), ==, 0)

static struct end end_new(void)
{
    return (struct end){ .frames = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref) };
}

static void end_clear(struct end *end)
{
    channel_free(end->channel);
    g_ptr_array_unref(end->frames);
    g_clear_error(&end->error);
}

static void end_received(void *context, const uint8_t *frame, size_t size)
{
    struct end *end = context;
    g_ptr_array_add(end->frames, g_bytes_new(frame, size));
    channel_pause(end->channel, end->pauses);
}

static void end_drained(void *context)
{
    ((struct end *)context)->drained = true;
}

static void end_closed(void *context, const GError *error)
{
    struct end *end = context;
    end->closed = true;
    end->error = error ? g_error_copy(error) : NULL;
    channel_free(g_steal_pointer(&end->channel));
}

static const struct channel_handler handler = { .received = end_received,
                                                .drained = end_drained,
                                                .closed = end_closed };

static void pair_make(int *first, int *second)
{
    int pair[2];
    g_assert_cmpint(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), ==, 0);
    *first = pair[0];
    *second = pair[1];
}

/* Returns the other socket. */
static int end_open(struct end *end)
{
    int near, far;
    pair_make(&near, &far);
    end->channel = channel_new(loop, near, &handler, end);
    return far;
}

static void bytes_send(int socket, const char *bytes, size_t size)
{
    g_assert_cmpint(write(socket, bytes, size), ==, size);
}

static const struct {
    const char *bytes;
    size_t size;
    Fault__Code blocking;
    Fault__Code on_channel;
} bad_streams[] = {
    { "\xff\xff\xff\xff", 4, FAULT__CODE__TOO_LARGE, FAULT__CODE__TOO_LARGE },
    { "\0\0\0\5ab", 6, FAULT__CODE__UNREACHABLE, FAULT__CODE__BAD_MESSAGE },
    { "\0\0", 2, FAULT__CODE__UNREACHABLE, FAULT__CODE__BAD_MESSAGE },
};

static void test_frames(void)
{
    AUTO_FD int near = -1;
    AUTO_FD int far = -1;
    pair_make(&near, &far);
    Pong pong = PONG__INIT;
    pong.host = "head";
    g_assert_true(frame_send(near, &pong, NULL));
    bytes_send(near, "\0\0\0\1\xff", 5);

    AUTO_MESSAGE Pong *received = frame_receive(far, &pong__descriptor, NULL, NULL);
    g_assert_cmpstr(received->host, ==, "head");
    g_autoptr(GError) error = NULL;
    g_assert_null(frame_receive(far, &pong__descriptor, NULL, &error));
    g_assert_error(error, FAULT_DOMAIN, FAULT__CODE__BAD_MESSAGE);
}

static void test_bad_streams(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(bad_streams); i++) {
        int near, far;
        pair_make(&near, &far);
        bytes_send(far, bad_streams[i].bytes, bad_streams[i].size);
        close(far);
        g_autoptr(GError) error = NULL;
        g_assert_null(frame_receive(near, &pong__descriptor, NULL, &error));
        g_assert_error(error, FAULT_DOMAIN, (int)bad_streams[i].blocking);
        close(near);

        AUTO_END end = end_new();
        far = end_open(&end);
        bytes_send(far, bad_streams[i].bytes, bad_streams[i].size);
        close(far);
        RUN_UNTIL(end.closed);
        g_assert_error(end.error, FAULT_DOMAIN, (int)bad_streams[i].on_channel);
        g_assert_cmpuint(end.frames->len, ==, 0);
    }
}

static void test_trickle(void)
{
    static const char stream[] = "\0\0\0\3abc\0\0\0\0";
    AUTO_END end = end_new();
    int far = end_open(&end);
    for (size_t i = 0; i < sizeof(stream) - 1; i++) {
        g_assert_cmpuint(end.frames->len, ==, i >= 7);
        bytes_send(far, stream + i, 1);
        event_base_loop(loop, EVLOOP_ONCE);
    }
    close(far);
    RUN_UNTIL(end.closed);
    g_assert_no_error(end.error);
    g_assert_cmpuint(end.frames->len, ==, 2);
    g_assert_cmpmem(g_bytes_get_data(end.frames->pdata[0], NULL), 3, "abc", 3);
}

static void test_pauses(void)
{
    AUTO_END end = end_new();
    end.pauses = true;
    int far = end_open(&end);
    bytes_send(far, "\0\0\0\1a\0\0\0\1b\0\0\0\1c", 15);
    close(far);
    for (guint count = 1; count <= 3; count++) {
        RUN_UNTIL(end.frames->len >= count);
        event_base_loop(loop, EVLOOP_NONBLOCK);
        g_assert_cmpuint(end.frames->len, ==, count);
        g_assert_false(end.closed);
        channel_pause(end.channel, false);
    }
    RUN_UNTIL(end.closed);
    g_assert_no_error(end.error);
}

/* Sends far more than a socket holds, so that writes are partial and stall. */
static void flood_check(struct end *sender, struct end *receiver)
{
    g_autoptr(GPtrArray) sent = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (int i = 0; i < 60; i++) {
        size_t size = i == 30 ? 12 << 20 : (size_t)g_test_rand_int_range(1, 100000);
        uint8_t *data = g_malloc(size);
        for (size_t j = 0; j < size; j++)
            data[j] = (uint8_t)(i + j % 251);
        g_ptr_array_add(sent, g_bytes_new_take(data, size));
        sender->drained = false;
        channel_send_packed(sender->channel, data, size);
        if (g_test_rand_bit())
            event_base_loop(loop, EVLOOP_ONCE);
    }
    RUN_UNTIL(receiver->frames->len == sent->len);
    g_assert_true(sender->drained);
    g_assert_cmpuint(channel_unsent(sender->channel), ==, 0);
    for (guint i = 0; i < sent->len; i++)
        g_assert_true(g_bytes_equal(sent->pdata[i], receiver->frames->pdata[i]));
}

static void test_partial_writes(void)
{
    AUTO_END sender = end_new();
    AUTO_END receiver = end_new();
    receiver.channel = channel_new(loop, end_open(&sender), &handler, &receiver);
    flood_check(&sender, &receiver);
}

static struct tls_context *tls_with_new_key(void)
{
    g_autofree char *dir = g_dir_make_tmp("drover-link-XXXXXX", NULL);
    g_autofree char *path = g_build_filename(dir, "key", NULL);
    g_assert_true(key_create(path, NULL));
    struct tls_context *tls = tls_context_new(path, NULL);
    g_assert_nonnull(tls);
    g_remove(path);
    g_rmdir(dir);
    return tls;
}

/* Connects over loopback with a frame waiting, and returns the server's socket. */
static int client_connect(struct end *client, struct tls_context *tls)
{
    AUTO_FD int listening = address_listen("127.0.0.1", 0, NULL);
    struct sockaddr_in address;
    socklen_t size = sizeof(address);
    g_assert_cmpint(getsockname(listening, (struct sockaddr *)&address, &size), ==, 0);
    client->channel =
        channel_connect_tls(loop, (struct sockaddr *)&address, size, tls, &handler, client, NULL);
    channel_send_packed(client->channel, "early", 5);
    int socket;
    RUN_UNTIL((socket = accept4(listening, NULL, NULL, SOCK_NONBLOCK)) >= 0);
    return socket;
}

static void test_right_key(void)
{
    struct tls_context *tls = tls_with_new_key();
    AUTO_END client = end_new();
    AUTO_END server = end_new();
    server.channel = channel_accept_tls(loop, client_connect(&client, tls), tls, &handler, &server);
    RUN_UNTIL(server.frames->len == 1);
    g_assert_cmpmem(g_bytes_get_data(server.frames->pdata[0], NULL), 5, "early", 5);
    flood_check(&server, &client);

    channel_free(g_steal_pointer(&client.channel));
    RUN_UNTIL(server.closed);
    g_assert_no_error(server.error);
    tls_context_free(tls);
}

static void denial_expect(const struct end *end)
{
    g_assert_error(end->error, FAULT_DOMAIN, FAULT__CODE__ACCESS_DENIED);
    g_assert_cmpuint(end->frames->len, ==, 0);
}

static void test_wrong_key(void)
{
    struct tls_context *ours = tls_with_new_key();
    struct tls_context *theirs = tls_with_new_key();
    AUTO_END client = end_new();
    AUTO_END server = end_new();
    server.channel =
        channel_accept_tls(loop, client_connect(&client, theirs), ours, &handler, &server);
    RUN_UNTIL(server.closed && client.closed);
    denial_expect(&server);
    denial_expect(&client);
    tls_context_free(ours);
    tls_context_free(theirs);
}

/* A peer that has a certificate which it signed itself, and no key of the cluster's. */
static SSL *certified_peer_new(int socket)
{
    EVP_PKEY *key = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, (uint8_t[32]){ 1 }, 32);
    X509 *certificate = X509_new();
    X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
    X509_set_pubkey(certificate, key);
    g_assert_true(X509_sign(certificate, key, NULL));

    SSL_CTX *context = SSL_CTX_new(TLS_method());
    SSL *peer = SSL_new(context);
    g_assert_true(SSL_use_certificate(peer, certificate) && SSL_use_PrivateKey(peer, key));
    evutil_make_socket_nonblocking(socket);
    SSL_set_fd(peer, socket);
    SSL_CTX_free(context);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return peer;
}

static void peer_refusal_check(struct end *end, int socket, void (*role_set)(SSL *))
{
    SSL *peer = certified_peer_new(socket);
    role_set(peer);
    while (!end->closed) {
        g_assert_cmpint(SSL_do_handshake(peer), !=, 1);
        ERR_clear_error();
        event_base_loop(loop, EVLOOP_ONCE);
    }
    denial_expect(end);
    SSL_free(peer);
    close(socket);
}

static void test_certificates(void)
{
    struct tls_context *tls = tls_with_new_key();
    AUTO_END client = end_new();
    peer_refusal_check(&client, client_connect(&client, tls), SSL_set_accept_state);

    AUTO_END server = end_new();
    int near, far;
    pair_make(&near, &far);
    evutil_make_socket_nonblocking(near);
    server.channel = channel_accept_tls(loop, near, tls, &handler, &server);
    peer_refusal_check(&server, far, SSL_set_connect_state);
    tls_context_free(tls);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    signal(SIGPIPE, SIG_IGN);
    loop = event_base_new();
    g_test_add_func("/link/frames", test_frames);
    g_test_add_func("/link/bad-streams", test_bad_streams);
    g_test_add_func("/link/trickle", test_trickle);
    g_test_add_func("/link/pauses", test_pauses);
    g_test_add_func("/link/partial-writes", test_partial_writes);
    g_test_add_func("/link/tls/right-key", test_right_key);
    g_test_add_func("/link/tls/wrong-key", test_wrong_key);
    g_test_add_func("/link/tls/certificates", test_certificates);
    return g_test_run();
}
