#include "daemon/keyring.h"

#include <string.h>
#include <unistd.h>

#include "daemon/key.h"

enum { NAME_DIGITS = 16 };

/* Rotation renames a key through these in this order, so reading in the same order misses none. */
enum { KEY_NEW, KEY_OWN, KEY_OLD, KEY_COUNT };
static const char *const suffixes[KEY_COUNT] = { ".new", "", ".old" };

struct keyring {
    char *path;
    struct key keys[KEY_COUNT]; /* One that is absent has no name. */
    int64_t read_time;
    bool is_failing;
};

static void key_derive(GBytes *file, struct key *key)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, g_bytes_get_data(file, NULL), (gssize)g_bytes_get_size(file));
    g_checksum_get_digest(checksum, key->secret, &(gsize){ sizeof(key->secret) });
    g_autofree char *digits =
        g_compute_hmac_for_string(G_CHECKSUM_SHA256, key->secret, sizeof(key->secret), "name", -1);
    g_autofree char *name = g_strdup_printf("drover %.*s", NAME_DIGITS, digits);
    key->name = g_intern_string(name);
}

static bool keys_read(struct keyring *keyring, GError **error)
{
    struct key keys[KEY_COUNT] = { 0 };
    keyring->read_time = g_get_monotonic_time();
    for (size_t i = 0; i < KEY_COUNT; i++) {
        g_autofree char *path = g_strconcat(keyring->path, suffixes[i], NULL);
        if (i != KEY_OWN && access(path, F_OK) < 0)
            continue;
        g_autoptr(GBytes) file = key_load(path, error);
        if (!file)
            return false;
        key_derive(file, &keys[i]);
    }
    memcpy(keyring->keys, keys, sizeof(keys));
    return true;
}

struct keyring *keyring_new(const char *path, GError **error)
{
    struct keyring *keyring = g_new0(struct keyring, 1);
    keyring->path = g_strdup(path);
    if (keys_read(keyring, error))
        return keyring;
    keyring_free(keyring);
    return NULL;
}

void keyring_free(struct keyring *keyring)
{
    explicit_bzero(keyring->keys, sizeof(keyring->keys));
    g_free(keyring->path);
    g_free(keyring);
}

void keyring_refresh(struct keyring *keyring, int64_t age_us)
{
    if (g_get_monotonic_time() - keyring->read_time < age_us)
        return;
    g_autoptr(GError) error = NULL;
    if (!keys_read(keyring, &error) && !keyring->is_failing)
        g_message("the keys that were last read stay in use: %s", error->message);
    keyring->is_failing = error != NULL;
}

const struct key *keyring_own(const struct keyring *keyring)
{
    return &keyring->keys[KEY_OWN];
}

const struct key *keyring_find(const struct keyring *keyring, const void *name, size_t size)
{
    for (const struct key *key = keyring->keys; key < keyring->keys + KEY_COUNT; key++)
        if (key->name && strlen(key->name) == size && memcmp(key->name, name, size) == 0)
            return key;
    return NULL;
}
