/* Reads the host's clocks for the core, and saves and restores the store's record of them. */
#pragma once

#include "controller/controller.h"
#include "store/store.h"

/* This clock also runs while the machine sleeps. Any thread may read it. */
int64_t boot_now_us(void);
struct instant instant_now(void);
int64_t uptime_now(const struct controller *controller); /* See store_uptime_read(). */
bool clock_restore(struct cluster *cluster, struct store *store, GError **error);
/* At the end of a round, once its other changes are in the batch. Logs what the core has found. */
void clock_save(struct cluster *cluster, struct batch *batch);
