/* The frequency of CPUs: CpuFreqDef for a job's, and --cpu-freq for a step's. */
#pragma once

#include <glib.h>

#include "base/bitmap.h"
#include "model/cpu_freq.h"

#define SYSTEM_CPUS_DIR "/sys/devices/system/cpu"

/* From now on, this process notes what it changes in that directory of the spool. */
void governors_journal_set(int spool, const char *mark);
/* Puts back whatever a process that noted its changes there, and is dead, has left set. */
void governors_recover(int spool, const char *mark);

/* Returns what it replaced. A CPU with no governor is passed over, and a failure is logged. */
GPtrArray *governors_set(const char *cpus_dir, const struct bitmap *cpus, const char *name);
void governors_restore(GPtrArray *former); /* And frees it. Accepts NULL. */

/*
 * Sets each CPU that no other step holds: two that saved each other's values would leave them
 * behind. `failure` tells of the first that could not be set, and the others still are.
 */
struct frequency_hold *frequency_hold(const char *cpus_dir, const struct bitmap *cpus,
                                      const struct frequency *frequency, GError **failure);
void frequency_release(struct frequency_hold *hold); /* Restores them. Accepts NULL. */
