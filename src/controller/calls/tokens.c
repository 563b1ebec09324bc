#include "controller/calls/tokens.h"

#include "daemon/awake_clock.h"

G_STATIC_ASSERT(sizeof(void *) == sizeof(uint64_t));

/*
 * Each table maps fingerprints to job ids, both held in the pointers. Every TOKEN_SECONDS the older
 * is dropped, and the newer takes its place.
 */
struct tokens {
    GHashTable *newer;
    GHashTable *older;
    int64_t newer_since;
};

struct tokens *tokens_new(void)
{
    struct tokens *tokens = g_new(struct tokens, 1);
    *tokens = (struct tokens){ g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL),
                               awake_now_us() };
    return tokens;
}

void tokens_free(struct tokens *tokens)
{
    g_hash_table_unref(tokens->newer);
    g_hash_table_unref(tokens->older);
    g_free(tokens);
}

/* A digest, so that no user can choose a token that collides with another's. */
static void *fingerprint(uint32_t uid, ProtobufCBinaryData token)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)&uid, sizeof(uid));
    g_checksum_update(checksum, token.data, (gssize)token.len);
    void *words[4];
    gsize size = sizeof(words);
    g_checksum_get_digest(checksum, (guint8 *)words, &size);
    return words[0];
}

void tokens_add(struct tokens *tokens, const struct submission *submission)
{
    int64_t now = awake_now_us();
    if (now - tokens->newer_since > (int64_t)TOKEN_SECONDS * G_USEC_PER_SEC) {
        g_hash_table_unref(tokens->older);
        *tokens = (struct tokens){ g_hash_table_new(NULL, NULL), tokens->newer, now };
    }
    g_hash_table_insert(tokens->newer, fingerprint(submission->uid, submission->token),
                        GSIZE_TO_POINTER(submission->id));
}

uint64_t tokens_find(const struct tokens *tokens, uint32_t uid, ProtobufCBinaryData token)
{
    const void *key = fingerprint(uid, token);
    return GPOINTER_TO_SIZE(g_hash_table_lookup(tokens->newer, key)
                                ?: g_hash_table_lookup(tokens->older, key));
}
