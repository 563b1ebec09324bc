/*
 * The keys that a daemon holds: the cluster's, which it offers, and any in KEY.new and KEY.old,
 * which it only accepts. The files are read again as it runs, so a key is rotated with no restart.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { SECRET_BYTES = 32 };

struct key {
    uint8_t secret[SECRET_BYTES];
    const char *name; /* Interned. It goes in the clear, and says nothing of the secret. */
};

struct keyring;

struct keyring *keyring_new(const char *path, GError **error);
void keyring_free(struct keyring *keyring);

/* Reads the files if that was last done over `age_us` ago. If one is bad, nothing changes. */
void keyring_refresh(struct keyring *keyring, int64_t age_us);

/* Each is borrowed until the next refresh. */
const struct key *keyring_own(const struct keyring *keyring);
const struct key *keyring_find(const struct keyring *keyring, const void *name, size_t size);
