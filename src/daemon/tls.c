#include "daemon/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/fault.h"
#include "daemon/keyring.h"

#define CIPHER_SUITE "TLS_AES_128_GCM_SHA256"
/* As strong as the suite. A host may prefer P-384, which makes a handshake many times slower. */
#define KEY_EXCHANGES "X25519:P-256:P-384"
static const uint8_t cipher_suite_id[] = { 0x13, 0x01 };
static const char session_context[] = "drover";
enum { KEY_AGE_US = 2000000 }; /* How stale the keys may be for links that are up. */

struct tls_context {
    SSL_CTX *openssl;
    struct keyring *keyring;
};

static struct keyring *keyring_of(SSL *ssl, int64_t age_us)
{
    const struct tls_context *tls = SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl));
    keyring_refresh(tls->keyring, age_us);
    return tls->keyring;
}

/* OpenSSL takes a pre-shared key in the form of a session to resume. */
static SSL_SESSION *key_session_new(SSL *ssl, const struct key *key)
{
    SSL_set_app_data(ssl, (char *)key->name);
    SSL_SESSION *session = SSL_SESSION_new();
    if (session && SSL_SESSION_set1_master_key(session, key->secret, sizeof(key->secret)) &&
        SSL_SESSION_set1_id_context(session, (const uint8_t *)session_context,
                                    sizeof(session_context)) &&
        SSL_SESSION_set_cipher(session, SSL_CIPHER_find(ssl, cipher_suite_id)) &&
        SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION))
        return session;
    SSL_SESSION_free(session);
    return NULL;
}

static int key_offer(SSL *ssl, const EVP_MD *digest, const unsigned char **identity, size_t *size,
                     SSL_SESSION **session)
{
    const struct key *key = keyring_own(keyring_of(ssl, 0));
    *identity = (const unsigned char *)key->name;
    *size = strlen(key->name);
    *session = key_session_new(ssl, key);
    return *session != NULL;
}

static int key_find(SSL *ssl, const unsigned char *identity, size_t size, SSL_SESSION **session)
{
    const struct key *key = keyring_find(keyring_of(ssl, 0), identity, size);
    *session = key ? key_session_new(ssl, key) : NULL;
    return *session != NULL;
}

struct tls_context *tls_context_new(const char *key_path, GError **error)
{
    struct keyring *keyring = keyring_new(key_path, error);
    if (!keyring)
        return NULL;

    /* Another thread may be in OpenSSL, through libpq, when the process exits. */
    OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL);
    struct tls_context *tls = g_new0(struct tls_context, 1);
    tls->keyring = keyring;
    SSL_CTX *openssl = tls->openssl = SSL_CTX_new(TLS_method());
    if (!openssl || !SSL_CTX_set_min_proto_version(openssl, TLS1_3_VERSION) ||
        !SSL_CTX_set_ciphersuites(openssl, CIPHER_SUITE) || !SSL_CTX_set_num_tickets(openssl, 0) ||
        !SSL_CTX_set_max_early_data(openssl, 0) ||
        /* A server that verifies its peers resumes no session without this. */
        !SSL_CTX_set_session_id_context(openssl, (const uint8_t *)session_context,
                                        sizeof(session_context))) {
        fault_set(error, FAULT__CODE__SYSTEM, "cannot set up TLS: %s",
                  ERR_error_string(ERR_get_error(), NULL));
        tls_context_free(tls);
        return NULL;
    }
    /* A host that lacks one of them, as under FIPS, keeps its own list. */
    if (!SSL_CTX_set1_groups_list(openssl, KEY_EXCHANGES))
        ERR_clear_error();
    SSL_CTX_set_app_data(openssl, tls);
    SSL_CTX_set_psk_use_session_callback(openssl, key_offer);
    SSL_CTX_set_psk_find_session_callback(openssl, key_find);
    SSL_CTX_set_session_cache_mode(openssl, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_options(openssl, SSL_OP_NO_TICKET);
#ifdef SSL_OP_IGNORE_UNEXPECTED_EOF
    /* Frames show a stream that was cut short, so a plain hang-up is no error, as in OpenSSL 1. */
    SSL_CTX_set_options(openssl, SSL_OP_IGNORE_UNEXPECTED_EOF);
#endif
    /* With no authority trusted, a peer that offers a certificate instead of the key fails. */
    SSL_CTX_set_verify(openssl, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    /* Thousands of idle links should hold no buffers. */
    SSL_CTX_set_mode(openssl, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE |
                                  SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    return tls;
}

void tls_context_free(struct tls_context *tls)
{
    if (!tls)
        return;
    SSL_CTX_free(tls->openssl);
    keyring_free(tls->keyring);
    g_free(tls);
}

SSL *tls_session_new(struct tls_context *tls)
{
    SSL *session = SSL_new(tls->openssl);
    if (!session)
        g_error("out of memory for a TLS session");
    return session;
}

bool tls_session_used_key(SSL *session)
{
    return SSL_session_reused(session);
}

bool tls_session_key_is_held(SSL *session)
{
    const char *name = SSL_get_app_data(session);
    return keyring_find(keyring_of(session, KEY_AGE_US), name, strlen(name));
}
