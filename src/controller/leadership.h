/*
 * Which of several controllers leads: see store/lease.h. One that loses the lead starts its program
 * again, as a standby, so that nothing which it believed survives. On SQLite none of this runs.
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
    char *store_place;
    uint16_t port;
    bool has_led;
};
bool startup_inherit(struct startup *startup); /* False unless this process has led before. */

/* Stands by, and calls back with controller->epoch set. `startup` and `argv` must last. */
bool leadership_seek(struct controller *controller, const struct startup *startup, char **argv,
                     leadership_won *won, GError **error);

/* Returns only if no other controller can have taken over. */
void leadership_check(struct controller *controller);
/* For a store that has failed. Stands by again, or exits where there is no lease. */
G_GNUC_NORETURN void leadership_abandon(struct controller *controller, const GError *cause);
/* Frees the lease for a standby, and stands by. */
G_GNUC_NORETURN void leadership_hand_over(struct controller *controller, const char *cause);

/* For stopping: from the first on, a lost lead ends the process. The second wakes the standbys. */
void leadership_stop_begin(struct controller *controller);
void leadership_release(struct controller *controller);

/* Each SlurmctldHost, for agents, as HOST:PORT. */
void leadership_roster_set(struct controller *controller, const struct config *config);
char **leadership_roster(const struct controller *controller); /* NULL on SQLite. */
