/*
 * Leader election among controllers: see store/lease.h. One that loses the lead executes itself
 * again as a standby, so that no stale state survives. On SQLite none of this runs.
 */
#pragma once

#include "controller/controller.h"

/* It is a takeover if this process has led before, or has seen another lead. */
typedef void leadership_won(struct controller *controller, bool is_takeover);

/*
 * Where a controller keeps its store and listens. They are settled when its process starts, and
 * hold when it stands by again, whatever has been done to the files since.
 */
struct startup {
    char *store_location;
    uint16_t port;
    bool has_led;
};
bool startup_inherit(struct startup *startup); /* False unless this process has led before. */

/* Stands by, and calls back with controller->epoch set. `startup` and `argv` must last. */
bool leadership_start(struct controller *controller, const struct startup *startup, char **argv,
                      leadership_won *won, GError **error);

/* Returns only if no other controller can have taken over. */
void leadership_check(struct controller *controller);
/* For a store that has failed. Stands by again, or exits where there is no lease. */
G_GNUC_NORETURN void leadership_abandon(struct controller *controller, const GError *cause);
/* Frees the lease for a standby, and stands by. */
G_GNUC_NORETURN void leadership_hand_over(struct controller *controller, const char *cause);

/*
 * For shutdown. After leadership_stop_begin(), losing the lead ends the process.
 * leadership_release() frees the lease, so that a standby takes over at once.
 */
void leadership_stop_begin(struct controller *controller);
void leadership_release(struct controller *controller);

/* Each SlurmctldHost, for agents, as HOST:PORT. */
void leadership_addresses_set(struct controller *controller, const struct config *config);
char **leadership_addresses(const struct controller *controller); /* NULL on SQLite. */
