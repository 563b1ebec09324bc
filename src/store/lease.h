/*
 * The right to write to a store in PostgreSQL, which one controller has at a time.
 *
 * Its holder keeps raising a heartbeat counter, the beat. Whoever sees the beat unchanged for long
 * enough may claim the lease, which raises its epoch. So no two clocks need agree. Safety does not
 * depend on timing: each transaction checks the epoch, and locks it until it ends.
 */
#pragma once

#include "store/store.h"

enum { HOLDER_BYTES = 256 };
enum { LEASE_US = 2500000 }; /* How long the beat must stand still. */

struct lease {
    uint64_t epoch;
    uint64_t beat;
    char holder[HOLDER_BYTES]; /* Empty when it is free. */
};

/* A connection for the calls below, which leaves the schema to whoever gets the lease. */
struct store *lease_connect(const char *url, GError **error);

/* Shows `host` as standing by. Fails with UNSUPPORTED once the schema is too new. */
bool lease_read(struct store *store, const char *host, bool reaches_nodes, struct lease *lease,
                GError **error);
/* Gives the new epoch, or 0 if the lease is no longer as it was seen. */
bool lease_claim(struct store *store, const struct lease *seen, const char *host, uint64_t *epoch,
                 GError **error);
bool lease_renew(struct store *store, uint64_t epoch, bool *is_held, GError **error);
bool lease_release(struct store *store, uint64_t epoch, GError **error);

/* Makes every later claim give an epoch above this one. */
bool lease_epoch_raise(struct store *store, uint64_t epoch, GError **error);
bool lease_names_match(const char *first, const char *second); /* Of two hosts. */
/* Whether `host` has just read the lease. Any connection will do. */
bool lease_standby_find(struct store *store, const char *host, bool *is_there, GError **error);
/* The same, for any standby that reaches nodes. */
bool lease_successor_find(struct store *store, bool *is_there, GError **error);
