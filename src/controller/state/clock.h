/* Reads the host's clocks for the core, and saves and restores the store's record of them. */
#pragma once

#include "controller/controller.h"
#include "store/store.h"

/* This clock also runs while the machine sleeps. Any thread may read it. */
int64_t boot_now_us(void);
struct instant instant_now(void);
int64_t uptime_now(const struct controller *controller); /* See store_uptime_read(). */
bool clock_restore(struct cluster *cluster, struct store *store, GError **error);
void clock_record_save(struct batch *batch, const ClockRecord *record); /* Logs a new step. */
void isolation_log(bool is_isolated);                                   /* Once, as it begins. */
