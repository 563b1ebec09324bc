/* TLS 1.3 on the cluster's pre-shared key, with ephemeral key exchange and no certificates. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct tls_context;
struct ssl_st;

struct tls_context *tls_context_new(const char *key_path, GError **error);
void tls_context_free(struct tls_context *tls);

/* For channel.c. */
struct ssl_st *tls_session_new(struct tls_context *tls);
bool tls_session_used_key(struct ssl_st *session);
bool tls_session_key_is_held(struct ssl_st *session); /* Still, after the handshake. */
